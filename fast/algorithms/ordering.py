"""Sorting and searching along the rows of a matrix."""

from math import inf, prod
from typing import Any

import numpy as np

from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.arithmetic import add_scaled, order_key
from opgold.fast.scalar.primitives import scalar
from opgold.spec.dtypes import I64


@scalar
def reversed_key(x: Any) -> Any:
    return ~order_key(x)


@scalar
def count_below(rows: Any, row: int, value: Any, inclusive: int) -> int:
    """How many elements of a sorted row are below a value, or not above it."""
    low, high = 0, rows.shape[1]
    while low < high:
        middle = (low + high) // 2
        if rows[row, middle] < value or (inclusive and rows[row, middle] == value):
            low = middle + 1
        else:
            high = middle
    return low


@scalar
def _search(at: Any, out: Any, rows: Any, sought: Any, inclusive: int, lanes: int) -> None:
    """Neighbours halve their ranges in step and without a branch, so that none waits for its loads."""
    row, size = np.uint64(at[0]), rows.shape[1] * (lanes > 1)
    block = range(at[1] * lanes, min((at[1] + 1) * lanes, sought.shape[1]))
    for j in block:
        out[row, np.uint64(j)] = 0
    while size:
        half, size = size - size // 2, size // 2
        for j in block:
            i = np.uint64(j)
            element, value = rows[row, np.uint64(out[row, i] + half - 1)], sought[row, i]
            out[row, i] += half * ((element <= value) if inclusive else (element < value))
    for j in block:
        value = sought[row, np.uint64(j)]
        if value != value:  # It comes after every number.
            out[row, j] = rows.shape[1] if inclusive else count_below(rows, row, inf, 1)
        elif lanes == 1:
            out[row, j] = count_below(rows, row, value, inclusive)


def as_matrix(device: Device, x: Tensor, dim: int | None) -> Tensor:
    """With its rows along one axis. Without one, all elements are one row."""
    if dim is None:
        return device.reshape(x, (1, x.size))
    moved = x.moveaxis(dim, -1)
    return device.reshape(moved, (prod(moved.shape[:-1]), prod(moved.shape[-1:])))


def from_matrix(device: Device, rows: Tensor, x: Tensor, dim: int) -> Tensor:
    """Undo `as_matrix(x, dim)`. The rows may have changed in length."""
    if not x.ndim:
        return rows
    return device.reshape(rows, (*x.shape[:dim], *x.shape[dim + 1 :], rows.shape[1])).moveaxis(-1, dim)


def keys(device: Device, x: Tensor, descending: bool = False) -> Tensor:
    return device.map(reversed_key if descending else order_key, x, dtype=I64)


def taken(device: Device, rows: Tensor, positions: Tensor) -> Tensor:
    """Each row's elements at its own positions."""
    source, index = (device.reshape(device.contiguous(each), (*each.shape, 1)) for each in (rows, positions))
    return device.produce(index.shape, rows.dtype, device.gather_into, source, index).select(2, 0)


def search(device: Device, rows: Tensor, sought: Tensor, inclusive: bool) -> Tensor:
    """`count_below` for each element of a matrix, in its own sorted row. NaN sorts last."""
    out, (count, length) = device.empty(sought.shape, I64), sought.shape
    grid, work = (count, -(-length // device.lanes)), rows.shape[1].bit_length() * min(length, device.lanes)
    device.each(_search, grid, [out], rows, sought, inclusive, device.lanes, work=4 * work)
    return out


def column_order(device: Device, x: Tensor) -> Tensor:
    """The stable, lexicographic order of a matrix's columns, as one row."""
    merged = keys(device, x)
    while merged.shape[0] > 1:
        # Ranks are small enough for two rows of them to make one row of keys.
        ranks = search(device, taken(device, merged, device.argsort(merged)), merged, False)
        merged, minor = ranks.sliced(0, step=2), ranks.sliced(0, 1, step=2)
        major = merged.narrow(0, 0, minor.shape[0])
        device.assign(major, device.map(add_scaled, minor, major, x.shape[1]))
    return device.argsort(merged)
