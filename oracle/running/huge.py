"""Run the huge cases, one at a time and after all the others, and say which were left out."""

import signal
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace

from opgold.oracle.backends.environment import PREFIX
from opgold.oracle.backends.loading import BackendLike, backend_names
from opgold.oracle.cases.case import build
from opgold.oracle.cases.plan.huge import huge_recipes
from opgold.oracle.cases.plan.planner import Kernel, space_for
from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.cases.scope import Scope
from opgold.oracle.cases.tiling import expanded, may_repeat, tile_of, tiling_of
from opgold.oracle.failures.causes import EVERY_CASE, ONLY_HUGE, Cause, Example
from opgold.oracle.failures.signs import signs_in_verdict
from opgold.oracle.judging.folding import verdict_on
from opgold.oracle.judging.verdict import PASS, Verdict
from opgold.oracle.reports.model import Result
from opgold.oracle.reports.outline import some_of
from opgold.oracle.running.expanding import OUT_OF_MEMORY, bytes_needed
from opgold.oracle.running.free_memory import free_bytes
from opgold.oracle.running.hosts import Host, HostQueue
from opgold.oracle.running.settings import Settings
from opgold.oracle.running.tally import Tally
from opgold.oracle.running.trial import Trial, ask
from opgold.spec.errors import UsageError
from opgold.spec.registry import find_op

ELEMENTS_PER_TIMEOUT = 1 << 28
# Unless they were asked for, huge cases leave the backend room for temporaries: this many times their tensors.
HEADROOM = 3
_RAN_OUT = "it ran out of memory"
_NO_ROOM = "too little memory is free"


def _obstacle(host: Host, backend: BackendLike, recipe: Recipe, headroom: int) -> str | None:
    if str(backend).startswith(PREFIX):
        return f"`{PREFIX}` would have to send every element through a pipe"
    if backend == "reference" or host.traits().most_work is not None:
        return "it is too slow for them"
    return _NO_ROOM if headroom * bytes_needed(recipe) > free_bytes() else None


def _whole_verdict(host: Host, trial: Trial, timeout: float) -> Verdict:
    assert trial.call
    seconds = timeout * max(expanded(trial.case.recipe).elements / ELEMENTS_PER_TIMEOUT, 1)
    answer = host.ask_huge(trial.case, round(seconds, 1))
    if not isinstance(answer, Verdict):
        return verdict_on(trial.call, trial.pieces, answer)
    # That is how the system ends a process when memory runs out.
    is_killed = answer.kind == "crash" and f"killed: {signal.strsignal(signal.SIGKILL)}" in answer.detail
    return OUT_OF_MEMORY if is_killed else answer


def _explained(trial: Trial, verdict: Verdict) -> Example:
    """It is not shrunk, since every try would cost as much again."""
    shown = trial.explained(verdict)
    repeated = (slot for slot in trial.case.recipe.slots if slot.repeats > 1)
    shown.inputs += "".join(f"; {slot.param} repeats to {list(slot.whole_shape)}" for slot in repeated)
    return shown


def _add_failure(result: Result, shown: Example, conditions: list[str]) -> None:
    """The patterns of the other causes were found without it."""
    label = replace(signs_in_verdict(shown.verdict, result.op).label, key=f"huge {conditions}")
    if same := next((cause for cause in result.causes if cause.label == label), None):
        same.cases.append(shown.case)
        return
    causes = [*result.causes, Cause(label, [shown.case], shown, conditions=conditions)]
    for cause in causes if result.causes else ():
        cause.is_alone, cause.conditions = False, [each for each in cause.conditions if each != EVERY_CASE]
    result.set_causes(causes)


def _gigabytes(count: float) -> str:
    return f"{count / 1e9:.1f} GB"


def replay_huge(host: Host, backend: BackendLike, trial: Trial, timeout: float) -> Example:
    recipe = trial.case.recipe
    if not trial.call or not tiling_of(recipe):
        raise UsageError(f"the tensors of {trial.case.id} cannot repeat in that way")
    if obstacle := _obstacle(host, backend, recipe, 1):
        need = f"; it needs {_gigabytes(bytes_needed(recipe))}" * (obstacle == _NO_ROOM)
        return _explained(trial, Verdict("unsupported", detail=f"huge cases are left out: {obstacle}{need}"))
    return _explained(trial, _whole_verdict(host, trial, timeout))


@dataclass
class _Run:
    """Of one backend."""

    backend: BackendLike
    settings: Settings
    left_out: dict[str, list[Recipe]] = field(default_factory=lambda: defaultdict(list))  # By reason.

    @property
    def headroom(self) -> int:
        return 1 if self.settings.huge else HEADROOM

    def check(self, host: Host, tally: Tally, recipe: Recipe) -> None:
        """The tile goes first. Unless it passes, it is the case that counts, and the whole could add nothing."""
        if obstacle := _obstacle(host, self.backend, recipe, self.headroom):
            self.left_out[obstacle].append(recipe)
            return
        trial = Trial(build(recipe), self.settings.profiles)
        if not trial.call:
            return
        ((tile, answer),) = ask(host, [Trial(build(tile_of(recipe)), trial.profiles)], 1)
        result = tally.result
        if (verdict := tile.verdict(answer)) != PASS:
            tally.record(tile, verdict)
            shown, conditions = tile.explained(answer), []
        elif (verdict := _whole_verdict(host, trial, self.settings.timeout)) == OUT_OF_MEMORY:
            self.left_out[_RAN_OUT].append(recipe)
            return
        else:
            tally.record(trial, verdict)
            shown, conditions = _explained(trial, verdict), [ONLY_HUGE]
        if verdict.status == "fail":
            _add_failure(result, shown, conditions)

    def _memory_for(self, reason: str, recipes: list[Recipe]) -> str:
        most = max(map(bytes_needed, recipes))
        if reason != _NO_ROOM:
            return f" (inputs and outputs alone take up to {_gigabytes(most)})" * (reason == _RAN_OUT)
        asked = f", or {_gigabytes(most)} with --huge" * (not self.settings.huge)
        return f" ({_gigabytes(self.headroom * most)} would do{asked})"

    def notes(self, name: str) -> Iterator[str]:
        for reason, recipes in self.left_out.items():
            which = f"{len(recipes)} huge case{'s' * (len(recipes) > 1)} of {some_of(each.name for each in recipes)}"
            yield f"{name}: {which} left out: {reason}{self._memory_for(reason, recipes)}."


def _is_served(result: Result, kernel: Kernel) -> bool:
    """A shard may have had no other case to tell by."""
    is_claimed = result.dtype in ((kernel.claim and kernel.claim.dtypes) or [result.dtype])
    return is_claimed and result.state != "unsupported"


def check_huge(
    backends: Sequence[BackendLike],
    results: list[Result],
    settings: Settings,
    kernel_of: Callable[[HostQueue, str, Scope], Kernel],
) -> Iterator[str]:
    """Add to the results of the other cases, and yield the report's notes."""
    results = sorted(results, key=lambda result: (result.op, result.dtype))
    candidates = [result for result in results if may_repeat(find_op(result.op)) and result.state != "unsupported"]
    if settings.scope.listed is not None or not (settings.huge or settings.depth == "deep"):
        if settings.huge:
            yield "Huge cases are left out, since the cases are listed."
        elif candidates and settings.scope.listed is None:
            yield "Huge cases are left out; --huge runs them."
        return
    if settings.scheduler:
        yield from ["Huge cases are left out on a cluster."] * bool(candidates)
        return
    for backend, name in zip(backends, backend_names(backends), strict=True):
        run, planned = _Run(backend, settings), set[str]()
        own = [result for result in candidates if result.backend == name]
        if own:
            with closing(HostQueue(backend, settings)) as host:
                for result in own:
                    kernel = kernel_of(host, result.op, settings.scope)
                    space = space_for(result.op, result.dtype, settings.seed, kernel)
                    recipes = huge_recipes(space) if _is_served(result, kernel) else []
                    planned |= {recipe.name for recipe in recipes}
                    for recipe in settings.shard.select(recipes):
                        host.run(run.check, Tally(result, kernel), recipe)
        yield from run.notes(name)
        served = (each.op for each in results if each.backend == name and each.counts["pass"] + each.counts["fail"])
        if settings.huge and (without := [op for op in served if op not in planned]):
            yield f"{name}: there is no huge case of {some_of(without)}, or none inside its claim."
