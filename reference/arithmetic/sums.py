"""Sums and matrix products of real balls, in any order of addition."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from opgold.reference.arithmetic.ball import B
from opgold.reference.arithmetic.enclosure import NO_FLAGS, NO_RADIUS, NOWHERE, Enclosure
from opgold.reference.arithmetic.grouping import Grouping, Prefixes
from opgold.reference.arithmetic.interval import INFINITIES, NAN, NEG_INF, POS_INF, flag
from opgold.spec.dtypes import F16, F32, F64, Array, DType

E = TypeVar("E", bound=Enclosure)

TF32_ERROR = 2.0**-10  # TF32 keeps 11 bits, and hardware may truncate to them.

TENSOR_CORE_BLOCK = 16  # The most 16-bit products that a tensor core aligns to one exponent.


def _grid(magnitude: Array, accumulator: DType) -> Array:
    """The finest power of two q with magnitude ≤ 2^precision · q. Multiples of q add up exactly in any order."""
    fraction, exponent = np.frexp(magnitude)
    # In f64, a magnitude of exactly 2^53 steps may have been rounded down from more.
    on_the_limit = (fraction == 0.5) & (accumulator is not F64)
    finest = np.ldexp(1.0, exponent - on_the_limit - accumulator.precision)
    return np.maximum(finest, accumulator.compute.smallest_normal)


def _grain(x: Enclosure, axis: int) -> Array:
    """The coarsest power of two that divides every element along an axis, and 0 where one is inexact."""
    fraction, exponent = np.frexp(x.near)
    digits = np.ldexp(fraction, 53).astype(np.int64)
    grain = np.where(digits == 0, np.inf, np.ldexp((digits & -digits).astype(np.float64), exponent - 53))
    return np.where(x.radius > 0, 0, grain).min(axis, keepdims=True, initial=np.inf)


def _is_ordinary(x: Enclosure) -> bool:
    return x.flags is NO_FLAGS and bool(np.isfinite(x.reach.max(initial=0)))


def stored(total: E, accumulator: DType) -> E:
    """An accumulator that is wider than the compute type is rounded to it."""
    compute = total.model.compute
    return total.rounded_to(compute) if compute.precision < accumulator.precision else total


def _allow_overflow(total: Enclosure, magnitude: Array, accumulator: DType) -> Enclosure:
    """Allow whatever overflow some order reaches: that of the positive terms alone, or of the negative ones."""
    largest = total.model.largest_of(accumulator)
    if (magnitude + total.radius).max(initial=0) < largest:
        return total
    up, down = (magnitude / 2 + sign * total.near / 2 + total.radius > largest for sign in (1, -1))
    total = total.allowing(POS_INF, up).allowing(NEG_INF, down).allowing(NAN, up & down)
    beyond = ~np.isfinite(magnitude + total.radius)  # float64 has overflowed too.
    return total.allowing(INFINITIES, beyond).unjudged_where(beyond)


def _with_special_terms(
    total: Enclosure, nan: Array, up: Array, down: Array, lost: Array, maybe_nan: Array
) -> Enclosure:
    """Correct the total of the finite terms, given where the others are."""
    nan = nan | up & down
    special = nan | up | down
    opposed = up & (total.flags & NEG_INF != 0) | down & (total.flags & POS_INF != 0)
    lost = (lost | (total.radius == np.inf) & ~special) & ~nan
    value = np.where(special, np.select([nan, up], [np.nan, np.inf], -np.inf), total.value)
    flags = np.where(special, NO_FLAGS, total.flags) | flag(opposed | maybe_nan, NAN)
    radius = np.where(lost, np.inf, np.where(special, 0, total.radius))
    return Enclosure(total.model, value, radius, flags if flags.any() else NO_FLAGS)


def _finite_total(x: Enclosure, grouping: Grouping, running: bool, accumulator: DType) -> Enclosure:
    model, reach = x.model, np.asarray(x.reach)
    magnitude = grouping.add(reach)
    terms = grouping.sizes
    if not running and reach.min(initial=1) == 0:
        terms = grouping.add((reach > 0).astype(np.float64))  # Adding zero is exact.
    radius = model.gamma(terms - 1, accumulator) * magnitude + np.where(magnitude > 0, (terms - 1) * model.underflow, 0)
    if not x.exact:
        radius = radius + grouping.add(np.broadcast_to(x.radius, x.shape))
    if not running and (x.exact or x.radius.min(initial=1) == 0):
        steps = x.near / grouping.to_members(_grid(magnitude, accumulator))
        off_grid = (steps != np.rint(steps)) | (x.radius > 0) | (steps == 0) & (x.near != 0)
        radius = np.where(grouping.add(off_grid), radius, 0)
    return _allow_overflow(
        Enclosure(model, model.numbers.combine(grouping.add, x.value), radius), magnitude, accumulator
    )


def total(x: Enclosure, grouping: Grouping, running: bool, accumulator: DType) -> Enclosure:
    if _is_ordinary(x):
        return stored(_finite_total(x, grouping, running, accumulator), accumulator)

    def some(mask: Array) -> Array:
        return grouping.add(np.broadcast_to(mask, x.shape))

    lost = x.lost()
    up, down = some((x.near == np.inf) & ~lost), some((x.near == -np.inf) & ~lost)
    # A term that may overflow changes nothing beside a sure infinity of its sign.
    unsure = some(x.lost(INFINITIES)) | some(x.flags & POS_INF != 0) & ~up | some(x.flags & NEG_INF != 0) & ~down
    # A running mean subtracts an infinity from itself.
    maybe_nan = some(x.flags & NAN != 0) | (up | down) & running
    finite = _finite_total(_known_part(x), grouping, running, accumulator)
    return stored(_with_special_terms(finite, some(x.surely_nan()), up, down, unsure, maybe_nan), accumulator)


def cumulative_sum(x: B, axis: int) -> B:
    """Each element plus all before it, in any order."""
    return x.total(Prefixes(axis % x.ndim, x.shape)) if x.shape else x


def _known_part(x: Enclosure) -> Enclosure:
    """Zero in place of infinities and NaN. An element that may be anything keeps its value, for the total's value."""
    finite = x.model.numbers.is_finite(x.value)
    radius = NO_RADIUS if x.exact else np.where(finite & ~x.lost(), x.radius, 0)
    return Enclosure(x.model, np.where(finite, x.value, 0.0), radius)


def as_factor(x: Enclosure) -> Enclosure:
    model = x.model
    if model.ideal or not model.profile.tf32 or model.data is not F32:
        return x
    fraction, _ = np.frexp(x.near)
    fits = (np.ldexp(fraction, 11) % 1 == 0) & (x.radius == 0)
    return x.widened(np.where(fits, 0, TF32_ERROR * x.reach))


def _nominal_excess(a: Enclosure, b: Enclosure, magnitude: Array) -> Array | float:
    """How much larger the products seem to a tensor core, which gives a subnormal f16 the least normal exponent."""
    if a.model.ideal or a.model.data is not F16:
        return 0.0
    small = [(x.reach > 0) & (x.reach < F16.smallest_normal) for x in (a, b)]
    if not any(own.any() for own in small):
        return 0.0
    left, right = (np.where(own, F16.smallest_normal, x.reach) for own, x in zip(small, (a, b), strict=True))
    return np.fmax(left @ right - magnitude, 0)


def _finite_product(a: Enclosure, b: Enclosure, running: bool) -> Enclosure:
    model, accumulator = a.model, a.model.accumulator
    magnitude = a.reach @ b.reach
    terms = np.minimum((a.reach > 0).sum(-1, keepdims=True), (b.reach > 0).sum(-2, keepdims=True))
    radius = model.gamma(terms, accumulator) * magnitude + terms * (2 * model.underflow)
    # The other terms of a block lose their bits below the last place of its seemingly largest.
    excess = _nominal_excess(a, b, magnitude)
    radius = radius + np.clip(terms - 1, 0, TENSOR_CORE_BLOCK) * F32.unit * excess
    if not a.exact:
        radius = radius + np.broadcast_to(a.radius, a.shape) @ b.reach
    if not b.exact:
        radius = radius + a.size @ np.broadcast_to(b.radius, b.shape)
    if not running and all(x.exact or x.radius.min(initial=1) == 0 for x in (a, b)):
        radius = np.where(_grain(a, -1) * _grain(b, -2) >= _grid(magnitude + excess, accumulator), 0, radius)
    return _allow_overflow(
        Enclosure(model, model.numbers.combine(np.matmul, a.value, b.value), radius), magnitude, accumulator
    )


def matrix_product(a: Enclosure, b: Enclosure, skipped: Array, running: bool) -> Enclosure:
    a, b = as_factor(a), as_factor(b)
    if _is_ordinary(a) and _is_ordinary(b):
        return stored(_finite_product(a, b, running), a.model.accumulator)

    def meet(left: Array, right: Array) -> Array:
        return (
            np.broadcast_to(left, a.shape).astype(np.float32) @ np.broadcast_to(right, b.shape).astype(np.float32) > 0
        )

    def either(test: Callable[[Enclosure], Array], partner: Callable[[Enclosure], Array] = lambda _: ~NOWHERE) -> Array:
        """Where some product has one factor that passes `test`, and another that passes `partner`."""
        return meet(test(a) & ~skipped, partner(b)) | meet(partner(a) & ~skipped, test(b))

    def infinite(sign: int) -> Callable[[Enclosure], Array]:
        return lambda x: (x.near == sign * np.inf) & ~x.lost()

    def signed(sign: int) -> Callable[[Enclosure], Array]:
        return lambda x: (sign * x.near > x.radius) & ~x.lost()

    def any_infinity(x: Enclosure) -> Array:
        return np.isinf(x.near) & ~x.lost()

    up = either(infinite(1), signed(1)) | either(infinite(-1), signed(-1))
    down = either(infinite(1), signed(-1)) | either(infinite(-1), signed(1))
    nan = either(Enclosure.surely_nan) | either(any_infinity, lambda x: x.reach == 0)
    lost = either(Enclosure.lost) | either(any_infinity, Enclosure.straddles_zero)
    maybe_nan = either(lambda x: x.flags & NAN != 0) | meet(skipped, ~np.isfinite(b.near) | b.lost())
    finite = _finite_product(_known_part(a), _known_part(b), running)
    result = _with_special_terms(finite, nan, up, down, lost, maybe_nan)
    if lost.any():
        # No rule gave these a value, so it is that of plain arithmetic.
        plain = (np.where(skipped, 0, a.near)) @ b.near
        result = replace(result, value=np.where(lost & ~np.isfinite(plain), plain, result.value))
    return stored(result, a.model.accumulator)
