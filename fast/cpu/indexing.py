"""Skeletons that follow or produce indices."""

from functools import cache
from typing import Any

import numpy as np
from numba.extending import register_jitable

from opgold.fast.arguments import Buffer, compiled_type, kind_of
from opgold.fast.cpu.compiling import Kernel, kernel
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.tensor import Tensor

BYTE, SHORT_ROW = np.uint64(255), 48
GLANCE = 32  # Most runs of this many keys hold none of the largest, which vectors can tell.


def _gather(start: int, stop: int, out: Any, x: Any, index: Any) -> None:
    _, length, inner = index.shape
    for outer in range(start // length, (stop - 1) // length + 1):
        lines = range(max(start - outer * length, 0), min(stop - outer * length, length))
        if inner == 1:
            for j in lines:
                out[outer, np.uint64(j), 0] = x[outer, np.uint64(index[outer, np.uint64(j), 0]), 0]
            continue
        for j in lines:
            for i in range(inner):
                out[outer, j, i] = x[outer, np.uint64(index[outer, j, i]), i]


def _scatter_add(start: int, stop: int, out: Any, src: Any, index: Any) -> None:
    for outer in range(start, stop):
        for j in range(index.shape[1]):
            for i in range(index.shape[2]):
                out[outer, np.uint64(index[outer, j, i]), i] += src[outer, j, i]


@register_jitable
def _sift_down(heap: Any, size: int, keys: Any, node: int) -> None:
    """The heap holds positions, with that of the least key on top."""
    moving = heap[node]
    while 2 * node + 1 < size:
        child = 2 * node + 1
        if child + 1 < size and keys[heap[child + 1]] < keys[heap[child]]:
            child += 1
        if keys[moving] <= keys[heap[child]]:
            break
        heap[node], node = heap[child], child
    heap[node] = moving


def _top_indices(start: int, stop: int, out: Any, all_keys: Any) -> None:
    k = out.shape[1]
    for row in range(start, stop):
        heap, keys = out[row], all_keys[row]
        for i in range(k):
            heap[i] = i
        for node in range(k // 2 - 1, -1, -1):
            _sift_down(heap, k, keys, node)
        least = keys[heap[0]]
        for first in range(k, len(keys), GLANCE):
            count, greatest = min(GLANCE, len(keys) - first), least
            for i in range(count):
                greatest = max(greatest, keys[np.uint64(first + i)])
            for i in range(first, first + count * (greatest > least)):
                if keys[i] > least:
                    heap[0] = i
                    _sift_down(heap, k, keys, 0)
                    least = keys[heap[0]]
        for size in range(k - 1, 0, -1):
            heap[0], heap[size] = heap[size], heap[0]
            _sift_down(heap, size, keys, 0)


@register_jitable
def _insertion_order(order: Any, keys: Any) -> None:
    for i in range(len(keys)):
        place = i
        while place and keys[order[place - 1]] > keys[i]:
            order[place], place = order[place - 1], place - 1
        order[place] = i


@register_jitable
def _radix_order(order: Any, keys: Any, spare: Any, starts: Any) -> None:
    """A byte at a time from the lowest, of each key's distance from the least. A byte that never varies is skipped."""
    least, varying, count = keys.min(), np.uint64(0), len(keys)
    for i in range(count):
        order[i], varying = i, varying | np.uint64(keys[i] - least)
    source, target, is_in_spare = order, spare, False
    for shift in range(0, 64, 8):
        if not varying >> np.uint64(shift) & BYTE:
            continue
        starts[:] = 0
        for i in range(count):
            starts[np.uint64(keys[i] - least) >> np.uint64(shift) & BYTE] += 1
        total = 0
        for digit in range(len(starts)):
            starts[digit], total = total, total + starts[digit]
        for i in range(count):
            position = source[i]
            byte = np.uint64(keys[np.uint64(position)] - least) >> np.uint64(shift) & BYTE
            target[np.uint64(starts[byte])] = position
            starts[byte] += 1
        source, target, is_in_spare = target, source, not is_in_spare
    for i in range(count * is_in_spare):
        order[i] = spare[i]


def _order(start: int, stop: int, out: Any, keys: Any) -> None:
    spare, starts = np.empty(keys.shape[1], np.int64), np.empty(256, np.int64)
    for row in range(start, stop):
        if keys.shape[1] <= SHORT_ROW:
            _insertion_order(out[row], keys[row])
        else:
            _radix_order(out[row], keys[row], spare, starts)


@cache
def _kernel(template: Any, kind: Any) -> Kernel:
    return kernel(template, *compiled_type(kind))


def _launch(template: Any, items: int, work: int, out: Tensor, *inputs: Tensor) -> None:
    buffers = Buffer(out, True), *(Buffer(x, False) for x in inputs)
    in_parallel(_kernel(template, kind_of(buffers)), items, work, *buffers)


def gather(out: Tensor, x: Tensor, index: Tensor) -> None:
    _launch(_gather, index.shape[0] * index.shape[1], index.size, out.as_words(), x.as_words(), index)


def scatter_add(out: Tensor, index: Tensor, src: Tensor) -> None:
    _launch(_scatter_add, index.shape[0], index.size, out, src, index)


def top_indices(out: Tensor, keys: Tensor) -> None:
    _launch(_top_indices, keys.shape[0], keys.size, out, keys)


def order(out: Tensor, keys: Tensor) -> None:
    _launch(_order, keys.shape[0], 16 * keys.size, out, keys)
