"""What the two row kernels share. A team is the threads of a block that work on one row."""

from functools import cache
from typing import Any

import numpy as np

from opgold.fast.cuda import access
from opgold.fast.cuda.access import Access, stepped
from opgold.fast.cuda.machine import (
    ALL,
    WARP,
    barrier,
    each,
    fold,
    helper,
    larger,
    load_shared,
    shuffled,
    size_of,
    store_shared,
    thread_index,
    transposed,
)
from opgold.fast.device import Pass
from opgold.fast.scalar.arithmetic import add
from opgold.spec.dtypes import F32, DType, Kind

TURNS = (0, 1, 2, 3)  # A thread loads this many vectors at once.
_WARP_BITS = WARP.bit_length() - 1


@helper
def fold_team(function: Any, vector: Any, low: int, high: int) -> Any:
    """Fold over the threads whose indices differ only in the bits from `low` up to `high`.

    The whole block must call it, with room for a vector for each thread at the start of shared memory. All members get
    the same bits.
    """
    for bit in range(_WARP_BITS):
        if low <= bit < high:
            vector = each(function, vector, shuffled(vector, 1 << bit))
    low = max(low, _WARP_BITS)
    if low < high:
        size, spacing, span = size_of(vector), 1 << low, 1 << high
        store_shared((thread_index() * size,), (vector,), ALL)
        barrier()
        first = thread_index() & ~(span - spacing)
        vector = load_shared((first * size,), vector)[0]
        other = first + spacing
        while other < first + span:
            vector = each(function, vector, load_shared((other * size,), vector)[0])
            other += spacing
        barrier()
    return vector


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
