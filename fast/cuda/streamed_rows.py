"""The row skeleton for any layout and length. Each sweep reads the row again, and repeats the steps before it.

Vectors lie along a row, or across neighbouring rows. Where rows are too few to fill the GPU, each is split among
blocks: every sweep is then a launch that leaves partial totals, which later launches fold in a fixed order.
"""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

from opgold.fast.core.device import RowProgram, register_type
from opgold.fast.core.tensor import Tensor
from opgold.fast.cuda import access, register_rows, teams
from opgold.fast.cuda.access import CODES, Access
from opgold.fast.cuda.machine import BLOCK, SIDE, block_count, block_index, divided, helper, thread_index
from opgold.fast.cuda.runtime import Kernel, Runtime, kernel
from opgold.fast.cuda.streamed_loops import Variant, finisher, whole_row
from opgold.fast.cuda.streamed_statistics import statistics_finder, sweep_count
from opgold.fast.cuda.teams import TURNS, bits_for

BLOCKS_PER_PROCESSOR = 16  # Splitting aims for this many.

# Bound by `specialise`.
PASSES: Any = None
SWEEPS: Any = None
DELIVER: Any = None


def _sweep(sizes: Any, team: Any, plan: Any, out: Any, x: Any, weights: Any, numbers: Any) -> None:
    rows, inner, length, elements, segment, groups, items = sizes
    low, high, rows_in_block = team
    partials, splits, known, wanted = plan
    lane = (thread_index() & ((1 << high) - 1)) >> low
    member = (thread_index() >> high << low) + (thread_index() & ((1 << low) - 1))
    item = block_index()
    while item < items:
        split, group = divided(item, groups)
        row = group * rows_in_block + member
        live, row = row < rows, min(row, rows - 1)
        outer, column = divided(row, inner)
        span = split * segment + lane, min(length, (split + 1) * segment) if live else 0, 1 << (high - low), elements
        source = x[0] + outer * x[2] + column * x[4], x[1], x[3]
        target = out[0] + outer * out[2] + column * out[4], out[1], out[3]
        ledger = partials, rows, row, splits, split, known, wanted
        statistics = PASSES(source, span, (low, high, lane), ledger, numbers, live and lane == 0)
        if wanted == SWEEPS:
            DELIVER(target, source, span, statistics, weights, live and lane == 0)
        item += block_count()


def _delivery(program: RowProgram, variant: Variant, weight_count: int, kept: int) -> Any:
    """Without a `finish`, the last `kept` statistics are written."""
    if program.finish:
        finish = whole_row(partial(finisher, program, variant.out, weight_count), variant)
        return helper(lambda to, source, span, statistics, weights, _: finish(to, source, span, statistics, weights))
    write, first = access.writer(variant.out, variant.x.register), len(program.passes) + 1 - kept

    @helper
    def deliver(target: Any, _: Any, __: Any, statistics: Any, ___: Any, leads: bool) -> None:
        for place in range(kept):
            write((target[0] + place * target[2],), target[1], (statistics[first + place],), (leads,))

    return deliver


@cache
def _kernel(program: RowProgram, variant: Variant, weight_count: int, kept: int) -> Kernel:
    passes, deliver = statistics_finder(program.passes, variant), _delivery(program, variant, weight_count, kept)
    return kernel(_sweep, _largest_block(program), PASSES=passes, SWEEPS=sweep_count(program.passes), DELIVER=deliver)


def _largest_block(program: RowProgram) -> int:
    """Two passes at once need more registers."""
    return 2 * BLOCK if program.passes[-1].rebase else 4 * BLOCK


def _variant(out: Tensor, program: RowProgram, x: Tensor, weights: Sequence[Tensor]) -> Variant:
    width = access.vector_width(x.dtype)
    if access.repays_vectors((x.dtype, out.dtype), x.size) and width > 1:
        vectors, target = Access((x.dtype,), width), Access((out.dtype,), width)
        along = Variant(vectors, target if program.finish else target._replace(width=1))
        if _in_vectors([x, out] if program.finish else [x], 1, width) and _in_vectors(weights, 0, width):
            return along
        if _in_vectors([x, out], 2, width):
            return Variant(vectors, target, across=True)
        alike = (
            (x.dtype, x.strides) == (out.dtype, out.strides)
            and (x.address - out.address) % access.VECTOR_BYTES == 0
            and not weights
        )
        if x.strides[1] == 1 and x.shape[1] >= 4 * width and (alike or not program.finish):
            return along._replace(ragged=True)
    return Variant(access.family(x.dtype), access.family(out.dtype))


def _in_vectors(tensors: Sequence[Tensor], axis: int, width: int) -> bool:
    return all(x.shape[axis] % width == 0 and access.has_vectors(x, axis, width) for x in tensors)


def _layout(x: Tensor, along: int, across: int) -> tuple[int, ...]:
    outer, stride, inner = (stride * x.itemsize for stride in x.strides)
    return x.address, CODES[x.dtype], outer, stride * along, inner * across


def run_rows(
    runtime: Runtime,
    out: Tensor,
    program: RowProgram,
    x: Tensor,
    weights: Sequence[Tensor],
    parameter: float,
) -> None:
    variant, register = _variant(out, program, x, weights), register_type(x.dtype)
    along, across = (1, variant.x.width) if variant.across else (variant.x.width, 1)
    numbers, sweeps = teams.numbers_of(register, x.shape[1], parameter), sweep_count(program.passes)
    kept, rereads = 0 if program.finish else out.shape[1], sweeps > 1 or program.finish is not None
    repays_holding = program.finish or (len(program.passes) > 1 and kept == 1)
    if repays_holding and along > 1 and register_rows.fits(runtime, x, along, variant.ragged, rereads):
        register_rows.run_held(runtime, out, program, x, weights, numbers, along, variant.ragged)
        return
    length, inner = x.shape[1] // along, x.shape[2] // across
    rows = x.shape[0] * inner
    # Neighbouring threads take neighbouring rows, where those are nearer in memory than a row's own elements.
    low = min(bits_for(inner), bits_for(SIDE)) if abs(x.strides[2]) < abs(x.strides[1]) else 0
    # Large teams leave few rows in flight, so that the next pass finds them in the cache.
    high = min(low + bits_for(-(-length // (4 * len(TURNS)))), bits_for(_largest_block(program) if rereads else BLOCK))
    threads = max(BLOCK, 1 << high)
    rows_in_block = threads >> (high - low)
    groups, turn = -(-rows // rows_in_block), len(TURNS) << (high - low)
    room = runtime.processors * BLOCKS_PER_PROCESSOR * BLOCK // threads
    splits = max(1, min(room // groups if groups * 4 <= room else 1, length // (4 * turn)))
    segment = -(-length // (splits * turn)) * turn
    size = across * register.dtype.itemsize
    entry = len(program.passes) * size + 8  # A split's totals, and its count.
    _memory, partials = runtime.allocate(rows * splits * entry) if splits > 1 else (None, 0)
    for known, wanted in [(stage, stage) for stage in range(sweeps + 1)] if splits > 1 else [(0, sweeps)]:
        items = groups * (splits if wanted < sweeps or program.finish else 1)
        runtime.launch(
            _kernel(program, variant, len(weights), kept),
            items,
            threads,
            threads * max(size, 8),
            (rows, inner, length, x.shape[1], segment, groups, items),
            (low, high, rows_in_block),
            (partials, splits, known, wanted),
            _layout(out, along if program.finish else 1, across),
            _layout(x, along, across),
            (*(w.address for w in weights), 0),
            numbers,
        )
