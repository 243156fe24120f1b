"""The job of a worker process: load a backend, and answer cases."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Literal

from opgold.oracle.backends.command import CommandBackend
from opgold.oracle.backends.loading import load_backend
from opgold.oracle.backends.sources import Watch
from opgold.oracle.cases.case import Case
from opgold.oracle.running.allocator import loading_for_good
from opgold.oracle.running.answer import answer
from opgold.oracle.running.expanding import answer_huge
from opgold.oracle.running.processes import Tell

# A case on its own is a huge one.
Request = list[Case] | Case | Literal["sources"]


def serve(name: str, is_watched: bool, requests: Iterator[Request], tell: Tell) -> None:
    """It tells its "traits", then an "answer" for each case or the backend's "sources", and "notify" at any time."""
    warnings.simplefilter("ignore")
    watch, has_answered = Watch(name) if is_watched else None, False
    with loading_for_good():
        backend = load_backend(name, notify=partial(tell, "notify"))
    tell("traits", backend.traits)
    ask = backend.answer if isinstance(backend, CommandBackend) else partial(answer, backend, latest=[])
    for request in requests:
        if request == "sources":
            assert watch
            tell("sources", watch.sources(has_answered=has_answered))
            continue
        if isinstance(request, Case):
            tell("answer", (answer_huge(backend, request), backend.is_lost()))
            continue
        for case in request:
            tell("answer", (ask(case), backend.is_lost()))
            has_answered = True
    if isinstance(backend, CommandBackend):
        backend.close()
