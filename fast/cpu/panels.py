"""Matrix products and convolutions in f32 and f64, on the microkernel.

The right operand is any view [batch..., depth..., columns...]. A panel of its columns is packed just before its use, so
the windows of a convolution are never spelled out beyond the cache.
"""

from functools import cache
from math import prod
from typing import Any

import numpy as np
from numba import types
from numba.extending import register_jitable

from opgold.fast.core.tensor import Tensor, collapse
from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.descriptors import TABLE, offsets
from opgold.fast.cpu.machine import at, prefetch, prefetch_to_write
from opgold.fast.cpu.mapping import scratch
from opgold.fast.cpu.microkernel import multiply_panel, store_sums, weigh_taps, weigh_taps_with_room
from opgold.fast.cpu.packing import copy_transposed, pack_lanes
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.cpu.vectors import PANEL_BYTES, ROWS, VECTOR_BYTES, VECTORS
from opgold.spec.dtypes import DType

DEEPEST = 1024  # A packed panel of this depth stays in the second cache.
# With few rows, the time goes into reading a large right operand. Shallow panels read it along its own rows.
SHALLOW, FEW_ROWS, LARGE_BYTES = 48, 64, 1 << 21
AHEAD = 2  # Panels to fetch ahead.

ZERO: Any = None  # Bound by `specialise`: zero in the dtype,
SIZE: Any = None  # its size in bytes,
MULTIPLY: Any = None  # the microkernel,
STEP: Any = None  # and without panels, the step from column to column.


@register_jitable(forceinline=True)
def _pointer_to(table: Any, index: int) -> Any:
    return at(np.int64(table.ctypes.data) + 8 * index, np.int64(0))


@register_jitable(forceinline=True)
def _pack(
    packed: Any, source: int, depths: Any, deep: int, first: int, count: int, runs: Any, sizes: Any, size: int
) -> None:
    """`count` columns from the first, in pieces of one run and one vector. `transposed` means a dense depth."""
    (run, step, transposed), lanes, column = sizes[3:6], VECTOR_BYTES // size, 0
    while column < count:
        line, place = divmod(first + column, run)
        n = min(run - place, count - column, lanes - column % lanes)
        origin = at(source + (runs[line] + place * step) * size, packed[0])
        if step == 1:
            pack_lanes(packed, column, origin, depths, deep, n, 1)
        elif step == 2:
            pack_lanes(packed, column, origin, depths, deep, n, 2)
        else:
            squares = deep & -lanes if transposed else 0
            for d in range(0, squares, lanes):
                copy_transposed(packed, d * VECTORS * lanes + column, origin, depths[d], step, n)
            for d in range(squares, deep):
                for j in range(n):
                    packed[d * VECTORS * lanes + column + j] = origin[depths[d] + j * step]
        column += n


def _drive(
    start: int, stop: int, sizes: Any, addresses: Any, lefts: Any, rights: Any, depths: Any, runs: Any, biases: Any
) -> None:
    (rows, row_stride, depth_stride, run, _, _, deepest), (out, left, right, bias) = sizes, addresses
    panel, columns, depth = PANEL_BYTES // SIZE, len(runs) * run, len(depths)
    block = -(-depth // -(-depth // deepest))
    memory, base = scratch((ROWS + block) * PANEL_BYTES)
    memory[:] = 0  # The lanes past the last column are multiplied too, and a stray subnormal would be slow.
    tile, packed = at(base, ZERO), at(base + ROWS * PANEL_BYTES, ZERO)
    for top in range(0, depth, block):
        deep, taps = min(block, depth - top), _pointer_to(depths, top)
        for item in range(start, stop):
            batch, first = divmod(item, -(-columns // panel))
            first *= panel
            count, corner = min(panel, columns - first), out + (batch * rows * columns + first) * SIZE
            for d in range(deep if deepest == SHALLOW else 0):
                for j in range(0, panel, 64 // SIZE):
                    prefetch(at(right, ZERO), rights[batch] + taps[d] + first + AHEAD * panel + j)
            _pack(packed, right + rights[batch] * SIZE, taps, deep, first, count, runs, sizes, SIZE)
            for row in range(0, rows, ROWS):
                for i in range(ROWS):
                    prefetch_to_write(at(corner, ZERO), (row + i) * columns + count - 1)
                factors = at(left + (lefts[batch] + row * row_stride + top * depth_stride) * SIZE, ZERO)
                MULTIPLY(tile, factors, rows - row, row_stride, depth_stride, packed, deep, count, None)
                for i in range(min(ROWS, rows - row)):
                    target, terms = at(corner + (row + i) * columns * SIZE, ZERO), at(base + i * PANEL_BYTES, ZERO)
                    if top:
                        store_sums(target, terms, None, count)
                    else:
                        store_sums(target, terms, at(bias, ZERO)[biases[batch] + row + i] if bias else ZERO, count)
    memory[0] = 0  # numba frees an array after its last use.


@register_jitable(forceinline=True)
def _piece(line: int, first: int, last: int, runs: Any, run: int, step: int, lanes: int) -> tuple[Any, int, int]:
    """A vector of results for `weigh_taps`, and where the next starts. That of the last line's end is itself."""
    piece = line * run + first, runs[line] + first * step, min(lanes, run - first)
    if first + lanes < run:
        return piece, line, first + lanes
    return (piece, line + 1, 0) if line < last else (piece, line, first)


def _drive_rows(
    start: int, stop: int, sizes: Any, addresses: Any, lefts: Any, rights: Any, depths: Any, runs: Any, biases: Any
) -> None:
    """A row or two, as in a depthwise convolution, do not repay a panel. An item is a run of the result.

    A run's last vector may reach past it, into sources that exist and into results that this thread has yet to write.
    """
    (rows, row_stride, _, run, _, _, _), (out, left, right, bias), highest = sizes, addresses, rights.max()
    lines, lanes, taps, starts = len(runs), VECTOR_BYTES // SIZE, _pointer_to(depths, 0), _pointer_to(runs, 0)
    for plane in range(start // lines, (stop - 1) // lines + 1):
        batch, row = divmod(plane, rows)
        has_room = rights[batch] + STEP * lanes <= highest and (stop - (plane + 1) * lines) * run >= lanes
        weights = at(left + (lefts[batch] + row * row_stride) * SIZE, ZERO)
        added = at(bias, ZERO)[biases[batch] + row] if bias else ZERO
        target, source = at(out + plane * lines * run * SIZE, ZERO), at(right + rights[batch] * SIZE, ZERO)
        line, first, last = max(start - plane * lines, 0), 0, min(stop - plane * lines, lines) - 1
        for _ in range(0, (last + 1 - line) * -(-run // lanes), 4):
            a, line, first = _piece(line, first, last, starts, run, STEP, lanes)
            b, line, first = _piece(line, first, last, starts, run, STEP, lanes)
            c, line, first = _piece(line, first, last, starts, run, STEP, lanes)
            d, line, first = _piece(line, first, last, starts, run, STEP, lanes)
            if has_room:
                weigh_taps_with_room(target, added, weights, source, taps, len(depths), (a, b, c, d), STEP)
            else:
                weigh_taps(target, added, weights, source, taps, len(depths), (a, b, c, d), STEP)


@cache
def _kernel(template: Any, dtype: DType, **names: Any) -> Any:
    arguments = types.UniTuple(types.int64, 7), types.UniTuple(types.int64, 4), *[TABLE] * 5
    return kernel(template, *arguments, ZERO=dtype.dtype.type(0), SIZE=dtype.dtype.itemsize, **names)


def multiply(
    out: Tensor,
    left: Tensor,
    right: Tensor,
    column_axes: int,
    bias: Tensor | None = None,
    microkernel: Any = multiply_panel,
) -> None:
    """`left` is [batch..., rows, depth], with some depth. `bias` is [batch..., rows], and dense along its rows."""
    batch, first, (rows, depth) = left.ndim - 2, right.ndim - column_axes, left.shape[-2:]
    extents, (strides,) = collapse(right.shape[first:], [right.strides[first:]])
    lefts, rights, biases = (offsets(x.shape[:batch], x.strides[:batch]) for x in (left, right, bias or left))
    depths = offsets(right.shape[batch:first], right.strides[batch:first])
    runs = offsets(tuple(extents[:-1]), tuple(strides[:-1]))
    transposed = len(runs) == 1 and right.strides[batch:first] == (1,)
    is_read_bound = (
        rows <= FEW_ROWS and strides == [1] and extents[0] * depth * out.itemsize >= LARGE_BYTES and extents[0] >= 256
    )
    sizes = rows, *left.strides[-2:], extents[-1], strides[-1], int(transposed), SHALLOW if is_read_bound else DEEPEST
    addresses = out.address, left.address, right.address, bias.address if bias else 0
    if rows <= 2 and strides[-1] in (1, 2) and left.strides[-1] == 1 and microkernel is multiply_panel:
        compiled, items = _kernel(_drive_rows, out.dtype, STEP=strides[-1]), len(lefts) * rows * len(runs)
    else:
        compiled = _kernel(_drive, out.dtype, MULTIPLY=microkernel)
        items = len(lefts) * -(-prod(extents) * out.itemsize // PANEL_BYTES)
    work = out.size // rows * (rows + 2) * depth // 16
    in_parallel(compiled, items, work, sizes, addresses, lefts, rights, depths, runs, biases)
