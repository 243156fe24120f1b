"""Clauses that all the failures of a cause meet, and those among them that best tell it from other cases."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor, log10
from typing import Any, Literal, NamedTuple

import numpy as np

from opgold.oracle.cases.case import Case
from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.failures.patterns.contents import HOLDS, REACHES, Holding, contents_of
from opgold.oracle.failures.patterns.features import LONGER, facts_of, sizes_of
from opgold.spec.call import Call
from opgold.spec.dtypes import Array

MOST_CLAUSES = 4
LEAST_RULED_OUT = 0.25  # Of the cases that the clauses before it leave.
BLOCKS = [2 << power for power in range(10)]
# A bound on values has three digits, so that a decade has this many of them.
STEPS = 900
LARGEST, SMALLEST = 1e300, 1e-300

Test = Literal["fact", "reach", "above", "at most", "multiple", "no multiple"]
# A few failures meet many clauses of the later kinds by chance, so those must do a little better to be chosen.
_WEIGHTS: dict[Test, float] = {
    "fact": 1.0, "above": 0.99, "reach": 0.93, "no multiple": 0.92, "multiple": 0.9, "at most": 0.85
}  # fmt: skip


@dataclass(eq=False)
class Seen:
    """A case's features. A fact that holds is 1."""

    recipe: Recipe
    sizes: dict[str, int]
    numbers: dict[str, float]
    case: Case | None = None  # Where the recipe does not give its data.

    @classmethod
    def of(cls, recipe: Recipe, call: Call, case: Case | None = None) -> "Seen":
        sizes = sizes_of(recipe, call)
        contents = contents_of(case) if case else {}
        return cls(recipe, sizes, {**sizes, **contents, **dict.fromkeys(facts_of(recipe, call, sizes), 1.0)})


def step_value(step: int) -> float:
    """Step 0 is 1, and step 1 is 1.01."""
    return float(f"{100 + step % STEPS}e{step // STEPS - 2}")


def step_short_of(measure: float) -> int:
    """The step of the nearest bound that a measure is past. The bounds of negative measures are negative."""
    size = min(max(abs(measure), SMALLEST), LARGEST)
    decade = floor(log10(size))
    near = decade * STEPS + ceil(size / 10.0 ** (decade - 2)) - 100
    steps = range(near - 2, near + 3)
    if measure > 0:
        return max(step for step in steps if step_value(step) < size)
    return min(step for step in steps if step_value(step) > size)


class Clause(NamedTuple):
    subject: str
    test: Test = "fact"
    bound: float = 0

    @property
    def holding(self) -> Holding | None:
        """For a clause on values."""
        tensor, found, sort = self.subject.partition(HOLDS)
        return Holding(tensor, sort, self.bound) if found else None

    def on(self, number: Any) -> Any:
        """Of a number or an array. NaN stands for a case that lacks the subject."""
        if self.test in ("multiple", "no multiple"):
            return number % self.bound == 0 if self.test == "multiple" else number % self.bound > 0
        return number <= self.bound if self.test == "at most" else number > self.bound

    def holds(self, seen: Seen) -> bool:
        return bool(self.on(seen.numbers.get(self.subject, np.nan)))

    def __str__(self) -> str:
        if self.test in ("fact", "reach"):
            return self.subject + f"{abs(self.bound):g}" * (self.test == "reach")
        words = {"above": "longer than" if "axis" in self.subject else "above", "at most": "at most" * bool(self.bound)}
        words |= {"multiple": "a multiple of", "no multiple": "not a multiple of"}
        return " ".join(filter(None, [self.subject, "is", words[self.test], str(int(self.bound))]))


class Table:
    """Cases, with a column for each feature."""

    def __init__(self, rows: Sequence[Seen]) -> None:
        self.rows, self._columns = list(rows), dict[str, Array]()

    def __len__(self) -> int:
        return len(self.rows)

    def column(self, subject: str) -> Array:
        if subject not in self._columns:
            self._columns[subject] = np.array([row.numbers.get(subject, np.nan) for row in self.rows], np.float64)
        return self._columns[subject]

    def meeting(self, *clauses: Clause) -> Array:
        mask = np.ones(len(self), bool)
        for clause in clauses:
            mask &= clause.on(self.column(clause.subject))
        return mask

    def _of_size(self, subject: str) -> Iterator[Clause]:
        column = self.column(subject).astype(np.int64)
        least, most, is_rank = int(column.min()), int(column.max()), "rank" in subject
        if least > (not is_rank):
            yield Clause(subject, "above", least - 1)
        if most or is_rank:
            yield Clause(subject, "at most", most)
        if not is_rank and least:
            powers = column & -column  # The largest power of two that divides each.
            if 2 * powers.max() in BLOCKS and most > 2 * powers.max():
                yield Clause(subject, "no multiple", 2 * int(powers.max()))
            if powers.min() > 2:  # Half of all sizes are even, and more of those that are products.
                yield Clause(subject, "multiple", min(int(powers.min()), BLOCKS[-1]))

    def _of_reach(self, subject: str, sign: int) -> Iterator[Clause]:
        """Only of values beyond the ordinary ones, which are near 1."""
        least = float(self.column(subject).min())
        if least > 1 if sign > 0 else -0.5 < least < 0:
            yield Clause(subject, "reach", sign * step_value(step_short_of(least)))

    @cached_property
    def shared(self) -> list[Clause]:
        """The strongest clause of each kind that every row meets."""
        first, clauses = self.rows[0], list[Clause]()
        common = set(first.numbers).intersection(*(row.numbers for row in self.rows[1:]))
        for subject in filter(common.__contains__, first.numbers):
            if subject in first.sizes:
                clauses += self._of_size(subject)
            elif reach := REACHES.get(subject.partition(HOLDS)[2]):
                clauses += self._of_reach(subject, reach.sign)
            else:
                clauses.append(Clause(subject))
        return clauses

    def ranked(self, clauses: Sequence[Clause], among: Array) -> list[tuple[Clause, int]]:
        """Those that rule out some of these rows, with the count. The best is first, and the plainest of equals."""
        counts = ((clause, int(np.count_nonzero(among & ~self.meeting(clause)))) for clause in clauses)
        return sorted((each for each in counts if each[1]), key=lambda each: -each[1] * _weight(*each[:1]))


def _weight(clause: Clause) -> float:
    is_detailed = clause.test != "fact" and " of " in clause.subject.removeprefix("the number of")
    return _WEIGHTS[clause.test] * (0.88 if LONGER in clause.subject else 0.98 if is_detailed else 1.0)


def in_order(clauses: Sequence[Clause]) -> list[Clause]:
    """As they read best: those on one subject together, and a lower bound first."""
    subjects, tests = [clause.subject for clause in clauses], ["above", "at most", "multiple", "no multiple"]
    return sorted(clauses, key=lambda each: (subjects.index(each.subject), [*tests, each.test].index(each.test)))


class Fit(NamedTuple):
    """A guess at a cause's trigger, from the cases at hand. It is good for sorting them, and is never printed."""

    clauses: list[Clause]
    failing: int
    leaks: int  # The other cases that meet its clauses.

    @property
    def precision(self) -> float:
        return self.failing / (self.failing + self.leaks) if self.clauses else 0.0


def fit(failing: Sequence[Seen], others: Table, most: int = MOST_CLAUSES) -> Fit:
    chosen, left, candidates = list[Clause](), np.ones(len(others), bool), Table(failing).shared
    while len(chosen) < most and (ranked := others.ranked(candidates, left)):
        if ranked[0][1] < LEAST_RULED_OUT * left.sum():
            break
        chosen.append(ranked[0][0])
        left &= others.meeting(chosen[-1])
        candidates = [clause for clause, _ in ranked[1:]]
    return Fit(chosen, len(failing), int(left.sum()))
