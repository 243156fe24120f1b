"""How an H100's tensor cores add up products of 16-bit numbers. The simulator computes with it."""

import numpy as np

from opgold.spec.dtypes import F32, Array, DType

FRACTION_BITS = 25
_NO_EXPONENT = -1000


def _exponents(x: Array, dtype: DType) -> Array:
    """As they are stored, so a subnormal has that of the smallest normal number."""
    return np.where(x == 0, _NO_EXPONENT, np.frexp(np.maximum(np.abs(x), dtype.smallest_normal))[1] - 1)


def _truncated(x: Array, last_place: Array) -> Array:
    return np.ldexp(np.trunc(np.ldexp(x, -last_place)), last_place)


@np.errstate(all="ignore")
def multiply_add(left: Array, right: Array, sums: Array, dtype: DType) -> Array:
    """sums + left · rightᵀ for one instruction, whose operands are [lines, 16].

    The exact products and the sum so far are aligned to the largest exponent among them, and lose their low bits. Their
    total is then truncated to f32.
    """
    a, b, c = left.astype(np.float64)[:, None], right.astype(np.float64)[None], sums.astype(np.float64)[..., None]
    terms = np.concatenate([a * b, c], -1)
    largest = np.maximum((_exponents(a, dtype) + _exponents(b, dtype)).max(-1, keepdims=True), _exponents(c, F32))
    total = _truncated(terms, largest - FRACTION_BITS).sum(-1)
    return _truncated(total, _exponents(total, F32) - (F32.precision - 1)).astype(np.float32)
