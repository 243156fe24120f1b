"""Row programs, one row at a time. A row stays in the cache from its first pass to its last."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numba import types

from opgold.fast.arguments import storage_type
from opgold.fast.cpu.compiling import kernel, loop, pointer_to
from opgold.fast.cpu.folds import finisher, fold_of
from opgold.fast.cpu.loops import decoder
from opgold.fast.cpu.machine import call
from opgold.fast.cpu.mapping import FUSED_FROM, scratch
from opgold.fast.cpu.places import CONVERTER, DESCRIPTION, STRIDE, as_source, as_target, other_buffer, place
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.device import Pass, RowProgram, register_type
from opgold.fast.tensor import Tensor
from opgold.spec.dtypes import F64, Array, DType

# Sums go in blocks, which keeps long ones accurate.
BLOCK = 4096

# Bound by `specialise`.
DECODE: Any = None
STEP: Any = None
START: Any = None
TAKE: Any = None
JOIN: Any = None
CLOSE: Any = None
KEEPS: Any = None
FINISH: Any = None


def _sweep(n: int, kept: Any, row: Any, statistic: Any, numbers: Any) -> None:
    previous, total = statistic[0], START()
    for first in range(0, n, BLOCK):
        part = START()
        for i in range(min(BLOCK, n - first)):
            x = STEP(DECODE(row[first + i]), previous)
            if KEEPS:
                kept[first + i] = x
            part = TAKE(part, x)
        total = JOIN(total, part)
    statistic[0] = CLOSE(total, previous, numbers[0], numbers[1])


def _finish(n: int, out: Any, row: Any, statistic: Any, a: Any, b: Any) -> None:
    value = statistic[0]
    for i in range(n):
        out[i] = FINISH(row[i], value, a, b, i)


def _sweeper(each: Pass, source: DType, keeps: bool) -> int:
    register = register_type(source)
    names = {name.upper(): function for name, function in fold_of(each, register)._asdict().items()}
    pointers = map(pointer_to, (register, storage_type(source), register, F64))
    return loop(_sweep, types.intp, *pointers, DECODE=decoder(source), KEEPS=keeps, **names)


@cache
def _loops(program: RowProgram, source: DType, weights: int) -> tuple[Array, int]:
    """Each pass's loop and whether it rewrites the row, and the finishing loop. The first pass reads `source`."""
    register, last, table = register_type(source), len(program.passes) - 1, []
    for i, each in enumerate(program.passes):
        own = register if i else source
        keeps = bool((each.step or own is not register) and (program.finish or i < last))
        table.append([_sweeper(each, own, keeps), keeps])
    passes = np.array(table)
    if not program.finish:
        return passes, 0
    return passes, loop(_finish, types.intp, *[pointer_to(register)] * 5, FINISH=finisher(program.finish, weights))


def _drive(start: int, stop: int, sizes: Any, out: Any, x: Any, passes: Any, finish: Any, numbers: Any) -> None:
    length, inner, width = sizes
    size = (length * width + 127) & -64 if finish[0] or x[CONVERTER] or passes[:, 1].any() else 0
    memory, statistic = scratch(64 + 2 * size)
    buffers = statistic + 64
    for item in range(start, stop):
        outer, column = divmod(item, inner)
        row, target = place(x, outer, 0, column), place(out, outer, 0, column)
        if x[CONVERTER] and length:
            call(x[CONVERTER], (length, buffers, row, x[STRIDE]))
            row = buffers
        for p in range(len(passes)):
            kept = other_buffer(buffers, size, row)
            call(passes[p, 0], (length, kept, row, statistic, numbers.ctypes.data))
            row = kept if passes[p, 1] else row
        if not finish[0]:
            call(out[CONVERTER], (1, statistic, target, 1))
            continue
        result = other_buffer(buffers, size, row) if out[CONVERTER] else target
        call(finish[0], (length, result, row, statistic, finish[1], finish[2]))
        if out[CONVERTER]:
            call(out[CONVERTER], (length, result, target, out[STRIDE]))
    memory[0] = 0  # numba frees an array after its last use.


@cache
def _driver() -> Any:
    triple, passes = types.UniTuple(types.int64, 3), types.int64[:, ::1]
    return kernel(_drive, types.intp, types.intp, triple, DESCRIPTION, DESCRIPTION, passes, triple, types.float64[::1])


def run(out: Tensor, program: RowProgram, x: Tensor, weights: Sequence[Tensor], numbers: Array) -> None:
    (outer, length, inner), register = x.shape, register_type(x.dtype)
    fused = x.size >= FUSED_FROM and x.strides[1] == 1
    passes, finish = _loops(program, x.dtype if fused else register, len(weights))
    tensors = (
        as_target(out, register, bool(finish)),
        (x.address, x.itemsize, 0, *x.strides) if fused else as_source(x, 1),
    )
    finishing = (finish, *(w.address for w in weights), 0, 0)[:3]
    sizes = length, inner, register.dtype.itemsize
    in_parallel(_driver(), outer * inner, x.size, sizes, *tensors, passes, finishing, numbers)
