"""Share out items among processes that run the same job. Each asks for the next item when it is ready for one."""

import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from opgold.oracle.running.allocator import tune_memory
from opgold.oracle.running.channel import ready
from opgold.oracle.running.processes import DONE, ERROR, NEXT, Item, Job, Process, Tell
from opgold.spec.errors import UsageError

Listeners = Mapping[str, Callable[[Any], None]]


def _tuned(job: Job[Item], items: Iterator[Item], tell: Tell) -> None:
    tune_memory()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        job(items, tell)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGTERM)  # It must not say that it is done.


def _message(process: Process) -> tuple[str, Any]:
    try:
        return process.receive()
    except EOFError:
        raise UsageError(f"a judging process {process.cause_of_death()}; if memory ran out, use fewer --jobs") from None


def _listen(running: list[Process], unclaimed: Iterator[Any], listeners: Listeners) -> None:
    while running:
        speaking = ready(process.channel for process in running)
        for process in [each for each in running if each.channel in speaking]:
            topic, content = _message(process)
            if topic == ERROR:
                raise content
            if topic == NEXT:
                process.send(next(unclaimed, None))
            elif topic == DONE:
                running.remove(process)
            else:
                listeners[topic](content)


def in_processes(
    job: Job[Item], items: list[Item], count: int, listeners: Listeners, folder: str | None = None
) -> None:
    """Run `job` in `count` processes. What one tells goes to the topic's listener. An error ends them all."""
    running = list[Process]()
    with ExitStack() as stack:
        for _ in range(count):
            running.append(Process(partial(_tuned, job), folder=folder))
            stack.callback(running[-1].kill)
        try:
            _listen(running, iter(items), listeners)
        except KeyboardInterrupt:
            for process in running:
                process.interrupt()
            for process in running:
                with suppress(Exception):  # Each tells what it has, and then dies.
                    _listen([process], iter(()), listeners)
            raise
