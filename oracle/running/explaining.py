"""Have the failures of one op and dtype explained, with the backend at hand to answer further cases."""

from opgold.oracle.cases.case import Case, build
from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.failures.explaining import Cases, causes_in_haste, causes_of
from opgold.oracle.failures.probing import Backend
from opgold.oracle.failures.signs import Failure
from opgold.oracle.judging.verdict import Status
from opgold.oracle.running.hosts import Host
from opgold.oracle.running.settings import Settings
from opgold.oracle.running.tally import Tally
from opgold.oracle.running.trial import Trial, ask
from opgold.spec.call import Call


def _valid_case(recipe: Recipe) -> Case | None:
    return case if isinstance((case := build(recipe)).bound(), Call) else None


def explain(host: Host, tally: Tally, settings: Settings, is_interrupted: bool) -> None:
    def ask_one(case: Case) -> Failure | Status:
        if not (trial := Trial(case, settings.profiles)).call:
            return "unsupported"
        ((_, answer),) = ask(host, [trial], settings.repeat)
        verdict = trial.verdict(answer)
        return trial.failure(answer, verdict) if verdict.status == "fail" else verdict.status

    result = tally.result
    cases = Cases(tally.failing, tally.passing, _valid_case, result.dtype)
    if is_interrupted:
        result.set_causes(causes_in_haste(cases))
    else:
        result.set_causes(causes_of(cases, Backend(ask_one, tally.kernel.claim)))
