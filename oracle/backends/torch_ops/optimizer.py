"""The fused kernels behind `torch.optim`, which update their tensors in place."""

from collections.abc import Callable
from typing import Any

from opgold.oracle.backends.torch_ops import Tensor, torch


def _fused(kernel: Callable[..., None], tensors: list[Tensor | None], *further: Any, **settings: Any) -> None:
    """The second tensor is the gradient. The kernels walk through memory, so they get dense copies."""
    if len({each.dtype for each in tensors if each is not None}) > 1:
        raise NotImplementedError("PyTorch's optimizers on the CPU take one dtype")
    if len({each.shape for each in tensors if each is not None}) > 1:
        raise ValueError("the shapes differ")  # The kernels rely on `torch.optim` for this.
    lists = [[] if each is None else [each.clone(memory_format=torch.contiguous_format)] for each in tensors]
    kernel(*lists, *further, **settings)
    for place, (tensor, copies) in enumerate(zip(tensors, lists, strict=True)):
        if tensor is not None and place != 1:
            tensor.copy_(copies[0])


def adamw_step(
    x: Tensor,
    grad: Tensor,
    exp_avg: Tensor,
    exp_avg_sq: Tensor,
    step: int,
    max_exp_avg_sq: Tensor | None,
    **settings: Any,
) -> None:
    tensors, steps = [x, grad, exp_avg, exp_avg_sq, max_exp_avg_sq], [torch.tensor(float(step))]
    _fused(torch._fused_adamw_, tensors, steps, amsgrad=max_exp_avg_sq is not None, **settings)


def sgd_step(x: Tensor, grad: Tensor, momentum_buffer: Tensor | None, **settings: Any) -> None:
    _fused(torch._fused_sgd_, [x, grad, momentum_buffer], **settings)
