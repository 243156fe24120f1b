"""A strided view of memory on a device."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from typing import Any, NamedTuple

from opgold.spec.dtypes import DType, Shape


@lru_cache(1024)
def dense_strides(shape: Shape) -> Shape:
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))


class Tensor(NamedTuple):
    owner: Any  # Whatever keeps the memory alive.
    address: int  # Of the first element.
    dtype: DType
    shape: Shape
    strides: Shape  # In elements.

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.dtype.itemsize

    @property
    def is_contiguous(self) -> bool:
        dense = dense_strides(self.shape)
        if self.strides == dense or not self.size:
            return True
        return all(n == 1 or own == plain for n, own, plain in zip(self.shape, self.strides, dense, strict=True))

    def restrided(self, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Tensor:
        return Tensor(self.owner, self.address + offset * self.itemsize, self.dtype, tuple(shape), tuple(strides))

    def permute(self, order: Sequence[int]) -> Tensor:
        return self.restrided([self.shape[axis] for axis in order], [self.strides[axis] for axis in order])

    def swapaxes(self, first: int, second: int) -> Tensor:
        order = list(range(self.ndim))
        if order:
            order[first], order[second] = order[second], order[first]
        return self.permute(order)

    def narrow(self, axis: int, start: int, length: int) -> Tensor:
        shape = list(self.shape)
        shape[axis] = length
        return self.restrided(shape, self.strides, start * self.strides[axis])

    def broadcast_to(self, shape: Shape) -> Tensor:
        own = [0 if n == 1 else stride for n, stride in zip(self.shape, self.strides, strict=True)]
        return self.restrided(shape, [0] * (len(shape) - self.ndim) + own)

    def view(self, shape: Sequence[int]) -> Tensor | None:
        """The same elements in another shape, if that needs no copy."""
        if self.is_contiguous:
            return self.restrided(shape, dense_strides(tuple(shape)))
        runs, (run_strides,) = collapse(self.shape, [self.strides])
        strides, left, step = [], 1, 1
        for n in reversed(shape):
            if left == 1 and n > 1:
                left, step = runs.pop(), run_strides.pop()
            if left % n:
                return None
            strides.append(step)
            left, step = left // n, step * n
        return self.restrided(shape, strides[::-1])


def collapse(shape: Shape, all_strides: Sequence[Shape]) -> tuple[list[int], list[list[int]]]:
    """Merge the neighbouring axes that every tensor walks as one. At least one axis remains."""
    extents: list[int] = []
    merged: list[list[int]] = [[] for _ in all_strides]
    for axis, n in enumerate(shape):
        if n == 1:
            continue
        pairs = list(zip(merged, all_strides, strict=True))
        if extents and all(own[-1] == strides[axis] * n for own, strides in pairs):
            n *= extents.pop()
            for own in merged:
                own.pop()
        extents.append(n)
        for own, strides in pairs:
            own.append(strides[axis])
    return (extents, merged) if extents else ([1], [[1] for _ in all_strides])
