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
from opgold.fast.cpu.lanes import filled, keep_loops_rolled, lane_numbers, lanewise, load, store
from opgold.fast.cpu.machine import at, call
from opgold.fast.cpu.mapping import TILE, WIDEST, scratch
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.cpu.vectors import VECTOR_BYTES
from opgold.fast.scalar.arithmetic import maximum
from opgold.fast.scalar.primitives import on_stack, scalar
from opgold.spec.dtypes import I64

SHORT_ROW, LONG_ROW = 3 * VECTOR_BYTES, 2048
RANKED = VECTOR_BYTES // 4  # Keys whose ranks are counted at once.
NARROW_DIGIT, WIDE_DIGIT = 8, 11  # In bits. A long row repays the larger table.
GLANCE = 32  # Most runs of this many keys hold none of the largest, which vectors can tell.
ONE, LEAST = np.uint64(1), np.int64(-(2**63))


@scalar
def _count_if_at_most(rank: int, key: int, other: int) -> int:
    return rank + (other <= key)


@scalar
def _count_if_below(rank: int, key: int, other: int) -> int:
    return rank + (other < key)


@scalar
def _count_if_before(rank: int, key: int, other: int, lane: int, others_lane: int) -> int:
    return rank + ((other < key) | (other == key) & (others_lane < lane))


@register_jitable
def _counted_order(order: Any, keys: Any, count: int) -> None:
    """A key's rank is the number that come before it. That is more work than sorting, but it has no branches."""
    keep_loops_rolled()
    found = on_stack(np.int64(0), RANKED)
    for first in range(0, count, RANKED):
        own, ranks, stop = (
            load(keys, first, count - first, RANKED),
            filled(np.int64(0), RANKED),
            min(first + RANKED, count),
        )
        for j in range(first):
            ranks = lanewise(_count_if_at_most, (ranks, own, keys[j]))
        for j in range(first, stop):
            ranks = lanewise(_count_if_before, (ranks, own, keys[j], lane_numbers(RANKED), np.int32(j - first)))
        for j in range(stop, count):
            ranks = lanewise(_count_if_below, (ranks, own, keys[j]))
        store(found, 0, RANKED, ranks)
        for j in range(first, stop):
            order[found[j - first]] = j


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


@register_jitable
def _top_of_tile(positions: Any, k: int, keys: Any, count: int, work: int) -> bool:
    """Where in a tile its k largest keys are, the largest first, unless too many keys are in the running.

    If k groups each hold a key of at least some size, then no smaller key is among them.
    """
    chosen, order, places = at(work, np.int64(0)), at(work + 8 * TILE, np.int64(0)), at(work + 16 * TILE, np.int64(0))
    groups, least = k + k // 2 + RANKED - 1 & -RANKED, LEAST
    if 2 * groups <= count and groups <= SHORT_ROW:
        for group in range(0, groups, RANKED):
            largest = load(keys, group, RANKED, RANKED)
            for i in range(group + groups, count - RANKED + 1, groups):
                largest = lanewise(maximum, (largest, load(keys, i, RANKED, RANKED)))
            store(chosen, group, RANKED, largest)
        _counted_order(order, chosen, groups)
        least = chosen[order[groups - k]]
    found = 0
    for i in range(count):
        places[found] = i
        found += keys[i] >= least
    if found > SHORT_ROW:
        return False
    for i in range(found):
        chosen[i] = ~keys[places[i]]
    _counted_order(order, chosen, found)
    for i in range(k):
        positions[i] = places[order[i]]
    return True


def _top_indices(start: int, stop: int, out: int, k: int, x: Any, length: int, key_loop: int) -> None:
    """Keys are made a tile at a time, and never leave the cache."""
    memory, tile = scratch(TILE * WIDEST + 8 * (4 * TILE + k))
    fresh, work, kept = tile + TILE * WIDEST, tile + TILE * (WIDEST + 8), tile + TILE * (WIDEST + 32)
    keys, heap = at(fresh, np.int64(0)), at(kept, np.int64(0))
    for row in range(start, stop):
        positions, seen = at(out + 8 * k * row, np.int64(0)), min(TILE, length)
        _keys_from(x, row, 0, seen, key_loop, tile, fresh)
        if k <= seen and _top_of_tile(positions, k, keys, seen, work):
            if seen == length:
                continue
            for node in range(k):
                heap[node] = keys[positions[node]]
        else:
            for first in range(0, k, TILE):
                _keys_from(x, row, first, min(TILE, k - first), key_loop, tile, kept + 8 * first)
            for node in range(k):
                positions[node] = node
            seen = k
        for node in range(k - 1, -1, -1):
            _sift_down(heap, positions, k, node, heap[node], positions[node])
        for first in range(seen, length, TILE):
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


@register_jitable
def _key_of_rank(keys: Any, count: int, rank: int, spare: Any) -> tuple[int, int]:
    """That key, and how many of its equals come first. Each round keeps the keys on one side of a pivot.

    After a pivot that parts them badly, the next halves their range, so no input takes more than linear time.
    """
    source, halves = keys, False
    while True:
        a, b, c = source[0], source[count // 2], source[count - 1]
        pivot, below, equal = max(min(a, b), min(max(a, b), c)), 0, 0
        if halves:
            for i in range(count):
                a, c = min(a, source[i]), max(c, source[i])
            pivot = (a & c) + ((a ^ c) >> 1)
        for i in range(count):
            below, equal = below + (source[i] < pivot), equal + (source[i] == pivot)
        if below <= rank < below + equal:
            return pivot, rank - below
        flip, kept = -int(rank >= below), 0  # Complements have the opposite order.
        for i in range(count):
            key = source[i]
            spare[kept], kept = key, kept + (key ^ flip < pivot ^ flip)
        source, count, rank, halves = spare, kept, rank - (flip & below + equal), 8 * kept > 7 * count


def _ranked(start: int, stop: int, out: int, keys: int, ranks: int, count: int) -> None:
    memory, spare = scratch(8 * count)
    for row in range(start, stop):
        own, rank = at(keys + 8 * count * row, LEAST), at(ranks, LEAST)[row]
        if count <= 4 * RANKED:
            _counted_order(at(spare, LEAST), own, count)
            at(out, LEAST)[row] = at(spare, LEAST)[rank]
            continue
        key, earlier = _key_of_rank(own, count, rank, at(spare, LEAST))
        place = 0
        while own[place] != key or earlier:
            earlier, place = earlier - (own[place] == key), place + 1
        at(out, LEAST)[row] = place
    memory[0] = 0  # numba frees an array after its last use.


@cache
def _kernel(template: Any, *arguments: Any) -> Kernel:
    return kernel(template, *arguments)


def top_indices(out: Tensor, x: Tensor, key: Scalar) -> None:
    compiled = _kernel(_top_indices, types.intp, types.intp, DESCRIPTION, types.intp, types.intp)
    (rows, k), key_loop = out.shape, loops.mapper(key, I64, register_type(x.dtype))
    in_parallel(compiled, rows, 4 * x.size, out.address, k, as_source(x.unsqueeze(2), 1), x.shape[1], key_loop)


def order(out: Tensor, keys: Tensor) -> None:
    rows, count = keys.shape
    in_parallel(_kernel(_order, *[types.intp] * 3), rows, 16 * keys.size, out.address, keys.address, count)


def ranked(out: Tensor, keys: Tensor, ranks: Tensor) -> None:
    (rows, count), addresses = keys.shape, (out.address, keys.address, ranks.address)
    in_parallel(_kernel(_ranked, *[types.intp] * 4), rows, 8 * keys.size, *addresses, count)
