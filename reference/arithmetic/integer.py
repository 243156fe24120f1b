"""Balls of integers and bools. They have no radius: arithmetic is exact, and wraps."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opgold.reference.arithmetic.ball import Ball
from opgold.reference.arithmetic.enclosure import NO_FLAGS
from opgold.reference.arithmetic.grouping import Grouping
from opgold.reference.arithmetic.interval import Interval
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rounding import nearest_to_integers
from opgold.spec.dtypes import F64, Array, DType, Shape


@dataclass(eq=False)
class Integer(Ball):
    model: Model
    value: Array

    def constant(self, value: Any) -> Integer:
        return value if isinstance(value, Integer) else Integer(self.model, np.asarray(value, self.value.dtype))

    @property
    def shape(self) -> Shape:
        return self.value.shape

    def is_one(self) -> bool:
        return self.shape == () and bool(self.value == 1)

    @classmethod
    def merge(cls, move: Callable[..., Array], balls: Sequence[Integer]) -> Integer:
        return balls[0].constant(move(*(ball.value for ball in balls)))

    def __neg__(self) -> Integer:
        return self.constant(np.negative(self.value))

    def __add__(self, other: Any) -> Integer:
        return self.constant(np.add(self.value, self.constant(other).value))

    def __mul__(self, other: Any) -> Integer:
        return self.constant(np.multiply(self.value, self.constant(other).value))

    def dot(self, other: Integer, **_: bool) -> Integer:
        a, b = self.value, other.value
        if a.dtype == bool or _largest(a) * _largest(b) * a.shape[-1] > 2**F64.precision:
            return self.constant(a @ b)
        # float64 holds every partial sum, and NumPy multiplies floats a hundred times faster.
        return self.constant(np.asarray(a.astype(np.float64) @ b.astype(np.float64)).astype(np.int64).astype(a.dtype))

    def carried_through(self, _: int, /) -> Integer:
        return self

    def total(self, grouping: Grouping, **_: bool) -> Integer:
        """Exact, however it is accumulated."""
        return self.constant(grouping.add(self.value))

    def interval(self, dtype: DType) -> Interval:
        if dtype.inexact:
            return Real.of(self.model, np.asarray(nearest_to_integers(self.value, dtype.real))).interval(dtype)
        value = wrapped(self.value, dtype)
        return Interval(value, value, value, NO_FLAGS)


def _largest(integers: Array) -> int:
    return max(int(integers.max(initial=0)), -int(integers.min(initial=0)))


def wrapped(integers: Array, dtype: DType) -> Array:
    """ml_dtypes has no conversion between its two 4-bit types."""
    return (integers.astype(np.int8) if integers.dtype.kind == "V" else integers).astype(dtype)
