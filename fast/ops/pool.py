"""Pooling visits a box of elements for each result. Sliding and adaptive windows differ only in how it is placed."""

from collections.abc import Sequence
from functools import cache
from math import prod
from typing import Any

import numpy as np

from opgold.fast.algorithms.rows import around
from opgold.fast.algorithms.windows import as_volume
from opgold.fast.core.device import Device, Scalar, register_type
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.reduction import mean
from opgold.fast.scalar.arithmetic import add, divide, maximum
from opgold.fast.scalar.primitives import like, scalar
from opgold.spec.call import Call
from opgold.spec.dtypes import I64, DType, Shape
from opgold.spec.windows import MOST_AXES, Slide, counts, kernel_slides

# In place of a stride: the windows are spread evenly over the axis.
ADAPTIVE = 0


@scalar
def _window(i: int, slide: Any) -> Any:
    """Where its elements start and stop, and its length if the padding counts."""
    length, count, size, stride, padding, dilation = slide
    if stride == ADAPTIVE:
        start, stop = i * length // count, ((i + 1) * length + count - 1) // count
        return start, stop, stop - start
    start = i * stride - padding
    stop = min(start + (size - 1) * dilation + 1, length + padding)
    return start if start >= 0 else start % dilation, min(stop, length), stop - start


@scalar
def _divisor(z: Any, y: Any, x: Any, with_padding: int, chosen: int) -> int:
    """Given a `_window` on each axis."""
    count = z[2] * y[2] * x[2] if with_padding else (z[1] - z[0]) * (y[1] - y[0]) * (x[1] - x[0])
    return chosen if chosen else count


@scalar
def _note_divisor(at: Any, out: Any, deep: Any, high: Any, wide: Any, with_padding: int, divisor: int) -> None:
    out[at] = _divisor(_window(at[0], deep), _window(at[1], high), _window(at[2], wide), with_padding, divisor)


@scalar
def _note_corner(at: Any, out: Any, deep: Any, high: Any, wide: Any) -> None:
    z, y, x = at
    first = (_window(z, deep)[0] * high[0] + _window(y, high)[0]) * wide[0] + _window(x, wide)[0]
    corner = ((z * deep[3] - deep[4]) * high[0] + y * high[3] - high[4]) * wide[0] + x * wide[3] - wide[4]
    out[z, y, x, 0], out[z, y, x, 1] = first - corner, corner


@scalar
def _average(at: Any, out: Any, x: Any, deep: Any, high: Any, wide: Any, with_padding: int, divisor: int) -> None:
    layers, lines, columns = _window(at[1], deep), _window(at[2], high), _window(at[3], wide)
    total = 0.0  # In f64, since a window may be a whole image.
    for i in range(layers[0], layers[1]):
        for j in range(lines[0], lines[1]):
            for k in range(columns[0], columns[1]):
                total += x[at[0], i, j, k]
    out[at] = total / like(total, _divisor(layers, lines, columns, with_padding, divisor))


@scalar
def _maximum(at: Any, out: Any, places: Any, x: Any, deep: Any, high: Any, wide: Any) -> None:
    z0, z1, _ = _window(at[1], deep)
    y0, y1, _ = _window(at[2], high)
    x0, x1, _ = _window(at[3], wide)
    best, place = x[at[0], z0, y0, x0], (z0 * high[0] + y0) * wide[0] + x0
    for i in range(z0, z1, deep[5]):
        for j in range(y0, y1, high[5]):
            for k in range(x0, x1, wide[5]):
                value = x[at[0], i, j, k]
                if value > best or value != value:
                    best, place = value, (i * high[0] + j) * wide[0] + k
    out[at], places[at] = best, place


@cache
def _axis_pooler(combine: Scalar) -> Scalar:
    @scalar
    def pool_line(outer: int, out: Any, x: Any, starts: Any, stops: Any, dilation: int) -> None:
        for i in range(len(starts)):
            start = np.uint64(starts[i])
            if x.shape[2] == 1:
                total = x[outer, start, 0]
                while (start := start + np.uint64(dilation)) < np.uint64(stops[i]):
                    total = combine(total, x[outer, start, 0])
                out[outer, i, 0] = total
                continue
            for inner in range(x.shape[2]):
                out[outer, i, inner] = x[outer, start, inner]
            while (start := start + np.uint64(dilation)) < np.uint64(stops[i]):
                for inner in range(x.shape[2]):
                    out[outer, i, inner] = combine(out[outer, i, inner], x[outer, start, inner])

    return pool_line


@scalar
def _note_window(i: int, starts: Any, stops: Any, slide: Any) -> None:
    starts[i], stops[i], _ = _window(i, slide)


def _bounds(device: Device, slide: Slide) -> list[Tensor]:
    """Where each window starts, and where it stops."""
    bounds = [device.empty((slide.count,), I64) for _ in range(2)]
    device.each(_note_window, slide.count, bounds, slide)
    return bounds


def _is_separable(device: Device, x: Tensor, slides: Sequence[Slide]) -> bool:
    """Whether to pool one axis after another, which reads less and lets a CPU vectorise."""
    short = all(slide.count and slide.size <= 1024 for slide in slides)
    return device.lanes > 1 and x.dtype.inexact and x.size >= 1 << 13 and short


def _by_axis(device: Device, combine: Scalar, x: Tensor, slides: Sequence[Slide]) -> Tensor:
    for axis, slide in enumerate(slides, x.ndim - len(slides)):
        lines, (starts, stops) = device.reshape(x, around(x.shape, axis, axis)), _bounds(device, slide)
        out = device.empty((lines.shape[0], slide.count, lines.shape[2]), x.dtype.compute)
        inputs = lines, starts, stops, slide.dilation
        device.each(_axis_pooler(combine), lines.shape[0], [out], *inputs, work=prod(lines.shape[1:]))
        x = device.reshape(out, (*x.shape[:axis], slide.count, *x.shape[axis + 1 :]))
    return x


def _as_three(slides: Sequence[Slide]) -> list[Slide]:
    return [Slide(1, 1, 1)] * (MOST_AXES - len(slides)) + list(slides)


def _outputs(device: Device, dtypes: Sequence[DType], x: Tensor, slides: Sequence[Slide]) -> list[Tensor]:
    return [device.empty((*x.shape[: -len(slides)], *counts(slides)), dtype) for dtype in dtypes]


def _by_window(
    device: Device, function: Scalar, dtypes: Sequence[DType], x: Tensor, slides: Sequence[Slide], *options: int
) -> list[Tensor]:
    outputs, taps = _outputs(device, dtypes, x, slides), prod(slide.size for slide in slides)
    *volumes, source = (as_volume(device, y, len(slides)) for y in (*outputs, x))
    device.each(function, volumes[0].shape, volumes, source, *_as_three(slides), *options, work=taps)
    return outputs


def _takes_planes(device: Device, x: Tensor, slides: Sequence[Slide], indexed: bool = False) -> bool:
    return all(slide.stride != ADAPTIVE for slide in slides) and device.pools_planes(x, slides, indexed)


def _by_planes(
    device: Device, dtypes: Sequence[DType], x: Tensor, slides: Sequence[Slide], table: Tensor | None = None
) -> list[Tensor]:
    outputs = _outputs(device, dtypes, x, slides)
    device.pool_into(outputs, x, slides, table)
    return outputs


def _adaptive(x: Tensor, output_size: Shape) -> list[Slide]:
    """Windows that divide an axis evenly are ordinary ones."""
    return [
        Slide(length, count, length // count, length // count)
        if count and length and length % count == 0
        else Slide(length, count, length // max(count, 1) + 1, ADAPTIVE)
        for length, count in zip(x.shape[-len(output_size) :], output_size, strict=True)
    ]


def _averaged(device: Device, x: Tensor, slides: Sequence[Slide], with_padding: bool, divisor: int) -> Tensor:
    takes_planes, axes = _takes_planes(device, x, slides), _as_three(slides)
    if not (takes_planes or _is_separable(device, x, slides)):
        return _by_window(device, _average, [x.dtype.compute], x, slides, with_padding, divisor)[0]
    divisors = device.empty(counts(axes), x.dtype.compute)
    device.each(_note_divisor, divisors.shape, [divisors], *axes, with_padding, divisor)
    if takes_planes:
        return _by_planes(device, [x.dtype], x, slides, divisors)[0]
    return device.map(divide, _by_axis(device, add, x, slides), device.reshape(divisors, counts(slides)), dtype=x.dtype)


def _indexed_maxima(device: Device, x: Tensor, slides: Sequence[Slide]) -> list[Tensor]:
    if not _takes_planes(device, x, slides, indexed=True):
        return _by_window(device, _maximum, [register_type(x.dtype), I64], x, slides)
    axes = _as_three(slides)
    corners = device.empty((*counts(axes), 2), I64)
    device.each(_note_corner, counts(axes), [corners], *axes)
    return _by_planes(device, [x.dtype, I64], x, slides, corners)


def _maxima(device: Device, x: Tensor, slides: Sequence[Slide]) -> Tensor:
    if _takes_planes(device, x, slides):
        return _by_planes(device, [x.dtype], x, slides)[0]
    if _is_separable(device, x, slides):
        return _by_axis(device, maximum, x, slides)
    return _indexed_maxima(device, x, slides)[0]


def avg_pool(device: Device, call: Call, x: Tensor, count_include_pad: bool) -> Tensor:
    return _averaged(device, x, kernel_slides(call), count_include_pad, call.args.get("divisor_override") or 0)


def max_pool_with_indices(device: Device, call: Call, x: Tensor) -> list[Tensor]:
    return _indexed_maxima(device, x, kernel_slides(call))


def max_pool(device: Device, call: Call, x: Tensor) -> Tensor:
    return _maxima(device, x, kernel_slides(call))


def adaptive_avg_pool(device: Device, x: Tensor, output_size: Shape) -> Tensor:
    slides = _adaptive(x, output_size)
    if prod(output_size) == 1 and _is_separable(device, x, slides):
        return mean(device, x, tuple(range(x.ndim - len(slides), x.ndim)))
    return _averaged(device, x, slides, False, 0)


def adaptive_maxima(device: Device, x: Tensor, output_size: Shape) -> list[Tensor]:
    """With their indices."""
    return _indexed_maxima(device, x, _adaptive(x, output_size))


def adaptive_max_pool(device: Device, x: Tensor, output_size: Shape) -> Tensor:
    return _maxima(device, x, _adaptive(x, output_size))


avg_pool1d = avg_pool2d = avg_pool3d = avg_pool
max_pool1d = max_pool2d = max_pool3d = max_pool
max_pool1d_with_indices = max_pool2d_with_indices = max_pool3d_with_indices = max_pool_with_indices
adaptive_avg_pool1d = adaptive_avg_pool2d = adaptive_avg_pool3d = adaptive_avg_pool
adaptive_max_pool1d = adaptive_max_pool2d = adaptive_max_pool3d = adaptive_max_pool
