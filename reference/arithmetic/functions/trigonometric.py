"""Circular and hyperbolic functions, and their inverses. The limits in ULP are OpenCL's."""

from typing import Any

import numpy as np

from opgold.reference.arithmetic.functions.binary import atan2
from opgold.reference.arithmetic.functions.exponential import exp, log, sqrt
from opgold.reference.arithmetic.functions.function import THROUGH_EXP, ComplexBounds, Function, nearest_to_zero
from opgold.reference.arithmetic.model import Charge
from opgold.reference.arithmetic.numbers import Primitive
from opgold.spec.dtypes import Array


def _tanh_on_complex(z: Array, radius: Array, size: Array) -> tuple[Array, Array]:
    slope = np.abs(1 - np.tanh(z) ** 2)
    # A disc that is small beside its distance from the poles has at most twice the slope of its centre.
    return np.where(radius * (1 + size) < 1 / 8, 2 * slope, np.inf), size + np.abs(z) * slope


def _float_sinpi(x: Array) -> Array:
    whole = np.rint(x)
    return np.sin(np.pi * (x - whole)) * np.where(whole % 2, -1, 1)


def _steepest_tan(x: Array, radius: Array) -> Array:
    return nearest_to_zero(np.cos(x), radius) ** -2.0


def _branching_at(point: complex, power: float, *, cut_between: bool = False) -> ComplexBounds:
    """For an inverse whose |f′| is |z² − point²|^−power, with cuts that run outwards from ±point."""

    def bounds(z: Array, radius: Array, size: Array) -> tuple[Array, Array]:
        w = z / point
        along = w.real - radius < 1 if cut_between else np.abs(w.real) + radius > 1
        slope = (nearest_to_zero(w - 1, radius) * nearest_to_zero(w + 1, radius)) ** -power
        return np.where(along & (np.abs(w.imag) <= radius), np.inf, slope), 1 + size  # They are logarithms.

    return bounds


def _inverse(name: str) -> Primitive:
    def on_mpmath(context: Any, x: Any) -> Any:
        # mpmath's formulas cancel on very small and very large arguments.
        with context.extraprec(2 * abs(context.mag(x)) + 64 if x and context.isfinite(x) else 0):
            return getattr(context, name)(x)

    return Primitive(getattr(np, f"arc{name[1:]}"), on_mpmath)


def _inside_one(x: Array, radius: Array) -> Array:
    """The least 1 − x² within a radius."""
    return np.maximum((1 - np.abs(x)) - radius, 0) * (1 + np.abs(x))


sin = Function(
    "sin",
    Primitive(np.sin, lambda context, x: context.sin(x)),
    Charge(ulps=4),
    steepest=lambda x, r: np.minimum(np.abs(np.cos(x)) + r, np.minimum(2 / r, 1)),
    on_complex=lambda z, r, size: (np.cosh(np.abs(z.imag) + r), size),
    reduced_past=np.pi,
    is_wave=True,
)
cos = Function(
    "cos",
    Primitive(np.cos, lambda context, x: context.cos(x)),
    Charge(ulps=4),
    steepest=lambda x, r: np.minimum(np.abs(np.sin(x)) + r, np.minimum(2 / r, 1)),
    on_complex=sin.on_complex,
    reduced_past=np.pi,
    is_wave=True,
)
sin_of_half_turns = Function(
    "sinpi",
    Primitive(_float_sinpi, lambda context, x: context.sinpi(x)),
    Charge(ulps=4, argument=2),  # A kernel rounds π, and its product with x.
    steepest=lambda x, r: np.pi * sin.steepest(np.pi * np.fmod(x, 2), np.pi * r),
    reduced_past=1,
    is_wave=True,
)
tan = Function(
    "tan",
    Primitive(np.tan, lambda context, x: context.tan(x)),
    Charge(ulps=5),
    steepest=_steepest_tan,
    on_complex=lambda z, r, size: _tanh_on_complex(1j * z, r, size),
    formula=lambda x: sin(x) / cos(x),
)
sinh = Function(
    "sinh",
    Primitive(np.sinh, lambda context, x: context.sinh(x)),
    THROUGH_EXP,
    steepest=lambda x, r: np.cosh(np.abs(x) + r),
    on_complex=lambda z, r, size: (np.cosh(np.abs(z.real) + r), size),
    formula=lambda x: (exp(x) - exp(-x)) * 0.5,
)
cosh = Function(
    "cosh",
    Primitive(np.cosh, lambda context, x: context.cosh(x)),
    THROUGH_EXP,
    steepest=lambda x, r: np.sinh(np.abs(x) + r),
    on_complex=sinh.on_complex,
)
tanh = Function(
    "tanh",
    Primitive(np.tanh, lambda context, x: context.tanh(x)),
    Charge(ulps=8),
    steepest=lambda x, r: np.cosh(nearest_to_zero(x, r)) ** -2,
    on_complex=_tanh_on_complex,
)
asin = Function(
    "asin",
    _inverse("asin"),
    Charge(ulps=4),
    steepest=lambda x, r: _inside_one(x, r) ** -0.5,
    on_complex=_branching_at(1, 0.5),
    domain=(-1, 1),
    formula=lambda x: atan2(x, sqrt(1 - x * x)),
)
acos = Function(
    "acos",
    _inverse("acos"),
    Charge(ulps=4),
    steepest=asin.steepest,
    on_complex=asin.on_complex,
    domain=asin.domain,
    formula=lambda x: atan2(sqrt(1 - x * x), x),
)
atan = Function(
    "atan",
    _inverse("atan"),
    Charge(ulps=5),
    steepest=lambda x, r: 1 / (1 + nearest_to_zero(x, r) ** 2),
    on_complex=_branching_at(1j, 1),
)
asinh = Function(
    "asinh",
    _inverse("asinh"),
    Charge(ulps=4),
    steepest=lambda x, r: 1 / np.hypot(1, nearest_to_zero(x, r)),
    on_complex=_branching_at(1j, 0.5),
    formula=lambda x: log(x + sqrt(x * x + 1)),
)
acosh = Function(
    "acosh",
    _inverse("acosh"),
    Charge(ulps=4),
    steepest=lambda x, r: 1 / (np.sqrt(np.maximum((x - 1) - r, 0)) * np.sqrt(np.maximum(x + 1 - r, 0))),
    on_complex=_branching_at(1, 0.5, cut_between=True),
    domain=(1, np.inf),
    formula=lambda x: log(x + sqrt(x * x - 1)),
)
atanh = Function(
    "atanh",
    _inverse("atanh"),
    Charge(ulps=5),
    steepest=lambda x, r: 1 / _inside_one(x, r),
    on_complex=_branching_at(1, 1),
    formula=lambda x: log((1 + x) / (1 - x)) * 0.5,
)
