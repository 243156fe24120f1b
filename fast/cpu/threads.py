"""Share work between threads. Unlike numba's own pools, this survives a fork and serves concurrent callers."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

from opgold.spec.errors import UsageError

# Waking a thread costs about as much as this many cheap elements.
WORK_PER_THREAD = 1 << 18


def thread_count() -> int:
    setting = os.environ.get("OPGOLD_THREADS")
    if setting is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise UsageError(f"OPGOLD_THREADS must be a whole number from 1, but is {setting!r}")
    return int(setting)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(os.cpu_count(), "opgold")


os.register_at_fork(after_in_child=_pool.cache_clear)


def _cuts(items: int, least: int, threads: int) -> Iterator[tuple[int, int]]:
    """Ever smaller parts, so that a thread which starts late or runs slowly holds up no other."""
    start = 0
    while start < items:
        stop = min(start + max(2 * (items - start) // (3 * threads), least), items)
        yield start, stop
        start = stop


def in_parallel(kernel: Callable[..., None], items: int, work: int, *arguments: Any) -> None:
    """Call `kernel(start, stop, *arguments)` on parts of range(items). How it is cut must not change the result."""
    threads = min(work // WORK_PER_THREAD, items)
    if threads < 2 or (threads := min(threads, thread_count())) < 2:
        kernel(0, items, *arguments)
        return
    parts = iter(list(_cuts(items, max(items * WORK_PER_THREAD // work, 1), threads)))

    def work_off() -> None:
        for start, stop in parts:
            kernel(start, stop, *arguments)

    helpers = [_pool().submit(work_off) for _ in range(1, threads)]
    try:
        work_off()
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
