"""A worker process: `python -m opgold.oracle.worker SOCKET BACKEND`."""

import gc
import os
import signal
import sys
import threading
import warnings
from contextlib import suppress
from multiprocessing.connection import Connection

from opgold.oracle.answer import answer
from opgold.oracle.backends.loading import load_backend
from opgold.spec.errors import UsageError


def _die_with_parent(lifeline: int) -> None:
    """The parent holds the other end open and never writes, so this returns once it is gone, however it went."""
    os.read(lifeline, 1)
    os.killpg(0, signal.SIGKILL)


def serve(connection: Connection, name: str) -> None:
    sys.path[:] = connection.recv()
    try:
        backend = load_backend(name, notify=connection.send)
    except UsageError as error:
        connection.send(error)
        return
    gc.freeze()
    connection.send(backend.traits)
    while True:
        for case in connection.recv():
            connection.send(answer(backend, case))


if __name__ == "__main__":
    threading.Thread(target=_die_with_parent, args=(os.dup(0),), daemon=True).start()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    warnings.simplefilter("ignore")
    with suppress(EOFError, ConnectionError):
        serve(Connection(int(sys.argv[1])), sys.argv[2])
