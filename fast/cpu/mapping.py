"""The map skeleton: walk collapsed axes a tile at a time, and convert only the operands that need it."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.extending import register_jitable

from opgold.fast.cpu import loops
from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.machine import call
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.device import register_type
from opgold.fast.tensor import Tensor, collapse
from opgold.spec.dtypes import DType

TILE = 1024
WIDEST = 16  # Bytes in a register.
MOST_TENSORS = 7
# The columns of the table that describes tensors to a driver. The strides follow.
ADDRESS, ITEMSIZE, CONVERTER, STRIDES = range(4)


@register_jitable
def scratch(size: int) -> tuple[Any, Any]:
    """Bytes, and an address in them that starts a cache line."""
    memory = np.empty(size + 64, np.uint8)
    return memory, (np.int64(memory.ctypes.data) + 63) & -64


def _drive(start: int, stop: int, inner_loop: int, shape: Any, tensors: Any) -> None:
    """The first tensor is the output. Without an inner loop, the second is stored as it is."""
    rank, count = len(shape), len(tensors)
    memory, tiles = scratch(count * TILE * WIDEST)
    places, pointers, repeated = np.zeros((3, MOST_TENSORS), np.int64)
    # Tiles exist for conversions; without any, a whole row goes at once.
    longest = TILE if tensors[:, CONVERTER].any() else stop
    while start < stop:
        n = min(shape[-1] - start % shape[-1], stop - start, longest)
        for t in range(count):
            places[t] = tensors[t, ADDRESS]
        rest = start
        for axis in range(rank - 1, -1, -1):
            rest, index = divmod(rest, shape[axis])
            for t in range(count):
                places[t] += index * tensors[t, STRIDES + axis] * tensors[t, ITEMSIZE]
        for t in range(count):
            converter, stride = tensors[t, CONVERTER], tensors[t, -1]
            pointers[t] = tiles + t * TILE * WIDEST if converter else places[t]
            if t and converter and stride:
                call(converter, (n, pointers[t], places[t], stride))
            elif t and converter and repeated[t] != places[t]:
                call(converter, (min(TILE, shape[-1]), pointers[t], places[t], 0))
                repeated[t] = places[t]
        if inner_loop:
            call(
                inner_loop,
                (n, pointers[0], pointers[1], pointers[2], pointers[3], pointers[4], pointers[5], pointers[6]),
            )
        if tensors[0, CONVERTER]:
            call(tensors[0, CONVERTER], (n, pointers[0 if inner_loop else 1], places[0], tensors[0, -1]))
        start += n
    memory[0] = 0  # numba frees an array after its last use.


@cache
def _driver() -> Any:
    return kernel(_drive, types.intp, types.intp, types.intp, types.int64[::1], types.int64[:, ::1])


def is_direct(x: Tensor, stride: int, register: DType) -> bool:
    return stride == 1 and x.dtype is register


def run_tiles(out: Tensor, inner_loop: int, register: DType, operands: Sequence[Tensor]) -> None:
    """`register` is the type in which results reach the output's storer."""
    shape, (own, *others) = collapse(out.shape, [x.strides for x in (out, *operands)])
    direct = inner_loop and is_direct(out, own[-1], register)
    table = [[out.address, out.itemsize, 0 if direct else loops.storer(register, out.dtype), *own]]
    for x, strides in zip(operands, others, strict=True):
        loader = 0 if is_direct(x, strides[-1], register_type(x.dtype)) else loops.loader(x.dtype)
        table.append([x.address, x.itemsize, loader, *strides])
    in_parallel(_driver(), out.size, out.size, inner_loop, np.array(shape, np.int64), np.array(table, np.int64))
