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
from opgold.fast.scalar import elementary
from opgold.fast.scalar.elementary import LOG2_E, TAIL_32, at_most
from opgold.fast.scalar.primitives import fma, polynomial, select

_power_of_two = instruction("ex2.approx.f32", float32, float32)  # Within 2 ULP.
_normal_power_of_two = instruction("ex2.approx.ftz.f32", float32, float32)
_reciprocal = instruction("rcp.approx.ftz.f32", float32, float32)  # Within 1 ULP.


def _exp_of_negative(x: Any) -> Any:
    return _normal_power_of_two((x * float32(LOG2_E),))


def _sigmoid(x: Any) -> Any:
    small = math.exp(-abs(x))
    return select(x < float32(0), small, 1) * _reciprocal((float32(1) + small,))


def _normal_cdf(x: Any) -> Any:
    a = at_most(abs(x), 15)
    t = _reciprocal((fma(a, 0.25, 1),))
    tail = t * polynomial(t - float32(0.5), TAIL_32) * _power_of_two((a * a * float32(-0.5 * LOG2_E),))
    return select(x < float32(0), tail, float32(1) - tail)


def _replace(shared: Callable[..., Any], own: Callable[..., Any]) -> None:
    options = {"forceinline": True}
    overload(shared, target="cuda", strict=False, jit_options=options)(lambda x: own if x == float32 else None)


@cache
def register_f32_functions() -> None:
    """On a GPU, the functions of `math` are libdevice's."""
    _replace(elementary.exp, lambda x: math.exp(x))
    _replace(elementary.log, lambda x: math.log(x))
    _replace(elementary.tanh, lambda x: math.tanh(x))
    _replace(elementary.exp_of_negative, _exp_of_negative)
    _replace(elementary.sigmoid, _sigmoid)
    _replace(elementary.normal_cdf, _normal_cdf)
