import numpy as np

from opgold.reference.algorithms.norms import p_norm
from opgold.reference.arithmetic.allowances import allow_absolute_tail, allow_dividing_last
from opgold.reference.arithmetic.ball import Ball
from opgold.reference.arithmetic.functions import sigmoid, tanh
from opgold.reference.arithmetic.interval import NAN
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.selection import maximum
from opgold.reference.ops.activation import activate
from opgold.reference.ops.product.contraction import added_to_zero, contract
from opgold.spec import equations
from opgold.spec.call import Call
from opgold.spec.dtypes import Shape
from opgold.spec.memory import require_memory

# What a difference between two rows takes for each element, with all that its norm computes.
_BYTES_PER_DIFFERENCE = 120


def _capped(x: Ball, cap: float | None) -> Ball:
    return x if cap is None else tanh(x / cap) * cap


def _situ(y: Ball, beta: float, linear_beta: float | None) -> Ball:
    half = y.shape[-1] // 2
    gate, up = y[..., :half], y[..., half:]
    return (_capped(gate, beta) * allow_absolute_tail(sigmoid(gate))).narrowed() * _capped(up, linear_beta)


def matmul(
    x: Ball,
    other: Ball,
    bias: Ball | None,
    activation: str | None,
    transpose_a: bool = False,
    transpose_b: bool = False,
    situ_beta: float = 1,
    situ_linear_beta: float | None = None,
) -> Ball:
    a = x.swapaxes(-1, -2) if transpose_a else x.move(np.atleast_2d)
    b = other.swapaxes(-1, -2) if transpose_b else other[:, None] if other.ndim == 1 else other
    vector_axes = (-2,) * (x.ndim == 1) + (-1,) * (other.ndim == 1)
    y = a.dot(b, running=bias is not None).move(lambda array: array.squeeze(vector_axes))
    if bias is not None:
        y = y.narrowed() + bias.carried_through(a.shape[-1])
    return _situ(y.narrowed(), situ_beta, situ_linear_beta) if activation == "situ" else activate(y, activation)


def linear(
    x: Ball, weight: Ball, bias: Ball | None, activation: str | None, situ_beta: float, situ_linear_beta: float | None
) -> Ball:
    return matmul(x, weight, bias, activation, False, weight.ndim == 2, situ_beta, situ_linear_beta)


def mm(x: Ball, other: Ball, bias: Ball | None, activation: str | None) -> Ball:
    return matmul(x, other, bias, activation)


bmm = mm


def mv(x: Ball, vec: Ball, bias: Ball | None, activation: str | None) -> Ball:
    return matmul(x, vec, bias, activation)


def tensordot(x: Ball, b: Ball, dims_a: Shape, dims_b: Shape) -> Ball:
    return contract([x, b], equations.paired(x.shape, b.shape, dims_a, dims_b))


def inner(x: Ball, other: Ball) -> Ball:
    if not (x.shape and other.shape):
        return added_to_zero(x * other)
    return tensordot(x, other, (x.ndim - 1,), (other.ndim - 1,))


dot = inner


def einsum(equation: str, tensors: list[Ball]) -> Ball:
    return contract(tensors, equations.parsed(equation, tuple(x.shape for x in tensors)))


def outer(x: Ball, other: Ball) -> Ball:
    return added_to_zero(x[:, None] * other)


def kron(x: Ball, other: Ball, call: Call) -> Ball:
    shape = call.outputs[0].shape
    a, b = ((1,) * (len(shape) - each.ndim) + each.shape for each in (x, other))
    blocks = x.reshape([length for n in a for length in (n, 1)]) * other.reshape(
        [length for n in b for length in (1, n)]
    )
    return blocks.reshape(shape)


def cross(x: Ball, other: Ball, dim: int) -> Ball:
    def ahead(v: Ball, steps: int) -> Ball:
        return v.move(lambda array: np.roll(array, -steps, dim))

    return ahead(x, 1) * ahead(other, 2) - ahead(x, 2) * ahead(other, 1)


def cosine_similarity(x: Real, x2: Real, dim: int, eps: float) -> Real:
    shape = np.broadcast_shapes(x.shape, x2.shape)
    # Along the other axes, a broadcast operand would only repeat its norms.
    along = tuple(length if axis == dim % len(shape) else 1 for axis, length in enumerate(shape))
    a, b = (
        each.move(lambda array: np.broadcast_to(array, np.broadcast_shapes(array.shape, along))) for each in (x, x2)
    )
    first, second = (maximum(p_norm(each, 2, dim, keepdim=True), eps) for each in (a, b))
    return allow_dividing_last((a / first) * (b / second), (a, b), (first, second)).sum(dim)


def pdist(x: Real, call: Call) -> Real:
    require_memory(call, _BYTES_PER_DIFFERENCE * call.outputs[0].size * x.shape[1])
    first, second = np.triu_indices(x.shape[0], 1)
    differences = x[first] - x[second]
    # Where p is 0, a NaN may be counted as a difference or passed on.
    return p_norm(differences, call["p"], 1).allowing(NAN, np.asarray(np.isnan(differences.near).any(1)))
