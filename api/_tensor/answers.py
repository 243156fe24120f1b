"""Answers to `x.shape` and the like. ClikaRT and tenferro call a method where Python reads an attribute: both work."""

from typing import Any, Self

from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import UsageError


class _Answer:
    def __call__(self) -> Self:
        return self


class Count(_Answer, int):
    pass


class Word(_Answer, str):
    pass


class Extents(_Answer, tuple[int, ...]):
    """It equals a list of the same numbers too."""

    def __eq__(self, other: object) -> bool:
        return tuple(self) == (tuple(other) if isinstance(other, list | tuple) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__


class ElementType(_Answer):
    """It equals every spelling of the dtype, prints as ours, and goes wherever a dtype does, in NumPy too."""

    def __init__(self, spelling: Any) -> None:
        own = dtype_of(spelling)
        self.name, self.dtype, self.itemsize = own.name, own.dtype, own.dtype.itemsize

    def __eq__(self, other: object) -> bool:
        try:
            return dtype_of(other) == self.name
        except (UsageError, TypeError):
            return False

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return self.name
