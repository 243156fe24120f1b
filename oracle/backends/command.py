"""The `exec:COMMAND` backend: a long-lived process in any language."""

from itertools import takewhile
from typing import Any

import msgspec

from opgold.oracle.backends.arrays import view_of
from opgold.oracle.backends.environment import ASSIGNMENT, PREFIX, Secrets, command_words
from opgold.oracle.backends.interface import Traits
from opgold.oracle.backends.pipes import GRACE_SECONDS, Child, ChildLostError
from opgold.oracle.backends.wire import MOST_LINE_BYTES, Reply, Request, decoded, request_for, request_of
from opgold.oracle.cases.case import Case
from opgold.oracle.judging.verdict import PASS, Verdict, failure, misfit
from opgold.spec.call import Call
from opgold.spec.dtypes import Array
from opgold.spec.errors import OpError, UsageError

MOST_WORDS = 2000
# Bytecode that one run left could hide an edit from the next.
NO_BYTECODE = {"PYTHONDONTWRITEBYTECODE": "1"}


class CommandBackend:
    """The process starts at once, and again after a fault. Under `check`, the worker around it keeps the time."""

    _child: Child | None = None

    def __init__(self, name: str) -> None:
        try:
            words = command_words(name)
        except ValueError as error:
            raise UsageError(str(error).replace("No ", "no ", 1)) from None
        assignments = list(takewhile(ASSIGNMENT.match, words))
        self._environment = dict(word.split("=", 1) for word in assignments)
        self._words, self._hidden = words[len(assignments) :], Secrets(name).hidden
        if not self._words:
            raise UsageError(f"there is no command after `{PREFIX}`")
        self.traits = Traits(validates=self._environment.get("VALIDATES") == "1")
        try:
            self._child = self._start()
        except ChildLostError as error:
            raise UsageError(f"it {error}") from None

    def _start(self) -> Child:
        try:
            return Child(self._words, {**NO_BYTECODE, **self._environment}, self._hidden)
        except OSError as error:
            raise ChildLostError(f"cannot start: {self._hidden(self._words[0])}: {error.strerror}") from None

    def _exchange(self, request: Request, buffers: list[bytes]) -> tuple[Reply, list[Array]]:
        child = self._child = self._child or self._start()
        child.send([msgspec.json.encode(request) + b"\n", *buffers])
        line = child.line(MOST_LINE_BYTES)
        try:
            reply = decoded(line, Reply)
        except ValueError as error:
            cause = self._hidden(str(error))
            raise ChildLostError(f"wrote {child.quoted(line, 100)}, which is not an answer: {cause}") from None
        data = child.take(reply.size)
        child.finish_sending()
        child.expect_silence("after its answer")
        return reply, reply.arrays(data)

    def _ask(self, request: Request, buffers: list[bytes]) -> list[Array] | Verdict:
        try:
            reply, outputs = self._exchange(request, buffers)
        except ChildLostError as error:
            self.close(0)
            return failure("crash", f"the process {error}"[:MOST_WORDS])
        if reply.unsupported is not None:
            return Verdict("unsupported", detail=self._hidden(reply.unsupported)[:300] or "the process gave no reason")
        return outputs if reply.error is None else failure("error", self._hidden(reply.error)[:MOST_WORDS])

    def answer(self, case: Case) -> list[Array] | Verdict:
        """In place of `answer.answer`, since the process gets the case's id and its whole buffers."""
        bound = case.bound()
        result = self._ask(*request_for(case, bound))
        if not isinstance(bound, OpError):
            return result
        if isinstance(result, Verdict):
            return PASS if result.kind == "error" else result
        return failure("no-error", f"accepted an invalid call: {bound}")

    def run(self, call: Call) -> Any:
        result = self._ask(*request_of("", call, ((name, view_of(x)) for name, x in call.tensors())))
        if not isinstance(result, Verdict):
            if not (wrong := misfit(call, result)):
                call.deliver(result)
                return tuple(result)
            result = wrong
        raise (NotImplementedError if result.status == "unsupported" else RuntimeError)(result.detail)

    def is_lost(self) -> bool:
        return False

    def close(self, seconds: float = GRACE_SECONDS) -> None:
        child, self._child = self._child, None
        if child:
            child.end(seconds)

    def __del__(self) -> None:
        self.close()
