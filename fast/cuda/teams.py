"""What the two row kernels share. A team is the threads of a block that work on one row."""

from functools import cache
from typing import Any

import numpy as np

from opgold.fast.core.device import Pass
from opgold.fast.cuda import access
from opgold.fast.cuda.access import Access, stepped
from opgold.fast.cuda.machine import (
    ALL,
    WARP,
    barrier,
    cluster_barrier,
    each,
    fold,
    helper,
    larger,
    load_shared,
    shuffled,
    size_of,
    store_in_cluster,
    store_shared,
    thread_index,
    transposed,
)
from opgold.fast.scalar.arithmetic import add
from opgold.spec.dtypes import F32, DType, Kind

TURNS = (0, 1, 2, 3)  # A thread loads this many vectors at once.
_WARP_BITS = WARP.bit_length() - 1


@helper
def _fold_warp(function: Any, vector: Any, low: int, high: int) -> Any:
    for bit in range(_WARP_BITS):
        if low <= bit < high:
            vector = each(function, vector, shuffled(vector, 1 << bit))
    return vector


@helper
def fold_team(function: Any, vector: Any, low: int, high: int) -> Any:
    """Fold over the threads whose indices differ only in the bits from `low` up to `high`.

    The whole block must call it, with room for a vector for each thread at the start of shared memory. All members get
    the same bits.
    """
    vector = _fold_warp(function, vector, low, high)
    if max(low, _WARP_BITS) < high:
        # The members in a warp share out the other warps' totals, and then fold what each has gathered.
        sharing = max(min(_WARP_BITS - low, high - _WARP_BITS), 0)
        size, spacing, span = size_of(vector), 1 << max(low, _WARP_BITS), 1 << high
        store_shared((thread_index() * size,), (vector,), ALL)
        barrier()
        first = thread_index() & ~(span - spacing)
        other = first + (thread_index() >> low & ((1 << sharing) - 1)) * spacing
        vector = load_shared((other * size,), vector)[0]
        other += spacing << sharing
        while other < first + span:
            vector = each(function, vector, load_shared((other * size,), vector)[0])
            other += spacing << sharing
        barrier()
        vector = _fold_warp(function, vector, low, low + sharing)
    return vector


@helper
def fold_cluster(function: Any, total: Any, slots: int, rank: int, blocks: int) -> Any:
    """Fold the blocks' totals, of one number each, in order. Shared memory has room for one from each at `slots`."""
    size = size_of(total)
    if thread_index() < blocks:
        store_in_cluster(thread_index(), slots + rank * size, total[0])
    cluster_barrier()
    total = load_shared((slots,), total)[0]
    for other in range(1, blocks):
        total = each(function, total, load_shared((slots + other * size,), total)[0])
    return total


@helper
def fold_vectors(function: Any, vectors: Any) -> Any:
    """Each vector becomes one of a single element."""
    return transposed((fold(function, transposed(vectors)),))


def folding(each_pass: Pass, register: DType) -> tuple[Any, Any]:
    """A pass's fold, and its identity."""
    if each_pass.fold == "sum":
        return add, register.dtype.type(0)
    return larger, register.dtype.type(-np.inf if register.kind is Kind.FLOAT else register.bounds[0])


def numbers_of(register: DType, count: int, parameter: float) -> tuple[Any, Any]:
    """What a pass's `close` gets. Most GPUs are slow in f64."""
    kind = np.float32 if register is F32 else np.float64
    return kind(count), kind(parameter)


@cache
def weight_reader(register: DType, width: int, count: int) -> Any:
    """`read(weights, positions)` gives a tuple with a bundle for each weight."""
    if not count:
        return helper(lambda _, __: ())
    read_earlier, read = weight_reader(register, width, count - 1), access.reader(Access((register,), width))
    place, stride = count - 1, width * register.dtype.itemsize

    @helper
    def read_weights(weights: Any, positions: Any) -> Any:
        return read_earlier(weights, positions) + (read(each(stepped, weights[place], positions, stride), 0),)  # noqa: RUF005

    return read_weights


def bits_for(count: int) -> int:
    """Of the least power of two that is at least the count."""
    return max(count - 1, 0).bit_length()
