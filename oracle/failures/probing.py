"""Put further cases to a backend whose failures are being explained, within a budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from opgold.oracle.cases.case import Case, build
from opgold.oracle.cases.claims.claim import Claim
from opgold.oracle.cases.recipe import Recipe, work
from opgold.oracle.failures.naming import Heap
from opgold.oracle.failures.patterns.clauses import Seen
from opgold.oracle.failures.shrinking import shrink
from opgold.oracle.failures.signs import Failure
from opgold.oracle.judging.verdict import Status

# For each heap. The work is that of `recipe.work`, and a heap of large cases gets as much as so many of its smallest.
MOST_TRIES = 150
MOST_PROBES = 500
MOST_WORK, LARGE_CASES = 1 << 22, 240
# For each op and dtype. A crash costs a restart, and a hang the whole timeout.
MOST_CRASHES = 24
CRASHES_TO_SHRINK = 12

# It runs a case, and gives its failure or else its status.
Ask = Callable[[Case], Failure | Status]


def _work(recipe: Recipe) -> int:
    return work(call) // call.op.cases.grain if (call := recipe.outline()) else 0


def seen_in(case: Case) -> Seen | None:
    return Seen.of(case.recipe, call, case) if (call := case.recipe.outline()) else None


@dataclass
class Backend:
    """One backend, for one op and dtype."""

    ask: Ask
    claim: Claim | None = None
    crashes: int = 0
    has_hung: bool = False

    @property
    def is_spent(self) -> bool:
        return self.has_hung or self.crashes >= MOST_CRASHES

    def run(self, case: Case) -> Failure | Status:
        if self.is_spent:
            return "unsupported"
        if isinstance(reply := self.ask(case), Failure):
            self.crashes += reply.verdict.kind == "crash"
            self.has_hung |= reply.verdict.kind == "timeout"
        return reply

    def shrunk(self, failure: Failure, heap: Heap) -> tuple[Failure, list[Failure]]:
        """With those on the way. Each was seen to fail, so a fault that comes and goes is still reported."""
        found = [failure]

        def fails(recipe: Recipe) -> bool:
            reply = self.run(case := build(recipe))
            if not (isinstance(reply, Failure) and heap.admits(reply)):
                return False
            if heap.trigger and not ((seen := seen_in(case)) and all(each.holds(seen) for each in heap.trigger)):
                return False
            found.append(reply)
            return True

        if failure.recipe and failure.evidence() and failure.verdict.kind != "timeout":
            tries = CRASHES_TO_SHRINK if failure.verdict.kind == "crash" else MOST_TRIES
            shrink(failure.recipe, fails, tries, self.claim)
        return found[-1], found[1:]


@dataclass
class HeapProber:
    """Tells whether a case fails for the cause of some heaps, or for that of the others."""

    backend: Backend
    own: Sequence[Heap]
    others: Sequence[Heap]
    strays: list[Seen] = field(default_factory=list)  # The cases that failed for another cause.

    def __post_init__(self) -> None:
        failures = (failure for heap in self.own for failure in heap.failures)
        least = min(failures, key=lambda failure: failure.elements).recipe
        self._probes, self._work = MOST_PROBES, max(MOST_WORK, LARGE_CASES * _work(least) if least else 0)
        self._most_at_once = self._work // 16

    @property
    def is_spent(self) -> bool:
        return self.backend.is_spent or self._probes <= 0 or self._work <= 0

    def _is_own(self, failure: Failure, seen: Seen) -> bool | None:
        """None where a graver fault may hide this one. In doubt it is our own, which can only refute a pattern."""
        heap = self.own[0]
        if failure.has_wrong_values != heap.has_wrong_values:
            return None if heap.has_wrong_values else False
        if not heap.has_wrong_values:
            return any(each.admits(failure) for each in self.own) or None
        rivals = [each for each in self.others if each.has_wrong_values]
        if any(each.trigger and all(clause.holds(seen) for clause in each.trigger) for each in rivals):
            return None
        if not rivals or any(each.admits(failure) for each in self.own):
            return True
        if not (rival := next((each for each in rivals if each.admits(failure)), None)):
            return True
        return False if rival.label.gravity > min(each.label.gravity for each in self.own) else None

    def fails(self, case: Case) -> bool | None:
        if self.is_spent or (cost := _work(case.recipe)) > self._most_at_once:
            return None
        self._probes, self._work = self._probes - 1, self._work - cost
        if not isinstance(reply := self.backend.run(case), Failure):
            return False if reply == "pass" else None
        if not self.others and reply.has_wrong_values and self.own[0].has_wrong_values:
            return True
        if not (seen := seen_in(case)):
            return None
        if not (is_own := self._is_own(reply, seen)):
            self.strays.append(seen)
        return is_own
