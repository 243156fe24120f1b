"""Recognize a 16-bit output that is truncated, or rounded away from zero, where its intervals are too wide to tell.

A kernel that rounds a shared factor errs to one side too. But that error is relative, so in ULP it doubles across a
binade, and it cannot land on the same side's neighbour at both ends of one.

All that the test needs of the true values is a byte of marks for each, which a golden set stores. The C and Rust
readers repeat `direction`, as docs/goldens.md states it.
"""

from contextlib import suppress

import numpy as np

from opgold.oracle.judging.expectation import Piece
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.numbers import FLOAT64
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rounding import nearest, spacing
from opgold.reference.run import UndecidedError, balls_of
from opgold.spec.dtypes import Array, DType, dtype_of

FEWEST_ELEMENTS = 512
FEWEST_WITNESSES = 24
AGREEING = 95  # Percent. The rest is left for the error of the compute type.
MOST_IN_ONE_BINADE = 0.75  # Inside one, a rounded addend can move every element by half an ULP.

WITNESS = 1
# For each side: its neighbour is not the nearest value; that neighbour is far; it is close.
SIDES = {-1: (2, 4, 8), 1: (16, 32, 64)}


def is_tested(dtype: DType, elements: int) -> bool:
    return dtype.is_half and elements >= FEWEST_ELEMENTS


def lean(got: Array, value: Array) -> int:
    """-1 or 1 if many elements miss the nearest value, and nearly all of them on the inner or the outer side."""
    got, value = np.abs(got.astype(np.float32)), np.abs(value)
    inner, outer = np.count_nonzero(got < value), np.count_nonzero(got > value)
    if max(inner, outer) < FEWEST_ELEMENTS // 4 or 100 * max(inner, outer) < AGREEING * (inner + outer):
        return 0
    return -1 if inner > outer else 1


def marks_for(true: Array, dtype: DType) -> Array:
    """The witnesses are the first element of each normal magnitude. There are none if they would be too alike."""
    marks = np.zeros(true.shape, np.uint8)
    size, first = np.unique(np.abs(true), return_index=True)
    normal = (size >= dtype.smallest_normal) & (size < dtype.largest)
    size, first = size[normal], first[normal]
    significand, binade = np.frexp(size)
    if len(size) < FEWEST_ELEMENTS or np.bincount(binade - binade.min()).max() > MOST_IN_ONE_BINADE * len(size):
        return marks
    ulp, own = spacing(size, dtype), np.full(size.shape, WITNESS)
    for side, (moves, far, close) in SIDES.items():
        neighbour = np.floor(size / ulp) if side < 0 else np.ceil(size / ulp)
        distance = np.abs(size / ulp - neighbour)
        own |= moves * (neighbour * ulp != nearest(size, dtype))
        # A relative error that is large enough to move the first of these to its neighbour moves the second past it.
        own |= far * ((significand < 0.625) & (distance > 7 / 8))
        own |= close * ((significand > 0.8) & (distance > 0) & (distance < 1 / 8))
    marks.flat[first] = own
    return marks


def marks_of(piece: Piece, index: int) -> Array:
    """For one output. A profile that lets a kernel compute in 16 bits, or round either way, leaves no witnesses."""
    shape = piece.intervals[index].value.shape
    if not Model(FLOAT64, piece.call.dtype, piece.profile).may_truncate:
        with suppress(UndecidedError):
            if isinstance(ball := balls_of(piece.call, piece.profile, FLOAT64)[index], Real):
                return marks_for(np.broadcast_to(ball.near, shape), dtype_of(piece.call.outputs[index].dtype))
    return np.zeros(shape, np.uint8)


def _agrees(got: Array, value: Array, marks: Array, side: int) -> bool:
    moves, far, close = SIDES[side]
    got, value = (np.abs(each.astype(got.dtype)).view(np.uint16).astype(np.int32) for each in (got, value))
    agrees = got == value + side * (marks & moves != 0)
    groups = [agrees[marks & mark != 0] for mark in (WITNESS, far, close)]
    return all(len(group) >= FEWEST_WITNESSES and 100 * group.sum() >= AGREEING * len(group) for group in groups)


def direction(got: Array, value: Array, marks: Array) -> int:
    """-1 if the output is plainly rounded towards zero, 1 if away from it, and otherwise 0."""
    return side if (side := lean(got, value)) and _agrees(got, value, marks, side) else 0


def described(name: str, side: int) -> str:
    return f"{name} is rounded {'towards' if side < 0 else 'away from'} zero"
