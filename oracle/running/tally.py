"""Count one backend's verdicts on one op and dtype."""

from dataclasses import dataclass, field

from opgold.oracle.backends.interface import Traits
from opgold.oracle.cases.plan.planner import Kernel
from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.failures.signs import Failure
from opgold.oracle.judging.verdict import Answer, Verdict
from opgold.oracle.reports.model import Result, fingerprint
from opgold.oracle.running.hosts import INTERRUPTED
from opgold.oracle.running.trial import Trial

# Of wrong outputs, which are kept to be judged again under other profiles. Later ones count as not cleared.
MOST_HELD_BYTES = 128 << 20


@dataclass
class Tally:
    result: Result
    kernel: Kernel
    traits: Traits = field(default_factory=Traits)  # Filled in once the backend has loaded.
    planned: int = 0
    passing: list[Recipe] = field(default_factory=list)
    failing: list[Failure] = field(default_factory=list)
    held_bytes: int = 0

    def _fits(self, trial: Trial) -> bool:
        return self.traits.most_work is None or trial.work <= self.traits.most_work

    def takes(self, trial: Trial) -> bool:
        if trial.call is None:
            return self.traits.validates
        fits = self._fits(trial)
        self.result.withheld += not fits
        return fits

    def will_judge(self, trial: Trial) -> bool:
        """A guess, which spares the intervals of an op that a backend lacks."""
        return bool(trial.call and self._fits(trial) and (self.passing or not self.result.unsupported))

    def _name(self, trial: Trial, verdict: Verdict) -> str:
        """An id costs a hash of the inputs, so a case that the result will not name goes by its recipe."""
        recipe, own, so_far = str(trial.case.recipe), verdict.accuracy, self.result.accuracy
        is_named = verdict.status == "unjudged" or (own and so_far and so_far.may_yield_to(own.max_ulp, recipe))
        return trial.case.id if is_named else recipe

    def cut_short(self) -> None:
        """Count the cases that an interrupt has left without an answer."""
        result = self.result
        if (left := self.planned - result.counts.total() - result.withheld) > 0 and result.counts:
            result.counts[INTERRUPTED.status] += left
            result.unsupported[INTERRUPTED.detail] += left

    def record(self, trial: Trial, answer: Answer) -> None:
        verdict, recipe = trial.verdict(answer), trial.case.recipe
        outputs = trial.call.outputs if trial.call else []
        self.result.count(self._name(trial, verdict), verdict, outputs, has_several_answers=bool(recipe.op.judge))
        if verdict.status == "pass":
            self.passing.append(recipe)
            self.result.passed.append(fingerprint(str(recipe)))
        elif verdict.status == "unsupported":
            self.result.unsupported[verdict.detail] += 1
        elif verdict.status == "fail":
            self.held_bytes += 0 if isinstance(answer, Verdict) else sum(output.nbytes for output in answer)
            self.failing.append(trial.failure(answer, verdict, keeps_outputs=self.held_bytes <= MOST_HELD_BYTES))
            self.result.failures[trial.case.id] = verdict
