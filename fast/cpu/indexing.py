"""Skeletons that follow indices."""

from functools import cache
from typing import Any

import numpy as np
from numba import types

from opgold.fast.core.arguments import Buffer, compiled_type, kind_of
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.compiling import Kernel, kernel
from opgold.fast.cpu.lanes import keep_loops_rolled, load, store
from opgold.fast.cpu.machine import at, prefetch
from opgold.fast.cpu.mapping import repays_own_loop
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.cpu.vectors import VECTOR_BYTES
from opgold.fast.scalar.primitives import mostly, scalar

# Bytes in a row. The hardware foresees shorter ones, and longer ones would not stay in the second cache.
SHORTEST_FETCH, LONGEST_FETCH = 1 << 10, 1 << 17
LONGEST_LINE = 256  # Bytes. A plain loop copies longer lines as quickly.

WIDTH: Any = None  # The bytes in one move. Bound by `specialise`.


@scalar
def _is_within(position: int, length: int) -> bool:
    return mostly(np.uint64(position) < np.uint64(length))


@scalar
def _gather_row(out: Any, x: Any, index: Any, count: int, length: int, wrap: int) -> None:
    """Four elements go at once, as long as none of their indices is negative or out of range."""
    j = 0
    while j + 4 <= count:
        a, b, c, d = index[j], index[j + 1], index[j + 2], index[j + 3]
        if not (_is_within(a, length) and _is_within(b, length) and _is_within(c, length) and _is_within(d, length)):
            break
        out[j], out[j + 1], out[j + 2], out[j + 3] = x[a], x[b], x[c], x[d]
        j += 4
    while j < count:
        position = index[j] + (index[j] >> 63 & wrap)
        if not _is_within(position, length):
            raise IndexError
        out[j] = x[position]
        j += 1


def _gather_in_rows(start: int, stop: int, out: Any, x: Any, index: Any, wrap: int) -> None:
    """Rows may be short, so it only adds to addresses between them."""
    count, length, size, word = out.shape[1], x.shape[1], x.strides[0], out[0, 0, 0]
    # Scattered reads give the hardware no hint, so fetch the next row if most of its lines will be read.
    fetched = size if SHORTEST_FETCH <= size <= min(32 * count, LONGEST_FETCH) else 0
    (row, first), index_step = divmod(start, count), index.strides[0] if len(index) > 1 else 0
    source, places = np.int64(x.ctypes.data) + row * size, np.int64(index.ctypes.data) + row * index_step
    target, left = np.int64(out.ctypes.data) + start * WIDTH, stop - start
    own, n = places + 8 * first, min(count - first, left)
    while left:
        if not mostly(fetched == 0):
            for byte in range(size, size + fetched, 64):
                prefetch(at(source, np.uint8(0)), byte)
        _gather_row(at(target, word), at(source, word), at(own, np.int64(0)), n, length, wrap)
        target, source, places, left = target + n * WIDTH, source + size, places + index_step, left - n
        own, n = places, min(count, left)


def _gather_across(start: int, stop: int, out: Any, x: Any, index: Any) -> None:
    _, count, inner = index.shape
    for outer in range(start // count, (stop - 1) // count + 1):
        for j in range(max(start - outer * count, 0), min(stop - outer * count, count)):
            for i in range(inner):
                if not _is_within(index[outer, j, i], x.shape[1]):
                    raise IndexError
                out[outer, j, i] = x[outer, np.uint64(index[outer, j, i]), i]


@cache
def _gatherer(template: Any, width: int, kind: Any) -> Kernel:
    return kernel(template, *compiled_type(kind), WIDTH=width)


def gather(out: Tensor, x: Tensor, index: Tensor, wraps: bool) -> None:
    """The launch fails at an index that is out of range.

    With an inner extent of 1, the rows may share one row of indices, and a negative index counts from the end if it
    `wraps`.
    """
    (outer, count, inner), buffers = out.shape, (Buffer(out.as_words(), True), Buffer(x.as_words(), False))
    arguments = *buffers, Buffer(index, False), *[x.shape[1] * wraps] * (inner == 1)
    own = _gatherer(_gather_in_rows if inner == 1 else _gather_across, x.itemsize, kind_of(arguments))
    in_parallel(own, outer * count, out.size, *arguments)


def _pick(start: int, stop: int, out: int, x: int, positions: int, count: int, length: int, size: int) -> None:
    """An item is a line of so many bytes. Its last move overlaps the one before."""
    keep_loops_rolled()
    target, places, last = at(out, np.uint8(0)), at(positions, np.int64(0)), size - WIDTH
    for outer in range(start // count, (stop - 1) // count + 1):
        source, first = at(x + outer * length * size, np.uint8(0)), outer * count
        for j in range(max(start - first, 0), min(stop - first, count)):
            origin, to, byte = (places[j] + (places[j] >> 63 & length)) * size, (first + j) * size, 0
            while byte < last:
                store(target, to + byte, WIDTH, load(source, origin + byte, WIDTH, WIDTH))
                byte += WIDTH
            store(target, to + last, WIDTH, load(source, origin + last, WIDTH, WIDTH))


@cache
def _picker(width: int) -> Kernel:
    return kernel(_pick, *[types.int64] * 6, WIDTH=width)


def suits_picking(lines: Tensor, positions: Tensor) -> bool:
    outer, _, inner = lines.shape
    return inner * lines.itemsize <= LONGEST_LINE and repays_own_loop(outer * positions.size * inner)


def pick(out: Tensor, lines: Tensor, positions: Tensor) -> None:
    """All are contiguous, and the positions are i64."""
    (outer, length, inner), addresses = lines.shape, (out.address, lines.address, positions.address)
    line = inner * lines.itemsize
    width, items = min(1 << line.bit_length() - 1, VECTOR_BYTES), outer * positions.size
    in_parallel(_picker(width), items, items + out.size // 4, *addresses, positions.size, length, line)
