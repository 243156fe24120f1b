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


@scalar
def _copy_picked_element(at: Any, out: Any, x: Any, positions: Any) -> None:
    out[at] = x[at[0], positions[at[1]]]


@scalar
def _copy_picked_column(at: Any, out: Any, x: Any, positions: Any) -> None:
    """Eight rows share the work on an index. Those past the last repeat it."""
    j, own, last = np.uint64(at[1]), positions[at[1]], len(x) - 1
    position = np.uint64(own + (own >> 63 & x.shape[1]))
    for i in range(8):
        row = np.uint64(min(8 * at[0] + i, last))
        out[row, j] = x[row, position]


def picked(device: Device, x: Tensor, dim: int, positions: Tensor) -> Tensor:
    """The axis becomes one position for each element of `positions`. A negative one counts from the end."""
    lines = device.reshape(device.contiguous(x), around(x.shape, dim, dim))
    out = device.empty(with_extent(lines.shape, 1, positions.size), x.dtype)
    target, source = out.as_words(), lines.as_words()
    function, grid, work = _copy_picked, target.shape, 1
    if source.shape[2] == 1:
        function, grid, target, source = _copy_picked_element, grid[:2], target.select(2, 0), source.select(2, 0)
        if grid[0] > 5 and device.is_host:
            function, grid, work = _copy_picked_column, (-(-grid[0] // 8), grid[1]), 8
    device.each(function, grid, [Stored(target)], Stored(source), flattened(device, positions), work=work)
    return device.reshape(out, with_extent(x.shape or (1,), dim, positions.size))


@scalar
def _owner_of(i: int, out: Any, ends: Any) -> None:
    low, high = 0, len(ends) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if ends[middle] > i else (middle + 1, high)
    out[i] = low


def repeated_positions(device: Device, counts: Tensor, total: int | None = None) -> Tensor:
    """Each flat position as often as its count says. For a mask, these are the positions where it is true."""
    if not counts.size:
        return device.empty((0,), I64)
    if counts.dtype is BOOL and total is None:
        return true_positions(device, counts)
    ends = scans.scan(device, add, flattened(device, counts), 0)
    out = device.empty((device.download(ends.select(0, -1)).item() if total is None else total,), I64)
    device.each(_owner_of, out.size, [out], ends, work=ends.size.bit_length())
    return out


def replaced_where(device: Device, x: Tensor, mask: Tensor, value: Tensor | complex) -> Tensor:
    return device.map(pick, mask, as_tensor(device, value, x.dtype), x, dtype=x.dtype)
