"""Row programs, a row or a few short ones at a time. A row stays in the cache from its first pass to its last.

A row's last vector overlaps the one before it. So only rows shorter than a vector need masks, which are slow in AVX2.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numba import types

from opgold.fast.core.arguments import storage_type
from opgold.fast.core.device import Pass, RowProgram, register_type
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.compiling import kernel, loop, pointer_to
from opgold.fast.cpu.descriptors import CONVERTER, DESCRIPTION, ITEMSIZE, OUTER_STRIDE, STRIDE, place
from opgold.fast.cpu.folds import any_is_negative, finisher, fold_of, operands
from opgold.fast.cpu.lanes import (
    between,
    filled,
    halved,
    in_pairs,
    keep_loops_rolled,
    lane_numbers,
    lanes_of,
    lanewise,
    load,
    misalignment,
    store,
    stream,
)
from opgold.fast.cpu.machine import at, call, fence, prefetch
from opgold.fast.cpu.mapping import WIDEST, scratch
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.scalar.arithmetic import subtract
from opgold.fast.scalar.primitives import scalar
from opgold.spec.dtypes import F64, I64, Array, DType

# Sums go in blocks, which keeps long ones accurate.
BLOCK = 4096
# Short rows go through each pass together, so that one need not wait for the last one's statistic.
GROUP_ELEMENTS, MOST_ROWS = 2048, 64
FEW_ROWS = 16  # They do not repay a converted copy of their weights.
SHORTEST_IN_PLACE = 256
NEAR = 2048  # How many bytes ahead a first pass fetches its own rows.
# A result of so many bytes bypasses the cache, unless its runs are mostly ragged ends.
STREAMED_FROM, SHORTEST_STREAMED = 1 << 25, 512
# The layout that a driver gives its loops: from row to row as they read and as they write, from an element to the one
# to fetch meanwhile, the first row's place among grouped weights, and their shape.
READ_STEP, WRITE_STEP, AHEAD, FIRST_LINE, GROUPS, RUNS = range(6)
SLOT = MOST_ROWS * WIDEST  # For a pass's statistics.
# The layout, a slot before the first pass and one for each, and a vector of totals for each row.
STATISTICS_BYTES = 64 + 3 * SLOT + 64 * MOST_ROWS
# The columns of the table of passes.
SWEEP, KEEPS_ROW, MENDS = range(3)

# Bound by `specialise`.
LANES: Any = None
WIDE: Any = None  # Several vectors, whose totals do not wait for each other.
SQUARE: Any = None  # A vector for each lane.
LINE: Any = None  # Elements in a cache line.
IDENTITY: Any = None
READ: Any = None
TERM: Any = None
TAKE: Any = None
JOIN: Any = None
CLOSE: Any = None
KEEPS: Any = None
FINISH: Any = None
GROUPED: Any = None
STREAMS: Any = None


@scalar
def _fetch(source: Any, first: int, count: int, line: int) -> None:
    prefetch(source, first)
    if count > line:
        prefetch(source, first + line)
    if count > 2 * line:
        prefetch(source, first + 2 * line)
        prefetch(source, first + 3 * line)


def _sweep(
    rows: int, n: int, kept: Any, source: Any, layout: Any, totals: Any, before: Any, statistics: Any, numbers: Any
) -> None:
    keep_loops_rolled()
    wide, whole, last = n & -WIDE, n & -LANES, n - LANES
    read_step, write_step, ahead = layout[READ_STEP], layout[WRITE_STEP], layout[AHEAD]
    for row in range(rows if n <= LANES else 0):
        x, nothing = lanewise(READ, (load(source, row * read_step, n, LANES), before[row])), filled(IDENTITY, LANES)
        if KEEPS:
            store(kept, row * write_step, LANES, x)
        terms = lanewise(TERM, (x, before[row], lane_numbers(LANES), 0))
        store(totals, row * LANES, LANES, between(0, n, terms, nothing))
    for row in range(rows if n > LANES else 0):
        previous, total, here, there = before[row], filled(IDENTITY, LANES), row * read_step, row * write_step
        for first in range(0, wide, BLOCK):
            part = filled(IDENTITY, WIDE)
            for i in range(first, min(first + BLOCK, wide), WIDE):
                several = lanewise(READ, (load(source, here + i, WIDE, WIDE), previous))
                if KEEPS:
                    store(kept, there + i, WIDE, several)
                _fetch(source, here + ahead + i, WIDE, LINE)
                part = lanewise(TAKE, (part, several, previous, lane_numbers(WIDE), i))
            total = lanewise(JOIN, (total, halved(JOIN, part, LANES)))
        for i in range(wide, whole, LANES):
            x = lanewise(READ, (load(source, here + i, LANES, LANES), previous))
            if KEEPS:
                store(kept, there + i, LANES, x)
            total = lanewise(TAKE, (total, x, previous, lane_numbers(LANES), i))
        if whole < n:
            x = lanewise(READ, (load(source, here + last, LANES, LANES), previous))
            if KEEPS:
                store(kept, there + last, LANES, x)
            taken = lanewise(TAKE, (total, x, previous, lane_numbers(LANES), last))
            total = between(whole - last, LANES, taken, total)
        store(totals, row * LANES, LANES, total)
    for row in range(0, rows, LANES):
        own, earlier = in_pairs(JOIN, load(totals, row * LANES, SQUARE, SQUARE), LANES), load(before, row, LANES, LANES)
        store(statistics, row, LANES, lanewise(CLOSE, (own, earlier, numbers[0], numbers[1])))


def _finish(rows: int, n: int, out: Any, source: Any, layout: Any, firsts: Any, lasts: Any, a: Any, b: Any) -> None:
    """It may work in place, so a run's last vector is finished before those that it overlaps."""
    keep_loops_rolled()
    read_step, write_step, ahead, line = layout[READ_STEP], layout[WRITE_STEP], layout[AHEAD], layout[FIRST_LINE]
    runs = layout[RUNS] if GROUPED else 1
    length, lines = n // runs, layout[GROUPS] * runs
    end = max(length - LANES, 0)

    def finished(here: int, i: int, count: int, lanes: int, first: Any, last: Any, weight: Any, other: Any) -> Any:
        x = load(source, here + i, count, lanes)
        if GROUPED:
            return FINISH(x, first, last, weight, other)
        return FINISH(x, first, last, load(a, i, count, lanes), load(b, i, count, lanes))

    for row in range(rows):
        for run in range(runs):
            here, there, start = row * read_step + run * length, row * write_step + run * length, 0
            first, last, weight, other = firsts[row], lasts[row], a[line], b[line]
            ending = finished(here, end, length, LANES, first, last, weight, other)
            if STREAMS:
                start = -misalignment(out, there) & LINE - 1
                for i in range(0, start, LANES):
                    store(out, there + i, LANES, finished(here, i, LANES, LANES, first, last, weight, other))
            wide = start + (length - start & -WIDE)
            for i in range(start, wide, WIDE):
                _fetch(source, here + ahead + i, WIDE, LINE)
                several = finished(here, i, WIDE, WIDE, first, last, weight, other)
                if STREAMS:
                    stream(out, there + i, several)
                else:
                    store(out, there + i, WIDE, several)
            for i in range(wide, end, LANES):
                store(out, there + i, LANES, finished(here, i, LANES, LANES, first, last, weight, other))
            if wide < length:
                store(out, there + end, length, ending)
            line = line + 1 if line + 1 < lines else 0
    if STREAMS:
        fence()


def _widths(source: DType, lined: DType) -> dict[str, int]:
    lanes = lanes_of(register_type(source))
    return {"LANES": lanes, "WIDE": 4 * lanes, "SQUARE": lanes * lanes, "LINE": 64 // lined.dtype.itemsize}


@cache
def _sweeper(each: Pass, source: DType, keeps: bool) -> int:
    register = register_type(source)
    names = {name.upper(): function for name, function in fold_of(each, source)._asdict().items()}
    pointers = register, storage_type(source), I64, *[register] * 3, F64
    arguments = types.intp, types.intp, *map(pointer_to, pointers)
    return loop(_sweep, *arguments, KEEPS=keeps, **_widths(source, source), **names)


@cache
def _loops(
    program: RowProgram, target: DType, source: DType, weights: tuple[DType, ...], grouped: bool, streams: bool
) -> tuple[Array, int]:
    """The table of passes, and the finishing loop."""
    register, step = register_type(source), program.passes[-1].step
    keeps = bool(program.finish) and step not in (None, subtract)  # To subtract again costs less than a store.
    own = [(each, keeps and bool(each.step)) for each in program.passes]
    passes = np.array([[_sweeper(each, source, kept), kept, each.mends] for each, kept in own], np.int64)
    if not program.finish:
        return passes, 0
    step, source = (None, register) if keeps else (step, source)
    weight = storage_type(weights[0]) if weights else register
    pointers = map(pointer_to, (storage_type(target), storage_type(source), I64, register, register, weight, weight))
    names = {"FINISH": finisher(program.finish, weights, step, source, target), "GROUPED": grouped, "STREAMS": streams}
    return passes, loop(_finish, types.intp, types.intp, *pointers, **_widths(source, target), **names)


def _drive(start: int, stop: int, sizes: Any, out: Any, x: Any, passes: Any, finish: Any, numbers: Any) -> None:
    length, inner, width, groups, runs, reported, streams = sizes
    count, is_read_once = len(passes), not (finish[0] or x[CONVERTER]) and len(passes) - passes[-1, MENDS] == 1
    group = MOST_ROWS if is_read_once else min(max(GROUP_ELEMENTS // max(length, 1), 1), MOST_ROWS)
    group, pitch, padded = group if inner == 1 else 1, length * width, length * width + 63 & -64
    # A load waits for a store whose address has the same low 12 bits.
    size = (group * padded + 4095 & -4096) + 1344 if finish[0] or x[CONVERTER] else 0
    memory, place_of_layout = scratch(STATISTICS_BYTES + 3 * size)
    memory[: 64 + STATISTICS_BYTES] = 0  # Spare lanes work on it, and a stray subnormal would be slow.
    layout, statistics = at(place_of_layout, np.int64(0)), place_of_layout + 64
    layout[GROUPS], layout[RUNS] = groups, runs
    totals, converted = statistics + 3 * SLOT, place_of_layout + STATISTICS_BYTES
    held, spare = converted + size, converted + 2 * size
    # Rows that follow each other without a gap are converted at once.
    x_is_dense, out_is_dense = x[OUTER_STRIDE] == length * x[STRIDE], out[OUTER_STRIDE] == length * out[STRIDE]
    is_fetched = finish[0] and not (streams or x[CONVERTER] or out[CONVERTER])
    for item in range(start, stop, group):
        (outer, column), rows = divmod(item, inner) if inner > 1 else (item, 0), min(group, stop - item)
        source, target = place(x, outer, 0, column), place(out, outer, 0, column)
        # Memory is kept busy: a first pass fetches the result's lines, and what follows it the next rows.
        layout[READ_STEP], to_next, to_result = (
            x[OUTER_STRIDE],
            rows * x[OUTER_STRIDE],
            (target - source) // x[ITEMSIZE],
        )
        if x[CONVERTER] and length:
            for row in range(1 if x_is_dense else rows):
                n = length * rows if x_is_dense else length
                call(x[CONVERTER], (n, converted + row * pitch, place(x, outer + row, 0, column), x[STRIDE]))
            source, layout[READ_STEP], to_next = converted, length, 0
        # A long row is best kept in the result, whose lines then arrive while the pass computes.
        is_direct = not out[CONVERTER] and out[ITEMSIZE] == width and length >= SHORTEST_IN_PLACE and not streams
        kept, layout[WRITE_STEP] = (target, out[OUTER_STRIDE]) if is_direct else (held, padded // width)
        last = statistics
        for p in range(count):
            if passes[p, MENDS] and not any_is_negative(last, rows, width):
                break
            layout[AHEAD] = to_next if p else to_result if is_fetched else NEAR // x[ITEMSIZE]
            buffers = place_of_layout, totals, last, last + SLOT, numbers.ctypes.data
            call(passes[p, SWEEP], (rows, length, kept, source, *buffers))
            last += SLOT
        if not finish[0]:
            for p in range(reported):
                own = last - (reported - 1 - p) * SLOT
                call(out[CONVERTER], (rows, own, place(out, outer, p, column), out[OUTER_STRIDE]))
            continue
        layout[AHEAD] = to_next
        if passes[-1, KEEPS_ROW]:
            source, layout[READ_STEP], layout[AHEAD] = kept, layout[WRITE_STEP], 0
        result, layout[WRITE_STEP] = (spare, length) if out[CONVERTER] else (target, out[OUTER_STRIDE])
        layout[FIRST_LINE] = outer % groups * runs if groups else 0
        weights = finish[1] or spare, finish[2] or finish[1] or spare  # One that is not used is still loaded.
        call(finish[0], (rows, length, result, source, place_of_layout, statistics + SLOT, last, *weights))
        for row in range((1 if out_is_dense else rows) if out[CONVERTER] else 0):
            n = length * rows if out_is_dense else length
            call(out[CONVERTER], (n, result + row * pitch, place(out, outer + row, 0, column), out[STRIDE]))
    memory[0] = 0  # numba frees an array after its last use.


@cache
def _driver() -> Any:
    sizes, passes, finish = types.UniTuple(types.int64, 7), types.int64[:, ::1], types.UniTuple(types.int64, 3)
    return kernel(_drive, sizes, DESCRIPTION, DESCRIPTION, passes, finish, types.float64[::1])


def run(out: Tensor, program: RowProgram, x: Tensor, weights: Sequence[Tensor], numbers: Array) -> None:
    (outer, length, inner), grouped = x.shape, any(w.ndim == 2 for w in weights)
    dtypes, tensors = operands(out, program, x, 1)
    groups, runs = weights[0].shape if grouped else (0, 1)
    is_huge = out.size * out.itemsize >= STREAMED_FROM and length >= runs * SHORTEST_STREAMED
    streams = is_huge and bool(program.finish) and not tensors[0][CONVERTER]
    passes, finish = _loops(program, *dtypes, tuple(w.dtype for w in weights), grouped, streams)
    finishing = (finish, *(w.address for w in weights), 0, 0)[:3]
    width = register_type(x.dtype).dtype.itemsize
    sizes = length, inner, width, groups, runs, out.shape[1], streams
    work = (x.size + 16 * outer * inner) * (len(passes) + bool(finish))
    in_parallel(_driver(), outer * inner, work, sizes, *tensors, passes, finishing, numbers)
