"""Where a backend runs: in a worker process, so that a crash or hang is one failed case, or in the caller's.

Process pools do not fit. A forked worker inherits the caller's threads and CUDA state, a spawned one runs the caller's
script again, and neither kind can time out one case of a batch.
"""

import os
import signal
import socket
import subprocess
import sys
import threading
from collections import Counter, deque
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from multiprocessing import Pipe
from pathlib import Path
from typing import IO, Any, Protocol, TypeVar

from opgold.oracle.backends.environment import PREFIX, public_name
from opgold.oracle.backends.interface import Notify, Traits
from opgold.oracle.backends.loading import BackendLike, load_backend
from opgold.oracle.backends.pipes import GRACE_SECONDS
from opgold.oracle.backends.sources import Sources, sources_of
from opgold.oracle.cases.case import Case
from opgold.oracle.judging.verdict import Answer, Verdict, failure
from opgold.oracle.running.answer import answer
from opgold.oracle.running.settings import Settings
from opgold.spec.caching import cached_property
from opgold.spec.errors import UsageError

# Importing a backend and compiling a kernel get at least this long, however short the time for a case is.
SETUP_SECONDS = 120
# An op that always hangs would otherwise cost the whole timeout, hundreds of times.
MOST_TIMEOUTS = 8

T = TypeVar("T")


class Host(Protocol):
    def traits(self) -> Traits: ...

    def ask(self, cases: list[Case]) -> list[Answer]: ...

    def sources(self) -> Sources | None:
        """What its answers so far have come from. None if that was lost with its process."""

    def close(self) -> None: ...


class InProcess:
    def __init__(self, backend: BackendLike) -> None:
        self._given, self._backend = backend, load_backend(backend)

    def traits(self) -> Traits:
        return self._backend.traits

    def ask(self, cases: list[Case]) -> list[Answer]:
        return list(map(partial(answer, self._backend, latest=[]), cases))

    def sources(self) -> Sources:
        return sources_of((self._given if isinstance(self._given, Mapping) else vars(self._given)).values())

    def close(self) -> None:
        """Nothing is held."""


class _Process:
    def __init__(self, words: list[str]) -> None:
        self.connection, theirs = Pipe()
        self.child = subprocess.Popen(
            [sys.executable, "-P", "-m", "opgold.oracle.running.worker", str(theirs.fileno()), *words],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
            # OpenBLAS's idle threads would spin for a tenth of a second after each use, and after loading.
            env={"OPENBLAS_THREAD_TIMEOUT": "16", **os.environ},
        )
        theirs.close()
        self.connection.send(sys.path)
        self.loaded = self.busy = self.killed = False
        self._printed: deque[bytes] = deque(maxlen=40)
        self._drain = threading.Thread(target=self._keep_last_lines, args=(self.child.stdout,), daemon=True)
        self._drain.start()
        end = socket.socket(fileno=os.dup(self.connection.fileno()))
        threading.Thread(target=self._hang_up_after_exit, args=(end,), daemon=True).start()

    def _hang_up_after_exit(self, end: socket.socket) -> None:
        """A process that the backend forked may hold the socket open, and a read or a write would wait for ever."""
        with end, suppress(OSError):
            self.child.wait()
            end.shutdown(socket.SHUT_RDWR)

    def _keep_last_lines(self, output: IO[bytes]) -> None:
        with output:
            self._printed.extend(iter(lambda: output.readline(300), b""))

    def dismiss(self) -> None:
        """Have an idle worker end its `exec:` process, which may have logs or coverage to flush."""
        with suppress(EOFError, OSError):
            self.connection.send([])
            self.connection.poll(2 * GRACE_SECONDS)

    def kill(self) -> None:
        if not self.killed:
            self.killed = True
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.child.pid, signal.SIGKILL)
        self.child.wait()
        assert self.child.stdin
        self.child.stdin.close()

    def cause_of_death(self) -> str:
        self.kill()
        self._drain.join(1)
        code = self.child.returncode
        cause = f"was killed: {signal.strsignal(-code)}" if code < 0 else f"exited with status {code}"
        lines = [line.decode(errors="replace").strip() for line in self._printed.copy()]
        return f"the worker {cause}" + "".join(f"; it last printed {line!r}" for line in lines[-1:])


class Worker:
    """It starts at once, and again after a crash."""

    def __init__(self, backend: str, timeout: float, notify: Notify, *, watched: bool = False) -> None:
        """Only a backend that is `watched` has `sources`."""
        self._backend, self._timeout, self._notify = backend, timeout, notify
        self._words = [backend, *["watch"] * watched]
        self._lock, self._closed = threading.Lock(), False
        self._traits: Traits | None = None
        self._refusal: UsageError | None = None
        self._timeouts: Counter[str] = Counter()  # For each op, how many came in a row.
        self._process = _Process(self._words)

    def _receive(self, seconds: float) -> Any:
        """The next message, or the verdict on a worker that sent none."""
        process = self._process
        try:
            while process.connection.poll(seconds):
                message = process.connection.recv()
                if isinstance(message, tuple):
                    message, backend_is_lost = message
                    if backend_is_lost:
                        process.kill()
                if not isinstance(message, str):
                    return message
                self._notify(message)
                seconds = max(seconds, SETUP_SECONDS)
        except (EOFError, OSError):
            return failure("crash", process.cause_of_death())
        process.kill()
        return failure("timeout", f"no answer within {seconds:g} seconds")

    def _start(self) -> None:
        with self._lock:
            if self._closed:
                raise InterruptedError("the run was stopped")
            if self._process.killed and not self._refusal:
                self._process = _Process(self._words)
        if not (self._process.loaded or self._refusal):
            message = self._receive(max(self._timeout, SETUP_SECONDS))
            if isinstance(message, Traits):
                self._traits, self._process.loaded = message, True
            elif isinstance(message, UsageError):
                self._refusal = message
            else:
                self._refusal = UsageError(f"cannot load the backend {public_name(self._backend)}: {message.detail}")

    def traits(self) -> Traits:
        if self._traits is None:
            self._start()
        if self._traits is None:
            raise UsageError(str(self._refusal))
        return self._traits

    def _excuse(self, name: str) -> Verdict | None:
        """Why cases are no longer sent. The failures that led to it are already counted."""
        if self._timeouts[name] >= MOST_TIMEOUTS:
            return Verdict("unsupported", detail=f"not run, after {MOST_TIMEOUTS} cases of {name} in a row timed out")
        self._start()
        return Verdict("unsupported", detail=f"not run: on a restart, {self._refusal}") if self._refusal else None

    def ask(self, cases: list[Case]) -> list[Answer]:
        """The cases are all of one op."""
        self.traits()
        answers: list[Answer] = []
        while rest := cases[len(answers) :]:
            name = rest[0].recipe.name
            if excuse := self._excuse(name):
                return answers + [excuse] * len(rest)
            self._process.busy = True
            with suppress(OSError):  # A worker that has died shows when its answer is due.
                self._process.connection.send(rest)
            while len(answers) < len(cases) and not self._process.killed:
                answers.append(reply := self._receive(self._timeout))
                self._timeouts[name] = (self._timeouts[name] + 1) * (getattr(reply, "kind", None) == "timeout")
            self._process.busy = False
        return answers

    def sources(self) -> Sources | None:
        self.traits()
        if self._process.killed or self._refusal:
            return None
        with suppress(OSError):
            self._process.connection.send(None)
        reply = self._receive(SETUP_SECONDS)
        return None if isinstance(reply, Verdict) else dict(reply)

    def close(self) -> None:
        with self._lock:
            self._closed, process = True, self._process
            if self._backend.startswith(PREFIX) and process.loaded and not (process.busy or process.killed):
                process.dismiss()
            process.kill()


def open_host(backend: BackendLike, settings: Settings) -> Host:
    if isinstance(backend, str | Path):
        return Worker(str(backend), settings.timeout, settings.notify)
    return InProcess(backend)


class HostQueue:
    """Gives a host its tasks in order. A worker has a thread that waits on it, so that the caller need not."""

    def __init__(self, backend: BackendLike, settings: Settings) -> None:
        self.backend, self._host, self._waiter = backend, open_host(backend, settings), ThreadPoolExecutor(1)

    def submit(self, task: Callable[..., T], *arguments: Any) -> Callable[[], T]:
        """Call what it returns for the result of `task(host, *arguments)`. In this process, the task runs only then."""
        bound = partial(task, self._host, *arguments)
        return self._waiter.submit(bound).result if isinstance(self._host, Worker) else bound

    def run(self, task: Callable[..., T], *arguments: Any) -> T:
        return self.submit(task, *arguments)()

    @cached_property
    def traits(self) -> Traits:
        return self.run(lambda host: host.traits())

    def close(self) -> None:
        with self._waiter:  # It is joined last, since it may be waiting on a hang.
            self._host.close()
