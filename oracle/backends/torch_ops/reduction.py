from opgold.oracle.backends.torch_ops import Tensor, dtype_or_none
from opgold.spec.dtypes import DType, Shape


def sum(x: Tensor, dims: Shape, keepdim: bool, dtype: DType | None) -> Tensor:
    return x.sum(dims or None, keepdim, dtype=dtype_or_none(dtype))


def mean(x: Tensor, dims: Shape, keepdim: bool, dtype: DType | None) -> Tensor:
    return x.mean(dims or None, keepdim, dtype=dtype_or_none(dtype))


def var(x: Tensor, dims: Shape, correction: int, keepdim: bool) -> Tensor:
    return x.var(dims or None, correction=correction, keepdim=keepdim)


def logsumexp(x: Tensor, dims: Shape, keepdim: bool) -> Tensor:
    return x.logsumexp(dims or tuple(range(x.dim())), keepdim)
