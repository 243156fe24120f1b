"""Keep a process that a backend forks from coming back into opgold, where it would answer as a second backend."""

import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def ending_forks() -> Iterator[None]:
    """A forked child that leaves the block ends there, with the status that Python would give it."""
    parent, status = os.getpid(), 0
    try:
        yield
    except SystemExit as error:
        status = error.code if isinstance(error.code, int) else int(error.code is not None)
        raise
    except BaseException:
        status = 1
        if os.getpid() != parent:
            traceback.print_exc()
        raise
    finally:
        if os.getpid() != parent:
            os._exit(status)
