"""Workers and `exec:` need process groups, signals and inherited sockets, which Windows lacks."""

import os
import select
import signal

from opgold.spec.errors import UsageError

_NEEDED = (os, "killpg"), (os, "register_at_fork"), (os, "writev"), (select, "poll"), (signal, "SIGKILL")
_IN_PROCESS = (
    "Use WSL, or check Python functions in your own process, as in opgold.check({'softmax': softmax}) or "
    "opgold.check(module). A program in another language can answer a golden set, which `opgold golden verify` judges"
)


def require_posix(what: str) -> None:
    if os.name != "posix" or not all(hasattr(module, name) for module, name in _NEEDED):
        raise UsageError(f"{what} a POSIX system, such as Linux or macOS. {_IN_PROCESS}")
