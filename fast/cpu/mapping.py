"""The map skeleton: walk collapsed axes a tile at a time, and convert only the operands that need it."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.extending import register_jitable

from opgold.fast.core.device import Scalar, register_type
from opgold.fast.core.tensor import Tensor, collapse
from opgold.fast.cpu import loops
from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.machine import at, call, fence, stream_line, uncounted
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.scalar.arithmetic import unchanged
from opgold.spec.dtypes import F32, DType

TILE, RUN = 1024, 64
# Smaller tensors go through tiles of their register type, so that f16, bf16 and f32 share one compiled loop.
FUSED_FROM = 1 << 18
# Larger results bypass the cache, which their operands would push them out of.
STREAMED_FROM = 1 << 21
# A row this short costs more to start than to work on, so a large map walks down blocks of such rows.
NARROW, ROWS_IN_BLOCK = 4, 512
WIDEST = 16  # Bytes in a register.
MOST_TENSORS = 7
# The columns of the table that describes tensors to a driver. The strides follow.
ITEMSIZE, CONVERTER, STRIDES = range(3)


@register_jitable
def scratch(size: int) -> tuple[Any, Any]:
    """Bytes, and an address in them that starts a cache line."""
    memory = np.empty(size + 64, np.uint8)
    return memory, (np.int64(memory.ctypes.data) + 63) & -64


@register_jitable(forceinline=True)
def _apply(inner_loop: int, n: int, out: int, p: Any, skip: int) -> None:
    call(inner_loop, (n, out, p[1] + skip, p[2] + skip, p[3] + skip, p[4] + skip, p[5] + skip, p[6] + skip))


@register_jitable(forceinline=True)
def _apply_to_rows(inner_loop: int, n: int, rows: int, places: Any, steps: Any) -> None:
    """To the rows that follow the one at `places`."""
    for row in range(1, rows + 1):
        first = places[0] + row * steps[0], places[1] + row * steps[1], places[2] + row * steps[2]
        second = places[3] + row * steps[3], places[4] + row * steps[4], places[5] + row * steps[5]
        call(inner_loop, (n, *first, *second, places[6] + row * steps[6]))


@register_jitable(forceinline=True)
def _stream(inner_loop: int, n: int, pointers: Any, tile: int) -> None:
    """On f32 alone. The runs are short, so that reading and writing overlap."""
    out, head = pointers[0], min(-pointers[0] % 64 // 4, n)
    tail = n - (n - head) % RUN
    _apply(inner_loop, head, out, pointers, 0)
    for first in range(head, tail, RUN):
        _apply(inner_loop, RUN, tile, pointers, 4 * first)
        for i in range(0, RUN, 16):
            stream_line(at(out, np.float32(0)), first + i, at(tile, np.float32(0)), i)
    _apply(inner_loop, n - tail, out + 4 * tail, pointers, 4 * tail)


@register_jitable(forceinline=True)
def _locate(places: Any, addresses: Any, rest: int, shape: Any, tensors: Any) -> None:
    for t in range(len(tensors)):
        places[t] = addresses[t]
    for axis in range(len(shape) - 1, -1, -1):
        rest, index = divmod(rest, shape[axis])
        for t in range(len(tensors)):
            places[t] += index * tensors[t, STRIDES + axis] * tensors[t, ITEMSIZE]


def _drive(start: int, stop: int, inner_loop: int, streams: bool, addresses: Any, extents: Any, table: Any) -> None:
    """The first tensor is the output. Without an inner loop, the second is stored as it is."""
    shape, tensors = uncounted((extents, table))
    rank, count = len(shape), len(tensors)
    memory, tiles = scratch(count * TILE * WIDEST)
    state = np.zeros((4, MOST_TENSORS), np.int64)
    places, pointers, repeated, row_steps = uncounted((state[0], state[1], state[2], state[3]))
    for t in range(count):
        row_steps[t] = tensors[t, -2] * tensors[t, ITEMSIZE]
    converts = tensors[:, CONVERTER].any()
    longest = TILE if converts else stop  # Tiles exist for conversions; without any, a whole row goes at once.
    rows_ahead = 0  # Short rows that follow along the last axis but one, and so are found without a division.
    while start < stop:
        if rows_ahead:
            n, rows_ahead = min(shape[-1], stop - start), rows_ahead - 1
            for t in range(count):
                places[t] += row_steps[t]
        else:
            n = min(shape[-1] - start % shape[-1], stop - start, longest)
            _locate(places, addresses, start, shape, tensors)
            if n == shape[-1] < TILE and rank > 1:
                rows_ahead = shape[-2] - 1 - start // n % shape[-2]
            if n >= TILE and not tensors[0, CONVERTER] and places[0] % 64 >= tensors[0, ITEMSIZE]:
                n = max(-places[0] % 64 // tensors[0, ITEMSIZE], 1)  # A store that straddles two lines costs double.
        for t in range(count):
            converter, stride = tensors[t, CONVERTER], tensors[t, -1]
            pointers[t] = tiles + t * TILE * WIDEST if converter else places[t]
            if t and converter and stride:
                call(converter, (n, pointers[t], places[t], stride))
            elif t and converter and repeated[t] != places[t]:
                call(converter, (min(TILE, shape[-1]), pointers[t], places[t], 0))
                repeated[t] = places[t]
        if streams:
            _stream(inner_loop, n, pointers, tiles)
        elif inner_loop:
            _apply(inner_loop, n, pointers[0], pointers, 0)
        if tensors[0, CONVERTER]:
            call(tensors[0, CONVERTER], (n, pointers[0 if inner_loop else 1], places[0], tensors[0, -1]))
        start += n
        if rows_ahead and not converts:
            rows = min(rows_ahead, (stop - start) // n)
            _apply_to_rows(inner_loop, n, rows, places, row_steps)
            start, rows_ahead = start + rows * n, 0
    fence()
    memory[0] = state[0, 0] = 0  # numba frees an array after its last use.


@cache
def _driver() -> Any:
    addresses = types.UniTuple(types.int64, MOST_TENSORS)
    return kernel(_drive, types.intp, types.boolean, addresses, types.int64[::1], types.int64[:, ::1])


def is_direct(x: Tensor, stride: int, register: DType) -> bool:
    return stride == 1 and x.dtype is register


def _down_the_columns(x: Tensor) -> Iterator[Tensor]:
    (*outer, rows, width), (*steps, down, across) = x.shape, x.strides
    whole, rest = divmod(rows, ROWS_IN_BLOCK)
    if whole:
        yield x.restrided((*outer, whole, width, ROWS_IN_BLOCK), (*steps, ROWS_IN_BLOCK * down, across, down))
    if rest:
        yield x.narrow(-2, rows - rest, rest).swapaxes(-1, -2)


def run_tiles(out: Tensor, function: Scalar | None, register: DType, operands: Sequence[Tensor]) -> None:
    """`register` is the type in which results are ready to be stored. Without a function, the operand is the result."""
    tensors, fused = (out, *operands), out.size >= FUSED_FROM
    if out.size >= 16 * TILE:
        shape, all_strides = collapse(out.shape, [x.strides for x in tensors])
        if len(shape) > 1 and shape[-1] <= NARROW and shape[-2] >= 8 * shape[-1]:
            views = (x.restrided(shape, strides) for x, strides in zip(tensors, all_strides, strict=True))
            for part, *parts in zip(*map(_down_the_columns, views), strict=True):
                _launch(part, function, register, parts, fused)
            return
    _launch(out, function, register, operands, fused)


def _launch(out: Tensor, function: Scalar | None, register: DType, operands: Sequence[Tensor], fused: bool) -> None:
    shape, (own, *others) = collapse(out.shape, [x.strides for x in (out, *operands)])
    function = function or (unchanged if fused else None)
    direct = function is not None and own[-1] == 1 and (fused or out.dtype is register)
    storer = 0 if direct else loops.storer(register, out.dtype)
    single = tuple(place for place, strides in enumerate(others) if fused and not strides[-1])
    table, dtypes = [[out.itemsize, storer, *own]], []
    for x, strides in zip(operands, others, strict=True):
        in_place = strides[-1] in (0, 1) if fused else is_direct(x, strides[-1], register_type(x.dtype))
        table.append([x.itemsize, 0 if in_place else loops.loader(x.dtype), *strides])
        dtypes.append(x.dtype if in_place else register_type(x.dtype))
    inner_loop = loops.mapper(function, out.dtype if direct else register, *dtypes, register=register, single=single)
    plain = {out.dtype, *dtypes} == {F32} and not single and not any(row[CONVERTER] for row in table)
    streams = plain and len(operands) > 1 and out.size >= STREAMED_FROM and shape[-1] >= TILE
    addresses = (out.address, *[x.address for x in operands], *(0,) * MOST_TENSORS)[:MOST_TENSORS]
    tables = np.array(shape, np.int64), np.array(table, np.int64)
    in_parallel(_driver(), out.size, out.size, inner_loop, streams, addresses, *tables)
