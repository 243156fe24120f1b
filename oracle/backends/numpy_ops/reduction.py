from collections.abc import Callable
from typing import Any

import numpy as np

from opgold.oracle.backends.numpy_ops import require_same_promotion
from opgold.spec.dtypes import Array, DType, Kind, Shape, dtype_of


def _axes(x: Array, dims: Shape) -> Shape | None:
    return dims if dims and x.ndim else None


def _accumulator(x: Array, dtype: DType | None = None) -> Any:
    return dtype or (np.int64 if dtype_of(x.dtype).kind < Kind.FLOAT else None)


def sum(x: Array, dims: Shape, keepdim: bool, dtype: DType | None) -> Array:
    return x.sum(_axes(x, dims), _accumulator(x, dtype), keepdims=keepdim)


def mean(x: Array, dims: Shape, keepdim: bool, dtype: DType | None) -> Array:
    return x.mean(_axes(x, dims), dtype, keepdims=keepdim)


def var(x: Array, dims: Shape, correction: int, keepdim: bool) -> Array:
    return x.var(_axes(x, dims), ddof=correction, keepdims=keepdim)


def std(x: Array, dims: Shape, correction: int, keepdim: bool) -> Array:
    return x.std(_axes(x, dims), ddof=correction, keepdims=keepdim)


def nansum(x: Array, dims: Shape, keepdim: bool) -> Array:
    return np.nansum(x, _axes(x, dims), _accumulator(x), keepdims=keepdim)


def nanmean(x: Array, dims: Shape, keepdim: bool) -> Array:
    return np.nanmean(x, _axes(x, dims), keepdims=keepdim)


def prod(x: Array, dims: Shape, keepdim: bool, dtype: DType | None) -> Array:
    return x.prod(_axes(x, dims), _accumulator(x, dtype), keepdims=keepdim)


def norm(x: Array, p: float, dims: Shape, keepdim: bool) -> Array:
    return np.linalg.vector_norm(x, axis=_axes(x, dims) or tuple(range(x.ndim)), keepdims=keepdim, ord=p)


def trace(x: Array) -> Array:
    return x.trace(dtype=_accumulator(x))


def _truth(name: str) -> Callable[..., Array]:
    def function(x: Array, dims: Shape, keepdim: bool) -> Array:
        if x.dtype == np.uint8:
            raise NotImplementedError("NumPy gives bool for u8 too")
        return getattr(x, name)(_axes(x, dims), keepdims=keepdim)

    return function


any, all = _truth("any"), _truth("all")


def count_nonzero(x: Array, dims: Shape) -> Array:
    return np.asarray(np.count_nonzero(x, _axes(x, dims)))


def amax(x: Array, dims: Shape, keepdim: bool) -> Array:
    return x.max(_axes(x, dims), keepdims=keepdim)


def amin(x: Array, dims: Shape, keepdim: bool) -> Array:
    return x.min(_axes(x, dims), keepdims=keepdim)


def _position(name: str) -> Callable[..., Array]:
    def function(x: Array, dims: Shape, keepdim: bool) -> Array:
        if len(dims) > 1:
            raise NotImplementedError("NumPy takes one axis or all of them")
        return getattr(x, name)(dims[0] if dims and x.ndim else None, keepdims=keepdim)

    return function


argmax, argmin = _position("argmax"), _position("argmin")


def cumsum(x: Array, dim: int, dtype: DType | None) -> Array:
    return x.cumsum(dim, _accumulator(x, dtype)).reshape(x.shape)


def cumprod(x: Array, dim: int, dtype: DType | None) -> Array:
    return x.cumprod(dim, _accumulator(x, dtype)).reshape(x.shape)


def diff(x: Array, n: int, dim: int, prepend: Array | None, append: Array | None) -> Array:
    ends: dict[str, Any] = {name: end for name, end in (("prepend", prepend), ("append", append)) if end is not None}
    return require_same_promotion(np.diff(x, n, dim, **ends), x, *ends.values())
