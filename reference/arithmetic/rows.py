"""See a ball as rows that run along some of its axes."""

from math import prod

import numpy as np

from opgold.reference.arithmetic.ball import Axes, B, Ball
from opgold.spec.dtypes import Array, Shape


def chosen_axes(x: Ball, dims: Axes | None) -> Shape:
    """Counted from the front. None means every axis."""
    return tuple(range(x.ndim)) if dims is None else tuple(axis % x.ndim for axis in x.axes(dims))


def as_rows(x: B, dims: Axes | None, keepdim: bool = False) -> B:
    """The axes become one last axis, in row-major order. Before it stands the shape of a reduction along them."""
    axes = chosen_axes(x, dims)
    order = [axis for axis in range(x.ndim) if axis not in axes] + list(axes)
    kept = [1 if axis in axes else n for axis, n in enumerate(x.shape) if keepdim or axis not in axes]
    return x.move(lambda array: array.transpose(order).reshape(*kept, prod(x.shape[axis] for axis in axes)))


def from_rows(rows: B, x: Ball, dim: int) -> B:
    """Undo `as_rows(x, dim)`. The rows may have changed in length."""
    return rows.move(lambda array: np.moveaxis(array, -1, dim)) if x.shape else rows.reshape(())


def taken(rows: B, positions: Array) -> B:
    """Each row's elements at its own positions."""
    return rows.move(lambda array: np.take_along_axis(array, positions, -1))
