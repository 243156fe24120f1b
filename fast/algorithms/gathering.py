"""What the kernels that move elements share: picking by position, and choosing by a mask."""

from typing import Any

import numpy as np

from opgold.fast.algorithms import scans
from opgold.fast.algorithms.rows import around
from opgold.fast.core.arguments import Stored
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.arithmetic import add
from opgold.fast.scalar.logic import pick
from opgold.fast.scalar.primitives import scalar
from opgold.spec.dtypes import BOOL, I64, DType, Shape
from opgold.spec.rules.shapes import with_extent


def as_tensor(device: Device, value: Tensor | complex, dtype: DType) -> Tensor:
    return value if isinstance(value, Tensor) else device.constant(value, dtype)


def flattened(device: Device, x: Tensor) -> Tensor:
    return device.reshape(x, (x.size,))


@scalar
def _copy_picked(at: Any, out: Any, x: Any, positions: Any) -> None:
    outer, j, inner = at
    out[at] = x[outer, positions[j], inner]


@scalar
def _copy_picked_element(at: Any, out: Any, x: Any, positions: Any) -> None:
    out[at] = x[at[0], positions[at[1]]]


def picked(device: Device, x: Tensor, dim: int, positions: Tensor) -> Tensor:
    """The axis becomes one position for each element of `positions`. A negative one counts from the end."""
    lines = device.reshape(device.contiguous(x), around(x.shape, dim, dim))
    out = device.empty(with_extent(lines.shape, 1, positions.size), x.dtype)
    target, source = out.as_words(), lines.as_words()
    if source.shape[2] == 1:
        function, target, source = _copy_picked_element, target.select(2, 0), source.select(2, 0)
    else:
        function = _copy_picked
    device.each(function, target.shape, [Stored(target)], Stored(source), flattened(device, positions))
    return device.reshape(out, with_extent(x.shape or (1,), dim, positions.size))


@scalar
def _owner_of(i: int, out: Any, ends: Any) -> None:
    low, high = 0, len(ends) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if ends[middle] > i else (middle + 1, high)
    out[i] = low


@scalar
def _count_chunk(chunk: int, counts: Any, mask: Any, length: int) -> None:
    count = 0
    for i in range(chunk * length, min((chunk + 1) * length, len(mask))):
        count += mask[np.uint64(i)] != 0
    counts[chunk] = count


@scalar
def _place_chunk(chunk: int, out: Any, mask: Any, bounds: Any, length: int) -> None:
    """`bounds` has the extents of the axes, and then where each chunk's results start."""
    rank = out.shape[1]
    first, end, i = bounds[rank + chunk], bounds[rank + chunk + 1], chunk * length
    row = first
    while row < end:  # Without a branch: the next true position overwrites a false one.
        out[np.uint64(row), np.uint64(rank - 1)] = i
        row, i = row + (mask[np.uint64(i)] != 0), i + 1
    for axis in range(rank - 1, 0, -1):
        extent, own, outer = bounds[axis], np.uint64(axis), np.uint64(axis - 1)
        inverse = 1 / extent  # The product with it has the right whole part, for positions below 2^50.
        for row in range(first, end):
            position = out[np.uint64(row), own]
            whole = np.int64((position + 0.5) * inverse)
            out[np.uint64(row), outer], out[np.uint64(row), own] = whole, position - whole * extent


def true_coordinates(device: Device, mask: Tensor, shape: Shape) -> Tensor:
    """A row for each true element, with its coordinates if the mask had that shape. The shape has an axis."""
    flat, length = Stored(flattened(device, mask)), device.chunk
    counts = device.empty((-(-mask.size // length),), I64)
    device.each(_count_chunk, counts.size, [counts], flat, length, work=length // 8)
    bounds = np.concatenate([(*shape, 0), device.download(counts).cumsum()])
    out = device.empty((int(bounds[-1]), len(shape)), I64)
    if out.size:
        device.each(_place_chunk, counts.size, [out], flat, device.upload(bounds), length, work=2 * length)
    return out


def repeated_positions(device: Device, counts: Tensor, total: int | None = None) -> Tensor:
    """Each flat position as often as its count says. For a mask, these are the positions where it is true."""
    if not counts.size:
        return device.empty((0,), I64)
    if counts.dtype is BOOL and total is None:
        return true_coordinates(device, counts, (counts.size,)).select(1, 0)
    ends = scans.scan(device, add, flattened(device, counts), 0)
    out = device.empty((device.download(ends.select(0, -1)).item() if total is None else total,), I64)
    device.each(_owner_of, out.size, [out], ends, work=ends.size.bit_length())
    return out


def replaced_where(device: Device, x: Tensor, mask: Tensor, value: Tensor | complex) -> Tensor:
    return device.map(pick, mask, as_tensor(device, value, x.dtype), x, dtype=x.dtype)
