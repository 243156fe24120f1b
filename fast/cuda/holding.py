"""The row skeleton for dense rows that fit in a team's registers. Each is read once, however many passes it takes."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from opgold.fast.cuda import access, teams
from opgold.fast.cuda.access import Access, below, chosen, clamped, first_of, stepped
from opgold.fast.cuda.machine import BLOCK, block_count, block_index, each, fold, helper, thread_index
from opgold.fast.cuda.runtime import Kernel, Runtime, kernel
from opgold.fast.cuda.teams import TURNS, fold_team, fold_vectors
from opgold.fast.device import Pass, RowProgram
from opgold.fast.tensor import Tensor
from opgold.spec.dtypes import DType

LARGEST_TEAM = 4 * BLOCK
SMALLEST_BLOCK = BLOCK // 2

# Bound by `specialise`.
READ: Any = None
PASSES: Any = None
DELIVER: Any = None


def _hold(sizes: Any, out: Any, x: Any, weights: Any, numbers: Any) -> None:
    rows, length, team_bits, rows_in_block = sizes
    lane, first = thread_index() & ((1 << team_bits) - 1), block_index() * rows_in_block
    while first < rows:
        row = first + (thread_index() >> team_bits)
        positions = each(stepped, lane, TURNS, 1 << team_bits)
        live, positions = each(below, positions, length if row < rows else 0), each(clamped, positions, length)
        values = READ(each(stepped, x[0] + min(row, rows - 1) * x[1], positions, access.VECTOR_BYTES), 0)
        values, statistic = PASSES(values, live, team_bits, numbers)
        DELIVER(out[0] + row * out[1], values, statistic, weights, positions, live, lane == 0 and row < rows)
        first += block_count() * rows_in_block


@cache
def _passes(passes: tuple[Pass, ...], register: DType) -> Any:
    if not passes:
        zero = register.dtype.type(0)
        return helper(lambda values, _, __, ___: (values, zero))
    run_earlier, last = _passes(passes[:-1], register), passes[-1]
    step, term, close = last.step or first_of, last.term or first_of, last.close or first_of
    function, start = teams.folding(last, register)

    @helper
    def run(values: Any, live: Any, team_bits: int, numbers: Any) -> Any:
        values, statistic = run_earlier(values, live, team_bits, numbers)
        values = each(step, values, statistic)
        total = fold(function, each(chosen, live, fold_vectors(function, each(term, values)), start))
        return values, each(close, fold_team(function, total, 0, team_bits)[0], statistic, numbers[0], numbers[1])

    return run


def _delivery(program: RowProgram, out: Access, register: DType, weight_count: int) -> Any:
    write, finish = access.writer(out, register), program.finish
    if finish is None:
        return helper(lambda target, _, statistic, __, ___, ____, leads: write((target,), 0, ((statistic,),), (leads,)))
    read_weights = teams.weight_reader(register, out.width, weight_count)

    @helper
    def deliver(target: int, values: Any, statistic: Any, weights: Any, positions: Any, live: Any, _: bool) -> None:
        for turn in range(len(TURNS)):  # All the weights at once would not fit in the registers.
            results = each(finish, (values[turn],), statistic, *read_weights(weights, (positions[turn],)))
            write((target + positions[turn] * access.VECTOR_BYTES,), 0, results, (live[turn],))

    return deliver


@cache
def _kernel(program: RowProgram, out: Access, x: Access, weight_count: int) -> Kernel:
    deliver = _delivery(program, out, x.register, weight_count)
    return kernel(
        _hold, LARGEST_TEAM, READ=access.reader(x), PASSES=_passes(program.passes, x.register), DELIVER=deliver
    )


def fits(x: Tensor, width: int) -> bool:
    return x.shape[2] == 1 and x.shape[1] <= width * len(TURNS) * LARGEST_TEAM


def run_held(
    runtime: Runtime, out: Tensor, program: RowProgram, x: Tensor, weights: Sequence[Tensor], numbers: Any, width: int
) -> None:
    """Rows are whole vectors of this width."""
    rows, length, source = x.shape[0], x.shape[1] // width, Access((x.dtype,), width)
    team_bits = teams.bits_for(-(-length // len(TURNS)))
    threads = max(1 << team_bits, SMALLEST_BLOCK)
    runtime.launch(
        _kernel(program, Access((out.dtype,), width if program.finish else 1), source, len(weights)),
        -(-rows // (threads >> team_bits)),
        threads,
        threads * source.register.dtype.itemsize,
        (rows, length, team_bits, threads >> team_bits),
        *((each.address, each.strides[0] * each.itemsize) for each in (out, x)),
        (*(w.address for w in weights), 0),
        numbers,
    )
