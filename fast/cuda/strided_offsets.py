"""Find elements of several strided tensors from a flat index."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from opgold.fast.core.tensor import Tensor, collapse
from opgold.fast.cuda.access import stepped
from opgold.fast.cuda.machine import divided, each, helper, quotient
from opgold.fast.scalar.primitives import scalar

AXES = 4  # The most that one launch walks.


def collapsed(tensors: Sequence[Tensor], kept: int = 0) -> Iterator[list[Tensor]]:
    """Tensors of one shape, as pieces with at most `AXES` axes before their last `kept`, which stay as they are."""
    rank = tensors[0].ndim - kept
    shape, all_strides = collapse(tensors[0].shape[:rank], [x.strides[:rank] for x in tensors])
    for index in np.ndindex(*shape[:-AXES]):
        yield [
            x.restrided(
                (*shape[-AXES:], *x.shape[rank:]),
                (*strides[-AXES:], *x.strides[rank:]),
                sum(i * stride for i, stride in zip(index, strides, strict=False)),
            )
            for x, strides in zip(tensors, all_strides, strict=True)
        ]


def walk_of(tensors: Sequence[Tensor], kept: int = 0) -> tuple[Any, ...]:
    """For `locate`: the addresses, the outermost strides, and the other axes from the innermost, in bytes."""
    rank = tensors[0].ndim - kept
    outermost, *others = (tuple(x.strides[axis] * x.itemsize for x in tensors) for axis in range(rank))
    extents = (*tensors[0].shape[1:rank][::-1], *[1] * (AXES - rank))
    return (
        tuple(x.address for x in tensors),
        outermost,
        rank - 1,
        extents,
        (*others[::-1], *[outermost] * (AXES - rank)),
    )


def _peeler(divide: Any, count: int) -> Any:
    """It takes up to so many inner axes off the indices. A loop would be compiled with checks that can fail."""
    if not count:
        return helper(lambda addresses, indices, _: (addresses, indices))
    peel_earlier, axis = _peeler(divide, count - 1), count - 1

    @helper
    def peel(addresses: Any, indices: Any, walk: Any) -> Any:
        (addresses, indices), (_, _, inner_axes, extents, strides) = peel_earlier(addresses, indices, walk), walk
        if inner_axes <= axis:
            return addresses, indices
        rest = each(divide, indices, extents[axis])
        return each(stepped, addresses, (each(stepped, indices, rest, -extents[axis]),), strides[axis]), rest

    return peel


def _locator(divide: Any) -> Any:
    peel = _peeler(divide, AXES - 1)

    @helper
    def locate(indices: Any, walk: Any) -> Any:
        """For each tensor, the address of each index."""
        addresses, indices = peel(each(stepped, walk[0], (indices,), 0), indices, walk)
        return each(stepped, addresses, (indices,), walk[1])

    return locate


locate = _locator(quotient)
# For indices under 2³². A longer division is a call, across which a warpgroup's products cannot run.
locate_small = _locator(scalar(lambda a, b: quotient(a & 0xFFFF_FFFF, b & 0xFFFF_FFFF)))


@helper
def in_bands(item: int, rows: int, columns: int, height: int) -> Any:
    """The row and the column of an item, where a grid is walked in bands of this many rows, a column at a time."""
    band, rest = divided(item, height * columns)
    column, row = divided(rest, min(height, rows - band * height))
    return band * height + row, column
