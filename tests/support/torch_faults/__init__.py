"""Every way in which PyTorch fails our cases, by family. reports/torch-faults.md is made from these."""

from collections.abc import Callable
from importlib import import_module
from pkgutil import iter_modules
from typing import NamedTuple


class Example(NamedTuple):
    """One element of one call, on which mpmath settles who is right."""

    op: str
    arguments: list
    answer: object  # PyTorch's, or None for a crash or an error.
    truth: Callable  # It uses mpmath or Python's integers, and nothing of opgold.
    keywords: dict = {}  # noqa: RUF012
    element: int = 0
    output: int = 0


class Fault(NamedTuple):
    ops: str  # Separated by spaces. In-place names count as their op.
    explains: Callable  # Given the call, which for an invalid one is the OpError, and the verdict.
    shown: str  # The input, in words.
    pytorch: str
    true: str
    cause: str
    example: Example | None = None  # None where there is no number to settle, as when an invalid call is accepted.
    of_invalid_calls: bool = False


def got(verdict):
    return verdict.detail.removeprefix("got ").partition(",")[0]


def recorded():
    modules = (import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__))
    return [fault for module in modules for fault in module.FAULTS]
