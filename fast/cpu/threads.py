"""Launch kernels on a team of threads. Unlike numba's own pools, it survives a fork and serves concurrent callers."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from ctypes import CFUNCTYPE, c_char_p, c_int64
from functools import cache
from typing import Any

from opgold.fast.core.arguments import flattened
from opgold.fast.cpu import c_api, team
from opgold.fast.cpu.compiling import Kernel, function
from opgold.spec.errors import UsageError

# Calling on a thread costs about as much as this many cheap elements.
WORK_PER_THREAD = 1 << 14
# While it is set, launches go to this function and are not run. It gets their words, and what those point into.
RECORDER: ContextVar[Callable[[Kernel, list[Any], tuple[Any, ...]], None] | None] = ContextVar("recorder", default=None)
THREADS_VARIABLE = "OPGOLD_THREADS"


def thread_count() -> int:
    setting = os.environ.get(THREADS_VARIABLE)
    if setting is None:
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    if not setting.isdecimal() or int(setting) < 1:
        raise UsageError(f"{THREADS_VARIABLE} must be a whole number from 1, but is {setting!r}")
    return int(setting)


class Team:
    def __init__(self) -> None:
        self.lead_address = function(team.lead)
        self.lead = CFUNCTYPE(c_int64, c_int64, c_char_p, c_int64, c_int64)(self.lead_address)
        # It is never freed, since a helper may still be watching it while Python shuts down.
        self.board = c_api.zeroed_memory(team.WORDS + team.LINE, 8) + 63 & -64
        self._seats, self._lock = 1, threading.Lock()

    def gather(self, shares: int) -> int:
        """Start the helpers for work of so many shares, and give the number of threads to run it on."""
        threads = min(shares, thread_count(), team.MOST_THREADS) if shares > 1 else 1
        if self._seats < threads:
            with self._lock, suppress(RuntimeError):  # Python is shutting down, or has no thread to give.
                while (seat := self._seats) < threads:
                    bell = self.board + 8 * (team.SEATS + team.LINE * seat + team.BELL)
                    c_int64.from_address(bell).value = c_api.new_lock()
                    serve = CFUNCTYPE(c_int64, c_int64, c_int64)(function(team.serve))
                    threading.Thread(target=serve, args=(self.board, seat), name="opgold", daemon=True).start()
                    self._seats += 1
        return threads


own_team = cache(Team)
if hasattr(os, "register_at_fork"):  # Windows does not fork.
    os.register_at_fork(after_in_child=own_team.cache_clear)


def in_parallel(kernel: Kernel, items: int, work: int, *arguments: Any) -> None:
    """Run a kernel `(start, stop, *arguments)` on parts of range(items). How it is cut must not change the result."""
    shares = min(work // WORK_PER_THREAD, items)
    words = flattened(arguments, [kernel.layout.size // 8, kernel.entry, kernel.address, items, shares])
    if record := RECORDER.get():
        record(kernel, words, arguments)
        return
    own = own_team()
    if not own.lead(own.board, kernel.layout.pack(*words), len(words), own.gather(shares)):
        raise MemoryError("a kernel could not allocate its scratch space")
