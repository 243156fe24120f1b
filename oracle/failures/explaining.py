"""Explain the failures of one op and dtype: sort them by cause, and find each cause's examples, remedy and pattern."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from opgold.oracle.cases.case import Case
from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.failures import remedies
from opgold.oracle.failures.causes import EVERY_CASE, STORED, Cause, Gravity, conjunction
from opgold.oracle.failures.examples import example_of, heat_of
from opgold.oracle.failures.naming import Heap, heaps_of, shows
from opgold.oracle.failures.patterns.clauses import Clause, Seen, Table, fit, in_order
from opgold.oracle.failures.patterns.crossing import Crossings
from opgold.oracle.failures.patterns.features import EMPTY
from opgold.oracle.failures.patterns.testing import tested_clauses
from opgold.oracle.failures.probing import Backend, HeapProber, seen_in
from opgold.oracle.failures.shapes import TAIL
from opgold.oracle.failures.signs import GRADES, Failure
from opgold.oracle.failures.triggers import PRECISE, Triggers

MOST_PASSING = 200  # To set beside the failures.
HALVES = ("f16", "bf16")
SHARED = 0.5  # From this precision, one pattern is sought for all the wrong values.
FEWEST_HELD_OUT = 3
_NO_PATTERN = ("timeout", "no-error")


@dataclass
class Cases:
    """Those of one op and dtype that were judged."""

    failures: Sequence[Failure]
    passing: Sequence[Recipe]
    case_of: Callable[[Recipe], Case | None]
    dtype: str


class Pattern(NamedTuple):
    clauses: list[Clause]
    is_alone: bool  # Whether every other failure meets them too.
    failing: list[Seen]  # With the fresh cases that failed.


def _cannot_be_sharp(heap: Heap, dtype: str) -> bool:
    """Rounding errors pass a limit by chance, so no boundary parts their failures from the passes."""
    is_rounding = heap.label.gravity is Gravity.IMPRECISE and not heap.shape
    return is_rounding and (
        remedies.SIXTEEN_BITS in heap.label.title or len(heap.failures) < FEWEST_HELD_OUT * (1 + (dtype in HALVES))
    )


def _held_out_clauses(failing: list[Seen], passing: Table) -> list[Clause]:
    """With no backend to ask, each half of the cases must suggest the same clauses, and bear out those of all."""
    halves = [(failing[start::2], Table(passing.rows[start::2])) for start in (0, 1)]
    if min(len(own) for own, _ in halves) < FEWEST_HELD_OUT or (whole := fit(failing, passing)).precision < 0.9:
        return []
    suggested = [{clause[:2] for clause in fit(*half).clauses} for half in halves]
    clauses = []
    for clause in (each for each in whole.clauses if all(each[:2] in own for own in suggested)):
        rest = passing.meeting(*(each for each in whole.clauses if each != clause)) & ~passing.meeting(clause)
        sizes = passing.column(clause.subject)[rest]
        if clause.test == "above" and (sizes > 0).any():  # Of what lies between a pass and a failure, nothing is known.
            clauses.append(clause._replace(bound=int(np.nanmax(sizes))))
        clauses += [clause] * (clause.test in ("fact", "multiple", "no multiple"))
    return in_order(clauses)


class _Explanation:
    def __init__(self, cases: Cases, backend: Backend | None) -> None:
        self._cases, self._backend = cases, backend
        self._shrunk: dict[Heap, tuple[Failure, list[Seen]]] = {}
        self._siblings: dict[Heap, Heap] = {}
        self._patterns: dict[tuple[Heap, ...], Pattern] = {}

    def _seen(self, recipe: Recipe | None) -> Seen | None:
        return seen_in(case) if recipe and (case := self._cases.case_of(recipe)) else None

    @cached_property
    def triggers(self) -> Triggers:
        """That an empty output passes says nothing, unless some fail."""
        seen = {failure: found for failure in self._cases.failures if (found := self._seen(failure.recipe))}
        keeps_empty = any(EMPTY in each.numbers for each in seen.values())
        passing = [each for each in self._cases.passing if keeps_empty or all(all(slot.shape) for slot in each.slots)]
        sample = passing[:: -(-len(passing) // MOST_PASSING) or 1]
        return Triggers(seen, Table(list(filter(None, map(self._seen, sample)))))

    def shrunk(self, heap: Heap) -> tuple[Failure, list[Seen]]:
        """Its smallest failure, and the last few that were met on the way there."""
        if heap not in self._shrunk:
            smallest, further = self._backend.shrunk(_least(heap), heap) if self._backend else (_least(heap), [])
            self._shrunk[heap] = smallest, list(filter(None, (self._seen(each.recipe) for each in further[-8:])))
        return self._shrunk[heap]

    def heaps(self) -> list[Heap]:
        heaps = heaps_of(self._cases.failures, is_half=self._cases.dtype in HALVES, in_haste=False)
        numeric = [heap for heap in heaps if heap.has_wrong_values]
        if not (self._cases.passing and not all(heap.found for heap in numeric) and len(self.triggers.passing)):
            return heaps
        heaps = [heap for heap in heaps if not heap.has_wrong_values] + (numeric := self.triggers.joined(numeric))
        for heap in (each for each in numeric if not each.found and (each.shape or not each.is_firm)):
            others, whole = [each for each in heaps if each is not heap], self.pattern([heap], heaps)
            leaks = int(self.triggers.passing.meeting(*whole.clauses).sum())
            if (
                whole.failing
                and (parts := self.triggers.parts(heap, whole.failing, leaks))
                and self._are_apart(parts, others, leaks)
            ):
                heaps = others + parts
                self._siblings |= {parts[0]: parts[1], parts[1]: parts[0]}
        return heaps

    def _are_apart(self, parts: list[Heap], others: list[Heap], most_leaks: int) -> bool:
        """Whether their own triggers stand the test, and let far fewer passes through than that of the whole."""
        if not self._backend:
            return all(self.triggers.fit(part).precision >= PRECISE and len(part.failures) > 3 for part in parts)
        passing = self.triggers.passing
        # Each is tested outside the other's trigger, which is only a guess until it has been tested too.
        for part, other in (parts, parts[::-1], parts):
            self._patterns.pop((part,), None)
            self._shrunk.pop(part, None)
            if clauses := self.pattern([part], [*parts, *others]).clauses:
                is_inside = Table(self.triggers.rows(other)).meeting(*clauses)
                if not is_inside.all():  # A case that meets both triggers says nothing of the other's boundary.
                    part.failures = [*part.failures, *compress(other.failures, is_inside)]
                    other.failures = list(compress(other.failures, ~is_inside))
                part.trigger = clauses
        found = [self._patterns[part,].clauses for part in parts]
        if not all(found):
            return False
        leaks = np.count_nonzero(passing.meeting(*found[0]) | passing.meeting(*found[1]))
        return bool(3 * leaks < most_leaks)

    def causes(self, whole: Heap) -> list[Cause]:
        """Tails of two sorts are shown apart. They may still be one fault's, so they share a pattern."""
        causes = []
        for heap in self.triggers.by_end(whole) if whole.shape == TAIL else [whole]:
            smallest = self.shrunk(heap)[0]
            causes.append(_cause(heap, smallest))
            is_unnamed = heap.label.title in [each.title for each in GRADES]
            if heap.has_wrong_values and (heap.found or heap.shape or is_unnamed):
                _add_remedies(causes[-1], heap, smallest)
        return causes

    def families(self, heaps: list[Heap]) -> Iterator[list[Heap]]:
        """The heaps that share a pattern. One that holds for all the wrong values is better than one for each sort."""
        heaps = [
            heap
            for heap in heaps
            if not _cannot_be_sharp(heap, self._cases.dtype) and heap.failures[0].verdict.kind not in _NO_PATTERN
        ]
        pool = [heap for heap in heaps if heap.has_wrong_values and not heap.trigger]
        if len(pool) > 1 and sum(heap.is_firm for heap in pool) < 2 and self.triggers.fit(*pool).precision >= SHARED:
            yield pool
            heaps = [heap for heap in heaps if heap not in pool]
        yield from ([heap] for heap in heaps)

    def pattern(self, family: list[Heap], heaps: list[Heap]) -> Pattern:
        triggers, others = self.triggers, [heap for heap in heaps if heap not in family]
        failing = triggers.rows(*family)
        if len(failing) < sum(len(heap.failures) for heap in family):
            return Pattern([], True, [])
        failing += [seen for heap in family for seen in self.shrunk(heap)[1]]
        known = self._patterns.get(key := tuple(family))
        if known and Table(failing).meeting(*known.clauses).all():
            return known._replace(
                is_alone=known.is_alone and bool(Table(triggers.rows(*others)).meeting(*known.clauses).all())
            )
        # A milder failure shows that this fault was absent, as a pass does. So does any answer beside a refusal.
        gravity = max(heap.label.gravity for heap in family) if family[0].has_wrong_values else -1
        milder = [heap for heap in others if heap.has_wrong_values and heap.label.gravity > gravity]
        contrast, strays = Table([*triggers.passing.rows, *triggers.rows(*milder)]), triggers.rows(*others)
        if self._backend:
            prober = HeapProber(self._backend, family, others, strays)
            clauses, failing = tested_clauses(failing, contrast, self._crossings, prober)
        else:
            clauses = _held_out_clauses(failing, contrast)
        # Other data would overflow at other sizes, or be rounded past a limit.
        is_mild = all(heap.label.gravity is Gravity.IMPRECISE and not heap.is_firm for heap in family)
        if (is_mild and not family[0].trigger) or any(heap.found and not heap.shape for heap in family):
            clauses = [clause for clause in clauses if clause.test in ("fact", "reach")]
        if any(remedies.SIXTEEN_BITS in heap.label.title for heap in family):  # Lost digits have no sharp bound.
            clauses = [clause for clause in clauses if clause.test != "reach"]
        if others and all(each[1:] == ("above", 1) for each in clauses):  # A single element shows no cause plainly.
            clauses = []
        # Beside others that are as grave, a failure or two may be just those of one fault that happen to show a shape.
        is_rivalled = any(heap.has_wrong_values and heap.label.gravity == gravity for heap in others)
        if is_rivalled and not family[0].trigger and sum(len(heap.failures) for heap in family) < FEWEST_HELD_OUT:
            clauses = []
        is_alone = len(triggers.seen) == len(self._cases.failures) and bool(Table(strays).meeting(*clauses).all())
        self._patterns[key] = Pattern(clauses, is_alone, failing)
        return self._patterns[key]

    def conditions(self, family: list[Heap], heaps: list[Heap]) -> tuple[list[str], bool]:
        """Two triggers of failures that look alike may be one fault's, so each pattern has both, its own first."""
        clauses, is_alone, _ = self.pattern(family, heaps)
        texts = list(map(str, clauses))
        if texts and (sibling := self._siblings.get(family[0])):
            other = list(map(str, self.pattern([sibling], heaps).clauses))
            texts, is_alone = [f"{conjunction(texts)}, or where {conjunction(other)}"] * bool(other), len(heaps) == 2
        return [*texts, *[STORED] * bool(texts and not self._backend)], is_alone

    @cached_property
    def _crossings(self) -> Crossings:
        donors = [each.recipe for each in (*self.triggers.seen.values(), *self.triggers.passing.rows)]
        return Crossings(self._backend.claim if self._backend else None, donors)


def _least(heap: Heap) -> Failure:
    """Of those that look like the heap's name, where it has taken others in."""
    named = [
        failure
        for failure in heap.failures
        if failure.signs.label == heap.label or heap.shape in failure.signs.shapes.words
    ]
    return min(named or heap.failures, key=lambda failure: failure.elements)


def _worst(heap: Heap) -> Failure:
    """Of those that are as bad, the smallest that shows the heap's shape."""

    def harm(failure: Failure) -> tuple[float, bool, int]:
        return failure.signs.severity, shows(heap.shape, failure), -failure.elements

    return max(heap.failures, key=harm)


def _cause(heap: Heap, smallest: Failure) -> Cause:
    cases = [failure.case for failure in heap.failures]
    cause = Cause(heap.label, cases, example_of(smallest, heap.shape), smallest.elements)
    if heap.has_wrong_values:
        worst = _worst(heap)
        cause.worst, cause.severity = example_of(worst, heap.shape, at_its_worst=True), worst.signs.severity
        cause.heat = heat_of(heap.failures, heap.shape)
    return cause


def _add_remedies(cause: Cause, heap: Heap, smallest: Failure) -> None:
    """A key that is not the cause is still worth knowing of, with the share that it clears."""
    found = heap.found or remedies.search(heap.failures, ())[0]
    cause.remedy = found and remedies.remedy_of(found, heap.failures, smallest)
    cause.in_16_bits = heap.in_16_bits and remedies.remedy_of(heap.in_16_bits, heap.failures, smallest)


@np.errstate(all="ignore")
def causes_in_haste(cases: Cases) -> list[Cause]:
    """From what the failures show on their own, for a run that was interrupted."""
    heaps = heaps_of(cases.failures, is_half=cases.dtype in HALVES, in_haste=True)
    return [_cause(heap, _least(heap)) for heap in heaps]


@np.errstate(all="ignore")
def causes_of(cases: Cases, backend: Backend | None) -> list[Cause]:
    """With no backend to ask, nothing can be shrunk."""
    explanation = _Explanation(cases, backend)
    heaps = sorted(explanation.heaps(), key=lambda heap: heap.label.gravity)
    causes = {heap: explanation.causes(heap) for heap in heaps}
    if not cases.passing and len(heaps) == len(causes[heaps[0]]) == 1:
        causes[heaps[0]][0].conditions = [EVERY_CASE]
    for family in explanation.families(heaps) if cases.passing or len(heaps) > 1 else ():
        found = explanation.conditions(family, heaps)
        for cause in (cause for heap in family for cause in causes[heap]):
            cause.conditions, cause.is_alone = found
    return [cause for own in causes.values() for cause in own]
