"""Functions of probability that are short formulas over the elementary ones."""

from typing import Any

from opgold.fast.scalar.arithmetic import clamp, maximum
from opgold.fast.scalar.elementary import exp, exp2, log, log1p
from opgold.fast.scalar.exponential import LOG2_E
from opgold.fast.scalar.primitives import fma, like, scalar, select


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
