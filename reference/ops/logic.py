from collections.abc import Callable
from typing import Any

import numpy as np

from opgold.reference.arithmetic.ball import Ball
from opgold.reference.arithmetic.comparison import Truth, choose, equal, is_nan, less, less_equal
from opgold.reference.arithmetic.complex import Complex
from opgold.reference.arithmetic.functions import absolute
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.real import Real
from opgold.reference.operands import ball_of
from opgold.spec.dtypes import Array


def eq(x: Ball, other: Ball) -> Truth:
    return equal(x, other)


def ne(x: Ball, other: Ball) -> Truth:
    return ~equal(x, other)


def lt(x: Ball, other: Ball) -> Truth:
    return less(x, other)


def le(x: Ball, other: Ball) -> Truth:
    return less_equal(x, other)


def gt(x: Ball, other: Ball) -> Truth:
    return less(other, x)


def ge(x: Ball, other: Ball) -> Truth:
    return less_equal(other, x)


def _gap_and_size(x: Ball, other: Ball) -> tuple[Real, Real]:
    """|x − other| and |other|."""
    if not (isinstance(x, Integer) and isinstance(other, Integer)):
        return absolute((x - other).narrowed()), absolute(other)
    # The difference of any two 64-bit integers fits in a u64.
    high, low = (pick(x.value, other.value).astype(np.uint64) for pick in (np.maximum, np.minimum))
    gap, size = (absolute(ball_of(x.model, np.asarray(each), x.model.data)) for each in (high - low, other.value))
    return gap, size


def isclose(x: Ball, other: Ball, rtol: float, atol: float, equal_nan: bool) -> Truth:
    gap, size = _gap_and_size(x, other)
    tolerance = ((size * rtol).narrowed() + atol).narrowed()
    close = equal(x, other) | isfinite(x) & isfinite(other) & less_equal(gap, tolerance)
    return close | is_nan(x) & is_nan(other) if equal_nan else close


def allclose(x: Ball, other: Ball, rtol: float, atol: float, equal_nan: bool) -> Truth:
    return isclose(x, other, rtol, atol, equal_nan).move(np.all)


isnan = is_nan


def _is_infinity(x: Ball, infinity: float) -> Truth:
    return Truth.known(x.model, np.zeros(x.shape)) if isinstance(x, Integer) else equal(x, infinity)


def isposinf(x: Ball) -> Truth:
    return _is_infinity(x, np.inf)


def isneginf(x: Ball) -> Truth:
    return _is_infinity(x, -np.inf)


def isinf(x: Ball) -> Truth:
    return isinf(x.real) | isinf(x.imag) if isinstance(x, Complex) else isposinf(x) | isneginf(x)


def isfinite(x: Ball) -> Truth:
    return ~(isinf(x) | is_nan(x))


def logical_not(x: Ball) -> Truth:
    return ~x if isinstance(x, Truth) else equal(x, 0)


def logical_and(x: Ball, other: Ball) -> Truth:
    return ~logical_not(x) & ~logical_not(other)


def logical_or(x: Ball, other: Ball) -> Truth:
    return ~logical_not(x) | ~logical_not(other)


def logical_xor(x: Ball, other: Ball) -> Truth:
    return equal(x, 0) ^ equal(other, 0)


def where(x: Integer | Truth, input: Ball, other: Ball) -> Ball:
    return choose(x if isinstance(x, Truth) else Truth.known(x.model, x.value), input, other)


def _on_bits(function: Callable[[Array, Array], Any]) -> Callable[[Integer, Integer], Integer]:
    return lambda x, other: x.constant(function(x.value, other.value))


bitwise_and, bitwise_or, bitwise_xor = map(_on_bits, (np.bitwise_and, np.bitwise_or, np.bitwise_xor))
# NumPy defines a count that is negative or too large: it shifts every bit out.
bitwise_left_shift, bitwise_right_shift = map(_on_bits, (np.left_shift, np.right_shift))


def bitwise_not(x: Integer) -> Integer:
    return x.constant(np.invert(x.value))
