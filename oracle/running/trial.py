"""Try cases on a backend and judge its answers."""

from dataclasses import dataclass, replace
from itertools import cycle, islice

from opgold.oracle.cases.case import Case, build
from opgold.oracle.cases.claims.claim import Claim
from opgold.oracle.cases.data.layouts import CONTIGUOUS
from opgold.oracle.cases.recipe import Recipe, work
from opgold.oracle.failures.diagnosis import shared_pattern
from opgold.oracle.failures.plot import plot_of
from opgold.oracle.failures.shrinking import shrink
from opgold.oracle.judging.criteria import criteria_for
from opgold.oracle.judging.expectation import Piece, expected
from opgold.oracle.judging.judge import Judgement, judge
from opgold.oracle.judging.profiles import Profiles
from opgold.oracle.judging.verdict import Answer, Verdict, with_worst_ulp
from opgold.oracle.reports.model import Smallest
from opgold.oracle.reports.text import inputs_text
from opgold.oracle.running.hosts import Host
from opgold.spec.binding import with_defaults
from opgold.spec.caching import cached_property
from opgold.spec.call import Call
from opgold.spec.dtypes import Array

# Each try that crashes costs a restart, and each that hangs costs the whole timeout.
SHRINK_TRIES = {"crash": 12, "timeout": 0}
USUAL_TRIES = 150
OTHER_DRAW = 1 << 31


@dataclass
class Trial:
    """A case with its intervals, which all backends share."""

    case: Case
    profiles: Profiles

    @cached_property
    def call(self) -> Call | None:
        bound = self.case.bound()
        return bound if isinstance(bound, Call) else None

    @cached_property
    def work(self) -> int:
        return work(self.call) // self.call.op.cases.grain if self.call else 0

    @cached_property
    def pieces(self) -> list[Piece]:
        return list(expected(self.call, self.profiles.of(self.call.op))) if self.call else []

    def redrawn(self) -> "Trial":
        """The same call on other data, if that is valid too."""
        other = Trial(build(replace(self.case.recipe, seed=self.case.recipe.seed + OTHER_DRAW)), self.profiles)
        return other if other.call and self.call else self

    def _judgement(self, outputs: list[Array]) -> Judgement:
        assert self.call
        return judge(criteria_for(self.call, self.profiles, self.pieces), outputs)

    def verdict(self, answer: Answer) -> Verdict:
        return answer if isinstance(answer, Verdict) else self._judgement(answer).verdict

    def explained(self, answer: Answer) -> Smallest:
        recipe, verdict = self.case.recipe, self.verdict(answer)
        call = with_defaults(recipe.name, self.case.arguments())
        shown = {name: value for name, value in call.written.items() if name in call.chosen or call.op.params[name].of}
        layouts = [f"{slot.param} is {slot.layout}" for slot in recipe.slots if slot.layout != CONTIGUOUS]
        explained = Smallest(self.case.id, "; ".join([inputs_text(shown), *layouts]), verdict)
        if self.call and not isinstance(answer, Verdict) and (judgement := self._judgement(answer)).has_wrong_values:
            explained.accepted_by = judgement.accepted_by()
            explained.plot = plot_of(self.call, self.pieces, answer)
        return explained


def _of_runs(runs: list[Trial], answers: list[Answer]) -> Answer:
    verdicts = []
    for number, (run, answer) in enumerate(zip(runs, answers, strict=True), 1):
        verdicts.append(verdict := run.verdict(answer))
        if verdict.status == "fail":
            detail = f"{verdict.detail}, on run {number} in the same buffers"
            return answer if number == 1 else replace(verdict, detail=detail)
    return with_worst_ulp(verdicts[0], verdicts)


def ask(host: Host, trials: list[Trial], repeat: int) -> list[tuple[Trial, Answer]]:
    """Run each trial `repeat` times in the same buffers, and keep its first failure or else its first verdict.

    Runs alternate between the case's data and another draw, so a remembered answer is a wrong one.
    """
    if repeat == 1:
        return list(zip(trials, host.ask([trial.case for trial in trials]), strict=True))
    kept: list[tuple[Trial, Answer]] = []
    for trial in trials:
        runs = [trial, *islice(cycle([trial.redrawn(), trial]), repeat - 1)]
        cases = [replace(run.case, refills=bool(number)) for number, run in enumerate(runs)]
        kept.append((trial, _of_runs(runs, host.ask(cases))))
    return kept


def smallest_failure(
    host: Host, trial: Trial, answer: Answer, failing: list[Recipe], passing: list[Recipe],
    claim: Claim | None = None, repeat: int = 1,
) -> Smallest:  # fmt: skip
    """Shrink a failing case. What is shown was seen to fail, so a fault that comes and goes is still reported."""
    kind, best = trial.verdict(answer).kind, (trial, answer)
    failing = list(failing)

    def fails(recipe: Recipe) -> bool:
        nonlocal best
        candidate = Trial(build(recipe), trial.profiles)
        if not candidate.call:
            return False
        ((_, reply),) = ask(host, [candidate], repeat)
        if same := candidate.verdict(reply).kind == kind:
            best = candidate, reply
            failing.append(recipe)
        return same

    shrink(trial.case.recipe, fails, SHRINK_TRIES.get(kind or "", USUAL_TRIES) if trial.call else 0, claim)
    smallest = best[0].explained(best[1])
    smallest.pattern = shared_pattern(failing, passing)
    return smallest
