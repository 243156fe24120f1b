"""The command line's entry point."""

import io
import os
import pkgutil
import signal
import sys
from importlib import import_module

from opgold.oracle.running.allocator import loading_for_good, tune_memory
from opgold.spec.errors import OpError, UsageError


def _speak_utf8() -> None:
    """In the C locale, Python could neither print a name such as "ë" nor open a file that has it."""
    if sys.getfilesystemencoding() == "ascii" and "utf8" not in sys._xoptions:
        os.execve(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]], {**os.environ, "PYTHONUTF8": "1"})
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def _load_commands() -> None:
    """Only the one that is asked for, if it has a file of its name."""
    from opgold import _commands

    names = [module.name for module in pkgutil.iter_modules(_commands.__path__)]
    for name in [name for name in names if [name] == sys.argv[1:2]] or names:
        import_module(f"{_commands.__name__}.{name}")


def main() -> None:
    _speak_utf8()
    with loading_for_good():
        from opgold._commands import app
        from opgold._commands._ending import say
        from opgold.oracle.reports.model import BAD_USAGE
        from opgold.spec.made import forget_programs

        _load_commands()
    tune_memory()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So a run that CI cancels ends as one does on Ctrl-C.
    try:
        app(prog_name="opgold")
    except (UsageError, OpError) as error:
        say(str(error))
        sys.exit(BAD_USAGE)
    finally:
        forget_programs()
