"""Predicates, and operations on bits."""

import math
from typing import Any

import numpy as np

from opgold.fast.scalar.arithmetic import absolute, maximum, minimum
from opgold.fast.scalar.primitives import by_type, like, scalar, select

equal = scalar(lambda a, b: a == b)
unequal = scalar(lambda a, b: a != b)
less = scalar(lambda a, b: a < b)
less_equal = scalar(lambda a, b: a <= b)
greater = scalar(lambda a, b: a > b)
greater_equal = scalar(lambda a, b: a >= b)

is_zero = scalar(lambda x: x == like(x, 0))
both = scalar(lambda a, b: (a != like(a, 0)) & (b != like(b, 0)))
either = scalar(lambda a, b: (a != like(a, 0)) | (b != like(b, 0)))
just_one = scalar(lambda a, b: is_zero(a) != is_zero(b))
pick = scalar(lambda condition, a, b: select(condition != 0, a, b))

bits_and = scalar(lambda a, b: a & b)
bits_or = scalar(lambda a, b: a | b)
bits_xor = scalar(lambda a, b: a ^ b)
bits_not = scalar(lambda x: ~x)


@scalar
def _infinite(x: Any) -> Any:
    return abs(x) == like(x, math.inf)


is_nan = scalar(lambda x: x != x)
is_infinite = by_type(
    "is_infinite",
    float=_infinite,
    complex=scalar(lambda z: _infinite(z.real) | _infinite(z.imag)),
    integer=scalar(lambda _: False),
)
is_finite = scalar(lambda x: not (is_infinite(x) | is_nan(x)))


@scalar
def shifted_left(x: Any, count: Any) -> Any:
    """Storing in a narrower type drops the rest. A negative count is huge without its sign."""
    return select(np.uint64(count) < np.uint64(64), like(x, x << (count & like(x, 63))), 0)


@scalar
def shifted_right(x: Any, count: Any) -> Any:
    return select(np.uint64(count) < np.uint64(64), like(x, x >> (count & like(x, 63))), select(x < 0, like(x, -1), 0))


@scalar
def _inexact_gap(a: Any, b: Any) -> Any:
    return absolute(a - b), absolute(b)


@scalar
def _integer_gap(a: Any, b: Any) -> Any:
    return np.float64(np.uint64(maximum(a, b)) - np.uint64(minimum(a, b))), abs(np.float64(b))


_gap_and_size = by_type("gap_and_size", integer=_integer_gap, float=_inexact_gap, complex=_inexact_gap)


@scalar
def close(a: Any, b: Any, rtol: Any, atol: Any, equal_nan: int) -> Any:
    gap, size = _gap_and_size(a, b)
    within = is_finite(a) & is_finite(b) & (gap <= atol + rtol * size)
    return (a == b) | within | (equal_nan != 0) & is_nan(a) & is_nan(b)
