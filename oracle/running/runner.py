"""Check many ops on many backends. The functions follow a case: plan, build, run, judge, explain, report."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from itertools import takewhile
from time import perf_counter
from typing import NamedTuple

from opgold.oracle.backends.functions import similar_function
from opgold.oracle.backends.loading import BUILT_IN, BackendLike, backend_names
from opgold.oracle.cases.case import build
from opgold.oracle.cases.plan.planner import Kernel, kernel_among
from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.cases.scope import Scope
from opgold.oracle.judging.verdict import Answer
from opgold.oracle.reports.model import Result, digest
from opgold.oracle.reports.report import Report
from opgold.oracle.running.batching import batches, read_ahead, weight_of
from opgold.oracle.running.explaining import explain
from opgold.oracle.running.free_memory import allowed_bytes
from opgold.oracle.running.hosts import INTERRUPTED, Host, HostQueue
from opgold.oracle.running.huge import check_huge
from opgold.oracle.running.scheduling import Done, schedule
from opgold.oracle.running.settings import Pair, Settings, once_each
from opgold.oracle.running.tally import Tally
from opgold.oracle.running.trial import Trial, ask, work_out_intervals
from opgold.spec.gradients.signature import SUFFIX

Answers = list[tuple[Trial, Answer]]
# The backends that get the same cases of one op and dtype, and so share their intervals.
Group = list[tuple[HostQueue, Tally]]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with a report of what was done by then."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report


class _Sent(NamedTuple):
    """A batch that the backends are answering."""

    answers: list[tuple[Tally, Callable[[], Answers]]]
    progress: float
    weight: int


class _AllSent(NamedTuple):
    """It follows a group's last batch."""

    group: Group
    weight: int = 0


def _kernel(host: HostQueue, op: str, scope: Scope) -> Kernel:
    """Planning has to wait for a backend's traits, so a built-in one is asked only which gradients it gives."""
    if host.backend in BUILT_IN:
        return Kernel(scope.claim(op, host.traits.claims if op.endswith(SUFFIX) else None), is_own=False)
    return kernel_among(host.traits.functions, op, scope.claim(op, host.traits.claims))


def _groups(hosts: list[HostQueue], pair: Pair, scope: Scope) -> Iterator[Group]:
    """Backends share their cases, unless their claims or signatures differ."""
    left: Group = []
    for host, name in zip(hosts, backend_names([host.backend for host in hosts]), strict=True):
        kernel = _kernel(host, pair[0], scope)
        left.append((host, Tally(Result(name, *pair, claim=kernel.claim.text if kernel.claim else None), kernel)))
    while left:
        kernel = left[0][1].kernel
        yield [(host, tally) for host, tally in left if tally.kernel == kernel]
        left = [(host, tally) for host, tally in left if tally.kernel != kernel]


def _plan(group: Group, pair: Pair, settings: Settings) -> list[Recipe]:
    planned = settings.scope.recipes(*pair, settings.depth, settings.seed, group[0][1].kernel)
    plan, recipes = digest(planned), settings.shard.select(planned)
    for _, tally in group:
        tally.result.plan, tally.planned = plan, len(recipes)
    return recipes


def _build(recipes: Iterable[Recipe], settings: Settings) -> Iterator[Trial]:
    return (Trial(build(recipe), settings.profiles) for recipe in recipes)


def _run(host: Host, tally: Tally, trials: list[Trial], repeat: int) -> Answers:
    tally.traits = host.traits()
    taken, start = list(filter(tally.takes, trials)), perf_counter()
    answers = ask(host, taken, repeat)
    tally.result.seconds += perf_counter() - start
    return answers


def _send(hosts: list[HostQueue], pairs: Iterable[Pair], settings: Settings) -> Iterator[_Sent | _AllSent]:
    """Plan and build the cases, and start to run them. Their intervals are computed while the backends answer."""

    def is_going(_: object) -> bool:
        return not hosts[0].is_stopped

    for pair in takewhile(is_going, pairs):
        for group in _groups(hosts, pair, settings.scope):
            recipes = _plan(group, pair, settings)
            for batch in takewhile(is_going, batches(recipes)):
                trials = [trial for trial in _build(batch, settings) if trial.call]
                answers = [(tally, host.submit(_run, tally, trials, settings.repeat)) for host, tally in group]
                work_out_intervals([trial for trial in trials if any(tally.will_judge(trial) for _, tally in group)])
                yield _Sent(answers, len(group) / len(hosts) * len(batch) / len(recipes), weight_of(batch))
            yield _AllSent(group)


def _judge(tally: Tally, answers: Answers) -> None:
    for trial, answer in answers:
        if answer is not INTERRUPTED:
            tally.record(trial, answer)


def _check_refusals(host: HostQueue, tally: Tally, settings: Settings) -> None:
    """Invalid calls go to a backend that validates, once it has taken a valid one. Refusing everything is no pass."""
    if has_no_case := settings.shard.count > 1 and not tally.result.counts:
        tally.traits = host.traits
    if tally.traits.validates and (tally.passing or tally.failing or has_no_case):
        recipes = settings.invalid_recipes((tally.result.op, tally.result.dtype), tally.kernel)
        _judge(tally, host.run(_run, tally, [trial for trial in _build(recipes, settings) if not trial.call], 1))


def _explain(host: HostQueue, tally: Tally, settings: Settings) -> Result:
    result = tally.result
    result.simulated = tally.traits.simulated
    result.required = result.op in settings.named or result.op in tally.traits.functions
    if tally.failing:
        result.passing = list(map(str, tally.passing))
        host.run(explain, tally, settings, host.is_stopped)
    elif result.required and not tally.passing:
        result.similar = similar_function(result.op, tally.traits.functions)
    return result


def _check(hosts: list[HostQueue], pairs: Iterator[Pair], settings: Settings, done: Done) -> None:
    for sent in read_ahead(_send(hosts, pairs, settings)):
        if isinstance(sent, _Sent):
            for tally, wait_for_answers in sent.answers:
                _judge(tally, wait_for_answers())
            settings.progress(sent.progress)
        else:
            for host, tally in sent.group:
                _check_refusals(host, tally, settings)
                if host.is_stopped:
                    tally.cut_short()
                done(_explain(host, tally, settings))


def _report(
    backends: Sequence[BackendLike], selection: list[Pair], settings: Settings, finished: list[Result], notes: list[str]
) -> Report:
    found = {(r.backend, r.op, r.dtype): r for r in finished}
    chosen = {"profile": settings.profiles.name, "depth": settings.depth, "seed": settings.seed}
    chosen |= {"shard": str(settings.shard)} if settings.shard.count > 1 else {}
    chosen |= {"repeat": settings.repeat} if settings.repeat > 1 else {}
    chosen |= {"huge": True} if settings.huge else {}
    chosen |= {"supports": "given"} if settings.scope.claims else {}
    chosen |= {"cases": "listed"} if settings.scope.listed else {}
    chosen |= {f"program {name}": program.origin for name, program in settings.programs.items()}
    keys = ((name, *pair) for name in backend_names(backends) for pair in selection)
    results = [found.get(key) or Result(*key) for key in keys]
    claims = dict.fromkeys(f"{r.backend} claims for {r.op}: {r.claim}" for r in results if r.claim)
    # A dtype outside a claim has no row.
    results = [r for r in results if r.counts.total() or r.withheld or not r.claim] or results
    return Report(
        {"opgold": version("opgold"), **chosen}, results, notes=[*claims, *notes], digests=settings.digests(selection)
    )


def run_checks(backends: Sequence[BackendLike], selection: list[Pair], settings: Settings) -> Report:
    """Check each (op, dtype) pair on each backend."""
    settings.notify, selection = once_each(settings.notify), settings.scope.narrowed(selection)
    allowed_bytes()  # A mistake there should not wait for the end of the run.
    finished: list[Result] = []
    notes: list[str] = []
    try:
        schedule(_check, backends, selection, settings, finished.append)
        notes += check_huge(backends, finished, settings, _kernel)
    except KeyboardInterrupt:
        raise Interrupted(replace(_report(backends, selection, settings, finished, notes), interrupted=True)) from None
    return _report(backends, selection, settings, finished, notes)
