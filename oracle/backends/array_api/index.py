from typing import Any

import numpy as np

from opgold.oracle.backends.array_api.library import Library
from opgold.oracle.backends.array_api.rules import BOOL, as_indices, left_open, of_kind, with_axes
from opgold.spec.dtypes import Array


def _indices(xp: Library, index: Array) -> Array:
    left_open(not xp.has_2024 and index < 0, "a negative index in this version")
    return xp.indices(index)


def index_select(xp: Library, x: Array, dim: int, index: Array) -> Array:
    return xp("take", with_axes(x), _indices(xp, with_axes(index)), axis=dim)


def take(xp: Library, x: Array, index: Array) -> Array:
    return index_select(xp, x.reshape(-1), 0, index.reshape(-1)).reshape(index.shape)


def take_along_dim(xp: Library, x: Array, index: Array, dim: int | None) -> Array:
    if dim is None:
        x, index, dim = x.reshape(-1), index.reshape(-1), 0
    return xp("take_along_axis", with_axes(x), xp.indices(index), axis=dim)


def gather(xp: Library, x: Array, dim: int, index: Array) -> Array:
    is_full = with_axes(x).ndim == index.ndim and np.array_equal(np.delete(x.shape, dim), np.delete(index.shape, dim))
    left_open(not is_full, "an index that is shorter than the array on another axis")
    return take_along_dim(xp, x, index, dim)


def nonzero(xp: Library, x: Array) -> Array:
    return as_indices(np.stack(xp("nonzero", with_axes(x)), -1))


def masked_select(xp: Library, x: Array, mask: Array) -> Array:
    left_open(x.shape != mask.shape, "a mask that is broadcast")
    return xp.item(x, of_kind(BOOL, mask))


def _along(xp: Library, x: Array, dim: int, key: Any) -> Array:
    return xp.item(x, (*[slice(None)] * (dim % with_axes(x).ndim), key, ...))


def select(xp: Library, x: Array, dim: int, index: int) -> Array:
    return _along(xp, x, dim, index)


def slice_dim(xp: Library, x: Array, dim: int, start: int | None, end: int | None, step: int) -> Array:
    length = with_axes(x).shape[dim]
    left_open(not length, "the ends of this slice")
    left_open(not (-length <= (start or 0) < length and -length <= (end or 0) <= length), "a slice past the ends")
    return _along(xp, x, dim, slice(start, end, step))
