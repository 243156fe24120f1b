"""Resampling, and the gradients of pooling and resampling."""

from math import prod

from opgold.spec.composite import Core, Value
from opgold.spec.dialects.burn.int_tensor import flat
from opgold.spec.dialects.burn.layers import widened
from opgold.spec.dtypes import Shape


def _lanczos(core: Core, x: Value, axis: int, size: int, align_corners: bool) -> Value:
    """Result i lies at (i * rise + start) / run, and reads three elements on either side."""
    length = x.shape[axis]
    rise, start, run = (length - 1, 0, max(size - 1, 1)) if align_corners else (2 * length, length - size, 2 * size)
    results = core.unsqueeze(core.arange(0, size, 1, "i64"), 1)
    below = core.div(core.add(core.mul(results, rise), start), run, "floor")
    taps = core.add(below, core.arange(-2, 4, 1, "i64"))
    steps = core.add(core.cast(results, x.dtype), 0.0 if align_corners else 0.5)
    places = core.sub(core.mul(steps, rise / run), 0.0 if align_corners else 0.5)
    distances = core.sub(places, core.cast(taps, x.dtype))
    inside = core.clamp(taps, 0, length - 1)
    weights = core.mul(core.sinc(distances), core.sinc(core.div(distances, 3)))
    weights = core.masked_fill(weights, core.ne(inside, taps), 0)
    weights = core.div(weights, core.sum(weights, 1, keepdim=True))
    rows = core.transpose(x, axis, -1)
    read = core.reshape(core.index_select(rows, -1, flat(core, inside)), [*rows.shape[:-1], size, 6])
    return core.transpose(core.sum(core.mul(read, weights), -1), axis, -1)


def interpolate(core: Core, x: Value, output_size: Shape, mode: str, align_corners: bool) -> Value:
    if mode != "lanczos3":
        return core.interpolate(x, output_size, mode=mode, align_corners=align_corners and mode != "nearest")
    y = widened(core, x)
    for axis, size in enumerate(output_size, 2):
        y = _lanczos(core, y, axis, size, align_corners)
    return core.cast(y, x.dtype)


def avg_pool_backward(core: Core, x: Value, grad: Value) -> Value:
    names = "kernel_size", "stride", "padding", "count_include_pad", "ceil_mode"
    return core.avg_pool_backward(grad, x, **{name: core.call[name] for name in names})


def adaptive_avg_pool_backward(core: Core, x: Value, grad: Value) -> Value:
    return core.adaptive_avg_pool_backward(grad, x, grad.shape[2:])


def max_pool_backward(core: Core, x: Value, output_grad: Value, indices: Value) -> Value:
    """The core's would find the maxima anew, where burn's must go by the indices."""
    planes, area = prod(x.shape[:2]), prod(x.shape[2:])
    places, grads = (core.reshape(each, [planes, prod(indices.shape[2:])]) for each in (indices, output_grad))
    return core.reshape(core.scatter_add(core.zeros([planes, area], x.dtype), 1, places, grads), x.shape)


def interpolate_backward(
    core: Core, x: Value, grad: Value, output_size: Shape, mode: str, align_corners: bool
) -> Value:
    return core.interpolate_backward(grad, x, output_size, mode=mode, align_corners=align_corners and mode != "nearest")
