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
from opgold.fast.scalar.arithmetic import add, divide, maximum, multiply, subtract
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
def _average(at: Any, out: Any, x: Any, deep: Any, high: Any, wide: Any, with_padding: int, divisor: int) -> None:
    z0, z1, depth = _window(at[1], deep)
    y0, y1, height = _window(at[2], high)
    x0, x1, width = _window(at[3], wide)
    total = 0.0  # In f64, since a window may be a whole image.
    for i in range(z0, z1):
        for j in range(y0, y1):
            for k in range(x0, x1):
                total += x[at[0], i, j, k]
    count = depth * height * width if with_padding else (z1 - z0) * (y1 - y0) * (x1 - x0)
    out[at] = total / like(total, divisor if divisor else count)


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
def _note_window(i: int, starts: Any, stops: Any, padded: Any, slide: Any) -> None:
    starts[i], stops[i], padded[i] = _window(i, slide)


def _bounds(device: Device, slide: Slide) -> list[Tensor]:
    """`_window` of every result, as three vectors."""
    bounds = [device.empty((slide.count,), I64) for _ in range(3)]
    device.each(_note_window, slide.count, bounds, slide)
    return bounds


def _is_separable(device: Device, x: Tensor, slides: Sequence[Slide]) -> bool:
    """Whether to pool one axis after another, which reads less and lets a CPU vectorise."""
    short = all(slide.count and slide.size <= 1024 for slide in slides)
    return device.lanes > 1 and x.dtype.inexact and x.size >= 1 << 16 and short


def _by_axis(device: Device, combine: Scalar, x: Tensor, slides: Sequence[Slide]) -> Tensor:
    for axis, slide in enumerate(slides, x.ndim - len(slides)):
        lines, (starts, stops, _) = device.reshape(x, around(x.shape, axis, axis)), _bounds(device, slide)
        out = device.empty((lines.shape[0], slide.count, lines.shape[2]), x.dtype.compute)
        inputs = lines, starts, stops, slide.dilation
        device.each(_axis_pooler(combine), lines.shape[0], [out], *inputs, work=prod(lines.shape[1:]))
        x = device.reshape(out, (*x.shape[:axis], slide.count, *x.shape[axis + 1 :]))
    return x


def _pooled(
    device: Device, function: Scalar, dtypes: Sequence[DType], x: Tensor, slides: Sequence[Slide], *options: int
) -> list[Tensor]:
    rank = len(slides)
    outputs = [device.empty((*x.shape[:-rank], *counts(slides)), dtype) for dtype in dtypes]
    volumes = [as_volume(device, y, rank) for y in outputs]
    axes = [Slide(1, 1, 1)] * (MOST_AXES - rank) + list(slides)
    taps = prod(slide.size for slide in slides)
    device.each(function, volumes[0].shape, volumes, as_volume(device, x, rank), *axes, *options, work=taps)
    return outputs


def _adaptive(x: Tensor, output_size: Shape) -> list[Slide]:
    axes = zip(x.shape[-len(output_size) :], output_size, strict=True)
    return [Slide(length, count, length // max(count, 1) + 1, ADAPTIVE) for length, count in axes]


def _averaged(device: Device, x: Tensor, slides: Sequence[Slide], with_padding: bool, divisor: int) -> Tensor:
    if not _is_separable(device, x, slides):
        return _pooled(device, _average, [x.dtype.compute], x, slides, with_padding, divisor)[0]
    divisors = device.constant(divisor or 1, I64)
    for slide in () if divisor else slides:
        starts, stops, padded = _bounds(device, slide)
        sizes = padded if with_padding else device.map(subtract, stops, starts)
        divisors = device.map(multiply, divisors.unsqueeze(divisors.ndim), sizes)
    return device.map(divide, _by_axis(device, add, x, slides), device.cast(divisors, x.dtype.compute), dtype=x.dtype)


def avg_pool(device: Device, call: Call, x: Tensor, count_include_pad: bool) -> Tensor:
    return _averaged(device, x, kernel_slides(call), count_include_pad, call.args.get("divisor_override") or 0)


def max_pool_with_indices(device: Device, call: Call, x: Tensor) -> list[Tensor]:
    return _pooled(device, _maximum, [register_type(x.dtype), I64], x, kernel_slides(call))


def max_pool(device: Device, call: Call, x: Tensor) -> Tensor:
    if _is_separable(device, x, slides := kernel_slides(call)):
        return _by_axis(device, maximum, x, slides)
    return max_pool_with_indices(device, call, x)[0]


def adaptive_avg_pool(device: Device, x: Tensor, output_size: Shape) -> Tensor:
    slides = _adaptive(x, output_size)
    if prod(output_size) == 1 and _is_separable(device, x, slides):
        return mean(device, x, tuple(range(x.ndim - len(slides), x.ndim)))
    return _averaged(device, x, slides, False, 0)


def adaptive_maxima(device: Device, x: Tensor, output_size: Shape) -> list[Tensor]:
    """With their indices."""
    return _pooled(device, _maximum, [register_type(x.dtype), I64], x, _adaptive(x, output_size))


def adaptive_max_pool(device: Device, x: Tensor, output_size: Shape) -> Tensor:
    if _is_separable(device, x, slides := _adaptive(x, output_size)):
        return _by_axis(device, maximum, x, slides)
    return adaptive_maxima(device, x, output_size)[0]


avg_pool1d = avg_pool2d = avg_pool3d = avg_pool
max_pool1d = max_pool2d = max_pool3d = max_pool
max_pool1d_with_indices = max_pool2d_with_indices = max_pool3d_with_indices = max_pool_with_indices
adaptive_avg_pool1d = adaptive_avg_pool2d = adaptive_avg_pool3d = adaptive_avg_pool
adaptive_max_pool1d = adaptive_max_pool2d = adaptive_max_pool3d = adaptive_max_pool
