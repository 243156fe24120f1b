"""The errors that opgold raises."""

from collections.abc import Iterable
from difflib import get_close_matches


class OpError(ValueError):
    """An invalid call. It names the op, the argument and the rule that was broken."""

    def __init__(self, op: str, argument: str, rule: str) -> None:
        super().__init__(op, argument, rule)
        self.op, self.argument, self.rule = op, argument, rule

    def __str__(self) -> str:
        return f"{self.op}: {self.argument} {self.rule}"


class ArgumentError(OpError):
    """An argument is missing, unknown, or has a type or value that the op does not take."""


class DTypeError(OpError):
    """A tensor has a dtype that the op does not take."""


class ShapeError(OpError):
    """Shapes or axes do not fit together."""


class DataError(OpError):
    """A tensor holds a value that the op cannot take, such as an index out of range."""


class UsageError(ValueError):
    """A name, flag, file or backend that opgold cannot use."""


class UnknownOpError(OpError, UsageError):
    """No op has this name."""

    def __str__(self) -> str:
        return self.rule


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    """Say that a name is unknown, and what was probably meant."""
    names = list(known)
    if close := get_close_matches(str(name).lower(), names, n=3):
        return f"unknown {what} {name!r}; did you mean {' or '.join(close)}?"
    return f"unknown {what} {name!r}" + (f"; choose from {', '.join(names)}" if 0 < len(names) <= 24 else "")
