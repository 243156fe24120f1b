"""A child process that is asked over its standard input, and answers over its standard output."""

import os
import select
import signal
import subprocess
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from itertools import islice

from opgold.oracle.posix import require_posix

CHUNK = 1 << 16
MOST_PARTS = 16
LAST_WORDS = 400
GRACE_SECONDS = 1


class ChildLostError(Exception):
    """The process has gone, or is out of step. The text says how."""


class Child:
    """Its three pipes are served together, so that it never blocks on one while we wait on another."""

    def __init__(self, words: list[str], environment: Mapping[str, str], hidden: Callable[[str], str]) -> None:
        """What it prints goes through `hidden` before it is cut to a length and quoted."""
        require_posix("an exec: backend needs")
        self._hidden, pipe = hidden, subprocess.PIPE
        self._process = process = subprocess.Popen(
            words, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe, env={**os.environ, **environment}
        )
        assert process.stdin and process.stdout and process.stderr
        self._pipes = process.stdin, process.stdout, process.stderr
        self._stdin, self._stdout, self._stderr = (pipe.fileno() for pipe in self._pipes)
        os.set_blocking(self._stdin, False)
        self._events = select.poll()
        self._events.register(self._stdout, select.POLLIN)
        self._events.register(self._stderr, select.POLLIN)
        self._unsent: deque[memoryview] = deque()
        self._received, self._printed = bytearray(), b""

    def _write(self) -> None:
        try:
            while self._unsent:
                sent = os.writev(self._stdin, list(islice(self._unsent, MOST_PARTS)))  # It wakes the process once.
                while sent:
                    part = self._unsent.popleft()
                    if sent < len(part):
                        self._unsent.appendleft(part[sent:])
                    sent = max(sent - len(part), 0)
        except BlockingIOError:
            self._events.register(self._stdin, select.POLLOUT)
            return
        except BrokenPipeError:  # What it printed, or how it ended, will say more.
            self._unsent.clear()
        with suppress(KeyError):
            self._events.unregister(self._stdin)

    def _serve(self, milliseconds: int) -> bool:
        """Move whatever is ready. False if its output has ended."""
        is_open = True
        for descriptor, _ in self._events.poll(milliseconds):
            if descriptor == self._stdin:
                self._write()
            elif not (data := os.read(descriptor, CHUNK)):
                self._events.unregister(descriptor)
                is_open = is_open and descriptor != self._stdout
            elif descriptor == self._stdout:
                self._received += data
            else:
                self._printed = (self._printed + data)[-CHUNK:]
        return is_open

    def _wait(self) -> None:
        # A process that it started may keep the pipes open after it has gone.
        had_ended, before = self._process.poll() is not None, len(self._received)
        if not self._serve(0 if had_ended else 250) or (had_ended and len(self._received) == before):
            raise ChildLostError(self._cause_of_death())

    def _cause_of_death(self) -> str:
        try:
            code = self._process.wait(GRACE_SECONDS)
            cause = f"was killed: {signal.strsignal(-code)}" if code < 0 else f"exited with status {code}"
        except subprocess.TimeoutExpired:
            cause = "closed its standard output"
        self._serve(0)
        words = " ".join(self._hidden(os.fsdecode(self._printed))[-LAST_WORDS:].split())
        return cause + (f"; it last printed {words!r}" if words else "")

    def send(self, parts: Iterable[bytes]) -> None:
        """What the pipe cannot take now goes while we wait for the answer."""
        if not self._serve(0):
            raise ChildLostError(self._cause_of_death())
        self.expect_silence("while it had no case")
        self._printed = b""
        self._unsent.extend(memoryview(part) for part in parts if part)
        self._write()

    def line(self, most: int) -> bytes:
        searched = 0
        while (end := self._received.find(b"\n", searched)) < 0:
            if (searched := len(self._received)) > most:
                raise ChildLostError(f"wrote more than {most:,} bytes with no end of line")
            self._wait()
        return bytes(self.take(end + 1))

    def take(self, count: int) -> bytearray:
        while len(self._received) < count:
            self._wait()
        taken, self._received = self._received, self._received[count:]
        del taken[count:]
        return taken

    def finish_sending(self) -> None:
        """It may answer `unsupported` first, and read the buffers afterwards."""
        while self._unsent and not self._received:
            self._wait()

    def quoted(self, written: bytes | bytearray, most: int) -> str:
        return repr(os.fsencode(self._hidden(os.fsdecode(bytes(written[:CHUNK]))))[:most])

    def expect_silence(self, when: str) -> None:
        if self._received:
            raise ChildLostError(f"wrote {self.quoted(self._received, 60)} {when}")

    def end(self, seconds: float) -> None:
        """End its input, and kill it if it has not gone by then."""
        self._pipes[0].close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)
        self._process.kill()
        self._process.wait()
        for pipe in self._pipes:
            pipe.close()
