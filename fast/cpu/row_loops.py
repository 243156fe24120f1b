"""The loops along a few contiguous rows: a sweep for each pass, and the finish.

A row's last vector overlaps the one before it. So only rows shorter than a vector need masks, which are slow in AVX2.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import types

from opgold.fast.core.arguments import storage_type
from opgold.fast.core.device import Pass, RowProgram, register_type
from opgold.fast.cpu.compiling import loop, pointer_to
from opgold.fast.cpu.folds import finisher, fold_of
from opgold.fast.cpu.lanes import (
    between,
    filled,
    halved,
    in_pairs,
    keep_loops_rolled,
    lane_numbers,
    lanewise,
    load,
    misalignment,
    store,
    stream,
)
from opgold.fast.cpu.machine import prefetch
from opgold.fast.cpu.routines import lanes_of
from opgold.fast.scalar.arithmetic import subtract
from opgold.fast.scalar.primitives import scalar
from opgold.spec.dtypes import F64, I64, Array, DType

# Sums go in blocks, which keeps long ones accurate.
BLOCK = 4096
# The layout that a driver gives its loops: from row to row as they read and as they write, from an element to the one
# to fetch meanwhile, the first row's place among grouped weights, and their shape.
READ_STEP, WRITE_STEP, AHEAD, FIRST_LINE, GROUPS, RUNS = range(6)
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
    """The one, two or four cache lines that so many elements fill."""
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
    """It may work in place, so a run's last vector is finished before those that it overlaps.

    If it streams, its caller must end with a `fence`. One for each call would keep waiting for memory.
    """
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
def loops_of(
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
    weight = storage_type(weights[0] if weights else source)
    pointers = map(pointer_to, (storage_type(target), storage_type(source), I64, register, register, weight, weight))
    names = {"FINISH": finisher(program.finish, weights, step, source, target), "GROUPED": grouped, "STREAMS": streams}
    return passes, loop(_finish, types.intp, types.intp, *pointers, **_widths(source, target), **names)
