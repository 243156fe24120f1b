"""The arguments of a function under `Device.each`, and the types that it is compiled for."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types

from opgold.fast.tensor import Tensor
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


def with_arrays(argument: Any, array_of: Any) -> Any:
    """For code that runs on the host. `array_of(tensor)` gives the tensor's memory as a NumPy array."""
    if isinstance(argument, Buffer):
        x = argument.tensor
        return array_of(x).view(storage_type(x.dtype)).reshape(x.shape)
    return tuple([with_arrays(item, array_of) for item in argument]) if isinstance(argument, tuple) else argument
