from collections.abc import Sequence
from functools import cache
from math import prod
from typing import Any

import numpy as np

from opgold.spec.call import Call
from opgold.spec.dtypes import Shape
from opgold.spec.gradients.rules.elementwise import Gradients
from opgold.spec.gradients.table import rule
from opgold.spec.gradients.terms import Algebra, Term
from opgold.spec.windows import Slide, counts, sliding

_LONG_FILTER = 256


def _batched(x: Term, rank: int) -> Term:
    return x if x.ndim == rank else x.unsqueeze(0)


def cropped(x: Term, lengths: Shape, starts: Sequence[int] = ()) -> Term:
    """Along the last axes."""
    for axis, (length, start) in enumerate(zip(lengths, starts or [0] * len(lengths), strict=True), -len(lengths)):
        x = x if x.shape[axis] == length else x.narrow(axis, start, length)
    return x


def _of_bias(grad: Term) -> Term:
    return grad.wide().total([0, *range(2, grad.ndim)]).shaped(grad.shape[1:2])


def _of_filters(call: Call, image: Term, windows: Term, shape: Shape, **padding: Any) -> Term:
    """Correlate the image with what each window got. The batch takes the place of the channels, which are summed."""
    (batch, _, *lengths), groups = image.shape, call["groups"]
    images = image.shaped((batch, groups, shape[1], prod(lengths))).transpose(0, 2)
    images = images.shaped((shape[1], groups * batch, *lengths))
    steps = {"stride": call["dilation"], "dilation": call["stride"], "padding": call["padding"], "groups": groups}
    return cropped(images.conv(windows.transpose(0, 1), **steps, **padding), shape[2:]).transpose(0, 1)


def _spread_back(grad: Term, weight: Term, stride: Shape, dilation: Shape, groups: int, **margins: Any) -> Term:
    """A transposed convolution, whose work is its result's size times its filter's. So the smaller is the filter."""
    if prod(weight.shape[2:]) <= max(prod(grad.shape[2:]), _LONG_FILTER):
        return grad.conv_transpose(weight, stride=stride, dilation=dilation, groups=groups, **margins)
    image, filters = weight.transpose(0, 1), grad.transpose(0, 1)
    swapped = image.conv_transpose(filters, stride=dilation, dilation=stride, groups=groups, **margins)
    (channels, _, *lengths), batch = swapped.shape, grad.shape[0]
    gradient = swapped.shaped((channels, groups, batch, prod(lengths))).transpose(0, 2)
    gradient = gradient.shaped((batch, groups * channels, *lengths))
    # A kernel may still multiply each weight by the zeros around the gradient.
    return gradient if grad.core.on_device else gradient.or_nan(~weight.isfinite().all())


def _of_image(call: Call, grad: Term, x: Term, weight: Term, slides: Sequence[Slide]) -> Term:
    unread = [(slide.length + 2 * slide.padding - slide.span) % slide.stride for slide in slides]
    steps = {name: call[name] for name in ("stride", "dilation", "groups")}
    steps["output_padding"] = unread
    if (mode := call.args.get("mode", "constant")) == "constant":
        return _spread_back(grad, weight, padding=call["padding"], **steps)
    # Folding windows of one tap adds the padding to the elements that it repeats. It takes two axes or three.
    padded, unit = _spread_back(grad, weight, **steps).flatten(2), [1] * (len(slides) == 1)
    return padded.fold([*unit, *x.shape[2:]], 1, padding=[0] * len(unit) + list(call["padding"]), mode=mode)


@rule("conv", "conv1d", "conv2d", "conv3d")
def conv(grad: Term, call: Call, x: Term, weight: Term) -> Gradients:
    """With g the gradient before the activation: grad_x = conv_transpose(g, weight);
    grad_weight[o, c, t] = sum_{n, i} g[n, o, i] * x[n, c, i*stride - padding + t*dilation]; grad_bias = sum(g)"""
    g, image = _batched(grad, weight.ndim), _batched(x, weight.ndim)
    if not g.shape[0]:
        return dict.fromkeys(("x", "weight", "bias"))
    padding = {name: call[name] for name in ("mode", "value") if name in call.args}
    return {
        "x": lambda: _of_image(call, g, image, weight, sliding(call, image.shape[2:], weight.shape[2:])).shaped(
            x.shape
        ),
        "weight": lambda: _of_filters(call, image, g, weight.shape, **padding),
        "bias": lambda: _of_bias(g),
    }


@rule("conv_transpose", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d")
def conv_transpose(grad: Term, call: Call, x: Term, weight: Term) -> Gradients:
    """With g the gradient before the activation: grad_x = conv(g, weight);
    grad_weight[c, o, t] = sum_{n, i} x[n, c, i] * g[n, o, i*stride - padding + t*dilation]; grad_bias = sum(g)"""
    g, image = _batched(grad, weight.ndim), _batched(x, weight.ndim)
    if not g.shape[0]:
        return dict.fromkeys(("x", "weight", "bias"))
    steps = {name: call[name] for name in ("stride", "padding", "dilation", "groups")}
    return {
        "x": lambda: cropped(grad.conv(weight, **steps), image.shape[2:]),
        "weight": lambda: _of_filters(call, g, image, weight.shape),
        "bias": lambda: _of_bias(g),
    }


def _moved_taps(core: Algebra, offset: Term, images: int, slides: Sequence[Slide]) -> Term:
    """Where each tap of each window lies: [images, taps * windows, axes], last axis first."""
    rank, sizes = len(slides), [slide.size for slide in slides]
    shifts = offset.shaped((images, *sizes, rank, *counts(slides))).wide()
    grid, points = np.indices((*sizes, *counts(slides)), sparse=True), []
    for axis, slide in enumerate(slides):
        regular = grid[axis] * slide.dilation + grid[rank + axis] * slide.stride - slide.padding
        points.append(shifts.select(1 + rank, axis) + core.table(regular.astype(shifts.dtype.dtype)))
    return core.stack(points[::-1], -1).shaped((images, prod(sizes) * prod(counts(slides)), rank))


@rule()
def deform_conv(grad: Term, call: Call, x: Term, weight: Term, offset: Term, mask: Term | None) -> Gradients:
    """With g the gradient before the activation, s the samples of x and h = weight^T @ g: grad_weight = g @ (mask*s)^T;
    grad_mask = sum_c h*s; grad_offset = sum_c h * mask * (the slope of x at the sample); grad_x spreads h*mask back
    with the weights of the interpolation; grad_bias = sum(g)"""
    g, image = _batched(grad, weight.ndim), _batched(x, weight.ndim)
    (batch, channels, *lengths), groups, sizes = image.shape, call["groups"], weight.shape[2:]
    if not batch:
        return dict.fromkeys(("x", "weight", "offset", "mask", "bias"))
    images, windows, depth = batch * call["offset_groups"], prod(g.shape[2:]), prod(weight.shape[1:])
    image = image.shaped((images, channels // call["offset_groups"], *lengths))
    points = _moved_taps(x.core, offset, images, sliding(call, tuple(lengths), sizes))
    by_group, samples = g.shaped((batch, groups, -1, windows)), cache(lambda: image.wide().sampled_at_points(points))

    @cache
    def of_columns() -> Term:
        columns = weight.shaped((groups, -1, depth)).matmul(by_group, transpose_a=True)
        return columns.shaped((*image.shape[:2], points.shape[1]))

    def masked(columns: Term) -> Term:
        return columns if mask is None else columns * mask.shaped((images, 1, points.shape[1]))

    def of_weight() -> Term:
        pair = by_group, masked(samples().narrowed()).shaped((batch, groups, depth, windows))
        left, right = (each.permute((1, 2, 0, 3)).flatten(2) for each in pair)
        return left.matmul(right, transpose_b=True).or_any_nonfinite().shaped(weight.shape)

    def of_offset() -> Term:
        slopes = masked(of_columns()).slopes_at_points(image, points.narrowed())
        return slopes.flip([2]).shaped((images, prod(sizes), windows, len(sizes))).transpose(2, 3).shaped(offset.shape)

    return {
        "x": lambda: masked(of_columns()).spread_from_points(image, points.narrowed()).shaped(x.shape),
        "weight": of_weight,
        "offset": of_offset,
        "mask": lambda: (of_columns() * samples().narrowed()).total([1]).or_any_nonfinite().shaped(call.shape("mask")),
        "bias": lambda: _of_bias(g),
    }


def _windows(call: Call) -> dict[str, Any]:
    return {name: call[name] for name in ("kernel_size", "dilation", "padding", "stride", "mode")}


@rule()
def unfold(grad: Term, call: Call, x: Term) -> Term:
    """grad_x = fold(grad)"""
    return grad.fold(x.shape[-len(call["kernel_size"]) :], **_windows(call))


@rule()
def fold(grad: Term, call: Call) -> Term:
    """grad_x = unfold(grad), with zeros for a constant padding"""
    return grad.unfold(**_windows(call))
