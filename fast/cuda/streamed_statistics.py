"""The statistics of a row, for streamed_rows.py: a sweep for each pass, or one for two if the second is rebased.

A row that is split among blocks leaves their partial totals in a *ledger*. Those of the first `known` sweeps are there
already, and a launch adds those of sweep `wanted`.
"""

from functools import cache, partial
from typing import Any

from opgold.fast.core.device import Pass
from opgold.fast.cuda import access, teams
from opgold.fast.cuda.access import chosen, first_of
from opgold.fast.cuda.machine import each, helper, load, size_of, store
from opgold.fast.cuda.streamed_loops import Variant, accumulator, pair_accumulator, whole_row
from opgold.fast.cuda.teams import fold_team
from opgold.fast.scalar.arithmetic import add
from opgold.fast.scalar.primitives import like, scalar
from opgold.spec.dtypes import I64

COUNT = access.zeros(I64, 1)
_as_number = scalar(lambda count, example: like(example, count))


def sweep_count(passes: tuple[Pass, ...]) -> int:
    return 1 if passes[-1].rebase else len(passes)


def statistics_finder(passes: tuple[Pass, ...], variant: Variant) -> Any:
    """It gives a zero and then each pass's statistic, as vectors over the thread's rows."""
    return (_in_one_sweep if passes[-1].rebase else _one_by_one)(passes, variant)


@cache
def _one_by_one(passes: tuple[Pass, ...], variant: Variant) -> Any:
    register, width = variant.x.register, variant.x.width if variant.across else 1
    if not passes:
        nothing = (access.zeros(register, width),)
        return helper(lambda _, __, ___, ____, _____, ______: nothing)
    run_earlier, place, close = _one_by_one(passes[:-1], variant), len(passes) - 1, passes[-1].close or first_of
    accumulate = whole_row(partial(accumulator, passes, variant.across), variant)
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


@cache
def _in_one_sweep(passes: tuple[Pass, ...], variant: Variant) -> Any:
    """A *tally* of some elements is their count, their first total, its statistic, and the second total under that."""
    (early, late), register, width = passes, variant.x.register, variant.x.width if variant.across else 1
    close_early, close_late, rebase = early.close or first_of, late.close or first_of, late.rebase
    (function, start), zeros = teams.folding(early, register), access.zeros(register, width)
    starts = (start,) * width

    @helper
    def closed(total: Any, count: int, numbers: Any) -> Any:
        return each(close_early, total, zeros, each(_as_number, count, numbers[0]), numbers[1])

    @helper
    def rebased(tally: Any, statistic: Any, numbers: Any) -> Any:
        count, _, own, second = tally
        return each(chosen, count > 0, each(rebase, second, own, statistic, each(_as_number, count, numbers[0])), zeros)

    @helper
    def grow(tally: Any, count: int, total: Any, numbers: Any) -> Any:
        """Take in more elements, apart from their second terms."""
        count, total = tally[0] + count, each(function, tally[1], total)
        statistic = closed(total, count, numbers)
        return count, total, statistic, rebased(tally, statistic, numbers)

    accumulate = whole_row(partial(pair_accumulator, passes, variant.across, grow), variant)

    @helper
    def run(source: Any, span: Any, team: Any, ledger: Any, numbers: Any, leads: bool) -> Any:
        (low, high, lane), (partials, rows, row, splits, split, known, wanted) = team, ledger
        tally, size = (COUNT[0], starts, zeros, zeros), size_of(zeros)
        totals, counts = partials + row * splits * 2 * size, partials + (rows * 2 * size + row * 8) * splits
        while known and lane < splits:
            total, second = load((totals + 2 * lane * size, totals + (2 * lane + 1) * size), zeros)
            count = load((counts + lane * 8,), COUNT)[0][0]
            part = count, total, closed(total, count, numbers), second
            count, total, statistic, second = grow(tally, count, total, numbers)
            tally = count, total, statistic, each(add, second, rebased(part, statistic, numbers))
            lane += span[2]
        if not known:
            tally = accumulate(source, source, span, numbers, tally)
        count, total = fold_team(add, (tally[0],), low, high), fold_team(function, tally[1], low, high)
        statistic = closed(total, count[0], numbers)
        second, keeps = fold_team(add, rebased(tally, statistic, numbers), low, high), (leads and wanted == 0,)
        store((totals + 2 * split * size, totals + (2 * split + 1) * size), (total, second), keeps)
        store((counts + split * 8,), (count,), keeps)
        return zeros, statistic, each(close_late, second, statistic, numbers[0], numbers[1])

    return run
