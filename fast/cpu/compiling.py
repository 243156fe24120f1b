"""Compile kernels on first use, and keep them on disk."""

from collections.abc import Callable
from functools import cache
from struct import Struct
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from opgold.fast.core.specialise import compile_for_host
from opgold.fast.cpu.c_api import Method
from opgold.fast.cpu.calling_convention import codes_of, entry_for
from opgold.fast.cpu.team import FRAME

# Code stays loaded for good, since other code holds its address.
_LOADED: list[Any] = []
_WITHOUT_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def loop(template: Callable[..., Any], *arguments: Any, **names: Any) -> int:
    """An inner loop, as the address of a C function. Drivers call it through `call`, and so are compiled only once."""
    _LOADED.append(compile_for_host(numba.cfunc, template, types.void(*arguments), names))
    return int(_LOADED[-1].address)


class Kernel(NamedTuple):
    address: int  # In numba's calling convention.
    entry: int
    layout: Struct  # Of a launch's words.


def kernel(template: Callable[..., Any], *arguments: Any, **names: Any) -> Kernel:
    """A function `(start, stop, *arguments)` to launch. It is compiled without a way in from Python."""
    signature = types.void(types.intp, types.intp, *arguments)
    _LOADED.append(compile_for_host(numba.njit, template, signature, names, **_WITHOUT_WRAPPERS))
    (compiled,), codes = _LOADED[-1].overloads.values(), codes_of(arguments)
    address = compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)
    # A count of zero pads to the next word.
    return Kernel(address, entry_for(codes), Struct("q" * FRAME + "".join(f"{code}0q" for code in codes)))


@cache
def function(template: Callable[..., int]) -> Any:
    """A C function from words to a word. It has an `address`, and its `ctypes` calls it without the GIL."""
    signature = types.int64(*[types.int64] * template.__code__.co_argcount)
    _LOADED.append(compiled := compile_for_host(numba.cfunc, template, signature, {}))
    return compiled


@cache
def builtin(template: Callable[..., int], convention: int) -> Method:
    """A function that works on Python's objects itself, as one of an extension module does."""
    _LOADED.append(method := Method(template.__name__.encode(), function(template).address, convention))
    return method


def pointer_to(dtype: Any) -> Any:
    return types.CPointer(numba.from_dtype(np.dtype(dtype)))
