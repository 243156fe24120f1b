import math
from functools import cache
from typing import Any

from opgold.fast.algorithms import rows
from opgold.fast.core.device import Device, Pass, RowProgram, Scalar
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.reduction import below_other_top
from opgold.fast.scalar import activations, elementary
from opgold.fast.scalar.arithmetic import clamp, multiply, negate, subtract
from opgold.fast.scalar.exponential import exp_of_negative
from opgold.fast.scalar.primitives import like, scalar
from opgold.spec.dtypes import DType
from opgold.spec.rules.ops.activation import along_channels, gate_and_value

SELU_ALPHA, SELU_SCALE = 1.6732632423543772, 1.0507009873554805


@scalar
def _shifted_exp(x: Any, top: Any) -> Any:
    return exp_of_negative(x - top)


@scalar
def _shifted_exp_of_negated(x: Any, top: Any) -> Any:
    return exp_of_negative(-x - top)


@scalar
def _reciprocal(total: Any, *_: Any) -> Any:
    return like(total, 1) / total


@scalar
def _log(total: Any, *_: Any) -> Any:
    return elementary.log(total)


_ACTIVATIONS = {
    "relu": activations.relu,
    "gelu": activations.gelu,
    "gelu_tanh": activations.gelu_tanh,
    "silu": activations.silu,
    "sigmoid": elementary.sigmoid,
    "tanh": elementary.tanh,
}
_EXPONENTIALS = Pass("sum", step=_shifted_exp, close=_reciprocal, rebase=below_other_top)
_SOFTMAX = RowProgram((Pass("max"), _EXPONENTIALS), multiply)
_SOFTMIN = RowProgram((Pass("max", term=negate), _EXPONENTIALS._replace(step=_shifted_exp_of_negated)), multiply)
LOG_SOFTMAX = RowProgram(
    (Pass("max"), _EXPONENTIALS._replace(step=subtract, term=exp_of_negative, close=_log)), subtract
)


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
    return rows.transform(device, LOG_SOFTMAX, x, (dim,))


def softmin(device: Device, x: Tensor, dim: int) -> Tensor:
    return rows.transform(device, _SOFTMIN, x, (dim,))


def relu(device: Device, x: Tensor) -> Tensor:
    return device.map(activations.relu, x)


def relu6(device: Device, x: Tensor) -> Tensor:
    return hardtanh(device, x, 0, 6)


def hardtanh(device: Device, x: Tensor, min_val: float, max_val: float) -> Tensor:
    return device.map(clamp, x, min_val, max_val)


def threshold(device: Device, x: Tensor, threshold: float, value: float) -> Tensor:
    return device.map(activations.threshold, x, threshold, value)


def leaky_relu(device: Device, x: Tensor, negative_slope: float) -> Tensor:
    return device.map(activations.leaky_relu, x, negative_slope)


def _by_channel(device: Device, weight: Tensor, x: Tensor) -> Tensor:
    return device.reshape(weight, along_channels(weight.shape, x.ndim))


def prelu(device: Device, x: Tensor, weight: Tensor) -> Tensor:
    return device.map(activations.leaky_relu, x, _by_channel(device, weight, x))


def elu(device: Device, x: Tensor, alpha: float, scale: float, input_scale: float) -> Tensor:
    return device.map(activations.elu, x, alpha, scale, input_scale)


def selu(device: Device, x: Tensor) -> Tensor:
    return elu(device, x, SELU_ALPHA, SELU_SCALE, 1)


def celu(device: Device, x: Tensor, alpha: float) -> Tensor:
    return elu(device, x, alpha, 1, 1 / alpha)


def softplus(device: Device, x: Tensor, beta: float, threshold: float) -> Tensor:
    return device.map(activations.softplus, x, beta, threshold)


def log_sigmoid(device: Device, x: Tensor) -> Tensor:
    return device.map(activations.log_sigmoid, x)


def mish(device: Device, x: Tensor) -> Tensor:
    return device.map(activations.mish, x)


def fast_gelu(device: Device, x: Tensor) -> Tensor:
    return device.map(activations.gelu_tanh, x)


def quick_gelu(device: Device, x: Tensor) -> Tensor:
    return device.map(activations.swish, x, 1.702)


def hardsigmoid(device: Device, x: Tensor) -> Tensor:
    return device.map(activations.hardsigmoid, x)


def hardswish(device: Device, x: Tensor) -> Tensor:
    return device.map(activations.hardswish, x)


def softsign(device: Device, x: Tensor) -> Tensor:
    return device.map(activations.softsign, x)


def hardshrink(device: Device, x: Tensor, lambd: float) -> Tensor:
    return device.map(activations.hardshrink, x, lambd)


def softshrink(device: Device, x: Tensor, lambd: float) -> Tensor:
    return device.map(activations.softshrink, x, lambd)


def snake(device: Device, x: Tensor, alpha: Tensor, beta: Tensor | None, eps: float) -> Tensor:
    return device.map(activations.snake, x, _by_channel(device, alpha, x), _by_channel(device, beta or alpha, x), eps)


def softcap_logits(device: Device, x: Tensor, cap: Tensor | float) -> Tensor:
    return device.map(activations.softcap, x, cap)


@cache
def gating(activation: str) -> Scalar:
    """The scalar function activation(gate) · value."""
    function = _ACTIVATIONS[activation]

    @scalar
    def gated(gate: Any, value: Any) -> Any:
        return function(gate) * value

    return gated


def gates_and_values(x: Tensor, gate: str, dim: int = -1) -> list[Tensor]:
    return [x.sliced(dim, part.start, part.stop, part.step) for part in gate_and_value(gate, x.shape[dim])]


def glu(device: Device, x: Tensor, dim: int) -> Tensor:
    return device.map(gating("sigmoid"), *gates_and_values(x, "second", dim))


def reglu(device: Device, x: Tensor, gate: str) -> Tensor:
    return device.map(gating("relu"), *gates_and_values(x, gate))


def geglu(device: Device, x: Tensor, approximate: str, gate: str) -> Tensor:
    return device.map(gating("gelu_tanh" if approximate == "tanh" else "gelu"), *gates_and_values(x, gate))


def swiglu(device: Device, x: Tensor, alpha: float, beta: float, limit: float | None, gate: str) -> Tensor:
    return device.map(activations.swiglu, *gates_and_values(x, gate), alpha, beta, math.inf if limit is None else limit)
