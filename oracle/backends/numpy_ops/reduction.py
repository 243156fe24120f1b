import numpy as np

from opgold.spec.dtypes import Array, DType, Kind, Shape, dtype_of


def _axes(x: Array, dims: Shape) -> Shape | None:
    return dims if dims and x.ndim else None


def sum(x: Array, dims: Shape, keepdim: bool, dtype: DType | None) -> Array:
    widened = np.int64 if dtype_of(x.dtype).kind < Kind.FLOAT else None
    return x.sum(_axes(x, dims), dtype or widened, keepdims=keepdim)


def mean(x: Array, dims: Shape, keepdim: bool, dtype: DType | None) -> Array:
    return x.mean(_axes(x, dims), dtype, keepdims=keepdim)


def var(x: Array, dims: Shape, correction: int, keepdim: bool) -> Array:
    return x.var(_axes(x, dims), ddof=correction, keepdims=keepdim)
