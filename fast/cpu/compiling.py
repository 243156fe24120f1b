"""Compile kernels on first use, and keep them on disk."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types

from opgold.fast.specialise import compile_for_host

# Loops stay loaded for good, since drivers hold their addresses.
_LOOPS: list[Any] = []


def loop(template: Callable[..., Any], *arguments: Any, **names: Any) -> int:
    """An inner loop, as the address of a C function. Drivers call it through `call`, and so are compiled only once."""
    _LOOPS.append(compile_for_host(numba.cfunc, template, types.void(*arguments), names))
    return int(_LOOPS[-1].address)


def kernel(template: Callable[..., Any], *arguments: Any, **names: Any) -> Any:
    """A function to call from Python. It releases the GIL."""
    return compile_for_host(numba.njit, template, types.void(*arguments), names, nogil=True)


def pointer_to(dtype: Any) -> Any:
    return types.CPointer(numba.from_dtype(np.dtype(dtype)))
