from collections.abc import Callable

from opgold.oracle.backends.torch_ops import Tensor, dtype_or_none, method, torch
from opgold.spec.dtypes import DType, Shape


def sum(x: Tensor, dims: Shape, keepdim: bool, dtype: DType | None) -> Tensor:
    return x.sum(dims or None, keepdim, dtype=dtype_or_none(dtype))


def mean(x: Tensor, dims: Shape, keepdim: bool, dtype: DType | None) -> Tensor:
    return x.mean(dims or None, keepdim, dtype=dtype_or_none(dtype))


def var(x: Tensor, dims: Shape, correction: int, keepdim: bool) -> Tensor:
    return x.var(dims or None, correction=correction, keepdim=keepdim)


def logsumexp(x: Tensor, dims: Shape, keepdim: bool) -> Tensor:
    return x.logsumexp(dims or tuple(range(x.dim())), keepdim)


def std(x: Tensor, dims: Shape, correction: int, keepdim: bool) -> Tensor:
    return x.std(dims or None, correction=correction, keepdim=keepdim)


def nansum(x: Tensor, dims: Shape, keepdim: bool) -> Tensor:
    return x.nansum(dims or None, keepdim)


def nanmean(x: Tensor, dims: Shape, keepdim: bool) -> Tensor:
    return x.nanmean(dims or None, keepdim)


def _one_axis(dims: Shape) -> int | None:
    if len(dims) > 1:
        raise NotImplementedError("PyTorch takes one axis or all of them")
    return dims[0] if dims else None


def require_axis_to_keep(dim: int | None, keepdim: bool) -> None:
    if dim is None and keepdim:
        raise NotImplementedError("PyTorch keeps only an axis that is named")


def prod(x: Tensor, dims: Shape, keepdim: bool, dtype: DType | None) -> Tensor:
    require_axis_to_keep(dim := _one_axis(dims), keepdim)
    return x.prod(*(() if dim is None else (dim, keepdim)), dtype=dtype_or_none(dtype))


def norm(x: Tensor, p: float, dims: Shape, keepdim: bool) -> Tensor:
    return torch.linalg.vector_norm(x, p, dims or None, keepdim)


trace = method("trace")


def any(x: Tensor, dims: Shape, keepdim: bool) -> Tensor:
    return x.any(dims or None, keepdim)


def all(x: Tensor, dims: Shape, keepdim: bool) -> Tensor:
    return x.all(dims or None, keepdim)


def count_nonzero(x: Tensor, dims: Shape) -> Tensor:
    return x.count_nonzero(dims or None)


def amax(x: Tensor, dims: Shape, keepdim: bool) -> Tensor:
    return x.amax(dims, keepdim)


def amin(x: Tensor, dims: Shape, keepdim: bool) -> Tensor:
    return x.amin(dims, keepdim)


def aminmax(x: Tensor, dim: int | None, keepdim: bool) -> tuple[Tensor, ...]:
    return tuple(x.aminmax(dim=dim, keepdim=keepdim))


def with_indices(name: str) -> Callable[..., tuple[Tensor, ...]]:
    """Over all elements PyTorch gives no index, so they are passed as one row."""

    def function(x: Tensor, dim: int | None, keepdim: bool) -> tuple[Tensor, ...]:
        require_axis_to_keep(dim, keepdim)
        return tuple(getattr(x.flatten() if dim is None else x, name)(dim or 0, keepdim))

    return function


max, min = with_indices("max"), with_indices("min")


def argmax(x: Tensor, dims: Shape, keepdim: bool) -> Tensor:
    return x.argmax(_one_axis(dims), keepdim)


def argmin(x: Tensor, dims: Shape, keepdim: bool) -> Tensor:
    return x.argmin(_one_axis(dims), keepdim)


def _cumulative(name: str) -> Callable[..., Tensor]:
    return lambda x, dim, dtype: getattr(x, name)(dim, dtype=dtype_or_none(dtype))


cumsum, cumsum_, cumprod, cumprod_ = map(_cumulative, ("cumsum", "cumsum_", "cumprod", "cumprod_"))


def cummax(x: Tensor, dim: int) -> tuple[Tensor, ...]:
    return tuple(x.cummax(dim))


def cummin(x: Tensor, dim: int) -> tuple[Tensor, ...]:
    return tuple(x.cummin(dim))


def diff(x: Tensor, n: int, dim: int, prepend: Tensor, append: Tensor) -> Tensor:
    return x.diff(n, dim, prepend, append)


def logcumsumexp(x: Tensor, dim: int) -> Tensor:
    return x.logcumsumexp(dim)
