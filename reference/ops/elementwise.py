from collections.abc import Callable
from typing import Any

import numpy as np

from opgold.reference.arithmetic import division, functions, selection, to_integer
from opgold.reference.arithmetic.allowances import allow_repeated_multiplication
from opgold.reference.arithmetic.ball import Ball, where
from opgold.reference.arithmetic.comparison import choose, ends, equal, hull, is_nan, less, may_be_nan
from opgold.reference.arithmetic.complex import Complex
from opgold.reference.arithmetic.enclosure import NO_FLAGS
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.interval import NAN
from opgold.reference.arithmetic.numbers import PI, Primitive
from opgold.reference.arithmetic.real import Real
from opgold.reference.operands import UndecidedError
from opgold.reference.ops.activation import activate
from opgold.spec.call import Call

DEGREE = Primitive(lambda: np.pi / 180, lambda context: context.pi / 180)
RADIAN = Primitive(lambda: 180 / np.pi, lambda context: 180 / context.pi)
LN2 = Primitive(lambda: np.log(2), lambda context: +context.ln2)
SCALE = Primitive(lambda x, n: np.ldexp(x, n.astype(int)), lambda context, x, n: context.ldexp(x, int(n)))

abs, conj, sqrt, rsqrt = functions.absolute, functions.conj, functions.sqrt, functions.rsqrt
exp, exp2, expm1 = functions.exp, functions.exp2, functions.expm1
log, log2, log10, log1p = functions.log, functions.log2, functions.log10, functions.log1p
sin, cos, tan = functions.sin, functions.cos, functions.tan
asin, acos, atan = functions.asin, functions.acos, functions.atan
sinh, cosh, tanh = functions.sinh, functions.cosh, functions.tanh
asinh, acosh, atanh = functions.asinh, functions.acosh, functions.atanh
erf, erfc, erfinv = functions.erf, functions.erfc, functions.erfinv
floor, ceil, trunc = to_integer.floor, to_integer.ceil, to_integer.trunc
STEEPEST_SINC = 1.375


def _scaled(x: Ball, alpha: Ball) -> Ball:
    return x if alpha.is_one() else (alpha * x).narrowed()


def add(x: Ball, other: Ball, alpha: Ball, activation: str | None) -> Ball:
    return activate(x + _scaled(other, alpha), activation)


def sub(x: Ball, other: Ball, alpha: Ball, activation: str | None) -> Ball:
    return activate(x - _scaled(other, alpha), activation)


def mul(x: Ball, other: Ball, activation: str | None) -> Ball:
    return activate(x * other, activation)


def div(x: Ball, other: Ball, rounding_mode: str | None, activation: str | None) -> Ball:
    return activate(division.whole_quotient(x, other, rounding_mode) if rounding_mode else x / other, activation)


def floor_divide(x: Ball, other: Ball) -> Ball:
    return division.whole_quotient(x, other, "floor")


def _through_quotient(y: Ball, name: str, x: Ball, other: Ball, mode: str) -> Ball:
    if not (isinstance(y, Real) and isinstance(x, Real) and isinstance(other, Real)):
        return y
    return functions.by_formula(
        y, name, lambda: x - other * division.whole_quotient(x, other, mode), lambda: np.isfinite(other.near)
    )


def remainder(x: Ball, other: Ball) -> Ball:
    return _through_quotient(division.remainder(x, other), "remainder", x, other, "floor")


def fmod(x: Ball, other: Ball) -> Ball:
    return _through_quotient(division.fmod(x, other), "fmod", x, other, "trunc")


def mod(x: Ball, other: Ball, mode: str) -> Ball:
    return remainder(x, other) if mode == "floor" else fmod(x, other)


def pow(x: Ball, exponent: Ball) -> Ball:
    y = functions.power(x, exponent)
    if not (isinstance(y, Real) and isinstance(x, Real) and isinstance(exponent, Real) and exponent.shape == ()):
        return y
    if exponent.size != 0.5:
        return allow_repeated_multiplication(y, x, float(exponent.near))
    # A kernel may take a square root instead, whose special values differ.
    root = sqrt(x) if exponent.near > 0 else rsqrt(x)
    return hull(y, root, (x.near == -np.inf) | (x.near == 0) & np.signbit(x.near))


def square(x: Ball) -> Ball:
    return x * x


def reciprocal(x: Real | Complex) -> Ball:
    return 1 / x


def maximum(x: Ball, other: Ball) -> Ball:
    return selection.maximum(x, other)


def minimum(x: Ball, other: Ball) -> Ball:
    return selection.minimum(x, other)


def fmax(x: Ball, other: Ball) -> Ball:
    return selection.maximum(x, other, skip_nan=True)


def fmin(x: Ball, other: Ball) -> Ball:
    return selection.minimum(x, other, skip_nan=True)


def clamp(x: Ball, min: Ball | None, max: Ball | None) -> Ball:
    return selection.clamp(x, min, max)


def clamp_min(x: Ball, min: Ball) -> Ball:
    return maximum(x, min)


def clamp_max(x: Ball, max: Ball) -> Ball:
    return minimum(x, max)


def nan_to_num(call: Call, x: Ball, nan: Ball | None, posinf: Ball | None, neginf: Ball | None) -> Ball:
    if isinstance(x, Integer):
        return x
    largest = call.dtype.real.largest

    def replaced(part: Any) -> Any:
        result = part
        tests = is_nan(part), equal(part, np.inf), equal(part, -np.inf)
        for found, given, default in zip(tests, (nan, posinf, neginf), (0, largest, -largest), strict=True):
            result = choose(found, real(given) if given else Real.of(part.model, np.asarray(float(default))), result)
        return result

    return Complex(replaced(x.real), replaced(x.imag)) if isinstance(x, Complex) else replaced(x)


def neg(x: Ball) -> Ball:
    return -x


def sign(x: Ball) -> Ball:
    if isinstance(x, Integer):
        return x if x.value.dtype == bool else x.constant(np.sign(x.value))
    assert isinstance(x, Real)
    result = choose(less(0, x), 1, choose(less(x, 0), -1, x.constant(0)))
    return result.replaced(signed_zero=False).allowing(NAN, may_be_nan(x))


def sgn(x: Ball) -> Ball:
    return where(x.size == 0, 0, x / abs(x)) if isinstance(x, Complex) else sign(x)


def copysign(x: Real, other: Real) -> Real:
    size, negative = abs(x), np.signbit(other.near)
    # Flushing keeps the sign of stored data, but arithmetic may leave that of a zero open.
    computed_zero = (other.size <= other.radius) & (not other.signed_zero or other.radius > 0) & (not other.untouched)
    return hull(where(negative, -size, size), where(negative, size, -size), may_be_nan(other) | computed_zero)


def real(x: Ball) -> Ball:
    return x.real if isinstance(x, Complex) else x


def imag(x: Complex) -> Real:
    return x.imag


def complex(x: Real, imag: Real) -> Complex:
    shape = np.broadcast_shapes(x.shape, imag.shape)
    return Complex(*(part.move(lambda array: np.broadcast_to(array, shape)) for part in (x, imag)))


def frexp(x: Real) -> tuple[Real, Integer]:
    numbers, exponent = x.model.numbers, np.asarray(np.frexp(x.near)[1])
    mantissa = Real(
        x.model, numbers.apply(SCALE, x.value, numbers.lift(-exponent.astype(float))), signed_zero=x.signed_zero
    )
    if not (x.untouched or x.model.ideal):
        if x.flags is not NO_FLAGS or any((np.frexp(end)[1] != exponent).any() for end in ends(x)):
            raise UndecidedError
        mantissa = mantissa.widened(np.ldexp(x.radius, -exponent))
    return mantissa, Integer(x.model, exponent)


def round(x: Ball, decimals: int) -> Ball:
    if not decimals:
        return to_integer.round_to_even(x)
    places = max(decimals, -decimals)
    scale = Primitive(lambda: float(10**places), lambda context: context.mpf(10**places))
    return to_integer.round_to_even(x * scale) / scale if decimals > 0 else to_integer.round_to_even(x / scale) * scale


def frac(x: Real) -> Real:
    return (x - trunc(x)).replaced(signed_zero=False)


def hypot(x: Real, other: Real) -> Real:
    return functions.hypot(x, other)


def _gap(x: Real, other: Real) -> Real:
    """−|x − other|, and 0 between equal infinities."""
    return where(np.isinf(x.near) & (x.near == other.near), 0, -abs(x - other))


def logaddexp(x: Real, other: Real) -> Ball:
    return maximum(x, other) + log1p(exp(_gap(x, other)))


def logaddexp2(x: Real, other: Real) -> Ball:
    return maximum(x, other) + log1p(exp2(_gap(x, other))) / LN2


def _times_logarithm(x: Real, other: Real, logarithm: Callable[[Real], Real]) -> Real:
    return choose(equal(x, 0) & ~is_nan(other), 0, x * logarithm(other).narrowed()).replaced(signed_zero=False)


def xlogy(x: Real, other: Real) -> Real:
    return _times_logarithm(x, other, log)


def xlog1py(x: Real, other: Real) -> Real:
    return _times_logarithm(x, other, log1p)


def logit(x: Real, eps: float | None) -> Real:
    z = x if eps is None else selection.clamp(x, eps, 1 - x.constant(eps))
    # This interval holds that of log(z / (1 − z)) too.
    return log(z) - log1p(-z)


def sinc(x: Real | Complex) -> Ball:
    # So close to zero both sinc and cos are 1, and a flushed divisor would leave the quotient unjudged.
    tiny, angle = x.size + x.radius < 2.0**-60, x * PI
    if isinstance(x, Real):
        y = where(tiny, cos(x), functions.sin_of_half_turns(x) / angle)
        if np.any(may_be_zero := ~tiny & (x.radius > x.size / 2) & np.isfinite(x.radius)):
            centre = Real(x.model, x.value)
            return where(may_be_zero, sinc(centre) + (x - centre) * STEEPEST_SINC, y)
        return y
    quotient = sin(angle) / angle
    return where(tiny, cos(x), quotient).unjudged_where(quotient.lost() & (x.size > 0))


def atan2(x: Real, other: Real) -> Real:
    return functions.atan2(x, other)


def deg2rad(x: Real) -> Real:
    return x * DEGREE


def rad2deg(x: Real) -> Real:
    return x * RADIAN


def cast(x: Ball) -> Ball:
    return x


cast_like = cast
