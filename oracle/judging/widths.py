"""How far each element may be off and still pass, by its interval and its noise together."""

from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np

from opgold.oracle.judging.expectation import Piece
from opgold.oracle.judging.noise import ExpectedNoise
from opgold.reference.arithmetic.arrays import every, greatest, select, some
from opgold.reference.arithmetic.interval import UNJUDGED, Interval
from opgold.reference.run import intervals
from opgold.spec.call import map_tensors
from opgold.spec.dtypes import Array, DType, Kind, dtype_of
from opgold.spec.interpreter import ops_called

# An element is not judged if it may be off by more than this share of its output's largest value.
WIDEST = 0.25


class Widths(NamedTuple):
    size: Array  # Each element's magnitude, or 0 where that is not finite.
    half: Array  # How far each may be off. An expected NaN or infinity may not.
    largest: float
    widest: float
    noise: ExpectedNoise | None = None  # If it was needed to tell.


def _half_widths(interval: Interval, dtype: DType) -> Array:
    if interval.lo is interval.hi or not dtype.inexact:
        half = np.zeros(interval.value.shape, interval.value.dtype if dtype.inexact else np.float32)
    elif not greatest(half := np.asarray(interval.hi / 2 - interval.lo / 2)) < inf:
        lo, hi = (end.clip(-dtype.largest, dtype.largest) for end in interval[1:3])
        half = np.asarray(np.fmax(hi / 2 - lo / 2, 0))
    return select(interval.flags & UNJUDGED != 0, inf, half) if some(interval.flags) else half


def _has_a_few_lost(piece: Piece, number: int, found: Widths, limit: float) -> bool:
    """Whether a single op's wide elements are a minority that has no bound, in a slab with NaNs or infinities."""
    if piece.call.op.is_composite or every(np.isfinite(piece.intervals[number].value)):
        return False
    lost = np.count_nonzero(found.half == inf)
    is_few = 2 * lost <= found.half.size and some(found.size > found.half)
    return bool(is_few and lost == np.count_nonzero(found.half > limit))


def widths(piece: Piece, number: int, largest: float, *, needs_noise: bool = False, is_drawn: bool = False) -> Widths:
    """`largest` is that of the output's earlier slabs.

    The noise costs a second run of the reference. It is spared where a drawn case would pass without it, and where it
    is unlikely to bound any more elements.
    """
    interval, dtype = piece.intervals[number], dtype_of(piece.call.outputs[number].dtype).real
    half, size = _half_widths(interval, dtype), np.asarray(np.abs(interval.value) if dtype.inexact else 0.0)
    if not (top := greatest(size)) < inf:
        top = greatest(size := select(~(size < inf), 0, size))
    found = Widths(size, half, float(top), float(greatest(half)))
    limit = WIDEST * max(largest, found.largest)
    is_wanted = needs_noise or (
        found.widest > limit and not (is_drawn and _has_a_few_lost(piece, number, found, limit))
    )
    if not (is_wanted and dtype.inexact and (noise := piece.noise[number])):
        return found
    half = np.asarray(np.minimum(half, noise.scale * noise.limits.largest))
    return Widths(size, half, found.largest, float(greatest(half)), noise)


# The steps of gradient rules that allow any subgradient.
_WITH_KINKS = ("either", "to_window_maxima", "slopes_at_points")


def is_at_kink(piece: Piece, number: int, largest: float) -> Array:
    """Where a gradient would be narrow, were it not that any subgradient is right."""
    call, profile = piece.call, piece.profile
    if not (profile and profile.subgradients and any(op.name in _WITH_KINKS for op in ops_called(call))):
        return np.zeros((), bool)
    one_sided = replace(profile, subgradients=False, f16=profile.f16 and replace(profile.f16, subgradients=False))
    half = widths(Piece(call, piece.regions, intervals(call, one_sided), one_sided), number, largest).half
    return np.asarray(half <= WIDEST * largest)


def _without_padded_rows(x: Array) -> Array:
    """Libraries mask with the least finite number. A row that has nothing else is set to zero."""
    dtype = dtype_of(x.dtype)
    if dtype.kind is not Kind.FLOAT or not dtype.has_infinity or not x.ndim:
        return x
    padded = (x == -dtype.largest).all(-1, keepdims=True)
    return np.where(padded, x.dtype.type(0), x) if padded.any() else x


def is_excused(piece: Piece, number: int) -> Array:
    """Where a non-finite input has made the result non-finite, or where every key of a query is padding."""
    call, value, tensors = piece.call, piece.intervals[number].value, [x for _, x in piece.call.tensors()]
    is_special = ~np.isfinite(value)
    if call.outputs[number].dtype.kind == "c":
        is_special = np.broadcast_to(is_special.any(-1, keepdims=True), value.shape)
    has_cause = bool(piece.profile and piece.profile.finite_math) or not all(np.isfinite(x).all() for x in tensors)
    tame = map_tensors(call, _without_padded_rows)
    if all(own is other for own, (_, other) in zip(tensors, tame.tensors(), strict=True)):
        return np.asarray(is_special & has_cause)
    _, half, largest, *_ = widths(Piece(tame, piece.regions, intervals(tame, piece.profile), piece.profile), number, 0)
    return np.asarray(is_special & has_cause | (half.shape == value.shape and half <= WIDEST * largest))
