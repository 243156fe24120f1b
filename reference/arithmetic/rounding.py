"""Round once, to nearest with ties to even. Most libraries reach f16 and bf16 through f32, and so round twice."""

from math import frexp

import numpy as np

from opgold.reference.arithmetic.arrays import at_least, greatest
from opgold.spec.dtypes import F32, F64, Array, DType

EXPONENT, _SIGN = np.array(0x7FF0_0000_0000_0000), np.array(-(2**63))


def _binade(x: Array) -> Array:
    """The power of two that is at or below each magnitude. It is 0 for a subnormal, and infinite for NaN."""
    return (np.asarray(x).view(np.int64) & EXPONENT).view(np.float64)


def spacing(x: Array, dtype: DType) -> Array:
    """One ULP of `dtype` at each float64 value."""
    return at_least(_binade(x) * (2 * dtype.unit), dtype.smallest)


def nearest(x: Array, dtype: DType) -> Array:
    """The nearest values of a float type, as float64. Past its largest value lies infinity, in every type."""
    if dtype is F64:
        return x
    if dtype is F32:
        return x.astype(np.float32).astype(np.float64)
    if not x.ndim:
        return nearest(x.reshape(1), dtype).reshape(())
    binade, top = _binade(x), 2.0 ** (frexp(dtype.largest)[1] - 1)
    # Adding a number whose float64 ULP is the wanted one makes the hardware round.
    magic = binade.clip(dtype.smallest / (2 * dtype.unit), top)
    magic *= 3 * 2.0**52 * dtype.unit
    rounded = x + magic
    rounded -= magic
    if greatest(binade) >= top:
        np.copyto(rounded, np.inf, where=np.abs(rounded) > dtype.largest)
    bits = rounded.view(np.int64)
    bits |= x.view(np.int64) & _SIGN
    return rounded


def to_odd(near: Array, missing: Array) -> Array:
    """Move an inexact float64 to its odd neighbour, on the side of the missing part.

    Rounding that to a narrower type gives what rounding the exact number would.
    """
    even = (np.asarray(near).view(np.int64) & 1) == 0
    return np.where(even & (missing != 0), np.nextafter(near, np.copysign(np.inf, missing)), near)


def nearest_to_integers(x: Array, dtype: DType) -> Array:
    """As `nearest`, for integers that float64 may not hold."""
    if x.dtype.itemsize < 8:
        return nearest(x.astype(np.float64), dtype)
    high, low = (x >> 32).astype(np.float64) * 2.0**32, (x & 0xFFFF_FFFF).astype(np.float64)
    near = high + low
    return near if dtype is F64 else nearest(to_odd(near, (high - near) + low), dtype)
