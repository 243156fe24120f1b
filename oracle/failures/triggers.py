"""Join the heaps of failures that have one trigger, and part a heap that has two.

One fault may look different from case to case, and two faults may look the same.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress, permutations
from math import log

import numpy as np

from opgold.oracle.failures.causes import Gravity
from opgold.oracle.failures.naming import Heap, gravest, joined, shows
from opgold.oracle.failures.patterns.clauses import Clause, Fit, Seen, Table, fit
from opgold.oracle.failures.shapes import EACH_ROW, WHOLE
from opgold.oracle.failures.signs import LOST_NAN, WRONG, Failure

FEWEST_APART = 4
PRECISE = 0.8  # The share of failures among the cases that meet a trigger.
CHANCE = 0.1
REMNANT = 0.15


class Triggers:
    def __init__(self, seen: Mapping[Failure, Seen], passing: Table) -> None:
        self.seen, self.passing = seen, passing

    def rows(self, *heaps: Heap) -> list[Seen]:
        return [self.seen[failure] for heap in heaps for failure in heap.failures if failure in self.seen]

    def fit(self, *heaps: Heap) -> Fit:
        return fit(rows, self.passing) if (rows := self.rows(*heaps)) else Fit([], 0, 0)

    def _takes_in(self, heap: Heap, other: Heap) -> bool:
        """Whether the other's failures lie where this one's fault shows, and are no graver."""
        if other.is_firm or other.label.gravity < heap.label.gravity or (heap.found and not heap.is_firm):
            return False
        own, both, rows = self.fit(heap), self.fit(heap, other), self.rows(other)
        if not (rows and own.failing) or both.precision < 0.6 or both.leaks > 1.2 * own.leaks + 2:
            return False
        share = (both.failing + both.leaks) / (len(self.seen) + len(self.passing))
        is_remnant = len(rows) <= REMNANT * own.failing and other.label != LOST_NAN  # Too small to show the shape.
        if not is_remnant and (share > 0.6 or share ** len(rows) > CHANCE * (1 + 4 * (len(rows) < 3))):
            return False
        if Table(rows).meeting(*own.clauses).mean() < 0.7 and (heap.is_firm or other.found):
            return False
        # A second fault that is as grave, and shows only within the first, has a trigger of its own there.
        is_rival = other.label.gravity == heap.label.gravity and len(rows) >= FEWEST_APART
        return not (
            is_rival
            and (inner := fit(rows, Table(self.rows(heap)), 1)).clauses
            and not inner.leaks
            and not inner.clauses[0].holding
        )

    @np.errstate(all="ignore")
    def joined(self, heaps: Sequence[Heap]) -> list[Heap]:
        """Of heaps of wrong values."""
        kept: list[Heap] = []
        for heap in sorted(heaps, key=lambda each: (each.label.gravity, not each.is_firm, -len(each.failures))):
            host = next((each for each in kept if self._takes_in(each, heap)), None)
            kept = [joined(each, heap) if each is host else each for each in kept] + [heap] * (not host)
        for heap, other in permutations(kept, 2):
            if heap.is_firm and not (other.is_firm or other.found) and heap.label.gravity is Gravity.GROSS:
                self._take_strays(heap, other)
        return kept

    def _take_strays(self, heap: Heap, other: Heap) -> None:
        """Where both faults show, the second spoils the shape of the first. Such a case is a poor example of it."""
        if (own := self.fit(heap)).clauses and not own.leaks:
            gross = (each for each in other.failures if each in self.seen and each.signs.label == WRONG)
            strays = [each for each in gross if all(clause.holds(self.seen[each]) for clause in own.clauses)]
            if len(strays) <= REMNANT * min(len(other.failures), len(heap.failures)):
                heap.failures = heap.failures + strays
                other.failures = [each for each in other.failures if each not in strays]

    def by_end(self, heap: Heap) -> list[Heap]:
        """Two, if some tails can only be those of each row, and others only that of the whole. Or else the heap."""
        only = {end: [each for each in heap.failures if each.signs.shapes.ends == {end}] for end in (EACH_ROW, WHOLE)}
        if heap.trigger or not all(only.values()) or not self.seen.keys() >= set(heap.failures):
            return [heap]
        # One fault gives both, if it follows an axis that the call chooses.
        off_axis = (
            {any("is not the last" in fact for fact in self.seen[each].numbers) for each in own}
            for own in only.values()
        )
        if list(off_axis) == [{False}, {True}]:
            return [heap]
        rarer, commoner = sorted(only, key=lambda end: len(only[end]))

        def part(end: str, failures: list[Failure], key: str) -> Heap:
            def admits(failure: Failure) -> bool:
                return heap.admits(failure) and failure.signs.shapes.ends == {end}

            return replace(heap, label=replace(heap.label, key=key), failures=failures, admits=admits)

        # A tail that may be either goes with the cases that it is like.
        rows, other_rows = ([self.seen[each] for each in only[end]] for end in (rarer, commoner))
        clauses = fit(rows, Table(other_rows), 1).clauses
        alike = [each for each in heap.failures if clauses and clauses[0].holds(self.seen[each])]
        own = only[rarer] + [each for each in alike if len(each.signs.shapes.ends) > 1]
        rest = [each for each in heap.failures if each not in own]
        return [part(commoner, rest, heap.label.key), part(rarer, own, rarer)]

    def _best_part(self, rows: Sequence[Seen]) -> list[Clause]:
        """Clauses that many failures meet and few passes do: one if that will do, or else the most informative."""
        failing = Table(rows)
        samples = (rows[start :: max(len(rows) // size, 1)][:size] for size in (1, 2, 3) for start in range(6))
        clauses = {clause for sample in samples if sample for clause in Table(sample).shared}
        if not (candidates := sorted(clauses)):
            return []
        meets, leaks = (np.array([table.meeting(each) for each in candidates]) for table in (failing, self.passing))
        covered = meets.sum(1) * (leaks.sum(1) <= 0.1 * meets.sum(1))
        if covered.max(initial=0) >= 0.3 * len(rows):
            return [candidates[int(np.argmax(covered))]]
        chosen, inside, leaking = list[Clause](), np.ones(len(failing), bool), np.ones(len(self.passing), bool)
        while len(chosen) < 3 and (precision := inside.sum() / (inside.sum() + leaking.sum())) < 0.95:
            hits, misses = (meets & inside).sum(1), (leaks & leaking).sum(1)
            best = int(np.argmax(hits * (np.log((hits + 0.1) / (hits + misses + 0.5)) - log(precision))))
            if not hits[best]:
                break
            chosen.append(candidates[best])
            inside, leaking = inside & meets[best], leaking & leaks[best]
        return chosen

    @np.errstate(all="ignore")
    def parts(self, heap: Heap, tried: Sequence[Seen], leaks: int) -> list[Heap]:
        """Two, if two triggers let far fewer passes through than the `leaks` of one. Or else none.

        `tried` has the heap's failures, and after them the fresh cases that failed like them.
        """
        if leaks <= (1 / PRECISE - 1) * len(heap.failures) or not 2 <= len(heap.failures) <= 4 * len(self.passing):
            return []
        inside = Table(tried).meeting(*self._best_part(tried))
        parts = [list(compress(heap.failures, side)) for side in (inside, ~inside)]
        fits = [fit(list(compress(tried, side)), self.passing, 2) for side in (inside, ~inside) if all(parts)]
        if not fits or not all(each.clauses for each in fits) or 2 * sum(each.leaks for each in fits) > leaks:
            return []
        heaps = []
        for number, (part, own) in enumerate(zip(parts, fits, strict=True)):
            is_named = heap.shape and any(shows(heap.shape, failure) for failure in part)
            label = replace(heap.label if is_named else gravest(part), key=own.clauses[0].subject + "." * number)
            shape = heap.shape if is_named else ""
            heaps.append(replace(heap, label=label, failures=part, trigger=own.clauses, shape=shape))
        return heaps
