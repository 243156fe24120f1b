"""The states are copied into the compute type, and one pass updates the copies."""

from math import sqrt
from typing import Any

from opgold.fast.algorithms.gathering import flattened
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar import elementary
from opgold.fast.scalar.arithmetic import maximum
from opgold.fast.scalar.primitives import like, scalar
from opgold.spec.call import Call


@scalar
def _adamw(i: int, x: Any, m: Any, v: Any, largest: Any, grad: Any, settings: Any) -> None:
    """`largest` is empty without AMSGrad."""
    sign, beta1, beta2, kept, rate, correction, eps = settings
    g = grad[i] * like(x[i], sign)
    m[i] = like(g, beta1) * m[i] + like(g, 1 - beta1) * g
    v[i] = squares = like(g, beta2) * v[i] + like(g, 1 - beta2) * g * g
    if len(largest):
        largest[i] = squares = maximum(largest[i], squares)
    denominator = elementary.sqrt(squares) / like(g, correction) + like(g, eps)
    x[i] = x[i] * like(g, kept) - like(g, rate) * m[i] / denominator


@scalar
def _sgd(i: int, x: Any, buffer: Any, grad: Any, settings: Any, nesterov: int, is_first: int) -> None:
    """`buffer` is empty without momentum."""
    sign, decay, momentum, share, lr = settings
    g = grad[i] * like(x[i], sign)
    if decay != 0:
        g += like(g, decay) * x[i]
    if len(buffer):
        buffer[i] = g if is_first else like(g, momentum) * buffer[i] + like(g, share) * g
        g = g + like(g, momentum) * buffer[i] if nesterov else buffer[i]
    x[i] -= like(g, lr) * g


def _copies(device: Device, call: Call, *tensors: Tensor | None) -> list[Tensor]:
    compute = call.dtype.compute
    return [flattened(device, device.copy(x, compute)) if x else device.empty((0,), compute) for x in tensors]


def adamw_step(
    device: Device,
    call: Call,
    x: Tensor,
    grad: Tensor,
    exp_avg: Tensor,
    exp_avg_sq: Tensor,
    step: int,
    lr: float,
    beta1: float,
    beta2: float,
    max_exp_avg_sq: Tensor | None,
) -> list[Tensor]:
    outputs = _copies(device, call, x, exp_avg, exp_avg_sq, max_exp_avg_sq)
    kept, rate, correction = 1 - lr * call["weight_decay"], lr / (1 - beta1**step), sqrt(1 - beta2**step)
    settings = -1.0 if call["maximize"] else 1.0, beta1, beta2, kept, rate, correction, call["eps"]
    device.each(_adamw, x.size, outputs, flattened(device, grad), settings, work=8)
    return outputs[: len(call.outputs)]


def sgd_step(device: Device, call: Call, x: Tensor, grad: Tensor, momentum_buffer: Tensor | None) -> list[Tensor]:
    outputs, sign = _copies(device, call, x, momentum_buffer), -1.0 if call["maximize"] else 1.0
    settings = sign, call["weight_decay"], call["momentum"], 1 - call["dampening"], call["lr"]
    device.each(_sgd, x.size, outputs, flattened(device, grad), settings, call["nesterov"], call["is_first_step"])
    return outputs[: len(call.outputs)]
