"""Where a backend runs: in a worker process, so that a crash or hang is one failed case, or in the caller's."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from opgold.oracle.backends.environment import PREFIX, public_name
from opgold.oracle.backends.interface import Notify, Traits
from opgold.oracle.backends.loading import BackendLike, load_backend
from opgold.oracle.backends.pipes import GRACE_SECONDS
from opgold.oracle.backends.sources import Sources, sources_of
from opgold.oracle.cases.case import Case
from opgold.oracle.judging.folding import Folded
from opgold.oracle.judging.verdict import Answer, Verdict, failure
from opgold.oracle.running.answer import answer
from opgold.oracle.running.expanding import answer_huge
from opgold.oracle.running.processes import ERROR, NEXT, SILENCE, Process
from opgold.oracle.running.settings import Settings
from opgold.oracle.running.worker import serve
from opgold.spec.caching import cached_property
from opgold.spec.errors import UsageError
from opgold.spec.made import with_made_ops

# Importing a backend and compiling a kernel get at least this long, however short the time for a case is.
SETUP_SECONDS = 120
# An op that always hangs would otherwise cost the whole timeout, hundreds of times.
MOST_TIMEOUTS = 8
# So many answers to cases this small fit in a socket, and take about this long.
GATHERED, SMALL_ELEMENTS, GATHERING_SECONDS = 8, 2048, 0.002
# What a worker answers once it has been closed.
INTERRUPTED = Verdict("unsupported", detail="not run, after an interrupt")

T = TypeVar("T")


class Host(Protocol):
    def traits(self) -> Traits: ...

    def ask(self, cases: list[Case]) -> list[Answer]: ...

    def ask_huge(self, case: Case, seconds: float) -> Folded | Verdict: ...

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

    def ask_huge(self, case: Case, seconds: float) -> Folded | Verdict:  # noqa: ARG002 - nothing here can be stopped.
        return answer_huge(self._backend, case)

    def sources(self) -> Sources:
        return sources_of((self._given if isinstance(self._given, Mapping) else vars(self._given)).values())

    def close(self) -> None:
        """Nothing is held."""


class Worker:
    """It starts at once, and again after a crash."""

    def __init__(self, backend: str, timeout: float, notify: Notify, *, watched: bool = False) -> None:
        """Only a backend that is `watched` has `sources`."""
        self._backend, self._timeout, self._notify = backend, timeout, notify
        self._job = with_made_ops(partial(serve, backend, watched))
        self._lock, self._closed = threading.Lock(), False
        self._traits: Traits | None = None
        self._refusal: UsageError | None = None
        self._timeouts: Counter[str] = Counter()  # For each op, how many came in a row.
        self._launch()

    def _launch(self) -> None:
        self._process = Process(self._job, is_quiet=True)
        self._is_loaded = self._is_busy = False

    def _receive(self, seconds: float) -> Any:
        """The content of the next reply, or the verdict on a worker that sent none."""
        process = self._process
        while True:
            try:
                topic, content = process.receive(seconds)
            except EOFError:
                return INTERRUPTED if self._closed else failure("crash", f"the worker {process.cause_of_death()}")
            if topic == "notify":
                self._notify(content)
                seconds = max(seconds, SETUP_SECONDS)
            elif topic != NEXT:  # Requests are sent without waiting for that.
                break
        if topic == SILENCE:
            process.kill()
            return failure("timeout", f"no answer within {seconds:g} seconds")
        if topic == ERROR and (self._is_loaded or not isinstance(content, UsageError)):
            process.kill()
            return failure("crash", f"the worker raised {content!r:.300}")
        if topic == "answer":
            content, backend_is_lost = content
            if backend_is_lost:
                process.kill()
        return content

    def _start(self) -> None:
        with self._lock:
            if self._process.killed and not (self._refusal or self._closed):
                self._launch()
        if not (self._is_loaded or self._refusal):
            reply = self._receive(max(self._timeout, SETUP_SECONDS))
            if isinstance(reply, Traits):
                self._traits, self._is_loaded = reply, True
            elif isinstance(reply, UsageError):
                self._refusal = reply
            else:
                self._refusal = UsageError(f"cannot load the backend {public_name(self._backend)}: {reply.detail}")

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
        if self._closed:
            return INTERRUPTED
        return Verdict("unsupported", detail=f"not run: on a restart, {self._refusal}") if self._refusal else None

    def _let_answers_gather(self, first: Case, awaited: int) -> None:
        """To wake for each small answer would take more from the judging thread than the answer took to compute."""
        if awaited >= GATHERED and not self._process.channel.has_read_ahead and first.recipe.elements < SMALL_ELEMENTS:
            time.sleep(GATHERING_SECONDS)

    def ask(self, cases: list[Case]) -> list[Answer]:
        """The cases are all of one op."""
        self.traits()
        answers: list[Answer] = []
        while rest := cases[len(answers) :]:
            name = rest[0].recipe.name
            if excuse := self._excuse(name):
                return answers + [excuse] * len(rest)
            self._is_busy = True
            self._process.send(rest)
            while len(answers) < len(cases) and not self._process.killed:
                self._let_answers_gather(cases[len(answers)], len(cases) - len(answers))
                answers.append(reply := self._receive(self._timeout))
                self._timeouts[name] = (self._timeouts[name] + 1) * (getattr(reply, "kind", None) == "timeout")
            self._is_busy = False
        return answers

    def ask_huge(self, case: Case, seconds: float) -> Folded | Verdict:
        self.traits()
        if excuse := self._excuse(case.recipe.name):
            return excuse
        self._process.send(case)
        reply: Folded | Verdict = self._receive(seconds)
        return reply

    def sources(self) -> Sources | None:
        self.traits()
        if self._process.killed or self._refusal:
            return None
        self._process.send("sources")
        reply = self._receive(SETUP_SECONDS)
        return None if isinstance(reply, Verdict) else dict(reply)

    def _dismiss(self) -> None:
        """Have an idle worker end its `exec:` process, which may have logs or coverage to flush."""
        self._process.send(None)
        with suppress(EOFError):
            while self._process.receive(2 * GRACE_SECONDS)[0] == NEXT:
                pass

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._backend.startswith(PREFIX) and self._is_loaded and not (self._is_busy or self._process.killed):
                self._dismiss()
            self._process.kill()


def open_host(backend: BackendLike, settings: Settings) -> Host:
    if isinstance(backend, str | Path):
        return Worker(str(backend), settings.timeout, settings.notify)
    return InProcess(backend)


class HostQueue:
    """Gives a host its tasks in order. A worker has a thread that waits on it, so that the caller need not."""

    def __init__(self, backend: BackendLike, settings: Settings) -> None:
        self.backend, self._host, self._waiter = backend, open_host(backend, settings), ThreadPoolExecutor(1)
        self.is_stopped = False

    def submit(self, task: Callable[..., T], *arguments: Any) -> Callable[[], T]:
        """Call what it returns for the result of `task(host, *arguments)`. In this process, the task runs only then."""
        bound = partial(task, self._host, *arguments)
        return self._waiter.submit(bound).result if isinstance(self._host, Worker) else bound

    def run(self, task: Callable[..., T], *arguments: Any) -> T:
        return self.submit(task, *arguments)()

    @cached_property
    def traits(self) -> Traits:
        return self.run(lambda host: host.traits())

    def stop(self) -> None:
        """Tasks still run, but a worker answers each of their cases with INTERRUPTED."""
        self.is_stopped = True
        self._host.close()

    def close(self) -> None:
        with self._waiter:  # It is joined last, since it may be waiting on a hang.
            self.stop()
