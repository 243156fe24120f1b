"""Library functions of two arguments, and the modulus."""

from typing import Any, cast

import numpy as np

from opgold.reference.arithmetic.arrays import select
from opgold.reference.arithmetic.ball import B, Ball, where
from opgold.reference.arithmetic.complex import COMPLEX_UNITS, Complex, derive_complex
from opgold.reference.arithmetic.enclosure import NO_FLAGS, NO_RADIUS
from opgold.reference.arithmetic.functions.approximation import by_formula, with_stated_error
from opgold.reference.arithmetic.functions.exponential import exp2, log2
from opgold.reference.arithmetic.functions.function import FUNCTIONS, clear_of_the_cut, nearest_to_zero
from opgold.reference.arithmetic.integer import Integer, wrapped
from opgold.reference.arithmetic.interval import NAN, NEG_INF, POS_INF, flag
from opgold.reference.arithmetic.model import Charge
from opgold.reference.arithmetic.numbers import Primitive
from opgold.reference.arithmetic.real import Real, derive
from opgold.spec.dtypes import Array, dtype_of

FUNCTIONS.update(pow=Charge(ulps=16), hypot=Charge(ulps=4), atan2=Charge(ulps=6))


def _charge(x: Real, name: str) -> Charge:
    return x.model.charge(name, FUNCTIONS[name])


def _power(context: Any, x: Any, y: Any) -> Any:
    if y == 0 or x == 1 or context.isinf(y):  # Of C99's special cases, only those that give 1 come here.
        return context.one
    with context.extraprec(max(context.mag(y), 0) + 16):
        power = context.power(x, y)
    # In float64 the exponent of a negative number may have looked whole.
    return context.nan if _is_complex(context, power) and not _is_complex(context, x, y) else power


def _is_complex(context: Any, *numbers: Any) -> bool:
    return any(isinstance(number, complex | context.mpc) for number in numbers)


def _float_power(x: Any, y: Any) -> Any:
    # Given one exponent for all, NumPy takes 0.5 for a square root, which differs at −0 and −inf.
    return np.power(*(np.array(each, ndmin=1) for each in np.broadcast_arrays(x, y))).reshape(np.broadcast(x, y).shape)


def _angle(context: Any, y: Any, x: Any) -> Any:
    """The magnitude of the angle from the positive x axis."""
    if context.isinf(x) and context.isinf(y):
        return context.pi * (0.25 if x > 0 else 0.75)
    return context.atan2(y, x) if x or y else +context.pi  # Only −0 comes here.


POWER = Primitive(_float_power, _power)
HYPOT = Primitive(np.hypot, lambda context, a, b: context.hypot(a, b))
ANGLE = Primitive(np.arctan2, _angle)


def _integer_power(x: Integer, exponent: Integer) -> Integer:
    """A negative power truncates: it is 0 unless the base is ±1."""
    base, count = (wrapped(each.value, dtype_of("i64")) for each in (x, exponent))
    result = np.power(base.astype(np.uint64), count.astype(np.uint64))
    vanishes = (exponent.value < 0) & (np.abs(base) != 1)
    return x.constant(wrapped(select(vanishes, 0, result), dtype_of(x.value.dtype)))


def _complex_power(z: Complex, w: Complex) -> Complex:
    logarithm = select(z.size == 0, 0, np.abs(np.log(z.near)))
    condition = 1 + w.size * (1 + logarithm)

    def bounds(size: Array) -> tuple[Array, Array]:
        moved = select(z.radius > 0, z.radius / clear_of_the_cut(z.near, z.radius), 0)
        return size * np.expm1((w.size + w.radius) * moved + logarithm * w.radius), size * condition

    # exp(w·log z) is NaN at z = 0, and libraries patch that in different ways.
    patched = (z.size == 0) & ((w.near.real <= 0) | (w.near.imag != 0))
    no_digits_left = condition * COMPLEX_UNITS * z.model.unit > 1
    return derive_complex(POWER, (z, w), bounds).unjudged_where(patched | no_digits_left)


def _real_power(a: Real, b: Real) -> Real:
    if a.exact and b.exact:
        return derive(POWER, (a, b), NO_RADIUS, _charge(a, "pow"))
    moved = select((a.radius > 0) & (b.reach > 0), b.reach * -np.log1p(-a.radius / a.size), 0)
    moved = moved + select(b.radius > 0, b.radius * np.abs(np.log(a.size)), 0)
    spread = select(moved == 0, 0, a.size**b.near * np.expm1(moved))
    positive = b.near > b.radius
    near_zero = np.maximum(a.reach ** (b.near - b.radius), a.reach ** (b.near + b.radius))
    spread = select((a.size <= a.radius) & positive, 2 * near_zero, spread)
    fractional = (a.near < a.radius) & ((b.radius > 0) | (a.radius > 0) & (b.near != np.trunc(b.near)))
    # A negative base is NaN unless the exponent is whole, so a rounded exponent may settle it either way.
    may_be_whole = (a.near < 0) & (b.radius > 0) & (np.abs(b.near - np.rint(b.near)) <= b.radius)
    result = derive(
        POWER, (a, b), spread, _charge(a, "pow"), lambda: a.straddles_zero() | b.straddles_zero() | may_be_whole
    )
    return result.allowing(NAN, fractional)


def power(x: B, exponent: Any) -> B:
    """C99's pow. Integers wrap."""
    if isinstance(x, Integer):
        return cast(B, _integer_power(x, x.constant(exponent)))
    if isinstance(x, Complex):
        return cast(B, _complex_power(x, x.constant(exponent)))
    a = cast(Real, x)
    b = a.constant(exponent)
    y = with_stated_error(_real_power(a, b), "pow")

    def through_logarithm() -> Real:
        size = exp2(b * log2(_real_absolute(a)))
        return where(y.near < 0, -size, size)

    return cast(B, by_formula(y, "pow", through_logarithm, lambda: (a.size > a.radius) & np.isfinite(a.near + b.near)))


def hypot(x: Real, y: Real) -> Real:
    spread = NO_RADIUS if x.exact and y.exact else np.hypot(x.radius, y.radius)
    return with_stated_error(derive(HYPOT, (x, y), spread, _charge(x, "hypot")), "hypot")


def atan2(y: Real, x: Real) -> Real:
    """The angle of the point (x, y)."""
    spread = NO_RADIUS
    if not (x.exact and y.exact):
        radius = np.hypot(x.radius, y.radius)
        spread = select(radius > 0, radius / nearest_to_zero(np.hypot(x.near, y.near), radius), 0)
        spread = select((x.near < 0) & (y.size < y.radius), np.inf, spread)
    angle = with_stated_error(derive(ANGLE, (_real_absolute(y), x), spread, _charge(x, "atan2")), "atan2")
    return where(np.signbit(y.near), -angle, angle)


def _real_absolute(x: Real) -> Real:
    result = where(np.signbit(x.near), -x, x)
    if x.flags is NO_FLAGS:
        return result
    return result.replaced(flags=result.flags & ~NEG_INF | flag(result.flags & NEG_INF != 0, POS_INF))


def absolute(x: Ball) -> Any:
    """Of a complex number, the modulus, which is real. The most negative integer wraps to itself."""
    if isinstance(x, Integer):
        return x if x.value.dtype == bool else where(x.value < 0, -x, x)
    return hypot(x.real, x.imag) if isinstance(x, Complex) else _real_absolute(cast(Real, x))


def conj(x: B) -> B:
    return cast(B, Complex(x.real, -x.imag)) if isinstance(x, Complex) else x
