"""Matrix products and convolutions, on the microkernel.

One factor is read where it is, an element at a time, through tables of offsets. A panel of the other's columns is
packed just before its use. Either may be the windows of a convolution, so those are never spelled out beyond the cache.
Where packing the first factor costs less, the two swap places, and the sums are transposed on their way out.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numba import types

from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.descriptors import TABLE, offsets
from opgold.fast.cpu.machine import at, call, prefetch_to_write
from opgold.fast.cpu.mapping import scratch
from opgold.fast.cpu.microkernel import Factors, multiply_rows
from opgold.fast.cpu.packing import pack_lanes, pack_lines
from opgold.fast.cpu.panel_schedule import BY_LINES, BY_SQUARES, Axes, Cuts, Walk, schedule
from opgold.fast.cpu.routines import lanes_of, routine
from opgold.fast.cpu.squares import into_lanes, out_of_lanes
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.cpu.vectors import PANEL_BYTES, ROWS
from opgold.fast.scalar.primitives import scalar

BLOCK = 48  # Rows in one call of the microkernel: whole tiles, and whole squares to transpose.
ITEM_COST = 128  # In cheap elements. It is most of the work in a batch of tiny matrices.


class _Memory(NamedTuple):
    out: int
    left: int
    right: int
    bias: int
    tiny: int
    marks: int  # How many bytes `tiny` has.
    size: int  # Of an element in the compute type,
    out_size: int  # of the result,
    right_size: int  # and of the right factor.
    lanes: int
    image_size: int  # The elements of one image of the result.
    gap: int  # See `pack_lines`.


@scalar
def _pack(pack: int, panel: int, source: int, place: Any, right: Any, cuts: Cuts, memory: _Memory) -> None:
    (top, deep, first, count, pitch), (walk, runs, table), size, lanes = place, right, memory.size, memory.lanes
    depths = np.int64(table.ctypes.data) + 8 * top
    if cuts.packing == BY_LINES:
        call(pack, (panel, pitch, source + first * memory.right_size, depths, deep, count, walk.ahead, memory.gap))
    elif cuts.packing == BY_SQUARES:
        for j in range(0, count, lanes):
            lines = source + ((first + j) * walk.step + top) * size
            call(pack, (panel + j * size, pitch, lines, walk.step, min(lanes, count - j), deep, 4 * lanes))
    else:  # In pieces of one run and one vector.
        (line, along), column = divmod(first, walk.run), 0
        while column < count:
            lane, origin = column & lanes - 1, source + (runs[line] + along * walk.step) * size
            n = min(walk.run - along, count - column, lanes - lane)
            call(pack, (panel + (column - lane) * size, pitch, origin, depths, deep, n, walk.step, lane))
            column += n
            line, along = (line, along + n) if along + n < walk.run else (line + 1, 0)


@scalar
def _list_rows(origins: Any, first: int, count: int, runs: Any, walk: Walk) -> None:
    if len(runs) == 1:  # A shallow product would spend a tenth of its time in the loop below.
        origin = runs[0] + first * walk.step
        for i in range(BLOCK + ROWS):
            origins[i] = origin + i * walk.step
        return
    line, along = divmod(first, walk.run)
    for i in range(count):
        origins[i] = runs[min(line, len(runs) - 1)] + along * walk.step
        line, along = (line, along + 1) if along + 1 < walk.run else (line + 1, 0)


@scalar
def _transposed_place(corner: int, row: int, windows: int, memory: _Memory) -> int:
    """The rows are those of all images. Each column is a line of windows in each image."""
    return corner + (row // windows * memory.image_size + row % windows) * memory.out_size


@scalar
def _transpose(transpose: int, sums: int, corner: int, block: Any, windows: int, memory: _Memory) -> None:
    (row, stop, count, pitch), size, lanes = block, memory.size, memory.lanes
    while row < stop:
        n, target = min(windows - row % windows, stop - row), _transposed_place(corner, row, windows, memory)
        for j in range(0, count, lanes):
            lines = target + j * windows * memory.out_size
            call(transpose, (sums + j * size, pitch, lines, windows, min(lanes, count - j), n))
        row, sums = row + n, sums + n * pitch * size


def _drive(start: int, stop: int, words: Any, routines: Any, *tables: Any) -> None:
    """An item is a chunk of rows, for a group of panels. Sums that cannot go to the result yet wait in scratch."""
    cuts, left, right, memory = Cuts(*words[0]), Walk(*words[1]), Walk(*words[2]), _Memory(*words[3])
    lefts, left_runs, left_depths, rights, right_runs, right_depths, edges, biases = tables
    pack, transpose, begin, finish, begin_tiny, finish_tiny = routines
    for i in range(memory.marks):
        begin, finish = (begin_tiny, finish_tiny) if at(memory.tiny, np.uint8(0))[i] else (begin, finish)
    size, windows, depth = memory.size, cuts.windows, len(left_depths)
    is_deep = cuts.block < depth
    waits = windows != 0 or (is_deep and memory.out_size < size)
    lines = cuts.block + waits * (cuts.together * cuts.height if is_deep else BLOCK)
    owner, panel = scratch(lines * PANEL_BYTES + 8 * (BLOCK + ROWS))
    origins, packed, listed = panel + lines * PANEL_BYTES, (-1, -1, -1), -1
    for item in range(start, stop):
        rest, chunk = divmod(item, cuts.chunks) if cuts.chunks > 1 else (item, 0)
        batch, group = divmod(rest, cuts.groups) if cuts.groups > 1 else (rest, 0)
        low, high = chunk * cuts.height, min((chunk + 1) * cuts.height, cuts.rows)
        factors, source = memory.left + lefts[batch] * size, memory.right + rights[batch] * memory.right_size
        bias = memory.bias + biases[batch] * size
        for top in range(0, depth, cuts.block):
            deep, depths = min(cuts.block, depth - top), np.int64(left_depths.ctypes.data) + 8 * top
            is_last, first_panel = top + deep == depth, group * cuts.together
            for own in range(min(cuts.together, len(edges) - 1 - first_panel)):
                first = edges[first_panel + own]
                count = edges[first_panel + own + 1] - first
                pitch = count + memory.lanes - 1 & -memory.lanes
                if packed != (source, top, first):
                    place, packed = (top, deep, first, count, pitch), (source, top, first)
                    _pack(pack, panel, source, place, (right, right_runs, right_depths), cuts, memory)
                corner = memory.out + (batch * cuts.columns + first) * windows * memory.out_size
                for row in range(low, high, BLOCK):
                    n = min(BLOCK, high - row)
                    if row != listed:
                        _list_rows(at(origins, np.int64(0)), row, n + ROWS, left_runs, left)
                        listed = row
                    result = memory.out + ((batch * cuts.rows + row) * cuts.columns + first) * memory.out_size
                    waiting = panel + (cuts.block + is_deep * (own * cuts.height + row - low)) * PANEL_BYTES
                    sums = (waiting, pitch) if waits else (result, cuts.columns)
                    target = (result, cuts.columns) if is_last and not windows else sums
                    added = sums if top else (bias + first * size if memory.bias and windows else 0, 0)
                    by_row = bias + row * size if memory.bias and not (windows or top) else 0
                    if windows and is_last:
                        coming = at(_transposed_place(corner, row, windows, memory), np.uint8(0))
                        for i in range(count):
                            for j in range(0, n * memory.out_size + 63, 64):
                                prefetch_to_write(coming, i * windows * memory.out_size + j)
                    terms = by_row, factors, origins, n, depths, deep, panel, count, left.ahead
                    call(finish if is_last else begin, target + added + terms)
                    if windows and is_last:
                        _transpose(transpose, waiting, corner, (row, row + n, count, pitch), windows, memory)
    owner[0] = 0  # numba frees an array after its last use.


@cache
def _kernel() -> Any:
    words = types.Tuple([types.UniTuple(types.int64, len(kind._fields)) for kind in (Cuts, Walk, Walk, _Memory)])
    return kernel(_drive, words, types.UniTuple(types.int64, 6), types.StarArgTuple([TABLE] * 8))


def multiply(
    out: Tensor, left: Tensor, right: Tensor, column_axes: int, bias: Tensor | None = None, tiny: Tensor | None = None
) -> None:
    """`left` is [batch..., rows, depth], with some depth, and `right` is [batch..., depth..., columns...].

    They are in the compute type of the contiguous `out`, as is `bias`, which is [batch..., rows] and dense along its
    rows. It repeats along the first axis if `left` does.

    With `tiny`, the factors are pairs of bf16 numbers, and a byte that is not 0 says that some are too small for the
    instruction. `right` may then also be the even lines of a bf16 matrix, which are paired as they are packed.
    """
    compute, batch, lanes = left.dtype, left.ndim - 2, lanes_of(left.dtype)
    views = Axes(left.shape, left.strides), Axes(right.shape, right.strides)
    cuts, walks, shared, tables = schedule(*views, column_axes, lanes, right.dtype is compute)
    biases = offsets(bias.shape[shared:batch], bias.strides[shared:batch]) if bias else tables[0]
    pack = routine(*((pack_lines, right.dtype), (into_lanes, compute, False), (pack_lanes, compute))[cuts.packing])
    transpose = routine(out_of_lanes, out.dtype, compute, False) if cuts.windows else 0
    last = compute if cuts.windows else out.dtype
    dtypes = compute if cuts.block < left.shape[-1] else last, last
    kinds: tuple[Factors, ...] = ("pairs", "tiny pairs") if tiny else ("plain", "plain")
    routines = pack, transpose, *(routine(multiply_rows, dtype, kind) for kind in kinds for dtype in dtypes)
    factors = (right, left) if cuts.windows else (left, right)
    addresses = (x.address if x else 0 for x in (out, *factors, bias, tiny))
    sizes = tiny.size if tiny else 0, left.itemsize, out.itemsize, right.itemsize, lanes, out.size // left.shape[0]
    memory = *addresses, *sizes, right.strides[batch] // 2
    items = len(tables[0]) * cuts.groups * cuts.chunks
    work = ITEM_COST * items + out.size * (left.shape[-1] + 8) // 16 + right.size // 8
    in_parallel(_kernel(), items, work, (cuts, *walks, memory), routines, *tables, biases)
