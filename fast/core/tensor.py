"""A strided view of memory on a device."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from math import prod
from operator import mul
from typing import Any, NamedTuple

from opgold.spec.dtypes import COMPLEX128, DTYPES, DType, Shape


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

    def as_words(self) -> Tensor:
        """Moving needs only the width, so dtypes share their kernels."""
        return self._replace(dtype=DTYPES.get(f"u{8 * self.itemsize}", COMPLEX128))

    def restrided(self, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Tensor:
        address = self.address + offset * self.itemsize if offset else self.address
        return Tensor(self.owner, address, self.dtype, tuple(shape), tuple(strides))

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

    def middle(self, shape: Shape) -> Tensor:
        margins = ((whole - part) // 2 for whole, part in zip(self.shape, shape, strict=True))
        return self.restrided(shape, self.strides, sum(map(mul, margins, self.strides)))

    def sliced(self, axis: int, start: int | None = None, stop: int | None = None, step: int = 1) -> Tensor:
        """As Python slices, also backwards."""
        shape, strides = list(self.shape), list(self.strides)
        kept = range(shape[axis])[start:stop:step]
        shape[axis], strides[axis] = len(kept), strides[axis] * (step if len(kept) > 1 else 1)
        return self.restrided(shape, strides, kept[0] * self.strides[axis] if kept else 0)

    def flip(self, *axes: int) -> Tensor:
        return self.sliced(axes[0], step=-1).flip(*axes[1:]) if axes else self

    def select(self, axis: int, position: int) -> Tensor:
        shape, strides = list(self.shape), list(self.strides)
        offset = range(shape.pop(axis))[position] * strides.pop(axis)
        return self.restrided(shape, strides, offset)

    def unsqueeze(self, axis: int) -> Tensor:
        axis %= self.ndim + 1
        return self.restrided(
            (*self.shape[:axis], 1, *self.shape[axis:]), (*self.strides[:axis], 1, *self.strides[axis:])
        )

    def moveaxis(self, source: int, destination: int) -> Tensor:
        order = list(range(self.ndim))
        if order:
            order.insert(destination % self.ndim, order.pop(source))
        return self.permute(order)

    def diagonal(self, offset: int, first: int, second: int) -> Tensor:
        """The two axes go, and the diagonal comes last."""
        corner = self.sliced(first, max(-offset, 0)).sliced(second, max(offset, 0))
        others = [axis for axis in range(self.ndim) if axis not in (first % self.ndim, second % self.ndim)]
        shape = [self.shape[axis] for axis in others] + [min(corner.shape[first], corner.shape[second])]
        strides = [self.strides[axis] for axis in others] + [self.strides[first] + self.strides[second]]
        return corner.restrided(shape, strides)

    def windows(self, axis: int, size: int, step: int = 1, dilation: int = 1) -> Tensor:
        """The axis counts the windows that fit, and a new last one runs along each."""
        starts = self.narrow(axis, 0, max(self.shape[axis] - (size - 1) * dilation, 0)).sliced(axis, step=step)
        return starts.restrided((*starts.shape, size), (*starts.strides, self.strides[axis] * dilation))

    def broadcast_to(self, shape: Shape) -> Tensor:
        if shape == self.shape and 1 not in shape:
            return self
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
    if all_strides.count(dense_strides(shape)) == len(all_strides):
        return [prod(shape)], [[1] for _ in all_strides]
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
