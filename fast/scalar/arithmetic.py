"""Arithmetic in every register type. Integers wrap."""

import math
from typing import Any

import numpy as np

from opgold.fast.scalar.elementary import quotient
from opgold.fast.scalar.primitives import by_type, fmod, like, rint, scalar, select, to_bits, trunc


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
def _fmod_32(a: Any, b: Any) -> Any:
    size, divisor = np.float64(abs(a)), np.float64(abs(b))
    if not size < divisor * 2.0**28 < math.inf:
        return fmod(a, b)
    # The whole part of a quotient this small is right in f64, and its product with the divisor is exact.
    return math.copysign(like(a, size - trunc(size / divisor) * divisor), a)


float_fmod = by_type("float_fmod", float32=_fmod_32, float=scalar(lambda a, b: fmod(a, b)))


@scalar
def _float_remainder(a: Any, b: Any) -> Any:
    rest = float_fmod(a, b)
    crosses = (rest < 0) != (b < 0)
    if (rest == 0) | (abs(b) == math.inf):
        return select((rest != 0) & crosses, rest + b, rest)
    return rest + b * like(a, crosses)  # A choice would become a branch, which signs at random defeat.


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
def _float_trunc(a: Any, b: Any) -> Any:
    q = a / b
    whole = trunc(q)
    # A quotient just under a whole number rounds up to it, and then leaves a remainder near the divisor.
    rounded_up = whole == q and abs(q) < 2**22 and abs(fmod(a, b)) > abs(b) * like(a, 0.5)
    return math.copysign(abs(whole) - like(a, rounded_up), q)


@scalar
def _float_floor(a: Any, b: Any) -> Any:
    inexact = ((a < 0) != (b < 0)) & (abs(float_fmod(a, b)) > 0)
    return _float_trunc(a, b) - like(a, inexact)


@scalar
def _float_key(x: Any) -> Any:
    bits = np.int64(to_bits(x + like(x, 0)))  # Adding 0 makes the two zeros one.
    return select(x != x, np.int64(2**63 - 1), select(bits < 0, bits ^ (2**63 - 1), bits))


divide = by_type("divide", float=scalar(lambda a, b: a / b), complex=quotient)
reciprocal = by_type(
    "reciprocal", float=scalar(lambda x: like(x, 1) / x), complex=scalar(lambda x: quotient(1 + 0j, x))
)
remainder = by_type("remainder", float=_float_remainder, integer=_integer_remainder)
truncated_remainder = by_type("fmod", float=scalar(lambda a, b: float_fmod(a, b)), integer=_integer_fmod)
floor_divide = by_type("floor_divide", float=_float_floor, integer=_integer_floor)
trunc_divide = by_type("trunc_divide", float=_float_trunc, integer=_integer_trunc)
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
