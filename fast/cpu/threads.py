"""Share work between threads. Unlike numba's own pools, this survives a fork and serves concurrent callers."""

import os
from collections.abc import Callable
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


def in_parallel(kernel: Callable[..., None], items: int, work: int, *arguments: Any) -> None:
    """Call `kernel(start, stop, *arguments)` on parts of range(items). How it is cut must not change the result."""
    parts = min(work // WORK_PER_THREAD, items)
    if parts < 2 or (parts := min(parts, thread_count())) < 2:
        kernel(0, items, *arguments)
        return
    cuts = [items * part // parts for part in range(parts + 1)]
    others = [_pool().submit(kernel, cuts[part], cuts[part + 1], *arguments) for part in range(1, parts)]
    try:
        kernel(0, cuts[1], *arguments)
    finally:
        for other in others:
            other.result()
