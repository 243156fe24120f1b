"""Sums and matrix products of real balls, in any order of addition."""

from collections.abc import Callable
from functools import reduce
from typing import Any, TypeVar

import numpy as np

from opgold.reference.arithmetic.arrays import (
    EVERYWHERE,
    MANY,
    NOWHERE,
    at_least,
    both,
    either,
    expanded,
    greatest,
    least,
    positive_part,
    select,
    some,
    summed,
)
from opgold.reference.arithmetic.ball import B
from opgold.reference.arithmetic.enclosure import NO_FLAGS, NO_RADIUS, Enclosure
from opgold.reference.arithmetic.grouping import Grouping, Prefixes
from opgold.reference.arithmetic.interval import INFINITIES, NAN, NEG_INF, POS_INF
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.rounding import EXPONENT
from opgold.spec.dtypes import F32, F64, Array, DType

E = TypeVar("E", bound=Enclosure)
Test = Callable[[Enclosure], Array]

TF32_ERROR = 2.0**-10  # TF32 keeps 11 bits, and hardware may truncate to them.

TENSOR_CORE_BLOCK = 16  # The most 16-bit products that a tensor core aligns to one exponent.
FP8_BLOCK = 32
SAMPLED_TERMS = 8
SHORTEST_PART = 16  # No kernel splits K finer than one instruction of a tensor core.


def _grid(magnitude: Array, accumulator: DType) -> Array:
    """The finest power of two q with magnitude ≤ 2^precision · q. Multiples of q add up exactly in any order."""
    fraction, exponent = np.frexp(magnitude)
    # In f64, a magnitude of exactly 2^53 steps may have been rounded down from more.
    exponent = exponent if accumulator is F64 else exponent - (fraction == 0.5)
    return at_least(np.ldexp(1.0, exponent - accumulator.precision), accumulator.compute.smallest_normal)


def _grain(x: Enclosure, axis: int, step: int = 1) -> Array:
    """The coarsest power of two that divides each `step`th element along an axis, and 0 where one is inexact."""
    taken: Any = (..., slice(None, None, step), *[slice(None)] * (-1 - axis))
    size = x.size[taken]
    bits = size.view(np.int64)
    lowest = size - (bits & (bits - 1 | EXPONENT)).view(np.float64)  # It is 0 for a power of two.
    grain = select(size == 0, np.inf, select(lowest == 0, size, lowest))
    grain = grain if x.exact else select(expanded(x.radius, x.shape)[taken] > 0, 0, grain)
    return np.minimum.reduce(grain, axis, keepdims=True, initial=np.inf)


def _may_be_exact(a: Enclosure, b: Enclosure, magnitude: Array, radius: Array) -> bool:
    """Whether any sum of products may lie on its grid. On most data, a few terms show that none does."""
    if not all(x.exact or least(x.radius) == 0 for x in (a, b)):
        return False
    step = a.shape[-1] // SAMPLED_TERMS
    if step < 2 or a.value.size + b.value.size < MANY or a.model.split_k > 1:
        return True
    return some((_grain(a, -1, step) * _grain(b, -2, step) >= magnitude * a.model.accumulator.unit) & (radius != 0))


def _nonzero_factors(a: Enclosure, b: Enclosure) -> list[Array]:
    """In each row of `a` and each column of `b`. A matrix without a zero is left out, unless both are so."""
    depth, counts = a.shape[-1], []
    if not least(a.reach) > 0:
        counts.append((a.reach > 0).astype(np.float64) @ np.ones((depth, 1)))
    if not least(b.reach) > 0:
        counts.append(np.ones((1, depth)) @ (b.reach > 0).astype(np.float64))
    return counts or [np.array(float(depth))]


def nonzero_terms(a: Enclosure, b: Enclosure) -> Array:
    """The most products that are not zero, in each sum."""
    return reduce(np.minimum, _nonzero_factors(a, b))


def _is_ordinary(x: Enclosure) -> bool:
    return x.flags is NO_FLAGS and greatest(x.reach) < np.inf


def stored(total: E, accumulator: DType) -> E:
    """An accumulator that is wider than the compute type is rounded to it."""
    compute = total.model.compute
    return total.rounded_to(compute) if compute.precision < accumulator.precision else total


def _allow_overflow(total: Enclosure, magnitude: Array, accumulator: DType) -> Enclosure:
    """Allow whatever overflow some order reaches: that of the positive terms alone, or of the negative ones."""
    largest = total.model.largest_of(accumulator)
    if greatest(magnitude + total.radius) < largest:
        return total
    up, down = (magnitude / 2 + sign * total.near / 2 + total.radius > largest for sign in (1, -1))
    total = total.allowing(POS_INF, up).allowing(NEG_INF, down).allowing(NAN, up & down)
    beyond = ~np.isfinite(magnitude + total.radius)  # float64 has overflowed too.
    return total.allowing(INFINITIES, beyond).unjudged_where(beyond)


def _with_special_terms(
    total: Enclosure, nan: Array, up: Array, down: Array, lost: Array, maybe_nan: Array
) -> Enclosure:
    """Correct the total of the finite terms, given where the others are."""
    nan, value, radius, flags = either(nan, both(up, down)), total.value, total.radius, total.flags
    special = either(nan, up, down)
    opposed = either(both(up, total.flagged(NEG_INF)), both(down, total.flagged(POS_INF)))
    lost = both(either(lost, both(radius == np.inf, ~special)), ~nan)
    if some(special):
        value = select(special, select(nan, np.nan, select(up, np.inf, -np.inf)), value)
        radius, flags = select(special, 0, radius), flags if flags is NO_FLAGS else select(special, NO_FLAGS, flags)
    result = Enclosure(total.model, value, radius, flags if some(flags) else NO_FLAGS).unjudged_where(lost)
    return result.allowing(NAN, expanded(either(opposed, maybe_nan), value.shape))


def _finite_total(x: Enclosure, grouping: Grouping, running: bool, accumulator: DType) -> Enclosure:
    model, reach = x.model, np.asarray(x.reach)
    magnitude = grouping.add(reach)
    terms = grouping.sizes
    if not running and least(reach) == 0:
        terms = grouping.add((reach > 0).astype(np.float64))  # Adding zero is exact.
    radius = model.gamma(terms - 1, accumulator) * magnitude + select(magnitude > 0, (terms - 1) * model.underflow, 0)
    if not x.exact:
        radius = radius + grouping.add(expanded(x.radius, x.shape))
    if not running and (x.exact or least(x.radius) == 0):
        steps = x.near / grouping.to_members(_grid(magnitude, accumulator))
        off_grid = either((steps != np.rint(steps)) | (steps == 0) & (x.near != 0), x.radius > 0)
        radius = select(grouping.add(off_grid), radius, 0)
    return _allow_overflow(
        Enclosure(model, model.numbers.combine(grouping.add, x.value), radius), magnitude, accumulator
    )


def total(x: Enclosure, grouping: Grouping, running: bool, accumulator: DType) -> Enclosure:
    x.model.profile.note("sum")
    if _is_ordinary(x):
        return stored(_finite_total(x, grouping, running, accumulator), accumulator)

    def reached(mask: Array) -> Array:
        return grouping.add(expanded(mask, x.shape)) if some(mask) else NOWHERE

    known = ~x.lost()
    up, down = reached(both(x.near == np.inf, known)), reached(both(x.near == -np.inf, known))
    # A term that may overflow changes nothing beside a sure infinity of its sign.
    overflows = both(reached(x.flagged(POS_INF)), ~up), both(reached(x.flagged(NEG_INF)), ~down)
    unsure = either(reached(x.lost(INFINITIES)), *overflows)
    # A running mean subtracts an infinity from itself.
    maybe_nan = either(reached(x.flagged(NAN)), either(up, down) if running else NOWHERE)
    known_total = _finite_total(_known_part(x), grouping, running, accumulator)
    return stored(_with_special_terms(known_total, reached(x.surely_nan()), up, down, unsure, maybe_nan), accumulator)


def cumulative_sum(x: B, axis: int) -> B:
    """Each element plus all before it, in any order."""
    return x.total(Prefixes(axis % x.ndim, x.shape)) if x.shape else x


def _known_part(x: Enclosure) -> Enclosure:
    """Zero in place of infinities and NaN. An element that may be anything keeps its value, for the total's value."""
    if _is_ordinary(x):
        return x
    is_finite = x.model.numbers.is_finite(x.value)
    radius = NO_RADIUS if x.exact else select(both(is_finite, ~x.lost()), x.radius, 0)
    return Enclosure(x.model, select(is_finite, x.value, 0.0), radius, fp8=x.fp8, scaling=x.scaling)


def as_factor(x: Enclosure) -> Enclosure:
    model = x.model
    if model.ideal or not model.profile.tf32 or model.data is not F32:
        return x
    fraction, _ = np.frexp(x.near)
    fits = (np.ldexp(fraction, 11) % 1 == 0) & (x.radius == 0)
    return x.widened(select(fits, 0, TF32_ERROR * x.reach))


def accumulator_bits(a: Enclosure, b: Enclosure) -> int:
    """The significant bits of a tensor core's sums."""
    return a.model.fp8_accumulator if a.fp8 and b.fp8 else F32.precision


def unpromoted(a: Enclosure, terms: Array) -> Array:
    """How many of these terms a short accumulator takes, before its sum is scaled and added to a full one."""
    return np.minimum(terms, a.scaling.depth) if a.scaling else terms


def nominal_excess(a: Enclosure, b: Enclosure, magnitude: Array) -> Array:
    """How much larger the products seem to a tensor core, which gives a subnormal factor the least normal exponent."""
    if not a.model.tensor_cores and accumulator_bits(a, b) == F32.precision:
        return NO_RADIUS
    pairs = zip((a, b), (a.fp8, b.fp8) if a.fp8 and b.fp8 else (a.model.data,) * 2, strict=True)
    limits = [dtype.smallest_normal * (x.scaling.size if x.scaling else 1) for x, dtype in pairs]
    small = [(x.reach > 0) & (x.reach < limit) for x, limit in zip((a, b), limits, strict=True)]
    if not any(map(some, small)):
        return NO_RADIUS
    left, right = (select(own, limit, x.reach) for own, limit, x in zip(small, limits, (a, b), strict=True))
    return positive_part(left @ right - magnitude)


def subnormal_alignment_error(a: Enclosure, b: Enclosure, addends: Array, excess: Array) -> Array:
    """The terms of a block lose their bits below the last place of its seemingly largest."""
    block = FP8_BLOCK if a.fp8 and b.fp8 else TENSOR_CORE_BLOCK
    losers = np.clip(addends - 1, 0, block) + (a.model.data is F32)  # Only f32's products are too long for their own.
    return losers * 2.0 ** (1 - accumulator_bits(a, b)) * excess


def short_accumulator_error(model: Model, terms: Array, magnitude: Array) -> Array:
    """Each product of fp8 factors may lose one last place of an accumulator of `model.fp8_accumulator` bits."""
    return np.minimum(terms * 2.0 ** (1 - model.fp8_accumulator), 2) * magnitude


def split_k_parts(model: Model, depth: int, terms: Array) -> Array:
    """Into how many nonzero parts a kernel may split a product."""
    return np.minimum(terms, min(model.split_k, -(-depth // SHORTEST_PART)))


def split_k_error(model: Model, parts: Array, total: Array, magnitude: Array) -> Array:
    """Each part is rounded to the data's type, and so is each sum of parts but the last, which is the result."""
    one_sign = (magnitude + np.abs(total)) / 2  # No sum of some of the terms is larger.
    first_order = model.unit_of(model.data) * (magnitude + (parts - 2) * one_sign)
    error = first_order * (1 + model.gamma(parts, model.data)) + 2 * parts * model.underflow_of(model.data)
    return select((parts > 1) & (magnitude > 0), error, 0)


def _finite_product(a: Enclosure, b: Enclosure, running: bool) -> Enclosure:
    model, accumulator = a.model, a.model.accumulator
    product = Enclosure(model, model.numbers.combine(np.matmul, a.value, b.value))
    magnitude = a.reach @ b.reach
    terms = reduce(np.minimum, counts := _nonzero_factors(a, b))
    # What a running product is added onto is one more term for a tensor core to truncate.
    onto = running and model.tensor_cores
    radius = reduce(np.minimum, [model.product_gamma(count + onto) for count in counts]) * magnitude
    radius += terms * (2 * model.underflow)
    bits, excess = accumulator_bits(a, b), nominal_excess(a, b, magnitude)
    if excess is not NO_RADIUS:
        radius += subnormal_alignment_error(a, b, terms + onto, excess)
    if bits < F32.precision:
        radius = radius + short_accumulator_error(model, unpromoted(a, terms), magnitude)
    if not a.exact:
        radius += expanded(a.radius, a.shape) @ b.reach
    if not b.exact:
        radius += a.size @ expanded(b.radius, b.shape)
    grain: Array | float = 0.0
    if not running and _may_be_exact(a, b, magnitude, radius):
        grain = _grain(a, -1) * _grain(b, -2)
        radius = select(grain >= _grid(magnitude + excess, accumulator) * 2.0 ** (F32.precision - bits), 0, radius)
    if model.split_k == 1 or greatest(parts := split_k_parts(model, a.shape[-1], terms)) <= 1:
        return _allow_overflow(product.replaced(radius=radius), magnitude, accumulator)
    finest = max(model.data.smallest, model.flushed_below(model.data))
    exact_parts = (radius == 0) & (grain >= np.maximum(_grid(magnitude, model.data), finest))
    radius = radius + select(exact_parts, 0, split_k_error(model, parts, product.near, magnitude + radius))
    return _allow_overflow(product.replaced(radius=radius), magnitude, model.data)


def _known_where(test: Test) -> Test:
    """It fails where the ball may be anything."""
    return lambda x: both(mask, ~x.lost()) if some(mask := test(x)) else NOWHERE


def matrix_product(a: Enclosure, b: Enclosure, skipped: Array, running: bool) -> Enclosure:
    a.model.profile.note("fp8 product" if a.fp8 and b.fp8 else "product")
    if a.model.split_k > 1 and a.shape[-1] > SHORTEST_PART:
        a.model.profile.note("split")
    a, b = as_factor(a), as_factor(b)
    if all(is_ordinary := (_is_ordinary(a), _is_ordinary(b))):
        return stored(_finite_product(a, b, running), a.model.accumulator)

    def meet(left: Array, right: Array) -> Array:
        """Where some product has its factors in these two sets."""
        if not (some(left) and some(right)):
            return NOWHERE
        if right is EVERYWHERE:
            return summed(expanded(left, a.shape), (-1,), keepdim=True)
        if left is EVERYWHERE:
            return summed(expanded(right, b.shape), (-2,), keepdim=True)
        return expanded(left, a.shape).astype(np.float32) @ expanded(right, b.shape).astype(np.float32) > 0

    def reached(test: Test, partner: Test = lambda _: EVERYWHERE) -> Array:
        """Where some product has one factor that passes `test`, and another that passes `partner`."""
        from_a = meet(both(own, taken), partner(b)) if not is_ordinary[0] and some(own := test(a)) else NOWHERE
        from_b = meet(both(partner(a), taken), own) if not is_ordinary[1] and some(own := test(b)) else NOWHERE
        return either(from_a, from_b)

    rising, falling = _known_where(lambda x: x.near == np.inf), _known_where(lambda x: x.near == -np.inf)
    positive, negative = _known_where(lambda x: x.near > x.radius), _known_where(lambda x: x.near < -x.radius)
    infinite, taken = _known_where(lambda x: x.size == np.inf), ~skipped if some(skipped) else EVERYWHERE
    up = either(reached(rising, positive), reached(falling, negative))
    down = either(reached(rising, negative), reached(falling, positive))
    nan = either(reached(Enclosure.surely_nan), reached(infinite, lambda x: x.reach == 0))
    lost = either(reached(Enclosure.lost), reached(infinite, Enclosure.straddles_zero))
    maybe_nan = reached(lambda x: x.flagged(NAN))
    if not is_ordinary[1]:
        may_be_special = either(either(~np.isfinite(b.near), b.lost()), b.flagged(NAN))
        maybe_nan = either(maybe_nan, meet(skipped, may_be_special))
    result = _with_special_terms(
        _finite_product(_known_part(a), _known_part(b), running), nan, up, down, lost, maybe_nan
    )
    if some(lost):
        # No rule gave these a value, so it is that of plain arithmetic.
        plain = select(skipped, 0, a.near) @ b.near
        result = result.replaced(value=select(both(lost, ~np.isfinite(plain)), plain, result.value))
    return stored(result, a.model.accumulator)
