"""Resampling on a device: along one axis by a table of weights, and at points that a tensor gives."""

import math
from collections.abc import Sequence
from functools import cache
from math import prod
from typing import Any

import numpy as np

from opgold.fast.core.device import Device, Scalar
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.primitives import fmod, like, scalar
from opgold.spec.dtypes import Array, DType, Shape
from opgold.spec.windows import MOST_AXES

# A way to interpolate is the number of taps that it reads along an axis.
NEAREST, LINEAR, CUBIC = 1, 2, 4
ZEROS, BORDER, MIRROR_AT_CENTRES, MIRROR_AT_EDGES = range(4)


@cache
def _filterer(last: bool) -> Scalar:
    """One result of several neighbouring lines. Along the last axis, neighbours differ in their outer index."""
    place = scalar((lambda _, i, line: (line, i, 0)) if last else (lambda outer, i, line: (outer, i, line)))

    @scalar
    def filter_lines(at: Any, out: Any, x: Any, positions: Any, weights: Any, step: int, lanes: int) -> None:
        outer, block, i = at
        period, phase = divmod(i, weights.shape[0])
        lines = range(block * lanes, min((block + 1) * lanes, x.shape[0 if last else 2]))
        for line in lines:
            out[place(outer, i, np.uint64(line))] = 0
        for tap in range(weights.shape[1]):
            weight, source = weights[phase, tap], positions[phase, tap] + period * step
            if weight != 0 and 0 <= source < x.shape[1]:
                for line in lines:
                    out[place(outer, i, np.uint64(line))] += weight * x[place(outer, source, np.uint64(line))]

    return filter_lines


def filter_axis(
    device: Device, x: Tensor, axis: int, count: int, positions: Array, weights: Array, step: int = 0
) -> Tensor:
    """`count` weighted sums, in the compute type. The tables' rows repeat, each time `step` positions further on."""
    before, after, compute = x.shape[:axis], x.shape[axis + 1 :], x.dtype.compute
    out = device.empty((prod(before), count, prod(after)), compute)
    lines = device.reshape(x, (prod(before), x.shape[axis], prod(after)))
    tables = device.upload(positions.astype(np.int64)), device.upload(weights.astype(compute))
    last = prod(after) == 1
    outer, across, lanes = (
        (1, prod(before), min(device.lanes, 32)) if last else (prod(before), prod(after), device.lanes)
    )
    grid, work = (outer, -(-across // lanes), count), weights.shape[1] * min(across, lanes)
    device.each(_filterer(last), grid, [out], lines, *tables, step, lanes, work=work)
    return device.reshape(out, (*before, count, *after))


@scalar
def _mirrored(c: float, length: int, padding: int) -> float:
    low = -0.5 if padding == MIRROR_AT_EDGES else 0.0
    span = length - 1 - 2 * low
    if span == 0:
        return 0.0
    rest = fmod(abs(c - low), 2 * span)
    return low + min(rest, 2 * span - rest)


@scalar
def _first_tap(coordinate: Any, length: int, taps: int, padding: int) -> Any:
    """Its position, and how far the point is past the element before it."""
    c = like(0.0, coordinate)
    if padding >= MIRROR_AT_CENTRES:
        c = _mirrored(c, length, padding)
    margin = 4.0 if padding == ZEROS or taps == CUBIC else 0.0
    c = min(max(c, -margin), length - 1 + margin)
    whole = int(math.floor(c))  # noqa: RUF046 A GPU's floor is a float.
    past = c - whole
    if taps == NEAREST:
        return whole + int(past > 0.5 or (past == 0.5 and whole % 2 == 1)), 0.0
    return whole + 1 - taps // 2, past


@scalar
def _tap_position(position: int, length: int, padding: int) -> int:
    if 0 <= position < length:
        return position
    if padding == ZEROS:
        return -1
    if padding == BORDER:
        return min(max(position, 0), length - 1)
    return int(_mirrored(float(position), length, padding))


@scalar
def _tap_weight(tap: int, past: float, taps: int) -> float:
    if taps == NEAREST:
        return 1.0
    near, far = (1 - past, past) if 2 * tap >= taps else (past, 1 - past)
    if taps == LINEAR:
        return far
    return -0.75 * near * far * far if tap == 0 or tap == 3 else far * (1 + near - 1.25 * near * near)


@scalar
def _is_finite_point(points: Any, image: int, point: int) -> bool:
    z, y, x = points[0, image, point], points[1, image, point], points[2, image, point]
    return math.isfinite(z) and math.isfinite(y) and math.isfinite(x)


@scalar
def _first_taps(points: Any, image: int, point: int, shape: Any, taps: Any, padding: int) -> Any:
    """`_first_tap` along each axis of a volume."""
    return (
        _first_tap(points[0, image, point], shape[2], taps[0], padding),
        _first_tap(points[1, image, point], shape[3], taps[1], padding),
        _first_tap(points[2, image, point], shape[4], taps[2], padding),
    )


@scalar
def _sample_at(at: Any, out: Any, x: Any, points: Any, taps: Any, padding: int) -> None:
    image, channel, point = at
    if not _is_finite_point(points, image, point):
        out[at] = math.nan
        return
    (z0, dz), (y0, dy), (x0, dx) = _first_taps(points, image, point, x.shape, taps, padding)
    total, seen = like(out[at], 0), False
    for a in range(taps[0]):
        i = _tap_position(z0 + a, x.shape[2], padding)
        for b in range(taps[1]):
            j = _tap_position(y0 + b, x.shape[3], padding)
            across = _tap_weight(a, dz, taps[0]) * _tap_weight(b, dy, taps[1])
            for c in range(taps[2]):
                k = _tap_position(x0 + c, x.shape[4], padding)
                if min(i, j, k) >= 0:
                    term = like(total, across * _tap_weight(c, dx, taps[2])) * x[image, channel, i, j, k]
                    total, seen = total + term if seen else term, True  # A lone −0 keeps its sign.
    out[at] = total


def _in_a_volume(device: Device, coordinates: Sequence[Tensor], taps: int, dtype: DType) -> tuple[Tensor, Shape]:
    """The points with a coordinate for each of three axes, and the taps along each."""
    missing = MOST_AXES - len(coordinates)
    points = device.full((MOST_AXES, *coordinates[0].shape), 0, dtype)
    for axis, along in enumerate(coordinates, missing):
        device.assign(points.select(0, axis), along)
    return points, (NEAREST,) * missing + (taps,) * len(coordinates)


def _volume(shape: Shape) -> Shape:
    return (*shape[:2], *(1,) * (MOST_AXES + 2 - len(shape)), *shape[2:])


def sample(device: Device, x: Tensor, coordinates: Sequence[Tensor], taps: int, padding: int = ZEROS) -> Tensor:
    """[batch, channels, *spatial] at points, given as [batch, points] for each axis, in the compute type."""
    points, per_axis = _in_a_volume(device, coordinates, taps, x.dtype.compute)
    out, volume = device.empty((*x.shape[:2], points.shape[2]), points.dtype), device.reshape(x, _volume(x.shape))
    device.each(_sample_at, out.shape, [out], volume, points, per_axis, padding, work=8 * prod(per_axis))
    return out


@scalar
def _spread_plane(at: Any, out: Any, grad: Any, points: Any, taps: Any, padding: int) -> None:
    image, channel = at
    for point in range(grad.shape[2]):
        if not _is_finite_point(points, image, point):
            continue
        (z0, dz), (y0, dy), (x0, dx) = _first_taps(points, image, point, out.shape, taps, padding)
        for tap in range(taps[0] * taps[1] * taps[2]):
            a, b, c = tap // (taps[1] * taps[2]), tap // taps[2] % taps[1], tap % taps[2]
            i, j = _tap_position(z0 + a, out.shape[2], padding), _tap_position(y0 + b, out.shape[3], padding)
            k = _tap_position(x0 + c, out.shape[4], padding)
            if min(i, j, k) >= 0:
                weight = _tap_weight(a, dz, taps[0]) * _tap_weight(b, dy, taps[1]) * _tap_weight(c, dx, taps[2])
                out[image, channel, i, j, k] += like(points[2, image, point], weight) * grad[image, channel, point]


def spread(
    device: Device, grad: Tensor, shape: Shape, coordinates: Sequence[Tensor], taps: int, padding: int
) -> Tensor:
    """The transpose of `sample`, for an image of this shape."""
    points, per_axis = _in_a_volume(device, coordinates, taps, grad.dtype.compute)
    out, work = device.full(_volume(shape), 0, points.dtype), 8 * prod(per_axis) * grad.shape[2]
    device.each(_spread_plane, shape[:2], [out], grad, points, per_axis, padding, work=work)
    return out


@scalar
def _direction(coordinate: Any, length: int, taps: int, padding: int) -> float:
    """How the point that `_first_tap` finds moves with the coordinate. It stays put at an edge."""
    c, sign = like(0.0, coordinate), 1.0
    if padding >= MIRROR_AT_CENTRES:
        low = -0.5 if padding == MIRROR_AT_EDGES else 0.0
        span = max(length - 1 - 2 * low, 1.0)
        sign = 1.0 if (fmod(abs(c - low), 2 * span) < span) == (c >= low) else -1.0
        c = _mirrored(c, length, padding)
    return sign if padding == ZEROS or taps == CUBIC or 0 < c < length - 1 else 0.0


@scalar
def _tap_factor(tap: int, past: float, taps: int, is_slope: bool) -> float:
    if not is_slope:
        return _tap_weight(tap, past, taps)
    near, sign = (1 - past, -1.0) if 2 * tap >= taps else (past, 1.0)
    if taps == LINEAR:
        return -sign
    return sign * (-0.75 * (1 - near) * (1 - 3 * near) if tap == 0 or tap == 3 else near * (3.75 * near - 4.5))


@scalar
def _slope_at(at: Any, out: Any, grad: Any, x: Any, points: Any, scales: Any, taps: Any, padding: int) -> None:
    image, point, own = at
    axis = own + MOST_AXES - out.shape[2]
    if not _is_finite_point(points, image, point):
        out[at] = math.nan
        return
    (z0, dz), (y0, dy), (x0, dx) = _first_taps(points, image, point, x.shape, taps, padding)
    total = 0.0
    for tap in range(taps[0] * taps[1] * taps[2]):
        a, b, c = tap // (taps[1] * taps[2]), tap // taps[2] % taps[1], tap % taps[2]
        i, j = _tap_position(z0 + a, x.shape[2], padding), _tap_position(y0 + b, x.shape[3], padding)
        k = _tap_position(x0 + c, x.shape[4], padding)
        if min(i, j, k) >= 0:
            weight = _tap_factor(a, dz, taps[0], axis == 0) * _tap_factor(b, dy, taps[1], axis == 1)
            weight *= _tap_factor(c, dx, taps[2], axis == 2)
            for channel in range(x.shape[1]):
                total += weight * x[image, channel, i, j, k] * grad[image, channel, point]
    length = x.shape[2] if axis == 0 else x.shape[3] if axis == 1 else x.shape[4]
    out[at] = total * scales[own] * _direction(points[axis, image, point], length, taps[2], padding)


def slopes(
    device: Device,
    grad: Tensor,
    x: Tensor,
    scales: Sequence[float],
    coordinates: Sequence[Tensor],
    taps: int,
    padding: int,
) -> Tensor:
    """The gradient of `sample`'s points, as [batch, points, axes], with each axis scaled."""
    points, per_axis = _in_a_volume(device, coordinates, taps, x.dtype.compute)
    out = device.empty((*points.shape[1:], len(scales)), points.dtype)
    inputs = grad, device.reshape(x, _volume(x.shape)), points, device.upload(np.array(scales, np.float64))
    device.each(_slope_at, out.shape, [out], *inputs, per_axis, padding, work=(8 + x.shape[1]) * prod(per_axis))
    return out
