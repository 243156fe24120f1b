from opgold.oracle.backends.torch_ops import F, Tensor, dtype_or_none, method
from opgold.spec.dtypes import DType

sigmoid, sigmoid_ = map(method, ("sigmoid", "sigmoid_"))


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
