"""The row skeleton for any layout and length. Each pass reads the row again, and repeats the steps before it.

Vectors lie along a row, or across neighbouring rows. Where rows are too few to fill the GPU, each is split among
blocks: every pass is then a launch that leaves partial totals, which later launches fold in a fixed order.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial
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
    across: bool = False
    ragged: bool = False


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


def _accumulator(passes: tuple[Pass, ...], across: bool, x: Access) -> Any:
    """A stretch that folds the last pass's terms into the total."""
    elements, term, by_row = _elements(passes, x), passes[-1].term or first_of, _unfolded if across else fold_vectors
    function, start = teams.folding(passes[-1], x.register)

    @helper
    def accumulate(_: Any, source: Any, span: Any, statistics: Any, total: Any) -> Any:
        first, end, lanes = span[:3]
        while first < end:
            positions = each(stepped, first, TURNS, lanes)
            terms = by_row(function, each(term, elements(source, each(clamped, positions, end), statistics)))
            total = each(function, total, fold(function, each(chosen, each(below, positions, end), terms, start)))
            first += lanes * len(TURNS)
        return total

    return accumulate


@helper
def _unfolded(_: Any, vectors: Any) -> Any:
    return vectors


def _finisher(program: RowProgram, out: Access, weight_count: int, x: Access) -> Any:
    """A stretch that writes the result. It carries the weights."""
    write, finish, last = access.writer(out._replace(width=x.width), x.register), program.finish, len(program.passes)
    elements, read_weights = _elements(program.passes, x), teams.weight_reader(x.register, x.width, weight_count)

    @helper
    def run(target: Any, source: Any, span: Any, statistics: Any, weights: Any) -> Any:
        first, end, lanes = span[:3]
        while first < end:
            positions = each(stepped, first, TURNS, lanes)
            live, positions = each(below, positions, end), each(clamped, positions, end)
            values = elements(source, positions, statistics)
            results = each(finish, values, (statistics[last],), *read_weights(weights, positions))
            write(each(stepped, target[0], positions, target[2]), target[1], results, live)
            first += lanes * len(TURNS)
        return weights

    return run


def _whole_row(stretch_for: Callable[[Access], Any], variant: _Variant) -> Any:
    """A stretch is `(target, source, span, statistics, carried)`, and gives what it carries on to the next.

    A ragged row has three: its aligned vectors, and the single elements before and after them.
    """
    vectors = stretch_for(variant.x)
    if not variant.ragged:
        return vectors
    singles, width = stretch_for(variant.x._replace(width=1)), variant.x.width
    size = variant.x.dtypes[0].dtype.itemsize

    @helper
    def run(target: Any, source: Any, span: Any, statistics: Any, carried: Any) -> Any:
        first, end, lanes, length = span
        head = (-source[0] & (width * size - 1)) // size
        count = (length - head) // width
        body = (target[0] + head * size, 0, width * size), (source[0] + head * size, 0, width * size)
        carried = vectors(body[0], body[1], (first, min(end, count), lanes), statistics, carried)
        for start, stop in ((0, head), (head + count * width, length)):
            edge = start + first, stop if end else 0, lanes  # Later splits begin past the edges.
            carried = singles((target[0], 0, size), (source[0], 0, size), edge, statistics, carried)
        return carried

    return run


@cache
def _passes(passes: tuple[Pass, ...], variant: _Variant) -> Any:
    """It gives a zero and then each pass's statistic, as vectors over the thread's rows."""
    register, width = variant.x.register, variant.x.width if variant.across else 1
    if not passes:
        nothing = (access.zeros(register, width),)
        return helper(lambda _, __, ___, ____, _____, ______: nothing)
    run_earlier, place, close = _passes(passes[:-1], variant), len(passes) - 1, passes[-1].close or first_of
    accumulate = _whole_row(partial(_accumulator, passes, variant.across), variant)
    function, start = teams.folding(passes[-1], register)
    starts = (start,) * width

    @helper
    def run(source: Any, span: Any, team: Any, ledger: Any, numbers: Any, leads: bool) -> Any:
        statistics = run_earlier(source, span, team, ledger, numbers, leads)
        (low, high, lane), (partials, rows, row, splits, split, known, wanted) = team, ledger
        total, size = starts, size_of(starts)
        own = partials + (place * rows + row) * splits * size
        while place < known and lane < splits:
            total = each(function, total, load((own + lane * size,), starts)[0])
            lane += span[2]
        if known <= place <= wanted:
            total = accumulate(source, source, span, statistics, total)
        total = fold_team(function, total, low, high)
        store((own + split * size,), (total,), (leads and place == wanted,))
        return statistics + (each(close, total, statistics[-1], numbers[0], numbers[1]),)  # noqa: RUF005

    return run


def _delivery(program: RowProgram, variant: _Variant, weight_count: int) -> Any:
    if program.finish:
        finish = _whole_row(partial(_finisher, program, variant.out, weight_count), variant)
        return helper(lambda to, source, span, statistics, weights, _: finish(to, source, span, statistics, weights))
    write, last = access.writer(variant.out, variant.x.register), len(program.passes)
    return helper(lambda to, _, __, statistics, ___, leads: write((to[0],), to[1], (statistics[last],), (leads,)))


@cache
def _kernel(program: RowProgram, variant: _Variant, weight_count: int) -> Kernel:
    passes = _passes(program.passes, variant)
    return kernel(_sweep, 4 * BLOCK, PASSES=passes, DELIVER=_delivery(program, variant, weight_count))


def _variant(out: Tensor, program: RowProgram, x: Tensor, weights: Sequence[Tensor]) -> _Variant:
    width = access.vector_width(x.dtype)
    if access.repays_vectors((x.dtype, out.dtype), x.size) and width > 1:
        vectors, target = Access((x.dtype,), width), Access((out.dtype,), width)
        along = _Variant(vectors, target if program.finish else target._replace(width=1))
        if _in_vectors([x, out] if program.finish else [x], 1, width) and _in_vectors(weights, 0, width):
            return along
        if _in_vectors([x, out], 2, width):
            return _Variant(vectors, target, across=True)
        alike = (
            (x.dtype, x.strides) == (out.dtype, out.strides)
            and (x.address - out.address) % access.VECTOR_BYTES == 0
            and not weights
        )
        if x.strides[1] == 1 and x.shape[1] >= 4 * width and (alike or not program.finish):
            return along._replace(ragged=True)
    return _Variant(access.family(x.dtype), access.family(out.dtype))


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
    numbers, passes = teams.numbers_of(register, x.shape[1], parameter), len(program.passes)
    rereads = passes > 1 or program.finish is not None
    if rereads and along > 1 and not variant.ragged and holding.fits(x, along):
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
            (rows, inner, length, x.shape[1], segment, groups, items),
            (low, high, rows_in_block),
            (partials, splits, known, wanted),
            *(_layout(each, along, across) for each in (out, x)),
            (*(w.address for w in weights), 0),
            numbers,
        )
