"""Decide where a run's work is done: on threads, in processes, or on a cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from opgold.oracle.backends.loading import BackendLike
from opgold.oracle.reports.model import Result
from opgold.oracle.running.cluster import on_cluster
from opgold.oracle.running.hosts import HostQueue
from opgold.oracle.running.jobs import Listeners, in_processes
from opgold.oracle.running.processes import Item, Job, Tell
from opgold.oracle.running.settings import Pair, Settings, ignore
from opgold.spec.made import with_made_ops

# Threads start at once, but share one core for judging. From this many (op, dtype) pairs, each job gets a process.
PAIRS_FOR_PROCESSES = 24

Done = Callable[[Result], None]
# Takes pairs until none is left, and checks each on its own hosts. It reports a progress of 1 for each pair.
Check = Callable[[list[HostQueue], Iterator[Pair], Settings, Done], None]


def share_out(job: Job[Item], items: list[Item], count: int, scheduler: str | None, listeners: Listeners) -> None:
    """On the Dask cluster at `scheduler`, or else in `count` processes here. "notify" needs a listener."""
    job = with_made_ops(job)
    if scheduler is None:
        in_processes(job, items, min(count, len(items)), listeners)
    else:
        on_cluster(job, items, scheduler, listeners)


def _opened(backends: Sequence[BackendLike], settings: Settings, stack: ExitStack) -> list[HostQueue]:
    return [stack.enter_context(closing(HostQueue(backend, settings))) for backend in backends]


def _on_threads(
    check: Check, backends: Sequence[BackendLike], pairs: Iterator[Pair], settings: Settings, count: int, done: Done
) -> None:
    """On an interrupt the workers end at once, and the threads judge what those had answered."""
    with ThreadPoolExecutor(count) as pool, ExitStack() as stack:  # Closing the hosts ends the threads.
        all_hosts = [_opened(backends, settings, stack) for _ in range(count)]
        futures = [pool.submit(check, hosts, pairs, settings, done) for hosts in all_hosts]
        try:
            for future in as_completed(futures):
                future.result()  # The first error ends the run.
        except KeyboardInterrupt:
            for host in chain(*all_hosts):
                host.stop()
            wait(futures)
            raise


def _job(check: Check, backends: Sequence[BackendLike], settings: Settings, pairs: Iterator[Pair], tell: Tell) -> None:
    settings = replace(settings, notify=partial(tell, "notify"), progress=partial(tell, "progress"))
    _on_threads(check, backends, pairs, settings, 1, partial(tell, "result"))


def schedule(
    check: Check, backends: Sequence[BackendLike], selection: list[Pair], settings: Settings, done: Done
) -> None:
    def progress(pairs: float) -> None:
        settings.progress(pairs / len(selection))

    # One op seldom repays the start of further workers.
    count = min(settings.jobs or min(os.cpu_count() or 1, 4, len({name for name, _ in selection})), len(selection))
    if not all(isinstance(backend, str | Path) for backend in backends):
        with ExitStack() as stack:  # Functions in the caller's process run on the caller's thread.
            check(_opened(backends, settings, stack), iter(selection), replace(settings, progress=progress), done)
    elif settings.scheduler or (count > 1 and len(selection) >= PAIRS_FOR_PROCESSES):
        job = partial(_job, check, backends, replace(settings, notify=ignore, progress=ignore))
        listeners: Listeners = {"notify": settings.notify, "progress": progress, "result": done}
        share_out(job, selection, count, settings.scheduler, listeners)
    else:
        _on_threads(check, backends, iter(selection), replace(settings, progress=progress), count, done)
