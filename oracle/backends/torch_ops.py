"""PyTorch as a backend. Each function calls PyTorch's own op; what ours fuse, it runs as a second op."""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from opgold.oracle.arrays import torch_dtype
from opgold.spec.dtypes import DType, Shape

VALIDATES = True
Tensor = Any


def _functional() -> Any:
    """Imported late, so that the ops can be listed without PyTorch."""
    return import_module("torch.nn.functional")


def _activated(y: Tensor, activation: str | None) -> Tensor:
    if activation == "gelu_tanh":
        return gelu(y, "tanh")
    return getattr(_functional(), activation)(y) if activation else y


def _dtype(dtype: DType | None) -> Any:
    return dtype and torch_dtype(dtype)


def add(x: Tensor, other: Any, alpha: Any, activation: str | None) -> Tensor:
    return _activated(x.add(other, alpha=alpha), activation)


def add_(x: Tensor, other: Any, alpha: Any) -> Tensor:
    return x.add_(other, alpha=alpha)


def sub(x: Tensor, other: Any, alpha: Any, activation: str | None) -> Tensor:
    return _activated(x.sub(other, alpha=alpha), activation)


def sub_(x: Tensor, other: Any, alpha: Any) -> Tensor:
    return x.sub_(other, alpha=alpha)


def mul(x: Tensor, other: Any, activation: str | None) -> Tensor:
    return _activated(x.mul(other), activation)


def div(x: Tensor, other: Any, rounding_mode: str | None, activation: str | None) -> Tensor:
    return _activated(x.div(other, rounding_mode=rounding_mode), activation)


def div_(x: Tensor, other: Any, rounding_mode: str | None) -> Tensor:
    return x.div_(other, rounding_mode=rounding_mode)


def _method(name: str) -> Callable[..., Tensor]:
    return lambda x, *others: getattr(x, name)(*others)


mul_, remainder, remainder_, maximum = map(_method, ("mul_", "remainder", "remainder_", "maximum"))
exp, exp_, log, log_, tanh, tanh_ = map(_method, ("exp", "exp_", "log", "log_", "tanh", "tanh_"))
sigmoid, sigmoid_ = map(_method, ("sigmoid", "sigmoid_"))


def cast(x: Tensor, target: DType, force_copy: bool) -> Tensor:
    return x.to(torch_dtype(target), copy=force_copy)


def gelu(x: Tensor, approximate: str) -> Tensor:
    return _functional().gelu(x, approximate=approximate)


def silu(x: Tensor) -> Tensor:
    return _functional().silu(x)


def silu_(x: Tensor) -> Tensor:
    return _functional().silu(x, inplace=True)


def softmax(x: Tensor, dim: int, dtype: DType | None) -> Tensor:
    return x.softmax(dim, dtype=_dtype(dtype))


def log_softmax(x: Tensor, dim: int, dtype: DType | None) -> Tensor:
    return x.log_softmax(dim, dtype=_dtype(dtype))


def sum(x: Tensor, dims: Shape, keepdim: bool, dtype: DType | None) -> Tensor:
    return x.sum(dims or None, keepdim, dtype=_dtype(dtype))


def mean(x: Tensor, dims: Shape, keepdim: bool, dtype: DType | None) -> Tensor:
    return x.mean(dims or None, keepdim, dtype=_dtype(dtype))


def var(x: Tensor, dims: Shape, correction: int, keepdim: bool) -> Tensor:
    return x.var(dims or None, correction=correction, keepdim=keepdim)


def logsumexp(x: Tensor, dims: Shape, keepdim: bool) -> Tensor:
    return x.logsumexp(dims or tuple(range(x.dim())), keepdim)  # PyTorch raises on empty dims.


def layer_norm(
    x: Tensor, normalized_shape: Shape, weight: Tensor, bias: Tensor, eps: float, activation: str | None
) -> Tensor:
    dtypes = {tensor.dtype for tensor in (weight, bias) if tensor is not None}
    if len(dtypes) > 1 or (x.is_cuda and dtypes - {x.dtype}):
        raise NotImplementedError("PyTorch's layer_norm does not take this mix of dtypes")
    return _activated(_functional().layer_norm(x, normalized_shape, weight, bias, eps), activation)


def rms_norm(x: Tensor, normalized_shape: Shape, weight: Tensor, eps: float, activation: str | None) -> Tensor:
    return _activated(_functional().rms_norm(x, normalized_shape, weight, eps), activation)


def matmul(
    x: Tensor, other: Tensor, bias: Tensor, activation: str | None, transpose_a: bool, transpose_b: bool
) -> Tensor:
    if activation == "situ":
        raise NotImplementedError("PyTorch has no situ")
    y = (x.mT if transpose_a else x) @ (other.mT if transpose_b else other)
    return _activated(y if bias is None else y.add_(bias), activation)


def scaled_dot_product_attention(
    x: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor, is_causal: bool, q_scale: Any
) -> Tensor:
    if hasattr(q_scale, "shape") or (is_causal and attn_mask is not None):
        raise NotImplementedError("PyTorch takes one scale for all heads, and either a mask or is_causal")
    grouped = x.dim() > 2 and x.shape[-3] != key.shape[-3]
    attention = _functional().scaled_dot_product_attention
    return attention(x, key, value, attn_mask, is_causal=is_causal, scale=q_scale, enable_gqa=grouped)


def transpose(x: Tensor, dim0: int, dim1: int) -> Tensor:
    return x.transpose(dim0, dim1)


def concat(tensors: list[Tensor], dim: int) -> Tensor:
    return import_module("torch").cat(tensors, dim)


def gather(x: Tensor, dim: int, index: Tensor) -> Tensor:
    return x.gather(dim, index)


def scatter_add(x: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return x.scatter_add(dim, index, src)


def scatter_add_(x: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return x.scatter_add_(dim, index, src)


def topk(x: Tensor, k: int, dim: int, largest: bool, sorted: bool) -> tuple[Tensor, Tensor]:
    return tuple(x.topk(k, dim, largest, sorted))
