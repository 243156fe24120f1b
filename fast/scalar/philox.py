"""Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): random bits as a function of a key and a counter."""

from typing import Any

import numpy as np

from opgold.fast.scalar.primitives import scalar

_LOW, _HALF = np.uint64(0xFFFF_FFFF), np.uint64(32)
_MULTIPLIERS = np.uint64(0xD251_1F53), np.uint64(0xCD9E_8D57)
_KEY_STEPS = np.uint64(0x9E37_79B9), np.uint64(0xBB67_AE85)


@scalar
def random_bits(key: Any, position: Any, attempt: Any) -> Any:
    """Two u64. The position and the attempt are the low and high halves of the counter."""
    a, b = np.uint64(position) & _LOW, np.uint64(position) >> _HALF
    c, d = np.uint64(attempt) & _LOW, np.uint64(attempt) >> _HALF
    first_key, second_key = key & _LOW, key >> _HALF
    for _ in range(10):
        first, second = a * _MULTIPLIERS[0], c * _MULTIPLIERS[1]
        a, b, c, d = second >> _HALF ^ b ^ first_key, second & _LOW, first >> _HALF ^ d ^ second_key, first & _LOW
        first_key, second_key = (first_key + _KEY_STEPS[0]) & _LOW, (second_key + _KEY_STEPS[1]) & _LOW
    return a | b << _HALF, c | d << _HALF


@scalar
def random_below(key: Any, position: Any, count: Any) -> Any:
    """A u64 below a count that is under 2^32: the whole part of its product with a fraction of 128 bits."""
    first, second = random_bits(key, position, 0)
    carried = np.uint64(0)
    for digit in (second & _LOW, second >> _HALF, first & _LOW, first >> _HALF):
        carried = digit * (count & _LOW) + carried >> _HALF
    return carried


@scalar
def _fraction(bits: Any) -> Any:
    return np.float64(bits >> np.uint64(11) | np.uint64(1)) * 2.0**-53


@scalar
def random_fractions(key: Any, position: Any, attempt: Any) -> Any:
    """Two f64, uniform and strictly between 0 and 1."""
    first, second = random_bits(key, position, attempt)
    return _fraction(first), _fraction(second)
