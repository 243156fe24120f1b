"""Round once, to nearest with ties to even. Most libraries reach f16 and bf16 through f32, and so round twice."""

import numpy as np

from opgold.spec.dtypes import F32, F64, Array, DType


def spacing(x: Array, dtype: DType) -> Array:
    """One ULP of `dtype` at each float64 value."""
    binade = (np.asarray(x).view(np.int64) & 0x7FF0_0000_0000_0000).view(np.float64)
    return np.maximum(binade * (2 * dtype.unit), dtype.smallest)


def nearest(x: Array, dtype: DType) -> Array:
    """The nearest values of a float type, as float64. Past its largest value lies infinity, in every type."""
    if dtype is F64:
        return x
    if dtype is F32:
        return x.astype(np.float32).astype(np.float64)
    size = np.abs(x)
    in_range = size.max(initial=0) <= dtype.largest
    # Adding a number whose float64 ULP is the wanted one makes the hardware round.
    magic = spacing(size if in_range else np.minimum(size, dtype.largest), dtype) * 2.0**52
    rounded = (size + magic) - magic
    return np.copysign(rounded if in_range else np.where(rounded > dtype.largest, np.inf, rounded), x)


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
