"""Copies whose source and target are dense along different axes. Tiles are turned in shared memory.

A *line* runs along the target's dense axis. A block reads across neighbouring lines, and writes along each.
"""

from functools import cache
from math import prod
from typing import Any

from opgold.fast.core.tensor import Tensor
from opgold.fast.cuda import access
from opgold.fast.cuda.access import below, clamped, stepped
from opgold.fast.cuda.machine import (
    ALL,
    BLOCK,
    SIDE,
    VECTORS_FROM,
    barrier,
    block_count,
    block_index,
    divided,
    each,
    flattened,
    load,
    load_shared,
    store,
    store_shared,
    thread_index,
)
from opgold.fast.cuda.runtime import Kernel, Runtime, kernel
from opgold.fast.cuda.strided_offsets import collapsed, locate, walk_of
from opgold.spec.dtypes import I64, DType, Kind

TILE = min(4 * SIDE, BLOCK)
TURNS = tuple(range(0, TILE, BLOCK // TILE))
ADDRESS = access.zeros(I64, 1)
TABLE_BYTES = 8 * TILE  # Shared memory starts with the address of each line's target.

# Bound by `specialise`.
ELEMENT: Any = None
SIZE: Any = None
PITCH: Any = None


def _transpose(items: int, lines: int, length: int, stride: int, walk: Any) -> None:
    slow, fast = divided(thread_index(), TILE)
    others, item = each(stepped, slow, TURNS, 1), block_index()
    while item < items:
        line, first = divided(item, divided(length + TILE - 1, TILE)[0])
        line, first = line * TILE, first * TILE
        target, (source,) = locate((min(line + fast, lines - 1),), walk)
        loaded = load(each(stepped, source + first * stride, each(clamped, others, length - first), stride), ELEMENT)
        store_shared((8 * fast,), (target,), (slow == 0,))
        store_shared(each(stepped, TABLE_BYTES + fast * PITCH, others, SIZE), loaded, ALL)
        barrier()
        targets = each(stepped, flattened(load_shared(each(stepped, 0, others, 8), ADDRESS)), first + fast, SIZE)
        turned = load_shared(each(stepped, TABLE_BYTES + fast * SIZE, others, PITCH), ELEMENT)
        store(targets, turned, each(below, others, lines - line if first + fast < length else 0))
        barrier()
        item += block_count()


@cache
def _kernel(words: DType) -> tuple[Kernel, int]:
    size = words.dtype.itemsize
    pitch = TILE * size + max(size, 4)  # The padding spreads a column over the banks.
    compiled = kernel(_transpose, BLOCK, ELEMENT=access.zeros(words, 1), SIZE=size, PITCH=pitch)
    return compiled, TABLE_BYTES + TILE * pitch


def _dense_axis(x: Tensor) -> int | None:
    return next((axis for axis, n in enumerate(x.shape) if n > 1 and abs(x.strides[axis]) == 1), None)


def suits(out: Tensor, x: Tensor) -> bool:
    """Both are words of one size."""
    if out.size < VECTORS_FROM or x.dtype.kind is Kind.COMPLEX or _dense_axis(x) is None:
        return False
    axis = _dense_axis(out)
    return axis is not None and out.strides[axis] == 1 and abs(x.strides[axis]) > 1 and 4 * out.shape[axis] >= TILE


def run_transpose(runtime: Runtime, out: Tensor, x: Tensor) -> None:
    axis, (compiled, shared) = _dense_axis(out) or 0, _kernel(x.dtype)
    others = sorted(set(range(x.ndim)) - {axis}, key=lambda other: abs(x.strides[other]) or x.size, reverse=True)
    length, stride = x.shape[axis], x.strides[axis] * x.itemsize
    for tensors in collapsed([own.permute([*others, axis]) for own in (out, x)], kept=1):
        lines = prod(tensors[0].shape[:-1])
        items = -(-lines // TILE) * -(-length // TILE)
        runtime.launch(compiled, items, BLOCK, shared, items, lines, length, stride, walk_of(tensors, kept=1))
