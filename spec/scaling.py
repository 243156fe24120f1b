"""How block scales, pairs of fp4 and groups are laid out in the operands of a scaled or grouped product."""

from itertools import pairwise
from typing import Any, NamedTuple

from opgold.spec.call import Call
from opgold.spec.dtypes import F4E2M1, U8, DType, Shape, dtype_of

# A swizzled tile holds the scales of so many rows, and of so many blocks of each.
TILE_ROWS, TILE_BLOCKS = 128, 4
TILE = TILE_ROWS * TILE_BLOCKS


def element_type(stored: Any) -> DType:
    return F4E2M1 if (dtype := dtype_of(stored)) is U8 else dtype


def per_byte(stored: Any) -> int:
    return 2 if dtype_of(stored) is U8 else 1


def factor_shape(call: Call, name: str) -> Shape:
    """That of the numbers which `x` or `other` stands for."""
    shape = list(call.shape(name))
    shape[-1 if name == "x" else -2] *= per_byte(call[name].dtype)
    return tuple(shape)


def block_counts(shape: Shape, block: Shape) -> Shape:
    """A length of 0 stands for the whole axis."""
    return tuple(-(-n // length) if length else 1 for n, length in zip(shape, block, strict=True))


def block_lengths(shape: Shape, block: Shape) -> Shape:
    """No longer than their axes, and at least 1."""
    return tuple(max(min(length or n, n), 1) for n, length in zip(shape, block, strict=True))


def tile_counts(counts: Shape) -> Shape:
    return block_counts(counts, (TILE_ROWS, TILE_BLOCKS))


def split_axis(call: Call) -> str:
    """Which of M, K and N the groups divide."""
    return "M" if len(call.shape("other")) == 3 else "N" if len(call.shape("x")) == 3 else "K"


def split_length(call: Call) -> int:
    return {"M": call.shape("x")[-2], "K": call.shape("x")[-1], "N": call.shape("other")[-1]}[split_axis(call)]


class Groups(NamedTuple):
    """Which groups a part of a call has, and where along the divided axis it starts."""

    chosen: slice = slice(None)
    start: int = 0


def group_spans(call: Call, ends: list[int]) -> list[slice]:
    """What each group has of the divided axis."""
    (chosen, start), length = call.placement.get("groups", Groups()), split_length(call)
    edges = [min(max(end - start, 0), length) for end in (0, *ends)]
    return [slice(*pair) for pair in pairwise(edges)][chosen]
