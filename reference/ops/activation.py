from collections.abc import Callable
from typing import Any, cast

import numpy as np

from opgold.reference.algorithms.exponentials import below_the_maximum, sum_of_exponentials
from opgold.reference.algorithms.extremes import either_zero
from opgold.reference.arithmetic import functions
from opgold.reference.arithmetic.allowances import (
    allow_absolute_tail,
    allow_dividing_before_adding,
    allow_plain_softplus,
    allow_slope_times_zero,
)
from opgold.reference.arithmetic.ball import B, Ball, where
from opgold.reference.arithmetic.comparison import choose, less, less_equal
from opgold.reference.arithmetic.functions import absolute, erfc, exp, expm1, log, log1p, sin, tanh
from opgold.reference.arithmetic.interval import NEG_INF, POS_INF, ZERO
from opgold.reference.arithmetic.numbers import Primitive
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.selection import clamp, maximum, minimum
from opgold.spec.rules.ops.activation import along_channels, gate_and_value

ROOT_HALF = Primitive(lambda: np.sqrt(0.5), lambda context: context.sqrt(0.5))
ROOT_8_OVER_PI = Primitive(lambda: np.sqrt(8 / np.pi), lambda context: context.sqrt(8 / context.pi))
CUBIC = Primitive(lambda: 0.044715, lambda context: context.mpf("0.044715"))
SELU_ALPHA = Primitive(lambda: 1.6732632423543772, lambda context: context.mpf("1.6732632423543772848170429916717"))
SELU_SCALE = Primitive(lambda: 1.0507009873554805, lambda context: context.mpf("1.0507009873554804934193349852946"))
QUICK = Primitive(lambda: 1.702, lambda context: context.mpf("1.702"))


def _gated(x: B, gate: B) -> B:
    """x times a gate in [0, 1]. At −inf that is NaN, and the limit 0 is as good."""
    y = either_zero(x * allow_absolute_tail(gate))  # As x/2 + x/2·erf, or the same with tanh, −0 gives +0.
    return cast(B, y.allowing(ZERO, x.near == -np.inf)) if isinstance(y, Real) and isinstance(x, Real) else y


def sigmoid(x: B) -> B:
    return functions.sigmoid(x)


def gelu(x: Real, approximate: str = "none") -> Ball:
    # erfc and sigmoid keep the tail that 1 + erf and 1 + tanh cancel away.
    gate = sigmoid((x + x * x * x * CUBIC) * ROOT_8_OVER_PI) if approximate == "tanh" else erfc(-x * ROOT_HALF) * 0.5
    # A kernel may halve last, and x·(1 + erf) can overflow.
    return _gated(x, gate).allowing(POS_INF, x.near + x.radius > x.model.largest / 2 if x.model.overflows else False)


def silu(x: Ball) -> Ball:
    return _gated(x, sigmoid(x))


def softmax(x: Real, dim: int) -> Real:
    e = exp(below_the_maximum(x, dim))
    return e / sum_of_exponentials(e, dim)


def log_softmax(x: Real, dim: int) -> Real:
    shifted = below_the_maximum(x, dim)
    return shifted - log(sum_of_exponentials(exp(shifted), dim))


def softmin(x: Real, dim: int) -> Real:
    return softmax(-x, dim)


def relu(x: B) -> B:
    return maximum(x, 0)


def relu6(x: Ball) -> Ball:
    return clamp(x, 0, 6)


def hardtanh(x: Ball, min_val: Ball, max_val: Ball) -> Ball:
    return clamp(x, min_val, max_val)


def threshold(x: Ball, threshold: Ball, value: Ball) -> Ball:
    return either_zero(choose(less_equal(x, threshold), value, x))


def leaky_relu(x: Real, negative_slope: Real) -> Real:
    return either_zero(allow_slope_times_zero(choose(less(0, x), x, x * negative_slope), x, negative_slope))


def prelu(x: Real, weight: Real) -> Real:
    return leaky_relu(x, weight.reshape(along_channels(weight.shape, x.ndim)))


def _exponential_unit(x: Real, exponent: Real, alpha: Any, scale: Any) -> Real:
    # Many kernels subtract 1 from exp, which is right only in absolute terms.
    return either_zero(choose(less(0, x), x * scale, allow_absolute_tail(expm1(exponent)) * alpha * scale))


def elu(x: Real, alpha: float, scale: float, input_scale: float) -> Real:
    return _exponential_unit(x, x * input_scale, alpha, scale)


def selu(x: Real) -> Real:
    return _exponential_unit(x, x, SELU_ALPHA, SELU_SCALE)


def celu(x: Real, alpha: float) -> Real:
    return _exponential_unit(x, x / alpha, alpha, 1)


def log_one_plus_exp(x: Real) -> Real:
    y = relu(x) + allow_absolute_tail(log1p(exp(-absolute(x))))
    return allow_plain_softplus(y, x)


def softplus(x: Real, beta: float, threshold: Real) -> Real:
    scaled = x if beta == 1 else x * beta
    overflows = x.model.overflows & (scaled.near + scaled.radius > np.log(x.model.largest))
    curve = (log_one_plus_exp(scaled) / beta).allowing(POS_INF if beta > 0 else NEG_INF, overflows)
    return choose(less(threshold, scaled), x, curve)


def log_sigmoid(x: Real) -> Real:
    return -log_one_plus_exp(-x)


def mish(x: Real) -> Real:
    return _gated(x, tanh(log_one_plus_exp(x)))


def fast_gelu(x: Real) -> Ball:
    return gelu(x, "tanh")


def quick_gelu(x: Real) -> Real:
    return _gated(x, sigmoid(x * QUICK))


def hardsigmoid(x: Real) -> Real:
    return clamp(allow_dividing_before_adding(x + 3), 0, 6) / 6


def hardswish(x: Real) -> Real:
    y = (x * hardsigmoid(x)).allowing(ZERO, x.near == -np.inf)
    # A kernel may divide last, and 6x can overflow.
    return y.allowing(POS_INF, x.model.overflows & (x.near > x.model.largest / 6))


def softsign(x: Real) -> Real:
    return either_zero(x / (1 + absolute(x)))


def hardshrink(x: Real, lambd: Real) -> Real:
    return either_zero(choose(less_equal(absolute(x), lambd), 0, x))


def softshrink(x: Real, lambd: Real) -> Real:
    return either_zero(choose(less_equal(absolute(x), lambd), 0, x - where(x.near < 0, -lambd, lambd)))


def snake(x: Real, alpha: Real, beta: Real | None, eps: float) -> Real:
    alpha, beta = (each.reshape(along_channels(each.shape, x.ndim)) for each in (alpha, beta or alpha))
    wave = sin(alpha * x)
    # The square may be (1 − cos 2αx) / 2.
    return either_zero(x + allow_absolute_tail(wave * wave) * (1 / (beta + eps)))


def softcap_logits(x: Real, cap: Real) -> Real:
    # Triton has no tanh, so kernels write 2·sigmoid(2x) − 1.
    return either_zero(cap * allow_absolute_tail(tanh(x / cap)))


def glu(x: Real, dim: int) -> Real:
    g, u = (x[(slice(None),) * dim + (part,)] for part in gate_and_value("second", x.shape[dim]))
    return either_zero(allow_absolute_tail(sigmoid(g)).narrowed() * u)


def _split(x: Real, gate: str) -> tuple[Real, Real]:
    gates, values = gate_and_value(gate, x.shape[-1])
    return x[..., gates], x[..., values]


def reglu(x: Real, gate: str) -> Real:
    g, u = _split(x, gate)
    return relu(g) * u


def geglu(x: Real, approximate: str, gate: str) -> Ball:
    g, u = _split(x, gate)
    return gelu(g, approximate).narrowed() * u


def swiglu(x: Real, alpha: float, beta: float, limit: Real | None, gate: str) -> Real:
    g, u = _split(x, gate)
    if limit is not None:
        g, u = minimum(g, limit), clamp(u, -limit, limit)
    return either_zero(_gated(g, sigmoid(g * alpha)).narrowed() * ((u + beta).narrowed() if beta else u))


_ACTIVATIONS: dict[str, Callable[[Any], Ball]] = {
    "relu": relu,
    "gelu": gelu,
    "gelu_tanh": lambda x: gelu(x, "tanh"),
    "silu": silu,
    "sigmoid": lambda x: allow_absolute_tail(sigmoid(x)),
    "tanh": tanh,
}


def activate(x: Ball, activation: str | None) -> Ball:
    """A fused activation. A kernel may round to the data's type first, as two separate kernels would."""
    return _ACTIVATIONS[activation](x.narrowed()) if activation else x
