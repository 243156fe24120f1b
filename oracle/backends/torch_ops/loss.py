import warnings
from collections.abc import Callable
from typing import Any

from opgold.oracle.backends.torch_ops import F, Tensor, torch


def _loss(name: str) -> Callable[..., Tensor]:
    """The parameters have PyTorch's names."""

    def loss(x: Tensor, target: Tensor, **settings: Any) -> Tensor:
        tensors = [each for each in (target, *settings.values()) if torch.is_tensor(each)]
        if {each.dtype for each in tensors} - {x.dtype, torch.int64}:
            raise NotImplementedError("PyTorch's losses take one float dtype, and classes as i64")
        with warnings.catch_warnings(action="ignore"):  # About broadcasting, and about kl_div's mean.
            return getattr(F, name)(x, target, **settings)

    return loss


l1_loss, mse_loss, smooth_l1_loss, huber_loss = map(_loss, ("l1_loss", "mse_loss", "smooth_l1_loss", "huber_loss"))
kl_div, nll_loss, cross_entropy = map(_loss, ("kl_div", "nll_loss", "cross_entropy"))
binary_cross_entropy = _loss("binary_cross_entropy")
binary_cross_entropy_with_logits = _loss("binary_cross_entropy_with_logits")


def linear_cross_entropy(
    x: Tensor, linear_weight: Tensor, target: Tensor, linear_bias: Tensor | None, weight: Tensor | None, reduction: str,
    ignore_index: int, label_smoothing: float,
) -> Tensor:  # fmt: skip
    if x.ndim > 2 or target.dtype != torch.int64:
        raise NotImplementedError("PyTorch takes one axis of tokens at most, and classes as i64")
    settings = {"reduction": reduction, "ignore_index": ignore_index, "label_smoothing": label_smoothing}
    return F.linear_cross_entropy(x, linear_weight, target, linear_bias=linear_bias, weight=weight, **settings)
