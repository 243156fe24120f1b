"""Compile kernels on first use, and keep them on disk."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numba import types

from opgold.fast.specialise import specialise

# Loops stay loaded for good, since drivers hold their addresses.
_LOOPS: list[Any] = []


def _compiled(decorator: Callable[..., Any], function: Callable[..., Any], signature: Any, **options: Any) -> Any:
    try:
        return decorator(signature, cache=True, error_model="numpy", **options)(function)
    except (RuntimeError, OSError):  # There is no folder to cache in, or no room there.
        return decorator(signature, error_model="numpy", **options)(function)


def loop(template: Callable[..., Any], *arguments: Any, **names: Any) -> int:
    """An inner loop, as the address of a C function. Drivers call it through `call`, and so are compiled only once."""
    signature = types.void(*arguments)
    _LOOPS.append(_compiled(numba.cfunc, specialise(template, signature, **names), signature))
    return int(_LOOPS[-1].address)


def kernel(template: Callable[..., Any], *arguments: Any, **names: Any) -> Callable[..., None]:
    """A function to call from Python. It releases the GIL."""
    signature = types.void(*arguments)
    return _compiled(numba.njit, specialise(template, signature, **names), signature, nogil=True)


def pointer_to(dtype: Any) -> Any:
    return types.CPointer(numba.from_dtype(np.dtype(dtype)))
