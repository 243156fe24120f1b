"""Matrix products and convolutions, on the microkernel.

One factor is read where it is, an element at a time, through tables of offsets. A panel of the other's columns is
packed just before its use. Either may be the windows of a convolution, so those are never spelled out beyond the cache.
Where packing the first factor costs less, the two swap places, and the sums are transposed on their way out.
"""

from functools import cache, lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import register_jitable

from opgold.fast.core.tensor import Tensor, collapse
from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.descriptors import TABLE, offsets
from opgold.fast.cpu.machine import at, call, prefetch_to_write
from opgold.fast.cpu.mapping import scratch
from opgold.fast.cpu.microkernel import multiply_rows
from opgold.fast.cpu.packing import pack_lanes, pack_lines, round_lines
from opgold.fast.cpu.routines import lanes_of, routine
from opgold.fast.cpu.squares import into_lanes, out_of_lanes
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.cpu.vectors import PANEL_BYTES, ROWS, VECTOR_BYTES, VECTORS
from opgold.spec.dtypes import Array, Shape

DEEPEST = 1152  # A packed panel of this depth stays in the second cache.
# With few rows, the time goes into reading a large right operand. Shallow panels read it along its own rows.
SHALLOW, SHALLOW_BYTES, FEW_ROWS, LARGE_BYTES = 96, 4096, 64, 1 << 21
BLOCK = 48  # Rows in one call of the microkernel: whole tiles, and whole squares to transpose.
FEWEST_ITEMS, LOWEST, TALLEST = 16, 96, 768  # Rows are cut into chunks, so that threads have enough items.
BY_LINES, BY_SQUARES, BY_LANES = range(3)  # How a panel is packed.


@register_jitable
def _pack(
    routine: int, panel: int, pitch: int, source: int, depths: int, deep: int, span: Any, runs: Any, sizes: Any
) -> None:
    """In pieces of one run and one vector."""
    (first, count), (run, step, size, lanes), column = span, sizes, 0
    line, place = divmod(first, run)
    while column < count:
        lane = column & lanes - 1
        n, origin = min(run - place, count - column, lanes - lane), source + (runs[line] + place * step) * size
        call(routine, (panel + (column - lane) * size, pitch, origin, depths, deep, n, step, lane))
        column += n
        line, place = (line, place + n) if place + n < run else (line + 1, 0)


@register_jitable
def _list_rows(origins: Any, first: int, count: int, runs: Any, run: int, step: int) -> None:
    line, place = divmod(first, run)
    for i in range(count):
        origins[i] = runs[min(line, len(runs) - 1)] + place * step
        line, place = (line, place + 1) if place + 1 < run else (line + 1, 0)


@register_jitable
def _transpose(routine: int, sums: int, pitch: int, out: int, rows: Any, count: int, sizes: Any) -> None:
    """The rows are those of all images. Each column is a line of `windows` results in each image."""
    (row, stop), (windows, image_size, out_size, size, lanes) = rows, sizes
    while row < stop:
        image, window = divmod(row, windows)
        n = min(windows - window, stop - row)
        for j in range(0, count, lanes):
            target = out + (image * image_size + j * windows + window) * out_size
            call(routine, (sums + j * size, pitch, target, windows, min(lanes, count - j), n))
        row, sums = row + n, sums + n * pitch * size


def _drive(
    start: int,
    stop: int,
    sizes: Any,
    cuts: Any,
    walks: Any,
    routines: Any,
    addresses: Any,
    lefts: Any,
    left_runs: Any,
    left_depths: Any,
    rights: Any,
    right_runs: Any,
    right_depths: Any,
    biases: Any,
    edges: Any,
) -> None:
    """An item is a chunk of rows, for a group of panels. `edges` has the first column of each panel."""
    (size, right_size, out_size, windows, image_size, packing, gap), (height, chunks, together, groups, block) = (
        sizes,
        cuts,
    )
    (left_run, left_step, left_ahead, right_run, right_step, right_ahead) = walks
    (pack, multiply, multiply_tiny, finish), (out, left, right, bias, tiny, marks) = routines, addresses
    rows, columns, depth, lanes = len(left_runs) * left_run, edges[-1], len(left_depths), VECTOR_BYTES // size
    for i in range(marks):
        multiply = multiply_tiny if at(tiny, np.uint8(0))[i] else multiply
    kept = 0 if not finish else together * height if block < depth else BLOCK  # Rows of sums that wait to be finished.
    memory, panel = scratch((block + kept) * PANEL_BYTES + 8 * (BLOCK + ROWS))
    origins = panel + (block + kept) * PANEL_BYTES
    packed, listed = (-1, -1, -1), -1
    for item in range(start, stop):
        rest, chunk = divmod(item, chunks) if chunks > 1 else (item, 0)
        batch, group = divmod(rest, groups) if groups > 1 else (rest, 0)
        low, high = chunk * height, min((chunk + 1) * height, rows)
        source, factors, own = (
            right + rights[batch] * right_size,
            left + lefts[batch] * size,
            bias + biases[batch] * size,
        )
        for top in range(0, depth, block):
            deep, is_last = min(block, depth - top), top + block >= depth
            for index in range(group * together, min((group + 1) * together, len(edges) - 1)):
                first, count = edges[index], edges[index + 1] - edges[index]
                pitch, depths = count + lanes - 1 & -lanes, np.int64(right_depths.ctypes.data) + 8 * top
                if packed == (source, top, first):
                    pass
                elif packing == BY_LINES:
                    call(pack, (panel, pitch, source + first * right_size, depths, deep, count, right_ahead, gap))
                elif packing == BY_SQUARES:
                    for j in range(0, count, lanes):
                        lines = source + ((first + j) * right_step + top) * size
                        call(pack, (panel + j * size, pitch, lines, right_step, min(lanes, count - j), deep, 4 * lanes))
                else:
                    _pack(
                        pack,
                        panel,
                        pitch,
                        source,
                        depths,
                        deep,
                        (first, count),
                        right_runs,
                        (right_run, right_step, size, lanes),
                    )
                packed, depths = (source, top, first), np.int64(left_depths.ctypes.data) + 8 * top
                for row in range(low, high, BLOCK):
                    n = min(BLOCK, high - row)
                    if row != listed:
                        _list_rows(at(origins, np.int64(0)), row, n + ROWS, left_runs, left_run, left_step)
                        listed = row
                    place = out + ((batch * rows + row) * columns + first) * out_size
                    target, stride = place, columns
                    if finish:
                        waiting = (index - group * together) * height + row - low if block < depth else 0
                        target, stride = panel + (block + waiting) * PANEL_BYTES, pitch
                    if windows:
                        place = out + (batch * columns + first) * windows * out_size
                        corner = at(place + (row // windows * image_size + row % windows) * out_size, np.uint8(0))
                        for i in range(count if is_last else 0):
                            for j in range(0, n * out_size + 63, 64):
                                prefetch_to_write(corner, i * windows * out_size + j)
                    by_column = own + first * size if bias and windows else 0
                    by_row = own + row * size if bias and not (windows or top) else 0
                    added, spacing = (target, stride) if top else (by_column, 0)
                    call(
                        multiply,
                        (
                            target,
                            stride,
                            added,
                            spacing,
                            by_row,
                            factors,
                            origins,
                            n,
                            depths,
                            deep,
                            panel,
                            count,
                            left_ahead,
                        ),
                    )
                    if is_last and windows:
                        _transpose(
                            finish,
                            target,
                            pitch,
                            place,
                            (row, row + n),
                            count,
                            (windows, image_size, out_size, size, lanes),
                        )
                    elif is_last and finish:
                        call(finish, (target, pitch, place, columns, count, n))
    memory[0] = 0  # numba frees an array after its last use.


@cache
def _kernel() -> Any:
    return kernel(_drive, *[types.UniTuple(types.int64, n) for n in (7, 5, 6, 4, 6)], *[TABLE] * 8)


class _Axes(NamedTuple):
    """Some axes of a factor, with as many merged as can be."""

    shape: Shape
    strides: Shape

    @staticmethod
    def of(shape: Shape, strides: Shape) -> "_Axes":
        extents, (steps,) = collapse(shape, [strides])
        return _Axes(tuple(extents), tuple(steps))


class _Factor(NamedTuple):
    batch: _Axes
    free: _Axes  # The rows of a left factor, or the columns of a right one. The last axis is a run.
    depth: _Axes

    @property
    def packing(self) -> int:
        if self.free.strides == (1,):
            return BY_LINES
        return BY_SQUARES if len(self.free.shape) == 1 and self.depth.strides == (1,) else BY_LANES

    @property
    def tables(self) -> tuple[Array, ...]:
        return offsets(*self.batch), offsets(self.free.shape[:-1], self.free.strides[:-1]), offsets(*self.depth)


def _cycles(left: _Factor, right: _Factor, lanes: int, rate: float) -> float:
    """Roughly, for one step of depth. `rate` is a multiply-add's."""
    rows, columns, step = prod(left.free.shape), prod(right.free.shape), right.free.strides[-1]
    vectors = -(-columns // lanes)
    pieces = vectors + (columns // right.free.shape[-1] if right.free.shape[-1] % lanes else 0)
    packing = (2.5 * vectors, 5 * vectors, (2 + step) * pieces if step in (1, 2) else 1.5 * columns)[right.packing]
    # Where each step of depth has its own cache line, they soon crowd each other out of the cache.
    gap, reach = abs(left.depth.strides[-1]), min(left.depth.shape[-1], DEEPEST) * abs(left.depth.strides[-1])
    scatter = 1 if gap < 16 else 1.05 if reach <= 1 << 18 and gap % 256 else 1.5
    return prod(left.batch.shape) * (max(rows + rows % 2, 4) * max(vectors, 1.5) * rate * scatter + packing)


class _Schedule(NamedTuple):
    windows: int  # Unless it is 0, the factors swap places, and this many rows make one image.
    packing: int
    items: int
    cuts: tuple[int, ...]
    walks: tuple[int, ...]
    tables: tuple[Array, ...]


def _factors(left: _Axes, right: _Axes, column_axes: int, lanes: int, may_swap: bool) -> tuple[_Factor, _Factor, bool]:
    """The cheaper way round, and whether that is swapped. The images that share a left factor then go together."""
    batch, first = len(left.shape) - 2, len(right.shape) - column_axes

    def factor(x: _Axes, *groups: Any) -> _Factor:
        return _Factor(*(_Axes.of(*(tuple(own[axis] for axis in group) for own in x)) for group in groups))

    depth, columns, shared = range(batch, first), range(first, len(right.shape)), int(left.strides[:batch][:1] == (0,))
    usual = factor(left, range(batch), [-2], [-1]), factor(right, range(batch), columns, depth)
    own = range(shared, batch)
    swapped = factor(right, own, [*range(shared), *columns], depth), factor(left, own, [-2], [-1])
    transposing = 7 * prod(right.shape[:batch] + right.shape[first:]) * -(-left.shape[-2] // lanes) / left.shape[-1]
    is_swapped = may_swap and _cycles(*swapped, lanes, 0.5) + transposing < _cycles(*usual, lanes, 0.5)
    return (*swapped, True) if is_swapped else (*usual, False)


@lru_cache(32)
def _schedule(first: _Axes, second: _Axes, column_axes: int, lanes: int, may_swap: bool) -> _Schedule:
    left, right, is_swapped = _factors(first, second, column_axes, lanes, may_swap)
    (batches, rows, depth), columns, size = (
        (prod(axes.shape) for axes in left),
        prod(right.free.shape),
        VECTOR_BYTES // lanes,
    )
    vectors = -(-columns // lanes)
    panels = -(-vectors // VECTORS)
    edges = np.minimum(np.arange(panels + 1) * vectors // panels * lanes, columns)
    is_large = right.packing == BY_LINES and columns * depth * size >= LARGE_BYTES and columns >= 256
    together, deepest = (SHALLOW_BYTES // PANEL_BYTES, SHALLOW) if is_large and rows <= FEW_ROWS else (1, DEEPEST)
    groups = -(-panels // together)
    chunks = max(min(-(-FEWEST_ITEMS // (batches * groups)), rows // LOWEST), -(-rows // TALLEST))
    height = -(-rows // (chunks * ROWS)) * ROWS
    chunks = -(-rows // height)
    cuts = height, chunks, together, groups, -(-depth // -(-depth // deepest))
    left_ahead, right_ahead = ROWS * (left.depth.strides == (1,)), 2 * VECTORS * lanes * (together > 1)
    walks = (
        left.free.shape[-1],
        left.free.strides[-1],
        left_ahead,
        right.free.shape[-1],
        right.free.strides[-1],
        right_ahead,
    )
    windows = prod(second.shape[-column_axes:]) if is_swapped else 0
    return _Schedule(
        windows, right.packing, batches * groups * chunks, cuts, walks, (*left.tables, *right.tables, edges)
    )


def multiply(
    out: Tensor, left: Tensor, right: Tensor, column_axes: int, bias: Tensor | None = None, tiny: Tensor | None = None
) -> None:
    """`left` is [batch..., rows, depth], with some depth, and `right` is [batch..., depth..., columns...].

    They are in the compute type of the contiguous `out`, as is `bias`, which is [batch..., rows] and dense along its
    rows. It repeats along the first axis if `left` does. With `tiny`, the factors are pairs of bf16 numbers, and a byte
    that is not 0 says that some are too small for the instruction. `right` may then also be the even lines
    of a bf16 matrix with dense columns, which are paired with the odd ones as they are packed.
    """
    compute, batch = left.dtype, left.ndim - 2
    views = _Axes(left.shape, left.strides), _Axes(right.shape, right.strides)
    windows, packing, items, cuts, walks, (*tables, edges) = _schedule(
        *views, column_axes, lanes_of(compute), right.dtype is compute
    )
    shared = int(bool(windows) and left.strides[:batch][:1] == (0,))
    biases = offsets(bias.shape[shared:batch], bias.strides[shared:batch]) if bias else tables[0]
    if windows:
        finish = routine(out_of_lanes, out.dtype, compute, False)
    else:
        finish = 0 if out.dtype is compute else routine(round_lines, out.dtype)
    packers = (pack_lines, right.dtype), (into_lanes, compute, False), (pack_lanes, compute)
    multipliers = (
        routine(multiply_rows, compute, kind) for kind in (("pairs", "tiny pairs") if tiny else ("plain",) * 2)
    )
    routines = routine(*packers[packing]), *multipliers, finish
    sizes = (
        left.itemsize,
        right.itemsize,
        out.itemsize,
        windows,
        out.size // left.shape[0],
        packing,
        right.strides[batch] // 2,
    )
    factors = (right.address, left.address) if windows else (left.address, right.address)
    addresses = out.address, *factors, bias.address if bias else 0, *((tiny.address, tiny.size) if tiny else (0, 0))
    work = out.size * (left.shape[-1] + 8) // 16 + right.size // 8
    in_parallel(_kernel(), items, work, sizes, cuts, walks, routines, addresses, *tables, biases, edges)
