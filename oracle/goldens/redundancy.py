"""Prove that the noise test cannot fail an answer that the intervals allow, so that a set need not store its noise."""

import numpy as np

from opgold.oracle.judging.expectation import Piece
from opgold.oracle.judging.noise import ExpectedNoise, Measured, is_plainly_precise, measured, shares_of_limits
from opgold.reference.arithmetic.interval import INFINITIES, NAN
from opgold.spec.dtypes import dtype_of


def _may_be_imprecise(piece: Piece, output: int) -> bool:
    """As far as the intervals tell, which costs no run of the reference."""
    dtype, (_, lo, hi, flags) = dtype_of(piece.call.outputs[output].dtype).real, piece.intervals[output]
    if not (dtype.inexact and piece.has_noise):
        return False
    return bool((flags & (NAN | INFINITIES)).any()) or not all(
        is_plainly_precise(end, piece.intervals[output], dtype) for end in (lo, hi)
    )


def needed_noise(piece: Piece, output: int) -> ExpectedNoise | None:
    if not (_may_be_imprecise(piece, output) and (noise := piece.noise[output])):
        return None
    dtype, (_, lo, hi, flags) = dtype_of(piece.call.outputs[output].dtype).real, piece.intervals[output]
    if ((flags & (NAN | INFINITIES) != 0) & (noise.scale < np.inf)).any():
        return noise
    # A ratio is greatest at a bound. So is the slope, when all numbers err away from zero, or all towards it.
    outer, inner = (measured(np.where(noise.centre > 0, *ends), noise, dtype) for ends in ((hi, lo), (lo, hi)))
    worst = Measured(np.maximum(outer.ratios, inner.ratios), max(abs(outer.slope), abs(inner.slope)))
    return noise if max(shares_of_limits(worst, noise.limits)) > 1 else None
