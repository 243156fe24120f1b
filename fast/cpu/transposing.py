"""Copy between tensors whose elements lie together along different axes.

Walking along either axis would take a cache line for each element of the other tensor. So a small square is read as
vectors along one axis, transposed in registers, and written as vectors along the other.
"""

from functools import cache
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from opgold.fast.core.tensor import Tensor, collapse
from opgold.fast.cpu.compiling import Kernel, kernel
from opgold.fast.cpu.descriptors import TABLE, offsets
from opgold.fast.cpu.machine import at, prefetch, prefetch_to_write
from opgold.fast.cpu.mapping import repays_own_loop
from opgold.fast.cpu.moving import load_words, shuffled, store_words
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.cpu.vectors import LONG

SIDE = 64  # Of the square that is one item of work.
SHORTEST = 16
LINE = 64  # Bytes. A square of whole cache lines is faster even where it does not fit in the registers.

# Bound by `specialise`.
WORD: Any = None
LANES: Any = None


def _lanes(itemsize: int) -> int:
    return min(LINE // itemsize, SHORTEST)


@intrinsic
def _turn(_: Any, target: Any, source: Any, firsts: Any, strides: Any) -> Any:
    """Each step swaps the two off-diagonal quarters of ever larger squares."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        word, lanes = ir.IntType(target.dtype.bitwidth), _lanes(target.dtype.bitwidth // 8)
        to, start = (
            [builder.add(first, builder.mul(stride, LONG(i))) for i in range(lanes)]
            for first, stride in zip(*(cgutils.unpack_tuple(builder, pair) for pair in values[2:]), strict=True)
        )
        rows = [load_words(builder, values[1], first, word, lanes) for first in start]
        for half in (1 << step for step in range(lanes.bit_length() - 1)):
            upper = [lanes + j - half if j & half else j for j in range(lanes)]
            for i in (i for i in range(lanes) if not i & half):
                pair = rows[i], rows[i + half]
                rows[i], rows[i + half] = (shuffled(builder, *pair, [j + k for j in upper]) for k in (0, half))
        for row, first in zip(rows, to, strict=True):
            store_words(builder, row, values[0], first)

    return types.void(target, source, firsts, strides), emit


def _transpose(start: int, stop: int, sizes: Any, out: Any, x: Any, out_planes: Any, x_planes: Any) -> None:
    """At an edge, a square overlaps its neighbour."""
    (rows, columns), target, source = sizes, at(out[0], WORD), at(x[0], WORD)
    down, across = -(-rows // SIDE), -(-columns // SIDE)
    for item in range(start, stop):
        plane, top, left = item // (down * across), item // across % down * SIDE, item % across * SIDE
        for i in range(top, min(top + SIDE, rows), LANES):
            for j in range(left, min(left + SIDE, columns), LANES):
                row, column = min(i, rows - LANES), min(j, columns - LANES)
                origin, corner = x_planes[plane] + column * x[1] + row, out_planes[plane] + row * out[1] + column
                for k in range(LANES):
                    prefetch(source, origin + (SIDE + k) * x[1])
                    prefetch_to_write(target, corner + k * out[1] + SIDE)
                _turn(target, source, (corner, origin), (out[1], x[1]))


@cache
def _kernel(itemsize: int) -> Kernel:
    pair, word = types.UniTuple(types.int64, 2), np.dtype(f"u{itemsize}").type(0)
    return kernel(_transpose, pair, pair, pair, TABLE, TABLE, WORD=word, LANES=_lanes(itemsize))


def suits(out: Tensor, x: Tensor) -> bool:
    """Of a copy, or of an operand that is better copied first."""
    if not repays_own_loop(4 * out.size) or x.itemsize > 8:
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
