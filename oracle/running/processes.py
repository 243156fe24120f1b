"""Start a process of opgold's own, and talk to it.

The child runs a job, which takes items and tells (topic, content) messages. It tells NEXT when it is ready for an item,
and the parent sends one, or None if there are no more. Its last message is DONE, or ERROR with the exception.

Process pools do not fit. A forked child inherits the caller's threads and CUDA state, a spawned one runs the caller's
script again, and neither kind can time out one case of a batch.
"""

import os
import signal
import socket
import subprocess
import sys
import threading
import traceback
import weakref
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import IO, Any, TypeVar

from opgold.oracle.posix import require_posix
from opgold.oracle.running.allocator import loading_for_good
from opgold.oracle.running.channel import Channel, ready

NEXT, DONE, ERROR, SILENCE = "next", "done", "error", "silence"

Item = TypeVar("Item")
Tell = Callable[[str, Any], None]
Job = Callable[[Iterator[Item], Tell], None]


class Process:
    """Ctrl-C reaches only its parent. It ends with the parent, and so does all that it started."""

    def __init__(self, job: Job[Any], *, folder: str | None = None, is_quiet: bool = False) -> None:
        """What a quiet process prints is not shown, except for its last line if it dies."""
        require_posix("a backend that is given by name or path runs in worker processes, which need")
        ours, theirs = socket.socketpair()
        ours.setblocking(True)  # Whatever default timeout the caller has set.
        self.channel = Channel(ours)
        weakref.finalize(self, ours.close)
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-c", f"from {__name__} import main; main()", str(theirs.fileno())],
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE if is_quiet else None,
                stderr=subprocess.STDOUT if is_quiet else None,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                # OpenBLAS's idle threads would spin for a tenth of a second after each use, and after loading.
                env={"OPENBLAS_THREAD_TIMEOUT": "16", **os.environ},
            )
        self.killed = False
        self._printed: deque[bytes] = deque(maxlen=1)
        self._drain = threading.Thread(target=self._keep_last_line, args=(self._child.stdout,), daemon=True)
        self._drain.start()
        threading.Thread(target=self._hang_up_after_exit, daemon=True).start()
        self.send(sys.path)
        self.send(job)

    def _hang_up_after_exit(self) -> None:
        """A process that a backend forked may hold the socket open, and a read or a write would wait for ever."""
        with suppress(OSError):
            self._child.wait()
            self.channel.socket.shutdown(socket.SHUT_RDWR)

    def _keep_last_line(self, output: IO[bytes] | None) -> None:
        if output:
            with output:
                self._printed.extend(iter(lambda: output.readline(300), b""))

    def send(self, item: Any) -> None:
        with suppress(OSError):  # A process that has died shows when its next message is due.
            self.channel.send(item)

    def receive(self, seconds: float | None = None) -> tuple[str, Any]:
        """The next message. Its topic is SILENCE if none came in time. EOFError means that the process has died."""
        try:
            return self.channel.receive() if ready([self.channel], seconds) else (SILENCE, None)
        except OSError:
            raise EOFError from None

    def interrupt(self) -> None:
        """Its job gets a KeyboardInterrupt, and may still tell what it has done."""
        self._child.terminate()

    def kill(self) -> None:
        if not self.killed:
            self.killed = True
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, signal.SIGKILL)
        self._child.wait()
        assert self._child.stdin
        self._child.stdin.close()

    def cause_of_death(self) -> str:
        self.kill()
        self._drain.join(1)
        code = self._child.returncode
        cause = f"was killed: {signal.strsignal(-code)}" if code < 0 else f"exited with status {code}"
        lines = (line.decode(errors="replace").strip() for line in self._printed.copy())
        return cause + "".join(f"; it last printed {line!r}" for line in lines)


def _serve(channel: Channel) -> None:
    lock = threading.Lock()

    def tell(topic: str, content: Any) -> None:
        with lock:
            channel.send((topic, content))

    def next_item() -> Any:
        tell(NEXT, None)
        return channel.receive()

    sys.path[:] = channel.receive()
    try:
        with loading_for_good():
            job = channel.receive()
        job(iter(next_item, None), tell)
    except Exception as error:
        error.add_note(traceback.format_exc())
        tell(ERROR, error)
    else:
        tell(DONE, None)


def main() -> None:
    """The child starts here."""
    # Standard input ends when the parent goes, however it goes. A thread could not watch it past a kernel with the GIL.
    _watcher = subprocess.Popen(["/bin/sh", "-c", "read _; kill -s KILL 0"], stdout=subprocess.DEVNULL)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    end = socket.socket(fileno=int(sys.argv[1]))
    end.setblocking(True)
    end.set_inheritable(False)
    os.register_at_fork(after_in_child=end.close)
    with suppress(EOFError, ConnectionError):
        _serve(Channel(end))
