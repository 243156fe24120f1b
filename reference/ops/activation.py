from collections.abc import Callable
from typing import Any, cast

import numpy as np

from opgold.reference import functions
from opgold.reference.ball import B, Ball
from opgold.reference.functions import erfc, exp, log, tanh, with_absolute_tail
from opgold.reference.interval import POS_INF, ZERO
from opgold.reference.numbers import Primitive
from opgold.reference.real import Real
from opgold.reference.selection import maximum, shift

ROOT_HALF = Primitive(lambda: np.sqrt(0.5), lambda context: context.sqrt(0.5))
ROOT_8_OVER_PI = Primitive(lambda: np.sqrt(8 / np.pi), lambda context: context.sqrt(8 / context.pi))
CUBIC = Primitive(lambda: 0.044715, lambda context: context.mpf("0.044715"))


def _gated(x: B, gate: B) -> B:
    """x times a gate in [0, 1]. At −inf that is NaN, and the limit 0 is as good."""
    y = x * with_absolute_tail(gate)
    return cast(B, y.allowing(ZERO, x.near == -np.inf)) if isinstance(y, Real) and isinstance(x, Real) else y


def sigmoid(x: B) -> B:
    return functions.sigmoid(x)


def gelu(x: Real, approximate: str = "none") -> Ball:
    # erfc and sigmoid keep the tail that 1 + erf and 1 + tanh cancel away.
    gate = sigmoid((x + x * x * x * CUBIC) * ROOT_8_OVER_PI) if approximate == "tanh" else erfc(-x * ROOT_HALF) * 0.5
    # A kernel may halve last, and x·(1 + erf) can overflow.
    return _gated(x, gate).allowing(POS_INF, x.near > x.model.largest / 2 if x.model.overflows else False)


def silu(x: Ball) -> Ball:
    return _gated(x, sigmoid(x))


def softmax(x: Real, dim: int) -> Real:
    e = exp(x - shift(x, dim))
    return e / e.sum(dim, keepdim=True)


def log_softmax(x: Real, dim: int) -> Real:
    shifted = x - shift(x, dim)
    return shifted - log(exp(shifted).sum(dim, keepdim=True))


_ACTIVATIONS: dict[str, Callable[[Any], Ball]] = {
    "relu": lambda x: maximum(x, 0),
    "gelu": gelu,
    "gelu_tanh": lambda x: gelu(x, "tanh"),
    "silu": silu,
    "sigmoid": lambda x: with_absolute_tail(sigmoid(x)),
    "tanh": tanh,
}


def activate(x: Ball, activation: str | None) -> Ball:
    """A fused activation. A kernel may round to the data's type first, as two separate kernels would."""
    return _ACTIVATIONS[activation](x.narrowed()) if activation else x
