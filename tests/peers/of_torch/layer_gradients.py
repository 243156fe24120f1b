"""Autograd through convolutions, resampling, norms, losses and attention."""

import numpy as np

from peers.fault import Fault, backward, has_a_large_group_mean, is_empty, is_nearest, is_right_when_contiguous
from peers.of_torch.image import NEAREST, NUMERIC, drops_its_factor, misses_in_f32


def overflows_before_scaling(call):
    return call["running_mean"] is not None and np.abs(call["x"].astype(float)).max() > call.dtype.largest / 64


def mistakes_a_layout(call):
    has_channels_inside = any(x.ndim > 2 and x.strides[1] < max(x.strides[2:]) for x in (call["x"], call["grad"]))
    return call.shape("x")[0] == 1 and has_channels_inside and is_right_when_contiguous("torch", call)


def ignores_strides(call):
    """A batch with one element for each channel takes the channels-last kernel too."""
    x, vectors = call["x"], (each for _, each in call.tensors() if each.ndim == 1)
    is_channels_last = np.moveaxis(x, 1, -1).flags.c_contiguous
    return (
        is_channels_last and not all(v.flags.c_contiguous for v in vectors) and is_right_when_contiguous("torch", call)
    )


FAULTS = [
    Fault(
        backward(NEAREST),
        lambda call, v: is_nearest(call) and v.kind in NUMERIC and drops_its_factor(call.forward),
        "As the forward kernels do, it drops the factor where a length stays the same or doubles",
        """
        x = ones(1, 1, 4, requires_grad=True)
        F.interpolate(x, scale_factor=1.2).sum().backward()
        x.grad[0, 0, 0]
        """,
        "sum(10 * i // 12 == 0 for i in range(4))",
    ),
    Fault(
        backward(NEAREST),
        lambda call, v: is_nearest(call) and v.kind in NUMERIC and misses_in_f32(call.forward),
        "As in the forward kernels, the coordinate is computed in f32, and falls just short",
        """
        x = ones(1, 1, 26, requires_grad=True)
        F.interpolate(x, 22).sum().backward()
        x.grad[0, 0, 13]
        """,
        "sum(26 * i // 22 == 13 for i in range(22))",
    ),
    Fault(
        backward("interpolate"),
        lambda call, v: call["antialias"] and v.kind in NUMERIC and drops_its_factor(call.forward),
        "With antialias, the forward pass copies an axis whose length stays the same, but the backward pass resizes it",
        """
        x = ones(1, 1, 4, 1, requires_grad=True)
        F.interpolate(x, scale_factor=(1.2, 1), mode="bilinear", antialias=True)[0, 0, 3, 0].backward()
        x.grad[0, 0, 3, 0]
        """,
        "1",
    ),
    Fault(
        backward("pixel_shuffle pixel_unshuffle"),
        lambda call, v: is_empty(call) and v.kind == "error",
        "pixel_unshuffle returns an empty tensor as it is, and autograd then refuses its shape",
        "F.pixel_shuffle(ones(0, 4, 1, 1, requires_grad=True), 2).sum().backward()",
    ),
    Fault(
        backward("batch_norm instance_norm"),
        lambda call, v: is_empty(call) and "IndexError" in v.detail,
        "The forward pass reads the first weight",
        "F.batch_norm(ones(2, 0), None, None, ones(0, requires_grad=True), training=True)",
    ),
    Fault(
        backward("batch_norm instance_norm"),
        lambda call, v: v.kind in NUMERIC and mistakes_a_layout(call),
        "In a batch of one, it mistakes the layout of a tensor whose channels lie side by side, and mixes them up",
        """
        bias, grad = ones(2, requires_grad=True), torch.zeros(1, 2, 3, 2).to(memory_format=torch.channels_last)
        grad[:, 0] = 1
        F.instance_norm(ones(1, 2, 3, 2), weight=ones(2), bias=bias).backward(grad)
        bias.grad[0]
        """,
        "3 * 2",
    ),
    Fault(
        backward("batch_norm"),
        lambda call, v: v.kind in NUMERIC and ignores_strides(call),
        "Where the channels lie side by side, it ignores the strides of the weight and the running statistics",
        """
        x, weight = ones(2, 2, 1, requires_grad=True), tensor([1.0, 7, 2])[::2]
        F.batch_norm(x, torch.zeros(2), torch.zeros(2), weight, eps=1).backward(ones(2, 2, 1))
        x.grad[0, 1, 0]
        """,
        "2 / sqrt(0 + 1)",
    ),
    Fault(
        backward("grid_sample"),
        lambda call, v: v.kind == "crash" and np.isnan(call["grid"]).any(),
        "Under border padding, a coordinate that is NaN becomes an index outside the image",
        """
        arguments = "torch.ones(1, 1, 2, 2, requires_grad=True), torch.full((1, 1, 1, 2), torch.nan), 0, 1, False"
        lines = f"import torch; torch.grid_sampler({arguments}).sum().backward()"
        subprocess.run([sys.executable, "-c", lines], check=True, capture_output=True)
        """,
    ),
    Fault(
        backward("batch_norm"),
        lambda call, v: v.kind in ("inf", "nan") and "grad_weight" in v.where and overflows_before_scaling(call),
        "With running statistics, the weight's gradient is summed before it is scaled, and that sum may overflow",
        """
        weight = ones(1, requires_grad=True)
        y = F.batch_norm(torch.full((1, 1, 64), 2.0**127), torch.zeros(1), tensor([2.0**40]), weight)
        y.backward(ones(1, 1, 64))
        weight.grad[0]
        """,
        "64 * 2**127 / sqrt(2**40 + mpf(1e-5))",
    ),
    Fault(
        backward("group_norm"),
        lambda call, v: call["weight"] is None and "does not have a device" in v.detail,
        "The gradient of a bias takes its device from the weight, which need not be there",
        "F.group_norm(ones(1, 2, 2), 1, bias=ones(2, requires_grad=True)).sum().backward()",
    ),
    Fault(
        backward("group_norm"),
        lambda call, v: call["x"].strides[1] < call["x"].strides[-1] and v.kind in NUMERIC
        and has_a_large_group_mean(call),
        "In this layout the forward pass takes the variance as the mean of squares less the squared mean",
        """
        x = tensor([[[[40000.0, 40001], [40002, 40003]]] * 2]).to(memory_format=torch.channels_last)
        weight = ones(2, requires_grad=True)
        F.group_norm(x.requires_grad_(), 1, weight)[0, 0, 0, 0].backward()
        weight.grad[0]
        """,
        "-1.5 / sqrt(1.25 + 1e-5)",
    ),
    Fault(
        backward("group_norm"),
        lambda call, v: call["x"].strides[1] < call["x"].strides[-1] and v.kind == "crash",
        "In this layout it writes the gradient of x even where that is not wanted",
        """
        x = "torch.ones(1, 2, 2, 2).to(memory_format=torch.channels_last)"
        lines = f"import torch; torch.group_norm({x}, 1, torch.ones(2, requires_grad=True)).sum().backward()"
        subprocess.run([sys.executable, "-c", lines], check=True, capture_output=True)
        """,
    ),
    Fault(
        backward("nll_loss"),
        lambda _, v: "grad_input must be contiguous" in v.detail,
        "The gradient takes the layout of x, which its kernel then refuses",
        """
        x = ones(2, 3, 2, 1).to(memory_format=torch.channels_last).requires_grad_()
        F.nll_loss(x, torch.zeros(2, 2, 1).long(), reduction="none").sum().backward()
        """,
    ),
    Fault(
        backward("layer_norm"),
        lambda call, v: call.dtype.is_half and v.kind in NUMERIC and "grad_x" not in v.where,
        "The gradients of the weight and the bias are running sums in 16 bits",
        """
        weight, bias = (ones(2).bfloat16().requires_grad_() for _ in range(2))
        F.layer_norm(ones(2**17, 2).bfloat16(), [2], weight, bias).sum().backward()
        bias.grad[0]
        """,
        "2**17",
    ),
    Fault(
        backward("scaled_dot_product_attention"),
        lambda call, v: call.dtype.is_half and v.kind == "value" and max(x.shape[-2] for x in call.outputs[:2]) > 32,
        "Each block of queries or keys adds its share to a running sum in 16 bits",
        """
        query, key, value = (torch.zeros(1, 1, n, 1).bfloat16().requires_grad_() for n in (2048, 1, 1))
        grad = torch.full_like(query, 2**-8)
        grad[0, 0, 0] = 256
        F.scaled_dot_product_attention(query, key, value).backward(grad)
        value.grad.sum()
        """,
        "256 + mpf(2047) / 256",
    ),
]  # fmt: skip
