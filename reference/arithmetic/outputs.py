"""Turn a real ball into the interval of an output: RN(value − radius) ≤ got ≤ RN(value + radius)."""

import numpy as np

from opgold.reference.arithmetic.arrays import EVERYWHERE, NOWHERE, both, least, select, some
from opgold.reference.arithmetic.enclosure import NO_FLAGS, NO_RADIUS, Enclosure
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
    value = _rounded(x, dtype)
    lo, hi = (value, value) if radius is NO_RADIUS else (_rounded(x, dtype, -radius), _rounded(x, dtype, radius))
    if model.rounds_either_way:
        lo, hi = _either_neighbour(x, radius, lo, hi, dtype)
    elif x.limits and not model.ideal:
        lo, hi = (
            np.maximum(lo, nearest(np.asarray(x.limits[0]), dtype)),
            np.minimum(hi, nearest(np.asarray(x.limits[1]), dtype)),
        )
    if not (x.untouched or model.ideal) and some(x.sharp):
        # A single operation may round to the compute type first, and may flush its result.
        twice = value if model.compute is dtype else nearest(numbers.round(x.value, model.compute), dtype)
        twice = select(x.size < model.flush_limit, 0, twice)
        lo, hi = _including(twice, both(x.sharp, (twice < lo) | (twice > hi)), lo, hi)

    if (limit := model.flushed_below(dtype)) and not (x.untouched and model.data is dtype):
        # A number just below the limit may be flushed before it would have been rounded up to it.
        subnormal = x.size - radius < limit
        lo, hi = select(subnormal, np.minimum(lo, 0), lo), select(subnormal, np.maximum(hi, 0), hi)

    flags = x.flags
    if x.signed_zero and model.profile.signed_zero and some(zero := value == 0) and least(radius) == 0:
        flags = flags | flag(both(zero, radius == 0), SIGNED_ZERO)
    lo, hi = _including(0, x.flagged(ZERO), lo, hi)
    if model.profile.finite_math:
        radius = select(np.isfinite(lo) & np.isfinite(hi) & (x.flags & (NAN | INFINITIES) == 0), radius, np.inf)
    if some(nan := np.isnan(x.near)):
        flags = flags | flag(nan, NAN)
    if radius is not NO_RADIUS and some(lost := radius == np.inf):
        lo, hi, flags = select(lost, -np.inf, lo), select(lost, np.inf, hi), select(lost, UNJUDGED | NAN, flags)
    if dtype.is_minifloat:
        value, lo, hi, flags = _saturated(Interval(value, lo, hi, flags), dtype)
    if dtype is F8E8M0:
        value, lo, hi, flags = _unsigned(Interval(value, lo, hi, flags), x)
    held, own = dtype.compute.dtype, value
    value = np.asarray(value, held)
    lo, hi = (value if end is own else np.asarray(end, held) for end in (lo, hi))
    return Interval(value, lo, hi, np.asarray(flags, np.uint8))


def _rounded(x: Enclosure, dtype: DType, offset: Array | None = None) -> Array:
    if dtype is F32 and x.value is x.near:
        return np.asarray(x.value if offset is None else x.value + offset, np.float32)
    return x.model.numbers.round(x.value, dtype, offset)


def _including(outcome: Array | int, mask: Array, lo: Array, hi: Array) -> tuple[Array, Array]:
    if not some(mask):
        return lo, hi
    return select(mask, np.fmin(lo, outcome), lo), select(mask, np.fmax(hi, outcome), hi)


def _final_radius(x: Enclosure) -> Array:
    if x.sharp is NOWHERE:
        return x.radius
    return NO_RADIUS if x.exact or x.sharp is EVERYWHERE else select(x.sharp, 0, x.radius)


def _either_neighbour(x: Enclosure, radius: Array, lo: Array, hi: Array, dtype: DType) -> tuple[Array, Array]:
    """Bounds for a last rounding that may go up or down. Any other result in the compute type is inside its radius."""
    rounds = np.isfinite(x.near) & (x.sharp | (dtype.precision < x.model.compute.precision))
    if dtype is F64:  # Its value does not show on which side the true one lies.
        moves = rounds & (not x.untouched) & (x.near != 0)
        return select(moves, np.nextafter(lo, -np.inf), lo), select(moves, np.nextafter(hi, np.inf), hi)

    def down(end: Array) -> Array:
        step = spacing(end, dtype)
        below = np.minimum(np.floor(end / step) * step, dtype.largest)
        return select(below < -dtype.largest, -np.inf, below)

    low, high = down(np.asarray(x.near - radius)), -down(np.asarray(-x.near - radius))
    return select(rounds, np.fmin(lo, low), lo), select(rounds, np.fmax(hi, high), hi)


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
        value, lo, hi = select(nan, 0, value), select(nan, -largest, lo), select(nan, largest, hi)
        flags = select(nan, UNJUDGED, flags)
    value, lo, hi = (np.clip(v, -largest, largest) for v in (value, lo, hi))
    return Interval(value, lo, hi, flags)


def _unsigned(interval: Interval, x: Enclosure) -> Interval:
    """f8e8m0, which has only positive powers of two. Libraries round up the numbers that are subnormal in f32."""
    value, lo, hi, flags = interval
    low, high = np.maximum(np.maximum(lo, -hi), 0), np.maximum(-lo, hi)
    high = select(x.reach > F8E8M0.smallest, np.maximum(high, F32.smallest_normal), high)
    flags = flags | flag(x.near - x.radius < F8E8M0.smallest, NAN)
    value, lo, hi = (np.maximum(each, F8E8M0.smallest) for each in (np.abs(value), low, high))
    return Interval(value, lo, hi, flags)


def _whole_interval(x: Enclosure, dtype: DType) -> Interval:
    radius = _final_radius(x)
    if dtype is BOOL:
        # The test for zero is a comparison, which may see a subnormal flushed.
        flushed = x.size < max(x.model.flush_limit, x.model.flushed_below(x.model.data))
        unsure = (x.size <= radius) & (radius > 0) | flushed
        value = np.asarray(x.near != 0)
        return Interval(value, value & ~unsure, value | (radius > 0), NO_FLAGS)
    low, high = dtype.bounds
    ends = [np.trunc(v) for v in (x.near, x.near - radius, x.near + radius)]
    undefined = ~((ends[1] >= low) & (ends[2] < high + 1))

    def whole(v: Array) -> Array:
        inside = select((v >= low) & (v < high + 1), v, 0).astype(dtype)
        return select(v < low, np.asarray(low, dtype), select(v >= high + 1, np.asarray(high, dtype), inside))

    lo, hi = select(undefined, -np.inf, ends[1]), select(undefined, np.inf, ends[2])
    return Interval(whole(ends[0]), whole(lo), whole(hi), flag(undefined, UNJUDGED))


def components(real: Interval, imaginary: Interval) -> Interval:
    shape = real.value.shape
    pairs = zip(real, imaginary, strict=True)
    return Interval(*(np.stack([np.broadcast_to(a, shape), np.broadcast_to(b, shape)], -1) for a, b in pairs))
