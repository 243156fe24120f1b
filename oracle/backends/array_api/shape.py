from typing import Any

import numpy as np

from opgold.oracle.backends.array_api.library import Library
from opgold.oracle.backends.array_api.rules import ANY, axes, common_dtype, left_open, with_axes
from opgold.spec.dtypes import Array, Shape


def reshape(xp: Library, x: Array, shape: Shape) -> Array:
    return xp("reshape", x, shape)


def reshape_as(xp: Library, x: Array, other: Array) -> Array:
    return reshape(xp, x, other.shape)


def clone(xp: Library, x: Array) -> Array:
    return xp("asarray", x, copy=True)


def squeeze(xp: Library, x: Array, dim: Shape) -> Array:
    ones = tuple(axis for axis, length in enumerate(x.shape) if length == 1)
    left_open([axis % with_axes(x).ndim not in ones for axis in dim], "squeezing an axis whose length is not 1")
    return xp("squeeze", x, axis=dim or ones)


def unsqueeze(xp: Library, x: Array, dim: int) -> Array:
    return xp("expand_dims", x, axis=dim)


def broadcast_to(xp: Library, x: Array, shape: Shape) -> Array:
    left_open(-1 in shape, "-1 for a length that stays")
    return xp("broadcast_to", x, shape)


expand = broadcast_to


def expand_as(xp: Library, x: Array, other: Array) -> Array:
    return broadcast_to(xp, x, other.shape)


def permute(xp: Library, x: Array, dims: Shape) -> Array:
    return xp("permute_dims", x, tuple(axis % x.ndim for axis in dims))


def transpose(xp: Library, x: Array, dim0: int, dim1: int) -> Array:
    order = list(range(with_axes(x).ndim))
    order[dim0], order[dim1] = order[dim1], order[dim0]
    return permute(xp, x, tuple(order))


def flip(xp: Library, x: Array, dims: Shape) -> Array:
    left_open(not dims, "flipping no axis")
    return xp("flip", with_axes(x), axis=axes(x, dims))


def roll(xp: Library, x: Array, shifts: Shape, dims: Shape) -> Array:
    left_open(len({axis % with_axes(x).ndim for axis in dims}) < len(dims), "rolling an axis twice")
    return xp("roll", x, shifts if len(shifts) > 1 else shifts[0], axis=axes(x, dims))


def concat(xp: Library, tensors: list[Array], dim: int) -> Array:
    common_dtype(ANY, *tensors)
    left_open(len({x.ndim for x in tensors}) > 1, "joining arrays of different ranks")
    return xp("concat", tensors, axis=dim)


def stack(xp: Library, tensors: list[Array], dim: int) -> Array:
    common_dtype(ANY, *tensors)
    return xp("stack", tensors, axis=dim)


def tile(xp: Library, x: Array, dims: Shape) -> Array:
    return xp("tile", x, dims)


def repeat(xp: Library, x: Array, sizes: Shape) -> Array:
    return tile(xp, x, sizes)


def repeat_interleave(xp: Library, x: Array, repeats: Any, dim: int | None) -> Array:
    return xp("repeat", x if dim is None else with_axes(x), repeats if np.ndim(repeats) else int(repeats), axis=dim)


def diagonal(xp: Library, x: Array, offset: int, dim1: int, dim2: int) -> Array:
    return xp("linalg.diagonal", np.moveaxis(x, (dim1, dim2), (-2, -1)), offset=offset)


def tril(xp: Library, x: Array, diagonal: int) -> Array:
    return xp("tril", x, k=diagonal)


def triu(xp: Library, x: Array, diagonal: int) -> Array:
    return xp("triu", x, k=diagonal)
