"""The command line's entry point."""

import ctypes
import gc
import pkgutil
import platform
import sys
from importlib import import_module

from opgold import _commands
from opgold._commands._ending import BAD_USAGE, say
from opgold.spec.errors import OpError, UsageError


def _tune_memory() -> None:
    """A run makes and drops a great many small objects and mid-sized arrays."""
    gc.freeze()
    gc.set_threshold(50_000)
    if platform.libc_ver()[0] == "glibc":  # It would hand each array's pages back, and fault them in again.
        trim_threshold, mmap_threshold = -1, -3
        ctypes.CDLL(None).mallopt(trim_threshold, 1 << 28)
        ctypes.CDLL(None).mallopt(mmap_threshold, 1 << 25)


def main() -> None:
    for module in pkgutil.iter_modules(_commands.__path__, f"{_commands.__name__}."):
        import_module(module.name)
    _tune_memory()
    try:
        _commands.app(prog_name="opgold")
    except (UsageError, OpError) as error:
        say(str(error))
        sys.exit(BAD_USAGE)
