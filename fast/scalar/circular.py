"""Circular functions of f32, without branches or calls. They work in f64, and their coefficients are minimax fits."""

import math
from typing import Any

import numpy as np

from opgold.fast.scalar.primitives import fma, like, polynomial, rint, scalar, select

# 1/π in pieces of 29 bits, so that the product of each with an f32 is exact.
_PIECES = 0x145F306D, 0x19391054, 0x14FE13AB, 0x1D1F534D, 0x1B81B6C5, 0x05664F10, 0x1C820FF2
OVER_PI = tuple(math.ldexp(digits, -1 - 29 * place) for place, digits in enumerate(_PIECES, 1))
# sin(π·r) / r in r², for |r| ≤ 1/2.
SINE = (-0.00702216321629, 0.0820464786833, -0.599251330086, 2.55016324032, -5.16771276212, 3.14159265352)
# atan(r) / r in r², for |r| ≤ 1.
ARCTANGENT = (
    -0.00175390645641, 0.0107268376857, -0.0308043982531, 0.0575519016367, -0.0837730368972,
    0.109420266142, -0.142619323219, 0.199982659656, -0.333332836389, 0.99999999763,
)  # fmt: skip


@scalar
def _less_periods(half_turns: float) -> Any:
    return fma(rint(half_turns * 0.5), -2, half_turns)


@scalar
def _sine(size: float, phase: float) -> Any:
    """sin(size + π·phase), for an f32 of any size."""
    a, b, c = _less_periods(size * OVER_PI[0]), _less_periods(size * OVER_PI[1]), _less_periods(size * OVER_PI[2])
    d, e = _less_periods(size * OVER_PI[3]), _less_periods(size * OVER_PI[4])
    whole = rint((phase + a) + (b + c) + (d + e))
    # In this order, a partial sum is either exact or close to the total. So a result near 0 keeps its digits.
    rest = fma(size, OVER_PI[6], fma(size, OVER_PI[5], (phase - whole) + a + b + c + d + e))
    is_odd = _less_periods(whole) != 0
    return select(is_odd, -rest, rest) * polynomial(rest * rest, SINE)


@scalar
def _signed(value: float, x: Any) -> Any:
    return like(x, value) * math.copysign(like(x, 1), x)


@scalar
def sin_32(x: Any) -> Any:
    return _signed(_sine(np.float64(abs(x)), 0.0), x)


@scalar
def cos_32(x: Any) -> Any:
    return like(x, _sine(np.float64(abs(x)), 0.5))


@scalar
def tan_32(x: Any) -> Any:
    size = np.float64(abs(x))
    return _signed(_sine(size, 0.0) / _sine(size, 0.5), x)


@scalar
def _angle(rise: float, run: float) -> Any:
    """In the first quadrant."""
    is_steep = rise > run
    ratio = select(is_steep, run, rise) / select(is_steep, rise, run)
    ratio = select(rise == run, np.float64(rise > 0), ratio)  # Two zeros or two infinities have no quotient.
    angle = ratio * polynomial(ratio * ratio, ARCTANGENT)
    return select(is_steep, math.pi / 2 - angle, angle)


@scalar
def atan_32(x: Any) -> Any:
    return _signed(_angle(np.float64(abs(x)), 1.0), x)


@scalar
def atan2_32(y: Any, x: Any) -> Any:
    angle = _angle(np.float64(abs(y)), np.float64(abs(x)))
    return _signed(select(math.copysign(like(x, 1), x) < 0, math.pi - angle, angle), y)


@scalar
def asin_32(x: Any) -> Any:
    size = np.float64(abs(x))
    return _signed(_angle(size, math.sqrt(fma(-size, size, 1))), x)


@scalar
def acos_32(x: Any) -> Any:
    size = np.float64(abs(x))
    angle = _angle(math.sqrt(fma(-size, size, 1)), size)
    return like(x, select(x < like(x, 0), math.pi - angle, angle))


@scalar
def hypot_32(x: Any, y: Any) -> Any:
    length = like(x, math.sqrt(np.float64(x) * np.float64(x) + np.float64(y) * np.float64(y)))
    return select((abs(x) == like(x, math.inf)) | (abs(y) == like(y, math.inf)), like(x, math.inf), length)
