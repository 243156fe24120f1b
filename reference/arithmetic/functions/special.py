"""The error function and the logistic function. SciPy is slow to import, and most ops do without it."""

from typing import Any, cast

import numpy as np

from opgold.reference.arithmetic.arrays import select
from opgold.reference.arithmetic.ball import B
from opgold.reference.arithmetic.complex import Complex
from opgold.reference.arithmetic.functions.exponential import exp
from opgold.reference.arithmetic.functions.function import THROUGH_EXP, Function, nearest_to_zero
from opgold.reference.arithmetic.functions.trigonometric import tanh
from opgold.reference.arithmetic.model import Charge
from opgold.reference.arithmetic.numbers import Primitive
from opgold.spec.dtypes import Array


def _float_erf(x: Array) -> Array:
    import scipy.special

    return scipy.special.erf(x)


def _float_erfc(x: Array) -> Array:
    import scipy.special

    result = scipy.special.erfc(x)
    # SciPy's is 0 where the true value is still a subnormal.
    return np.where(x > 26, np.exp(-x * x) * scipy.special.erfcx(np.abs(x)), result) if np.any(x > 26) else result


def _float_erfinv(x: Array) -> Array:
    import scipy.special

    inside = np.abs(x) <= 1  # Outside its domain, SciPy's is a hundred times slower.
    return np.where(inside, np.copysign(scipy.special.erfinv(np.where(inside, x, 0)), x), np.nan)


def _clipped(x: Any) -> Any:
    # mpmath overflows on huge arguments. Past 1000, erfc is beyond the reach of any product of float64 values.
    return max(min(x, 1000), -1000)


def _erfinv(context: Any, x: Any) -> Any:
    """Newton's method from the float64 value, which is many times faster than mpmath's own search."""
    if abs(x) == 1:
        return x * context.inf
    with context.extraprec(64):
        y = context.mpf(float(_float_erfinv(np.asarray(float(x)))))
        for _ in range((context.prec // 40).bit_length()):
            y -= (context.erf(y) - x) * context.exp(y * y) * context.sqrt(context.pi) / 2
        return y


def _logistic(x: Array) -> Array:
    small = np.exp(-np.abs(x))
    return select(np.asarray(x < 0), small, 1) / (1 + small)


erf = Function(
    "erf",
    Primitive(_float_erf, lambda context, x: context.erf(_clipped(x))),
    Charge(ulps=16),
    steepest=lambda x, r: 2 / np.sqrt(np.pi) * np.exp(-(nearest_to_zero(x, r) ** 2)),
)
erfc = Function("erfc", Primitive(_float_erfc, lambda context, x: context.erfc(_clipped(x))), THROUGH_EXP, erf.steepest)
erfinv = Function(
    "erfinv",
    Primitive(_float_erfinv, _erfinv),
    THROUGH_EXP,
    steepest=lambda x, r: np.sqrt(np.pi) / 2 * np.exp(_float_erfinv(np.minimum(np.abs(x) + r, 1)) ** 2),
)
logistic = Function(
    "sigmoid",
    Primitive(_logistic, lambda context, x: 1 / (1 + context.exp(-x))),
    THROUGH_EXP,
    steepest=lambda x, r: 0.25 * np.cosh(nearest_to_zero(x, r) / 2) ** -2,
    formula=lambda x: tanh(x * 0.5) * 0.5 + 0.5,
)


def sigmoid(x: B) -> B:
    return cast(B, 1 / (1 + exp(-x))) if isinstance(x, Complex) else logistic(x)
