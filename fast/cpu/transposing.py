"""Copy between tensors whose elements lie together along different axes.

Walking along either axis would take a cache line for each element of the other tensor. So a square goes by way of a
small buffer, and both tensors are walked along their own lines.
"""

from functools import cache
from math import prod
from typing import Any

import numpy as np
from numba import types

from opgold.fast.core.tensor import Tensor, collapse
from opgold.fast.cpu.compiling import Kernel, kernel
from opgold.fast.cpu.descriptors import TABLE, offsets
from opgold.fast.cpu.machine import at, prefetch, prefetch_to_write
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.scalar.primitives import on_stack

FEWEST_ELEMENTS = 1 << 16
SIDE = 64
SQUARE = SIDE * (SIDE + 1)  # The buffer's rows are one longer, so that a column of it spreads over the cache's sets.
SHORTEST = 16

# Bound by `specialise`.
WORD: Any = None
LINE: Any = None  # Words in a cache line.


def _transpose(start: int, stop: int, sizes: Any, out: Any, x: Any, out_planes: Any, x_planes: Any) -> None:
    (rows, columns), square = sizes, on_stack(WORD, SQUARE)
    target, source = at(out[0], WORD), at(x[0], WORD)
    down, across = -(-rows // SIDE), -(-columns // SIDE)
    for item in range(start, stop):
        plane, row, column = item // (down * across), item // across % down * SIDE, item % across * SIDE
        height, width = min(SIDE, rows - row), min(SIDE, columns - column)
        origin, corner = x_planes[plane] + column * x[1] + row, out_planes[plane] + row * out[1] + column
        for j in range(width):
            for i in range(0, SIDE if j < height else 0, LINE):
                prefetch_to_write(target, corner + j * out[1] + i)
            for i in range(height):
                square[j * (SIDE + 1) + i] = source[origin + j * x[1] + i]
        for i in range(height):
            for j in range(0, SIDE, LINE):
                prefetch(source, origin + (SIDE + i) * x[1] + j)
            for j in range(width):
                target[corner + i * out[1] + j] = square[j * (SIDE + 1) + i]


@cache
def _kernel(itemsize: int) -> Kernel:
    pair = types.UniTuple(types.int64, 2)
    return kernel(
        _transpose, pair, pair, pair, TABLE, TABLE, WORD=np.dtype(f"u{itemsize}").type(0), LINE=64 // itemsize
    )


def suits(out: Tensor, x: Tensor) -> bool:
    """Of a copy, or of an operand that is better copied first."""
    if out.size < FEWEST_ELEMENTS or x.itemsize > 8:
        return False
    shape, (own, strides) = collapse(out.shape, [out.strides, x.strides])
    is_crossed = own[-1] == 1 and 1 in strides[:-1] and 0 not in strides and strides[-1] != 1
    return is_crossed and min(shape[-1], shape[strides.index(1)]) >= SHORTEST


def copy(out: Tensor, x: Tensor) -> None:
    """Both have one dtype."""
    shape, (own, strides) = collapse(out.shape, [out.strides, x.strides])
    axis = strides.index(1)
    planes, *steps = ((*each[:axis], *each[axis + 1 : -1]) for each in (shape, own, strides))
    sizes, tensors = (shape[axis], shape[-1]), ((out.address, own[axis]), (x.address, strides[-1]))
    squares = prod(planes) * prod(-(-n // SIDE) for n in sizes)
    in_parallel(_kernel(x.itemsize), squares, x.size, sizes, *tensors, *(offsets(planes, each) for each in steps))
