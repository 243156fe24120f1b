"""Ops that are made at run time: a user's function, or a program's file. They have names, but are in no family."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from typing import Any

from opgold.spec.schema import Op

# The latest of a name has it.
MADE: dict[str, Op] = {}
# For those that another process can make too: a function that does, and can be pickled.
MAKERS: dict[str, Callable[[], Any]] = {}
_IS_INSIDE = ContextVar("is_inside", default=False)


def made_op(name: str) -> Op | None:
    return None if name in MAKERS and _IS_INSIDE.get() else MADE.get(name)


@contextmanager
def inside_a_composite(is_inside: bool = True) -> Iterator[None]:
    """The program `softmax.yaml` hides the op `softmax`, but not from its own instructions."""
    token = _IS_INSIDE.set(is_inside)
    try:
        yield
    finally:
        _IS_INSIDE.reset(token)


def forget_programs() -> None:
    for name in MAKERS:
        MADE.pop(name, None)
    MAKERS.clear()


def _after_making(makers: list[Callable[[], Any]], job: Callable[..., None], *arguments: Any) -> None:
    for make in makers:
        make()
    job(*arguments)


def with_made_ops(job: Callable[..., None]) -> Callable[..., None]:
    """A job for another process, which will know the programs that this one does."""
    return partial(_after_making, list(MAKERS.values()), job) if MAKERS else job
