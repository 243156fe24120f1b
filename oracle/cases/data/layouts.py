"""Ways to lay a tensor out in memory. The gaps hold poison, so reading one shows."""

from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from opgold.spec.dtypes import Array, DType, Shape, dtype_of

CONTIGUOUS = "contiguous"
# Plans cross these with everything else.
LAYOUTS = ("transposed", "strided", "offset", "padded", "broadcast", "channels_last", "reversed_axes", "scrambled")
ROWS_SWAPPED = "rows_swapped"  # Dense and out of order, with a last stride of 1: [B, S, H, D] seen as [B, H, S, D].
NAMED_LAYOUTS = (CONTIGUOUS, *LAYOUTS, ROWS_SWAPPED)
# For an operand of an in-place op: ways to be a view of the tensor that is written.
OVERLAPS = ("same_view", "overlap_behind", "overlap_transposed")


class View(NamedTuple):
    """A tensor within a buffer. Strides and offset count elements."""

    buffer: bytes
    dtype: DType
    shape: Shape
    strides: Shape
    offset: int

    def over(self, memory: bytes | Array) -> Array:
        """This view of its own buffer, or of a copy."""
        size = self.dtype.dtype.itemsize
        strides = tuple(stride * size for stride in self.strides)
        return np.ndarray(self.shape, self.dtype, memory, self.offset * size, strides)


def _strides(layout: str, shape: Shape) -> Shape:
    order = list(range(len(shape)))  # From the slowest axis to the fastest.
    if layout == "transposed":
        order[-2:] = order[-2:][::-1]
    elif layout == ROWS_SWAPPED:
        order[-3:-1] = order[-3:-1][::-1]
    elif layout == "channels_last":
        order = order[:1] + order[2:] + order[1:2]
    elif layout in ("reversed_axes", "scrambled"):
        order.reverse()
    repeated = next((axis for axis in order if shape[axis] > 1), None) if layout == "broadcast" else None
    strides, step = [0] * len(shape), 2 if layout in ("strided", "scrambled") else 1
    for axis in reversed(order):
        if axis != repeated:
            strides[axis] = step
            step *= max(shape[axis], 1) + (3 if layout == "padded" else 0)
    return tuple(strides)


def layout_like(shape: Shape, strides: Shape) -> str:
    """The layout that has these strides, or else the plain one."""

    def fits(layout: str) -> bool:
        return all(n < 2 or a == b for n, a, b in zip(shape, strides, _strides(layout, shape), strict=True))

    return next(filter(fits, NAMED_LAYOUTS), CONTIGUOUS)


def changes_anything(layout: str, shape: Shape) -> bool:
    """That depends only on which axes are empty, and which are longer than 1."""
    return _changes_strides(layout, tuple([n if n < 2 else 2 for n in shape]))


@lru_cache(4096)
def _changes_strides(layout: str, shape: Shape) -> bool:
    pairs = zip(shape, _strides(layout, shape), _strides(CONTIGUOUS, shape), strict=True)
    return prod(shape) > 0 and (layout == "offset" or any(n > 1 and own != plain for n, own, plain in pairs))


def stored_shape(layout: str, shape: Shape) -> Shape:
    """With 1 for an axis that only repeats."""
    return tuple(n if stride else 1 for n, stride in zip(shape, _strides(layout, shape), strict=True))


def overlapping(written: View, layout: str) -> View:
    if layout == "overlap_transposed":
        return written._replace(strides=(*written.strides[:-2], *written.strides[-2:][::-1]))
    return written._replace(offset=max(written.offset - (layout == "overlap_behind"), 0))


class Placement(NamedTuple):
    strides: Shape
    offset: int
    length: int  # Of the buffer.


@lru_cache(1024)
def placement(layout: str, shape: Shape) -> Placement:
    strides, margin = _strides(layout, shape), {"offset": 3, "padded": 1, "strided": 1, "scrambled": 1}.get(layout, 0)
    span = 1 + sum((n - 1) * stride for n, stride in zip(shape, strides, strict=True)) if prod(shape) else 0
    return Placement(strides, margin, span + 2 * margin)


def lay_out(values: Array, layout: str) -> View:
    dtype, (strides, margin, length) = dtype_of(values.dtype), placement(layout, values.shape)
    if layout == CONTIGUOUS:
        return View(np.ascontiguousarray(values).tobytes(), dtype, values.shape, strides, margin)
    poison = np.array([np.nan if dtype.inexact else dtype.bounds[1] // 3 + 1]).astype(dtype)
    memory = np.full(length, poison).view(np.uint8)
    view = View(b"", dtype, values.shape, strides, margin)
    distinct = tuple(slice(None) if stride else slice(1) for stride in strides)
    view.over(memory)[distinct] = values[distinct]
    return view._replace(buffer=memory.tobytes())
