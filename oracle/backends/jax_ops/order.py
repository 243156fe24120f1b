from collections.abc import Callable
from typing import Any

from opgold.oracle.backends.jax_ops import Array, jnp, lax, promoted, require_axis, typed

LARGEST_SLICE = 512


def topk(x: Array, k: int, dim: int) -> tuple[Array, Array]:
    values, positions = lax.top_k(require_axis(x), k, axis=dim)
    return values, positions.astype("int64")


def argsort(x: Array, dim: int, descending: bool, stable: bool) -> Array:
    return jnp.argsort(require_axis(x), dim, stable=stable, descending=descending)


def sort(x: Array, dim: int, descending: bool, stable: bool) -> tuple[Array, Array]:
    positions = argsort(x, dim, descending, stable)
    return jnp.take_along_axis(x, positions, dim), positions


def _quantile(name: str) -> Callable[..., Array]:
    def function(x: Array, q: Any, dim: int | None, keepdim: bool, interpolation: str) -> Array:
        if not x.size:
            raise NotImplementedError("JAX has no quantile of nothing")
        return typed(getattr(jnp, name)(require_axis(x), q, dim, method=interpolation, keepdims=keepdim), x.dtype)

    return function


quantile, nanquantile = _quantile("quantile"), _quantile("nanquantile")


def searchsorted(x: Array, values: Array, out_int32: bool, right: bool, side: bool | None, sorter: Array) -> Array:
    promoted(x, values)
    if x.ndim > 1:
        raise NotImplementedError("JAX searches one row")
    positions = jnp.searchsorted(x, values, "right" if right or side else "left", sorter)
    return positions.astype("int32" if out_int32 else "int64")


def bucketize(x: Array, boundaries: Array, out_int32: bool, right: bool) -> Array:
    return searchsorted(boundaries, x, out_int32, right, None, None)


def bincount(x: Array, minlength: int) -> Array:
    return jnp.bincount(x, minlength=minlength)


def unique(x: Array, return_inverse: bool, return_counts: bool, dim: int | None) -> Any:
    if dim is not None and x.size > LARGEST_SLICE * x.shape[dim]:
        raise NotImplementedError("JAX sorts by one key for each element of a slice, which takes too long to compile")
    return jnp.unique(x, return_inverse=return_inverse, return_counts=return_counts, axis=dim, equal_nan=False)
