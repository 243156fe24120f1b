"""Make a kernel from a template, under a name that numba's disk cache can trust."""

from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np


@cache
def _source_hash(device: Path) -> str:
    """Of one device's folder and the shared ones. numba would miss a change to a helper in another file."""
    folders = (device, device.parent, device.parent / "scalar", device.parent / "ops")
    return sha256(b"".join(path.read_bytes() for folder in folders for path in sorted(folder.glob("*.py")))).hexdigest()


def _identity(value: Any) -> str:
    """Text that tells a function from all others, and is the same in every process."""
    if isinstance(value, tuple):
        return f"({', '.join(map(_identity, value))})"
    if isinstance(value, np.generic):
        return f"{value.dtype}:{value}"
    if not isinstance(value, FunctionType):
        return getattr(value, "__name__", None) or repr(value)
    cells = tuple(cell.cell_contents for cell in value.__closure__ or ())
    return f"{value.__module__}.{value.__qualname__}:{value.__code__.co_firstlineno}{_identity(cells)}"


def specialise(template: Callable[..., Any], variant: object, **names: Any) -> Callable[..., Any]:
    """A copy of a module-level function, with some of its global names bound to other values.

    A closure would read better, but numba keys its cache on a pickle of the closure, which differs between runs.
    `variant` is whatever else changes the compiled code, such as the signature.
    """
    key = _identity(
        (_source_hash(Path(template.__code__.co_filename).parent), template, str(variant), tuple(names.items()))
    )
    name = f"{template.__name__}_{sha256(key.encode()).hexdigest()[:16]}"
    copy = FunctionType(template.__code__, {**template.__globals__, **names}, name)
    copy.__qualname__ = name
    return copy
