"""NumPy as a backend, for the ops that it has. Calls that it would promote by other rules than ours are unsupported."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opgold.spec.dtypes import Array, DType, Kind, Shape, dtype_of
from opgold.spec.promotion import promote


def _require_same_promotion(result: Any, *operands: Any) -> Any:
    if result.dtype != promote(operands).dtype:
        raise NotImplementedError("NumPy promotes these dtypes by other rules")
    return result


def _ufunc(function: np.ufunc) -> Callable[..., Array]:
    return lambda *operands: _require_same_promotion(function(*operands), *operands)


add, sub, mul, div = map(_ufunc, (np.add, np.subtract, np.multiply, np.true_divide))
remainder, maximum, exp, log, tanh = map(_ufunc, (np.remainder, np.maximum, np.exp, np.log, np.tanh))


def cast(x: Array, target: DType, force_copy: bool) -> Array:
    if not np.can_cast(x.dtype, target, "unsafe"):
        raise NotImplementedError("ml_dtypes has no such conversion")
    return x.astype(target, copy=force_copy)


def _axes(x: Array, dims: Shape) -> Shape | None:
    return dims if dims and x.ndim else None


def sum(x: Array, dims: Shape, keepdim: bool, dtype: DType | None) -> Array:
    widened = np.int64 if dtype_of(x.dtype).kind < Kind.FLOAT else None
    return x.sum(_axes(x, dims), dtype or widened, keepdims=keepdim)


def mean(x: Array, dims: Shape, keepdim: bool, dtype: DType | None) -> Array:
    return x.mean(_axes(x, dims), dtype, keepdims=keepdim)


def var(x: Array, dims: Shape, correction: int, keepdim: bool) -> Array:
    return x.var(_axes(x, dims), ddof=correction, keepdims=keepdim)


def matmul(x: Array, other: Array, transpose_a: bool, transpose_b: bool) -> Array:
    return _require_same_promotion((x.mT if transpose_a else x) @ (other.mT if transpose_b else other), x)


def transpose(x: Array, dim0: int, dim1: int) -> Array:
    return x.swapaxes(dim0, dim1) if x.ndim else x


def concat(tensors: list[Array], dim: int) -> Array:
    return np.concatenate(tensors, dim, dtype=promote(tensors), casting="unsafe")


def gather(x: Array, dim: int, index: Array) -> Array:
    if not x.ndim or np.delete(x.shape, dim).tolist() != np.delete(index.shape, dim).tolist():
        raise NotImplementedError("take_along_axis needs an index as long as x on the other axes")
    return np.take_along_axis(x, index, dim)
