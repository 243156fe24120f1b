"""A worker process: `python -m opgold.oracle.worker SOCKET BACKEND`."""

import gc
import os
import subprocess
import sys
import warnings
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection

from opgold.oracle.answer import answer
from opgold.oracle.backends.command import CommandBackend
from opgold.oracle.backends.loading import load_backend
from opgold.spec.errors import UsageError


def serve(connection: Connection, name: str) -> None:
    sys.path[:] = connection.recv()
    try:
        backend = load_backend(name, notify=connection.send)
    except UsageError as error:
        connection.send(error)
        return
    gc.freeze()
    connection.send(backend.traits)
    ask = backend.answer if isinstance(backend, CommandBackend) else partial(answer, backend, latest=[])
    while cases := connection.recv():
        for case in cases:
            connection.send((ask(case), backend.is_lost()))
    if isinstance(backend, CommandBackend):
        backend.close()
    connection.close()


if __name__ == "__main__":
    # Standard input ends when the parent goes, however it goes. A thread could not watch it past a kernel with the GIL.
    watcher = subprocess.Popen(["/bin/sh", "-c", "read _; kill -s KILL 0"], stdout=subprocess.DEVNULL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    warnings.simplefilter("ignore")
    with suppress(EOFError, ConnectionError):
        serve(Connection(int(sys.argv[1])), sys.argv[2])
