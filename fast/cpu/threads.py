"""Launch kernels on a team of threads. Unlike numba's own pools, it survives a fork and serves concurrent callers."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import ContextVar
from functools import cache
from typing import Any

import numpy as np
from numba import types

from opgold.fast.core.arguments import flattened
from opgold.fast.cpu import team
from opgold.fast.cpu.compiling import Kernel, function
from opgold.spec.dtypes import Array
from opgold.spec.errors import UsageError

# Calling on a thread costs about as much as this many cheap elements.
WORK_PER_THREAD = 1 << 16
# While it is set, launches go to this function and are not run. It gets their words, and what those point into.
RECORDER: ContextVar[Callable[[Kernel, list[Any], tuple[Any, ...]], None] | None] = ContextVar("recorder", default=None)
_BOARD, _LAUNCHES = types.int64[::1], types.Array(types.int64, 1, "C", readonly=True)


class LaunchError(MemoryError):
    """Outside a plan, which also guards its indices, only a lack of memory fails a launch."""


def thread_count() -> int:
    setting = os.environ.get("OPGOLD_THREADS")
    if setting is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise UsageError(f"OPGOLD_THREADS must be a whole number from 1, but is {setting!r}")
    return int(setting)


@cache
def _serve() -> Callable[[Array, int], None]:
    return function(team.serve, types.void(_BOARD, types.intp))


class _Team:
    def __init__(self) -> None:
        self.lead = function(team.lead, types.boolean(_BOARD, _LAUNCHES, types.intp))
        self.lock, self.board = threading.Lock(), np.zeros(team.WORDS, np.int64)
        self._pool = ThreadPoolExecutor(team.MOST_THREADS, "opgold")
        self._helpers: dict[int, Future[None]] = {}

    def wake(self, threads: int) -> None:
        for seat in range(1, threads):
            if seat not in self._helpers or self._helpers[seat].done():
                with suppress(RuntimeError):  # Python is shutting down, or has no thread to give.
                    self._helpers[seat] = self._pool.submit(_serve(), self.board, seat)


_team = cache(_Team)
if hasattr(os, "register_at_fork"):  # Windows does not fork.
    os.register_at_fork(after_in_child=_team.cache_clear)


def perform(launches: Array, shares: int) -> None:
    """Run launches in order. `shares` is the most threads that any of them can use."""
    own, threads = _team(), min(shares, thread_count(), team.MOST_THREADS) if shares > 1 else 1
    if threads > 1 and own.lock.acquire(blocking=False):
        try:
            own.wake(threads)
            succeeded = own.lead(own.board, launches, threads)
        finally:
            own.lock.release()
    else:  # A caller that finds the team busy works alone.
        succeeded = own.lead(own.board, launches, 1)
    if not succeeded:
        raise LaunchError("a kernel could not allocate its scratch space")


def in_parallel(kernel: Kernel, items: int, work: int, *arguments: Any) -> None:
    """Run a kernel `(start, stop, *arguments)` on parts of range(items). How it is cut must not change the result."""
    shares = min(work // WORK_PER_THREAD, items)
    words = flattened(arguments, [kernel.layout.size // 8, kernel.entry, kernel.address, items, shares])
    if record := RECORDER.get():
        record(kernel, words, arguments)
    else:
        perform(np.frombuffer(kernel.layout.pack(*words), np.int64), shares)
