"""What a cache of keys or values holds, which may be in 8 bits."""

from typing import cast

import numpy as np

from opgold.reference.arithmetic.ball import Ball
from opgold.reference.arithmetic.comparison import ends
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rounding import nearest
from opgold.spec.dtypes import Array, DType


def as_numbers(cache: Ball) -> Real:
    return Real.of(cache.model, cache.value.astype(np.float64)) if isinstance(cache, Integer) else cast(Real, cache)


def for_cache(x: Real, scale: Real | None, dtype: DType) -> Real:
    """An 8-bit cache rounds to the nearest, and saturates."""
    x = x if scale is None else x.narrowed() / scale
    if dtype.dtype.itemsize > 1:
        return x

    def rounded(values: Array) -> Array:
        if dtype.inexact:
            return nearest(np.clip(values, -dtype.largest, dtype.largest), dtype)
        return np.rint(np.clip(np.nan_to_num(values), *dtype.bounds))

    value, (low, high) = rounded(x.near), map(rounded, ends(x if x.untouched else x.narrowed()))
    stored = Real(x.model, x.model.numbers.lift(value), np.fmax(np.fmax(value - low, high - value), 0))
    return stored.unjudged_where(np.broadcast_to(x.lost() | np.isnan(x.near) & (not dtype.inexact), x.shape))
