"""One update of a file at a time."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from opgold.spec.errors import UsageError

MOST_WAIT_SECONDS = 60


def _lock_by_marker(path: Path, stack: ExitStack) -> None:
    """Windows cannot lock a folder. This lock outlives a process that is killed, so the wait has an end."""
    marker, deadline = path.with_name(f".{path.name}.lock"), time.monotonic() + MOST_WAIT_SECONDS
    while time.monotonic() < deadline:
        with suppress(FileExistsError):
            marker.mkdir()
            stack.callback(marker.rmdir)
            return
        time.sleep(0.05)
    raise UsageError(f"cannot write {path}: another run is updating it. If none is, remove {marker}")


def _lock(path: Path, stack: ExitStack) -> None:
    """The lock is on the folder, since the file is replaced, and a lock file would be litter."""
    try:
        from fcntl import LOCK_EX, flock
    except ImportError:
        _lock_by_marker(path, stack)
    else:
        stack.callback(os.close, folder := os.open(path.parent, os.O_RDONLY))
        flock(folder, LOCK_EX)


@contextmanager
def locked(path: Path) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            _lock(path.resolve(), stack)
        except OSError as error:
            raise UsageError(f"cannot write {path}: {error.strerror}") from None
        yield
