import math
from collections.abc import Callable
from functools import cache
from typing import Any

from opgold.fast.algorithms import rows
from opgold.fast.algorithms.row_gradients import RowGradient, along_axis
from opgold.fast.core.device import Device, Scalar
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.activation import gates_and_values, gating, log_softmax, softmax
from opgold.fast.scalar import activations, slopes
from opgold.fast.scalar.arithmetic import clamp, multiply
from opgold.fast.scalar.elementary import exp
from opgold.fast.scalar.exponential import at_most
from opgold.fast.scalar.primitives import like, scalar, select

_SLOPES = {"gelu": slopes.gelu, "gelu_tanh": slopes.gelu_tanh, "silu": slopes.silu, "sigmoid": slopes.sigmoid}
_GELUS = {"none": "gelu", "tanh": "gelu_tanh"}
_SOFTMAX = RowGradient(multiply, scalar(lambda grad, y, total: y * grad - y * total))
_LOG_SOFTMAX = RowGradient(scalar(lambda grad, _: grad), scalar(lambda grad, y, total: grad - exp(y) * total))


def _of_rows(
    device: Device,
    program: RowGradient,
    forward: Callable[[Device, Tensor, int], Tensor],
    grad: Tensor,
    x: Tensor,
    dim: int,
    saved_y: Tensor | None,
) -> Tensor:
    if not (x.size and x.ndim):
        return NotImplemented
    y = saved_y or forward(device, device.cast(x, x.dtype.compute), dim)
    dtype = grad.dtype if y.dtype is grad.dtype else grad.dtype.compute
    pair = (device.reshape(device.cast(each, dtype), rows.around(x.shape, dim, dim)) for each in (grad, y))
    return along_axis(device, program, *pair)


def softmax_backward(device: Device, grad: Tensor, x: Tensor, dim: int, saved_y: Tensor | None) -> Tensor:
    return _of_rows(device, _SOFTMAX, softmax, grad, x, dim, saved_y)


def log_softmax_backward(device: Device, grad: Tensor, x: Tensor, dim: int, saved_y: Tensor | None) -> Tensor:
    return _of_rows(device, _LOG_SOFTMAX, log_softmax, grad, x, dim, saved_y)


@cache
def _through(activation: str) -> Scalar:
    slope = _SLOPES[activation]
    return scalar(lambda grad, x: grad * slope(x))


def gelu_backward(device: Device, grad: Tensor, x: Tensor, approximate: str) -> Tensor:
    return device.map(_through(_GELUS[approximate]), grad, x)


def fast_gelu_backward(device: Device, grad: Tensor, x: Tensor) -> Tensor:
    return device.map(_through("gelu_tanh"), grad, x)


def silu_backward(device: Device, grad: Tensor, x: Tensor) -> Tensor:
    return device.map(_through("silu"), grad, x)


@cache
def _halves(activation: str) -> tuple[Scalar, Scalar]:
    """The gradients of the gate and of the value, as functions of (grad, gate, value)."""
    slope, gated = _SLOPES[activation], gating(activation)
    return scalar(lambda grad, gate, value: grad * value * slope(gate)), scalar(lambda grad, gate, _: gated(gate, grad))


@scalar
def _of_swish_gate(grad: Any, gate: Any, value: Any, alpha: Any, beta: Any, limit: Any) -> Any:
    gradient = grad * (clamp(value, -limit, limit) + beta) * slopes.silu(gate * alpha)
    return select(gate > limit, like(grad, 0), gradient)


@scalar
def _of_swish_value(grad: Any, gate: Any, value: Any, alpha: Any, _: Any, limit: Any) -> Any:
    return select(abs(value) > limit, like(grad, 0), grad * activations.swish(at_most(gate, limit), alpha))


def _of_gated(
    device: Device, halves: tuple[Scalar, Scalar], grad: Tensor, x: Tensor, gate: str, dim: int, *settings: float
) -> Tensor:
    def fill(out: Tensor) -> None:
        for half, function in zip(gates_and_values(out, gate, dim), halves, strict=True):
            device.map_into(half, function, [grad, *gates_and_values(x, gate, dim), *settings])

    return device.produce(x.shape, x.dtype, fill)


def glu_backward(device: Device, grad: Tensor, x: Tensor, dim: int) -> Tensor:
    return _of_gated(device, _halves("sigmoid"), grad, x, "second", dim)


def geglu_backward(device: Device, grad: Tensor, x: Tensor, approximate: str, gate: str) -> Tensor:
    return _of_gated(device, _halves(_GELUS[approximate]), grad, x, gate, -1)


def swiglu_backward(
    device: Device, grad: Tensor, x: Tensor, alpha: float, beta: float, limit: float | None, gate: str
) -> Tensor:
    settings = alpha, beta, math.inf if limit is None else limit
    return _of_gated(device, (_of_swish_gate, _of_swish_value), grad, x, gate, -1, *settings)
