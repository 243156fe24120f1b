"""f32 functions on a GPU's special-function units, in place of the shared ones.

They take fewer instructions than the shared polynomials, and on 16-bit data a GPU has few to spare for each element.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

from numba import float32
from numba.extending import overload

from opgold.fast.cuda.instructions import instruction
from opgold.fast.scalar import circular, elementary, error_function, exponential, trigonometric
from opgold.fast.scalar.error_function import TAIL_OVER, TAIL_UNDER
from opgold.fast.scalar.exponential import LOG2_E, at_most
from opgold.fast.scalar.primitives import polynomial, select

_power_of_two = instruction("ex2.approx.f32", float32, float32)  # Within 2 ULP.
_normal_power_of_two = instruction("ex2.approx.ftz.f32", float32, float32)
_reciprocal = instruction("rcp.approx.ftz.f32", float32, float32)  # Within 1 ULP.
# Many of the shared ones work in f64, which most GPUs do slowly.
_FROM_LIBDEVICE = {
    elementary: "exp expm1 log log1p log2 log10 sin cos tanh",
    trigonometric: "tan asin acos atan atan2 hypot sinh cosh asinh acosh atanh",
    error_function: "erf erfc",
}


def _exp_of_negative(x: Any) -> Any:
    return _normal_power_of_two((x * float32(LOG2_E),))


def _sigmoid(x: Any) -> Any:
    small = math.exp(-abs(x))
    return select(x < float32(0), small, 1) * _reciprocal((float32(1) + small,))


def _normal_cdf(x: Any) -> Any:
    a = at_most(abs(x), 15)
    ratio = polynomial(a, TAIL_OVER) * _reciprocal((polynomial(a, TAIL_UNDER),))
    tail = ratio * _power_of_two((a * a * float32(-0.5 * LOG2_E),))
    return select(x < float32(0), tail, float32(1) - tail)


def _replace(shared: Callable[..., Any], own: Callable[..., Any]) -> None:
    options = {"forceinline": True}
    overload(shared, target="cuda", strict=False, jit_options=options)(lambda *x: own if x[0] == float32 else None)


def _calling(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *x: function(*x)


@cache
def register_f32_functions() -> None:
    """On a GPU, the functions of `math` are libdevice's."""
    for module, names in _FROM_LIBDEVICE.items():
        for name in names.split():
            _replace(getattr(module, name), _calling(getattr(math, name)))
    _replace(elementary.power, lambda x, y: math.pow(x, float32(y)))
    _replace(circular.moderate_sin, _calling(math.sin))
    _replace(exponential.exp_of_negative, _exp_of_negative)
    _replace(elementary.sigmoid, _sigmoid)
    _replace(error_function.normal_cdf, _normal_cdf)
