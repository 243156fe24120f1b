"""Arithmetic in every register type. Integers wrap."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opgold.fast.scalar.elementary import quotient
from opgold.fast.scalar.primitives import by_type, by_width, exact_fma, fmod, like, rint, scalar, select, to_bits, trunc
from opgold.fast.scalar.shortcuts import with_shortcut


@scalar
def unchanged(x: Any) -> Any:
    return x


@scalar
def add(a: Any, b: Any) -> Any:
    return a + b


@scalar
def subtract(a: Any, b: Any) -> Any:
    return a - b


@scalar
def multiply(a: Any, b: Any) -> Any:
    return a * b


@scalar
def add_scaled(a: Any, b: Any, alpha: Any) -> Any:
    return a + alpha * b


@scalar
def subtract_scaled(a: Any, b: Any, alpha: Any) -> Any:
    return a - alpha * b


@scalar
def maximum(a: Any, b: Any) -> Any:
    return select((a > b) | (a != a), a, b)


@scalar
def minimum(a: Any, b: Any) -> Any:
    return select((a < b) | (a != a), a, b)


@scalar
def maximum_of_numbers(a: Any, b: Any) -> Any:
    return select((a > b) | (b != b), a, b)


@scalar
def minimum_of_numbers(a: Any, b: Any) -> Any:
    return select((a < b) | (b != b), a, b)


@scalar
def clamp(x: Any, low: Any, high: Any) -> Any:
    return minimum(maximum(x, like(x, low)), like(x, high))


@scalar
def negate(x: Any) -> Any:
    return like(x, -x)


@scalar
def square(x: Any) -> Any:
    return x * x


@scalar
def cube(x: Any) -> Any:
    """Of an f32, whose square is exact in f64."""
    wide = np.float64(x)
    return like(x, wide * wide * wide)


@scalar
def half_power(x: Any) -> Any:
    """Unlike a square root, it is +0 at −0 and +inf at −inf."""
    return select(x == like(x, -math.inf), -x, math.sqrt(x + like(x, 0)))


@scalar
def floor(x: Any) -> Any:
    whole = trunc(x)
    return select(whole > x, whole - like(x, 1), whole)


@scalar
def ceil(x: Any) -> Any:
    return -floor(-x)


@scalar
def round_to_even(x: Any) -> Any:
    return rint(x)


@scalar
def _floored(rest: Any, b: Any) -> Any:
    """From the remainder that has the dividend's sign, that with the divisor's."""
    return select((rest != 0) & ((rest < 0) != (b < 0)), rest + b, rest)


@scalar
def _has_small_quotient(a: Any, b: Any) -> Any:
    """Whether the divisor is finite, and a float holds each whole number up to the quotient."""
    return (abs(a) < abs(b) * like(a, by_width(a, 2.0**23, 2.0**52))) & (abs(b) < like(b, math.inf))


@scalar
def _small_division(a: Any, b: Any) -> Any:
    """The whole part of |a / b| and the remainder, both exact."""
    whole = trunc(abs(a) / abs(b))
    rest = exact_fma(-whole, abs(b), abs(a))
    rounded_up = rest < like(a, 0)
    return select(rounded_up, whole - like(a, 1), whole), select(rounded_up, rest + abs(b), rest)


@scalar
def _small_fmod(a: Any, b: Any) -> Any:
    return math.copysign(_small_division(a, b)[1], a)


@scalar
def _small_trunc(a: Any, b: Any) -> Any:
    return math.copysign(_small_division(a, b)[0], a * b)


@scalar
def _small_floor(a: Any, b: Any) -> Any:
    whole = _small_trunc(a, b)
    return select((_small_division(a, b)[1] != 0) & ((a < 0) != (b < 0)), whole - like(a, 1), whole)


@scalar
def _integer_remainder(a: Any, b: Any) -> Any:
    # The hardware traps on the most negative number over −1.
    return like(a, 0) if (b < 0) & (b == like(b, -1)) else a % b


@scalar
def _integer_fmod(a: Any, b: Any) -> Any:
    rest = _integer_remainder(a, b)
    return select((rest != 0) & ((a < 0) != (b < 0)), rest - b, rest)


@scalar
def _integer_floor(a: Any, b: Any) -> Any:
    return like(a, 0) - a if (b < 0) & (b == like(b, -1)) else a // b


@scalar
def _integer_trunc(a: Any, b: Any) -> Any:
    return _integer_floor(a, b) + like(a, ((a < 0) != (b < 0)) & (_integer_remainder(a, b) != 0))


@scalar
def _float_floor(a: Any, b: Any) -> Any:
    """Of a quotient that is huge, or whose divisor is 0 or not finite."""
    return trunc(a / b) - like(a, ((a < 0) != (b < 0)) & (abs(fmod(a, b)) > 0))


def _division(name: str, small: Callable[..., Any], large: Callable[..., Any], integer: Callable[..., Any]) -> Any:
    return with_shortcut(by_type(name, float=large, integer=integer), ("f32", "f64"), _has_small_quotient, small)


@scalar
def _float_key(x: Any) -> Any:
    bits = np.int64(to_bits(x + like(x, 0)))  # Adding 0 makes the two zeros one.
    return select(x != x, np.int64(2**63 - 1), select(bits < 0, bits ^ (2**63 - 1), bits))


divide = by_type("divide", float=scalar(lambda a, b: a / b), complex=quotient)
reciprocal = by_type(
    "reciprocal", float=scalar(lambda x: like(x, 1) / x), complex=scalar(lambda x: quotient(1 + 0j, x))
)
remainder = _division(
    "remainder",
    scalar(lambda a, b: _floored(_small_fmod(a, b), b)),
    scalar(lambda a, b: _floored(fmod(a, b), b)),
    _integer_remainder,
)
truncated_remainder = _division("fmod", _small_fmod, scalar(lambda a, b: fmod(a, b)), _integer_fmod)
floor_divide = _division("floor_divide", _small_floor, _float_floor, _integer_floor)
trunc_divide = _division("trunc_divide", _small_trunc, scalar(lambda a, b: trunc(a / b)), _integer_trunc)
squared_modulus = by_type(
    "squared_modulus", float=scalar(lambda x: x * x), complex=scalar(lambda x: complex(x.real**2 + x.imag**2, 0))
)
# The modulus of a complex number is real.
absolute = by_type(
    "absolute",
    float=scalar(lambda x: abs(x)),
    integer=scalar(lambda x: select(x < 0, like(x, 0) - x, x)),
    complex=scalar(lambda x: math.hypot(x.real, x.imag)),
)
conj = by_type("conj", complex=scalar(lambda x: complex(x.real, -x.imag)), float=unchanged, integer=unchanged)
# An i64 that sorts as the number does, with NaN above everything.
order_key = by_type("order_key", float=_float_key, uint64=scalar(lambda x: np.int64(x) ^ -(2**63)), integer=unchanged)
