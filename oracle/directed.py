"""Recognize a 16-bit output that is truncated, or rounded away from zero, where its intervals are too wide to tell.

A kernel that rounds a shared factor errs to one side too. But that error is relative, so in ULP it doubles across a
binade, and it cannot land on the same side's neighbour at both ends of one.
"""

import numpy as np

from opgold.oracle.expectation import Piece
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.numbers import FLOAT64
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rounding import spacing
from opgold.reference.run import balls_of
from opgold.spec.dtypes import Array, DType, dtype_of

FEWEST_ELEMENTS = 512
FEWEST_WITNESSES = 24
AGREEING = 0.95  # The rest is left for the error of the compute type.
MOST_IN_ONE_BINADE = 0.75  # Inside one, a rounded addend can move every element by half an ULP.


def _lean(got: Array, nearest: Array) -> int:
    """-1 or 1 if many elements miss the nearest value, and nearly all of them on the inner or the outer side."""
    got, nearest = np.abs(got.astype(np.float32)), np.abs(nearest)
    inner, outer = np.count_nonzero(got < nearest), np.count_nonzero(got > nearest)
    if max(inner, outer) < max(FEWEST_ELEMENTS // 4, AGREEING * (inner + outer)):
        return 0
    return -1 if inner > outer else 1


def _is_directed(got: Array, true: Array, dtype: DType, side: int) -> bool:
    true, first = np.unique(np.abs(true), return_index=True)
    normal = (true >= dtype.smallest_normal) & (true < dtype.largest)
    true, got = true[normal], np.abs(got.reshape(-1)[first[normal]].astype(np.float64))
    ulp = spacing(true, dtype)
    steps = true / ulp
    neighbour = np.floor(steps) if side < 0 else np.ceil(steps)
    agrees, distance, (significand, binade) = got == neighbour * ulp, np.abs(steps - neighbour), np.frexp(true)
    if len(true) < FEWEST_ELEMENTS or np.bincount(binade - binade.min()).max() > MOST_IN_ONE_BINADE * len(true):
        return False
    # A relative error that is large enough to move the first of these to its neighbour moves the second past it.
    far, close = (significand < 0.625) & (distance > 7 / 8), (significand > 0.8) & (distance > 0) & (distance < 1 / 8)
    groups = agrees, agrees[far], agrees[close]
    return all(len(group) >= FEWEST_WITNESSES and group.mean() >= AGREEING for group in groups)


def directed_rounding(piece: Piece, outputs: list[Array]) -> str | None:
    """How an output is rounded, if that is plainly not to the nearest."""
    for index, (got, interval) in enumerate(zip(outputs, piece.intervals, strict=True)):
        dtype = dtype_of(got.dtype)
        if not (dtype.is_half and got.size >= FEWEST_ELEMENTS and (side := _lean(got, interval.value))):
            continue
        if Model(FLOAT64, piece.call.dtype, piece.profile).compute.is_half:
            return None
        ball = balls_of(piece.call, piece.profile, FLOAT64)[index]
        if isinstance(ball, Real) and _is_directed(got, ball.near, dtype, side):
            return f"{piece.call.output_names[index]} is rounded {'towards' if side < 0 else 'away from'} zero"
    return None
