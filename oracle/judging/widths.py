"""How far each element may be off and still pass, by its interval and its noise together."""

from dataclasses import replace
from math import inf

import numpy as np

from opgold.oracle.judging.expectation import Piece
from opgold.oracle.judging.noise import ExpectedNoise
from opgold.reference.arithmetic.interval import UNJUDGED, Interval
from opgold.reference.run import intervals
from opgold.spec.call import map_tensors
from opgold.spec.dtypes import Array, DType, Kind, dtype_of
from opgold.spec.interpreter import ops_called

# An element is not judged if it may be off by more than this share of its output's largest value.
WIDEST = 0.25


def _half_widths(interval: Interval, dtype: DType) -> Array:
    """An expected NaN or infinity has none."""
    half = np.asarray(interval.hi / 2 - interval.lo / 2 if dtype.inexact else np.zeros(interval.value.shape))
    if not half.max(initial=0) < inf:
        lo, hi = (np.clip(end, -dtype.largest, dtype.largest) for end in interval[1:3])
        half = np.where(lo <= hi, hi / 2 - lo / 2, 0)
    return np.where(interval.flags & UNJUDGED != 0, inf, half) if interval.flags.any() else half


def widths(piece: Piece, number: int, largest: float, needs_noise: bool) -> tuple[Array, Array, ExpectedNoise | None]:
    """Each element's finite magnitude, how far it may be off, and the noise if that was needed to tell."""
    interval, dtype = piece.intervals[number], dtype_of(piece.call.outputs[number].dtype).real
    half = _half_widths(interval, dtype)
    if not dtype.inexact:
        return np.zeros(()), half, None
    size = np.abs(interval.value)
    size = size if size.max(initial=0) < inf else np.where(size < inf, size, 0)
    if not (needs_noise or half.max(initial=0) > WIDEST * max(largest, size.max(initial=0))):
        return size, half, None
    noise = piece.noise[number]
    return size, np.minimum(half, noise.scale * noise.limits.largest) if noise else half, noise


# The steps of gradient rules that allow any subgradient.
_WITH_KINKS = ("either", "to_window_maxima", "slopes_at_points")


def is_at_kink(piece: Piece, number: int, largest: float) -> Array:
    """Where a gradient would be narrow, were it not that any subgradient is right."""
    call, profile = piece.call, piece.profile
    if not (profile and profile.subgradients and any(op.name in _WITH_KINKS for op in ops_called(call))):
        return np.zeros((), bool)
    one_sided = replace(profile, subgradients=False, f16=profile.f16 and replace(profile.f16, subgradients=False))
    _, half, _ = widths(Piece(call, piece.regions, intervals(call, one_sided), one_sided), number, largest, False)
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
    size, half, _ = widths(Piece(tame, piece.regions, intervals(tame, piece.profile), piece.profile), number, 0, False)
    return np.asarray(is_special & has_cause | (half.shape == value.shape and half <= WIDEST * size.max(initial=0)))
