"""What on_cpu.py times: each op's arguments, and the same work in PyTorch and ONNX Runtime."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn import functional

random = np.random.default_rng(0)


class Node(NamedTuple):
    """An ONNX operator. Its inputs are tensor arguments by name, arrays, or "" for one that is left out."""

    kind: str
    inputs: tuple[Any, ...] = ("x",)
    attributes: dict[str, Any] = {}  # noqa: RUF012
    outputs: int = 1


class Workload(NamedTuple):
    op: str
    tensors: dict[str, Any]  # A shape stands for normal data in the dtype, and a function makes any other.
    in_torch: Callable[..., Any]  # Of the tensors, in their order.
    node: Node | None = None
    attributes: dict[str, Any] = {}  # noqa: RUF012
    note: str = ""
    dtype: str = "f32"
    constants: tuple[str, ...] = ()  # Weights, which ONNX Runtime may pack ahead of time.

    def narrowed(self, dtype):
        """ONNX Runtime has few 16-bit kernels for the CPU."""
        return self._replace(dtype=dtype, node=None)


def whole(*shape):
    """A long sum of real numbers has too wide an interval to judge; that of small integers has none."""
    return lambda: np.rint(random.standard_normal(shape, np.float32))


def scaled(*shape):
    """Weights that keep a layer's output near 1."""
    return lambda: random.standard_normal(shape, np.float32) * shape[-1] ** -0.5


def elementwise():
    flat, pair = {"x": (1 << 22,)}, ("x", "other")
    add = Workload("add", {"x": (2048, 2048), "other": (2048, 2048)}, torch.add, Node("Add", pair))
    gelu = Workload("gelu", flat, functional.gelu, Node("Gelu"))
    yield from (add, add.narrowed("bf16"), gelu, gelu.narrowed("f16"))
    yield Workload("mul", {"x": (8, 67, 75, 75), "other": (67, 1, 1)}, torch.mul, Node("Mul", pair), note="by channel")
    yield Workload("exp", flat, torch.exp, Node("Exp"))
    yield Workload("tanh", flat, torch.tanh, Node("Tanh"))
    yield Workload("sigmoid", {"x": (1001, 3001)}, torch.sigmoid, Node("Sigmoid"))
    yield Workload("silu", flat, functional.silu).narrowed("bf16")
    yield Workload("cast", flat, lambda x: x.half(), Node("Cast", attributes={"to": 10}), {"target": "f16"}, "to f16")


def reductions():
    def along(kind, axis):
        return Node(kind, ("x", np.array([axis])), {"keepdims": 0})

    rows = {"x": (4096, 1024)}
    by_row = Workload("sum", rows, lambda x: x.sum(1), along("ReduceSum", 1), {"dims": [1]}, "axis 1")
    yield Workload("sum", {"x": whole(1 << 22)}, torch.sum, Node("ReduceSum"))
    yield from (by_row, by_row.narrowed("bf16"))
    yield Workload("sum", {"x": (2049, 2047)}, lambda x: x.sum(0), along("ReduceSum", 0), {"dims": [0]}, "axis 0")
    yield Workload("mean", {"x": (32, 257, 511)}, lambda x: x.mean(1), along("ReduceMean", 1), {"dims": [1]}, "axis 1")
    yield Workload("var", rows, lambda x: x.var(1), None, {"dims": [1]}, "axis 1")
    yield Workload("amax", rows, lambda x: x.amax(1), along("ReduceMax", 1), {"dims": [1]}, "axis 1")
    yield Workload(
        "argmax", {"x": (64, 50257)}, lambda x: x.argmax(1), Node("ArgMax", ("x",), {"axis": 1}), {"dims": [1]}
    )
    for axis in (1, 0):
        node = Node("CumSum", ("x", np.array(axis)))
        yield Workload(
            "cumsum", {"x": (2000, 1000)}, lambda x, a=axis: x.cumsum(a), node, {"dim": axis}, f"axis {axis}"
        )
    node = Node("TopK", ("x", np.array([50])), outputs=2)
    yield Workload("topk", {"x": (64, 50257)}, lambda x: x.topk(50), node, {"k": 50}, "k 50")
    yield Workload("sort", {"x": (256, 1000)}, torch.sort, Node("TopK", ("x", np.array([1000])), {"largest": 0}, 2))


def norms():
    rows, vector, affine = {"x": (4096, 1024)}, (1024,), ("x", "weight", "bias")
    softmax = Workload("softmax", rows, lambda x: x.softmax(-1), Node("Softmax"))
    yield from (softmax, softmax.narrowed("f16"), softmax._replace(tensors={"x": (32768, 77)}))
    node = Node("Softmax", attributes={"axis": 1})
    yield Workload("softmax", {"x": (8, 21, 129, 129)}, lambda x: x.softmax(1), node, {"dim": 1}, "axis 1")
    yield Workload("log_softmax", {"x": (64, 50257)}, lambda x: x.log_softmax(-1), Node("LogSoftmax"))
    layer_norm = Workload(
        "layer_norm",
        {**rows, "weight": vector, "bias": vector},
        lambda x, w, b: functional.layer_norm(x, vector, w, b),
        Node("LayerNormalization", affine),
    )
    rms_norm = Workload(
        "rms_norm",
        {**rows, "weight": vector},
        lambda x, w: functional.rms_norm(x, vector, w, 1e-5),
        Node("RMSNormalization", affine[:2]),
        {"eps": 1e-5},
    )
    yield from (layer_norm, layer_norm.narrowed("bf16"), rms_norm, rms_norm.narrowed("f16"))
    yield Workload(
        "group_norm",
        {"x": (4, 128, 64, 64), "weight": (128,), "bias": (128,)},
        lambda x, w, b: functional.group_norm(x, 32, w, b),
        Node("GroupNormalization", affine, {"num_groups": 32}),
        {"num_groups": 32},
    )


def products():
    def matmul(x, other):
        return Workload(
            "matmul", {"x": x, "other": other}, torch.matmul, Node("MatMul", ("x", "other")), note=f"to {other[-1]}"
        )

    square = matmul((1024, 1024), (1024, 1024))
    yield from (square, square.narrowed("bf16"), matmul((333, 777), (777, 555)), matmul((48, 197, 64), (48, 64, 197)))
    for rows in (256, 1):
        node, tensors = Node("Gemm", ("x", "weight"), {"transB": 1}), {"x": (rows, 2048), "weight": (2048, 2048)}
        linear = Workload("linear", tensors, functional.linear, node, note="to 2048", constants=("weight",))
        yield linear
    yield from (linear.narrowed("f16"), linear.narrowed("bf16"), four_bit_layer(1), four_bit_layer(64))


def four_bit_layer(rows, size=2048):
    """Each library gets the same weights in its own packing. Ours is GGUF's q4_0. PyTorch is tuned only for bf16."""
    codes, scales = (
        random.integers(16, size=(size, size // 32, 32), dtype=np.uint8),
        random.random((size, size // 32)).astype("f2"),
    )
    blocks = np.concatenate([scales[..., None].view(np.uint8), codes[..., :16] | codes[..., 16:] << 4], -1)
    packed = torch._convert_weight_to_int4pack_for_cpu(torch.from_numpy(codes).reshape(size, size).int(), 1)
    parts = torch.from_numpy(np.stack([scales.T, 0 * scales.T], -1)).bfloat16().contiguous()
    inputs = "x", codes[..., ::2] | codes[..., 1::2] << 4, scales.astype("f4").ravel()
    return Workload(
        "qlinear_woq",
        {"x": (rows, size), "weight": lambda: blocks.reshape(size, -1)},
        lambda x, _: torch._weight_int4pack_mm_for_cpu(x.bfloat16(), packed, 32, parts),
        Node("com.microsoft.MatMulNBits", inputs, {"K": size, "N": size, "bits": 4, "block_size": 32}),
        {"scheme": "q4_0"},
        f"to {size}, 4 bits",
    )


def windows():
    def conv(x, weight, stride=1, groups=1):
        rank, padding = len(x) - 2, weight[-1] // 2
        return Workload(
            f"conv{rank}d",
            {"x": x, "weight": weight, "bias": weight[:1]},
            lambda *tensors: getattr(functional, f"conv{rank}d")(*tensors, stride, padding, 1, groups),
            Node(
                "Conv",
                ("x", "weight", "bias"),
                {"strides": [stride] * rank, "pads": [padding] * 2 * rank, "group": groups},
            ),
            {"stride": stride, "padding": padding, "groups": groups},
            f"weight {'×'.join(map(str, weight))}" + f", stride {stride}" * (stride > 1),
            constants=("weight", "bias"),
        )

    yield conv((2, 64, 56, 56), (64, 64, 3, 3))
    yield conv((2, 3, 224, 224), (64, 3, 7, 7), stride=2)
    yield conv((2, 256, 28, 28), (128, 256, 1, 1))
    yield conv((2, 96, 57, 57), (96, 1, 3, 3), groups=96)
    yield conv((1, 80, 3000), (384, 80, 3)).narrowed("f16")
    image, node = (
        {"x": (4, 64, 112, 112)},
        Node("MaxPool", ("x",), {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1] * 4}),
    )
    settings = {"kernel_size": 3, "stride": 2, "padding": 1}
    yield Workload("max_pool2d", image, lambda x: functional.max_pool2d(x, **settings), node, settings, "3×3, stride 2")
    node = Node("AveragePool", ("x",), {"kernel_shape": [2, 2], "strides": [2, 2]})
    yield Workload("avg_pool2d", image, lambda x: functional.avg_pool2d(x, 2), node, {"kernel_size": 2}, "2×2")


def movement():
    def places(limit, *shape):
        return lambda: random.integers(limit, size=shape)

    tensors = {"x": lambda: random.random((2048, 1024)) < 0.5, "input": (2048, 1024), "other": (2048, 1024)}
    yield Workload("where", tensors, torch.where, Node("Where", tuple(tensors)))
    tensors = {"x": places(8192, 4096), "weight": (8192, 768)}
    yield Workload("embedding", tensors, functional.embedding, Node("Gather", ("weight", "x")), note="rows of 768")
    tensors, node = (
        {"x": (1024, 1024), "index": places(1024, 1024, 1024)},
        Node("GatherElements", ("x", "index"), {"axis": 1}),
    )
    yield Workload("gather", tensors, lambda x, index: x.gather(1, index), node, {"dim": 1})
    yield Workload(
        "upsample_bilinear2d",
        {"x": (2, 32, 100, 100)},
        lambda x: functional.interpolate(x, (200, 200), mode="bilinear"),
        Node("Resize", ("x", "", "", np.array([2, 32, 200, 200])), {"mode": "linear"}),
        {"sizes": [200, 200]},
        "to 200×200",
    )


def rotated(x, positions, cos, sin):
    (a, b), cos, sin = x.chunk(2, -1), cos[positions].unsqueeze(1), sin[positions].unsqueeze(1)
    return torch.cat([a * cos - b * sin, a * sin + b * cos], -1)


def mixed(x, logits, first, second):
    (weights, chosen), y = logits.softmax(-1).topk(2), torch.zeros_like(x)
    for expert in range(len(first)):
        tokens, rank = torch.where(chosen == expert)
        hidden = functional.silu(functional.linear(x[tokens], first[expert]))
        y.index_add_(0, tokens, functional.linear(hidden, second[expert]) * weights[tokens, rank, None])
    return y


def transformers():
    def attention(queries, keys, causal, note):
        return Workload(
            "scaled_dot_product_attention",
            {"x": queries, "key": keys, "value": keys},
            lambda *qkv: functional.scaled_dot_product_attention(*qkv, is_causal=causal, enable_gqa=queries != keys),
            Node("Attention", ("x", "key", "value"), {"is_causal": int(causal)}),
            {"is_causal": causal},
            note,
        )

    prefill = attention((1, 8, 1024, 64), (1, 8, 1024, 64), True, "causal")
    decode = attention((1, 32, 1, 128), (1, 8, 2049, 128), False, "over 8×2049 keys")
    yield from (prefill, prefill.narrowed("bf16"), attention((4, 12, 197, 64), (4, 12, 197, 64), False, ""))
    yield from (decode, decode.narrowed("f16"))
    tensors = {"x": (1, 32, 512, 128), "position_ids": lambda: np.arange(512)[None], "cos": (512, 64), "sin": (512, 64)}
    rotary = Workload(
        "rotary_embedding", tensors, rotated, Node("RotaryEmbedding", ("x", "cos", "sin", "position_ids"))
    )
    yield from (rotary, rotary.narrowed("bf16"))
    experts = {"fc1_experts": scaled(8, 1024, 512), "fc2_experts": scaled(8, 512, 1024)}
    for tokens in (128, 1):
        tensors = {"x": (tokens, 512), "router_logits": (tokens, 8), **experts}
        moe = Workload("moe", tensors, mixed, None, {"top_k": 2}, "2 of 8 experts, 1024 wide")
        yield moe
    yield moe.narrowed("bf16")


def beyond_the_cache():
    """The others may fit in a large last cache, where a copy is much faster than memory is."""
    rows, vector = {"x": (8192, 4096)}, (4096,)
    yield Workload("add", {**rows, "other": rows["x"]}, torch.add).narrowed("bf16")
    for axis in (1, 0):
        total = Workload("sum", rows, lambda x, a=axis: x.sum(a), None, {"dims": [axis]}, f"axis {axis}")
        yield total.narrowed("bf16")
    affine = {**rows, "weight": vector, "bias": vector}
    yield Workload("layer_norm", affine, lambda x, w, b: functional.layer_norm(x, vector, w, b)).narrowed("bf16")


def workloads():
    for family in (elementwise, reductions, norms, products, windows, movement, transformers, beyond_the_cache):
        yield from family()


def backward_workloads():
    """Each describes the forward call."""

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
    classes = {"x": (128, 32000), "target": lambda: random.integers(32000, size=128)}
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
