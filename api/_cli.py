"""The command line's entry point."""

import pkgutil
import sys
from importlib import import_module

from opgold import _commands
from opgold._commands._ending import BAD_USAGE, say
from opgold.oracle.memory import tune_memory
from opgold.spec.errors import OpError, UsageError


def main() -> None:
    for module in pkgutil.iter_modules(_commands.__path__, f"{_commands.__name__}."):
        import_module(module.name)
    tune_memory()
    try:
        _commands.app(prog_name="opgold")
    except (UsageError, OpError) as error:
        say(str(error))
        sys.exit(BAD_USAGE)
