"""Keep what was worked out about an object on that object, so that the two are freed together."""

from collections.abc import Callable
from functools import wraps
from typing import Any, Generic, TypeVar

T = TypeVar("T")
Owner = TypeVar("Owner")


class cached_property(Generic[T]):
    """As Python 3.12 has it. In 3.11 one lock serves all instances, so threads take turns."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute, self._name = compute, compute.__name__

    def __get__(self, instance: Any, _: type | None = None) -> T:
        value = instance.__dict__[self._name] = self._compute(instance)
        return value


def once_for_each(compute: Callable[[Owner], T]) -> Callable[[Owner], T]:
    """A `cached_property` that is written as a function. Its argument need not be hashable."""
    key = f"{compute.__module__}.{compute.__qualname__}"

    @wraps(compute)
    def kept(owner: Owner) -> T:
        known = owner.__dict__
        if key not in known:
            known[key] = compute(owner)
        return known[key]

    return kept
