"""Round a quotient to the codes of an integer or narrow float type. Where a kernel's may fall on either side of a tie,
both neighbours are right."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from opgold.reference.arithmetic.ball import Ball
from opgold.reference.arithmetic.interval import INFINITIES, NAN, NEG_INF, POS_INF, UNJUDGED, Interval, flag
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rounding import nearest
from opgold.reference.arithmetic.to_integer import round_to_even
from opgold.spec.dtypes import Array, DType, Shape


def code_range(dtype: DType) -> tuple[float, float]:
    return (-dtype.largest, dtype.largest) if dtype.inexact else dtype.bounds


@dataclass(eq=False)
class Codes(Ball):
    """Values of a code type, as float64. A kernel may give any from `low` to `high`."""

    model: Model
    value: Array
    low: Array
    high: Array

    @property
    def shape(self) -> Shape:
        return self.value.shape

    @classmethod
    def merge(cls, move: Callable[..., Array], balls: Sequence[Codes]) -> Codes:
        return cls(balls[0].model, *(move(*(getattr(ball, end) for ball in balls)) for end in ("value", "low", "high")))

    def unknown(self, dtype: DType) -> Array:
        least, most = code_range(dtype)
        return (self.low == least) & (self.high == most)

    def interval(self, dtype: DType) -> Interval:
        unknown = self.unknown(dtype)
        flags = flag(unknown, UNJUDGED) | flag(np.isnan(self.value) | unknown & dtype.inexact, NAN)
        value, low, high = (np.asarray(end).astype(dtype.compute) for end in (self.value, self.low, self.high))
        return Interval(value, low, high, np.asarray(flags, np.uint8))


def is_power_of_two(x: Real) -> Array:
    return (np.abs(np.frexp(x.near)[0]) == 0.5) & (x.radius == 0)


def quotient(x: Real, scale: Real, narrow: bool = False) -> Real:
    """A kernel may multiply by the reciprocal, so only a power of two, or a correctly rounded division, keeps a tie."""
    steps = x / scale
    exact = is_power_of_two(scale) & (x.radius == 0)
    if narrow:
        steps = steps.narrowed()
    exact = exact | steps.sharp & (nearest(steps.near, x.model.compute) == steps.near)
    return steps.replaced(radius=np.where(exact & (steps.radius < np.inf), 0, steps.radius))


def to_codes(steps: Real, zero_point: Array | float, dtype: DType) -> Codes:
    """Round to nearest with ties to even, move by the zero point, and saturate."""
    model, (least, most) = steps.model, code_range(dtype)
    if dtype.inexact and np.any(zero_point):
        steps = steps + Real.of(model, np.asarray(zero_point, np.float64))
    ends = [np.asarray(steps.near + sign * steps.radius) for sign in (-1, 1)]
    if dtype.inexact:
        value, low, high = model.numbers.round(steps.value, dtype), *(nearest(end, dtype) for end in ends)
    else:
        value, low, high = (whole + zero_point for whole in (round_to_even(steps).near, *map(np.rint, ends)))
    unknown = steps.lost(INFINITIES) | (steps.flags & NAN != 0)
    if not dtype.has_nan:
        unknown, value = unknown | np.isnan(value), np.where(np.isnan(value), 0, value)
    low = np.where(unknown | (steps.flags & NEG_INF != 0), least, np.minimum(low, value))
    high = np.where(unknown | (steps.flags & POS_INF != 0), most, np.maximum(high, value))
    return Codes(model, *(np.asarray(np.clip(end, least, most)) for end in (value, low, high)))
