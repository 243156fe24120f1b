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

from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.machine import at
from opgold.fast.cpu.mapping import scratch
from opgold.fast.cpu.microkernel import (
    PANEL_BYTES,
    ROWS,
    VECTOR_BYTES,
    VECTORS,
    copy_transposed,
    copy_vector,
    multiply_panel,
    weigh_taps,
)
from opgold.fast.cpu.places import TABLE, offsets
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.tensor import Tensor, collapse
from opgold.spec.dtypes import DType

DEEPEST = 1024  # A packed panel of this depth stays in the second cache.

ZERO: Any = None  # Bound by `specialise`: zero in the dtype,
SIZE: Any = None  # its size in bytes,
MULTIPLY: Any = None  # and the microkernel.


@register_jitable(forceinline=True)
def _cut(pieces: Any, first: int, count: int, runs: Any, run: int, step: int, lanes: int) -> int:
    """Cut a panel into pieces of one run and at most one vector: their column, source and length. Gives how many."""
    column = made = 0
    while column < count:
        line, place = divmod(first + column, run)
        n = min(run - place, count - column, lanes)
        pieces[made, 0], pieces[made, 1], pieces[made, 2] = column, runs[line] + place * step, n
        column, made = column + n, made + 1
    return made


@register_jitable(forceinline=True)
def _pack(packed: Any, source: Any, depths: Any, pieces: Any, step: int, panel: int, transposed: int) -> None:
    """`transposed` means one run, and a dense depth."""
    if step == 1:
        for d in range(len(depths)):
            for p in range(len(pieces)):
                copy_vector(packed, d * panel + pieces[p, 0], source, depths[d] + pieces[p, 1], pieces[p, 2], 1)
    elif step == 2:
        for d in range(len(depths)):
            for p in range(len(pieces)):
                copy_vector(packed, d * panel + pieces[p, 0], source, depths[d] + pieces[p, 1], pieces[p, 2], 2)
    else:
        for p in range(len(pieces)):
            column, start, n = pieces[p, 0], pieces[p, 1], pieces[p, 2]
            squares = len(depths) & -(panel // VECTORS) if transposed else 0
            for d in range(0, squares, panel // VECTORS):
                copy_transposed(packed, d * panel + column, source, depths[d] + start, step, n)
            for d in range(squares, len(depths)):
                for j in range(n):
                    packed[d * panel + column + j] = source[depths[d] + start + j * step]


def _drive(
    start: int, stop: int, sizes: Any, addresses: Any, lefts: Any, rights: Any, depths: Any, runs: Any, biases: Any
) -> None:
    (rows, row_stride, depth_stride, run, step, transposed), (out, left, right, bias) = sizes, addresses
    panel, columns, depth = PANEL_BYTES // SIZE, len(runs) * run, len(depths)
    block = -(-depth // -(-depth // DEEPEST))
    memory, base = scratch((ROWS + block + 1) * PANEL_BYTES)
    memory[:] = 0  # The lanes past the last column are multiplied too, and a stray subnormal would be slow.
    tile, packed, pieces = at(base, ZERO), at(base + ROWS * PANEL_BYTES, ZERO), np.empty((panel, 3), np.int64)
    for item in range(start, stop):
        batch, first = divmod(item, -(-columns // panel))
        first *= panel
        count = min(panel, columns - first)
        made = _cut(pieces, first, count, runs, run, step, VECTOR_BYTES // SIZE)
        for top in range(0, depth, block):
            deep = min(block, depth - top)
            _pack(
                packed,
                at(right + rights[batch] * SIZE, ZERO),
                depths[top : top + deep],
                pieces[:made],
                step,
                panel,
                transposed,
            )
            for row in range(0, rows, ROWS):
                factors = at(left + (lefts[batch] + row * row_stride + top * depth_stride) * SIZE, ZERO)
                MULTIPLY(tile, factors, rows - row, row_stride, depth_stride, packed, deep, count, None)
                for i in range(min(ROWS, rows - row)):
                    target = at(out + ((batch * rows + row + i) * columns + first) * SIZE, ZERO)
                    if top:
                        for j in range(count):
                            target[j] += tile[i * panel + j]
                    else:
                        added = at(bias, ZERO)[biases[batch] + row + i] if bias else ZERO
                        for j in range(count):
                            target[j] = tile[i * panel + j] + added
    memory[0] = 0  # numba frees an array after its last use.


def _drive_rows(
    start: int, stop: int, sizes: Any, addresses: Any, lefts: Any, rights: Any, depths: Any, runs: Any, biases: Any
) -> None:
    """A row or two, as in a depthwise convolution, do not repay a panel. An item is a run."""
    (rows, row_stride, _, run, step, _), (out, left, right, bias) = sizes, addresses
    lanes, taps = PANEL_BYTES // SIZE, at(np.int64(depths.ctypes.data), np.int64(0))
    for batch in range(start // len(runs), (stop - 1) // len(runs) + 1):
        for row in range(rows):
            weights = at(left + (lefts[batch] + row * row_stride) * SIZE, ZERO)
            added = at(bias, ZERO)[biases[batch] + row] if bias else ZERO
            for line in range(max(start - batch * len(runs), 0), min(stop - batch * len(runs), len(runs))):
                for first in range(0, run, lanes):
                    target = at(out + (((batch * rows + row) * len(runs) + line) * run + first) * SIZE, ZERO)
                    source = at(right + (rights[batch] + runs[line] + first * step) * SIZE, ZERO)
                    if step == 1:
                        weigh_taps(target, added, weights, source, taps, len(depths), min(lanes, run - first), 1)
                    else:
                        weigh_taps(target, added, weights, source, taps, len(depths), min(lanes, run - first), 2)


@cache
def _kernel(template: Any, dtype: DType, microkernel: Any) -> Any:
    arguments = types.UniTuple(types.int64, 6), types.UniTuple(types.int64, 4), *[TABLE] * 5
    return kernel(template, *arguments, ZERO=dtype.dtype.type(0), SIZE=dtype.dtype.itemsize, MULTIPLY=microkernel)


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
    sizes = rows, *left.strides[-2:], extents[-1], strides[-1], int(transposed)
    addresses = out.address, left.address, right.address, bias.address if bias else 0
    if rows <= 2 and strides[-1] in (1, 2) and left.strides[-1] == 1 and microkernel is multiply_panel:
        template, items = _drive_rows, len(lefts) * len(runs)
    else:
        template, items = _drive, len(lefts) * -(-prod(extents) * out.itemsize // PANEL_BYTES)
    compiled, work = _kernel(template, out.dtype, microkernel), out.size // rows * (rows + 2) * depth // 16
    in_parallel(compiled, items, work, sizes, addresses, lefts, rights, depths, runs, biases)
