"""The loops of streamed_rows.py. A *stretch* runs one lane over its share of a row."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from opgold.fast.core.device import Pass, RowProgram
from opgold.fast.cuda import access, teams
from opgold.fast.cuda.access import Access, below, chosen, clamped, first_of, stepped
from opgold.fast.cuda.machine import each, fold, helper
from opgold.fast.cuda.teams import TURNS, fold_vectors
from opgold.fast.scalar.arithmetic import add


class Variant(NamedTuple):
    x: Access
    out: Access
    across: bool = False
    ragged: bool = False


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


def accumulator(passes: tuple[Pass, ...], across: bool, x: Access) -> Any:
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


def pair_accumulator(passes: tuple[Pass, ...], across: bool, grow: Any, x: Access) -> Any:
    """A stretch for two passes at once. It is given the numbers in place of statistics, and carries a tally."""
    (early, late), read, by_row = passes, _elements((), x), _unfolded if across else fold_vectors
    early_term, step, late_term = early.term or first_of, late.step or first_of, late.term or first_of
    (function, start), zero, width = (
        teams.folding(early, x.register),
        x.register.dtype.type(0),
        1 if across else x.width,
    )

    @helper
    def accumulate(_: Any, source: Any, span: Any, numbers: Any, tally: Any) -> Any:
        first, end, lanes = span[:3]
        while first < end:
            positions = each(stepped, first, TURNS, lanes)
            values, live = read(source, each(clamped, positions, end), numbers), each(below, positions, end)
            total = fold(function, each(chosen, live, by_row(function, each(early_term, values)), start))
            count, total, statistic, second = grow(tally, fold(add, each(chosen, live, width, 0)), total, numbers)
            terms = by_row(add, each(late_term, each(step, values, (statistic,))))
            tally = count, total, statistic, each(add, second, fold(add, each(chosen, live, terms, zero)))
            first += lanes * len(TURNS)
        return tally

    return accumulate


def finisher(program: RowProgram, out: Access, weight_count: int, x: Access) -> Any:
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


def whole_row(stretch_for: Callable[[Access], Any], variant: Variant) -> Any:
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
