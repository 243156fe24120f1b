"""Sums and matrix products of real balls, in any order of addition."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from opgold.reference.arithmetic.ball import B
from opgold.reference.arithmetic.enclosure import NO_FLAGS, NO_RADIUS, NOWHERE, Enclosure
from opgold.reference.arithmetic.grouping import Grouping, Prefixes
from opgold.reference.arithmetic.interval import INFINITIES, NAN, NEG_INF, POS_INF, flag
from opgold.reference.arithmetic.model import Model
from opgold.spec.dtypes import F32, F64, Array, DType

E = TypeVar("E", bound=Enclosure)

TF32_ERROR = 2.0**-10  # TF32 keeps 11 bits, and hardware may truncate to them.

TENSOR_CORE_BLOCK = 16  # The most 16-bit products that a tensor core aligns to one exponent.
FP8_BLOCK = 32
SHORTEST_PART = 16  # No kernel splits K finer than one instruction of a tensor core.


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
    x.model.profile.note("sum")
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
    return Enclosure(x.model, np.where(finite, x.value, 0.0), radius, fp8=x.fp8, scaling=x.scaling)


def as_factor(x: Enclosure) -> Enclosure:
    model = x.model
    if model.ideal or not model.profile.tf32 or model.data is not F32:
        return x
    fraction, _ = np.frexp(x.near)
    fits = (np.ldexp(fraction, 11) % 1 == 0) & (x.radius == 0)
    return x.widened(np.where(fits, 0, TF32_ERROR * x.reach))


def accumulator_bits(a: Enclosure, b: Enclosure) -> int:
    """The significant bits of a tensor core's sums."""
    return a.model.fp8_accumulator if a.fp8 and b.fp8 else F32.precision


def unpromoted(a: Enclosure, terms: Array) -> Array:
    """How many of these terms a short accumulator takes, before its sum is scaled and added to a full one."""
    return np.minimum(terms, a.scaling.depth) if a.scaling else terms


def nominal_excess(a: Enclosure, b: Enclosure, magnitude: Array) -> Array | float:
    """How much larger the products seem to a tensor core, which gives a subnormal factor the least normal exponent."""
    if not a.model.tensor_cores and accumulator_bits(a, b) == F32.precision:
        return 0.0
    pairs = zip((a, b), (a.fp8, b.fp8) if a.fp8 and b.fp8 else (a.model.data,) * 2, strict=True)
    least = [dtype.smallest_normal * (x.scaling.size if x.scaling else 1) for x, dtype in pairs]
    small = [(x.reach > 0) & (x.reach < limit) for x, limit in zip((a, b), least, strict=True)]
    if not any(own.any() for own in small):
        return 0.0
    left, right = (np.where(own, limit, x.reach) for own, limit, x in zip(small, least, (a, b), strict=True))
    return np.fmax(left @ right - magnitude, 0)


def subnormal_alignment_error(a: Enclosure, b: Enclosure, addends: Array, excess: Array | float) -> Array:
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
    return np.where((parts > 1) & (magnitude > 0), error, 0)


def _finite_product(a: Enclosure, b: Enclosure, running: bool) -> Enclosure:
    model, accumulator = a.model, a.model.accumulator
    product = Enclosure(model, model.numbers.combine(np.matmul, a.value, b.value))
    magnitude = a.reach @ b.reach
    terms = np.minimum((a.reach > 0).sum(-1, keepdims=True), (b.reach > 0).sum(-2, keepdims=True))
    # What a running product is added onto is one more term for a tensor core to truncate.
    addends = terms + (running and model.tensor_cores)
    radius = model.product_gamma(addends) * magnitude + terms * (2 * model.underflow)
    bits, excess = accumulator_bits(a, b), nominal_excess(a, b, magnitude)
    radius = radius + subnormal_alignment_error(a, b, addends, excess)
    if bits < F32.precision:
        radius = radius + short_accumulator_error(model, unpromoted(a, terms), magnitude)
    if not a.exact:
        radius = radius + np.broadcast_to(a.radius, a.shape) @ b.reach
    if not b.exact:
        radius = radius + a.size @ np.broadcast_to(b.radius, b.shape)
    grain: Array | float = 0.0
    if not running and all(x.exact or x.radius.min(initial=1) == 0 for x in (a, b)):
        grain = _grain(a, -1) * _grain(b, -2)
        radius = np.where(grain >= _grid(magnitude + excess, accumulator) * 2.0 ** (F32.precision - bits), 0, radius)
    if (parts := split_k_parts(model, a.shape[-1], terms)).max(initial=0) <= 1:
        return _allow_overflow(replace(product, radius=radius), magnitude, accumulator)
    finest = max(model.data.smallest, model.flushed_below(model.data))
    exact_parts = (radius == 0) & (grain >= np.maximum(_grid(magnitude, model.data), finest))
    radius = radius + np.where(exact_parts, 0, split_k_error(model, parts, product.near, magnitude + radius))
    return _allow_overflow(replace(product, radius=radius), magnitude, model.data)


def matrix_product(a: Enclosure, b: Enclosure, skipped: Array, running: bool) -> Enclosure:
    a.model.profile.note("fp8 product" if a.fp8 and b.fp8 else "product")
    if a.model.split_k > 1 and a.shape[-1] > SHORTEST_PART:
        a.model.profile.note("split")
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

    def may_be_nan(x: Enclosure) -> Array:
        return x.flags & NAN != 0

    up = either(infinite(1), signed(1)) | either(infinite(-1), signed(-1))
    down = either(infinite(1), signed(-1)) | either(infinite(-1), signed(1))
    nan = either(Enclosure.surely_nan) | either(any_infinity, lambda x: x.reach == 0)
    lost = either(Enclosure.lost) | either(any_infinity, Enclosure.straddles_zero)
    maybe_nan = either(may_be_nan) | meet(skipped, ~np.isfinite(b.near) | b.lost() | may_be_nan(b))
    finite = _finite_product(_known_part(a), _known_part(b), running)
    result = _with_special_terms(finite, nan, up, down, lost, maybe_nan)
    if lost.any():
        # No rule gave these a value, so it is that of plain arithmetic.
        plain = (np.where(skipped, 0, a.near)) @ b.near
        result = replace(result, value=np.where(lost & ~np.isfinite(plain), plain, result.value))
    return stored(result, a.model.accumulator)
