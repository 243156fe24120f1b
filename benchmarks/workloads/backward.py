"""Layers whose backward ops are timed. Each workload describes the forward call."""

from functools import partial

from torch.nn import functional

from workloads.workload import Workload, places


def workloads():
    def through(op, tensors, in_torch, note="", **attributes):
        return Workload(op, tensors, in_torch, None, attributes, note)

    def conv(x, weight, stride):
        return through(
            "conv2d",
            {"x": x, "weight": weight, "bias": weight[:1]},
            lambda *tensors: functional.conv2d(*tensors, stride, 1),
            note=f"weight {'×'.join(map(str, weight))}" + f", stride {stride}" * (stride > 1),
            stride=stride,
            padding=1,
        )

    rows, vector = {"x": (4096, 1024)}, (1024,)
    yield through("softmax", rows, lambda x: x.softmax(-1))
    yield through("gelu", rows, functional.gelu)
    affine = {**rows, "weight": vector, "bias": vector}
    yield through("layer_norm", affine, lambda x, w, b: functional.layer_norm(x, vector, w, b))
    yield through(
        "rms_norm", {**rows, "weight": vector}, lambda x, w: functional.rms_norm(x, vector, w, 1e-5), eps=1e-5
    ).narrowed("bf16")
    classes = {"x": (128, 32000), "target": places(32000, 128)}
    yield through("cross_entropy", classes, functional.cross_entropy)
    yield through(
        "linear", {"x": (512, 1024), "weight": (1024, 1024), "bias": vector}, functional.linear, note="to 1024"
    )
    yield conv((2, 64, 56, 56), (64, 64, 3, 3), 1)
    yield conv((4, 128, 28, 28), (256, 128, 3, 3), 2)
    for shape, causal in (((1, 8, 512, 64), True), ((2, 12, 197, 64), False)):
        yield through(
            "scaled_dot_product_attention",
            dict.fromkeys(("x", "key", "value"), shape),
            partial(functional.scaled_dot_product_attention, is_causal=causal),
            "causal" * causal,
            is_causal=causal,
        )
