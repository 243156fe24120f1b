"""How a library function of one argument acts on a ball."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import cast

import numpy as np

from opgold.reference.arithmetic.arrays import at_least, both, greatest, select, some
from opgold.reference.arithmetic.ball import B
from opgold.reference.arithmetic.complex import Complex, derive_complex
from opgold.reference.arithmetic.enclosure import NO_FLAGS, NO_RADIUS
from opgold.reference.arithmetic.functions.approximation import by_formula, with_stated_error
from opgold.reference.arithmetic.interval import INFINITIES, NAN, NEG_INF, POS_INF
from opgold.reference.arithmetic.model import Charge
from opgold.reference.arithmetic.noise import SILENCE
from opgold.reference.arithmetic.numbers import Primitive
from opgold.reference.arithmetic.real import Real, derive
from opgold.spec.dtypes import Array

WHOLE_SWING = 1.99  # A wave's spread stops at 2, give or take its rounding.

# The charge of every function, by the name that a profile's `ulps` uses.
FUNCTIONS: dict[str, Charge] = {}
# For functions that libraries build on an exponential of a rounded argument.
THROUGH_EXP = Charge(ulps=8, argument=2)

ComplexBounds = Callable[[Array, Array, Array], tuple[Array, Array]]


@dataclass
class Function:
    name: str
    primitive: Primitive
    charge: Charge
    # The largest |f′| within a radius of x. It is infinite where that reaches a pole or the domain's edge.
    steepest: Callable[[Array, Array], Array]
    # From z, a radius and |f(z)|: the largest |f′| on that disc, and the scale of the charge.
    on_complex: ComplexBounds | None = None
    # For a monotone function that is finite, but infinitely steep, at the edge of its domain.
    domain: tuple[float, float] | None = None
    # How a kernel builds it from others, if a profile's `formulas` allow that.
    formula: Callable[[Real], Real] | None = None
    # A stated absolute error holds up to this |x|. Past it, the error of reducing the argument grows with |x|.
    reduced_past: float = np.inf
    is_wave: bool = False  # It swings between −1 and 1.

    def __post_init__(self) -> None:
        FUNCTIONS[self.name] = self.charge

    def __call__(self, x: B) -> B:
        return cast(B, self._of_complex(x) if isinstance(x, Complex) else self._of_real(cast(Real, x)))

    def _of_real(self, x: Real) -> Real:
        if x.flags is not NO_FLAGS:
            # An overflow of the argument changes nothing where the function has levelled off.
            for outcome, end in ((POS_INF, np.inf), (NEG_INF, -np.inf)):
                if some(overflows := x.flagged(outcome)):
                    x = x.unjudged_where(
                        overflows & (self.primitive.on_floats(x.near) != self.primitive.on_floats(end))
                    )
        charge = x.model.charge(self.name, self.charge)
        radius = x.radius
        if charge.argument:
            radius = x.size * (charge.argument * x.model.unit)
            radius = radius if x.exact else radius + x.radius
        spread = NO_RADIUS if radius is NO_RADIUS else self._spread(x, radius)

        def unsure() -> Array:
            low, high = (self.primitive.on_floats(x.near + sign * x.radius) for sign in (-1, 1))
            return (low != high) & ~(np.isnan(low) & np.isnan(high))

        result = derive(self.primitive, (x,), spread, charge, unsure, tolerating=INFINITIES)
        if self.is_wave and result.noise is not SILENCE:
            # An error that may reach from a trough to a crest is not passed on by any slope.
            result = result.widened_to(select(spread > WHOLE_SWING, spread + result.noise.radius, 0))
        result = with_stated_error(result, self.name, lambda: np.fmax(x.size / self.reduced_past, 1))
        if formula := self.formula:
            result = by_formula(result, self.name, lambda: formula(x), lambda: np.isfinite(x.near))
        if self.domain and not x.exact:
            return result.allowing(NAN, (x.near - x.radius < self.domain[0]) | (x.near + x.radius > self.domain[1]))
        return result

    def _spread(self, x: Real, radius: Array) -> Array:
        spread = radius * self.steepest(x.near, radius)
        if greatest(spread) < np.inf:
            return spread
        if self.domain:
            f = self.primitive.on_floats
            ends = [np.abs(f(np.clip(x.near + sign * radius, *self.domain)) - f(x.near)) for sign in (-1, 1)]
            spread = select(np.isfinite(spread) | (radius == np.inf), spread, np.maximum(*ends))
        return select((radius == 0) | both(np.isinf(x.near), x.radius == 0), 0, spread)

    def _of_complex(self, z: Complex) -> Complex:
        def bounds(size: Array) -> tuple[Array, Array]:
            assert self.on_complex
            slope, scale = self.on_complex(z.near, z.radius, size)
            return select(z.radius > 0, z.radius * slope, 0), scale

        return derive_complex(self.primitive, (z,), bounds)


def nearest_to_zero(x: Array, radius: Array) -> Array:
    return at_least(np.abs(x) - radius, 0)


def clear_of_the_cut(z: Array, radius: Array) -> Array:
    """The distance of a disc from zero, or 0 where it meets the negative real axis."""
    return select((z.real < 0) & (np.abs(z.imag) <= radius), 0, nearest_to_zero(z, radius))
