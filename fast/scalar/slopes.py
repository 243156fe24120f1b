"""The derivatives of activation functions."""

import math
from typing import Any

from opgold.fast.scalar.activations import ROOT_8_OVER_PI
from opgold.fast.scalar.elementary import exp
from opgold.fast.scalar.error_function import normal_cdf
from opgold.fast.scalar.primitives import fma, like, scalar, select

PEAK_OF_NORMAL = 1 / math.sqrt(2 * math.pi)


@scalar
def _sigmoids(x: Any) -> Any:
    """Of x and of −x. As 1 minus the first, the second would lose its tail."""
    small = exp(-abs(x))
    large = like(x, 1) / (like(x, 1) + small)
    return select(x < like(x, 0), small * large, large), select(x < like(x, 0), large, small * large)


@scalar
def sigmoid(x: Any) -> Any:
    gate, rest = _sigmoids(x)
    return gate * rest


@scalar
def silu(x: Any) -> Any:
    gate, rest = _sigmoids(x)
    return gate * fma(x, rest, 1)


@scalar
def gelu(x: Any) -> Any:
    return fma(x, exp(x * x * like(x, -0.5)) * like(x, PEAK_OF_NORMAL), normal_cdf(x))


@scalar
def gelu_tanh(x: Any) -> Any:
    gate, rest = _sigmoids(x * fma(x * x, 0.044715 * ROOT_8_OVER_PI, ROOT_8_OVER_PI))
    return fma(x, gate * rest * fma(x * x, 3 * 0.044715 * ROOT_8_OVER_PI, ROOT_8_OVER_PI), gate)
