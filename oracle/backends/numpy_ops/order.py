from collections.abc import Callable
from typing import Any

import numpy as np

from opgold.spec.dtypes import Array


def _require_native(*arrays: Array) -> None:
    if any(x.dtype.kind == "V" for x in arrays):
        raise NotImplementedError("NumPy has no order for NaN in bf16")


def argsort(x: Array, dim: int, stable: bool) -> Array:
    _require_native(x)
    return np.argsort(x, dim, stable=stable).reshape(x.shape)


def sort(x: Array, dim: int, stable: bool) -> tuple[Array, Array]:
    return np.sort(np.atleast_1d(x), dim, stable=stable).reshape(x.shape), argsort(x, dim, stable)


def _quantile(function: Callable[..., Any]) -> Callable[..., Array]:
    def run(x: Array, q: Array | float, dim: int | None, keepdim: bool, interpolation: str) -> Array:
        if x.itemsize < 4 or getattr(q, "dtype", x.dtype) != x.dtype or not x.size:
            raise NotImplementedError("NumPy takes quantiles of some f32 or f64, at levels of that same dtype")
        return function(x, q, dim if x.ndim else None, method=interpolation, keepdims=keepdim)

    return run


quantile, nanquantile = _quantile(np.quantile), _quantile(np.nanquantile)


def searchsorted(x: Array, values: Array, right: bool, side: bool | None, sorter: Array | None) -> Array:
    _require_native(x, values)
    if x.ndim > 1 or x.dtype != values.dtype:
        raise NotImplementedError("NumPy searches one row, and promotes dtypes by other rules")
    return np.searchsorted(x, values, "right" if right or side else "left", sorter)


def bucketize(x: Array, boundaries: Array, right: bool) -> Array:
    return searchsorted(boundaries, x, right, None, None)


def bincount(x: Array, weights: Array | None, minlength: int) -> Array:
    if x.dtype == np.uint64 or (weights is not None and (weights.dtype == np.float32 or not x.size)):
        raise NotImplementedError("NumPy counts no u64, and gives other dtypes for f32 weights and for none")
    return np.bincount(x, weights, minlength)


def histogram(x: Array, bins: int, range: Array | None, weight: Array | None) -> tuple[Array, Array]:
    if weight is None or not x.size or (range is not None and range.dtype != x.dtype):
        raise NotImplementedError("NumPy's histogram has the dtype of x only for weights and a range of that dtype")
    return np.histogram(x, bins, None if range is None else (range[0], range[1]), weights=weight)


def unique(x: Array, return_inverse: bool, return_counts: bool, dim: int | None) -> Any:
    _require_native(x)
    flags: dict[str, Any] = {"return_inverse": return_inverse, "return_counts": return_counts}
    return np.unique(x, axis=dim, equal_nan=False, **flags)
