import math
from typing import Any

from opgold.fast import rows
from opgold.fast.device import Device, Pass, RowProgram
from opgold.fast.scalar import elementary
from opgold.fast.scalar.arithmetic import multiply, subtract
from opgold.fast.scalar.elementary import at_least, exp_of_negative, normal_cdf
from opgold.fast.scalar.primitives import fma, like, scalar
from opgold.fast.tensor import Tensor
from opgold.spec.dtypes import DType

ROOT_8_OVER_PI = math.sqrt(8 / math.pi)


@scalar
def _relu(x: Any) -> Any:
    return at_least(x, 0)


@scalar
def _gelu(x: Any) -> Any:
    return x * normal_cdf(x)


@scalar
def _gelu_tanh(x: Any) -> Any:
    # (1 + tanh(z)) / 2 is sigmoid(2z), which keeps its tail.
    return x * elementary.sigmoid(x * fma(x * x, 0.044715 * ROOT_8_OVER_PI, ROOT_8_OVER_PI))


@scalar
def _silu(x: Any) -> Any:
    return x * elementary.sigmoid(x)


@scalar
def _shifted_exp(x: Any, top: Any) -> Any:
    return exp_of_negative(x - top)


@scalar
def _reciprocal(total: Any, *_: Any) -> Any:
    return like(total, 1) / total


@scalar
def _log(total: Any, *_: Any) -> Any:
    return elementary.log(total)


_ACTIVATIONS = {
    "relu": _relu,
    "gelu": _gelu,
    "gelu_tanh": _gelu_tanh,
    "silu": _silu,
    "sigmoid": elementary.sigmoid,
    "tanh": elementary.tanh,
}
_SOFTMAX = RowProgram((Pass("max"), Pass("sum", step=_shifted_exp, close=_reciprocal)), multiply)
_LOG_SOFTMAX = RowProgram((Pass("max"), Pass("sum", step=subtract, term=exp_of_negative, close=_log)), subtract)


def activate(device: Device, x: Tensor, activation: str | None, dtype: DType | None = None) -> Tensor:
    return device.map(_ACTIVATIONS[activation], x, dtype=dtype) if activation else x


def sigmoid(device: Device, x: Tensor) -> Tensor:
    return activate(device, x, "sigmoid")


def gelu(device: Device, x: Tensor, approximate: str) -> Tensor:
    return activate(device, x, "gelu_tanh" if approximate == "tanh" else "gelu")


def silu(device: Device, x: Tensor) -> Tensor:
    return activate(device, x, "silu")


def softmax(device: Device, x: Tensor, dim: int) -> Tensor:
    return rows.transform(device, _SOFTMAX, x, (dim,))


def log_softmax(device: Device, x: Tensor, dim: int) -> Tensor:
    return rows.transform(device, _LOG_SOFTMAX, x, (dim,))
