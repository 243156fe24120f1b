"""Comparisons of balls. Where two balls overlap, a kernel may decide either way."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from opgold.reference.arithmetic.arrays import both, either, expanded, select, some
from opgold.reference.arithmetic.ball import B, Ball, where
from opgold.reference.arithmetic.complex import Complex
from opgold.reference.arithmetic.enclosure import NO_FLAGS
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.interval import NAN, NEG_INF, POS_INF, ZERO, Interval, flag
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.real import Real
from opgold.spec.dtypes import Array, DType, Shape


@dataclass(eq=False)
class Truth(Ball):
    """`value` is the true answer. Every kernel finds it true where `surely`, and some kernel may where `maybe`."""

    model: Model
    value: Array
    surely: Array
    maybe: Array

    @classmethod
    def known(cls, model: Model, value: Array) -> Truth:
        value = np.asarray(value, bool)
        return cls(model, value, value, value)

    @property
    def shape(self) -> Shape:
        return self.value.shape

    @property
    def undecided(self) -> Array:
        return self.maybe & ~self.surely

    @classmethod
    def merge(cls, move: Callable[..., Array], balls: Sequence[Truth]) -> Truth:
        parts = zip(*((ball.value, ball.surely, ball.maybe) for ball in balls), strict=True)
        return cls(balls[0].model, *(np.asarray(move(*arrays)) for arrays in parts))

    def __invert__(self) -> Truth:
        return Truth(self.model, ~self.value, ~self.maybe, ~self.surely)

    def __and__(self, other: Truth) -> Truth:
        return self.merge(operator.and_, [self, other])

    def __or__(self, other: Truth) -> Truth:
        return self.merge(operator.or_, [self, other])

    def __xor__(self, other: Truth) -> Truth:
        return self & ~other | ~self & other

    def interval(self, dtype: DType) -> Interval:
        held = dtype.compute if dtype.inexact else dtype
        if dtype.dtype.kind == "c":
            parts = [
                np.stack([v, np.zeros_like(v)], -1).astype(dtype.real) for v in (self.value, self.surely, self.maybe)
            ]
        else:
            parts = [np.asarray(v).astype(held) for v in (self.value, self.surely, self.maybe)]
        return Interval(parts[0], parts[1], parts[2], NO_FLAGS)


def ends(x: Real) -> tuple[Array, Array]:
    """The least and the greatest number that a kernel may hold. Both are NaN where it surely holds NaN."""
    if x.exact and x.flags is NO_FLAGS:
        return x.near, x.near
    lost, zero = x.radius == np.inf, x.flagged(ZERO)
    low = select(either(lost, x.flagged(NEG_INF)), -np.inf, x.near - x.radius)
    high = select(either(lost, x.flagged(POS_INF)), np.inf, x.near + x.radius)
    return (select(zero, np.fmin(low, 0), low), select(zero, np.fmax(high, 0), high)) if some(zero) else (low, high)


def may_be_nan(x: Real) -> Array:
    return either(np.isnan(x.near), x.flagged(NAN), x.radius == np.inf)


def _ordered(holds: Callable[[Array, Array], Array], x: Any, y: Any) -> Truth:
    ball: Any = x if isinstance(x, Ball) else y
    a, b = ball.constant(x), ball.constant(y)
    value: Array = np.asarray(holds(a.value, b.value)).astype(bool, copy=False)
    if isinstance(a, Integer) or all(each.exact and each.flags is NO_FLAGS for each in (a, b)):
        return Truth.known(a.model, value)
    (a_low, a_high), (b_low, b_high) = ends(a), ends(b)
    surely = both(value & holds(a_high, b_low), ~either(may_be_nan(a), may_be_nan(b)))
    return Truth(a.model, value, np.asarray(surely), np.asarray(value | holds(a_low, b_high)))


def less(x: Any, y: Any) -> Truth:
    """One of the two may be a Python number. NaN compares false."""
    return _ordered(operator.lt, x, y)


def less_equal(x: Any, y: Any) -> Truth:
    return _ordered(operator.le, x, y)


def equal(x: Ball, other: Any) -> Truth:
    if isinstance(x, Complex):
        z = x.constant(other)
        return equal(x.real, z.real) & equal(x.imag, z.imag)
    return less_equal(x, other) & less_equal(other, x)


def is_nan(x: Ball) -> Truth:
    if isinstance(x, Complex):
        return is_nan(x.real) | is_nan(x.imag)
    if isinstance(x, Real):
        return Truth(x.model, *(np.asarray(each) for each in (np.isnan(x.near), x.surely_nan(), may_be_nan(x))))
    return Truth.known(cast(Integer, x).model, np.zeros(x.shape))


def hull(x: B, other: B, mask: Array | bool = True) -> B:
    """x, but where `mask` is set a kernel may hold `other` instead. The value stays x's."""
    if not some(mask):
        return x
    if isinstance(x, Complex):
        z = x.constant(other)
        return cast(B, Complex(hull(x.real, z.real, mask), hull(x.imag, z.imag, mask)))
    if isinstance(x, Integer):
        raise TypeError("an integer ball holds one value")
    b = cast(Real, x).constant(other)
    shape = np.broadcast_shapes(x.shape, b.shape, np.shape(mask))
    a = cast(Real, x).move(lambda array: expanded(array, shape))
    finite, other_finite = np.isfinite(a.near), np.isfinite(b.near)
    grows = mask & finite & other_finite
    # Rounded up, or the distance from −3 to 1e−30 would reach only as far as 0.
    gap = np.abs(a.near - b.near) * (1 + 2 * math.ulp(1))
    radius = select(grows, np.maximum(a.radius, gap + b.radius), a.radius)
    radius = select(grows & (radius == 0) & (a.near == 0), math.ulp(0), radius)  # Either zero will do.
    outcomes = flag(np.isnan(b.near), NAN) | flag(b.near == np.inf, POS_INF) | flag(b.near == -np.inf, NEG_INF)
    flags = a.flags | outcomes * (mask & (a.near != b.near)) | b.flags * np.asarray(mask)
    (a_low, a_high), (b_low, b_high) = ends(a), ends(b)
    limits = select(grows, np.fmin(a_low, b_low), -np.inf), select(grows, np.fmax(a_high, b_high), np.inf)
    result = a.replaced(radius=radius, sharp=both(a.sharp, ~grows), limits=limits)
    result = result.replaced(flags=flags.astype(np.uint8)) if some(flags) else result
    return cast(B, result.unjudged_where(mask & (~finite & other_finite | (b.radius == np.inf))))


def choose(condition: Truth, chosen: B | float, otherwise: B | float) -> B:
    """As `where`, allowing both where the condition is undecided. One of the two may be a Python number."""
    result: B = where(condition.value, chosen, otherwise)
    undecided = condition.undecided
    return hull(result, where(condition.value, otherwise, chosen), undecided) if some(undecided) else result
