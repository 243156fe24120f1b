"""PyTorch as a backend. Each function calls PyTorch's own op; what ours fuse, it runs as a second op."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from opgold.oracle.backends.arrays import torch_dtype
from opgold.oracle.backends.peers import Library
from opgold.spec.dtypes import DType

VALIDATES = True
# Autograd takes a loss's weights for constants.
SUPPORTS = {"nll_loss_backward": {"gradients": ["x"]}} | {
    f"{loss}_backward": {"gradients": ["x", "target"]}
    for loss in ("cross_entropy", "binary_cross_entropy", "binary_cross_entropy_with_logits")
}
Tensor = Any
torch, F = Library("torch"), Library("torch.nn.functional")


@contextmanager
def running() -> Iterator[None]:
    """By default, cuDNN rounds the factors of an f32 convolution to 11 bits."""
    convolutions = torch.backends.cudnn.conv
    before, convolutions.fp32_precision = convolutions.fp32_precision, "ieee"
    try:
        yield
    finally:
        convolutions.fp32_precision = before


def activated(y: Tensor, activation: str | None) -> Tensor:
    if activation == "gelu_tanh":
        return F.gelu(y, approximate="tanh")
    return getattr(F, activation)(y) if activation else y


def dtype_or_none(dtype: DType | None) -> Any:
    return dtype and torch_dtype(dtype)


def number(value: Any) -> Any:
    """For a parameter that takes a tensor of rank 0 only by reading it."""
    if getattr(value, "requires_grad", False):
        raise NotImplementedError("PyTorch takes a number here, which has no gradient")
    return value


def method(name: str) -> Callable[..., Tensor]:
    """For an op that takes only tensors."""
    return lambda x, *others: getattr(x, name)(*others)
