from typing import Any

import numpy as np

from opgold.fast.device import Device
from opgold.fast.ops.activation import activate
from opgold.fast.scalar.arithmetic import add
from opgold.fast.scalar.elementary import sigmoid, tanh
from opgold.fast.scalar.primitives import scalar
from opgold.fast.tensor import Tensor
from opgold.spec.dtypes import DType


@scalar
def _situ(gate: Any, up: Any, beta: Any) -> Any:
    return beta * tanh(gate / beta) * sigmoid(gate) * up


@scalar
def _capped_situ(gate: Any, up: Any, beta: Any, linear_beta: Any) -> Any:
    return _situ(gate, linear_beta * tanh(up / linear_beta), beta)


def _product(device: Device, a: Tensor, b: Tensor, dtype: DType) -> Tensor:
    if b.ndim == 2 and (flat := a.view((int(np.prod(a.shape[:-1])), a.shape[-1]))):
        # One tall product runs faster than a stack of short ones.
        product = device.produce((flat.shape[0], b.shape[1]), dtype, device.matmul_into, flat, b)
        return device.reshape(product, (*a.shape[:-1], b.shape[1]))
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = a.broadcast_to(batch + a.shape[-2:]), b.broadcast_to(batch + b.shape[-2:])
    return device.produce((*batch, a.shape[-2], b.shape[-1]), dtype, device.matmul_into, a, b)


def matmul(
    device: Device,
    x: Tensor,
    other: Tensor,
    bias: Tensor | None,
    activation: str | None,
    transpose_a: bool,
    transpose_b: bool,
    situ_beta: float,
    situ_linear_beta: float | None,
) -> Tensor:
    a = x.swapaxes(-1, -2) if transpose_a else device.reshape(x, (1, x.size)) if x.ndim == 1 else x
    b = other.swapaxes(-1, -2) if transpose_b else device.reshape(other, (other.size, 1)) if other.ndim == 1 else other
    y = _product(device, a, b, x.dtype if bias is None and activation is None else x.dtype.compute)
    y = device.reshape(y, y.shape[:-2] + y.shape[-2:-1] * (x.ndim > 1) + y.shape[-1:] * (other.ndim > 1))
    if bias is not None:
        y = device.map(add, y, bias, dtype=y.dtype if activation else x.dtype)
    if activation != "situ":
        return activate(device, y, activation, x.dtype)
    half = y.shape[-1] // 2
    gate, up = y.narrow(-1, 0, half), y.narrow(-1, half, half)
    if situ_linear_beta is None:
        return device.map(_situ, gate, up, situ_beta, dtype=x.dtype)
    return device.map(_capped_situ, gate, up, situ_beta, situ_linear_beta, dtype=x.dtype)
