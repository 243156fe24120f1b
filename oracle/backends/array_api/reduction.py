from collections.abc import Callable
from typing import Any

import numpy as np

from opgold.oracle.backends.array_api.library import Library
from opgold.oracle.backends.array_api.rules import (
    ANY,
    COMPLEX,
    FLOAT,
    INTEGER,
    NUMERIC,
    REAL,
    REAL_FLOAT,
    as_indices,
    axes,
    left_open,
    of_kind,
    ordered,
    with_axes,
)
from opgold.spec.dtypes import DTYPES, Array, DType, Shape


def _accumulator(x: Array, dtype: DType | None) -> DType | None:
    """The standard's own choice for integers depends on the library."""
    left_open(dtype is not None and dtype.dtype.kind not in NUMERIC, f"a total in {dtype}")
    is_complex = of_kind(NUMERIC, x).dtype.kind == COMPLEX
    left_open(is_complex and dtype is not None and dtype.dtype.kind != COMPLEX, "a real total of complex numbers")
    return dtype or (DTYPES["i64"] if x.dtype.kind in INTEGER else None)


def _total(name: str) -> Callable[..., Array]:
    def function(xp: Library, x: Array, dims: Shape, keepdim: bool, dtype: DType | None) -> Array:
        return xp(name, x, axis=axes(x, dims), dtype=_accumulator(x, dtype), keepdims=keepdim)

    return function


def _scan(name: str) -> Callable[..., Array]:
    return lambda xp, x, dim, dtype: xp(name, with_axes(x), axis=dim, dtype=_accumulator(x, dtype))


def _plain(name: str, kinds: str) -> Callable[..., Array]:
    return lambda xp, x, dims, keepdim: xp(name, of_kind(kinds, x), axis=axes(x, dims), keepdims=keepdim)


def _truth(name: str) -> Callable[..., Array]:
    def function(xp: Library, x: Array, dims: Shape, keepdim: bool) -> Array:
        if x.dtype == np.uint8:
            raise NotImplementedError("the standard gives bool for u8 too")
        return _plain(name, ANY)(xp, x, dims, keepdim)

    return function


def _spread(name: str) -> Callable[..., Array]:
    def function(xp: Library, x: Array, dims: Shape, correction: float, keepdim: bool) -> Array:
        if np.prod([x.shape[axis] for axis in dims] if dims and x.ndim else x.shape) <= correction:
            raise NotImplementedError("the standard gives NaN where there are no degrees of freedom")
        return xp(name, of_kind(REAL_FLOAT, x), axis=axes(x, dims), correction=correction, keepdims=keepdim)

    return function


def _position(name: str) -> Callable[..., Array]:
    def function(xp: Library, x: Array, dims: Shape, keepdim: bool, index_dtype: DType = DTYPES["i64"]) -> Array:
        left_open(len(dims) > 1, "a position along several axes")
        return as_indices(xp(name, ordered(x), axis=axes(x, dims), keepdims=keepdim), index_dtype)

    return function


def _with_position(name: str) -> Callable[..., Any]:
    def function(xp: Library, x: Array, dim: int | None, keepdim: bool) -> Any:
        dims = () if dim is None else (dim,)
        values = _plain(name, REAL)(xp, x, dims, keepdim)
        return values, _position(f"arg{name}")(xp, x, dims, keepdim)

    return function


sum, prod = _total("sum"), _total("prod")
cumsum, cumprod = _scan("cumulative_sum"), _scan("cumulative_prod")
mean, amax, amin = _plain("mean", FLOAT), _plain("max", REAL), _plain("min", REAL)
any, all = _truth("any"), _truth("all")
var, std = _spread("var"), _spread("std")
argmax, argmin = _position("argmax"), _position("argmin")
max, min = _with_position("max"), _with_position("min")


def aminmax(xp: Library, x: Array, dim: int | None, keepdim: bool) -> tuple[Array, Array]:
    dims = () if dim is None else (dim,)
    return amin(xp, x, dims, keepdim), amax(xp, x, dims, keepdim)


def count_nonzero(xp: Library, x: Array, dims: Shape) -> Array:
    return as_indices(xp("count_nonzero", x, axis=axes(x, dims)))


def diff(xp: Library, x: Array, n: int, dim: int, prepend: Array | None, append: Array | None) -> Array:
    left_open([end.dtype != x.dtype for end in (prepend, append) if end is not None], "ends of another dtype")
    if n == 0 and (prepend is not None or append is not None):
        raise NotImplementedError("the standard joins the ends on even where it takes no difference")
    return xp("diff", of_kind(NUMERIC, x), axis=dim, n=n, prepend=prepend, append=append)


def norm(xp: Library, x: Array, p: float, dims: Shape, keepdim: bool) -> Array:
    return xp("linalg.vector_norm", of_kind(FLOAT, with_axes(x)), axis=axes(x, dims), keepdims=keepdim, ord=p)


def trace(xp: Library, x: Array) -> Array:
    return xp("linalg.trace", x, dtype=_accumulator(x, None))
