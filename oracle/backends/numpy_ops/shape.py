from typing import Any

import numpy as np

from opgold.spec.dtypes import Array, Shape
from opgold.spec.promotion import promote

atleast_1d, atleast_2d, atleast_3d = np.atleast_1d, np.atleast_2d, np.atleast_3d
clone, fliplr, flipud = np.copy, np.fliplr, np.flipud
_PAD_MODES: dict[str, Any] = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def reshape(x: Array, shape: Shape) -> Array:
    return x.reshape(shape)


def reshape_as(x: Array, other: Array) -> Array:
    return x.reshape(other.shape)


def squeeze(x: Array) -> Array:
    return x.squeeze()


def unsqueeze(x: Array, dim: int) -> Array:
    return np.expand_dims(x, dim)


def broadcast_to(x: Array, shape: Shape) -> Array:
    if -1 in shape:
        raise NotImplementedError("NumPy has no -1 for an extent that stays")
    return np.broadcast_to(x, shape)


expand = broadcast_to


def expand_as(x: Array, other: Array) -> Array:
    return np.broadcast_to(x, other.shape)


def transpose(x: Array, dim0: int, dim1: int) -> Array:
    return x.swapaxes(dim0, dim1) if x.ndim else x


def permute(x: Array, dims: Shape) -> Array:
    return x.transpose(dims)


def flip(x: Array, dims: Shape) -> Array:
    return np.flip(x, dims) if x.ndim else x


def rot90(x: Array, k: int, dims: tuple[int, int]) -> Array:
    return np.rot90(x, k, dims)


def roll(x: Array, shifts: Shape, dims: Shape) -> Array:
    return np.roll(x, shifts, dims or None)


def select(x: Array, dim: int, index: int) -> Array:
    return np.take(x, index, dim)


def split_with_sizes(x: Array, sizes: Shape, dim: int) -> list[Array]:
    return np.split(x, np.cumsum(sizes[:-1], dtype=int), dim)


def concat(tensors: list[Array], dim: int) -> Array:
    return np.concatenate(tensors, dim, dtype=promote(tensors), casting="unsafe")


def stack(tensors: list[Array], dim: int) -> Array:
    return np.stack(tensors, dim, dtype=promote(tensors), casting="unsafe")


def tile(x: Array, dims: Shape) -> Array:
    return np.tile(x, dims)


def repeat(x: Array, sizes: Shape) -> Array:
    return np.tile(x, sizes)


def repeat_interleave(x: Array, repeats: Array, dim: int | None) -> Array:
    return np.repeat(x, repeats, dim)


def _pad(x: Array, pad: Shape, mode: str, value: Any = 0) -> Array:
    if min(pad, default=-1) < 0:
        raise NotImplementedError("NumPy only extends, and needs an axis")
    widths = np.reshape(pad + (0, 0) * (x.ndim - len(pad) // 2), (-1, 2))[::-1]
    if mode == "constant":
        return np.pad(x, widths, constant_values=np.asarray(value).astype(x.dtype))
    return np.pad(x, widths, _PAD_MODES[mode])


pad = _pad


def constant_pad(x: Array, pad: Shape, value: Any) -> Array:
    return _pad(x, pad, "constant", value)


def reflect_pad(x: Array, pad: Shape) -> Array:
    return _pad(x, pad, "reflect")


def replicate_pad(x: Array, pad: Shape) -> Array:
    return _pad(x, pad, "replicate")


def circular_pad(x: Array, pad: Shape) -> Array:
    return _pad(x, pad, "circular")


def diagonal(x: Array, offset: int, dim1: int, dim2: int) -> Array:
    return x.diagonal(offset, dim1, dim2)


def diag(x: Array, diagonal: int) -> Array:
    return np.diag(x, diagonal)


def tril(x: Array, diagonal: int) -> Array:
    return np.tril(x, diagonal)


def triu(x: Array, diagonal: int) -> Array:
    return np.triu(x, diagonal)
