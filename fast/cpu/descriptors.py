"""How the row drivers see a tensor: its address, item size, loader or storer (0 for none), and three strides."""

from functools import lru_cache
from typing import Any

import numpy as np
from numba import types
from numba.extending import register_jitable

from opgold.fast.core.device import register_type
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu import loops
from opgold.fast.cpu.mapping import is_direct
from opgold.spec.dtypes import Array, DType, Shape

DESCRIPTION = types.UniTuple(types.int64, 6)
TABLE = types.Array(types.int64, 1, "C", readonly=True)  # Of offsets.
ITEMSIZE, CONVERTER, OUTER_STRIDE, STRIDE, INNER_STRIDE = range(1, 6)


@lru_cache(64)
def offsets(shape: Shape, strides: Shape) -> Array:
    """Of every element, in row-major order."""
    table = np.zeros(1, np.int64)
    for n, stride in zip(shape, strides, strict=True):
        table = (table[:, None] + np.arange(n) * stride).ravel() if n != 1 else table
    return table


def as_stored(x: Tensor) -> tuple[int, ...]:
    """For a loop that converts its elements itself."""
    return x.address, x.itemsize, 0, *x.strides


def as_source(x: Tensor, axis: int) -> tuple[int, ...]:
    direct = is_direct(x, x.strides[axis], register_type(x.dtype))
    return x.address, x.itemsize, 0 if direct else loops.loader(x.dtype), *x.strides


def as_target(out: Tensor, register: DType) -> tuple[int, ...]:
    return out.address, out.itemsize, loops.storer(register, out.dtype), *out.strides


@register_jitable
def place(tensor: Any, outer: int, position: int, inner: int) -> Any:
    address, itemsize, _, outer_stride, stride, inner_stride = tensor
    return address + (outer * outer_stride + position * stride + inner * inner_stride) * itemsize


@register_jitable
def other_buffer(first: int, size: int, current: int) -> int:
    """Of two neighbouring buffers, one that is not in use. A loop whose input is its output does not vectorise."""
    return first + size if current == first else first
