"""The arguments of a function under `Device.each`, and the types that it is compiled for."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types

from opgold.fast.tensor import Tensor
from opgold.spec.dtypes import DType


@dataclass(frozen=True)
class Stored:
    """A tensor that the function sees in its own dtype, which costs a compilation for each dtype and saves a copy.

    Dtypes that numba lacks (bool, and floats and integers of under 32 and 8 bits) come as their unsigned codes.
    """

    tensor: Tensor


@dataclass(slots=True)
class Buffer:
    """A contiguous tensor, which compiled code sees as an array."""

    tensor: Tensor
    writable: bool


def storage_type(dtype: DType) -> np.dtype[Any]:
    """The type through which a kernel reads and writes this dtype."""
    native = dtype.name in ("f32", "f64") or dtype.dtype.kind in "iuc"
    return dtype.dtype if native else np.dtype(f"u{dtype.dtype.itemsize}")


@cache
def _array_type(dtype: DType, rank: int, writable: bool) -> Any:
    return types.Array(numba.from_dtype(storage_type(dtype)), rank, "C", readonly=not writable)


@cache
def _number_type(kind: Any) -> Any:
    return numba.typeof(kind())


@cache
def _tuple_type(*kinds: Any) -> Any:
    return types.Tuple(kinds)


def compiled_type(argument: Any) -> Any:
    if isinstance(argument, Buffer):
        return _array_type(argument.tensor.dtype, argument.tensor.ndim, argument.writable)
    if isinstance(argument, tuple):
        return _tuple_type(*map(compiled_type, argument))
    return _number_type(argument.__class__)


def with_arrays(argument: Any, array_of: Any) -> Any:
    """For code that runs on the host. `array_of(tensor)` gives the tensor's memory as a NumPy array."""
    if isinstance(argument, Buffer):
        x = argument.tensor
        return array_of(x).view(storage_type(x.dtype)).reshape(x.shape)
    return tuple([with_arrays(item, array_of) for item in argument]) if isinstance(argument, tuple) else argument
