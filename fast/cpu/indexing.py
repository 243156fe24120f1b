"""Skeletons that follow or produce indices."""

from functools import cache
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import register_jitable

from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.threads import in_parallel
from opgold.spec.dtypes import Array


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
        for i in range(k, len(keys)):
            if keys[i] > least:
                heap[0] = i
                _sift_down(heap, k, keys, 0)
                least = keys[heap[0]]
        for size in range(k - 1, 0, -1):
            heap[0], heap[size] = heap[size], heap[0]
            _sift_down(heap, size, keys, 0)


@cache
def _kernel(template: Any, rank: int, out: np.dtype[Any], *inputs: np.dtype[Any]) -> Any:
    arrays = [types.Array(numba.from_dtype(dtype), rank, "C", readonly=True) for dtype in inputs]
    return kernel(template, types.intp, types.intp, types.Array(numba.from_dtype(out), rank, "C"), *arrays)


def _launch(template: Any, items: int, work: int, *arrays: Array) -> None:
    in_parallel(_kernel(template, arrays[0].ndim, *(array.dtype for array in arrays)), items, work, *arrays)


def gather(out: Array, x: Array, index: Array) -> None:
    word = np.complex128 if x.itemsize == 16 else np.dtype(f"u{x.itemsize}")  # Moving needs only the width.
    _launch(_gather, index.shape[0] * index.shape[1], index.size, out.view(word), x.view(word), index)


def scatter_add(out: Array, index: Array, src: Array) -> None:
    _launch(_scatter_add, len(index), index.size, out, src, index)


def top_indices(out: Array, keys: Array) -> None:
    _launch(_top_indices, len(keys), keys.size, out, keys)


def order(out: Array, keys: Array) -> None:
    def sort_rows(start: int, stop: int) -> None:
        out[start:stop] = np.argsort(keys[start:stop], kind="stable")

    in_parallel(sort_rows, len(keys), 16 * keys.size)
