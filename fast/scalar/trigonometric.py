"""Circular and hyperbolic functions beyond sin, cos and tanh. They are libm's on the CPU, and libdevice's on a GPU."""

import cmath
import math
from typing import Any

from opgold.fast.scalar.arithmetic import round_to_even
from opgold.fast.scalar.elementary import quotient
from opgold.fast.scalar.primitives import by_type, like, scalar, select


@scalar
def _real_sinc(x: Any) -> Any:
    # Taking out whole periods is exact, and keeps π·x from overflowing.
    rest = x - like(x, 2) * round_to_even(x * like(x, 0.5))
    return select(abs(x) < like(x, 2.0**-60), like(x, 1), math.sin(rest * like(x, math.pi)) / (x * like(x, math.pi)))


@scalar
def _complex_sinc(x: Any) -> Any:
    return 1 + 0j if x == 0 else quotient(cmath.sin(x * math.pi), x * math.pi)


@scalar
def atan2(y: Any, x: Any) -> Any:
    return math.atan2(y, x)


@scalar
def hypot(x: Any, y: Any) -> Any:
    return math.hypot(x, y)


sinc = by_type("sinc", float=_real_sinc, complex=_complex_sinc)
tan = by_type("tan", float=scalar(lambda x: math.tan(x)), complex=scalar(lambda x: cmath.tan(x)))
sinh = by_type("sinh", float=scalar(lambda x: math.sinh(x)), complex=scalar(lambda x: cmath.sinh(x)))
cosh = by_type("cosh", float=scalar(lambda x: math.cosh(x)), complex=scalar(lambda x: cmath.cosh(x)))
asin = by_type("asin", float=scalar(lambda x: math.asin(x)), complex=scalar(lambda x: cmath.asin(x)))
acos = by_type("acos", float=scalar(lambda x: math.acos(x)), complex=scalar(lambda x: cmath.acos(x)))
atan = by_type("atan", float=scalar(lambda x: math.atan(x)), complex=scalar(lambda x: cmath.atan(x)))
asinh = by_type("asinh", float=scalar(lambda x: math.asinh(x)), complex=scalar(lambda x: cmath.asinh(x)))
acosh = by_type("acosh", float=scalar(lambda x: math.acosh(x)), complex=scalar(lambda x: cmath.acosh(x)))
atanh = by_type("atanh", float=scalar(lambda x: math.atanh(x)), complex=scalar(lambda x: cmath.atanh(x)))
