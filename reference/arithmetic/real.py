"""Balls of real numbers, and how a primitive passes on its operands' radii and adds its own."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from opgold.reference.arithmetic import sums
from opgold.reference.arithmetic.arrays import (
    EVERYWHERE,
    NOWHERE,
    at_least,
    both,
    either,
    expanded,
    greatest,
    least,
    select,
    some,
)
from opgold.reference.arithmetic.enclosure import NO_FLAGS, NO_RADIUS, Enclosure, distance
from opgold.reference.arithmetic.estimates.primitives import pass_on_noise
from opgold.reference.arithmetic.estimates.products import likely_product
from opgold.reference.arithmetic.estimates.sums import likely_total
from opgold.reference.arithmetic.grouping import Grouping
from opgold.reference.arithmetic.interval import INFINITIES, NAN, NEG_INF, POS_INF, Interval, flag
from opgold.reference.arithmetic.model import CORRECTLY_ROUNDED, Charge
from opgold.reference.arithmetic.noise import SILENCE
from opgold.reference.arithmetic.numbers import TINY, Primitive
from opgold.reference.arithmetic.outputs import real_interval
from opgold.reference.arithmetic.rounding import nearest, spacing
from opgold.spec.dtypes import F64, Array, DType

ADD = Primitive(operator.add, lambda _, a, b: a + b, lambda *_: (1.0, 1.0))
NEGATE = Primitive(operator.neg, lambda _, a: -a)
MULTIPLY = Primitive(operator.mul, lambda _, a, b: a * b, lambda a, b: (b, a))
DIVIDE = Primitive(operator.truediv, lambda _, a, b: a / b, lambda a, b: (1 / b, -(a / b) / b))
DIVISION = Charge(units=4)


@lru_cache(1024)
def _lost_in(dtype: DType, number: float) -> float:
    return float(distance(np.array(number), nearest(np.array(number), dtype)))


class Real(Enclosure):
    """An enclosure with arithmetic."""

    def constant(self, number: Any) -> Real:
        """A number in a formula, which a kernel holds in its compute type. A `Primitive` of no operands gives one."""
        if isinstance(number, Real):
            return number
        numbers = self.model.numbers
        value = numbers.constant(number) if isinstance(number, Primitive) else numbers.lift(np.asarray(float(number)))
        near = float(value)
        radius = 0.0 if self.model.ideal else _lost_in(self.model.compute, near)
        if isinstance(number, Primitive):
            # `near` has already been rounded to float64, as a kernel's constant has.
            radius = radius + (4 * numbers.unit + (0 if self.model.ideal else F64.unit)) * abs(near)
        return Real(self.model, value, np.array(radius) if radius else NO_RADIUS, sharp=EVERYWHERE, signed_zero=True)

    def __neg__(self) -> Real:
        flags = self.flags
        if flags is not NO_FLAGS:
            flags = flags & ~INFINITIES | flag(flags & POS_INF != 0, NEG_INF) | flag(flags & NEG_INF != 0, POS_INF)
        noise = SILENCE if self.noise is SILENCE else self.noise.scaled(-1.0)
        return self.replaced(value=self.model.numbers.apply(NEGATE, self.value), flags=flags, limits=None, noise=noise)

    def __add__(self, other: Any) -> Real:
        a, b = self, self.constant(other)
        spread = b.radius if a.exact else a.radius if b.exact else a.radius + b.radius
        result = derive(ADD, (a, b), spread, CORRECTLY_ROUNDED, tolerating=INFINITIES)
        if self.model.rounds_either_way:  # An addend that float64 has lost can still move the result to a neighbour.
            result.sharp = result.sharp & (result.near - a.near == b.near) & (result.near - b.near == a.near)
        if a.flags is NO_FLAGS and b.flags is NO_FLAGS:
            return result
        # An overflow in one operand stays an overflow, so a huge negative mask does not blind its row.
        signs = [
            ball.flags | flag(ball.near == np.inf, POS_INF) | flag(ball.near == -np.inf, NEG_INF) for ball in (a, b)
        ]
        overflowed = either(*(both(np.isinf(ball.near), ball.flagged(INFINITIES)) for ball in (a, b)))
        result = result.replaced(flags=result.flags | (a.flags | b.flags) & INFINITIES)
        cancels = both(overflowed, np.signbit(a.near) != np.signbit(b.near))
        return result.allowing(NAN, (signs[0] | signs[1]) & INFINITIES == INFINITIES).unjudged_where(cancels)

    def __mul__(self, other: Any) -> Real:
        a, b = self, self.constant(other)
        spread = NO_RADIUS
        if not a.exact:
            spread = a.radius * b.reach
        if not b.exact:
            spread = a.size * b.radius if a.exact else spread + a.size * b.radius
        return derive(
            MULTIPLY, (a, b), spread, CORRECTLY_ROUNDED, lambda: either(a.straddles_zero(), b.straddles_zero())
        )

    def __truediv__(self, other: Any) -> Real:
        a, b = self, self.constant(other)
        spread = NO_RADIUS
        if not (a.exact and b.exact):
            spread = (a.radius + a.size * (b.radius / b.size)) / at_least(b.size - b.radius, 0)
        charge = self.model.charge("div", DIVISION)
        return derive(
            DIVIDE, (a, b), spread, charge, lambda: either(b.straddles_zero(), both(a.straddles_zero(), b.size == 0))
        )

    def __rtruediv__(self, other: Any) -> Real:
        return self.constant(other) / self

    def total(self, grouping: Grouping, *, running: bool = False, in_data_type: bool = False) -> Real:
        accumulator = self.model.data if in_data_type else self.model.accumulator
        total = sums.total(self, grouping, running, accumulator)
        if sources := self.model.numbers.sources:
            total = sums.stored(likely_total(self, total, sources, grouping, running, accumulator), accumulator)
        return _as_real(total)

    def dot(self, other: Real, *, running: bool = False, skipped: Array = NOWHERE) -> Real:
        """`skipped` marks zeros of this factor that a kernel may leave out, so that 0·inf there need not give NaN."""
        product = sums.matrix_product(self, other, skipped, running)
        if sources := self.model.numbers.sources:
            factors = sums.as_factor(self), sums.as_factor(other)
            product = sums.stored(likely_product(*factors, product, sources), self.model.accumulator)
        return _as_real(product)

    def carried_through(self, additions: int) -> Real:
        return self.widened(self.model.product_gamma(additions) * self.reach)

    def interval(self, dtype: DType) -> Interval:
        return real_interval(self, dtype)


def _as_real(total: Enclosure) -> Real:
    return Real(total.model, total.value, total.radius, total.flags, noise=total.noise)


def derive(
    primitive: Primitive,
    operands: Sequence[Real],
    spread: Array,
    charge: Charge,
    unsure: Callable[[], Array] = lambda: NOWHERE,
    tolerating: np.uint8 | int = 0,
) -> Real:
    """Apply a primitive, whose result moves by `spread` as its operands move within their radii.

    `unsure` says where an infinite or NaN result would be different for other operands within their radii.
    """
    model, signed_zero, has_noise, has_flags = operands[0].model, True, False, False
    for operand in operands:
        signed_zero &= operand.signed_zero
        has_noise |= operand.noise is not SILENCE
        has_flags |= operand.flags is not NO_FLAGS
    result = Real(model, model.numbers.apply(primitive, *[x.value for x in operands]), signed_zero=signed_zero)
    reach = result.size if spread is NO_RADIUS else result.size + spread
    if charge.ulps and not model.ideal:
        radius = spacing(reach, model.compute) * charge.ulps + reach * (2 * charge.ulps * model.numbers.unit)
    else:
        radius = reach * ((charge.units + 2 * charge.ulps) * model.unit)
    radius += model.underflow
    if spread is not NO_RADIUS:
        radius += spread
    result.radius = np.asarray(radius)
    if has_noise and model.numbers.sources:
        pass_on_noise(result, primitive, operands, spread, charge, is_sum=primitive is ADD)
    if charge is CORRECTLY_ROUNDED:
        sharp = EVERYWHERE if spread is NO_RADIUS else _unspread(result, operands, spread)
        result.sharp = sharp if some(sharp) else NOWHERE
    if has_flags or not greatest(reach) < model.largest / 2:
        _settle_special_values(result, operands, spread, unsure, tolerating, is_sum=primitive is ADD)
    elif least(reach) == 0:
        # A sum is zero only when it is exactly zero, but a product may have underflowed.
        is_zero = reach == 0 if primitive is ADD else both(reach == 0, _tabled(operands))
        result.radius = select(is_zero, 0, result.radius)
    return result


def _unspread(result: Real, operands: Sequence[Real], spread: Array) -> Array:
    """Where the operands' errors do not reach the result."""
    if some(is_zero := spread == 0) and some(is_tiny := (result.size < TINY) & (result.size > 0) & is_zero):
        return is_zero & ~both(is_tiny, either(NOWHERE, *[x.radius != 0 for x in operands if not x.exact]))
    return is_zero


def _tabled(operands: Sequence[Real]) -> Array:
    """Where C99 fixes a zero or an infinity, because it comes from one or from ±1: exp(−inf), x/0, log(1)."""
    tabled = NOWHERE
    for x in operands:
        own = x.size * x.size == x.size  # Only 0, 1 and infinity are their own squares.
        tabled = either(tabled, own if x.exact else own & either(x.size == np.inf, x.radius == 0))
    return tabled


def _settle_special_values(
    result: Real,
    operands: Sequence[Real],
    spread: Array,
    unsure: Callable[[], Array],
    tolerating: np.uint8 | int,
    is_sum: bool,
) -> None:
    """Most arrays have only one kind of special value, so each rule first looks whether it has any element."""
    near, size, largest = result.near, result.size, result.model.largest
    is_finite, tabled = size < np.inf, None
    lost = either(is_finite & ~(result.radius < np.inf), *[x.lost(tolerating) for x in operands])
    inexact = [x.radius != 0 for x in operands if not x.exact]
    if inexact and some(may_differ := both(~is_finite, either(*inexact))):
        lost = lost | both(may_differ, unsure())
    if some(lost):
        lost = lost & ~either(*[x.surely_nan() for x in operands])
    is_exact = ~is_finite
    if some(zero := size == 0 if spread is NO_RADIUS else both(size == 0, spread == 0)):
        is_exact = is_exact | (zero if is_sum else both(zero, tabled := _tabled(operands)))
    result.radius = radius = select(is_exact, 0, result.radius)
    if some(lost):
        result.radius = select(lost, np.inf, radius)
        result.sharp = NOWHERE if result.sharp is NOWHERE else both(result.sharp, ~lost)

    flags = NO_FLAGS
    for x in operands:
        flags = flags if x.flags is NO_FLAGS else flags | x.flags & NAN
    if some(overflows := (size + radius > largest) & ~lost):
        overflows = overflows & either(is_finite, ~(_tabled(operands) if tabled is None else tabled))
        if result.sharp is not NOWHERE:
            # The radius of a sharp result is its own rounding, which cannot overflow from within the range.
            overflows = overflows & ~both(result.sharp, size <= largest)
    if some(overflows):
        flags = flags | flag(overflows & (near + radius > largest), POS_INF)
        flags = flags | flag(overflows & (near - radius < -largest), NEG_INF)
    if flags is not NO_FLAGS and some(flags):
        result.flags = expanded(flags, result.shape)
