from opgold.oracle.backends.torch_ops import F, Tensor, activated
from opgold.spec.dtypes import Shape


def layer_norm(
    x: Tensor, normalized_shape: Shape, weight: Tensor, bias: Tensor, eps: float, activation: str | None
) -> Tensor:
    dtypes = {tensor.dtype for tensor in (weight, bias) if tensor is not None}
    if len(dtypes) > 1 or (x.is_cuda and dtypes - {x.dtype}):
        raise NotImplementedError("PyTorch's layer_norm does not take this mix of dtypes")
    return activated(F.layer_norm(x, normalized_shape, weight, bias, eps), activation)


def rms_norm(x: Tensor, normalized_shape: Shape, weight: Tensor, eps: float, activation: str | None) -> Tensor:
    return activated(F.rms_norm(x, normalized_shape, weight, eps), activation)
