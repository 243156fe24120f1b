"""Skeletons that follow or produce indices. Each kernel has a thread for an item."""

from functools import cache
from typing import Any

import numpy as np

from opgold.fast.core.tensor import Tensor
from opgold.fast.cuda import access
from opgold.fast.cuda.machine import (
    ALL,
    BLOCK,
    WARP,
    add_atomically,
    block_count,
    block_index,
    divided,
    each,
    helper,
    load,
    size_of,
    store,
    thread_index,
)
from opgold.fast.cuda.runtime import Kernel, Runtime, kernel
from opgold.fast.scalar.arithmetic import add
from opgold.spec.dtypes import DType, Kind

INDEX = (np.int64(0),)
ELEMENT: Any = None  # Bound by `specialise`: a vector with the type of one element.


@helper
def _items(count: int) -> Any:
    return range(block_index() * BLOCK + thread_index(), count, block_count() * BLOCK)


@helper
def _i64_at(address: int, place: int) -> int:
    return load((address + place * 8,), INDEX)[0][0]


@helper
def _indexed(item: int, index: int, sizes: Any) -> int:
    """The element that an item of the index names."""
    length, inner, extent = sizes
    rest, column = divided(item, inner)
    return (divided(rest, length)[0] * extent + _i64_at(index, item)) * inner + column


def _gather(count: int, sizes: Any, out: int, x: int, index: int) -> None:
    size = size_of(ELEMENT)
    for item in _items(count):
        store((out + item * size,), load((x + _indexed(item, index, sizes) * size,), ELEMENT), ALL)


def _scatter_atomically(count: int, sizes: Any, out: int, src: int, index: int) -> None:
    size = size_of(ELEMENT)
    for item in _items(count):
        target, parts = out + _indexed(item, index, sizes) * size, load((src + item * size,), ELEMENT)[0]
        for part in range(len(parts)):
            add_atomically(target + part * (size // len(parts)), parts[part])


def _scatter_in_order(count: int, sizes: Any, out: int, src: int, index: int, owners: int) -> None:
    """Several threads go through a whole line of the index, and each adds only to the destinations that it owns."""
    (length, inner, extent), size = sizes, size_of(ELEMENT)
    for item in _items(count):
        rest, column = divided(item, inner)
        outer, owner = divided(rest, owners)
        for j in range(length):
            source = (outer * length + j) * inner + column
            position = _i64_at(index, source)
            if position & (owners - 1) == owner:
                target = (out + ((outer * extent + position) * inner + column) * size,)
                store(target, each(add, load(target, ELEMENT), load((src + source * size,), ELEMENT)), ALL)


def _merge(count: int, sizes: Any, out_keys: int, out_indices: int, keys: int, indices: int) -> None:
    """Merge pairs of sorted runs, keeping the first k of each. A key finds its place by a search in the other run."""
    length, k, run, runs = sizes
    kept, merged = min(run, k), min(2 * run, k)
    for item in _items(count):
        slot, place = divided(item, kept)
        row, own = divided(slot, runs)
        if place >= length - own * run:
            continue
        key, other = _i64_at(keys, item), own ^ 1
        low, high = 0, min(kept, length - other * run)
        while low < high:
            middle = (low + high) >> 1
            rival = _i64_at(keys, (row * runs + other) * kept + middle)
            if rival > key or (rival == key and other < own):
                low = middle + 1
            else:
                high = middle
        if place + low < merged:
            target = ((row * ((runs + 1) >> 1) + (own >> 1)) * merged + place + low) * 8
            position = _i64_at(indices, item) if run > 1 else np.int64(own)
            store((out_keys + target, out_indices + target), ((key,), (position,)), ALL)


@cache
def _kernel(template: Any, dtype: DType | None = None) -> Kernel:
    return kernel(template, BLOCK, ELEMENT=dtype and access.zeros(dtype.real, 1 + (dtype.kind is Kind.COMPLEX)))


def _launch(runtime: Runtime, compiled: Kernel, count: int, *arguments: Any) -> None:
    runtime.launch(compiled, -(-count // BLOCK), BLOCK, 0, count, *arguments)


def gather(runtime: Runtime, out: Tensor, x: Tensor, index: Tensor) -> None:
    compiled, sizes = _kernel(_gather, access.as_words(x).dtype), (*index.shape[1:], x.shape[1])
    _launch(runtime, compiled, index.size, sizes, out.address, x.address, index.address)


def scatter_add(runtime: Runtime, out: Tensor, index: Tensor, src: Tensor, deterministic: bool) -> None:
    outer, length, inner = index.shape
    arguments = (length, inner, out.shape[1]), out.address, src.address, index.address
    if deterministic and out.dtype.inexact:  # Integers give the same sum in any order.
        spare = runtime.processors * BLOCK * 4 // (outer * inner)
        owners = 1 << max(min(spare, out.shape[1], WARP * BLOCK), 1).bit_length() - 1
        _launch(runtime, _kernel(_scatter_in_order, out.dtype), outer * owners * inner, *arguments, owners)
    else:
        _launch(runtime, _kernel(_scatter_atomically, out.dtype), index.size, *arguments)


def top_indices(runtime: Runtime, out: Tensor, keys: Tensor) -> None:
    """A merge sort that drops whatever falls behind the first k."""
    (rows, length), k = keys.shape, out.shape[1]
    run, source_keys, source_indices = 1, (keys.owner, keys.address), (None, 0)
    while True:
        runs = -(-length // run)
        size = rows * -(-runs // 2) * min(2 * run, k) * 8
        merged_keys = runtime.allocate(size)
        merged_indices = runtime.allocate(size) if runs > 2 else (out.owner, out.address)
        addresses = (address for _, address in (merged_keys, merged_indices, source_keys, source_indices))
        _launch(runtime, _kernel(_merge), rows * runs * min(run, k), (length, k, run, runs), *addresses)
        if runs <= 2:
            return
        run, source_keys, source_indices = 2 * run, merged_keys, merged_indices
