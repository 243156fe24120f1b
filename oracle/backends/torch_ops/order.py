from collections.abc import Callable

from opgold.oracle.backends.torch_ops import Tensor, torch
from opgold.oracle.backends.torch_ops.reduction import with_indices


def topk(x: Tensor, k: int, dim: int, largest: bool, sorted: bool) -> tuple[Tensor, Tensor]:
    return tuple(x.topk(k, dim, largest, sorted))


def sort(x: Tensor, dim: int, descending: bool, stable: bool) -> tuple[Tensor, ...]:
    return tuple(x.sort(dim=dim, descending=descending, stable=stable))


def argsort(x: Tensor, dim: int, descending: bool, stable: bool) -> Tensor:
    return x.argsort(dim=dim, descending=descending, stable=stable)


def kthvalue(x: Tensor, k: int, dim: int, keepdim: bool) -> tuple[Tensor, ...]:
    return tuple(x.kthvalue(k, dim, keepdim))


median, nanmedian = with_indices("median"), with_indices("nanmedian")


def _quantile(name: str) -> Callable[..., Tensor]:
    def function(x: Tensor, q: Tensor, dim: int | None, keepdim: bool, interpolation: str) -> Tensor:
        if x.element_size() < 4 or getattr(q, "dtype", x.dtype) != x.dtype:
            raise NotImplementedError("PyTorch takes quantiles of f32 and f64, at levels of that same dtype")
        return getattr(x, name)(q, dim, keepdim, interpolation=interpolation)

    return function


quantile, nanquantile = _quantile("quantile"), _quantile("nanquantile")


def searchsorted(x: Tensor, values: Tensor, out_int32: bool, right: bool, side: bool | None, sorter: Tensor) -> Tensor:
    word = None if side is None else "right" if side else "left"
    return torch.searchsorted(x, values, out_int32=out_int32, right=right, side=word, sorter=sorter)


def bucketize(x: Tensor, boundaries: Tensor, out_int32: bool, right: bool) -> Tensor:
    return torch.bucketize(x, boundaries, out_int32=out_int32, right=right)


def bincount(x: Tensor, weights: Tensor, minlength: int) -> Tensor:
    return x.bincount(weights, minlength)


def histogram(x: Tensor, bins: int, range: Tensor, weight: Tensor, density: bool) -> tuple[Tensor, ...]:
    return tuple(x.histogram(bins, range=None if range is None else range.tolist(), weight=weight, density=density))


def unique(x: Tensor, sorted: bool, return_inverse: bool, return_counts: bool, dim: int | None) -> Tensor:
    return x.unique(sorted, return_inverse=return_inverse, return_counts=return_counts, dim=dim)


def unique_consecutive(x: Tensor, return_inverse: bool, return_counts: bool, dim: int | None) -> Tensor:
    return x.unique_consecutive(return_inverse=return_inverse, return_counts=return_counts, dim=dim)
