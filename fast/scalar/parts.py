"""The signs, digits and components of numbers."""

import math
from typing import Any

import numpy as np

from opgold.fast.scalar.arithmetic import round_to_even
from opgold.fast.scalar.primitives import by_type, like, scalar, select, trunc


@scalar
def _real_sign(x: Any) -> Any:
    return select(x > 0, like(x, 1), select(x < 0, like(x, -1), like(x, 0)))


@scalar
def _direction(z: Any) -> Any:
    longer = max(abs(z.real), abs(z.imag))
    real, imag = z.real / longer, z.imag / longer
    size = math.sqrt(real * real + imag * imag)
    return 0j if z == 0 else complex(real / size, imag / size)


@scalar
def copysign(x: Any, other: Any) -> Any:
    return math.copysign(x, other)


@scalar
def whole_part(x: Any) -> Any:
    return trunc(x)


@scalar
def fractional_part(x: Any) -> Any:
    return x - trunc(x)


@scalar
def round_to_places(x: Any, scale: float, after_the_point: int) -> Any:
    scaled = x * scale if after_the_point else x / scale
    whole = round_to_even(scaled)
    return select(abs(scaled) < 2.0**52, like(x, whole / scale if after_the_point else whole * scale), x)


@scalar
def mantissa(x: Any) -> Any:
    return like(x, math.frexp(x)[0])


@scalar
def exponent(x: Any) -> Any:
    return select(abs(x) < like(x, math.inf), np.int64(math.frexp(x)[1]), 0)


@scalar
def imaginary_part(z: Any) -> Any:
    return z.imag


@scalar
def joined(real: Any, imag: Any) -> Any:
    return complex(np.float64(real), np.float64(imag))


@scalar
def _real_replaced(x: Any, nan: Any, posinf: Any, neginf: Any) -> Any:
    return select(x != x, nan, select(abs(x) == like(x, math.inf), select(x > 0, posinf, neginf), x))


@scalar
def _complex_replaced(z: Any, nan: Any, posinf: Any, neginf: Any) -> Any:
    real = _real_replaced(z.real, nan.real, posinf.real, neginf.real)
    return complex(real, _real_replaced(z.imag, nan.real, posinf.real, neginf.real))


sign = by_type("sign", complex=_direction, float=_real_sign, integer=_real_sign)
made_finite = by_type("made_finite", float=_real_replaced, complex=_complex_replaced)
