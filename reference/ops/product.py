import numpy as np

from opgold.reference.ball import Ball
from opgold.reference.functions import sigmoid, tanh, with_absolute_tail
from opgold.reference.ops.activation import activate


def _capped(x: Ball, cap: float | None) -> Ball:
    return x if cap is None else tanh(x / cap) * cap


def _situ(y: Ball, beta: float, linear_beta: float | None) -> Ball:
    half = y.shape[-1] // 2
    gate, up = y[..., :half], y[..., half:]
    return (_capped(gate, beta) * with_absolute_tail(sigmoid(gate))).narrowed() * _capped(up, linear_beta)


def matmul(
    x: Ball,
    other: Ball,
    bias: Ball | None,
    activation: str | None,
    transpose_a: bool,
    transpose_b: bool,
    situ_beta: float,
    situ_linear_beta: float | None,
) -> Ball:
    a = x.swapaxes(-1, -2) if transpose_a else x.move(np.atleast_2d)
    b = other.swapaxes(-1, -2) if transpose_b else other[:, None] if other.ndim == 1 else other
    vector_axes = (-2,) * (x.ndim == 1) + (-1,) * (other.ndim == 1)
    y = a.dot(b, running=bias is not None).move(lambda array: array.squeeze(vector_axes))
    if bias is not None:
        y = y.narrowed() + bias.carried_through(a.shape[-1])
    return _situ(y.narrowed(), situ_beta, situ_linear_beta) if activation == "situ" else activate(y, activation)
