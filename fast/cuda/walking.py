"""Find elements of several strided tensors from a flat index."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from opgold.fast.cuda.access import stepped
from opgold.fast.cuda.machine import each, helper, quotient
from opgold.fast.tensor import Tensor, collapse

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


@helper
def locate(indices: Any, walk: Any) -> Any:
    """For each tensor, the address of each index."""
    starts, outermost, inner_axes, extents, strides = walk
    addresses = each(stepped, starts, (indices,), 0)
    for axis in range(inner_axes):
        rest = each(quotient, indices, extents[axis])
        addresses = each(stepped, addresses, (each(stepped, indices, rest, -extents[axis]),), strides[axis])
        indices = rest
    return each(stepped, addresses, (indices,), outermost)
