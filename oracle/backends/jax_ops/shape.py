from collections.abc import Callable
from itertools import accumulate
from typing import Any

from opgold.oracle.backends.jax_ops import Array, jnp, lax, plain, promoted, require_axis
from opgold.spec.dtypes import Shape

globals().update({name: plain(jnp, name) for name in ("atleast_1d", "atleast_2d", "atleast_3d", "fliplr", "flipud")})
clone = plain(jnp, "copy")
_PAD_MODES = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def reshape(x: Array, shape: Shape) -> Array:
    return jnp.reshape(jnp.asarray(x), shape)


def squeeze(x: Array) -> Array:
    return jnp.squeeze(x)


def unsqueeze(x: Array, dim: int) -> Array:
    return jnp.expand_dims(x, dim)


def broadcast_to(x: Array, shape: Shape) -> Array:
    if -1 in shape:
        raise NotImplementedError("JAX has no -1 for an extent that stays")
    return jnp.broadcast_to(x, shape)


expand = broadcast_to


def transpose(x: Array, dim0: int, dim1: int) -> Array:
    return jnp.swapaxes(require_axis(x), dim0, dim1)


def permute(x: Array, dims: Shape) -> Array:
    return jnp.transpose(x, dims)


def flip(x: Array, dims: Shape) -> Array:
    return jnp.flip(require_axis(x), dims)


def rot90(x: Array, k: int, dims: Shape) -> Array:
    return jnp.rot90(x, k, dims)


def roll(x: Array, shifts: Shape, dims: Shape) -> Array:
    return jnp.roll(x, shifts, dims or None)


def select(x: Array, dim: int, index: int) -> Array:
    return lax.index_in_dim(x, index, dim % x.ndim, keepdims=False)


def narrow(x: Array, dim: int, start: int, length: int) -> Array:
    return lax.dynamic_slice_in_dim(x, start, length, dim % x.ndim)


def split_with_sizes(x: Array, sizes: Shape, dim: int) -> list[Array]:
    return jnp.split(x, list(accumulate(sizes[:-1])), dim)


def concat(tensors: list[Array], dim: int) -> Array:
    return jnp.concatenate(tensors, dim, promoted(*tensors).dtype)


def stack(tensors: list[Array], dim: int) -> Array:
    return jnp.stack(tensors, dim, dtype=promoted(*tensors).dtype)


def tile(x: Array, dims: Shape) -> Array:
    return jnp.tile(x, dims)


def repeat(x: Array, sizes: Shape) -> Array:
    return jnp.tile(x, sizes)


def repeat_interleave(x: Array, repeats: Any, dim: int | None) -> Array:
    return jnp.repeat(x, repeats, dim)


def _pad(x: Array, pad: Shape, mode: str, value: Any = 0) -> Array:
    widths = [*[(0, 0)] * (x.ndim - len(pad) // 2), *reversed(list(zip(pad[::2], pad[1::2], strict=True)))]
    if mode == "constant":
        return lax.pad(x, jnp.asarray(value).astype(x.dtype), [(*sides, 0) for sides in widths])
    if min(pad, default=0) < 0:
        raise NotImplementedError("JAX crops only beside a constant")
    return jnp.pad(x, widths, _PAD_MODES[mode])


def _padding(mode: str) -> Callable[..., Array]:
    return lambda x, pad: _pad(x, pad, mode)


pad = _pad
reflect_pad, replicate_pad, circular_pad = map(_padding, _PAD_MODES)


def constant_pad(x: Array, pad: Shape, value: Any) -> Array:
    return _pad(x, pad, "constant", value)


def diagonal(x: Array, offset: int, dim1: int, dim2: int) -> Array:
    return jnp.diagonal(x, offset, dim1, dim2)


def _from_diagonal(name: str) -> Callable[..., Array]:
    return lambda x, diagonal: getattr(jnp, name)(x, diagonal)


diag, tril, triu = map(_from_diagonal, ("diag", "tril", "triu"))
