"""How much memory a huge case may take."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from opgold.spec.errors import UsageError
from opgold.spec.memory import KNOWS_MEMORY, MEMORY_BYTES

MEMORY_VARIABLE = "OPGOLD_HUGE_GB"


def allowed_bytes() -> float:
    text = os.environ.get(MEMORY_VARIABLE) or "inf"
    with suppress(ValueError):
        if float(text) >= 0:
            return float(text) * 1e9
    raise UsageError(f"{MEMORY_VARIABLE} must be a number of gigabytes, but is {text!r}")


def _from_proc(file: str, key: str) -> int | None:
    with suppress(OSError):
        if found := re.search(rf"{key}:\s*([0-9]+) kB", Path("/proc", file).read_text("utf-8")):
            return int(found[1]) << 10
    return None


def free_bytes() -> int:
    """Only Linux says. Elsewhere, half of the memory is taken to be free, or 4 GB if its size is unknown."""
    if not KNOWS_MEMORY:
        return int(min(allowed_bytes(), MEMORY_BYTES) if os.environ.get(MEMORY_VARIABLE) else 4e9)
    limit = MEMORY_BYTES
    with suppress(OSError, ValueError):  # A container may have less.
        limit = int(Path("/sys/fs/cgroup/memory.max").read_text("utf-8"))
    return int(min(_from_proc("meminfo", "MemAvailable") or MEMORY_BYTES // 2, limit, allowed_bytes()))


@contextmanager
def within_free_memory() -> Iterator[None]:
    """Linux grants more memory than it has, and then kills a process. Under a limit, the allocation fails instead."""
    if sys.platform != "linux" or not KNOWS_MEMORY:
        yield
        return
    import resource

    before = resource.getrlimit(resource.RLIMIT_DATA)
    limit = (_from_proc("self/status", "VmData") or MEMORY_BYTES) + free_bytes()
    if before[0] == resource.RLIM_INFINITY or limit < before[0]:
        resource.setrlimit(resource.RLIMIT_DATA, (limit, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)
