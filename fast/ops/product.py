import math
from typing import Any

import numpy as np

from opgold.fast.algorithms import rows
from opgold.fast.algorithms.contraction import contract
from opgold.fast.algorithms.norms import p_norm
from opgold.fast.core.device import Device, Pass
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.activation import activate
from opgold.fast.scalar.arithmetic import add, maximum, multiply
from opgold.fast.scalar.elementary import sigmoid, tanh
from opgold.fast.scalar.primitives import scalar
from opgold.spec import equations
from opgold.spec.call import Call
from opgold.spec.dtypes import DType, Shape

# The most differences between rows that pdist holds at once.
_DIFFERENCES_AT_ONCE = 1 << 22


@scalar
def _situ(gate: Any, up: Any, beta: Any) -> Any:
    return beta * tanh(gate / beta) * sigmoid(gate) * up


@scalar
def _capped_situ(gate: Any, up: Any, beta: Any, linear_beta: Any) -> Any:
    return _situ(gate, linear_beta * tanh(up / linear_beta), beta)


@scalar
def _determinant(a: Any, b: Any, c: Any, d: Any) -> Any:
    return a * b - c * d


@scalar
def _product_of_shares(a: Any, b: Any, a_norm: Any, b_norm: Any, eps: Any) -> Any:
    return a / maximum(a_norm, eps) * (b / maximum(b_norm, eps))


@scalar
def _difference(at: Any, out: Any, x: Any, start: int) -> None:
    """Row `start + pair` of the differences between every two rows of x."""
    pair, column = at
    count = x.shape[0]
    # Counted from the end, the pairs of the k-th row from last begin at k·(k + 1)/2.
    rest = count * (count - 1) // 2 - 1 - start - pair
    k = int((math.sqrt(8.0 * rest + 1) - 1) / 2)
    out[at] = x[count - 2 - k, column] - x[count - 1 - (rest - k * (k + 1) // 2), column]


def _product(device: Device, a: Tensor, b: Tensor, dtype: DType) -> Tensor:
    if b.ndim == 2 and (flat := a.view((int(np.prod(a.shape[:-1])), a.shape[-1]))):
        # One tall product runs faster than a stack of short ones.
        product = device.produce((flat.shape[0], b.shape[1]), dtype, device.matmul_into, flat, b)
        return device.reshape(product, (*a.shape[:-1], b.shape[1]))
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    a, b = a.broadcast_to(batch + a.shape[-2:]), b.broadcast_to(batch + b.shape[-2:])
    return device.produce((*batch, a.shape[-2], b.shape[-1]), dtype, device.matmul_into, a, b)


def multiplied(device: Device, x: Tensor, other: Tensor, dtype: DType) -> Tensor:
    """Either factor may be a vector."""
    a = device.reshape(x, (1, x.size)) if x.ndim == 1 else x
    y = _product(device, a, device.reshape(other, (other.size, 1)) if other.ndim == 1 else other, dtype)
    return device.reshape(y, y.shape[:-2] + y.shape[-2:-1] * (x.ndim > 1) + y.shape[-1:] * (other.ndim > 1))


def matmul(
    device: Device,
    x: Tensor,
    other: Tensor,
    bias: Tensor | None,
    activation: str | None,
    transpose_a: bool = False,
    transpose_b: bool = False,
    situ_beta: float = 1,
    situ_linear_beta: float | None = None,
) -> Tensor:
    a, b = x.swapaxes(-1, -2) if transpose_a else x, other.swapaxes(-1, -2) if transpose_b else other
    y = multiplied(device, a, b, x.dtype if bias is None and activation is None else x.dtype.compute)
    if bias is not None:
        y = device.map(add, y, bias, dtype=y.dtype if activation else x.dtype)
    if activation != "situ":
        return activate(device, y, activation, x.dtype)
    half = y.shape[-1] // 2
    gate, up = y.narrow(-1, 0, half), y.narrow(-1, half, half)
    if situ_linear_beta is None:
        return device.map(_situ, gate, up, situ_beta, dtype=x.dtype)
    return device.map(_capped_situ, gate, up, situ_beta, situ_linear_beta, dtype=x.dtype)


def linear(
    device: Device,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    activation: str | None,
    situ_beta: float,
    situ_linear_beta: float | None,
) -> Tensor:
    return matmul(device, x, weight, bias, activation, False, weight.ndim == 2, situ_beta, situ_linear_beta)


def mm(device: Device, x: Tensor, other: Tensor, bias: Tensor | None, activation: str | None) -> Tensor:
    return matmul(device, x, other, bias, activation)


bmm = mm


def mv(device: Device, x: Tensor, vec: Tensor, bias: Tensor | None, activation: str | None) -> Tensor:
    return matmul(device, x, vec, bias, activation)


def tensordot(device: Device, x: Tensor, b: Tensor, dims_a: Shape, dims_b: Shape) -> Tensor:
    return contract(device, [x, b], equations.paired(x.shape, b.shape, dims_a, dims_b))


def inner(device: Device, x: Tensor, other: Tensor) -> Tensor:
    if not (x.ndim and other.ndim):
        return device.map(multiply, x, other)
    return tensordot(device, x, other, (x.ndim - 1,), (other.ndim - 1,))


dot = inner


def einsum(device: Device, equation: str, tensors: list[Tensor]) -> Tensor:
    return contract(device, tensors, equations.parsed(equation, tuple(x.shape for x in tensors)))


def outer(device: Device, x: Tensor, other: Tensor) -> Tensor:
    return device.map(multiply, x.unsqueeze(1), other)


def kron(device: Device, x: Tensor, other: Tensor) -> Tensor:
    """With their axes interleaved, the two broadcast to the blocks."""
    for done in range(x.ndim):
        x = x.unsqueeze(-1 - 2 * done)
    for done in range(other.ndim):
        other = other.unsqueeze(-2 - 2 * done)
    return device.map(multiply, x, other)


def cross(device: Device, call: Call, x: Tensor, other: Tensor, dim: int) -> Tensor:
    out = device.empty(call.outputs[0].shape, x.dtype)
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        factors = x.select(dim, j), other.select(dim, k), x.select(dim, k), other.select(dim, j)
        device.assign(out.select(dim, i), device.map(_determinant, *factors))
    return out


def cosine_similarity(device: Device, x: Tensor, x2: Tensor, dim: int, eps: float) -> Tensor:
    shape = np.broadcast_shapes(x.shape, x2.shape)
    axes = (dim % len(shape),) if shape else ()
    a, b = x.broadcast_to(shape), x2.broadcast_to(shape)
    norms = (p_norm(device, each, 2, axes) for each in (a, b))
    terms = device.map(_product_of_shares, a, b, *norms, eps, dtype=x.dtype.compute)
    return rows.reduce(device, (Pass("sum"),), terms, axes, x.dtype)


def pdist(device: Device, call: Call, x: Tensor, p: float) -> Tensor:
    x = device.contiguous(x, x.dtype.compute)
    out = device.empty(call.outputs[0].shape, x.dtype)
    step = max(_DIFFERENCES_AT_ONCE // max(x.shape[1], 1), 1)
    for start in range(0, out.size, step):
        part = out.sliced(0, start, start + step)
        differences = device.empty((part.size, x.shape[1]), x.dtype)
        device.each(_difference, differences.shape, [differences], x, start)
        device.assign(part, p_norm(device, differences, p, (1,)).select(1, 0))
    return out
