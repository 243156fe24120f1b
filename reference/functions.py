"""Library functions as primitives. Composed from others, they would lose their special values and their range."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from opgold.reference.ball import B
from opgold.reference.complex import Complex, derive_complex
from opgold.reference.interval import INFINITIES, NEG_INF, POS_INF
from opgold.reference.model import Charge
from opgold.reference.numbers import Primitive
from opgold.reference.real import NO_FLAGS, NO_RADIUS, Real, derive
from opgold.spec.dtypes import Array

# Every function, by the name that a profile's `ulps` uses.
FUNCTIONS: dict[str, "Function"] = {}


@dataclass
class Function:
    name: str
    primitive: Primitive
    charge: Charge
    # The largest |f′| within a radius of x. It is infinite where that reaches a pole or the domain's edge.
    steepest: Callable[[Array, Array], Array]
    # From z, a radius and |f(z)|: the largest |f′| on that disc, and the scale of the charge.
    on_complex: Callable[[Array, Array, Array], tuple[Array, Array]] | None = None

    def __post_init__(self) -> None:
        FUNCTIONS[self.name] = self

    def __call__(self, x: B) -> B:
        return cast(B, self._of_complex(x) if isinstance(x, Complex) else self._of_real(cast(Real, x)))

    def _of_real(self, x: Real) -> Real:
        if x.flags is not NO_FLAGS:
            # An overflow of the argument changes nothing where the function has levelled off.
            for outcome, end in ((POS_INF, np.inf), (NEG_INF, -np.inf)):
                matters = self.primitive.on_floats(x.near) != self.primitive.on_floats(end)
                x = x.unjudged_where((x.flags & outcome != 0) & matters)
        charge = x.model.charge(self.name, self.charge)
        radius = x.radius
        if charge.argument:
            radius = x.size * (charge.argument * x.model.unit) + radius
        spread = NO_RADIUS
        if radius is not NO_RADIUS:
            spread = radius * self.steepest(x.near, radius)
            if np.isnan(spread.min(initial=0)):
                spread = np.where((radius == 0) | np.isinf(x.near) & (x.radius == 0), 0, spread)

        def unsure() -> Array:
            low, high = (self.primitive.on_floats(x.near + sign * x.radius) for sign in (-1, 1))
            return (low != high) & ~(np.isnan(low) & np.isnan(high))

        return derive(self.primitive, (x,), spread, charge, unsure, tolerating=INFINITIES)

    def _of_complex(self, z: Complex) -> Complex:
        def bounds(size: Array) -> tuple[Array, Array]:
            assert self.on_complex
            slope, scale = self.on_complex(z.near, z.radius, size)
            return np.where(z.radius > 0, z.radius * slope, 0), scale

        return derive_complex(self.primitive, (z,), bounds)


def _nearest_to_zero(x: Array, radius: Array) -> Array:
    return np.maximum(np.abs(x) - radius, 0)


def _clear_of_the_cut(z: Array, radius: Array) -> Array:
    """The distance of a disc from zero, or 0 where it meets the negative real axis."""
    return np.where((z.real < 0) & (np.abs(z.imag) <= radius), 0, _nearest_to_zero(z, radius))


def _tanh_on_complex(z: Array, radius: Array, size: Array) -> tuple[Array, Array]:
    slope = np.abs(1 - np.tanh(z) ** 2)
    # A disc that is small beside its distance from the poles has at most twice the slope of its centre.
    return np.where(radius * (1 + size) < 1 / 8, 2 * slope, np.inf), size + np.abs(z) * slope


def _float_erfc(x: Array) -> Array:
    import scipy.special  # Slow to import, and most ops do without it.

    result = scipy.special.erfc(x)
    # SciPy's is 0 where the true value is still a subnormal.
    return np.where(x > 26, np.exp(-x * x) * scipy.special.erfcx(np.abs(x)), result) if np.any(x > 26) else result


def _logistic(x: Array) -> Array:
    small = np.exp(-np.abs(x))
    return np.where(x < 0, small, 1) / (1 + small)


def _erfc(context: Any, x: Any) -> Any:
    # mpmath overflows on huge arguments. Past 1000, erfc is beyond the reach of any product of float64 values.
    return context.erfc(max(min(x, 1000), -1000))


exp = Function(
    "exp",
    Primitive(np.exp, lambda context, x: context.exp(x)),
    Charge(units=8, argument=2),
    steepest=lambda x, r: np.exp(x + r),
    on_complex=lambda _, r, size: (size * np.exp(r), size),
)
log = Function(
    "log",
    Primitive(np.log, lambda context, x: context.log(x)),
    Charge(units=8),
    steepest=lambda x, r: 1 / _nearest_to_zero(x, r),
    on_complex=lambda z, r, size: (1 / _clear_of_the_cut(z, r), 1 + size),
)
sqrt = Function(
    "sqrt",
    Primitive(np.sqrt, lambda context, x: context.sqrt(x)),
    Charge(units=8),
    steepest=lambda x, r: 0.5 / np.sqrt(_nearest_to_zero(x, r)),
    on_complex=lambda z, r, size: (0.5 / np.sqrt(_clear_of_the_cut(z, r)), size),
)
tanh = Function(
    "tanh",
    Primitive(np.tanh, lambda context, x: context.tanh(x)),
    Charge(ulps=8),
    steepest=lambda x, r: np.cosh(_nearest_to_zero(x, r)) ** -2,
    on_complex=_tanh_on_complex,
)
erfc = Function(
    "erfc",
    Primitive(_float_erfc, _erfc),
    Charge(ulps=8, argument=2),
    steepest=lambda x, r: 2 / np.sqrt(np.pi) * np.exp(-(_nearest_to_zero(x, r) ** 2)),
)
logistic = Function(
    "sigmoid",
    Primitive(_logistic, lambda context, x: 1 / (1 + context.exp(-x))),
    Charge(ulps=8, argument=2),
    steepest=lambda x, r: 0.25 * np.cosh(_nearest_to_zero(x, r) / 2) ** -2,
)


def sigmoid(x: B) -> B:
    return cast(B, 1 / (1 + exp(-x))) if isinstance(x, Complex) else logistic(x)


def with_absolute_tail(x: B) -> B:
    """Inside a composite, erf and sigmoid need only be right in absolute terms: common libraries give gelu(−6) = 0."""
    if not isinstance(x, Real) or x.model.ideal or not x.model.profile.absolute_tails:
        return x
    floor = 16 * x.model.unit  # 2^-20 in f32.
    return cast(B, x.widened(np.where(x.radius > 0, np.maximum(floor - x.radius, 0), 0)))
