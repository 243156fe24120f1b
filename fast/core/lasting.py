"""Keep an object alive for as long as compiled code may hold its address."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

T = TypeVar("T")


def lasting(make: Callable[..., T]) -> Callable[..., T]:
    """A cache that never replaces a result. When two threads miss at once, `functools.cache` frees the first one's."""
    known: dict[tuple[Any, ...], T] = {}

    @wraps(make)
    def kept(*arguments: Any) -> T:
        return known[arguments] if arguments in known else known.setdefault(arguments, make(*arguments))

    return kept
