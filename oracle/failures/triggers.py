"""Join the heaps of failures that have one trigger, and part a heap that has two.

One fault may look different from case to case, and two faults may look the same.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import compress
from math import log

import numpy as np

from opgold.oracle.failures.naming import Heap, gravest, joined, shows
from opgold.oracle.failures.patterns.clauses import Clause, Fit, Seen, Table, fit
from opgold.oracle.failures.signs import LOST_NAN, Failure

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
        return kept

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
