"""The row skeleton for any layout and length. Each pass reads the row again, and repeats the steps before it.

Vectors lie along a row, or across neighbouring rows. Where rows are too few to fill the GPU, each is split among
blocks: every pass is then a launch that leaves partial totals, which later launches fold in a fixed order.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from opgold.fast.cuda import access, holding, teams
from opgold.fast.cuda.access import CODES, Access, below, chosen, clamped, first_of, stepped
from opgold.fast.cuda.machine import (
    BLOCK,
    SIDE,
    block_count,
    block_index,
    divided,
    each,
    fold,
    helper,
    load,
    size_of,
    store,
    thread_index,
)
from opgold.fast.cuda.runtime import Kernel, Runtime, kernel
from opgold.fast.cuda.teams import TURNS, bits_for, fold_team, fold_vectors
from opgold.fast.device import Pass, RowProgram, register_type
from opgold.fast.tensor import Tensor

BLOCKS_PER_PROCESSOR = 16  # Splitting aims for this many.

# Bound by `specialise`.
PASSES: Any = None
DELIVER: Any = None


class _Variant(NamedTuple):
    x: Access
    out: Access
    across: bool


def _sweep(sizes: Any, team: Any, plan: Any, out: Any, x: Any, weights: Any, numbers: Any) -> None:
    rows, inner, length, segment, groups, items = sizes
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
        span = split * segment + lane, min(length, (split + 1) * segment) if live else 0, 1 << (high - low)
        source = x[0] + outer * x[2] + column * x[4], x[1], x[3]
        target = out[0] + outer * out[2] + column * out[4], out[1], out[3]
        ledger = partials, rows, row, splits, split, known, wanted
        statistics = PASSES(source, span, (low, high, lane), ledger, numbers, live and lane == 0)
        if wanted == len(statistics) - 1:
            DELIVER(target, source, span, statistics, weights, live and lane == 0)
        item += block_count()


@cache
def _elements(passes: tuple[Pass, ...], x: Access) -> Any:
    """`(source, positions, statistics)` gives elements as they are after these passes' steps."""
    if not passes:
        read = access.reader(x)
        return helper(lambda source, positions, _: read(each(stepped, source[0], positions, source[2]), source[1]))
    earlier, step, place = _elements(passes[:-1], x), passes[-1].step, len(passes) - 1
    if step is None:
        return earlier
    return helper(lambda source, at, statistics: each(step, earlier(source, at, statistics), (statistics[place],)))


@cache
def _passes(passes: tuple[Pass, ...], x: Access, across: bool) -> Any:
    """It gives a zero and then each pass's statistic, as vectors over the thread's rows."""
    width = x.width if across else 1
    if not passes:
        nothing = (access.zeros(x.register, width),)
        return helper(lambda _, __, ___, ____, _____, ______: nothing)
    run_earlier, elements, place = _passes(passes[:-1], x, across), _elements(passes, x), len(passes) - 1
    term, close = passes[-1].term or first_of, passes[-1].close or first_of
    function, start = teams.folding(passes[-1], x.register)
    starts, by_row = (start,) * width, _unfolded if across else fold_vectors

    @helper
    def run(source: Any, span: Any, team: Any, ledger: Any, numbers: Any, leads: bool) -> Any:
        statistics = run_earlier(source, span, team, ledger, numbers, leads)
        (first, end, lanes), (low, high, lane) = span, team
        partials, rows, row, splits, split, known, wanted = ledger
        total, size = starts, size_of(starts)
        own = partials + (place * rows + row) * splits * size
        while place < known and lane < splits:
            total = each(function, total, load((own + lane * size,), starts)[0])
            lane += lanes
        while known <= place <= wanted and first < end:
            positions = each(stepped, first, TURNS, lanes)
            terms = by_row(function, each(term, elements(source, each(clamped, positions, end), statistics)))
            total = each(function, total, fold(function, each(chosen, each(below, positions, end), terms, start)))
            first += lanes * len(TURNS)
        total = fold_team(function, total, low, high)
        store((own + split * size,), (total,), (leads and place == wanted,))
        return statistics + (each(close, total, numbers[0], numbers[1]),)  # noqa: RUF005

    return run


@helper
def _unfolded(_: Any, vectors: Any) -> Any:
    return vectors


def _delivery(program: RowProgram, variant: _Variant, weight_count: int) -> Any:
    write, finish, last = access.writer(variant.out, variant.x.register), program.finish, len(program.passes)
    if finish is None:
        return helper(lambda to, _, __, statistics, ___, leads: write((to[0],), to[1], (statistics[last],), (leads,)))
    elements = _elements(program.passes, variant.x)
    read_weights = teams.weight_reader(variant.x.register, variant.x.width, weight_count)

    @helper
    def deliver(target: Any, source: Any, span: Any, statistics: Any, weights: Any, _: bool) -> None:
        first, end, lanes = span
        while first < end:
            positions = each(stepped, first, TURNS, lanes)
            live, positions = each(below, positions, end), each(clamped, positions, end)
            values = elements(source, positions, statistics)
            results = each(finish, values, (statistics[last],), *read_weights(weights, positions))
            write(each(stepped, target[0], positions, target[2]), target[1], results, live)
            first += lanes * len(TURNS)

    return deliver


@cache
def _kernel(program: RowProgram, variant: _Variant, weight_count: int) -> Kernel:
    passes = _passes(program.passes, variant.x, variant.across)
    return kernel(_sweep, 4 * BLOCK, PASSES=passes, DELIVER=_delivery(program, variant, weight_count))


def _variant(out: Tensor, program: RowProgram, x: Tensor, weights: Sequence[Tensor]) -> _Variant:
    width = access.vector_width(x.dtype)
    if access.repays_vectors((x.dtype, out.dtype), x.size) and width > 1:
        for axis in (1, 2):
            moves_out = axis == 2 or program.finish
            dense = all(access.has_vectors(each, axis, width) for each in ((x, out) if moves_out else (x,)))
            if dense and x.shape[axis] % width == 0 and all(access.has_vectors(w, 0, width) for w in weights):
                return _Variant(Access((x.dtype,), width), Access((out.dtype,), width if moves_out else 1), axis == 2)
    return _Variant(access.family(x.dtype), access.family(out.dtype), False)


def _layout(x: Tensor, along: int, across: int) -> tuple[int, ...]:
    outer, stride, inner = (stride * x.itemsize for stride in x.strides)
    return x.address, CODES[x.dtype], outer, stride * along, inner * across


def run_rows(
    runtime: Runtime,
    out: Tensor,
    program: RowProgram,
    x: Tensor,
    weights: Sequence[Tensor],
    count: int,
    parameter: float,
) -> None:
    variant, register = _variant(out, program, x, weights), register_type(x.dtype)
    along, across = (1, variant.x.width) if variant.across else (variant.x.width, 1)
    numbers, passes = teams.numbers_of(register, count, parameter), len(program.passes)
    rereads = passes > 1 or program.finish is not None
    if rereads and along > 1 and holding.fits(x, along):
        holding.run_held(runtime, out, program, x, weights, numbers, along)
        return
    length, inner = x.shape[1] // along, x.shape[2] // across
    rows = x.shape[0] * inner
    # Neighbouring threads take neighbouring rows, where those are nearer in memory than a row's own elements.
    low = min(bits_for(inner), bits_for(SIDE)) if abs(x.strides[2]) < abs(x.strides[1]) else 0
    # Large teams leave few rows in flight, so that the next pass finds them in the cache.
    high = min(low + bits_for(-(-length // (4 * len(TURNS)))), bits_for(4 * BLOCK if rereads else BLOCK))
    threads = max(BLOCK, 1 << high)
    rows_in_block = threads >> (high - low)
    groups, turn = -(-rows // rows_in_block), len(TURNS) << (high - low)
    room = runtime.processors * BLOCKS_PER_PROCESSOR * BLOCK // threads
    splits = max(1, min(room // groups if groups * 4 <= room else 1, length // (4 * turn)))
    segment = -(-length // (splits * turn)) * turn
    size = across * register.dtype.itemsize
    _memory, partials = runtime.allocate(passes * rows * splits * size) if splits > 1 else (None, 0)
    for known, wanted in [(stage, stage) for stage in range(passes + 1)] if splits > 1 else [(0, passes)]:
        items = groups * (splits if wanted < passes or program.finish else 1)
        runtime.launch(
            _kernel(program, variant, len(weights)),
            items,
            threads,
            threads * size,
            (rows, inner, length, segment, groups, items),
            (low, high, rows_in_block),
            (partials, splits, known, wanted),
            *(_layout(each, along, across) for each in (out, x)),
            (*(w.address for w in weights), 0),
            numbers,
        )
