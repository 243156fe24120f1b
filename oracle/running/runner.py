"""Run the cases of many ops on many backends."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import partial
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from opgold.oracle.backends.interface import Functions, Notify, Traits
from opgold.oracle.backends.loading import BUILT_IN, BackendLike, backend_names
from opgold.oracle.cases.case import build
from opgold.oracle.cases.plan.planner import Kernel, kernel_among
from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.cases.scope import Scope
from opgold.oracle.judging.profiles import Profiles
from opgold.oracle.reports.model import Report, Result, digest
from opgold.oracle.running.answer import Answer
from opgold.oracle.running.hosts import Host, InProcess, Worker
from opgold.oracle.running.lanes import Tell, shared_out
from opgold.oracle.running.shards import Shard
from opgold.oracle.running.tally import Tally
from opgold.oracle.running.trial import Trial, ask, smallest_failure
from opgold.spec.caching import cached_property
from opgold.spec.registry import all_names

BATCH_CASES = 128
BATCH_ELEMENTS = 1 << 20
ELEMENTS_AHEAD = 8 << 20
# Threads start at once, but share one core for judging. From this many (op, dtype) pairs, each lane gets a process.
PAIRS_FOR_PROCESSES = 24

T = TypeVar("T")
Pair = tuple[str, str]
Done = Callable[[Result], None]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C, with a report of the ops and dtypes that were finished by then."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report


def _ignore(_: object) -> None:
    """Unlike a lambda, it can be sent to another process."""


@dataclass
class Settings:
    profiles: Profiles
    depth: str
    seed: int
    timeout: float
    jobs: int | None
    shard: Shard = field(default_factory=Shard)
    scope: Scope = field(default_factory=Scope)
    repeat: int = 1
    notify: Notify = _ignore
    progress: Callable[[float], None] = _ignore  # Called with each share of the run that is done.
    scheduler: str | None = None  # The address of a Dask cluster that does the work.
    named: frozenset[str] = frozenset()  # Ops that the user asked for by name, of a backend that the user chose.

    def digests(self, selection: list[Pair]) -> dict[str, str]:
        """What the shards of a run must have in common, besides what a report shows as its settings."""
        return {
            "selection": digest(selection),
            "profile": digest([self.profiles.default, *self.profiles.by_op.items()]),
            "claims": digest((name, claim.text) for name, claim in self.scope.claims.items()),
            "cases": digest(self.scope.listed or ()),
        }

    def recipes(self, pair: Pair, kernel: Kernel) -> list[Recipe]:
        return self.shard.select(self.scope.recipes(*pair, self.depth, self.seed, kernel))

    def invalid_recipes(self, pair: Pair, kernel: Kernel) -> list[Recipe]:
        return self.shard.select(self.scope.invalid_recipes(*pair, self.seed, kernel))


def _batches(recipes: list[Recipe]) -> Iterator[list[Recipe]]:
    batch, elements = [], 0
    for recipe in sorted(recipes, key=lambda recipe: recipe.elements):
        batch.append(recipe)
        elements += recipe.elements
        if len(batch) == BATCH_CASES or elements > BATCH_ELEMENTS:
            yield batch
            batch, elements = [], 0
    if batch:
        yield batch


def open_host(backend: BackendLike, settings: Settings) -> Host:
    if isinstance(backend, str | Path):
        return Worker(str(backend), settings.timeout, settings.notify)
    return InProcess(backend)


class _Seat:
    """A backend's host. A worker has a thread that waits on it, and does what it is given in order."""

    def __init__(self, backend: BackendLike, settings: Settings, stack: ExitStack) -> None:
        self._waiter = stack.enter_context(ThreadPoolExecutor(1))
        self.host = open_host(backend, settings)
        stack.callback(self.host.close)  # Before the waiter is joined, since it may be waiting on a hang.
        self._may_claim = backend not in BUILT_IN

    @cached_property
    def _traits(self) -> Traits:
        """Planning waits for these, so a backend that claims nothing is not asked."""
        return self.start(lambda host: host.traits())() if self._may_claim else Traits()

    def kernel(self, name: str, scope: Scope) -> Kernel:
        claim = scope.claim(name, self._traits.claims)
        return kernel_among(self._traits.functions, name, claim) if self._may_claim else Kernel(claim, is_own=False)

    def start(self, task: Callable[[Host], T]) -> Callable[[], T]:
        bound = partial(task, self.host)
        return self._waiter.submit(bound).result if isinstance(self.host, Worker) else bound


def _ask(tally: Tally, trials: list[Trial], repeat: int, host: Host) -> list[tuple[Trial, Answer]]:
    tally.traits = host.traits()
    return ask(host, list(filter(tally.takes, trials)), repeat)


def _refuse_invalid(tally: Tally, settings: Settings, host: Host) -> None:
    recipes = settings.invalid_recipes((tally.result.op, tally.result.dtype), tally.kernel)
    trials = (Trial(build(recipe), settings.profiles) for recipe in recipes)
    for trial, answer in _ask(tally, [trial for trial in trials if not trial.call], 1, host):
        tally.record(trial, answer)


def similar_function(op: str, functions: Functions) -> str:
    """The function that was probably meant to serve an op which has none."""
    spare = {name.lower(): name for name in sorted(functions) if name not in all_names()}
    return next((spare[name] for name in get_close_matches(op.lower(), spare, 1, 0.7) if op not in functions), "")


def _conclude(seat: _Seat, tally: Tally, settings: Settings, done: Done) -> None:
    if has_no_case := settings.shard.count > 1 and not tally.result.counts:
        tally.traits = seat.start(lambda host: host.traits())()
    if tally.traits.validates and (tally.passing or tally.failing or has_no_case):  # Refusing everything is no pass.
        seat.start(partial(_refuse_invalid, tally, settings))()
    result = tally.result
    result.simulated = tally.traits.simulated
    result.required = result.op in settings.named or result.op in tally.traits.functions
    if tally.least:
        seen = *tally.least, tally.failing, tally.passing
        result.passing = list(map(str, tally.passing))
        result.smallest = seat.start(
            partial(smallest_failure, *seen, claim=tally.kernel.claim, repeat=settings.repeat)
        )()
    elif result.required and not tally.passing:
        result.similar = similar_function(result.op, tally.traits.functions)
    done(result)


def _collect(tally: Tally, answers: Callable[[], list[tuple[Trial, Answer]]]) -> None:
    for trial, answer in answers():
        tally.record(trial, answer)


def _by_claim(seats: list[_Seat], results: list[Result], settings: Settings) -> Iterator[list[tuple[_Seat, Tally]]]:
    """Backends share their cases and intervals, unless their claims or signatures differ."""
    left = [(seat, Tally(own, seat.kernel(own.op, settings.scope))) for seat, own in zip(seats, results, strict=True)]
    for _, tally in left:
        tally.result.claim = tally.kernel.claim.text if tally.kernel.claim else None
    while left:
        kernel = left[0][1].kernel
        yield [pair for pair in left if pair[1].kernel == kernel]
        left = [pair for pair in left if pair[1].kernel != kernel]


def _run_lane(seats: list[_Seat], groups: Iterable[list[Result]], settings: Settings, share: float, done: Done) -> None:
    """Fill in results. Cases and intervals are made some way ahead, while workers start and answer."""
    waiting: deque[tuple[int, list[Callable[[], None]]]] = deque()

    def catch_up(room: int) -> None:
        while waiting and sum(elements for elements, _ in waiting) >= room:
            for step in waiting.popleft()[1]:
                step()

    for pairs in chain.from_iterable(_by_claim(seats, results, settings) for results in groups):
        first = pairs[0][1]
        planned = settings.scope.recipes(
            first.result.op, first.result.dtype, settings.depth, settings.seed, first.kernel
        )
        recipes, plan = settings.shard.select(planned), digest(planned)
        for _, tally in pairs:
            tally.result.plan = plan
        for batch in _batches(recipes):
            trials = [trial for recipe in batch if (trial := Trial(build(recipe), settings.profiles)).call]
            steps = [
                partial(_collect, tally, seat.start(partial(_ask, tally, trials, settings.repeat)))
                for seat, tally in pairs
            ]
            for trial in trials:
                if any(tally.will_judge(trial) for _, tally in pairs):
                    _ = trial.pieces
            progress = partial(settings.progress, share * len(pairs) / len(seats) * len(batch) / len(recipes))
            waiting.append((max(sum(recipe.elements for recipe in batch), BATCH_ELEMENTS // 4), [*steps, progress]))
            catch_up(ELEMENTS_AHEAD)
        waiting.append((0, [partial(_conclude, seat, tally, settings, done) for seat, tally in pairs]))
    catch_up(0)


def once_each(notify: Notify) -> Notify:
    lock, said = threading.Lock(), set()

    def say(message: str) -> None:
        with lock:
            if message not in said:
                said.add(message)
                notify(message)

    return say


def _blank_results(backends: Sequence[BackendLike], pair: Pair) -> list[Result]:
    return [Result(name, *pair) for name in backend_names(backends)]


def _on_threads(
    backends: Sequence[BackendLike], selection: list[Pair], settings: Settings, jobs: int, done: Done
) -> None:
    groups = [_blank_results(backends, pair) for pair in selection]
    unclaimed = iter(groups)
    with ThreadPoolExecutor(jobs) as pool, ExitStack() as stack:
        all_seats = [[_Seat(backend, settings, stack) for backend in backends] for _ in range(jobs)]
        lanes = [partial(_run_lane, seats, unclaimed, settings, 1 / len(groups), done) for seats in all_seats]
        if jobs == 1:
            lanes[0]()
        else:
            for future in as_completed([pool.submit(lane) for lane in lanes]):
                future.result()  # The first error ends the run.


def _own_process(
    backends: Sequence[BackendLike], settings: Settings, share: float, pairs: Iterator[Pair], tell: Tell
) -> None:
    settings.notify, settings.progress = partial(tell, "notify"), partial(tell, "progress")
    groups = (_blank_results(backends, pair) for pair in pairs)
    with ExitStack() as stack:
        seats = [_Seat(backend, settings, stack) for backend in backends]
        _run_lane(seats, groups, settings, share, partial(tell, "result"))


def _on_processes(
    backends: Sequence[BackendLike], selection: list[Pair], settings: Settings, jobs: int, done: Done
) -> None:
    lane = partial(_own_process, backends, replace(settings, notify=_ignore, progress=_ignore), 1 / len(selection))
    listeners: dict[str, Callable[[Any], None]] = {"notify": settings.notify, "progress": settings.progress}
    shared_out(lane, selection, jobs, settings.scheduler, {**listeners, "result": done})


def run_checks(backends: Sequence[BackendLike], selection: list[Pair], settings: Settings) -> Report:
    """Check each (op, dtype) pair on each backend."""
    settings.notify, selection = once_each(settings.notify), settings.scope.narrowed(selection)
    # One op seldom repays the start of further workers.
    jobs = min(settings.jobs or min(os.cpu_count() or 1, 4, len({name for name, _ in selection})), len(selection))
    if not all(isinstance(backend, str | Path) for backend in backends):
        jobs = 1  # Functions in the caller's process run on the caller's thread.
    is_large = jobs > 1 and len(selection) >= PAIRS_FOR_PROCESSES
    run = _on_processes if is_large or settings.scheduler else _on_threads
    finished: list[Result] = []
    try:
        run(backends, selection, settings, jobs, finished.append)
    except KeyboardInterrupt:
        raise Interrupted(replace(_report(backends, selection, settings, finished), interrupted=True)) from None
    return _report(backends, selection, settings, finished)


def _report(
    backends: Sequence[BackendLike], selection: list[Pair], settings: Settings, finished: list[Result]
) -> Report:
    found = {(r.backend, r.op, r.dtype): r for r in finished}
    chosen = {"profile": settings.profiles.name, "depth": settings.depth, "seed": settings.seed}
    chosen |= {"shard": str(settings.shard)} if settings.shard.count > 1 else {}
    chosen |= {"repeat": settings.repeat} if settings.repeat > 1 else {}
    chosen |= {"supports": "given"} if settings.scope.claims else {}
    chosen |= {"cases": "listed"} if settings.scope.listed else {}
    keys = ((name, *pair) for name in backend_names(backends) for pair in selection)
    results = [found.get(key) or Result(*key) for key in keys]
    claims = dict.fromkeys(f"{r.backend} claims for {r.op}: {r.claim}" for r in results if r.claim)
    # A dtype outside a claim has no row.
    results = [r for r in results if r.counts.total() or r.withheld or not r.claim] or results
    return Report(
        {"opgold": version("opgold"), **chosen}, results, notes=list(claims), digests=settings.digests(selection)
    )
