"""A worker process: `python -m opgold.oracle.running.worker SOCKET BACKEND [watch]`."""

import gc
import os
import subprocess
import sys
import warnings
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection

from opgold.oracle.backends.command import CommandBackend
from opgold.oracle.backends.loading import load_backend
from opgold.oracle.backends.sources import Watch
from opgold.oracle.running.answer import answer
from opgold.spec.errors import UsageError


def serve(connection: Connection, name: str, is_watched: bool) -> None:
    """It is sent lists of cases, or None to ask for the backend's sources. An empty list ends it."""
    sys.path[:] = connection.recv()
    watch, has_answered = Watch(name) if is_watched else None, False
    try:
        backend = load_backend(name, notify=connection.send)
    except UsageError as error:
        connection.send(error)
        return
    gc.freeze()
    connection.send(backend.traits)
    ask = backend.answer if isinstance(backend, CommandBackend) else partial(answer, backend, latest=[])
    while (cases := connection.recv()) != []:
        if cases is None:
            assert watch
            connection.send(watch.sources(has_answered=has_answered))
        for case in cases or ():
            connection.send((ask(case), backend.is_lost()))
            has_answered = True
    if isinstance(backend, CommandBackend):
        backend.close()
    connection.close()


if __name__ == "__main__":
    # Standard input ends when the parent goes, however it goes. A thread could not watch it past a kernel with the GIL.
    watcher = subprocess.Popen(["/bin/sh", "-c", "read _; kill -s KILL 0"], stdout=subprocess.DEVNULL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    warnings.simplefilter("ignore")
    own = Connection(int(sys.argv[1]))
    os.set_inheritable(own.fileno(), False)
    os.register_at_fork(after_in_child=own.close)
    with suppress(EOFError, ConnectionError):
        serve(own, sys.argv[2], sys.argv[3:] == ["watch"])
