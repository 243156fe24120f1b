"""Put a constant or its own elements around a tensor, writing each element once."""

from collections.abc import Sequence
from functools import cache
from math import prod
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.compiling import Kernel, kernel
from opgold.fast.cpu.descriptors import TABLE, offsets
from opgold.fast.cpu.machine import at
from opgold.fast.cpu.mapping import repays_own_loop, scratch
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.cpu.vectors import VECTOR_BYTES
from opgold.fast.scalar.primitives import scalar
from opgold.spec.dtypes import Array, DType

# Wider margins are quicker as copies, which move whole vectors. A plan holds a table with an entry for each line.
WIDEST_MARGINS, MOST_LINES = 16, 1 << 14

WORD: Any = None  # Bound by `specialise`.


@intrinsic
def _move_vector(_: Any, target: Any, source: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        to, origin = (builder.inttoptr(x, ir.VectorType(ir.IntType(8), VECTOR_BYTES).as_pointer()) for x in values)
        builder.store(builder.load(origin, align=1), to, align=1)
        return context.get_dummy_value()

    return types.void(target, source), emit


@scalar
def _move(target: int, source: int, step: int, size: int, has_room: bool) -> None:
    """A source with a step of 0 is one vector, which repeats. Given room, the last vector overruns the end."""
    done = 0
    while done < (size if has_room else size - VECTOR_BYTES + 1):
        _move_vector(target + done, source + step * done)
        done += VECTOR_BYTES
    for i in range(size - done):
        at(target + done, np.uint8(0))[i] = at(source + step * done, np.uint8(0))[i]


def _pad(start: int, stop: int, sizes: Any, addresses: Any, lines: Any) -> None:
    """An item is a line of x, with the gap before it. `lines` has where each starts in a plane. Sizes are in bytes."""
    (planes, plane_size, margin, width, size), (out, x, value), count = sizes, addresses, len(lines)
    owner, constants = scratch(VECTOR_BYTES)
    for i in range(VECTOR_BYTES):
        at(constants, np.uint8(0))[i] = at(value, np.uint8(0))[i & size - 1]
    plane, line = divmod(start - 1, count)
    done = out + plane * plane_size + margin + lines[line] + width if start else out
    for item in range(start, stop):
        plane, line = (plane, line + 1) if line + 1 < count else (plane + 1, 0)
        # What is written past a line belongs to the later ones, which this thread has yet to write.
        first, has_room = out + plane * plane_size + margin + lines[line], (stop - 1 - item) * width >= VECTOR_BYTES
        _move(done, constants, 0, first - done, has_room)
        _move(first, x + item * width, 1, width, has_room)
        done = first + width
    if stop == planes * count:
        _move(done, constants, 0, out + planes * plane_size - done, False)
    owner[0] = 0  # numba frees an array after its last use.


@cache
def _kernel() -> Kernel:
    return kernel(_pad, types.UniTuple(types.int64, 5), types.UniTuple(types.int64, 3), TABLE)


def pad(out: Tensor, x: Tensor, value: Tensor) -> None:
    """x is contiguous, and not empty."""
    first = next((axis for axis, n in enumerate(x.shape) if n != out.shape[axis]), x.ndim - 1)
    margin, size = out.middle(x.shape).address - out.address, out.itemsize
    planes, lines = prod(x.shape[:first]), offsets(x.shape[first:-1], tuple(n * size for n in out.strides[first:-1]))
    sizes, addresses = (
        (planes, out.size // planes * size, margin, x.shape[-1] * size, size),
        (out.address, x.address, value.address),
    )
    in_parallel(_kernel(), planes * len(lines), out.size, sizes, addresses, lines)


def _extend(start: int, stop: int, sizes: Any, addresses: Any, lines: Any, margins: Any) -> None:
    """An item is a line of the result. `lines` has where its source starts in a plane. Sizes are in bytes."""
    (plane_size, before, width, size), (out, x, end) = sizes, addresses
    plane, line = divmod(start, len(lines))
    pitch = (len(margins) + width) * size
    for item in range(start, stop):
        first, origin = out + item * pitch, x + plane * plane_size + lines[np.uint64(line)]
        target, source = at(first, WORD), at(origin, WORD)
        has_room = min((stop - 1 - item) * pitch, end - origin - width * size) >= VECTOR_BYTES
        _move(first + before * size, origin, 1, width * size, has_room)
        i = 0
        while i < len(margins):
            target[i if i < before else width + i] = source[margins[np.uint64(i)]]
            i += 1
        plane, line = (plane, line + 1) if line + 1 < len(lines) else (plane + 1, 0)


@cache
def _extender(word: DType) -> Kernel:
    sizes, addresses = types.UniTuple(types.int64, 4), types.UniTuple(types.int64, 3)
    return kernel(_extend, sizes, addresses, TABLE, TABLE, WORD=word.dtype.type(0))


def _extents(x: Tensor, sources: Sequence[tuple[Array, Array]]) -> list[int]:
    return [len(before) + n + len(after) for n, (before, after) in zip(x.shape[-len(sources) :], sources, strict=True)]


def suits_extending(x: Tensor, sources: Sequence[tuple[Array, Array]]) -> bool:
    *heights, width = _extents(x, sources)
    is_narrow = width - x.shape[-1] <= WIDEST_MARGINS and prod(heights) <= MOST_LINES
    return is_narrow and x.is_contiguous and x.itemsize <= 8 and x.size > x.shape[-1] and repays_own_loop(x.size)


def extended(device: Device, x: Tensor, sources: Sequence[tuple[Array, Array]]) -> Tensor:
    first, size, lines = x.ndim - len(sources), x.itemsize, np.zeros(1, np.int64)
    for n, (before, after) in zip(x.shape[first:-1], sources, strict=False):
        lines = np.add.outer(lines * n, np.concatenate([before, np.arange(n), after])).ravel()
    out = device.empty((*x.shape[:first], *_extents(x, sources)), x.dtype)
    sizes = prod(x.shape[first:]) * size, len(sources[-1][0]), x.shape[-1], size
    addresses = out.address, x.address, x.address + x.size * size
    tables = lines * x.shape[-1] * size, np.concatenate(sources[-1])
    in_parallel(_extender(x.as_words().dtype), out.size // out.shape[-1], out.size, sizes, addresses, *tables)
    return out
