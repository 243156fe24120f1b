"""Row programs, a row or a few short ones at a time. A row stays in the cache from its first pass to its last."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.extending import register_jitable

from opgold.fast.core.device import RowProgram, register_type
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.descriptors import CONVERTER, DESCRIPTION, ITEMSIZE, OUTER_STRIDE, STRIDE, place
from opgold.fast.cpu.folds import any_is_negative, operands
from opgold.fast.cpu.machine import at, call, fence
from opgold.fast.cpu.mapping import WIDEST, scratch
from opgold.fast.cpu.row_loops import (
    AHEAD,
    FIRST_LINE,
    GROUPS,
    KEEPS_ROW,
    MENDS,
    READ_STEP,
    RUNS,
    SWEEP,
    WRITE_STEP,
    loops_of,
)
from opgold.fast.cpu.threads import in_parallel
from opgold.spec.dtypes import Array

# Short rows go through each pass together, so that one need not wait for the last one's statistic.
GROUP_BYTES, MOST_ROWS = 1 << 14, 64
FEW_ROWS = 16  # They do not repay a converted copy of their weights.
SHORTEST_IN_PLACE = 256  # In a shorter row, loads would wait for the stores that they overlap.
NEAR = 2048  # How many bytes ahead a first pass fetches its own rows.
# A result of so many bytes bypasses the cache, unless its runs are mostly ragged ends.
STREAMED_FROM, SHORTEST_STREAMED = 1 << 25, 512
SLOT = MOST_ROWS * WIDEST  # For a pass's statistics.
# The layout, a slot before the first pass and one for each, and a vector of totals for each row.
STATISTICS_BYTES = 64 + 3 * SLOT + 64 * MOST_ROWS


@register_jitable
def _convert(tensor: Any, buffer: int, corner: int, rows: int, length: int, width: int) -> None:
    """Load or store rows by way of a dense buffer. Those that follow each other without a gap go at once."""
    if tensor[OUTER_STRIDE] == length * tensor[STRIDE]:
        rows, length = 1, rows * length
    for row in range(rows if length else 0):
        memory = corner + row * tensor[OUTER_STRIDE] * tensor[ITEMSIZE]
        call(tensor[CONVERTER], (length, buffer + row * length * width, memory, tensor[STRIDE]))


def _drive(start: int, stop: int, sizes: Any, out: Any, x: Any, passes: Any, finish: Any, numbers: Any) -> None:
    length, inner, group, width, groups, runs, reported, streams = sizes
    is_plain = finish[0] and not (streams or out[CONVERTER])
    # A long row is best kept in the result, whose lines then arrive while the pass computes.
    keeps_in_result = is_plain and out[ITEMSIZE] == width and length >= SHORTEST_IN_PLACE
    loads, stores = x[CONVERTER] != 0, finish[0] != 0 and out[CONVERTER] != 0
    holds = passes[-1, KEEPS_ROW] != 0 and not keeps_in_result
    pitch = length * width + 63 & -64
    size = (group * pitch + 4095 & -4096) + 1344  # A load waits for a store whose address has the same low 12 bits.
    memory, place_of_layout = scratch(STATISTICS_BYTES + size * (np.int64(loads) + holds + stores))
    memory[: 64 + STATISTICS_BYTES] = 0  # Spare lanes work on it, and a stray subnormal would be slow.
    layout, statistics = at(place_of_layout, np.int64(0)), place_of_layout + 64
    layout[GROUPS], layout[RUNS] = groups, runs
    totals, loaded = statistics + 3 * SLOT, place_of_layout + STATISTICS_BYTES
    held = loaded + size * loads
    unstored = held + size * holds
    for item in range(start, stop, group):
        (outer, column), rows = divmod(item, inner) if inner > 1 else (item, 0), min(group, stop - item)
        source, target, last = place(x, outer, 0, column), place(out, outer, 0, column), statistics
        # Memory is kept busy: a first pass fetches the result's lines, and what follows it the next rows.
        first_ahead, later_ahead = (target - source if is_plain else NEAR) // x[ITEMSIZE], rows * x[OUTER_STRIDE]
        layout[READ_STEP] = x[OUTER_STRIDE]
        if loads:
            _convert(x, loaded, source, rows, length, width)
            source, layout[READ_STEP], first_ahead, later_ahead = loaded, length, 0, 0
        kept, layout[WRITE_STEP] = (target, out[OUTER_STRIDE]) if keeps_in_result else (held, pitch // width)
        for p in range(len(passes)):
            if passes[p, MENDS] and not any_is_negative(last, rows, width):
                break
            layout[AHEAD] = later_ahead if p else first_ahead
            buffers = place_of_layout, totals, last, last + SLOT, numbers.ctypes.data
            call(passes[p, SWEEP], (rows, length, kept, source, *buffers))
            last += SLOT
        if not finish[0]:
            for p in range(reported):
                own = last - (reported - 1 - p) * SLOT
                call(out[CONVERTER], (rows, own, place(out, outer, p, column), out[OUTER_STRIDE]))
            continue
        layout[AHEAD], layout[FIRST_LINE] = later_ahead, outer % groups * runs if groups else 0
        if passes[-1, KEEPS_ROW]:
            source, layout[READ_STEP], layout[AHEAD] = kept, layout[WRITE_STEP], 0
        result, layout[WRITE_STEP] = (unstored, length) if stores else (target, out[OUTER_STRIDE])
        weights = finish[1] or source, finish[2] or finish[1] or source  # One that is not used may still be loaded.
        call(finish[0], (rows, length, result, source, place_of_layout, statistics + SLOT, last, *weights))
        if stores:
            _convert(out, result, target, rows, length, width)
    if streams:
        fence()
    memory[0] = 0  # numba frees an array after its last use.


@cache
def _driver() -> Any:
    sizes, passes, finish = types.UniTuple(types.int64, 8), types.int64[:, ::1], types.UniTuple(types.int64, 3)
    return kernel(_drive, sizes, DESCRIPTION, DESCRIPTION, passes, finish, types.float64[::1])


def run(out: Tensor, program: RowProgram, x: Tensor, weights: Sequence[Tensor], numbers: Array) -> None:
    (outer, length, inner), grouped = x.shape, any(w.ndim == 2 for w in weights)
    dtypes, tensors = operands(out, program, x, 1)
    groups, runs = weights[0].shape if grouped else (0, 1)
    is_huge = out.size * out.itemsize >= STREAMED_FROM and length >= runs * SHORTEST_STREAMED
    streams = is_huge and bool(program.finish) and not tensors[0][CONVERTER]
    passes, finish = loops_of(program, *dtypes, tuple(w.dtype for w in weights), grouped, streams)
    finishing = (finish, *(w.address for w in weights), 0, 0)[:3]
    width = register_type(x.dtype).dtype.itemsize
    is_read_once = not (finish or tensors[1][CONVERTER]) and all(each.mends for each in program.passes[1:])
    row_bytes = max(length, 1) * (x.itemsize if x.dtype.is_half else width)
    group = MOST_ROWS if is_read_once else min(max(GROUP_BYTES // row_bytes, 1), MOST_ROWS)
    sizes = length, inner, group if inner == 1 else 1, width, groups, runs, out.shape[1], streams
    work = (x.size + 16 * outer * inner) * (len(passes) + bool(finish))
    in_parallel(_driver(), outer * inner, work, sizes, *tensors, passes, finishing, numbers)
