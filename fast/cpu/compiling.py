"""The kinds of compiled function that the CPU's skeletons are made of."""

from collections.abc import Callable
from functools import cache
from struct import Struct
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from opgold.fast.core.host_code import c_function, numba_function
from opgold.fast.core.lasting import lasting
from opgold.fast.cpu.c_api import Method
from opgold.fast.cpu.calling_convention import codes_of, entry_for
from opgold.fast.cpu.team import FRAME


def loop(template: Callable[..., Any], *arguments: Any, **names: Any) -> int:
    """An inner loop, as the address of a C function. Drivers call it through `call`, and so are compiled only once."""
    return c_function(template, types.void(*arguments), **names)


class Kernel(NamedTuple):
    address: int  # In numba's calling convention.
    entry: int
    layout: Struct  # Of a launch's words.


def kernel(template: Callable[..., Any], *arguments: Any, **names: Any) -> Kernel:
    """A function `(start, stop, *arguments)` to launch. It is compiled without a way in from Python."""
    address = numba_function(template, types.void(types.intp, types.intp, *arguments), **names)
    codes = codes_of(arguments)
    # A count of zero pads to the next word.
    return Kernel(address, entry_for(codes), Struct("q" * FRAME + "".join(f"{code}0q" for code in codes)))


@cache
def function(template: Callable[..., int]) -> int:
    """The address of a C function from words to a word."""
    return c_function(template, types.int64(*[types.int64] * template.__code__.co_argcount))


@lasting
def builtin(template: Callable[..., int], convention: int) -> Method:
    """A function that works on Python's objects itself, as one of an extension module does."""
    return Method(template.__name__.encode(), function(template), convention)


def pointer_to(dtype: Any) -> Any:
    return types.CPointer(numba.from_dtype(np.dtype(dtype)))
