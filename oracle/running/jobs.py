"""Share out work among processes, each of which asks for the next item when it is ready for one.

A process pool does not fit, for the reasons in hosts.py, and because a lane keeps its workers from item to item.
"""

import os
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from opgold.oracle.running.allocator import tune_memory
from opgold.spec.errors import UsageError

Item = TypeVar("Item")
Tell = Callable[[str, Any], None]
Lane = Callable[[Iterator[Item], Tell], None]
Listeners = Mapping[str, Callable[[Any], None]]


def _start(stack: ExitStack, folder: str | None) -> tuple[Connection, "subprocess.Popen[bytes]"]:
    connection, theirs = Pipe()
    with theirs:
        child = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import main; main()", str(theirs.fileno())],
            cwd=folder,
            stdin=subprocess.PIPE,
            pass_fds=[theirs.fileno()],
            start_new_session=True,  # Ctrl-C reaches only the parent, which ends its lanes. Their workers follow.
            env={"OPENBLAS_THREAD_TIMEOUT": "16", **os.environ},
        )
    stack.enter_context(connection)
    stack.enter_context(child)
    stack.callback(child.kill)
    return connection, child


def in_processes(
    lane: Lane[Item], items: list[Item], count: int, listeners: Listeners, folder: str | None = None
) -> None:
    """Run `lane` in `count` processes. What one tells goes to the topic's listener. An error ends them all."""
    unclaimed = iter(items)
    with ExitStack() as stack:
        running = dict(_start(stack, folder) for _ in range(count))
        for connection in running:
            with suppress(OSError):  # A lane that has died shows below.
                connection.send(sys.path)
                connection.send(lane)
        while running:
            ready = wait(list(running))
            for connection in [each for each in running if each in ready]:
                try:
                    topic, content = connection.recv()
                    if topic == "next":
                        connection.send(next(unclaimed, None))
                except (EOFError, OSError):
                    status = running[connection].wait()
                    raise UsageError(
                        f"a judging process ended with status {status}; if memory ran out, use fewer --jobs"
                    ) from None
                if topic == "error":
                    raise content
                if topic == "done":
                    del running[connection]
                elif topic != "next":
                    listeners[topic](content)


def shared_out(lane: Lane[Item], items: list[Item], jobs: int, scheduler: str | None, listeners: Listeners) -> None:
    """On the Dask cluster at `scheduler`, or else in `jobs` processes here. "notify" needs a listener."""
    if scheduler is None:
        in_processes(lane, items, min(jobs, len(items)), listeners)
    else:
        from opgold.oracle.running.cluster import on_cluster

        on_cluster(lane, items, scheduler, listeners)


def _serve(connection: Connection) -> None:
    lock = threading.Lock()

    def tell(topic: str, content: Any) -> None:
        with lock:
            connection.send((topic, content))

    def claim() -> Any:
        tell("next", None)
        return connection.recv()

    sys.path[:] = connection.recv()
    try:
        lane = connection.recv()
        tune_memory()
        lane(iter(claim, None), tell)
    except Exception as error:
        error.add_note(traceback.format_exc())
        tell("error", error)
    else:
        tell("done", None)


def _end_with_parent() -> None:
    os.read(0, 1)  # Standard input ends when the parent goes, however it goes.
    os._exit(1)


def main() -> None:
    threading.Thread(target=_end_with_parent, daemon=True).start()
    with suppress(EOFError, ConnectionError):
        _serve(Connection(int(sys.argv[1])))
