"""Make a kernel from a template, under a name that a disk cache can trust."""

from collections.abc import Callable
from types import FunctionType
from typing import Any

from opgold.fast.core.fingerprint import fingerprint


def specialise(template: Callable[..., Any], variant: object, **names: Any) -> Callable[..., Any]:
    """A copy of a module-level function, with some of its global names bound to other values.

    `variant` is whatever else changes the compiled code, such as the signature.
    """
    copy = FunctionType(template.__code__, {**template.__globals__, **names})
    copy.__name__ = copy.__qualname__ = f"{template.__name__}_{fingerprint((copy, variant))}"
    return copy
