"""Decide where a run's work is done: on threads, in processes, or on a cluster."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import chain, groupby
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
PAIRS_FOR_PROCESSES = {"quick": 24, "standard": 4, "deep": 2}
# With so many ops for each process, one takes all the dtypes of an op, which share planning and kernels.
OPS_TO_KEEP_WHOLE = 8
# Any other backend may need a device to itself, or take long to load, so a run of one op starts it only once.
_OURS_ON_THE_HOST = ("reference", "exact", "cpu")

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


def _job(
    check: Check, backends: Sequence[BackendLike], settings: Settings, shares: Iterator[list[Pair]], tell: Tell
) -> None:
    settings = replace(settings, notify=partial(tell, "notify"), progress=partial(tell, "progress"))
    _on_threads(check, backends, chain.from_iterable(shares), settings, 1, partial(tell, "result"))


def schedule(
    check: Check, backends: Sequence[BackendLike], selection: list[Pair], settings: Settings, done: Done
) -> None:
    def progress(pairs: float) -> None:
        settings.progress(pairs / len(selection))

    by_op = [list(pairs) for _, pairs in groupby(selection, key=lambda pair: pair[0])]
    is_large = len(selection) >= PAIRS_FOR_PROCESSES[settings.depth]
    parts = selection if is_large and all(backend in _OURS_ON_THE_HOST for backend in backends) else by_op
    count = min(settings.jobs or min(os.cpu_count() or 1, 4, len(parts)), len(selection))
    if not all(isinstance(backend, str | Path) for backend in backends):
        with ExitStack() as stack:  # Functions in the caller's process run on the caller's thread.
            check(_opened(backends, settings, stack), iter(selection), replace(settings, progress=progress), done)
    elif settings.scheduler or (count > 1 and is_large):
        job = partial(_job, check, backends, replace(settings, notify=ignore, progress=ignore))
        listeners: Listeners = {"notify": settings.notify, "progress": progress, "result": done}
        keeps_whole = len(by_op) >= OPS_TO_KEEP_WHOLE * count and not settings.scheduler
        share_out(job, by_op if keeps_whole else [[pair] for pair in selection], count, settings.scheduler, listeners)
    else:
        _on_threads(check, backends, iter(selection), replace(settings, progress=progress), count, done)
