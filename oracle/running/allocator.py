"""Tune a process of opgold's own for judging."""

import ctypes
import gc
import platform
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def loading_for_good() -> Iterator[None]:
    """What a process imports stays to its end, so the garbage collector need not search it, now or later."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def tune_memory() -> None:
    """A run makes and drops a great many small objects and mid-sized arrays."""
    gc.set_threshold(50_000)
    if platform.libc_ver()[0] == "glibc":  # It would hand each array's pages back, and fault them in again.
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 1 << 28)
        ctypes.CDLL(None).mallopt(mmap_threshold, 1 << 25)
