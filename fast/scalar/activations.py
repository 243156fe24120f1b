"""Activation functions of one element."""

import math
from collections.abc import Callable
from typing import Any

from opgold.fast.scalar.arithmetic import clamp
from opgold.fast.scalar.circular import is_moderate, moderate_sin
from opgold.fast.scalar.elementary import expm1, sigmoid, sin, tanh
from opgold.fast.scalar.error_function import normal_cdf
from opgold.fast.scalar.exponential import at_least, at_most
from opgold.fast.scalar.primitives import fma, like, scalar, select
from opgold.fast.scalar.shortcuts import with_shortcut
from opgold.fast.scalar.special import logaddexp

ROOT_8_OVER_PI = math.sqrt(8 / math.pi)


@scalar
def relu(x: Any) -> Any:
    return at_least(x, 0)


@scalar
def gelu(x: Any) -> Any:
    return x * normal_cdf(x)


@scalar
def gelu_tanh(x: Any) -> Any:
    # (1 + tanh(z)) / 2 is sigmoid(2z), which keeps its tail.
    return x * sigmoid(x * fma(x * x, 0.044715 * ROOT_8_OVER_PI, ROOT_8_OVER_PI))


@scalar
def silu(x: Any) -> Any:
    return x * sigmoid(x)


@scalar
def swish(x: Any, alpha: Any) -> Any:
    return x * sigmoid(x * alpha)


@scalar
def threshold(x: Any, limit: Any, value: Any) -> Any:
    return select(x <= limit, value, x)


@scalar
def leaky_relu(x: Any, slope: Any) -> Any:
    return select(x > 0, x, x * slope)


@scalar
def elu(x: Any, alpha: Any, scale: Any, input_scale: Any) -> Any:
    return select(x > 0, x, alpha * expm1(x * input_scale)) * scale


@scalar
def log_one_plus_exp(x: Any) -> Any:
    return logaddexp(x, like(x, 0))


@scalar
def softplus(x: Any, beta: Any, limit: Any) -> Any:
    return select(x * beta > limit, x, log_one_plus_exp(x * beta) / beta)


@scalar
def log_sigmoid(x: Any) -> Any:
    return -log_one_plus_exp(-x)


@scalar
def mish(x: Any) -> Any:
    return x * tanh(log_one_plus_exp(x))


@scalar
def hardsigmoid(x: Any) -> Any:
    return clamp(x + like(x, 3), 0, 6) / like(x, 6)


@scalar
def hardswish(x: Any) -> Any:
    return x * hardsigmoid(x)


@scalar
def softsign(x: Any) -> Any:
    return x / (like(x, 1) + abs(x))


@scalar
def hardshrink(x: Any, lambd: Any) -> Any:
    return select(abs(x) <= lambd, like(x, 0), x)


@scalar
def softshrink(x: Any, lambd: Any) -> Any:
    return select(abs(x) <= lambd, like(x, 0), x - math.copysign(lambd, x))


def _snake_with(sine: Callable[..., Any]) -> Callable[..., Any]:
    @scalar
    def snake(x: Any, alpha: Any, beta: Any, eps: Any) -> Any:
        wave = sine(alpha * x)
        return x + wave * wave / (beta + eps)

    return snake


snake = with_shortcut(
    _snake_with(sin), ("f32",), scalar(lambda x, alpha, _, __: is_moderate(alpha * x)), _snake_with(moderate_sin)
)


@scalar
def softcap(x: Any, cap: Any) -> Any:
    return cap * tanh(x / cap)


@scalar
def swiglu(gate: Any, value: Any, alpha: Any, beta: Any, limit: Any) -> Any:
    return swish(at_most(gate, limit), alpha) * (clamp(value, -limit, limit) + beta)
