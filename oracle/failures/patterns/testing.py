"""Put each clause of a pattern to the test, on fresh cases on both sides of its boundary.

A clause stands if fresh cases inside it fail, and if cases that differ from those only in breaking it pass. One that
fails outside is a counterexample. It joins the failures, which then suggest another clause.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import count, cycle, islice
from typing import Protocol

import numpy as np

from opgold.oracle.cases.case import Case, build
from opgold.oracle.cases.data.draws import Draws
from opgold.oracle.cases.data.patterns import SALTED
from opgold.oracle.failures.patterns.clauses import (
    LEAST_RULED_OUT,
    MOST_CLAUSES,
    STEPS,
    Clause,
    Seen,
    Table,
    in_order,
    step_short_of,
    step_value,
)
from opgold.oracle.failures.patterns.contents import ANY_INPUT, REACHES, REPEATED, Holding
from opgold.oracle.failures.patterns.crossing import Crossings, most_telling
from opgold.oracle.failures.patterns.features import LONGER, OF_LAYOUTS
from opgold.spec.dtypes import DTYPES

MOST_ROUNDS = 16
MOST_REFUTATIONS = 4  # Of the clauses of one kind on one subject.
MOST_BASES = 3
MOST_RIVALS = 40
SCATTERED = 10
WANDERING = 10
FRESH_SEEDS = 1 << 30  # No run's cases have seeds from here on, by any likely choice.
# Where a fresh case inside a bound does not always fail, so many more must pass outside it.
DOUBTFUL_REPEATS = 16


class Prober(Protocol):
    @property
    def is_spent(self) -> bool: ...

    def fails(self, case: Case) -> bool | None:
        """Whether it fails for the cause at hand. None if it could not be run or judged."""


class _RefutedError(Exception):
    """A case failed outside the clause. Another clause of its kind may still stand."""


class _HopelessError(Exception):
    """No clause of this kind can be shown."""


def _require(is_shown: object) -> None:
    if not is_shown:
        raise _HopelessError


class _Inquiry:
    def __init__(self, failing: Sequence[Seen], others: Table, crossings: Crossings, prober: Prober) -> None:
        self.failing, self._others, self._crossings, self._prober = list(failing), others, crossings, prober
        self._seeds = count(FRESH_SEEDS)
        self.standing: list[Clause] = []
        self._rivals: list[tuple[Clause, int]] = []
        self._carried: list[tuple[Holding, float]] = []
        self._passed: list[Seen] = []  # Outside the latest clause.
        self._refutations = Counter[tuple[str, str]]()

    def _fresh(self, seen: Seen, data: str | None = None) -> Case:
        """New data, with those values put in that the failures seem to need."""
        case = build(replace(seen.recipe, seed=next(self._seeds), data=data or seen.recipe.data))
        for holding, measure in self._carried:
            case = holding.planted(case, measure)
        return case

    def _fails(self, case: Case) -> bool | None:
        if (fails := self._prober.fails(case)) and (call := case.recipe.outline()):
            self.failing.append(replace(Seen.of(case.recipe, call, case), case=case))
        return fails

    def _passing(self, cases: Iterable[Case]) -> int:
        """Of cases outside the clause."""
        passed = 0
        for case in cases:
            if fails := self._fails(case):
                raise _RefutedError
            passed += fails is not None
        return passed

    def _bases(self, clause: Clause) -> list[Seen]:
        """Failing cases to start from: the nearest to the boundary, and then small ones that are unlike it."""
        side = {"above": 1, "at most": -1}.get(clause.test, 0)
        small = sorted(self.failing, key=lambda seen: seen.recipe.elements)
        bases = [min(small, key=lambda seen: side and side * seen.numbers[clause.subject])]

        def traits(seen: Seen) -> set[object]:
            recipe = seen.recipe
            shapes = [(slot.param, slot.layout, tuple(min(n, 2) for n in slot.shape)) for slot in recipe.slots]
            return {recipe.data, *shapes, *map(repr, recipe.attrs.items())}

        pool = {seen: traits(seen) for seen in small[: max(len(small) // 2, 2 * MOST_BASES)] if seen is not bases[0]}
        known = traits(bases[0])
        while pool and len(bases) < MOST_BASES:
            bases.append(max(pool, key=lambda seen: len(pool[seen] - known)))
            known |= pool.pop(bases[-1])
        return bases

    def _share_inside(self, bases: Sequence[Seen]) -> float:
        """Of fresh cases like these, that fail."""
        outcomes = [bool(self._fails(self._fresh(base))) for base in islice(cycle(bases), 3)]
        if not all(outcomes):
            outcomes += [bool(self._fails(self._fresh(base))) for base in islice(cycle(bases), 3)]
        return sum(outcomes) / len(outcomes)

    def _outside(self, clause: Clause, candidates: Iterable[Seen], most: int) -> list[Seen]:
        kept = [each for each in self.standing if not each.holding]
        crossed = (each for each in candidates if not clause.holds(each) and all(own.holds(each) for own in kept))
        return most_telling(list(dict.fromkeys(crossed)), self._rivals, most)

    def _at_size(self, clause: Clause, bases: Sequence[Seen], size: int, most: int, subject: str = "") -> list[Seen]:
        """If more than one is wanted, some also differ in another length."""
        subject, candidates = subject or clause.subject, []
        for base in bases if size > 0 else ():
            candidates += (near := self._crossings.towards(base, subject, size))
            for crossed in self._outside(clause, near, most > 1 and base is bases[0]):
                candidates += self._crossings.made_up_for(crossed, base, subject)
        return self._outside(clause, candidates, most)

    def _around(self, clause: Clause, bases: Sequence[Seen], most: int) -> list[Seen]:
        return self._outside(clause, (each for base in bases for each in self._crossings.neighbours(base)), most)

    def _close_in(self, clause: Clause, passing: int) -> None:
        """Bisect between the latest counterexample and a size that passes, so that the next bound is near the truth."""
        while abs((size := self.failing[-1].sizes.get(clause.subject, passing)) - passing) > 1:
            middle = (size + passing) // 2
            beyond = clause._replace(bound=size - (clause.test == "above"))
            found = self._at_size(beyond, self.failing[-1:], middle, 1)
            if not (found and self._fails(self._fresh(found[0]))):
                passing = middle

    def _fails_further_in(self, clause: Clause, base: Seen) -> bool:
        """A bound must be the edge of a region of failures, and not just the last of some scattered ones."""
        size = base.sizes[clause.subject]
        sizes = (
            [size + 1, size + 2, size + 8, size + 64, 2 * size]
            if clause.test == "above"
            else [size - 1, size - 2, size - 8, size - 64, size // 2]
        )
        moved = (
            [each for each in self._crossings.towards(base, clause.subject, own) if clause.holds(each)]
            for own in sizes
            if own > 0
        )
        inside = [each for own in moved for each in most_telling(own, self._rivals, 1)]
        failing = (each for each in inside if self._fails(self._fresh(each)))
        wanted = min(len(inside) // 2, 2)
        return len(list(islice(failing, wanted))) == wanted

    def _bound(self, clause: Clause, bases: list[Seen]) -> Clause:
        """It may come back weaker: its bound is the nearest size that was seen to pass."""
        share, bound, is_lower = self._share_inside(bases[:1]), int(clause.bound), clause.test == "above"
        _require(share >= 1 / 3)
        if is_lower:  # Some keep the remainder of the nearest failure, in case the fault comes and goes with that.
            far, near = [bound // 8, (bound + 1) % 64, bound // 2, bound - 7], [bound - 1, bound]
        else:
            far, near = [bound + 1024, 4 * bound + 3, bound + 64, 2 * bound + 1, bound + 8], [bound + 2, bound + 1]
        # A fault that comes and goes with the size may pass a few by luck. Each refutation makes that likelier.
        draws, tries = Draws(str(clause)), (4 + 8 * self._refutations[clause[:2]],)
        far += (
            (draws.integers(1, bound, tries) if is_lower else bound + draws.integers(1, bound + 40, tries)).tolist()
            if bound
            else []
        )
        at_edge = 4 if is_lower else 16  # An upper bound often stands in for a comparison with another length.
        passed = self._passed = []
        for size in sorted({*far, *near}, reverse=not is_lower) if "rank" not in clause.subject else ():
            chosen = self._at_size(clause, bases, size, at_edge if size == near[-1] else 2 if size == far[2] else 1)
            if size == near[-1]:  # The bound may shift with another length, and reach furthest where that is least.
                least = min(self.failing, key=lambda seen: seen.recipe.elements)
                chosen += self._at_size(clause, [least], size, 1)
            for seen in chosen:
                if fails := self._fails(self._fresh(seen)):
                    _require(passed or is_lower)
                    self._close_in(clause, passed[-1].sizes[clause.subject] if passed else 0)
                    raise _RefutedError
                passed += [seen] * (fails is not None and clause.subject in seen.sizes)
        for seen in self._around(clause, bases, 3):
            passed += [seen] * (self._passing([self._fresh(seen)]) and clause.subject in seen.sizes)
        _require(passed and self._fails_further_in(clause, bases[0]))
        nearest = (max if is_lower else min)(seen.sizes[clause.subject] for seen in passed)
        at_bound = cycle(seen for seen in passed if seen.sizes[clause.subject] == nearest)
        sorts = cycle(dict.fromkeys(seen.recipe.data for seen in self.failing))
        repeats = 3 if share == 1 else DOUBTFUL_REPEATS
        _require(self._passing(self._fresh(next(at_bound), next(sorts)) for _ in range(repeats)))
        _require(nearest or "rank" in clause.subject)
        # A path for short lengths ends at a round one. Any other end comes of a sum or a ratio of lengths.
        _require(is_lower or nearest <= 17 or nearest % 32 < 2)
        return clause._replace(bound=nearest if is_lower else nearest - 1)

    def _crossed(self, clause: Clause, bases: list[Seen]) -> Iterator[Seen]:
        """For a clause that is neither a bound nor on values."""
        size, block = bases[0].sizes.get(clause.subject, 0), int(clause.bound)
        if clause.test == "no multiple":
            for times in (1, 2, 3, 4):
                yield from self._at_size(clause, bases, (size // block + times) * block, 1 + (times < 3))
            for larger in (2 * block, 8 * block) * (block < 64):
                yield from self._at_size(clause, bases, (size // larger + 1) * larger, 1)
        elif clause.test == "multiple":
            for more in sorted({block // 2, 1, block - 1, block + block // 2}):
                yield from self._at_size(clause, bases, size + more, 2)
        elif LONGER in clause.subject:
            long, short = clause.subject.split(LONGER)
            for base in bases:
                for moved, size in (
                    (long, base.sizes[short]),
                    (short, base.sizes[long]),
                    (short, 2 * base.sizes[long] + 1),
                ):
                    yield from self._at_size(clause, [base], size, 1, moved)
        for base in bases:
            yield from self._around(clause, [base], 5 if clause.test == "fact" else 1)

    def _fact(self, clause: Clause, bases: list[Seen]) -> Clause:
        """Cases outside count only beside a case that fails on fresh data too."""
        _require(bases := [base for base in bases if any(self._fails(self._fresh(base)) for _ in range(2))])
        _require(crossed := list(self._crossed(clause, bases)))
        # A case that lacks the clause's tensor or axis shows only that those are needed.
        subject = clause.subject.replace(" is contiguous", " is not contiguous")
        _require(clause[:2] == (subject, "fact") or any(subject in seen.numbers for seen in crossed))
        self._passed = crossed
        _require(self._passing(map(self._fresh, islice(cycle(crossed), max(len(crossed), 4)))) >= 2)
        return clause

    def _with_other_data(self, bases: Sequence[Seen]) -> Iterator[Case]:
        """The run's other patterns of data may reach the fault by other values."""
        sorts = self._sorts_of_data()[:16]
        return (self._fresh(base, data) for data, base in zip(sorts, cycle(bases), strict=False))

    def _roomy(self, bases: list[Seen]) -> list[Seen]:
        """With a failing case that has room for many values."""
        return [*bases, min(self.failing, key=lambda seen: abs(np.log((seen.recipe.elements + 1) / 2048)))]

    def _special(self, clause: Clause, holding: Holding, bases: list[Seen]) -> Clause:
        inside = [case for case in map(self._fresh, islice(cycle(bases), 4)) if self._fails(case)]
        _require(len(inside) >= 2)
        recipe, dtype = bases[0].recipe, DTYPES[bases[0].recipe.dtype].real
        values = [1.0, -1.5, 0.0, -0.0, 3.0]
        if dtype.inexact:
            values += [dtype.largest, -dtype.largest, dtype.smallest, -dtype.smallest, 2 * dtype.smallest_normal]
            values += [np.inf, -np.inf, np.nan] * (not recipe.finite)
        values = values[:4] if holding.sort == REPEATED else values
        crossed = [holding.replaced(case, value) for value, case in zip(values, cycle(inside), strict=False)]
        crossed += map(holding.negated, inside)  # One value in every place may hide a fault by itself.
        crossed += [
            holding.replaced(case, -1.5 if "positive" in holding.sort else 1.0)
            for case in self._with_other_data(self._roomy(bases))
        ]
        _require(self._passing(case for case in crossed if not holding.is_in(case)) >= 3)
        return clause

    def _sharp_step(self, holding: Holding, case: Case) -> int | None:
        """The bound up to which a failing case passes once it is clamped there, if it always fails just past it."""
        sign = REACHES[holding.sort].sign

        def fails(step: int) -> bool | None:
            return self._fails(holding._replace(bound=sign * step_value(step)).clamped(case))

        passing, failing = -STEPS // 2 * (sign < 0), step_short_of(holding.bound * (1 + sign * 1e-9)) + 2 * sign
        _require(fails(passing) is False)
        while abs(failing - passing) > 1:
            middle = (passing + failing) // 2
            passing, failing = (passing, middle) if fails(middle) else (middle, failing)
        return passing if all(fails(passing + sign * more) for more in (9, 14, 23, 37, 60)) else None

    def _reach(self, clause: Clause, holding: Holding, bases: list[Seen]) -> Clause:
        """Where errors fade slowly, there is no sharp bound. A power of ten well beyond every failure then serves."""
        sign = REACHES[holding.sort].sign
        _require(inside := [case for case in map(self._fresh, islice(cycle(bases), 4)) if self._fails(case)])
        _require(len(inside) >= 2)
        furthest = max(self.failing, key=lambda seen: seen.numbers[clause.subject] * (seen.recipe.elements < 9999))
        step = None
        if not self._refutations[clause[:2]]:  # A sharp bound gets one chance.
            step = self._sharp_step(holding, furthest.case or build(furthest.recipe))
        least = min(seen.numbers[clause.subject] for seen in self.failing)
        # Where values combine, smaller ones may do the same harm together, and each case has a bound of its own.
        is_combined = len(bases[0].recipe.slots) > 1 or "the axis" in bases[0].sizes
        if step is not None and is_combined:
            past = holding._replace(bound=sign * step_value(step + 9 * sign))
            _require(all(self._fails(past.clamped(case)) is not False for case in inside))
        if step is None:
            _require(not is_combined)
            step = step_short_of(least / 2**sign)
            step = sign * (sign * step // STEPS * STEPS)
        _require(sign * step > 0)
        holding = holding._replace(bound=sign * step_value(step))
        if least <= holding.bound:
            raise _RefutedError
        roomy = self._roomy(bases)
        crossed = [holding.clamped(case) for case in (*inside, *self._with_other_data(roomy))]
        crossed += [holding.clamped(self._fresh(roomy[-1]), spread) for spread in (0.01, 0.5, 1, 4, 16, 64, 256)]
        crossed += [holding.clamped(case, 1) for case in islice(self._with_other_data(roomy), 0, None, 2)]
        _require(self._passing(case for case in crossed if not holding.is_in(case)) >= 3)
        return clause._replace(bound=holding.bound)

    def _in_other_forms(self, clause: Clause, base: Seen) -> list[Seen]:
        """Two sizes may be one in all the failures, as a batch and a target's size are, and differ at another rank."""
        candidates = [*(forms := self._crossings.other_forms(base)), *self._crossings.rearranged(base)]
        strongest = max((count for _, count in self._rivals), default=0)
        close = [each for each, count in self._rivals if count >= 0.7 * strongest and each.subject != clause.subject]
        for subject in [each for each in dict.fromkeys(each.subject for each in close) if each in base.sizes][:10]:
            candidates += [
                each for form in forms for each in self._crossings.towards(form, subject, base.sizes[subject])
            ]
        chosen = self._outside(clause, candidates, 4)
        for rival in close:
            if len(chosen) < 16 and sum(map(rival.holds, chosen)) < 2:
                chosen += self._outside(
                    clause, (each for each in candidates if rival.holds(each) and each not in chosen), 1
                )
        return chosen

    def _further_afield(self, clause: Clause, base: Seen) -> Iterator[Case]:
        """A case may have passed only because its data or attributes hid the fault."""
        yield from map(self._fresh, self._in_other_forms(clause, base))
        draws, sorts = Draws(str(clause)), [SALTED, *self._sorts_of_data()]
        starts = self._outside(clause, self._passed, 3)
        for data, start in zip(islice(cycle(sorts), SCATTERED), cycle(starts), strict=False):
            near = self._outside(clause, self._crossings.neighbours(start), 12)
            yield self._fresh(draws.pick([start, *near]), data)

    def _at_random(self, clause: Clause, bases: Sequence[Seen]) -> Iterator[Case]:
        """Cases of other forms outside the clause: those that meet the most of its rivals, and then any."""
        draws, edge = Draws(str(clause), "walks"), self._outside(clause, self._passed[::-1], 4)
        broadcast = (each for start in (*edge, bases[0]) for each in self._crossings.broadcast(start))
        yield from map(self._fresh, self._outside(clause, broadcast, 4))
        if clause.test == "fact" and any(words in clause.subject for words in OF_LAYOUTS):
            yield from map(self._fresh, self._outside(clause, self._crossings.in_every_layout(bases[0]), 16))
        met = self._crossings.wandering([*bases, *edge[:2]], int(clause.bound), draws)
        ranked = self._outside(clause, met, len(met))
        yield from map(self._fresh, [*ranked[:WANDERING], *draws.shuffled(ranked[WANDERING:])[:WANDERING]])

    def _sorts_of_data(self) -> list[str]:
        return list(dict.fromkeys(seen.recipe.data for seen in (*self.failing, *self._others.rows)))

    def _tested(self, clause: Clause) -> Clause:
        bases = self._bases(clause)
        if holding := clause.holding:
            return (self._reach if clause.test == "reach" else self._special)(clause, holding, bases)
        tested = (self._bound if clause.test in ("above", "at most") else self._fact)(clause, bases)
        self._passing(self._further_afield(tested, bases[0]))
        self._passing(self._at_random(tested, bases))
        return tested

    def _next_clause(self, is_open: Callable[[Clause], bool]) -> Clause | None:
        failing = Table(self.failing)
        self.standing = [clause for clause in self.standing if failing.meeting(clause).all()]
        left = self._others.meeting(*self.standing)
        ranked = self._others.ranked(failing.shared, left)
        clause = next((each for each, n in ranked if is_open(each) and n >= LEAST_RULED_OUT * left.sum()), None)
        # Past a long length, the run may have had no whole number of blocks to set beside the failures.
        bounded = [each.subject for each in self.standing if each.test == "above" and each.bound > 8]
        ragged = (each for each in failing.shared if each.test == "no multiple" and each.subject in bounded)
        clause = clause or next((each for each in ragged if is_open(each) and each.bound <= 128), None)
        overall = self._others.ranked(failing.shared, np.ones(len(self._others), bool))
        self._rivals = [each for each in overall if not each[0].holding][:MOST_RIVALS]
        likely = [each for each, n in ranked if each.holding and n >= LEAST_RULED_OUT * left.sum()][:1]
        own = [clause] if clause and clause.holding else likely
        self._carried = [
            (holding, float(np.median(failing.column(each.subject))))
            for each in (*self.standing, *own)
            if (holding := each.holding)
        ]
        return clause

    def run(self) -> list[Clause]:
        closed: set[tuple[str, str]] = set()

        def is_open(clause: Clause) -> bool:
            # Beside a trigger, a length of 1 nearly always passes only because the fault has nothing to spoil there.
            if self.standing and clause[1:] == ("above", 1) and "rank" not in clause.subject:
                return False
            # After a bound, the remainder of some other size mostly follows from that of the bounded one.
            sized = [each.subject for each in self.standing if each.test in ("above", "no multiple")]
            if clause.test == "no multiple" and sized and clause.subject not in sized:
                return False
            # Taking one sort of value out of a tensor may take another with it.
            held = {each.holding.tensor for each in self.standing if each.holding}
            if clause.holding and held and (clause.holding.tensor in {*held, ANY_INPUT} or ANY_INPUT in held):
                return False
            return clause[:2] not in closed and all(clause[:2] != each[:2] for each in self.standing)

        for _ in range(MOST_ROUNDS):
            if (
                not (clause := self._next_clause(is_open))
                or len(self.standing) == MOST_CLAUSES
                or self._prober.is_spent
            ):
                break
            try:
                tested = self._tested(clause)
                self.standing += [tested] * (not self._prober.is_spent)  # Or else some of its cases were never run.
            except _RefutedError:
                self._refutations[clause[:2]] += 1
                closed |= {clause[:2]} if self._refutations[clause[:2]] > MOST_REFUTATIONS else set()
            except _HopelessError:
                closed.add(clause[:2])
        failing, clauses = Table(self.failing), list(self.standing)
        clauses = [clause for clause in clauses if failing.meeting(clause).all()]
        for clause in [
            each for each in clauses if each.test != "no multiple"
        ]:  # A later one may have made it needless.
            rest = [each for each in clauses if each != clause]
            clauses = rest if self._others.meeting(*rest).sum() == self._others.meeting(*clauses).sum() else clauses
        return in_order(clauses)


@np.errstate(all="ignore")
def tested_clauses(
    failing: Sequence[Seen], others: Table, crossings: Crossings, prober: Prober
) -> tuple[list[Clause], list[Seen]]:
    """Those that tell the failures from the `others`. It also gives the failures, with the fresh ones at the end."""
    inquiry = _Inquiry(failing, others, crossings, prober)
    return inquiry.run(), inquiry.failing
