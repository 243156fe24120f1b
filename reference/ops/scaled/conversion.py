"""Convert to a float of at most 8 bits, with no choice in what an overflow gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from opgold.reference.arithmetic.ball import Ball
from opgold.reference.arithmetic.interval import NAN, UNJUDGED, Interval, flag
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rounding import nearest
from opgold.reference.ops.scaled.blocks import power_above, power_below
from opgold.spec.dtypes import F8E8M0, Array, DType, Shape


@dataclass(eq=False)
class _Converted(Ball):
    model: Model
    outcomes: Interval

    @property
    def shape(self) -> Shape:
        return self.outcomes.value.shape

    @classmethod
    def merge(cls, move: Callable[..., Array], balls: Sequence["_Converted"]) -> "_Converted":
        return cls(balls[0].model, Interval(*map(move, *(ball.outcomes for ball in balls))))

    def interval(self, _: DType, /) -> Interval:
        return self.outcomes


def _rounded(x: Array, target: DType, round_mode: str) -> Array:
    """Past the largest value there is no end, and under the least of f8e8m0 lies 0."""
    if target is not F8E8M0:
        return nearest(x, target)
    rounded = power_above(x) if round_mode == "up" else power_below(x) if round_mode == "down" else nearest(x, target)
    return np.where(x < target.smallest, 0, rounded)


def converted(x: Real, target: DType, saturates: bool, round_mode: str) -> Ball:
    is_unsigned = target is F8E8M0
    near, least = (x.size, target.smallest) if is_unsigned else (x.near, -target.largest)
    radius = x.radius if is_unsigned else np.where(x.sharp & x.untouched, 0, x.radius)
    value, low, high = (_rounded(np.asarray(end), target, round_mode) for end in (near, near - radius, near + radius))
    may_be_nan = np.isnan(value) | (x.near < 0) & is_unsigned
    if saturates:
        value, low, high = (np.clip(end, least, target.largest) for end in (value, low, high))
    elif not target.has_infinity:
        may_be_nan = may_be_nan | (low < least) | (high > target.largest)
        value = np.where((value < least) | (value > target.largest), np.nan, value)
        is_outside = (high < least) | (low > target.largest)
        low, high = (np.where(is_outside, np.nan, np.clip(end, least, target.largest)) for end in (low, high))
    unknown = x.lost() | (x.flags != 0) | np.isnan(value) & (not target.has_nan)
    value = value if target.has_nan else np.nan_to_num(value)
    ends = value, np.where(unknown, least, low), np.where(unknown, target.largest, high)
    flags = flag(unknown, UNJUDGED) | flag((unknown | may_be_nan) & target.has_nan, NAN)
    value, low, high = (np.asarray(end, np.float32) for end in ends)
    return _Converted(x.model, Interval(value, low, high, np.asarray(flags, np.uint8)))
