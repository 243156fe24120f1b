"""Circular and hyperbolic functions beyond sin, cos and tanh.

The complex inverses use Kahan's formulas, since numba's own fail at both ends of the range.
"""

import cmath
import math
from typing import Any

from opgold.fast.scalar import circular, exponential
from opgold.fast.scalar.arithmetic import round_to_even
from opgold.fast.scalar.elementary import log, quotient, sqrt
from opgold.fast.scalar.exponential import LN2
from opgold.fast.scalar.primitives import by_type, like, scalar, select

# Past this, 1 is nothing beside z, and z² may overflow.
FAR = 1e150


_small_sin = by_type(
    "small_sin", float32=scalar(lambda x: circular.moderate_sin(x)), float=scalar(lambda x: math.sin(x))
)


@scalar
def _real_sinc(x: Any) -> Any:
    # Taking out whole periods is exact, and keeps π·x from overflowing.
    rest = x - like(x, 2) * round_to_even(x * like(x, 0.5))
    return select(abs(x) < like(x, 2.0**-60), like(x, 1), _small_sin(rest * like(x, math.pi)) / (x * like(x, math.pi)))


@scalar
def _complex_sinc(x: Any) -> Any:
    return 1 + 0j if x == 0 else quotient(cmath.sin(x * math.pi), x * math.pi)


@scalar
def _roots(z: Any) -> Any:
    """Re √(1 − z), Re √(1 + z), the real part of the product of those roots, and Im asin z."""
    a, b = sqrt(complex(1 - z.real, -z.imag)), sqrt(complex(1 + z.real, z.imag))
    return a.real, b.real, a.real * b.real - a.imag * b.imag, math.asinh(a.real * b.imag - a.imag * b.real)


@scalar
def _complex_asin(z: Any) -> Any:
    if max(abs(z.real), abs(z.imag)) > FAR:
        return complex(math.atan2(z.real, abs(z.imag)), math.copysign(log(z).real + LN2, z.imag))
    _, _, cosine, imag = _roots(z)
    return complex(math.atan2(z.real, cosine), imag)


@scalar
def _complex_acos(z: Any) -> Any:
    if max(abs(z.real), abs(z.imag)) > FAR:
        return complex(math.atan2(abs(z.imag), z.real), -math.copysign(log(z).real + LN2, z.imag))
    below, above, _, imag = _roots(z)
    return complex(2 * math.atan2(below, above), -imag)


@scalar
def _complex_atanh(z: Any) -> Any:
    x, y = abs(z.real), z.imag
    if max(x, abs(y)) > FAR:
        return complex(quotient(1 + 0j, z).real, math.copysign(math.pi / 2, y))
    gap = math.hypot(1 - x, y)
    real = math.log1p(4 * x / (gap * gap)) / 4 if gap > 0.5 else (log(math.hypot(1 + x, y)) - log(gap)) / 2
    return complex(math.copysign(real, z.real), math.atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2)


@scalar
def _mirrored(z: Any) -> Any:
    return complex(z.imag, z.real)


@scalar
def _complex_asinh(z: Any) -> Any:
    return _mirrored(_complex_asin(_mirrored(z)))


@scalar
def _complex_atan(z: Any) -> Any:
    return _mirrored(_complex_atanh(_mirrored(z)))


@scalar
def _complex_acosh(z: Any) -> Any:
    angle = _complex_acos(z)
    return complex(abs(angle.imag), math.copysign(angle.real, z.imag))


atan2 = by_type("atan2", float32=circular.atan2_32, float=scalar(lambda y, x: math.atan2(y, x)))
hypot = by_type("hypot", float32=circular.hypot_32, float=scalar(lambda x, y: math.hypot(x, y)))
sinc = by_type("sinc", float=_real_sinc, complex=_complex_sinc)
tan = circular.of_any_angle("tan", circular.moderate_tan, circular.tan_32)
sinh = by_type(
    "sinh", float32=exponential.sinh_32, float=scalar(lambda x: math.sinh(x)), complex=scalar(lambda x: cmath.sinh(x))
)
cosh = by_type(
    "cosh", float32=exponential.cosh_32, float=scalar(lambda x: math.cosh(x)), complex=scalar(lambda x: cmath.cosh(x))
)
asin = by_type("asin", float32=circular.asin_32, float=scalar(lambda x: math.asin(x)), complex=_complex_asin)
acos = by_type("acos", float32=circular.acos_32, float=scalar(lambda x: math.acos(x)), complex=_complex_acos)
atan = by_type("atan", float32=circular.atan_32, float=scalar(lambda x: math.atan(x)), complex=_complex_atan)
asinh = by_type("asinh", float32=exponential.asinh_32, float=scalar(lambda x: math.asinh(x)), complex=_complex_asinh)
acosh = by_type("acosh", float32=exponential.acosh_32, float=scalar(lambda x: math.acosh(x)), complex=_complex_acosh)
atanh = by_type("atanh", float32=exponential.atanh_32, float=scalar(lambda x: math.atanh(x)), complex=_complex_atanh)
