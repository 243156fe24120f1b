"""Row programs on rows that lie side by side in memory, where vectors run across the rows.

Nothing but statistics is kept between passes, so each repeats the steps before it.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.extending import register_jitable

from opgold.fast.core.arguments import storage_type
from opgold.fast.core.device import Pass, RowProgram, Scalar, register_type
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu import loops
from opgold.fast.cpu.compiling import kernel, loop, pointer_to
from opgold.fast.cpu.descriptors import (
    CONVERTER,
    DESCRIPTION,
    INNER_STRIDE,
    ITEMSIZE,
    STRIDE,
    as_source,
    as_stored,
    as_target,
    other_buffer,
    place,
)
from opgold.fast.cpu.folds import identity_of, unchanged
from opgold.fast.cpu.machine import at, call, pointers_do_not_overlap, prefetch
from opgold.fast.cpu.mapping import FUSED_FROM, TILE, WIDEST, scratch
from opgold.fast.cpu.threads import in_parallel, thread_count
from opgold.fast.scalar.arithmetic import add, maximum
from opgold.fast.scalar.primitives import scalar
from opgold.spec.dtypes import F64, Array, DType

FEWEST_COLUMNS = 12
LONGEST_ACROSS = 12  # Rows this short are faster gathered into lines than taken one by one.
LINES = 8  # Lines that a fold takes at once, for one load and store of the totals.
BLOCK = 256  # Sums go in blocks of this many lines, which keeps long ones accurate.
AHEAD = 2  # Lines to fetch ahead. The hardware does not follow a jump from page to page.
# The columns of the table of passes.
FOLD, JOIN, CLOSE, IDENTITY = range(4)

# Bound by `specialise`.
READ: Any = None
TERM: Any = None
COMBINE: Any = None
FINISH: Any = None
LAST: Any = None


def _fold(n: int, count: int, total: Any, before: Any, x: Any, stride: int, statistics: Any) -> None:
    pointers_do_not_overlap()

    def term(line: int, i: int) -> Any:
        return TERM(READ(x[line * stride + i], statistics, i))

    if count == LINES:
        for i in range(n):
            first = COMBINE(COMBINE(term(0, i), term(1, i)), COMBINE(term(2, i), term(3, i)))
            second = COMBINE(COMBINE(term(4, i), term(5, i)), COMBINE(term(6, i), term(7, i)))
            total[i] = COMBINE(before[i], COMBINE(first, second))
        return
    for i in range(n):
        total[i] = before[i]
    for line in range(count):
        for i in range(n):
            total[i] = COMBINE(total[i], term(line, i))


def _finish(n: int, out: Any, x: Any, statistics: Any) -> None:
    pointers_do_not_overlap()
    for i in range(n):
        out[i] = FINISH(READ(x[i], statistics, i), statistics[LAST + i])


def _pitch(source: DType) -> int:
    """From one pass's statistics to the next one's, in elements."""
    return TILE * WIDEST // register_type(source).dtype.itemsize


@cache
def _reader(passes: tuple[Pass, ...], source: DType) -> Scalar:
    """`(stored element, statistics, column)`, as the last of the passes sees it."""
    if len(passes) == 1:
        decode = loops.decoder(source)
        return scalar(lambda x, _, __: decode(x))
    earlier, step, start = _reader(passes[:-1], source), passes[-1].step, (len(passes) - 2) * _pitch(source)
    return scalar(lambda x, statistics, i: step(earlier(x, statistics, i), statistics[start + i])) if step else earlier


@cache
def _column_loops(program: RowProgram, source: DType) -> tuple[Array, int, Array]:
    register, table = register_type(source), []
    held, stored = pointer_to(register), pointer_to(storage_type(source))
    identities = np.array([np.full(TILE, identity_of(each, register)) for each in program.passes])
    for p, each in enumerate(program.passes):
        combine, read = {"sum": add, "max": maximum}[each.fold], _reader(program.passes[: p + 1], source)
        arguments = types.intp, types.intp, held, held, stored, types.intp, held
        fold = loop(_fold, *arguments, READ=read, TERM=each.term or unchanged, COMBINE=combine)
        close = loops.mapper(each.close or unchanged, register, register, register, F64, F64)
        table.append([fold, loops.mapper(combine, register, register, register), close, identities[p].ctypes.data])
    names = {"READ": read, "FINISH": program.finish, "LAST": p * _pitch(source)}
    finish = loop(_finish, types.intp, held, stored, held, **names) if program.finish else 0
    return np.array(table, np.int64), finish, identities


@register_jitable
def _fold_block(x: Any, corner: int, rows: int, n: int, own: Any, buffers: Any, pitch: int, width: int) -> int:
    """Lines that are folded together lie far apart, so that each begins a long run for the hardware to fetch."""
    (parts, lines, statistics), part, step, apart = buffers, own[IDENTITY], x[STRIDE] * x[ITEMSIZE], rows // LINES
    for turn in range(-(-rows // LINES)):
        first, taken, spacing = (turn, LINES, apart) if turn < apart else (apart * LINES, rows % LINES, 1)
        source, stride = corner + first * step, spacing * x[STRIDE]
        if x[CONVERTER]:
            for line in range(taken):
                call(x[CONVERTER], (n, lines + line * pitch, source + line * spacing * step, x[INNER_STRIDE]))
            source, stride = lines, pitch // width
        part, before = other_buffer(parts, TILE * WIDEST, part), part
        call(own[FOLD], (n, taken, part, before, source, stride, statistics))
    return part


def _drive(start: int, stop: int, sizes: Any, out: Any, x: Any, passes: Any, finish: int, numbers: Any) -> None:
    length, inner, columns, width = sizes
    size, count, pitch = TILE * WIDEST, len(passes), TILE * width + 64
    memory, parts = scratch((4 + count) * size + LINES * pitch)
    totals, statistics, lines = parts + 2 * size, parts + 4 * size, parts + (4 + count) * size
    buffers = parts, lines, statistics
    counts, settings = np.full(columns, numbers[0]), np.full(columns, numbers[1])
    for item in range(start, stop):
        outer, block = divmod(item, -(-inner // columns))
        column = block * columns
        n = min(columns, inner - column)
        for p in range(count):
            total = passes[p, IDENTITY]
            for first in range(0, length, BLOCK):
                rows = min(BLOCK, length - first)
                part = _fold_block(x, place(x, outer, first, column), rows, n, passes[p], buffers, pitch, width)
                total, before = other_buffer(totals, size, total), total
                call(passes[p, JOIN], (n, total, before, part))
            own, previous = statistics + p * size, statistics + (p - 1) * size if p else passes[0, IDENTITY]
            call(passes[p, CLOSE], (n, own, total, previous, counts.ctypes.data, settings.ctypes.data))
        if not finish:
            call(out[CONVERTER], (n, statistics + (count - 1) * size, place(out, outer, 0, column), out[INNER_STRIDE]))
        for position in range(length if finish else 0):
            source = place(x, outer, position, column)
            for byte in range(0, n * x[ITEMSIZE] * (x[INNER_STRIDE] == 1), 64):
                prefetch(at(place(x, outer, position + AHEAD, column), np.uint8(0)), byte)
            if x[CONVERTER]:
                call(x[CONVERTER], (n, lines, source, x[INNER_STRIDE]))
            call(finish, (n, parts, lines if x[CONVERTER] else source, statistics))
            call(out[CONVERTER], (n, parts, place(out, outer, position, column), out[INNER_STRIDE]))
    memory[0] = counts[0] == settings[0]  # numba frees an array after its last use.


@cache
def _driver() -> Any:
    sizes, passes = types.UniTuple(types.int64, 4), types.int64[:, ::1]
    return kernel(_drive, sizes, DESCRIPTION, DESCRIPTION, passes, types.intp, types.float64[::1])


def suits(x: Tensor) -> bool:
    return x.shape[2] >= FEWEST_COLUMNS and abs(x.strides[2]) <= abs(x.strides[1])


def suits_transposed(program: RowProgram, x: Tensor) -> bool:
    """Whether to swap the outer axis for an inner one of length 1."""
    outer, length, inner = x.shape
    are_short = length <= LONGEST_ACROSS and outer >= TILE
    return inner == 1 and (are_short or (not program.finish and x.strides[0] == 1 and suits(x.swapaxes(0, 2))))


def run(out: Tensor, program: RowProgram, x: Tensor, numbers: Array) -> None:
    (outer, length, inner), register = x.shape, register_type(x.dtype)
    fused = x.size >= FUSED_FROM and x.strides[2] == 1
    passes, finish, _ = _column_loops(program, x.dtype if fused else register)
    share = -(-outer * inner // thread_count())  # Wide blocks are read faster, but each thread needs one.
    columns = min(max(share + 63 & -64, TILE // 4), TILE)
    tensors = as_target(out, register, False), as_stored(x) if fused else as_source(x, 2)
    arguments = (length, inner, columns, register.dtype.itemsize), *tensors, passes, finish, numbers
    in_parallel(_driver(), outer * -(-inner // columns), x.size * len(passes), *arguments)
