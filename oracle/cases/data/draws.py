"""Random numbers that are the same on every machine.

NumPy keeps its raw bit streams stable between versions, but not its distributions. Only exactly rounded operations are
applied to the bits, so no maths library is involved either.
"""

from collections.abc import Sequence
from hashlib import sha256
from typing import TypeVar

import numpy as np

from opgold.spec.caching import cached_property
from opgold.spec.dtypes import Array, Shape

T = TypeVar("T")


class Draws:
    def __init__(self, *key: object) -> None:
        self._key = key

    @cached_property
    def _generator(self) -> np.random.PCG64:
        """Seeding is slow, and many streams are never drawn from."""
        return np.random.PCG64(int.from_bytes(sha256(repr(self._key).encode()).digest()[:16]))

    def bits(self, shape: Shape) -> Array:
        return np.asarray(self._generator.random_raw(shape), np.uint64)

    def integers(self, low: int, high: int, shape: Shape) -> Array:
        """From low to high, both included."""
        bits, count = self.bits(shape), np.uint64(high - low + 1)
        bits -= bits // count * count  # NumPy divides by a scalar several times as fast as it takes a remainder.
        return bits.view(np.int64) + low

    def uniform(self, low: float, high: float, shape: Shape) -> Array:
        return (self.bits(shape) >> 11) * 2.0**-53 * (high - low) + low

    def bell(self, shape: Shape) -> Array:
        """Close to a standard normal, within ±3."""
        bits = self.bits(shape)  # One draw serves for all three terms: the last two reuse its low bits.
        total = bits.view(np.int64) * 2.0**-48
        total += bits.astype(np.int16)
        bits >>= 16
        total += bits.astype(np.int16)
        total *= 2.0**-15
        return total

    def signs(self, shape: Shape) -> Array:
        return self.integers(0, 1, shape) * 2 - 1

    def binades(self, low: int, high: int, shape: Shape) -> Array:
        """Of either sign, with exponents spread evenly from low to high."""
        return np.ldexp(self.uniform(1, 2, shape) * self.signs(shape), self.integers(low, high, shape))

    def among(self, values: Array, shape: Shape) -> Array:
        return values[self.integers(0, len(values) - 1, shape)]

    def pick(self, options: Sequence[T]) -> T:
        return options[self._generator.random_raw() % len(options)]

    def shuffled(self, options: Sequence[T]) -> list[T]:
        if len(options) == 1:  # It takes its draw all the same.
            return [self.pick(options)]
        return [options[i] for i in self._generator.random_raw(len(options)).argsort(kind="stable").tolist()]
