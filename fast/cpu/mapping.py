"""Maps and copies: walk collapsed axes a box at a time, and stage in tiles only the tensors that need it."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, register_jitable

from opgold.fast.core.device import Scalar, register_type
from opgold.fast.core.tensor import Tensor, collapse
from opgold.fast.cpu import loops
from opgold.fast.cpu.c_api import address_in
from opgold.fast.cpu.compiling import Kernel, kernel
from opgold.fast.cpu.machine import at, call, fence, stream_line, uncounted
from opgold.fast.cpu.moving import mover
from opgold.fast.cpu.threads import RECORDER, in_parallel
from opgold.fast.scalar.arithmetic import unchanged
from opgold.fast.scalar.primitives import on_stack
from opgold.fast.scalar.shortcuts import shortcut_of
from opgold.spec.dtypes import F32, DType

TILE = 1024
BLOCK, SMALL_BLOCK = 64, 16  # The elements that an inner loop takes at once, in long runs and in short rows.
# Smaller tensors go through tiles of their register type, so that f16, bf16 and f32 share one compiled loop.
FUSED_FROM = 1 << 18
# A call that has a plan is being repeated, and so repays a loop of its own much sooner.
PLANNED_FUSED_FROM = 1 << 12
# Larger results bypass the cache, which their operands would push them out of.
STREAMED_FROM = 1 << 23
ROW_COST = 16  # Starting a row takes about as long as this many elements.
SHORT = TILE // 4  # Rows up to this length may share a tile.
WIDEST = 16  # Bytes in a register.
MOST_TENSORS = 1 + loops.MOST_OPERANDS
# The columns of the table that describes tensors to a driver. The strides follow. A stager is the loop that fills an
# operand's tile or empties the output's, or 0 where the tensor is used in place.
ITEMSIZE, STAGER, STRIDES = range(3)


@register_jitable
def scratch(size: int) -> tuple[Any, Any]:
    """Bytes, and an address in them that starts a cache line."""
    memory = np.empty(size + 64, np.uint8)
    return memory, (np.int64(memory.ctypes.data) + 63) & -64


@intrinsic
def _room_for_tiles(_: Any) -> Any:
    """An address on the stack. `on_stack` would clear the bytes, in code that takes minutes to compile."""

    def emit(_: Any, builder: Any, *__: Any) -> Any:
        with builder.goto_entry_block():
            room = builder.alloca(ir.ArrayType(ir.IntType(8), MOST_TENSORS * TILE * WIDEST))
        room.align = 64
        return builder.ptrtoint(room, ir.IntType(64))

    return types.int64(), emit


@register_jitable(forceinline=True)
def _apply(inner_loop: int, n: int, out: int, p: Any, skip: int, rows: int, steps: Any) -> None:
    operands = p[1] + skip, p[2] + skip, p[3] + skip, p[4] + skip, p[5] + skip, p[6] + skip
    call(inner_loop, (n, out, *operands, rows, address_in(steps)))


@register_jitable(forceinline=True)
def _stream(inner_loop: int, n: int, pointers: Any, tile: int, steps: Any) -> None:
    """On f32 alone. The runs are short, so that reading and writing overlap."""
    out, head = pointers[0], min(-pointers[0] % 64 // 4, n)
    tail = n - (n - head) % BLOCK
    _apply(inner_loop, head, out, pointers, 0, 1, steps)
    for first in range(head, tail, BLOCK):
        _apply(inner_loop, BLOCK, tile, pointers, 4 * first, 1, steps)
        for i in range(0, BLOCK, 16):
            stream_line(at(out, np.float32(0)), first + i, at(tile, np.float32(0)), i)
    _apply(inner_loop, n - tail, out + 4 * tail, pointers, 4 * tail, 1, steps)


@register_jitable(error_model="numpy")
def _next_box(places: Any, addresses: Any, start: int, stop: int, shape: Any, tensors: Any) -> tuple[int, int, int]:
    """Find an element in every tensor. Give the planes, rows and length of the largest box that starts there."""
    for t in range(len(tensors)):
        places[t] = addresses[t]
    rest, planes, rows, n = np.uint64(start), 1, 1, 1
    for axis in range(len(shape) - 1, -1, -1):
        rest, index = rest // np.uint64(shape[axis]), np.int64(rest % np.uint64(shape[axis]))
        for t in range(len(tensors)):
            places[t] += index * tensors[t, STRIDES + axis] * tensors[t, ITEMSIZE]
        if axis == len(shape) - 1:
            n = min(shape[axis] - index, stop - start)
        elif axis == len(shape) - 2 and n == shape[-1]:
            rows = min(shape[axis] - index, (stop - start) // n)
        elif axis == len(shape) - 3 and n * rows == shape[-1] * shape[-2]:
            planes = min(shape[axis] - index, (stop - start) // (n * rows))
    return planes, rows, n


def _drive(
    start: int, stop: int, inner_loop: int, streams: bool, together: int, addresses: Any, extents: Any, table: Any
) -> None:
    """The first tensor is the output. Without an inner loop, the second is stored as it is.

    It takes `together` rows at once: as one run if any tensor is staged, and otherwise where they lie. It
    allocates nothing, and so cannot fail halfway through a call in place.
    """
    shape, tensors = uncounted((extents, table))
    count, stages = len(tensors), tensors[:, STAGER].any()
    tiles = _room_for_tiles()
    places, pointers = on_stack(np.int64(0), MOST_TENSORS), on_stack(np.int64(0), MOST_TENSORS)
    held_from, held = on_stack(np.int64(0), MOST_TENSORS), on_stack(np.int64(0), MOST_TENSORS)
    row_strides = on_stack(np.int64(0), MOST_TENSORS)
    for t in range(MOST_TENSORS):
        pointers[t] = held_from[t] = held[t] = 0
        row_strides[t] = tensors[t, -2] if t < count else 0
    while start < stop:
        planes, rows, n = _next_box(places, addresses, start, stop, shape, tensors)
        if n > TILE and stages:
            planes, rows, n = 1, 1, TILE if n >= TILE + BLOCK else TILE // 2
        start += planes * rows * n
        plane = row = 0
        while plane < planes:
            taken = min(together, rows - row)
            for t in range(count - 1, -1, -1):
                place = places[t] + (plane * tensors[t, -3] + row * tensors[t, -2]) * tensors[t, ITEMSIZE]
                pointers[t] = tiles + t * TILE * WIDEST if tensors[t, STAGER] else place
                # An operand that repeats is often in its tile already.
                if t and tensors[t, STAGER] and (held_from[t] != place or held[t] < taken * n):
                    call(tensors[t, STAGER], (n, pointers[t], place, tensors[t, -1], taken, tensors[t, -2], 1, n))
                    held_from[t], held[t] = place, taken * n
            if streams:
                _stream(inner_loop, n, pointers, tiles, row_strides)
            elif inner_loop:
                _apply(
                    inner_loop,
                    taken * n if stages else n,
                    pointers[0],
                    pointers,
                    0,
                    1 if stages else taken,
                    row_strides,
                )
            if tensors[0, STAGER]:  # The output's place was the last to be found.
                steps = tensors[0, -1], taken, tensors[0, -2], 1, n
                call(tensors[0, STAGER], (n, pointers[0 if inner_loop else 1], place, *steps))
            plane, row = (plane, row + taken) if row + taken < rows else (plane + 1, 0)
    if streams:
        fence()


def _drive_copy(start: int, stop: int, addresses: Any, extents: Any, table: Any) -> None:
    (shape, tensors), places = uncounted((extents, table)), on_stack(np.int64(0), 2)
    while start < stop:
        planes, rows, n = _next_box(places, addresses, start, stop, shape, tensors)
        if rows > TILE:  # Narrow rows are moved a column at a time, and must stay in the cache meanwhile.
            planes, rows = 1, TILE
        steps = tensors[1, -1], rows, tensors[1, -2], tensors[0, -1], tensors[0, -2]
        to, origin = tensors[0, -3] * tensors[0, ITEMSIZE], tensors[1, -3] * tensors[1, ITEMSIZE]
        for plane in range(planes):
            call(tensors[1, STAGER], (n, places[0] + plane * to, places[1] + plane * origin, *steps))
        start += planes * rows * n


_ADDRESSES_AND_TABLES = types.UniTuple(types.int64, MOST_TENSORS), types.int64[::1], types.int64[:, ::1]
_driver = cache(lambda: kernel(_drive, types.intp, types.boolean, types.intp, *_ADDRESSES_AND_TABLES))
_copy_driver = cache(lambda: kernel(_drive_copy, *_ADDRESSES_AND_TABLES))


def _work(size: int, shape: list[int]) -> int:
    return size + ROW_COST * (size // shape[-1])


def _launch(
    driver: Kernel, tensors: Sequence[Tensor], shape: list[int], stagers: list[int], strides: Any, *settings: int
) -> None:
    table = [[x.itemsize, stager, *own] for x, stager, own in zip(tensors, stagers, strides, strict=True)]
    addresses, size = (*[x.address for x in tensors], *(0,) * MOST_TENSORS)[:MOST_TENSORS], tensors[0].size
    tables = np.array(shape, np.int64), np.array(table, np.int64)
    in_parallel(driver, size, _work(size, shape), *settings, addresses, *tables)


def _overwritten(out: Tensor, operands: Sequence[Tensor]) -> tuple[int, ...]:
    """In the plan of a call in place, a contiguous `out` may be an operand too."""
    return tuple(place for place, x in enumerate(operands) if x.address == out.address)


def is_direct(x: Tensor, stride: int, register: DType) -> bool:
    return stride == 1 and x.dtype is register


def repays_own_loop(elements: int) -> bool:
    return elements >= (PLANNED_FUSED_FROM if RECORDER.get() else FUSED_FROM)


def copy(out: Tensor, x: Tensor) -> None:
    """Both have one dtype."""
    shape, strides = collapse(out.shape, [out.strides, x.strides])
    _launch(_copy_driver(), (out, x), shape, [0, mover(x.itemsize, strides[0][-1], strides[1][-1])], strides)


def run_tiles(out: Tensor, function: Scalar | None, register: DType, operands: Sequence[Tensor]) -> None:
    """`register` is the type in which results are ready to be stored. Without a function, the operand is the result."""
    shape, strides = collapse(out.shape, [x.strides for x in (out, *operands)])
    if repays_own_loop(_work(out.size, shape)):
        _run_fused(out, function or unchanged, register, operands, shape, strides)
        return
    writes_out = function and is_direct(out, strides[0][-1], register) and not _overwritten(out, operands)
    stagers = [0 if writes_out else loops.storer(register, out.dtype)]
    registers = [register_type(x.dtype) for x in operands]
    for x, own, held_as in zip(operands, strides[1:], registers, strict=True):
        stagers.append(0 if is_direct(x, own[-1], held_as) else loops.loader(x.dtype))
    block = BLOCK if function and shortcut_of(function, registers[0].name) else 0
    inner_loop = loops.mapper(function, register, *registers, block=block)
    _launch(_driver(), (out, *operands), shape, stagers, strides, inner_loop, False, 1)


def _run_fused(
    out: Tensor, function: Scalar, register: DType, operands: Sequence[Tensor], shape: list[int], strides: Any
) -> None:
    """The inner loop converts for itself. It walks along the rows where it can, and else takes staged tiles."""
    (*_, height, n), (own, *others) = (1, *shape), strides
    together = min(TILE // n, height) if n <= SHORT else 1
    # One short row that serves all the others is staged only once.
    has_pattern = together > 1 and len(shape) == 2 and all(walk == [n, 1] or not walk[0] for walk in strides)
    in_place = n >= SMALL_BLOCK and own[-1] == 1 and all(walk[-1] in (0, 1) for walk in others) and not has_pattern

    def steps_by(step: int, walk: list[int]) -> bool:
        return walk[-1] == step and (in_place or together == 1 or walk[-2] == step * n)

    single = tuple(place for place, walk in enumerate(others) if steps_by(0, walk))
    stagers = [0 if steps_by(1, own) else mover(out.itemsize, own[-1], 1, outward=True)]
    for x, walk in zip(operands, others, strict=True):
        stagers.append(0 if steps_by(1, walk) or steps_by(0, walk) else mover(x.itemsize, 1, walk[-1]))
    is_long = n > SHORT if in_place else together * n >= BLOCK
    dtypes, block = [x.dtype for x in operands], BLOCK if is_long else SMALL_BLOCK
    reused = _overwritten(out, operands)
    inner_loop = loops.mapper(
        function, out.dtype, *dtypes, register=register, single=single, reused=reused, block=block
    )
    plain = {out.dtype, *dtypes} == {F32} and in_place and not single and not reused
    streams = plain and len(operands) > 1 and out.size >= STREAMED_FROM and n >= TILE
    taken = height if in_place and not streams else together
    _launch(_driver(), (out, *operands), shape, stagers, strides, inner_loop, streams, taken)
