"""Scans and folds with any associative function, which need not commute.

`combine(earlier, later)` takes two elements and gives one of the same type. An element is a number in its register
type. Given a list of tensors it is a tuple with a number from each, and with `indexed` the position along the axis
follows as an i64. Results have register types: one tensor, or a list with one for each part of the tuple.

Rows are cut into chunks of a fixed length, so that long ones run in parallel and give the same bits every time.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from opgold.fast.algorithms.rows import as_rows
from opgold.fast.core.device import Device, Scalar, register_type
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.primitives import scalar
from opgold.spec.dtypes import I64, Shape

# By the number of tensors, and whether the position follows.
_READERS = {
    (1, False): scalar(lambda x, at: x[0][at]),
    (2, False): scalar(lambda x, at: (x[0][at], x[1][at])),
    (3, False): scalar(lambda x, at: (x[0][at], x[1][at], x[2][at])),
    (1, True): scalar(lambda x, at: (x[0][at], np.int64(at[1]))),
    (2, True): scalar(lambda x, at: (x[0][at], x[1][at], np.int64(at[1]))),
}


@scalar
def _write_1(out: Any, at: Any, element: Any) -> None:
    out[0][at] = element


@scalar
def _write_2(out: Any, at: Any, element: Any) -> None:
    out[0][at], out[1][at] = element


@scalar
def _write_3(out: Any, at: Any, element: Any) -> None:
    out[0][at], out[1][at], out[2][at] = element


_WRITERS = {1: _write_1, 2: _write_2, 3: _write_3}


@scalar
def _at(outer: int, position: int, inner: int) -> Any:
    """A signed index might count from the end, and the test for that keeps a loop from vectorising."""
    return np.uint64(outer), np.uint64(position), np.uint64(inner)


@scalar
def _in_row(row: int, position: int) -> Any:
    return np.uint64(row), np.uint64(position)


@cache
def _folder(combine: Scalar, count: int, indexed: bool) -> Scalar:
    read, write = _READERS[count, indexed], _WRITERS[count + indexed]

    @scalar
    def fold_chunk(at: Any, out: Any, x: Any, chunk: int) -> None:
        outer, part, inner = at
        total = read(x, _at(outer, part * chunk, inner))
        for j in range(part * chunk + 1, min((part + 1) * chunk, x[0].shape[1])):
            total = combine(total, read(x, _at(outer, j, inner)))
        write(out, at, total)

    return fold_chunk


@cache
def _scanner(combine: Scalar, count: int, indexed: bool) -> Scalar:
    read, read_carry, write = _READERS[count, indexed], _READERS[count + indexed, False], _WRITERS[count + indexed]

    @scalar
    def scan_chunk(at: Any, out: Any, x: Any, carries: Any, chunk: int) -> None:
        outer, part, inner = at
        total = read(x, _at(outer, part * chunk, inner))
        if part:
            total = combine(read_carry(carries, _at(outer, part - 1, inner)), total)
        write(out, _at(outer, part * chunk, inner), total)
        for j in range(part * chunk + 1, min((part + 1) * chunk, x[0].shape[1])):
            total = combine(total, read(x, _at(outer, j, inner)))
            write(out, _at(outer, j, inner), total)

    return scan_chunk


@cache
def _row_scanner(combine: Scalar, count: int, indexed: bool) -> Scalar:
    """A run of whole rows, without an inner axis. Each chunk starts afresh, which keeps long sums accurate."""
    read, write = _READERS[count, indexed], _WRITERS[count + indexed]

    @scalar
    def scan_run(run: int, out: Any, x: Any, height: int, chunk: int) -> None:
        outer, length = x[0].shape
        for row in range(run * height, min((run + 1) * height, outer)):
            total = read(x, _in_row(row, 0))
            write(out, _in_row(row, 0), total)
            for j in range(1, min(chunk, length)):
                total = combine(total, read(x, _in_row(row, j)))
                write(out, _in_row(row, j), total)
            for first in range(chunk, length, chunk):
                carry, own = total, read(x, _in_row(row, first))
                total = combine(carry, own)
                write(out, _in_row(row, first), total)
                for j in range(first + 1, min(first + chunk, length)):
                    own = combine(own, read(x, _in_row(row, j)))
                    total = combine(carry, own)
                    write(out, _in_row(row, j), total)

    return scan_run


@cache
def _crosser(combine: Scalar, count: int, indexed: bool) -> Scalar:
    """A block of neighbouring rows at once. A fold has no `out` for the running totals."""
    read, read_total, write = _READERS[count, indexed], _READERS[count + indexed, False], _WRITERS[count + indexed]

    @scalar
    def cross_block(at: Any, totals: Any, out: Any, x: Any, lanes: int) -> None:
        (outer, block), (_, length, inner) = at, x[0].shape
        for j in range(length):
            for i in range(block * lanes, min((block + 1) * lanes, inner)):
                total = read(x, _at(outer, j, i))
                if j:
                    total = combine(read_total(totals, _at(outer, 0, i)), total)
                write(totals, _at(outer, 0, i), total)
                if out is not None:
                    write(out, _at(outer, j, i), total)

    return cross_block


def _results(device: Device, rows: Sequence[Tensor], indexed: bool, length: int) -> tuple[Tensor, ...]:
    outer, _, inner = rows[0].shape
    return tuple(device.empty((outer, length, inner), dtype) for dtype in [x.dtype for x in rows] + [I64] * indexed)


def _lie_across(device: Device, rows: tuple[Tensor, ...]) -> bool:
    """A CPU vectorises across such rows. A GPU's neighbouring threads do so without being told."""
    return device.lanes > 1 and rows[0].shape[2] >= 4 and rows[0].size > 1 << 12


def _cross(device: Device, combine: Scalar, rows: tuple[Tensor, ...], indexed: bool, keeps: bool) -> tuple[Tensor, ...]:
    (outer, length, inner), function = rows[0].shape, _crosser(combine, len(rows), indexed)
    totals, out = _results(device, rows, indexed, 1), _results(device, rows, indexed, length) if keeps else None
    lanes = 4 * device.lanes  # Threads that write parts of one page take each other's lines as they fetch ahead.
    device.each(function, (outer, -(-inner // lanes)), [totals, out], rows, lanes, work=length * min(inner, lanes))
    return out or totals


def _fold_chunks(device: Device, combine: Scalar, rows: tuple[Tensor, ...], indexed: bool) -> tuple[Tensor, ...]:
    if _lie_across(device, rows):
        return _cross(device, combine, rows, indexed, keeps=False)
    length = rows[0].shape[1]
    totals, function = _results(device, rows, indexed, -(-length // device.chunk)), _folder(combine, len(rows), indexed)
    device.each(function, totals[0].shape, [totals], rows, device.chunk, work=min(length, device.chunk))
    return totals


def _scan_rows(device: Device, combine: Scalar, rows: tuple[Tensor, ...], indexed: bool) -> tuple[Tensor, ...]:
    if _lie_across(device, rows):
        return _cross(device, combine, rows, indexed, keeps=True)
    outer, length, inner = rows[0].shape
    out, carries = _results(device, rows, indexed, length), _results(device, rows, indexed, 0)
    if device.is_host and inner == 1 and 0 < length <= device.chunk**2:  # Only longer rows repay a second read.
        height, function = -(-device.lanes // length), _row_scanner(combine, len(rows), indexed)
        results, matrices = ([x.select(2, 0) for x in tensors] for tensors in (out, rows))
        device.each(function, -(-outer // height), [results], matrices, height, device.chunk, work=2 * height * length)
        return out
    if length > device.chunk:
        carries = _scan_rows(device, combine, _fold_chunks(device, combine, rows, indexed), False)
    grid, function = (outer, -(-length // device.chunk), inner), _scanner(combine, len(rows), indexed)
    device.each(function, grid, [out], rows, carries, device.chunk, work=min(length, device.chunk))
    return out


def _as_rows(device: Device, x: Tensor | list[Tensor], axes: Shape) -> tuple[Tensor, ...]:
    tensors = x if isinstance(x, list) else [x]
    return tuple(device.contiguous(as_rows(device, t, axes[: t.ndim]), register_type(t.dtype)) for t in tensors)


def scan(device: Device, combine: Scalar, x: Tensor | list[Tensor], axis: int, indexed: bool = False) -> Any:
    """Each element combined with all before it. The axis counts from the front."""
    shape = (x[0] if isinstance(x, list) else x).shape
    results = [device.reshape(y, shape) for y in _scan_rows(device, combine, _as_rows(device, x, (axis,)), indexed)]
    return results if len(results) > 1 else results[0]


def fold(
    device: Device, combine: Scalar, x: Tensor | list[Tensor], axes: Shape, indexed: bool = False, empty: complex = 0
) -> Any:
    """All of a row combined, or `empty` if it has no elements. The ascending `axes` stay, with a length of 1.

    A position counts through all of the axes, in row-major order.
    """
    shape = [1 if axis in axes else n for axis, n in enumerate((x[0] if isinstance(x, list) else x).shape)]
    rows = _as_rows(device, x, axes)
    if rows[0].shape[1]:
        rows = _fold_chunks(device, combine, rows, indexed)
        while rows[0].shape[1] > 1:
            rows = _fold_chunks(device, combine, rows, False)
    else:
        rows = tuple(device.full(y.shape, empty, y.dtype) for y in _results(device, rows, indexed, 1))
    results = [device.reshape(y, shape) for y in rows]
    return results if len(results) > 1 else results[0]
