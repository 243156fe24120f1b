"""Turn a real ball into the interval of an output: RN(value − radius) ≤ got ≤ RN(value + radius)."""

import numpy as np

from opgold.reference.arithmetic.enclosure import EVERYWHERE, NO_FLAGS, NO_RADIUS, NOWHERE, Enclosure
from opgold.reference.arithmetic.interval import (
    INFINITIES,
    NAN,
    NEG_INF,
    POS_INF,
    SIGNED_ZERO,
    UNJUDGED,
    ZERO,
    Interval,
    flag,
)
from opgold.reference.arithmetic.rounding import nearest, spacing
from opgold.spec.dtypes import BOOL, F8E8M0, F32, F64, Array, DType, Kind

# A radius was itself rounded many times. That shows in f64 where a choice, such as of a code, puts a result at its end.
RADIUS_ROUNDING = 1 + 2.0**-40


def real_interval(x: Enclosure, dtype: DType) -> Interval:
    if not dtype.inexact:
        return _whole_interval(x, dtype)
    if dtype.kind is Kind.COMPLEX:
        return components(
            real_interval(x, dtype.real), real_interval(Enclosure.of(x.model, np.zeros(x.shape)), dtype.real)
        )
    model, numbers = x.model, x.model.numbers
    radius = _final_radius(x)
    if dtype is F64 and radius is not NO_RADIUS:
        radius = radius * RADIUS_ROUNDING
    if dtype is F32 and x.value.dtype == np.float64:
        value, lo, hi = (np.asarray(v).astype(np.float32) for v in (x.value, x.value - radius, x.value + radius))
    else:
        value, lo, hi = (numbers.round(x.value, dtype, offset) for offset in (None, -radius, radius))
    if model.rounds_either_way:
        lo, hi = _either_neighbour(x, radius, lo, hi, dtype)
    elif x.limits and not model.ideal:
        lo, hi = (
            np.maximum(lo, nearest(np.asarray(x.limits[0]), dtype)),
            np.minimum(hi, nearest(np.asarray(x.limits[1]), dtype)),
        )
    if not (x.untouched or model.ideal) and x.sharp.any():
        # A single operation may round to the compute type first, and may flush its result.
        twice = nearest(numbers.round(x.value, model.compute), dtype)
        twice = np.where(x.size < model.flush_limit, 0, twice)
        lo, hi = np.where(x.sharp, np.minimum(lo, twice), lo), np.where(x.sharp, np.maximum(hi, twice), hi)

    if (limit := model.flushed_below(dtype)) and not (x.untouched and model.data is dtype):
        # A number just below the limit may be flushed before it would have been rounded up to it.
        subnormal = x.size - radius < limit
        lo, hi = np.where(subnormal, np.minimum(lo, 0), lo), np.where(subnormal, np.maximum(hi, 0), hi)

    flags = x.flags
    if x.signed_zero and model.profile.signed_zero and (radius is NO_RADIUS or radius.min(initial=1) == 0):
        flags = flags | flag((value == 0) & (radius == 0), SIGNED_ZERO)
    if x.flags is not NO_FLAGS:
        zero = x.flags & ZERO != 0
        lo, hi = np.where(zero, np.fmin(lo, 0), lo), np.where(zero, np.fmax(hi, 0), hi)
    if model.profile.finite_math:
        radius = np.where(np.isfinite(lo) & np.isfinite(hi) & (x.flags & (NAN | INFINITIES) == 0), radius, np.inf)
    if not np.isfinite(radius.max(initial=0) + np.abs(x.near.sum())):
        lost = radius == np.inf
        lo, hi = np.where(lost, -np.inf, lo), np.where(lost, np.inf, hi)
        flags = np.where(lost, UNJUDGED | NAN, flags | flag(np.isnan(x.near), NAN))
    if dtype.is_minifloat:
        value, lo, hi, flags = _saturated(Interval(value, lo, hi, flags), dtype)
    if dtype is F8E8M0:
        value, lo, hi, flags = _unsigned(Interval(value, lo, hi, flags), x)
    value, lo, hi = (np.asarray(v).astype(dtype.compute, copy=False) for v in (value, lo, hi))
    return Interval(value, lo, hi, np.asarray(flags, np.uint8))


def _final_radius(x: Enclosure) -> Array:
    if x.sharp is NOWHERE:
        return x.radius
    return NO_RADIUS if x.sharp is EVERYWHERE else np.where(x.sharp, 0, x.radius)


def _either_neighbour(x: Enclosure, radius: Array, lo: Array, hi: Array, dtype: DType) -> tuple[Array, Array]:
    """Bounds for a last rounding that may go up or down. Any other result in the compute type is inside its radius."""
    rounds = np.isfinite(x.near) & (x.sharp | (dtype.precision < x.model.compute.precision))
    if dtype is F64:  # Its value does not show on which side the true one lies.
        moves = rounds & (not x.untouched) & (x.near != 0)
        return np.where(moves, np.nextafter(lo, -np.inf), lo), np.where(moves, np.nextafter(hi, np.inf), hi)

    def down(end: Array) -> Array:
        step = spacing(end, dtype)
        below = np.minimum(np.floor(end / step) * step, dtype.largest)
        return np.where(below < -dtype.largest, -np.inf, below)

    least, most = down(np.asarray(x.near - radius)), -down(np.asarray(-x.near - radius))
    return np.where(rounds, np.fmin(lo, least), lo), np.where(rounds, np.fmax(hi, most), hi)


def _saturated(interval: Interval, dtype: DType) -> Interval:
    """The floats of up to 8 bits, where conversions may saturate."""
    value, lo, hi, flags = interval
    largest = dtype.largest
    if dtype.has_infinity:
        return Interval(value, np.minimum(lo, largest), np.maximum(hi, -largest), flags)
    flags = flags & ~(POS_INF | NEG_INF)
    if not dtype.has_negative_zero:
        flags = flags & ~SIGNED_ZERO
    if dtype.has_nan:
        flags = flags | flag(np.isinf(lo) | np.isinf(hi), NAN)
    else:
        nan = np.isnan(value)
        value, lo, hi = np.where(nan, 0, value), np.where(nan, -largest, lo), np.where(nan, largest, hi)
        flags = np.where(nan, UNJUDGED, flags)
    value, lo, hi = (np.clip(v, -largest, largest) for v in (value, lo, hi))
    return Interval(value, lo, hi, flags)


def _unsigned(interval: Interval, x: Enclosure) -> Interval:
    """f8e8m0, which has only positive powers of two. Libraries round up the numbers that are subnormal in f32."""
    value, lo, hi, flags = interval
    least, most = np.maximum(np.maximum(lo, -hi), 0), np.maximum(-lo, hi)
    most = np.where(x.reach > F8E8M0.smallest, np.maximum(most, F32.smallest_normal), most)
    flags = flags | flag(x.near - x.radius < F8E8M0.smallest, NAN)
    value, lo, hi = (np.maximum(each, F8E8M0.smallest) for each in (np.abs(value), least, most))
    return Interval(value, lo, hi, flags)


def _whole_interval(x: Enclosure, dtype: DType) -> Interval:
    radius = _final_radius(x)
    if dtype is BOOL:
        # The test for zero is a comparison, which may see a subnormal flushed.
        flushed = x.size < max(x.model.flush_limit, x.model.flushed_below(x.model.data))
        unsure = (x.size <= radius) & (radius > 0) | flushed
        value = np.asarray(x.near != 0)
        return Interval(value, value & ~unsure, value | (radius > 0), NO_FLAGS)
    least, most = dtype.bounds
    ends = [np.trunc(v) for v in (x.near, x.near - radius, x.near + radius)]
    undefined = ~((ends[1] >= least) & (ends[2] < most + 1))

    def whole(v: Array) -> Array:
        inside = np.where((v >= least) & (v < most + 1), v, 0).astype(dtype)
        return np.where(v < least, np.asarray(least, dtype), np.where(v >= most + 1, np.asarray(most, dtype), inside))

    lo, hi = np.where(undefined, -np.inf, ends[1]), np.where(undefined, np.inf, ends[2])
    return Interval(whole(ends[0]), whole(lo), whole(hi), flag(undefined, UNJUDGED))


def components(real: Interval, imaginary: Interval) -> Interval:
    shape = real.value.shape
    pairs = zip(real, imaginary, strict=True)
    return Interval(*(np.stack([np.broadcast_to(a, shape), np.broadcast_to(b, shape)], -1) for a, b in pairs))
