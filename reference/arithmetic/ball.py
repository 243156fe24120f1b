"""The array type that reference ops are written over: every element is a value with an error radius."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import Any, Self, TypeVar, cast

import numpy as np

from opgold.reference.arithmetic.arrays import select
from opgold.reference.arithmetic.grouping import AlongAxes, Grouping
from opgold.reference.arithmetic.interval import Interval
from opgold.spec.dtypes import Array, DType, Shape

Axes = int | tuple[int, ...]
B = TypeVar("B", bound="Ball")


class Ball:
    """What `Real`, `Complex` and `Integer` share. A Python number as an operand is a constant of the formula."""

    __array_ufunc__ = None  # NumPy would otherwise take a ball for one opaque element.

    @property
    def shape(self) -> Shape:
        raise NotImplementedError

    @classmethod
    def merge(cls, move: Callable[..., Array], balls: Sequence[Self]) -> Self:
        """Apply a function that only moves or picks elements, given one array for each ball."""
        raise NotImplementedError

    def interval(self, dtype: DType) -> Interval:
        """What a kernel may return for this ball, once it has rounded to `dtype`."""
        raise NotImplementedError

    def total(self, grouping: Grouping, *, running: bool = False, in_data_type: bool = False) -> Self:
        """Add up groups of elements, in any order.

        A `running` total may be kept as a mean, as Welford's method does, so it is never exact. One `in_data_type`
        may accumulate in the output buffer, as atomic additions do.
        """
        raise NotImplementedError

    def dot(self, other: Self, *, running: bool = False) -> Self:
        """The product of stacks of matrices. A `running` one may be added onto something else, so it is never exact."""
        raise NotImplementedError

    def carried_through(self, additions: int, /) -> Self:
        """A kernel may start its accumulator from this term, and round it again at each addition."""
        raise NotImplementedError

    def narrowed(self) -> Self:
        """A kernel on 16-bit data may round this intermediate to the data's type."""
        return self

    def __add__(self, other: Any) -> Self:
        raise NotImplementedError

    def __mul__(self, other: Any) -> Self:
        raise NotImplementedError

    def __truediv__(self, other: Any) -> Self:
        raise NotImplementedError

    def __neg__(self) -> Self:
        raise NotImplementedError

    def __sub__(self, other: Any) -> Self:
        return self + -other

    def __matmul__(self, other: Self) -> Self:
        return self.dot(other)

    def __radd__(self, other: Any) -> Self:
        return self + other

    def __rsub__(self, other: Any) -> Self:
        return -self + other

    def __rmul__(self, other: Any) -> Self:
        return self * other

    def constant(self, number: Any) -> Self:
        """A Python number as a ball of this kind. A ball stays as it is."""
        raise NotImplementedError

    def is_one(self) -> bool:
        raise NotImplementedError

    def squared_modulus(self) -> Ball:
        return self * self

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def move(self, move: Callable[[Array], Array]) -> Self:
        """Apply a NumPy function that only moves or picks elements."""
        return self.merge(move, [self])

    def __getitem__(self, index: Any) -> Self:
        return self.move(lambda a: a[index])

    def reshape(self, shape: Sequence[int]) -> Self:
        return self.move(lambda a: a.reshape(shape))

    def swapaxes(self, first: int, second: int) -> Self:
        return self.move(lambda a: a.swapaxes(first, second)) if self.shape else self

    def squeezed(self, dims: Axes, keepdim: bool) -> Self:
        """Drop the axes that a reduction kept, unless they are wanted."""
        return self if keepdim else self.move(lambda a: a.squeeze(self.axes(dims)))

    def axes(self, dims: Axes) -> Shape:
        """As a tuple. A rank-0 tensor accepts the axis 0, but has none."""
        return (dims if isinstance(dims, tuple) else (dims,))[: self.ndim]

    def count(self, dims: Axes) -> int:
        return prod(self.shape[axis] for axis in self.axes(dims))

    def sum(self, dims: Axes, keepdim: bool = False, *, running: bool = False) -> Self:
        return self.total(AlongAxes(self.axes(dims), keepdim, self.count(dims)), running=running)

    def mean(self, dims: Axes, keepdim: bool = False, *, running: bool = False) -> Self:
        total, count = self.sum(dims, keepdim, running=running), self.count(dims)
        return total if count == 1 else total / count


def concatenate(balls: Sequence[B], axis: int) -> B:
    return balls[0].merge(lambda *arrays: np.concatenate(arrays, axis) if len(arrays) > 1 else arrays[0], balls)


def where(mask: Array, chosen: B | float, otherwise: B | float) -> B:
    """One of the two may be a Python number."""
    ball = cast(B, chosen if isinstance(chosen, Ball) else otherwise)
    pick: Callable[..., Any] = partial(select, np.asarray(mask, bool))
    return ball.merge(pick, [ball.constant(chosen), ball.constant(otherwise)])
