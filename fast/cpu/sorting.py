"""Skeletons that put the positions of a row in the order of their keys."""

from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.cpython.unsafe.numbers import leading_zeros
from numba.extending import register_jitable

from opgold.fast.core.device import Scalar, register_type
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu import loops
from opgold.fast.cpu.compiling import Kernel, kernel
from opgold.fast.cpu.descriptors import CONVERTER, DESCRIPTION, STRIDE, as_source, place
from opgold.fast.cpu.machine import at, call
from opgold.fast.cpu.mapping import TILE, WIDEST, scratch
from opgold.fast.cpu.threads import in_parallel
from opgold.spec.dtypes import I64

SHORT_ROW, LONG_ROW = 128, 2048
NARROW_DIGIT, WIDE_DIGIT = 8, 11  # In bits. A long row repays the larger table.
GLANCE = 32  # Most runs of this many keys hold none of the largest, which vectors can tell.
ONE = np.uint64(1)


@register_jitable
def _sift_down(keys: Any, positions: Any, size: int, node: int, key: int, position: int) -> None:
    """Put a key and its position in a heap's free node, or below it. The least key is on top."""
    while 2 * node + 1 < size:
        child = 2 * node + 1
        child += child + 1 < size and keys[child + 1] < keys[child]
        if key <= keys[child]:
            break
        keys[node], positions[node], node = keys[child], positions[child], child
    keys[node], positions[node] = key, position


@register_jitable
def _keys_from(x: Any, row: int, first: int, count: int, key_loop: int, tile: int, keys: int) -> None:
    source = place(x, row, first, 0)
    if x[CONVERTER]:
        call(x[CONVERTER], (count, tile, source, x[STRIDE]))
        source = tile
    call(key_loop, (count, keys, source))


def _top_indices(start: int, stop: int, out: int, k: int, x: Any, length: int, key_loop: int) -> None:
    """Keys are made a tile at a time, and never leave the cache."""
    memory, tile = scratch(TILE * WIDEST + 8 * (TILE + k))
    fresh, kept = tile + TILE * WIDEST, tile + TILE * (WIDEST + 8)
    keys, heap = at(fresh, np.int64(0)), at(kept, np.int64(0))
    for row in range(start, stop):
        positions = at(out + 8 * k * row, np.int64(0))
        for first in range(0, k, TILE):
            _keys_from(x, row, first, min(TILE, k - first), key_loop, tile, kept + 8 * first)
        for node in range(k - 1, -1, -1):
            _sift_down(heap, positions, k, node, heap[node], node)
        for first in range(k, length, TILE):
            count = min(TILE, length - first)
            _keys_from(x, row, first, count, key_loop, tile, fresh)
            for run in range(0, count, GLANCE):
                least, larger = heap[0], 0
                for i in range(GLANCE):
                    larger += keys[run + i] > least
                for i in range(run, min(run + GLANCE, count) if larger else 0):
                    if keys[i] > heap[0]:
                        _sift_down(heap, positions, k, 0, keys[i], first + i)
        for size in range(k - 1, 0, -1):
            last, positions[size] = positions[size], positions[0]
            _sift_down(heap, positions, size, 0, heap[size], last)
    memory[0] = 0  # numba frees an array after its last use.


@register_jitable
def _counted_order(order: Any, keys: Any, count: int) -> None:
    """A key's rank is the number that come before it. That is more work than sorting, but it has no branches."""
    for i in range(count):
        key, rank = keys[i], 0
        for j in range(count):
            rank += (keys[j] < key) | (keys[j] == key) & (j < i)
        order[rank] = i


@register_jitable
def _distribute(target: Any, source: Any, count: int, starts: Any, shift: Any, mask: Any) -> None:
    """Copy words in the stable order of one digit."""
    for digit in range(np.int64(mask) + 1):
        starts[digit] = 0
    for i in range(count):
        starts[source[i] >> shift & mask] += 1
    total = 0
    for digit in range(np.int64(mask) + 1):
        starts[digit], total = total, total + starts[digit]
    for i in range(count):
        word = source[i]
        free = starts[word >> shift & mask]
        target[free], starts[word >> shift & mask] = word, free + 1


@register_jitable
def _radix_order(order: Any, keys: Any, count: int, spare: Any, starts: Any) -> None:
    """A digit at a time from the lowest, of each key's distance from the least. A digit that never varies is skipped.

    A word holds a position below as many digits of its key as fit, so that the keys are seldom looked up.
    """
    least, varying, source, target = keys[0], np.uint64(0), order, spare
    for i in range(count):
        least = min(least, keys[i])
    for i in range(count):
        order[i], varying = i, varying | np.uint64(keys[i] - least)
    width, position_bits = WIDE_DIGIT if count > LONG_ROW else NARROW_DIGIT, 64 - leading_zeros(count)
    digit_mask, position_mask = (ONE << np.uint64(width)) - ONE, (ONE << np.uint64(position_bits)) - ONE
    room = (64 - position_bits) // width * width
    for low in range(0, 64 - np.int64(leading_zeros(varying)), room):
        for i in range(count):
            position = source[i] & position_mask
            source[i] = np.uint64(keys[position] - least) >> np.uint64(low) << np.uint64(position_bits) | position
        for bit in range(low, min(low + room, 64), width):
            if varying >> np.uint64(bit) & digit_mask:
                _distribute(target, source, count, starts, np.uint64(position_bits + bit - low), digit_mask)
                source, target = target, source
    for i in range(count):
        order[i] = source[i] & position_mask


def _order(start: int, stop: int, out: int, keys: int, count: int) -> None:
    memory, starts = scratch(8 * ((1 << WIDE_DIGIT) + count))
    spare = at(starts + (8 << WIDE_DIGIT), ONE)
    for row in range(start, stop):
        order, own = at(out + 8 * count * row, ONE), at(keys + 8 * count * row, np.int64(0))
        if count <= SHORT_ROW:
            _counted_order(order, own, count)
        else:
            _radix_order(order, own, count, spare, at(starts, np.int64(0)))
    memory[0] = 0  # numba frees an array after its last use.


@cache
def _kernel(template: Any, *arguments: Any) -> Kernel:
    return kernel(template, *arguments)


def top_indices(out: Tensor, x: Tensor, key: Scalar) -> None:
    compiled = _kernel(_top_indices, types.intp, types.intp, DESCRIPTION, types.intp, types.intp)
    (rows, k), key_loop = out.shape, loops.mapper(key, I64, register_type(x.dtype))
    in_parallel(compiled, rows, x.size, out.address, k, as_source(x.unsqueeze(2), 1), x.shape[1], key_loop)


def order(out: Tensor, keys: Tensor) -> None:
    rows, count = keys.shape
    in_parallel(_kernel(_order, *[types.intp] * 3), rows, 16 * keys.size, out.address, keys.address, count)
