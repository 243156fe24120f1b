"""Functions of probability that are short formulas over the elementary ones."""

import math
from typing import Any

import numpy as np

from opgold.fast.scalar.arithmetic import clamp, maximum
from opgold.fast.scalar.elementary import LOG2_E, exp, exp2, log, log1p
from opgold.fast.scalar.primitives import fma, like, scalar, select

# The constant of Winitzki's closed form for erfinv, which is good to 0.2%.
WINITZKI = 0.147
HALF_ROOT_PI = math.sqrt(math.pi) / 2


@scalar
def _gap(a: Any, b: Any) -> Any:
    return select(a == b, like(a, 0), -abs(a - b))  # Equal infinities would give NaN.


@scalar
def logaddexp(a: Any, b: Any) -> Any:
    return maximum(a, b) + log1p(exp(_gap(a, b)))


@scalar
def logaddexp2(a: Any, b: Any) -> Any:
    return fma(log1p(exp2(_gap(a, b))), LOG2_E, maximum(a, b))


@scalar
def xlogy(x: Any, y: Any) -> Any:
    return select((x == 0) & (y == y), like(x, 0), x * log(y))


@scalar
def xlog1py(x: Any, y: Any) -> Any:
    return select((x == 0) & (y == y), like(x, 0), x * log1p(y))


@scalar
def logit(x: Any) -> Any:
    return log(x / (like(x, 1) - x))


@scalar
def limited_logit(x: Any, limit: Any) -> Any:
    """Clamping the result spares rounding 1 − eps."""
    return clamp(logit(clamp(x, 0, 1)), -limit, limit)


@scalar
def erfinv(x: Any) -> Any:
    size = np.float64(abs(x))
    depth = -math.log((1 - size) * (1 + size))
    middle = 2 / (math.pi * WINITZKI) - depth / 2
    y = math.sqrt(math.sqrt(middle * middle + depth / WINITZKI) - middle) if size > 0.01 else size * HALF_ROOT_PI
    for _ in range(3):  # Halley's method. Near 1, only erfc has the digits.
        excess = math.erf(y) - size if size < 0.5 else (1 - size) - math.erfc(y)
        step = excess * HALF_ROOT_PI * math.exp(y * y)
        y -= step / (1 + y * step)
    return math.copysign(like(x, select(size == 1, math.inf, y)), x)
