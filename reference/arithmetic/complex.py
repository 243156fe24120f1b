"""Balls of complex numbers. Sums are judged by component, and other arithmetic against the result's modulus."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from opgold.reference.arithmetic.arrays import either, modulus, select, to_complex
from opgold.reference.arithmetic.ball import Ball, concatenate
from opgold.reference.arithmetic.enclosure import NO_FLAGS
from opgold.reference.arithmetic.grouping import Grouping
from opgold.reference.arithmetic.interval import Interval
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.numbers import Primitive
from opgold.reference.arithmetic.outputs import components
from opgold.reference.arithmetic.real import DIVIDE, MULTIPLY, Real
from opgold.spec.caching import cached_property
from opgold.spec.dtypes import BOOL, Array, DType, Kind, Shape

# Each component may be off by this many unit roundoffs of a scale, which is usually the modulus.
COMPLEX_UNITS = 16


@dataclass(eq=False)
class Complex(Ball):
    real: Real
    imag: Real

    @property
    def model(self) -> Model:
        return self.real.model

    def constant(self, other: Any) -> Complex:
        if isinstance(other, Complex):
            return other
        real = self.real.constant(other)
        return Complex(real, Real.of(real.model, np.zeros(real.shape)))

    @property
    def shape(self) -> Shape:
        return self.real.shape

    @cached_property
    def near(self) -> Array:
        return to_complex(self.real.near, self.imag.near)

    @cached_property
    def size(self) -> Array:
        return np.abs(self.near)

    @cached_property
    def radius(self) -> Array:
        """Of a disc around the value."""
        return modulus(self.real.radius, self.imag.radius)

    def lost(self) -> Array:
        """Libraries disagree on complex arithmetic with infinities and NaN, so it is not judged."""
        flags = self.real.flags | self.imag.flags
        return either(~(np.isfinite(self.real.near) & np.isfinite(self.imag.near)), self.radius == np.inf, flags != 0)

    def unjudged_where(self, mask: Array) -> Complex:
        return Complex(*(part.unjudged_where(mask).replaced(signed_zero=False) for part in (self.real, self.imag)))

    def is_one(self) -> bool:
        return self.shape == () and bool(self.near == 1)

    @classmethod
    def merge(cls, move: Callable[..., Array], balls: Sequence[Complex]) -> Complex:
        return cls(Real.merge(move, [z.real for z in balls]), Real.merge(move, [z.imag for z in balls]))

    def __neg__(self) -> Complex:
        return Complex(-self.real, -self.imag)

    def __add__(self, other: Any) -> Complex:
        a, b = self, self.constant(other)
        return Complex(a.real + b.real, a.imag + b.imag).unjudged_where(a.lost() | b.lost())

    def __mul__(self, other: Any) -> Complex:
        a, b = self, self.constant(other)
        spread = a.radius * (b.size + b.radius) + a.size * b.radius
        return derive_complex(MULTIPLY, (a, b), lambda size: (spread, size))

    def __truediv__(self, other: Any) -> Complex:
        a, b, model = self, self.constant(other), self.real.model
        margin = np.maximum(b.size - b.radius, 0)
        result = derive_complex(DIVIDE, (a, b), lambda size: ((a.radius + size * b.radius) / margin, size))
        if not model.overflows:
            return result
        # The textbook formula multiplies by the conjugate, and those products can leave the range.
        floor = model.compute.smallest_normal / model.unit
        products = [(product > model.largest / 2) | (product < floor) for product in (b.size**2, a.size * b.size)]
        return result.unjudged_where(products[0] | products[1] & (a.size > 0))

    def __rtruediv__(self, other: Any) -> Complex:
        return self.constant(other) / self

    def dot(self, other: Complex, *, running: bool = False) -> Complex:
        right = concatenate([other.real, other.imag], -2)
        real = concatenate([self.real, -self.imag], -1).dot(right, running=running)
        imag = concatenate([self.imag, self.real], -1).dot(right, running=running)
        result = Complex(real, imag)
        return result.unjudged_where(result.lost())

    def carried_through(self, additions: int) -> Complex:
        return Complex(self.real.carried_through(2 * additions), self.imag.carried_through(2 * additions))

    def total(self, grouping: Grouping, **how: bool) -> Complex:
        result = Complex(self.real.total(grouping, **how), self.imag.total(grouping, **how))
        return result.unjudged_where(result.lost())

    def squared_modulus(self) -> Real:
        return self.real * self.real + self.imag * self.imag

    def interval(self, dtype: DType) -> Interval:
        if dtype.kind is Kind.COMPLEX:
            return components(self.real.interval(dtype.real), self.imag.interval(dtype.real))
        if dtype is not BOOL:
            return self.real.interval(dtype)
        real, imag = self.real.interval(BOOL), self.imag.interval(BOOL)
        return Interval(real.value | imag.value, real.lo | imag.lo, real.hi | imag.hi, NO_FLAGS)


def derive_complex(
    primitive: Primitive, operands: Sequence[Complex], bounds: Callable[[Array], tuple[Array, Array]]
) -> Complex:
    """Apply a primitive. From the result's modulus, `bounds` gives the operands' spread and the charge's scale."""
    model = operands[0].real.model
    parts = model.numbers.apply_complex(primitive, *(part.value for z in operands for part in (z.real, z.imag)))
    size = modulus(*map(model.numbers.approximate, parts))
    spread, scale = bounds(size)
    radius = spread + COMPLEX_UNITS * model.unit * (scale + spread) + 4 * model.underflow
    lost = either(~(size + radius < model.largest / 2), *(z.lost() for z in operands))
    radius = select(lost, np.inf, radius)
    return Complex(Real(model, parts[0], radius), Real(model, parts[1], radius))
