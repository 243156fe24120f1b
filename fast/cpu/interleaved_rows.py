"""Row programs on rows that lie side by side in memory, where vectors run across the rows.

A line holds one element of each row. Short lines that follow each other without a gap are taken several at a time, as
one long line. Nothing but statistics is kept between passes, so the finish repeats the step before it.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.extending import register_jitable

from opgold.fast.core.arguments import storage_type
from opgold.fast.core.device import Pass, RowProgram, Scalar, register_type
from opgold.fast.core.lasting import lasting
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.compiling import kernel, loop, pointer_to
from opgold.fast.cpu.descriptors import CONVERTER, DESCRIPTION, INNER_STRIDE, ITEMSIZE, STRIDE, other_buffer, place
from opgold.fast.cpu.folds import Fold, any_is_negative, finisher, fold_of, operands
from opgold.fast.cpu.lanes import keep_loops_rolled, lanewise, load, store
from opgold.fast.cpu.machine import at, call, has_feature, prefetch
from opgold.fast.cpu.mapping import WIDEST, scratch
from opgold.fast.cpu.routines import lanes_of
from opgold.fast.cpu.threads import in_parallel, thread_count
from opgold.fast.scalar.primitives import scalar
from opgold.spec.dtypes import F64, Array, DType

FEWEST_COLUMNS, MOST_COLUMNS = 8, 1024  # In a block. One that is read only once may fill a whole buffer.
# Rows this short are faster gathered into lines than taken one by one, if there are enough of them.
LONGEST_ACROSS, FEWEST_ROWS = 2 if has_feature("avx512bw") else 7, 1024
MOST_LANES = 16  # In any machine's vector.
LONGEST_JOINED = 512  # The most elements in a line that is made of several.
LINES = 8  # Lines that a fold takes at once, for one load and store of the totals.
BLOCK = 256  # Sums go in blocks of this many lines, which keeps long ones accurate.
AHEAD = 2  # Lines to fetch ahead. The hardware does not follow a jump from page to page.
SIZE = MOST_COLUMNS * WIDEST + 64  # Of each buffer.
# The columns of the table of passes.
FOLD, MERGE, CLOSING, IDENTITIES, MENDS = range(5)

# Bound by `specialise`.
LANES: Any = None
READ: Any = None
TAKE: Any = None
TAKE_EIGHT: Any = None
JOIN: Any = None
FUNCTION: Any = None


def _fold(
    n: int, count: int, total: Any, before: Any, x: Any, stride: int, statistics: Any, offsets: Any, at: int, apart: int
) -> None:
    """The lines start at a position in the rows, and are so many apart. The last vector overlaps the one before."""
    keep_loops_rolled()
    last = max(n - LANES, 0)

    def across(line: int, i: int) -> Any:
        return load(x, line * stride + i, LANES, LANES)

    if count == LINES and n >= LANES:  # The hardware fetches ahead best where each line has its own instruction.
        for start in range(0, n, LANES):
            i = min(start, last)
            elements = across(0, i), across(1, i), across(2, i), across(3, i)
            others = across(4, i), across(5, i), across(6, i), across(7, i)
            context = load(statistics, i, LANES, LANES), load(offsets, i, LANES, LANES), at, apart
            store(total, i, LANES, lanewise(TAKE_EIGHT, (load(before, i, LANES, LANES), *elements, *others, *context)))
        return
    for start in range(0, n, LANES):
        i = min(start, last)
        part, previous, own = (
            load(before, i, LANES, LANES),
            load(statistics, i, LANES, LANES),
            load(offsets, i, LANES, LANES),
        )
        for line in range(count):
            element = lanewise(READ, (load(x, line * stride + i, n, LANES), previous))
            part = lanewise(TAKE, (part, element, previous, own, at + line * apart))
        store(total, i, n, part)


def _merge(n: int, total: Any, other: Any) -> None:
    keep_loops_rolled()
    for i in range(0, n, LANES):
        joined = lanewise(JOIN, (load(total, i, LANES, LANES), load(other, i, LANES, LANES)))
        store(total, i, n - i, joined)


def _close(n: int, statistics: Any, totals: Any, before: Any, numbers: Any) -> None:
    keep_loops_rolled()
    for i in range(0, n, LANES):
        own, previous = load(totals, i, LANES, LANES), load(before, i, LANES, LANES)
        store(statistics, i, LANES, lanewise(FUNCTION, (own, previous, numbers[0], numbers[1])))


def _finish(n: int, out: Any, x: Any, firsts: Any, lasts: Any, ahead: int) -> None:
    keep_loops_rolled()
    end = max(n - LANES, 0)
    for start in range(0, n, LANES):
        i = min(start, end)
        prefetch(x, ahead + i)
        first, last = load(firsts, i, LANES, LANES), load(lasts, i, LANES, LANES)
        store(out, i, n, FUNCTION(load(x, i, n, LANES), first, last, 0, 0))


def _eight_at_once(fold: Fold) -> Scalar:
    _, read, term, _, join, _ = fold

    @scalar
    def pair(a: Any, b: Any, statistic: Any, offset: int, at: int, apart: int) -> Any:
        return join(
            term(read(a, statistic), statistic, offset, at), term(read(b, statistic), statistic, offset, at + apart)
        )

    @scalar
    def take(total: Any, *given: Any) -> Any:
        a, b, c, d, e, f, g, h, statistic, offset, at, apart = given
        first = join(pair(a, b, statistic, offset, at, apart), pair(c, d, statistic, offset, at + 2 * apart, apart))
        second = join(
            pair(e, f, statistic, offset, at + 4 * apart, apart), pair(g, h, statistic, offset, at + 6 * apart, apart)
        )
        return join(total, join(first, second))

    return take


@cache
def _merger(join: Scalar, register: DType) -> int:
    return loop(_merge, types.intp, *[pointer_to(register)] * 2, JOIN=join, LANES=lanes_of(register))


@cache
def _closer(close: Scalar, register: DType) -> int:
    pointers = map(pointer_to, (register, register, register, F64))
    return loop(_close, types.intp, *pointers, FUNCTION=close, LANES=lanes_of(register))


@lasting
def _pass_loops(each: Pass, source: DType) -> tuple[list[int], Array]:
    """A line of the table of passes, and the identities that it points to."""
    register, fold, number = register_type(source), fold_of(each, source), types.intp
    held, stored, identities = pointer_to(register), pointer_to(storage_type(source)), np.full(SIZE // 4, fold.identity)
    arguments = number, number, held, held, stored, number, held, pointer_to(np.int32), number, number
    names = {"READ": fold.read, "TAKE": fold.take, "TAKE_EIGHT": _eight_at_once(fold)}
    own = loop(_fold, *arguments, LANES=lanes_of(register), **names), _merger(fold.join, register)
    return [*own, _closer(fold.close, register) if each.close else 0, identities.ctypes.data, each.mends], identities


@cache
def _loops(program: RowProgram, target: DType, source: DType) -> tuple[Array, int]:
    register, passes = register_type(source), np.array([_pass_loops(each, source)[0] for each in program.passes])
    if not program.finish:
        return passes, 0
    finish = finisher(program.finish, (), program.passes[-1].step, source, target)
    pointers = map(pointer_to, (storage_type(target), storage_type(source), register, register))
    return passes, loop(_finish, types.intp, *pointers, types.intp, FUNCTION=finish, LANES=lanes_of(register))


@register_jitable
def _fold_block(x: Any, corner: int, first: int, count: int, shape: Any, own: Any, part: int, buffers: Any) -> int:
    """Take lines into the totals at `part`, and give where those now are.

    Lines that are folded together lie far apart, so that each begins a long run for the hardware to fetch.
    """
    (n, copies, width), (parts, lines, previous, offsets) = shape, buffers
    step, apart, pitch = copies * x[STRIDE], count // LINES, MOST_COLUMNS * width + 64
    for turn in range(-(-count // LINES)):
        line, taken, spacing = (turn, LINES, apart) if turn < apart else (apart * LINES, count % LINES, 1)
        source, stride = corner + (first + line) * step * x[ITEMSIZE], spacing * step
        if x[CONVERTER]:
            for i in range(taken):
                call(x[CONVERTER], (n, lines + i * pitch, source + i * stride * x[ITEMSIZE], x[INNER_STRIDE]))
            source, stride = lines, pitch // width
        part, before = other_buffer(parts, SIZE, part), part
        positions = offsets, (first + line) * copies, spacing * copies
        call(own[FOLD], (n, taken, part, before, source, stride, previous, *positions))
    return part


@register_jitable
def _copy(size: int, target: int, source: int) -> None:
    to, origin = at(target, np.int32(0)), at(source, np.int32(0))
    for i in range(size // 4):
        to[i] = origin[i]


def _drive(start: int, stop: int, sizes: Any, out: Any, x: Any, passes: Any, finish: int, numbers: Any) -> None:
    length, inner, columns, copies, width, reported = sizes
    memory, parts = scratch((6 + LINES) * SIZE)
    totals, statistics, offsets, lines = parts + 2 * SIZE, parts + 3 * SIZE, parts + 5 * SIZE, parts + 6 * SIZE
    for copy in range(copies):  # How far along its row each element of a joined line is.
        for i in range(copy * columns, (copy + 1) * columns):
            at(offsets, np.int32(0))[i] = copy
    (whole, rest), blocks = divmod(length, copies), -(-inner // columns)
    for item in range(start, stop):
        outer, block = divmod(item, blocks)
        # A block narrower than a vector would be summed in another order, so the last borrows from the one before.
        column = min(block * columns, max(inner - MOST_LANES, 0))
        end = min((block + 1) * columns, inner - MOST_LANES) if block + 1 < blocks else inner
        n, corner, last = end - column, place(x, outer, 0, column), passes[0, IDENTITIES]
        for p in range(len(passes)):
            own, buffers, shape = passes[p], (parts, lines, last, offsets), (n * copies, copies, width)
            if own[MENDS] and not any_is_negative(last, n, width):
                break
            total = _fold_block(x, corner, 0, min(BLOCK, whole), shape, own, own[IDENTITIES], buffers)
            if whole > BLOCK or copies > 1:
                _copy(n * copies * width, totals, total)
                total, first = totals, min(BLOCK, whole)
                while first < whole + (rest > 0):
                    count, used = (min(BLOCK, whole - first), n * copies) if first < whole else (1, n * rest)
                    part = _fold_block(x, corner, first, count, (used, copies, width), own, own[IDENTITIES], buffers)
                    call(own[MERGE], (used, total, part))
                    first += count
            half = n * copies // 2
            while half >= n:
                call(own[MERGE], (half, total, total + half * width))
                half //= 2
            last, previous = statistics + p * SIZE, last
            if own[CLOSING]:
                call(own[CLOSING], (n, last, total, previous, numbers.ctypes.data))
            elif finish or len(passes) > 1:
                _copy(n * width, last, total)
            else:
                last = total
            for copy in range(1, copies if finish or p + 1 < len(passes) else 0):
                _copy(n * width, last + copy * n * width, last)
        for p in range(0 if finish else reported):
            statistic = last - (reported - 1 - p) * SIZE
            call(out[CONVERTER], (n, statistic, place(out, outer, p, column), out[INNER_STRIDE]))
        for position in range(0, length if finish else 0, copies):
            source, target = place(x, outer, position, column), place(out, outer, position, column)
            used, ahead = n * min(copies, length - position), AHEAD * copies * x[STRIDE]
            if x[CONVERTER]:
                call(x[CONVERTER], (used, lines, source, x[INNER_STRIDE]))
                source, ahead = lines, 0
            call(finish, (used, parts if out[CONVERTER] else target, source, statistics, last, ahead))
            if out[CONVERTER]:
                call(out[CONVERTER], (used, parts, target, out[INNER_STRIDE]))
    memory[0] = 0  # numba frees an array after its last use.


@cache
def _driver() -> Any:
    sizes, passes = types.UniTuple(types.int64, 6), types.int64[:, ::1]
    return kernel(_drive, sizes, DESCRIPTION, DESCRIPTION, passes, types.intp, types.float64[::1])


def _copies(out: Tensor, program: RowProgram, x: Tensor) -> int:
    """How many lines to take as one. It is a power of two, so that their totals can be halved."""
    _, length, inner = x.shape
    if any(each.strides[1] != inner * each.strides[2] for each in ((x, out) if program.finish else (x,))):
        return 1
    most = min(LONGEST_JOINED // inner, length // (4 * LINES))
    return 1 << most.bit_length() - 1 if most else 1


def suits(out: Tensor, program: RowProgram, x: Tensor) -> bool:
    inner = x.shape[2]
    return inner > 1 and inner * _copies(out, program, x) >= FEWEST_COLUMNS and abs(x.strides[2]) <= abs(x.strides[1])


def suits_transposed(program: RowProgram, x: Tensor) -> bool:
    """Whether to swap the outer axis for an inner one of length 1."""
    outer, length, inner = x.shape
    are_short = length <= LONGEST_ACROSS and outer >= FEWEST_ROWS
    lie_across = not program.finish and outer >= FEWEST_COLUMNS and x.strides[0] == 1 <= abs(x.strides[1])
    return inner == 1 and (are_short or lie_across)


def run(out: Tensor, program: RowProgram, x: Tensor, numbers: Array) -> None:
    (outer, length, inner), (dtypes, tensors) = x.shape, operands(out, program, x, 2)
    (passes, finish), copies = _loops(program, *dtypes), _copies(out, program, x)
    share = -(-outer * inner // thread_count())  # Wide blocks are read faster, but each thread needs one.
    width, is_read_once = (
        register_type(x.dtype).dtype.itemsize,
        not (finish or tensors[1][CONVERTER] or len(passes) > 1),
    )
    most = MOST_COLUMNS * (WIDEST // width if is_read_once and length >= LINES else 1)
    columns = inner if copies > 1 else min(max(share + 63 & -64, MOST_COLUMNS // 4), most, inner)
    sizes = length, inner, columns, copies, width, out.shape[1]
    work = x.size * (len(passes) + bool(finish))
    in_parallel(_driver(), outer * -(-inner // columns), work, sizes, *tensors, passes, finish, numbers)
