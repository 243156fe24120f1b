from collections.abc import Callable
from typing import Any

from opgold.oracle.backends.jax_ops import Array, axes, jnp, promoted, require_axis, require_inexact, special
from opgold.spec.dtypes import DType, Shape, dtype_of


def _total_type(x: Array, dtype: DType | None = None) -> Any:
    return dtype.dtype if dtype else None if dtype_of(x.dtype).inexact else "int64"


def _totalling(name: str) -> Callable[..., Array]:
    return lambda x, dims, keepdim, dtype=None: getattr(jnp, name)(
        x, axes(x, dims), _total_type(x, dtype), keepdims=keepdim
    )


def _spread(name: str) -> Callable[..., Array]:
    return lambda x, dims, correction, keepdim: getattr(jnp, name)(x, axes(x, dims), ddof=correction, keepdims=keepdim)


def _reducing(name: str) -> Callable[..., Array]:
    return lambda x, dims, keepdim: getattr(jnp, name)(x, axes(x, dims), keepdims=keepdim)


def _truth(name: str) -> Callable[..., Array]:
    def function(x: Array, dims: Shape, keepdim: bool) -> Array:
        if x.dtype == "uint8":
            raise NotImplementedError("JAX gives bool for u8 too")
        return _reducing(name)(x, dims, keepdim)

    return function


def _position(name: str) -> Callable[..., Array]:
    def function(x: Array, dims: Shape, keepdim: bool) -> Array:
        if len(dims) > 1:
            raise NotImplementedError("JAX takes one axis or all of them")
        return getattr(jnp, name)(x, dims[0] if dims and x.ndim else None, keepdims=keepdim)

    return function


def _cumulative(name: str) -> Callable[..., Array]:
    return lambda x, dim, dtype: getattr(jnp, name)(require_axis(x), dim, _total_type(x, dtype))


sum, prod, mean = map(_totalling, ("sum", "prod", "mean"))
var, std = map(_spread, ("var", "std"))
amax, amin, nanmean = map(_reducing, ("max", "min", "nanmean"))
any, all = map(_truth, ("any", "all"))
argmax, argmin = map(_position, ("argmax", "argmin"))
cumsum, cumprod = map(_cumulative, ("cumsum", "cumprod"))


def nansum(x: Array, dims: Shape, keepdim: bool) -> Array:
    return _totalling("nansum")(x, dims, keepdim)


def logsumexp(x: Array, dims: Shape, keepdim: bool) -> Array:
    return special.logsumexp(require_inexact(x), axes(x, dims), keepdims=keepdim)


def norm(x: Array, p: float, dims: Shape, keepdim: bool) -> Array:
    return jnp.linalg.vector_norm(x, axis=axes(x, dims), keepdims=keepdim, ord=p)


def trace(x: Array) -> Array:
    return jnp.trace(x, dtype=_total_type(x))


def count_nonzero(x: Array, dims: Shape) -> Array:
    return jnp.count_nonzero(x, axes(x, dims))


def diff(x: Array, n: int, dim: int, prepend: Array, append: Array) -> Array:
    promoted(x, prepend, append)
    return jnp.diff(x, n, dim, prepend, append)
