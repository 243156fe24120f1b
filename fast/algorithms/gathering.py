"""What the kernels that move elements share: picking by position, and choosing by a mask."""

from typing import Any

import numpy as np

from opgold.fast.algorithms import scans
from opgold.fast.algorithms.compaction import true_positions
from opgold.fast.algorithms.rows import around
from opgold.fast.core.arguments import Stored
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.arithmetic import add
from opgold.fast.scalar.logic import pick
from opgold.fast.scalar.primitives import scalar
from opgold.spec.dtypes import BOOL, I64, DType
from opgold.spec.rules.shapes import with_extent


def as_tensor(device: Device, value: Tensor | complex, dtype: DType) -> Tensor:
    return value if isinstance(value, Tensor) else device.constant(value, dtype)


def flattened(device: Device, x: Tensor) -> Tensor:
    return device.reshape(x, (x.size,))


@scalar
def _copy_picked(at: Any, out: Any, x: Any, positions: Any) -> None:
    outer, j, inner = at
    out[at] = x[outer, positions[j], inner]


def picked(device: Device, x: Tensor, dim: int, positions: Tensor) -> Tensor:
    """The axis becomes one position for each element of `positions`. A negative one counts from the end."""
    lines = device.reshape(device.contiguous(x), around(x.shape, dim, dim))
    shape = with_extent(x.shape or (1,), dim, positions.size)
    if out := device.picked_lines(lines, positions):
        return device.reshape(out, shape)
    out = device.empty(with_extent(lines.shape, 1, positions.size), x.dtype)
    device.each(
        _copy_picked, out.shape, [Stored(out.as_words())], Stored(lines.as_words()), flattened(device, positions)
    )
    return device.reshape(out, shape)


@scalar
def _owner_of(i: int, out: Any, ends: Any) -> None:
    low, high = 0, len(ends) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if ends[middle] > i else (middle + 1, high)
    out[i] = low


@scalar
def _write_run(i: int, out: Any, ends: Any) -> None:
    for place in range(ends[i - 1] if i else 0, ends[i]):
        out[np.uint64(place)] = i


def repeated_positions(device: Device, counts: Tensor, total: int | None = None) -> Tensor:
    """Each flat position as often as its count says. For a mask, these are the positions where it is true."""
    if not counts.size:
        return device.empty((0,), I64)
    if counts.dtype is BOOL and total is None:
        return true_positions(device, counts)
    ends = scans.scan(device, add, flattened(device, counts), 0)
    out = device.empty((device.extent_from(ends.select(0, -1)) if total is None else total,), I64)
    if device.is_host:
        device.each(_write_run, ends.size, [out], ends, work=out.size // ends.size + 4)
    else:  # One long run would keep a single thread busy.
        device.each(_owner_of, out.size, [out], ends, work=ends.size.bit_length())
    return out


def replaced_where(device: Device, x: Tensor, mask: Tensor, value: Tensor | complex) -> Tensor:
    return device.map(pick, mask, as_tensor(device, value, x.dtype), x, dtype=x.dtype)
