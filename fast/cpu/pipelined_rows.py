"""Row programs on f32, f16 and bf16 tensors that are too large for the cache.

One loop runs the first pass on a row, the second on the row before, and the finish on the row before that. So reading,
arithmetic and writing overlap, where pass after pass they would take turns.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

from numba import types

from opgold.fast.core.arguments import storage_type
from opgold.fast.core.device import Pass, RowProgram, Scalar
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.compiling import kernel, loop, pointer_to
from opgold.fast.cpu.descriptors import DESCRIPTION, ITEMSIZE, as_stored, place
from opgold.fast.cpu.folds import finisher, fold_of, identity_of, unchanged
from opgold.fast.cpu.loops import decoder, encoder
from opgold.fast.cpu.machine import call, fence, pointers_do_not_overlap, prefetch, stream_line
from opgold.fast.cpu.mapping import scratch
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.scalar.arithmetic import add, maximum
from opgold.fast.scalar.primitives import on_stack, scalar
from opgold.spec.dtypes import BF16, F16, F32, F64, Array, DType

# Results bypass the cache, which pays only where they would not stay in it.
FEWEST_ELEMENTS = 1 << 20
# Shorter rows are mostly ragged ends, and longer ones do not stay in the cache between their stages.
SHORTEST, LONGEST = 512, 32768
LANES = 64  # Each pass keeps this many running totals, which LLVM holds in vector registers.
AHEAD = 32  # How many cache lines ahead to fetch. The hardware's own prefetcher falls behind a loop this busy.

# Bound by `specialise`.
LINE: Any = None  # Elements in a cache line.
DECODE: Any = None
DECODE_READY: Any = None
ENCODE: Any = None
TWO_PASSES: Any = None
IDENTITY_1: Any = None
TAKE_1: Any = None
CLOSE_1: Any = None
STEP_2: Any = None
IDENTITY_2: Any = None
TAKE_2: Any = None
CLOSE_2: Any = None
FINISH: Any = None


def _stages(
    n: int, head: int, out: Any, new: Any, old: Any, kept: Any, ready: Any, a: Any, b: Any, stats: Any, numbers: Any
) -> None:
    """`out[head]` starts a cache line."""
    pointers_do_not_overlap()
    of_old, of_ready = stats[0], stats[1]
    first, second, results = on_stack(of_old, LANES), on_stack(of_old, LANES), on_stack(new[0], LANES)
    for lane in range(LANES):
        first[lane], second[lane] = IDENTITY_1, IDENTITY_2

    def element(i: int, lane: int) -> Any:
        first[lane] = TAKE_1(first[lane], DECODE(new[i]))
        if TWO_PASSES:
            value = STEP_2(DECODE(old[i]), of_old)
            kept[i] = value
            second[lane] = TAKE_2(second[lane], value)
        return ENCODE(FINISH(DECODE_READY(ready[i]), of_ready, a, b, i))

    tail = n - (n - head) % LANES
    for lane in range(head):
        out[lane] = element(lane, lane)
    for start in range(head, tail, LANES):
        for lane in range(0, LANES, LINE):
            prefetch(new, start + lane + AHEAD * LINE)
        for lane in range(LANES):
            results[lane] = element(start + lane, lane)
        for lane in range(0, LANES, LINE):
            stream_line(out, start + lane, results, lane)
    for lane in range(n - tail):
        out[tail + lane] = element(tail + lane, lane)
    stats[0] = CLOSE_1(first, of_old, numbers[0], numbers[1])
    stats[1] = CLOSE_2(second, of_old, numbers[0], numbers[1]) if TWO_PASSES else stats[0]


def _drive(start: int, stop: int, length: int, lag: int, out: Any, x: Any, stages: Any, numbers: Any) -> None:
    size = (length * 4 + 127) & -64
    memory, statistics = scratch(64 + 3 * size)
    memory[:] = 0  # The first turns work on it, and a stray subnormal would be slow.
    kept, spare = statistics + 64, statistics + 64 + 2 * size
    for row in range(start, stop + lag):
        new, old = place(x, min(row, stop - 1), 0, 0), place(x, min(max(row - 1, start), stop - 1), 0, 0)
        target = place(out, row - lag, 0, 0)
        # Until a row is finished, results go to a spare buffer. It is aligned alike, so each sum has one order.
        result = target if row - lag >= start else spare + target % 64
        rows = result, new, old, kept + row % 2 * size, kept + (1 - row % 2) * size if lag == 2 else old
        call(
            stages[0],
            (length, -target % 64 // out[ITEMSIZE], *rows, stages[1], stages[2], statistics, numbers.ctypes.data),
        )
    fence()
    memory[0] = 0  # numba frees an array after its last use.


def _in_lanes(each: Pass) -> tuple[Any, Scalar, Scalar]:
    """A lane's first value, how it takes an element, and how the lanes become the statistic."""
    join, term = add if each.fold == "sum" else maximum, each.term or unchanged
    _, start, take, _, close_total = fold_of(each._replace(term=None), F32)

    @scalar
    def close(lanes: Any, statistic: Any, count: Any, parameter: Any) -> Any:
        total = start()
        for lane in range(LANES):
            total = take(total, lanes[lane])
        return close_total(total, statistic, count, parameter)

    return identity_of(each, F32), scalar(lambda total, x: join(total, term(x))), close


@cache
def _loop(program: RowProgram, weights: int, dtype: DType) -> int:
    first, second = program.passes[0], program.passes[-1]
    names = dict(zip(("IDENTITY_1", "TAKE_1", "CLOSE_1"), _in_lanes(first), strict=True))
    names |= zip(("IDENTITY_2", "TAKE_2", "CLOSE_2"), _in_lanes(second), strict=True)
    names |= {"STEP_2": second.step or unchanged, "FINISH": finisher(program.finish, weights)}
    two_passes, stored = len(program.passes) == 2, storage_type(dtype)
    names |= {"DECODE": decoder(dtype), "DECODE_READY": decoder(F32 if two_passes else dtype)}
    names |= {"ENCODE": encoder(F32, dtype), "LINE": 64 // stored.itemsize, "TWO_PASSES": two_passes}
    pointers = map(pointer_to, (stored, stored, stored, F32, F32 if two_passes else stored, F32, F32, F32, F64))
    return loop(_stages, types.intp, types.intp, *pointers, **names)


@cache
def _driver() -> Any:
    stages = types.UniTuple(types.int64, 3)
    return kernel(_drive, types.intp, types.intp, DESCRIPTION, DESCRIPTION, stages, types.float64[::1])


def suits(out: Tensor, program: RowProgram, x: Tensor) -> bool:
    _, length, inner = x.shape
    if x.size < FEWEST_ELEMENTS or not SHORTEST <= length <= LONGEST or inner > 1:
        return False
    # A softmax has no registers to spare for conversions.
    dtypes = (F32, F16, BF16) if program.passes[0].fold == "sum" else (F32,)
    is_plain = x.dtype is out.dtype and x.dtype in dtypes and x.strides[1] == out.strides[1] == 1
    return is_plain and bool(program.finish) and len(program.passes) <= 2


def run(out: Tensor, program: RowProgram, x: Tensor, weights: Sequence[Tensor], numbers: Array) -> None:
    (rows, length, _), tensors = x.shape, (as_stored(out), as_stored(x))
    stages = (_loop(program, len(weights), x.dtype), *(w.address for w in weights), 0, 0)[:3]
    in_parallel(_driver(), rows, x.size, length, len(program.passes), *tensors, stages, numbers)
