from collections.abc import Callable

from opgold.oracle.backends.torch_ops import F, Tensor, dtype_or_none, method, torch
from opgold.spec.dtypes import DType

sigmoid, sigmoid_, relu, relu_ = map(method, ("sigmoid", "sigmoid_", "relu", "relu_"))


def _aten(name: str) -> Callable[..., Tensor]:
    """For an op whose parameters have PyTorch's names. torch.nn.functional hides some of them."""
    return lambda x, **settings: getattr(torch.ops.aten, name)(x, **settings)


elu, elu_, selu, selu_, celu, celu_ = map(_aten, ("elu", "elu_", "selu", "selu_", "celu", "celu_"))
relu6, relu6_, hardtanh, hardtanh_ = map(_aten, ("relu6", "relu6_", "hardtanh", "hardtanh_"))
leaky_relu, leaky_relu_, threshold, threshold_ = map(_aten, ("leaky_relu", "leaky_relu_", "threshold", "threshold_"))
hardsigmoid, hardsigmoid_, hardswish, hardswish_ = map(
    _aten, ("hardsigmoid", "hardsigmoid_", "hardswish", "hardswish_")
)
hardshrink, softshrink, softplus, log_sigmoid = map(_aten, ("hardshrink", "softshrink", "softplus", "log_sigmoid"))
mish, mish_, gelu_, glu = map(_aten, ("mish", "mish_", "gelu_", "glu"))


def gelu(x: Tensor, approximate: str) -> Tensor:
    return F.gelu(x, approximate=approximate)


def silu(x: Tensor) -> Tensor:
    return F.silu(x)


def silu_(x: Tensor) -> Tensor:
    return F.silu(x, inplace=True)


def softmax(x: Tensor, dim: int, dtype: DType | None) -> Tensor:
    return x.softmax(dim, dtype=dtype_or_none(dtype))


def log_softmax(x: Tensor, dim: int, dtype: DType | None) -> Tensor:
    return x.log_softmax(dim, dtype=dtype_or_none(dtype))


def softmin(x: Tensor, dim: int, dtype: DType | None) -> Tensor:
    return F.softmin(x, dim, dtype=dtype_or_none(dtype))


def fast_gelu(x: Tensor) -> Tensor:
    return F.gelu(x, approximate="tanh")


def softsign(x: Tensor) -> Tensor:
    return F.softsign(x)


def prelu(x: Tensor, weight: Tensor) -> Tensor:
    if weight.dtype != x.dtype or weight.ndim > 1:
        raise NotImplementedError("PyTorch's prelu takes only a vector of x's dtype")
    return F.prelu(x, weight)
