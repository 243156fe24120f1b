"""Row programs on rows that lie side by side in memory, where vectors run across the rows."""

from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.extending import register_jitable

from opgold.fast.cpu import loops
from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.folds import identity_of, unchanged
from opgold.fast.cpu.machine import at, call, prefetch
from opgold.fast.cpu.mapping import TILE, WIDEST, scratch
from opgold.fast.cpu.places import (
    CONVERTER,
    DESCRIPTION,
    INNER_STRIDE,
    ITEMSIZE,
    as_source,
    as_target,
    other_buffer,
    place,
)
from opgold.fast.cpu.threads import in_parallel, thread_count
from opgold.fast.device import RowProgram, Scalar, register_type
from opgold.fast.scalar.arithmetic import add, maximum
from opgold.fast.tensor import Tensor
from opgold.spec.dtypes import F64, Array, DType

FEWEST_COLUMNS = 12
AHEAD = 2  # Lines to fetch ahead. The hardware does not follow a jump from page to page.


@cache
def _column_loops(program: RowProgram, register: DType) -> tuple[Array, int, Array]:
    """Across rows, every part of a program is a map."""

    def binary(function: Scalar | None) -> int:
        return loops.mapper(function, register, register, register)

    starts = np.array([np.full(TILE, identity_of(each, register)) for each in program.passes])
    passes = [
        [
            binary(each.step),
            loops.mapper(each.term, register, register),
            binary({"sum": add, "max": maximum}[each.fold]),
            loops.mapper(each.close or unchanged, register, register, register, F64, F64),
            start.ctypes.data,
        ]
        for each, start in zip(program.passes, starts, strict=True)
    ]
    return np.array(passes, np.int64), binary(program.finish), starts


@register_jitable
def _apply(inner_loop: int, n: int, buffers: int, line: int, second: int) -> int:
    if not inner_loop:
        return line
    result = other_buffer(buffers, TILE * WIDEST, line)
    call(inner_loop, (n, result, line, second))
    return result


def _drive(start: int, stop: int, sizes: Any, out: Any, x: Any, passes: Any, finish: int, numbers: Any) -> None:
    """Nothing but statistics is kept between passes, so each repeats the steps before it."""
    length, inner, columns = sizes
    size, count = TILE * WIDEST, len(passes)
    memory, lines = scratch((6 + count) * size)
    parts, totals, statistics = lines + 2 * size, lines + 4 * size, lines + 6 * size
    counts, settings = np.full(columns, numbers[0]), np.full(columns, numbers[1])
    for item in range(start, stop):
        outer, block = divmod(item, -(-inner // columns))
        column = block * columns
        n = min(columns, inner - column)
        fetched = n * x[ITEMSIZE] * (x[INNER_STRIDE] == 1)
        for p in range(count + (finish != 0)):
            part = total = passes[min(p, count - 1), 4]
            for position in range(length):
                line = place(x, outer, position, column)
                for byte in range(0, fetched, 64):
                    prefetch(at(place(x, outer, position + AHEAD, column), np.uint8(0)), byte)
                if x[CONVERTER]:
                    call(x[CONVERTER], (n, lines, line, x[INNER_STRIDE]))
                    line = lines
                for earlier in range(1, min(p + 1, count)):
                    line = _apply(passes[earlier, 0], n, lines, line, statistics + (earlier - 1) * size)
                if p == count:
                    line = _apply(finish, n, lines, line, statistics + (p - 1) * size)
                    call(out[CONVERTER], (n, line, place(out, outer, position, column), out[INNER_STRIDE]))
                    continue
                part = _apply(passes[p, 2], n, parts, part, _apply(passes[p, 1], n, lines, line, 0))
                if position % 256 == 255 or position == length - 1:
                    total, part = _apply(passes[p, 2], n, totals, total, part), passes[p, 4]
            if p < count:
                previous = statistics + (p - 1) * size if p else passes[0, 4]
                call(
                    passes[p, 3], (n, statistics + p * size, total, previous, counts.ctypes.data, settings.ctypes.data)
                )
        if not finish:
            call(out[CONVERTER], (n, statistics + (count - 1) * size, place(out, outer, 0, column), out[INNER_STRIDE]))
    memory[0] = counts[0] == settings[0]  # numba frees an array after its last use.


@cache
def _driver() -> Any:
    sizes, passes = types.UniTuple(types.int64, 3), types.int64[:, ::1]
    return kernel(_drive, sizes, DESCRIPTION, DESCRIPTION, passes, types.intp, types.float64[::1])


def suits(x: Tensor) -> bool:
    return x.shape[2] >= FEWEST_COLUMNS and abs(x.strides[2]) <= abs(x.strides[1])


def run(out: Tensor, program: RowProgram, x: Tensor, numbers: Array) -> None:
    (outer, length, inner), register = x.shape, register_type(x.dtype)
    passes, finish, _ = _column_loops(program, register)
    share = -(-outer * inner // thread_count())  # Wide blocks are read faster, but each thread needs one.
    columns = min(max(share + 63 & -64, TILE // 4), TILE)
    arguments = (length, inner, columns), as_target(out, register, False), as_source(x, 2), passes, finish, numbers
    in_parallel(_driver(), outer * -(-inner // columns), x.size * len(passes), *arguments)
