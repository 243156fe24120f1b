"""The number system in which values are computed. Radii are always float64."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from opgold.reference.arithmetic.arrays import to_complex
from opgold.reference.arithmetic.noise import Sources
from opgold.reference.arithmetic.rounding import nearest
from opgold.spec.dtypes import Array, DType

# Below this, a radius may have underflowed. Equal bounds then show neither that a result is exact, nor a zero's sign.
TINY = 2.0**-600


@dataclass(frozen=True)
class Primitive:
    """One operation, written for both number systems."""

    on_floats: Callable[..., Any]  # On float64 or complex128. It also decides C99's special values.
    on_mpmath: Callable[..., Any]  # Takes an mpmath context, then finite operands.
    slopes: Callable[..., tuple[Any, ...]] | None = None  # One for each operand. Without them, noise takes secants.


PI = Primitive(lambda: np.pi, lambda context: +context.pi)


class Numbers:
    """float64."""

    unit = 2.0**-53
    underflow = 5e-324
    sources: Sources | None = None

    def lift(self, floats: Array) -> Array:
        return floats

    def approximate(self, values: Array) -> Array:
        """The values as float64."""
        return values

    def is_finite(self, values: Array) -> Array:
        return np.isfinite(values)

    def constant(self, primitive: Primitive) -> Array:
        return np.asarray(primitive.on_floats(), np.float64)

    def apply(self, primitive: Primitive, *operands: Array) -> Array:
        return np.asarray(primitive.on_floats(*operands))

    def apply_complex(self, primitive: Primitive, *parts: Array) -> tuple[Array, Array]:
        """Operands and result are pairs of real and imaginary parts."""
        result = np.asarray(primitive.on_floats(*map(to_complex, parts[::2], parts[1::2])))
        return result.real, result.imag

    def combine(self, total: Callable[..., Array], *operands: Array) -> Array:
        """Apply a function that only adds and multiplies, such as a sum or a matrix product."""
        return np.asarray(total(*operands))

    def round(self, values: Array, dtype: DType, offset: Array | None = None) -> Array:
        """Round `values + offset` once, and return it as float64."""
        return nearest(np.asarray(values if offset is None else values + offset), dtype)


class Noisy(Numbers):
    """float64, for one run that estimates noise."""

    def __init__(self) -> None:
        self.sources = Sources()


FLOAT64 = Numbers()
