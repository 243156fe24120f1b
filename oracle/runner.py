"""Run the cases of many ops on many backends."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from queue import SimpleQueue

from opgold.oracle.answer import Answer
from opgold.oracle.backends.interface import Notify, Traits
from opgold.oracle.backends.loading import BackendLike, backend_name
from opgold.oracle.cases.case import build
from opgold.oracle.cases.plan import plan, plan_invalid
from opgold.oracle.cases.recipe import Recipe, work
from opgold.oracle.hosts import Host, InProcess, Worker
from opgold.oracle.profiles import Profiles
from opgold.oracle.report import Report, Result
from opgold.oracle.trial import Trial, smallest_failure

BATCH_CASES = 64
BATCH_ELEMENTS = 1 << 20


@dataclass
class Settings:
    profiles: Profiles
    depth: str
    seed: int
    timeout: float
    jobs: int | None
    notify: Notify = lambda _: None
    progress: Callable[[float], None] = lambda _: None  # Called with each share of the run that is done.


@dataclass
class _Tally:
    result: Result
    traits: Traits
    passing: list[Recipe] = field(default_factory=list)
    failing: list[Recipe] = field(default_factory=list)
    least: tuple[Trial, Answer] | None = None

    def takes(self, trial: Trial) -> bool:
        if trial.call is None:
            return self.traits.validates
        fits = self.traits.most_work is None or work(trial.call) <= self.traits.most_work
        self.result.withheld += not fits
        return fits

    def record(self, trial: Trial, answer: Answer) -> None:
        verdict, recipe = trial.verdict(answer), trial.case.recipe
        self.result.counts[verdict.status] += 1
        if verdict.status == "pass":
            self.passing.append(recipe)
        elif verdict.status == "unsupported":
            self.result.unsupported[verdict.detail] += 1
        elif verdict.status == "fail":
            self.failing.append(recipe)
            self.result.failures[trial.case.id] = verdict
            if self.least is None or recipe.elements < self.least[0].case.recipe.elements:
                self.least = trial, answer


def _batches(recipes: list[Recipe]) -> Iterator[list[Recipe]]:
    batch, elements = [], 0
    for recipe in recipes:
        batch.append(recipe)
        elements += recipe.elements
        if len(batch) == BATCH_CASES or elements > BATCH_ELEMENTS:
            yield batch
            batch, elements = [], 0
    if batch:
        yield batch


def open_host(backend: BackendLike, settings: Settings) -> Host:
    return (
        Worker(str(backend), settings.timeout, settings.notify)
        if isinstance(backend, str | Path)
        else InProcess(backend)
    )


class _Lane:
    """One host for each backend. Workers answer a batch while this thread computes its intervals."""

    def __init__(self, backends: Sequence[BackendLike], settings: Settings, stack: ExitStack) -> None:
        self._settings, self._names = settings, [backend_name(backend) for backend in backends]
        self._waiters = stack.enter_context(ThreadPoolExecutor(len(backends)))
        self._hosts = []
        for backend in backends:
            self._hosts.append(open_host(backend, settings))
            stack.callback(self._hosts[-1].close)

    def _ask(self, host: Host, trials: list[Trial]) -> Callable[[], list[Answer]]:
        cases = [trial.case for trial in trials]
        return self._waiters.submit(host.ask, cases).result if isinstance(host, Worker) else lambda: host.ask(cases)

    def _try(self, trials: list[Trial], tallies: list[_Tally]) -> None:
        given = [list(filter(tally.takes, trials)) for tally in tallies]
        pending = list(map(self._ask, self._hosts, given))
        for tally, own in zip(tallies, given, strict=True):
            if not tally.result.unsupported or tally.passing:  # Spare the work for an op that a backend lacks.
                for trial in own:
                    _ = trial.pieces
        for tally, own, answers in zip(tallies, given, pending, strict=True):
            for trial, answer in zip(own, answers(), strict=True):
                tally.record(trial, answer)

    def check(self, name: str, dtype: str, share: float) -> list[Result]:
        settings = self._settings
        recipes = plan(name, dtype, settings.depth, settings.seed)
        traits = [host.traits() for host in self._hosts]
        tallies = [_Tally(Result(b, name, dtype, t.simulated), t) for b, t in zip(self._names, traits, strict=True)]
        for batch in _batches(recipes):
            trials = (Trial(build(recipe), settings.profiles) for recipe in batch)
            self._try([trial for trial in trials if trial.call], tallies)
            settings.progress(share * len(batch) / len(recipes))
        if any(each.validates for each in traits):
            trials = (Trial(build(recipe), settings.profiles) for recipe in plan_invalid(name, dtype, settings.seed))
            self._try([trial for trial in trials if not trial.call], tallies)
        for host, tally in zip(self._hosts, tallies, strict=True):
            if tally.least:
                tally.result.smallest = smallest_failure(host, *tally.least, tally.failing, tally.passing)
        return [tally.result for tally in tallies]


def _once_each(notify: Notify) -> Notify:
    lock, said = threading.Lock(), set()

    def say(message: str) -> None:
        with lock:
            if message not in said:
                said.add(message)
                notify(message)

    return say


def run_checks(backends: Sequence[BackendLike], selection: list[tuple[str, str]], settings: Settings) -> Report:
    """Check each (op, dtype) pair on each backend."""
    settings.notify = _once_each(settings.notify)
    # One op seldom repays the start of further workers.
    jobs = min(settings.jobs or min(os.cpu_count() or 1, 4, len({name for name, _ in selection})), len(selection))
    if not all(isinstance(backend, str | Path) for backend in backends):
        jobs = 1  # Functions in the caller's process run on the caller's thread.
    idle: SimpleQueue[_Lane] = SimpleQueue()

    def check(pair: tuple[str, str]) -> list[Result]:
        lane = idle.get()
        try:
            return lane.check(*pair, share=1 / len(selection))
        finally:
            idle.put(lane)

    with ThreadPoolExecutor(max(jobs, 1)) as pool, ExitStack() as stack:
        for _ in range(jobs):
            idle.put(_Lane(backends, settings, stack))
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        if jobs > 1:
            futures = [pool.submit(check, pair) for pair in selection]
            for future in as_completed(futures):
                future.result()  # The first error ends the run.
        groups = [future.result() for future in futures] if jobs > 1 else list(map(check, selection))
    recorded = {
        "opgold": version("opgold"),
        "profile": settings.profiles.name,
        "depth": settings.depth,
        "seed": settings.seed,
    }
    return Report(recorded, [group[index] for index in range(len(backends)) for group in groups])
