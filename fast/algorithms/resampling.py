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
from opgold.spec.dtypes import Array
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
def _sample_at(at: Any, out: Any, x: Any, points: Any, taps: Any, padding: int) -> None:
    image, channel, point = at
    cz, cy, cx = points[0, image, point], points[1, image, point], points[2, image, point]
    if not (math.isfinite(cz) and math.isfinite(cy) and math.isfinite(cx)):
        out[at] = math.nan
        return
    z0, dz = _first_tap(cz, x.shape[2], taps[0], padding)
    y0, dy = _first_tap(cy, x.shape[3], taps[1], padding)
    x0, dx = _first_tap(cx, x.shape[4], taps[2], padding)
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


def sample(device: Device, x: Tensor, coordinates: Sequence[Tensor], taps: int, padding: int = ZEROS) -> Tensor:
    """[batch, channels, *spatial] at points, given as [batch, points] for each axis, in the compute type."""
    missing, compute = MOST_AXES - len(coordinates), x.dtype.compute
    points = device.full((MOST_AXES, *coordinates[0].shape), 0, compute)
    for axis, along in enumerate(coordinates, missing):
        device.assign(points.select(0, axis), along)
    volume = device.reshape(x, (*x.shape[:2], *(1,) * missing, *x.shape[2:]))
    out = device.empty((*x.shape[:2], points.shape[2]), compute)
    per_axis = (NEAREST,) * missing + (taps,) * len(coordinates)
    device.each(_sample_at, out.shape, [out], volume, points, per_axis, padding, work=8 * prod(per_axis))
    return out
