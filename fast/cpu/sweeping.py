"""The row skeleton. A row stays in the cache from its first pass to its last."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.extending import register_jitable

from opgold.fast.cpu import loops
from opgold.fast.cpu.compiling import kernel, loop, pointer_to
from opgold.fast.cpu.machine import add_in_any_order, call, prefetch
from opgold.fast.cpu.mapping import TILE, WIDEST, is_direct, scratch
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.device import Pass, RowProgram, Scalar, register_type
from opgold.fast.scalar.arithmetic import add, maximum
from opgold.fast.scalar.primitives import by_type, by_width, from_bits, like, scalar, select, to_bits
from opgold.fast.tensor import Tensor
from opgold.spec.dtypes import F64, Array, DType, Kind

# Sums go in blocks, which keeps long ones accurate.
BLOCK = 16384
# Longer rows would push the current one out of the cache.
PREFETCH_BYTES = 1 << 17
# From this many neighbouring rows, it is faster to vectorise across them than along each.
MANY_COLUMNS = 12

# Bound by `specialise`.
STEP: Any = None
TERM: Any = None
CLOSE: Any = None
ENTER: Any = None
FOLD: Any = None
LEAVE: Any = None
START: Any = None
KEEPS: Any = None
SIZE: Any = None
CHUNK: Any = None
FINISH: Any = None


@scalar
def _first(x: Any, *_: Any) -> Any:
    return x


@scalar
def _flipped(bits: Any) -> Any:
    """Floats sort as their bits do, once the negative ones are reversed."""
    return like(bits, bits ^ ((bits >> by_width(bits, 31, 63)) & by_width(bits, 2**31 - 1, 2**63 - 1)))


# A maximum of floats does not vectorise, and one of integers does.
_key = by_type("_key", float=scalar(lambda x: _flipped(to_bits(select(x != x, abs(x), x)))), integer=_first)
_unkey = by_type("_unkey", float=scalar(lambda x, key: from_bits(x, _flipped(key))), integer=scalar(lambda _, key: key))
_add = by_type("_add", float=scalar(lambda a, b: add_in_any_order(a, b)), integer=add, complex=add)
_larger = scalar(lambda a, b: max(a, b))
_second = scalar(lambda _, total: total)


@register_jitable(forceinline=True)
def _fetch(address: int, size: int) -> None:
    for line in range(0, size, 64):
        prefetch(address + line)


def _sweep(n: int, kept: Any, row: Any, statistic: Any, parameters: Any, wanted: int, also_wanted: int) -> None:
    """While it works on a row in the cache, it fetches the memory that is wanted next."""
    previous, total = statistic[0], ENTER(START)
    for block in range(0, n, BLOCK):
        subtotal = ENTER(START)
        for first in range(block, min(block + BLOCK, n), CHUNK):
            if wanted:
                _fetch(wanted + first * SIZE, CHUNK * SIZE)
            if also_wanted:
                _fetch(also_wanted + first * SIZE, CHUNK * SIZE)
            part = ENTER(START)
            for i in range(min(CHUNK, n - first)):
                x = STEP(row[first + i], previous)
                if KEEPS:
                    kept[first + i] = x
                part = FOLD(part, ENTER(TERM(x)))
            subtotal = FOLD(subtotal, part)
        total = FOLD(total, subtotal)
    statistic[0] = CLOSE(LEAVE(START, total), previous, parameters[0], parameters[1])


def _finish_0(n: int, out: Any, row: Any, statistic: Any) -> None:
    value = statistic[0]
    for i in range(n):
        out[i] = FINISH(row[i], value)


def _finish_1(n: int, out: Any, row: Any, statistic: Any, a: Any) -> None:
    value = statistic[0]
    for i in range(n):
        out[i] = FINISH(row[i], value, a[i])


def _finish_2(n: int, out: Any, row: Any, statistic: Any, a: Any, b: Any) -> None:
    value = statistic[0]
    for i in range(n):
        out[i] = FINISH(row[i], value, a[i], b[i])


def _identity_of(fold: str, register: DType) -> Any:
    return register.dtype.type(0 if fold == "sum" else -np.inf if register.kind is Kind.FLOAT else register.bounds[0])


def _sweeper(each: Pass, register: DType, keeps: bool, fetches: bool) -> int:
    folding = {"sum": (_first, _add, _second), "max": (_key, _larger, _unkey)}[each.fold]
    functions = (each.step or _first, each.term or _first, each.close or _first, *folding)
    names = dict(zip(("STEP", "TERM", "CLOSE", "ENTER", "FOLD", "LEAVE"), functions, strict=True))
    pointers = [pointer_to(register)] * 3 + [pointer_to(F64)]
    constants = {"START": _identity_of(each.fold, register), "KEEPS": keeps, "SIZE": register.dtype.itemsize}
    return loop(
        _sweep, types.intp, *pointers, types.intp, types.intp, CHUNK=128 if fetches else 2048, **constants, **names
    )


@cache
def _row_loops(program: RowProgram, register: DType, weights: int) -> tuple[Array, int]:
    """Each pass's loop and whether it rewrites the row, and the finishing loop."""
    last = len(program.passes) - 1
    keeps = [bool(each.step and (program.finish or place < last)) for place, each in enumerate(program.passes)]
    sweepers = [_sweeper(each, register, keeps[place], 0 < place == last) for place, each in enumerate(program.passes)]
    passes = np.array(list(zip(sweepers, keeps, strict=True)))
    if not program.finish:
        return passes, 0
    template: Any = (_finish_0, _finish_1, _finish_2)[weights]
    return passes, loop(template, types.intp, *[pointer_to(register)] * (3 + weights), FINISH=program.finish)


@register_jitable
def _place(tensor: Any, outer: int, position: int, inner: int) -> Any:
    address, itemsize, _, outer_stride, stride, inner_stride = tensor
    return address + (outer * outer_stride + position * stride + inner * inner_stride) * itemsize


@register_jitable
def _other(first: int, size: int, current: int) -> int:
    """Of two neighbouring buffers, one that is not in use. A loop whose input is its output does not vectorise."""
    return first + size if current == first else first


def _drive_rows(start: int, stop: int, sizes: Any, out: Any, x: Any, passes: Any, finish: Any, parameters: Any) -> None:
    length, inner, width = sizes
    size = (length * width + 127) & -64 if finish[0] or x[2] or passes[:, 1].any() else 0
    memory, statistic = scratch(64 + 2 * size)
    buffers = statistic + 64
    for item in range(start, stop):
        outer, column = divmod(item, inner)
        row, target = _place(x, outer, 0, column), _place(out, outer, 0, column)
        if x[2] and length:
            call(x[2], (length, buffers, row, x[4]))
            row = buffers
        for p in range(len(passes)):
            kept = _other(buffers, size, row)
            ahead = p > 0 and p == len(passes) - 1 and length * width <= PREFETCH_BYTES
            wanted = (_place(x, outer + 1, 0, 0) if ahead and not x[2] else 0, target if ahead and not out[2] else 0)
            call(passes[p, 0], (length, kept, row, statistic, parameters.ctypes.data, *wanted))
            row = kept if passes[p, 1] else row
        if not finish[0]:
            call(out[2], (1, statistic, target, 1))
            continue
        result = _other(buffers, size, row) if out[2] else target
        call(finish[0], (length, result, row, statistic, finish[1], finish[2]))
        if out[2]:
            call(out[2], (length, result, target, out[4]))
    memory[0] = 0  # numba frees an array after its last use.


@cache
def _column_loops(program: RowProgram, register: DType) -> tuple[Array, int, Array]:
    """Across rows, every part of a program is a map."""

    def binary(function: Scalar | None) -> int:
        return loops.mapper(function, register, register, register)

    starts = np.array([np.full(TILE, _identity_of(each.fold, register)) for each in program.passes])
    passes = [
        [
            binary(each.step),
            loops.mapper(each.term, register, register),
            binary({"sum": add, "max": maximum}[each.fold]),
            loops.mapper(each.close or _first, register, register, register, F64, F64),
            start.ctypes.data,
        ]
        for each, start in zip(program.passes, starts, strict=True)
    ]
    return np.array(passes, np.int64), binary(program.finish), starts


@register_jitable
def _apply(inner_loop: int, n: int, buffers: int, line: int, second: int) -> int:
    if not inner_loop:
        return line
    result = _other(buffers, TILE * WIDEST, line)
    call(inner_loop, (n, result, line, second))
    return result


def _drive_columns(
    start: int, stop: int, sizes: Any, out: Any, x: Any, passes: Any, finish: Any, parameters: Any
) -> None:
    """Nothing but statistics is kept between passes, so each repeats the steps before it."""
    length, inner, columns = sizes
    size, count = TILE * WIDEST, len(passes)
    memory, lines = scratch((6 + count) * size)
    parts, totals, statistics = lines + 2 * size, lines + 4 * size, lines + 6 * size
    counts, settings = np.full(columns, parameters[0]), np.full(columns, parameters[1])
    for item in range(start, stop):
        outer, block = divmod(item, -(-inner // columns))
        column = block * columns
        n = min(columns, inner - column)
        for p in range(count + (finish[0] != 0)):
            part = total = passes[min(p, count - 1), 4]
            for position in range(length):
                line = _place(x, outer, position, column)
                if x[2]:
                    call(x[2], (n, lines, line, x[5]))
                    line = lines
                for earlier in range(1, min(p + 1, count)):
                    line = _apply(passes[earlier, 0], n, lines, line, statistics + (earlier - 1) * size)
                if p == count:
                    line = _apply(finish[0], n, lines, line, statistics + (p - 1) * size)
                    call(out[2], (n, line, _place(out, outer, position, column), out[5]))
                    continue
                part = _apply(passes[p, 2], n, parts, part, _apply(passes[p, 1], n, lines, line, 0))
                if position % 256 == 255 or position == length - 1:
                    total, part = _apply(passes[p, 2], n, totals, total, part), passes[p, 4]
            if p < count:
                previous = statistics + (p - 1) * size if p else passes[0, 4]
                call(
                    passes[p, 3], (n, statistics + p * size, total, previous, counts.ctypes.data, settings.ctypes.data)
                )
        if not finish[0]:
            call(out[2], (n, statistics + (count - 1) * size, _place(out, outer, 0, column), out[5]))
    memory[0] = counts[0] == settings[0]  # numba frees an array after its last use.


@cache
def _driver(across: bool) -> Any:
    triple, tensor = types.UniTuple(types.int64, 3), types.UniTuple(types.int64, 6)
    arguments = types.intp, types.intp, triple, tensor, tensor, types.int64[:, ::1], triple, types.float64[::1]
    return kernel(_drive_columns if across else _drive_rows, *arguments)


def run_rows(
    out: Tensor, program: RowProgram, x: Tensor, weights: Sequence[Tensor], count: int, parameter: float
) -> None:
    (outer, length, inner), register = x.shape, register_type(x.dtype)
    across = inner >= MANY_COLUMNS and abs(x.strides[2]) <= abs(x.strides[1])
    stores_itself = program.finish and not across and is_direct(out, out.strides[1], register)
    target = (out.address, out.itemsize, 0 if stores_itself else loops.storer(register, out.dtype), *out.strides)
    loader = 0 if is_direct(x, x.strides[1 + across], register) else loops.loader(x.dtype)
    source = (x.address, x.itemsize, loader, *x.strides)
    if across:
        passes, finish, _ = _column_loops(program, register)
        width = TILE if outer > 1 or inner >= 2 * TILE else TILE // 4
        items = outer * -(-inner // width)
    else:
        (passes, finish), items, width = (
            _row_loops(program, register, len(weights)),
            outer * inner,
            register.dtype.itemsize,
        )
    finishing = (finish, *(w.address for w in weights), 0, 0)[:3]
    arguments = (length, inner, width), target, source, passes, finishing, np.array([count, parameter], np.float64)
    in_parallel(_driver(across), items, x.size * len(passes), *arguments)
