from collections.abc import Callable
from typing import Any

from opgold.oracle.backends.torch_ops import F, Tensor, activated, method, torch

masked_select, nonzero = method("masked_select"), method("nonzero")
masked_fill, masked_fill_ = method("masked_fill"), method("masked_fill_")
masked_scatter, masked_scatter_ = method("masked_scatter"), method("masked_scatter_")


def _long(index: Tensor) -> Tensor:
    if index.dtype != torch.int64:
        raise NotImplementedError("PyTorch takes only i64 indices here")
    return index


def gather(x: Tensor, dim: int, index: Tensor) -> Tensor:
    return x.gather(dim, index)


def take(x: Tensor, index: Tensor) -> Tensor:
    return x.take(_long(index))


def take_along_dim(x: Tensor, index: Tensor, dim: int | None) -> Tensor:
    return torch.take_along_dim(x, _long(index), dim)


def index_select(x: Tensor, dim: int, index: Tensor) -> Tensor:
    return x.index_select(dim, index)


def embedding(x: Tensor, weight: Tensor, bias: Tensor | None, activation: str | None) -> Tensor:
    rows = F.embedding(x, weight)
    return activated(rows if bias is None else rows + bias, activation)


def index(x: Tensor, indices: list[Any]) -> Tensor:
    return x[tuple(indices)]


def index_put_(x: Tensor, indices: list[Any], value: Tensor, accumulate: bool) -> Tensor:
    if not accumulate:
        x[tuple(indices)] = value
        return x
    if not all(map(torch.is_tensor, (*indices, value))):
        raise NotImplementedError("PyTorch accumulates only tensors, through index tensors")
    return x.index_put_(tuple(indices), value, accumulate=True)


def index_put(x: Tensor, indices: list[Any], value: Tensor, accumulate: bool) -> Tensor:
    return index_put_(x.clone(), indices, value, accumulate)


def _putting(name: str) -> Callable[..., Tensor]:
    return lambda x, index, source, accumulate: getattr(x, name)(_long(index), source, accumulate)


def _scattering(name: str) -> Callable[..., Tensor]:
    def scatter(x: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
        stands_for_a_number = name in ("scatter", "scatter_") and torch.is_tensor(src) and not src.ndim
        return getattr(x, name)(dim, index, src.expand_as(index) if stands_for_a_number else src)

    return scatter


def _reducing(name: str) -> Callable[..., Tensor]:
    def scatter(x: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool) -> Tensor:
        return getattr(x, name)(dim, index, src, reduce, include_self=include_self)

    return scatter


def _by_long_indices(name: str) -> Callable[..., Tensor]:
    return lambda x, dim, indices, values: getattr(x, name)(dim, _long(indices), values)


put, put_ = map(_putting, ("put", "put_"))
scatter, scatter_, scatter_add, scatter_add_, index_add, index_add_ = map(
    _scattering, ("scatter", "scatter_", "scatter_add", "scatter_add_", "index_add", "index_add_")
)
scatter_reduce, scatter_reduce_ = map(_reducing, ("scatter_reduce", "scatter_reduce_"))
index_copy, index_copy_, index_fill, index_fill_ = map(
    _by_long_indices, ("index_copy", "index_copy_", "index_fill", "index_fill_")
)


def fill_diagonal_(x: Tensor, fill_value: complex, wrap: bool) -> Tensor:
    return x.fill_diagonal_(fill_value, wrap)


def fill_diagonal(x: Tensor, fill_value: complex, wrap: bool) -> Tensor:
    return x.clone().fill_diagonal_(fill_value, wrap)


def one_hot(x: Tensor, num_classes: int) -> Tensor:
    return F.one_hot(_long(x), num_classes)
