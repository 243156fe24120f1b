"""Row programs, a row or a few short ones at a time. A row stays in the cache from its first pass to its last."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numba import types

from opgold.fast.core.arguments import storage_type
from opgold.fast.core.device import Pass, RowProgram, register_type
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.compiling import kernel, loop, pointer_to
from opgold.fast.cpu.descriptors import (
    CONVERTER,
    DESCRIPTION,
    OUTER_STRIDE,
    STRIDE,
    as_source,
    as_stored,
    as_target,
    other_buffer,
    place,
)
from opgold.fast.cpu.folds import finisher, fold_of
from opgold.fast.cpu.loops import decoder
from opgold.fast.cpu.machine import at, call, pointers_do_not_overlap
from opgold.fast.cpu.mapping import FUSED_FROM, WIDEST, scratch
from opgold.fast.cpu.threads import in_parallel
from opgold.spec.dtypes import F64, I64, Array, DType

# Sums go in blocks, which keeps long ones accurate.
BLOCK = 4096
# Short rows go through each pass together, so that one need not wait for the last one's statistic.
GROUP_ELEMENTS, MOST_ROWS = 2048, 64

# Bound by `specialise`.
DECODE: Any = None
STEP: Any = None
START: Any = None
TAKE: Any = None
JOIN: Any = None
CLOSE: Any = None
KEEPS: Any = None
IN_PAIRS: Any = None
FINISH: Any = None


def _sweep(rows: int, n: int, kept: Any, source: Any, steps: Any, statistics: Any, numbers: Any) -> None:
    pointers_do_not_overlap()
    half = rows // 2 if IN_PAIRS else 0
    for row in range(half):
        one, other, here, there = START(), START(), row * steps[0], (row + half) * steps[0]
        for i in range(n):
            one, other = TAKE(one, DECODE(source[here + i])), TAKE(other, DECODE(source[there + i]))
        statistics[row] = CLOSE(one, statistics[row], numbers[0], numbers[1])
        statistics[row + half] = CLOSE(other, statistics[row + half], numbers[0], numbers[1])
    for row in range(2 * half, rows):
        previous, total, here, there = statistics[row], START(), row * steps[0], row * steps[1]
        for first in range(0, n, BLOCK):
            part = START()
            for i in range(min(BLOCK, n - first)):
                x = STEP(DECODE(source[here + first + i]), previous)
                if KEEPS:
                    kept[there + first + i] = x
                part = TAKE(part, x)
            total = JOIN(total, part)
        statistics[row] = CLOSE(total, previous, numbers[0], numbers[1])


def _finish(rows: int, n: int, out: Any, source: Any, steps: Any, statistics: Any, a: Any, b: Any) -> None:
    pointers_do_not_overlap()
    for row in range(rows):
        value, here, there = statistics[row], row * steps[0], row * steps[1]
        for i in range(n):
            out[there + i] = FINISH(source[here + i], value, a, b, i)


def _finish_runs(rows: int, n: int, out: Any, source: Any, steps: Any, statistics: Any, a: Any, b: Any) -> None:
    pointers_do_not_overlap()
    first_row, groups, runs = steps[2], steps[3], steps[4]
    length = n // runs
    for row in range(rows):
        value, line = statistics[row], (first_row + row) % groups * runs
        for run in range(runs):
            here, there = row * steps[0] + run * length, row * steps[1] + run * length
            for i in range(length):
                out[there + i] = FINISH(source[here + i], value, a, b, line + run)


def _sweeper(each: Pass, source: DType, keeps: bool) -> int:
    register = register_type(source)
    names = {name.upper(): function for name, function in fold_of(each, register)._asdict().items()}
    pointers = map(pointer_to, (register, storage_type(source), I64, register, F64))
    # A maximum is slow to close, and the same in any order. So two rows can share the wait.
    options = {"KEEPS": keeps, "IN_PAIRS": each.fold == "max" and not (keeps or each.step)}
    return loop(_sweep, types.intp, types.intp, *pointers, DECODE=decoder(source), **options, **names)


@cache
def _loops(program: RowProgram, source: DType, weights: int, grouped: bool) -> tuple[Array, int]:
    """Each pass's loop and whether it rewrites the row, and the finishing loop. The first pass reads `source`."""
    register, last, table = register_type(source), len(program.passes) - 1, []
    for i, each in enumerate(program.passes):
        own = register if i else source
        keeps = bool((each.step or own is not register) and (program.finish or i < last))
        table.append([_sweeper(each, own, keeps), keeps])
    passes = np.array(table)
    if not program.finish:
        return passes, 0
    pointers = map(pointer_to, (register, register, I64, register, register, register))
    template = _finish_runs if grouped else _finish
    return passes, loop(template, types.intp, types.intp, *pointers, FINISH=finisher(program.finish, weights))


def _drive(start: int, stop: int, sizes: Any, out: Any, x: Any, passes: Any, finish: Any, numbers: Any) -> None:
    length, inner, width, groups, runs = sizes
    pitch = (length * width + 63) & -64 if finish[0] or x[CONVERTER] or passes[:, 1].any() else 0
    group = 1 if inner > 1 else min(max(GROUP_ELEMENTS // max(pitch // width, 1), 1), MOST_ROWS)
    size = (group * pitch + 4095 & -4096) + 2048  # A load waits for a store whose address has the same low 12 bits.
    memory, place_of_steps = scratch(64 + MOST_ROWS * WIDEST + 2 * size)
    # From row to row, as read and as written. Then the first row, and the shape of grouped weights.
    steps, statistics = at(place_of_steps, np.int64(0)), place_of_steps + 64
    steps[3], steps[4] = groups, runs
    buffers = statistics + MOST_ROWS * WIDEST
    for item in range(start, stop, group):
        (outer, column), rows = divmod(item, inner), min(group, stop - item)
        source, target = place(x, outer, 0, column), place(out, outer, 0, column)
        steps[0], steps[1], steps[2] = x[OUTER_STRIDE], pitch // width, outer
        if x[CONVERTER] and length:
            for row in range(rows):
                call(x[CONVERTER], (length, buffers + row * pitch, place(x, outer + row, 0, column), x[STRIDE]))
            source, steps[0] = buffers, steps[1]
        for p in range(len(passes)):
            kept = other_buffer(buffers, size, source)
            call(passes[p, 0], (rows, length, kept, source, place_of_steps, statistics, numbers.ctypes.data))
            if passes[p, 1]:
                source, steps[0] = kept, steps[1]
        if not finish[0]:
            call(out[CONVERTER], (rows, statistics, target, out[OUTER_STRIDE]))
            continue
        result = other_buffer(buffers, size, source)
        if not out[CONVERTER]:
            result, steps[1] = target, out[OUTER_STRIDE]
        call(finish[0], (rows, length, result, source, place_of_steps, statistics, finish[1], finish[2]))
        for row in range(rows if out[CONVERTER] else 0):
            call(out[CONVERTER], (length, result + row * pitch, place(out, outer + row, 0, column), out[STRIDE]))
    memory[0] = 0  # numba frees an array after its last use.


@cache
def _driver() -> Any:
    sizes, passes, finish = types.UniTuple(types.int64, 5), types.int64[:, ::1], types.UniTuple(types.int64, 3)
    return kernel(_drive, sizes, DESCRIPTION, DESCRIPTION, passes, finish, types.float64[::1])


def run(out: Tensor, program: RowProgram, x: Tensor, weights: Sequence[Tensor], numbers: Array) -> None:
    (outer, length, inner), register = x.shape, register_type(x.dtype)
    fused = x.size >= FUSED_FROM and x.strides[1] == 1
    grouped = any(w.ndim == 2 for w in weights)
    passes, finish = _loops(program, x.dtype if fused else register, len(weights), grouped)
    tensors = (
        as_target(out, register, bool(finish)),
        as_stored(x) if fused else as_source(x, 1),
    )
    finishing = (finish, *(w.address for w in weights), 0, 0)[:3]
    sizes = length, inner, register.dtype.itemsize, *(weights[0].shape if grouped else (0, 0))
    in_parallel(_driver(), outer * inner, x.size, sizes, *tensors, passes, finishing, numbers)
