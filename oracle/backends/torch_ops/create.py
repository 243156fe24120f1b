from collections.abc import Callable

from opgold.oracle.backends.torch_ops import Tensor, dtype_or_none, method, number, torch
from opgold.spec.dtypes import DType, Shape


def _of_shape(name: str) -> Callable[..., Tensor]:
    return lambda shape, dtype: getattr(torch, name)(shape, dtype=dtype_or_none(dtype))


def _like(name: str) -> Callable[..., Tensor]:
    return lambda x, dtype: getattr(torch, name)(x, dtype=dtype_or_none(dtype))


zeros, ones, empty = map(_of_shape, ("zeros", "ones", "empty"))
zeros_like, ones_like, empty_like = map(_like, ("zeros_like", "ones_like", "empty_like"))
fill_, zero_ = method("fill_"), method("zero_")


def full(shape: Shape, value: complex, dtype: DType | None) -> Tensor:
    return torch.full(shape, value, dtype=dtype_or_none(dtype))


def full_like(x: Tensor, fill_value: Tensor, dtype: DType | None) -> Tensor:
    return torch.full_like(x, number(fill_value), dtype=dtype_or_none(dtype))


def fill(x: Tensor, value: Tensor) -> Tensor:
    return torch.ops.aten.fill(x, value)


def arange(start: float, end: float, step: float, dtype: DType | None) -> Tensor:
    return torch.arange(start, end, step, dtype=dtype_or_none(dtype))


def linspace(start: float, end: float, steps: int, dtype: DType) -> Tensor:
    return torch.linspace(start, end, steps, dtype=dtype_or_none(dtype))


def eye(n: int, m: int, dtype: DType) -> Tensor:
    return torch.eye(n, m, dtype=dtype_or_none(dtype))
