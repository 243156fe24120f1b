"""Try cases on a backend and judge its answers."""

from dataclasses import dataclass, field, replace
from itertools import cycle, islice

from opgold.oracle.cases.case import Case, build
from opgold.oracle.cases.data.layouts import CONTIGUOUS
from opgold.oracle.failures.causes import Example
from opgold.oracle.failures.comparison import Evidence
from opgold.oracle.failures.examples import findings
from opgold.oracle.failures.signs import Failure, signs_of
from opgold.oracle.judging.criteria import criteria_for
from opgold.oracle.judging.expectation import Piece, expected
from opgold.oracle.judging.joining import expected_together
from opgold.oracle.judging.judge import Judgement, judge
from opgold.oracle.judging.profiles import Profiles
from opgold.oracle.judging.verdict import Answer, Verdict, with_worst_ulp
from opgold.oracle.reports.text import inputs_text
from opgold.oracle.running.hosts import Host
from opgold.spec.binding import with_defaults
from opgold.spec.caching import cached_property
from opgold.spec.call import Call
from opgold.spec.dtypes import Array
from opgold.spec.gradients.signature import saved_names

OTHER_DRAW = 1 << 31
HELD_ELEMENTS = 1 << 12  # A failing case up to this size is held, which spares building it again.


@dataclass
class Trial:
    """A case with its intervals, which all backends share."""

    case: Case
    profiles: Profiles
    _verdicts: dict[object, Verdict] = field(default_factory=dict, init=False, repr=False, compare=False)

    @cached_property
    def call(self) -> Call | None:
        bound = self.case.bound()
        return bound if isinstance(bound, Call) else None

    @cached_property
    def work(self) -> int:
        return self.case.recipe.work // self.call.op.cases.grain if self.call else 0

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
        """Backends often give the same bits, which are judged once where they are few."""
        if isinstance(answer, Verdict):
            return answer
        if sum(y.size for y in answer) > HELD_ELEMENTS:
            return self._judgement(answer).verdict
        if (bits := tuple((y.dtype, y.shape, y.tobytes()) for y in answer)) not in self._verdicts:
            self._verdicts[bits] = self._judgement(answer).verdict
        return self._verdicts[bits]

    def _inputs_text(self) -> str:
        recipe = self.case.recipe
        call = with_defaults(recipe.name, self.case.arguments())
        shown = {name: value for name, value in call.written.items() if name in call.chosen or call.op.params[name].of}
        layouts = [f"{slot.param} is {slot.layout}" for slot in recipe.slots if slot.layout != CONTIGUOUS]
        return "; ".join([inputs_text(shown), *layouts])

    def _evidence(self, outputs: list[Array] | None, pieces: list[Piece] | None = None) -> Evidence | None:
        return Evidence(self.call, self.profiles.of(self.call.op), outputs, pieces) if self.call else None

    def failure(self, answer: Answer, verdict: Verdict, *, keeps_outputs: bool = True) -> Failure:
        """It holds neither large inputs nor the intervals, which are made again if they are needed."""
        recipe, profiles, outputs = self.case.recipe, self.profiles, None if isinstance(answer, Verdict) else answer
        signs = signs_of(verdict, recipe.name, self._evidence(outputs, self.pieces) if outputs else None)
        kept, small = outputs if keeps_outputs else None, self.case if recipe.elements <= HELD_ELEMENTS else None

        def again() -> Trial:
            return Trial(small or build(recipe), profiles)

        inputs, evidence = lambda: again()._inputs_text(), lambda: again()._evidence(kept)
        return Failure(self.case.id, verdict, recipe.elements, signs, inputs, evidence, recipe)

    def explained(self, answer: Answer) -> Example:
        """Of any verdict."""
        verdict = self.verdict(answer)
        example = Example(self.case.id, self._inputs_text(), verdict)
        if self.call and not isinstance(answer, Verdict) and (judgement := self._judgement(answer)).has_wrong_values:
            example.accepted_by = judgement.accepted_by()
            example.values, example.shape = findings(
                Evidence(self.call, self.profiles.of(self.call.op), answer, self.pieces), verdict
            )
        return example


def work_out_intervals(trials: list[Trial]) -> None:
    """Of valid cases of one op."""
    calls = [trial.call for trial in trials if trial.call]
    joined = expected_together(calls, trials[0].profiles.of(calls[0].op)) if calls else {}
    for place, trial in enumerate(trials):
        trial.pieces = [joined[place]] if place in joined else trial.pieces


def _of_runs(runs: list[Trial], answers: list[Answer]) -> Answer:
    verdicts = []
    for number, (run, answer) in enumerate(zip(runs, answers, strict=True), 1):
        verdicts.append(verdict := run.verdict(answer))
        if verdict.status == "fail":
            detail = f"{verdict.detail}, on run {number} in the same buffers"
            return answer if number == 1 else replace(verdict, detail=detail)
    return with_worst_ulp(verdicts[0], verdicts)


def _repeated(host: Host, trials: list[Trial], repeat: int) -> list[tuple[Trial, Answer]]:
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


def _of_both_paths(trial: Trial, recomputing: Answer, reading: Answer) -> Answer:
    """A case passes only if both runs do."""
    first, verdict = trial.verdict(recomputing), trial.verdict(reading)
    if first.status == "fail" or verdict.status in ("pass", first.status):
        return recomputing
    return replace(verdict, detail=f"{verdict.detail}, given the saved tensors")


def ask(host: Host, trials: list[Trial], repeat: int) -> list[tuple[Trial, Answer]]:
    """The trials are all of one op. A backend that may read saved tensors runs without them, and then with them."""
    answers = _repeated(host, trials, repeat)
    if not (trials and saved_names(trials[0].case.recipe.op) and host.traits().reads_saved):
        return answers
    further = host.ask([replace(trial.case, adds_saved=True) for trial in trials])
    return [(trial, _of_both_paths(trial, own, other)) for (trial, own), other in zip(answers, further, strict=True)]
