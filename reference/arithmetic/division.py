"""Primitives that divide to a whole number."""

import math
from fractions import Fraction
from typing import Any, cast

import numpy as np

from opgold.reference.arithmetic.ball import B, where
from opgold.reference.arithmetic.comparison import hull
from opgold.reference.arithmetic.enclosure import NO_RADIUS
from opgold.reference.arithmetic.functions import absolute
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.interval import NAN, ZERO
from opgold.reference.arithmetic.model import CORRECTLY_ROUNDED
from opgold.reference.arithmetic.numbers import Primitive
from opgold.reference.arithmetic.real import Real, derive


def _exact_remainder(context: Any, a: Any, b: Any) -> Any:
    if context.isinf(b):
        return a
    result = Fraction(float(a)) % Fraction(float(b))
    return context.mpf(result.numerator) / result.denominator


def _exact_whole(context: Any, a: Any, b: Any, mode: str) -> Any:
    if context.isinf(b):
        return context.mpf(-1)
    return context.mpf(getattr(math, mode)(Fraction(float(a)) / Fraction(float(b))))


def _floor_divide(a: Any, b: Any) -> Any:
    return np.where(np.isinf(a), np.divide(a, b), np.floor_divide(a, b))


def _trunc_divide(a: Any, b: Any) -> Any:
    return np.copysign(_floor_divide(np.abs(a), np.abs(b)), np.divide(a, b))


REMAINDER = Primitive(np.remainder, _exact_remainder, lambda a, b: (1.0, -np.floor_divide(a, b)))
WHOLE = {
    "floor": Primitive(_floor_divide, lambda context, a, b: _exact_whole(context, a, b, "floor")),
    "trunc": Primitive(_trunc_divide, lambda context, a, b: _exact_whole(context, a, b, "trunc")),
}


def remainder(x: B, other: B) -> B:
    """With the divisor's sign, and correctly rounded: one that goes through the quotient is wrong."""
    if isinstance(x, Integer):
        return cast(B, x.constant(np.remainder(x.value, x.constant(other).value)))
    a, b = cast(Real, x), cast(Real, other)
    spread = NO_RADIUS
    if not (a.exact and b.exact):
        corners = [np.floor_divide(a.near + i * a.radius, b.near + j * b.radius) for i in (-1, 1) for j in (-1, 1)]
        steady = np.min(corners, 0) == np.max(corners, 0)
        spread = np.where(steady, a.radius + np.abs(corners[0]) * b.radius, b.reach)
        spread = np.where(a.radius + b.radius > 0, spread, 0)
    result = derive(REMAINDER, (a, b), spread, CORRECTLY_ROUNDED, lambda: a.straddles_zero() | b.straddles_zero())
    return cast(B, result.replaced(signed_zero=False).allowing(NAN, b.straddles_zero()))


def fmod(x: B, other: B) -> B:
    """With the dividend's sign, which a zero has too."""
    if isinstance(x, Integer):
        return cast(B, x.constant(np.fmod(x.value, x.constant(other).value)))
    a = cast(Real, x)
    size = remainder(absolute(a), absolute(other))
    result = where(np.signbit(a.near), -size, size).replaced(signed_zero=a.signed_zero)
    return cast(B, hull(result, -result, a.size < a.radius))


def whole_quotient(x: B, other: B, mode: str) -> B:
    """The quotient rounded by `floor` or `trunc`. A kernel may round either end of the quotient's ball."""
    if isinstance(x, Integer):
        floor, rest = np.divmod(x.value, x.constant(other).value)
        return cast(B, x.constant(floor + ((floor < 0) & (rest != 0) & (mode == "trunc"))))
    a, b = cast(Real, x), cast(Real, other)
    quotient = a / b
    result = Real(a.model, a.model.numbers.apply(WHOLE[mode], a.value, b.value), flags=quotient.flags)
    low, high = (getattr(np, mode)(quotient.near + sign * quotient.radius) for sign in (-1, 1))
    radius = np.where(np.isfinite(result.near), np.maximum(high - result.near, result.near - low), 0)
    result = result.replaced(radius=radius, limits=(np.minimum(low, result.near), np.maximum(high, result.near)))
    # Python's floor division and floor(a / b) part ways at infinities.
    result = result.allowing(NAN, np.isinf(quotient.near)).allowing(ZERO, np.isinf(b.near) & np.isfinite(a.near))
    return cast(B, result.unjudged_where(quotient.radius == np.inf))
