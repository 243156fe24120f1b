"""The arguments of a function under `Device.each`, and the types that it is compiled for."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from opgold.fast.core.tensor import Tensor, dense_strides
from opgold.spec.dtypes import DTYPES, DType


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


class _ArrayKind(NamedTuple):
    dtype: str
    rank: int
    writable: bool


def kind_of(argument: Any) -> Any:
    """What decides its compiled type. It is much quicker to hash than that type."""
    if isinstance(argument, Buffer):
        return _ArrayKind(argument.tensor.dtype.name, len(argument.tensor.shape), argument.writable)
    return tuple([kind_of(item) for item in argument]) if isinstance(argument, tuple) else type(argument)


def compiled_type(kind: Any) -> Any:
    if isinstance(kind, _ArrayKind):
        element = numba.from_dtype(storage_type(DTYPES[kind.dtype]))
        return types.Array(element, kind.rank, "C", readonly=not kind.writable)
    return types.Tuple(list(map(compiled_type, kind))) if isinstance(kind, tuple) else numba.typeof(kind())


def flattened(arguments: tuple[Any, ...], numbers: list[Any]) -> list[Any]:
    """Add the scalars that numba passes. Those of an array are two owners, size, item size, data, shape and strides."""
    for argument in arguments:
        if type(argument) is int:
            numbers.append(argument)
        elif isinstance(argument, tuple):
            flattened(argument, numbers)
        elif isinstance(argument, Buffer):
            x = argument.tensor
            numbers += 0, 0, x.size, x.itemsize, x.address, *x.shape, *[n * x.itemsize for n in dense_strides(x.shape)]
        elif isinstance(argument, np.ndarray):
            numbers += 0, 0, argument.size, argument.itemsize, argument.ctypes.data, *argument.shape, *argument.strides
        elif isinstance(argument, complex | np.complexfloating):
            numbers += argument.real, argument.imag
        else:
            numbers.append(0 if argument is None else argument)
    return numbers


def with_arrays(argument: Any, array_of: Any) -> Any:
    """For the simulator. `array_of(tensor)` gives the tensor's memory as a NumPy array."""
    if isinstance(argument, Buffer):
        x = argument.tensor
        return array_of(x).view(storage_type(x.dtype)).reshape(x.shape)
    return tuple([with_arrays(item, array_of) for item in argument]) if isinstance(argument, tuple) else argument
