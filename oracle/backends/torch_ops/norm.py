from collections.abc import Callable

from opgold.oracle.backends.torch_ops import F, Tensor, activated, torch
from opgold.spec.dtypes import Shape


def _require_one_dtype(x: Tensor, *weights: Tensor) -> None:
    dtypes = {tensor.dtype for tensor in weights if tensor is not None}
    if len(dtypes) > 1 or (x.is_cuda and dtypes - {x.dtype}):
        raise NotImplementedError("PyTorch's norms do not take this mix of dtypes")


def layer_norm(
    x: Tensor, normalized_shape: Shape, weight: Tensor, bias: Tensor, eps: float, activation: str | None
) -> Tensor:
    _require_one_dtype(x, weight, bias)
    return activated(F.layer_norm(x, normalized_shape, weight, bias, eps), activation)


def rms_norm(x: Tensor, normalized_shape: Shape, weight: Tensor, eps: float, activation: str | None) -> Tensor:
    return activated(F.rms_norm(x, normalized_shape, weight, eps), activation)


def _by_channel(name: str) -> Callable[..., Tensor]:
    def norm(
        x: Tensor,
        weight: Tensor,
        bias: Tensor,
        running_mean: Tensor,
        running_var: Tensor,
        eps: float,
        activation: str | None,
    ) -> Tensor:
        _require_one_dtype(x, weight, bias, running_mean, running_var)
        own_statistics = running_mean is None
        y = getattr(torch, name)(x, weight, bias, running_mean, running_var, own_statistics, 0, eps, True)
        return activated(y, activation)

    return norm


batch_norm, instance_norm = map(_by_channel, ("batch_norm", "instance_norm"))


def group_norm(x: Tensor, num_groups: int, weight: Tensor, bias: Tensor, eps: float, activation: str | None) -> Tensor:
    _require_one_dtype(x, weight, bias)
    return activated(torch.group_norm(x, num_groups, weight, bias, eps), activation)


def normalize(x: Tensor, p: float, dim: int, eps: float) -> Tensor:
    return F.normalize(x, p, dim, eps)


def renorm(x: Tensor, p: float, dim: int, maxnorm: float) -> Tensor:
    return x.renorm(p, dim, maxnorm)


def renorm_(x: Tensor, p: float, dim: int, maxnorm: float) -> Tensor:
    return x.renorm_(p, dim, maxnorm)
