"""Circular functions of f32, without branches or calls. They work in f64, and their coefficients are minimax fits."""

import cmath
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opgold.fast.scalar.exponential import ROUNDER
from opgold.fast.scalar.primitives import by_type, fma, from_bits, like, polynomial, rint, scalar, select, to_bits
from opgold.fast.scalar.shortcuts import with_shortcut

# 1/π in pieces of 29 bits, so that the product of each with an f32 is exact.
_PIECES = 0x145F306D, 0x19391054, 0x14FE13AB, 0x1D1F534D, 0x1B81B6C5, 0x05664F10, 0x1C820FF2
OVER_PI = tuple(math.ldexp(digits, -1 - 29 * place) for place, digits in enumerate(_PIECES, 1))
REST_OVER_PI = math.fsum(OVER_PI[1:])
# tan(r·π/2) / r for |r| ≤ 1/2, as the two halves of Lambert's continued fraction, in r².
TANGENT_RISE = tuple(c * (math.pi / 2) ** k for c, k in ((-1, 7), (378, 5), (-17325, 3), (135135, 1)))
TANGENT_RUN = tuple(c * (math.pi / 2) ** k for c, k in ((-28, 6), (3150, 4), (-62370, 2), (135135, 0)))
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
def is_moderate(x: Any) -> Any:
    """Whether two pieces of 1/π reduce the angle exactly enough."""
    return abs(x) < like(x, 2.0**22)


@scalar
def _reduced(x: Any, steps: float, phase: float) -> Any:
    """x·steps/π + phase, as the nearest whole number and the rest. That number is in the low bits of the first."""
    wide = np.float64(x)
    shifted = (fma(wide, steps / math.pi, phase) + ROUNDER) if phase else fma(wide, steps / math.pi, ROUNDER)
    whole = (shifted - ROUNDER) - phase
    return to_bits(shifted), fma(wide, steps * REST_OVER_PI, fma(wide, steps * OVER_PI[0], -whole))


@scalar
def _sine_past(half_turns: int, rest: float) -> Any:
    return from_bits(rest, to_bits(rest) ^ half_turns << 63) * polynomial(rest * rest, SINE)


@scalar
def moderate_sin(x: Any) -> Any:
    return like(x, _sine_past(*_reduced(x, 1.0, 0.0)))


@scalar
def moderate_cos(x: Any) -> Any:
    return like(x, _sine_past(*_reduced(x, 1.0, 0.5)))


@scalar
def moderate_tan(x: Any) -> Any:
    quarter_turns, rest = _reduced(x, 2.0, 0.0)
    rise, run = rest * polynomial(rest * rest, TANGENT_RISE), polynomial(rest * rest, TANGENT_RUN)
    is_odd = quarter_turns & 1 != 0
    return like(x, select(is_odd, -run, rise) / select(is_odd, rise, run))


def of_any_angle(name: str, moderate: Callable[..., Any], huge: Callable[..., Any]) -> Callable[..., Any]:
    """In every register type, given the two formulas for f32."""
    of_real, of_complex = getattr(math, name), getattr(cmath, name)
    general = by_type(name, float32=huge, float=scalar(lambda x: of_real(x)), complex=scalar(lambda x: of_complex(x)))
    return with_shortcut(general, ("f32",), is_moderate, moderate)


@scalar
def sine_of_half_turns(half_turns: float) -> Any:
    """sin(π·x) of a small f64, to ten digits."""
    shifted = half_turns + ROUNDER
    return _sine_past(to_bits(shifted), half_turns - (shifted - ROUNDER))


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
