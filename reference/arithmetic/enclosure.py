"""What a real ball holds. Sums and output intervals are written over this, and `Real` adds the arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from opgold.reference.arithmetic.ball import Ball
from opgold.reference.arithmetic.interval import NAN, NEG_INF, POS_INF, flag
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.noise import (
    BIAS_REACH,
    REACH,
    SILENCE,
    Noise,
    after_rounding,
    finite,
    moved_noise,
    rounding_bound,
)
from opgold.reference.arithmetic.rounding import nearest
from opgold.spec.caching import cached_property
from opgold.spec.dtypes import Array, DType, Shape

NO_RADIUS = np.zeros(())
NO_FLAGS = np.zeros((), np.uint8)
NOWHERE, EVERYWHERE = np.zeros((), bool), np.ones((), bool)


class Scaling(NamedTuple):
    """Of a factor that is codes times scales. A tensor core sees only the codes."""

    size: Array  # Of the scales.
    depth: int  # So many terms of a sum share their scales. A kernel adds up longer ones in its accumulator's type.


@dataclass(eq=False)
class Enclosure(Ball):
    """A kernel's intermediate is within `radius` of `value`, or is one of the outcomes in `flags`.

    An exact infinity or NaN has radius 0. An infinite radius means that the element may be anything. The arrays after
    `value` broadcast to its shape.
    """

    model: Model
    value: Array
    radius: Array = field(default_factory=lambda: NO_RADIUS)
    flags: Array = field(default_factory=lambda: NO_FLAGS)
    # Where this is an output, its radius is only the final rounding, which must not be charged twice.
    sharp: Array = field(default_factory=lambda: NOWHERE)
    # No arithmetic has touched it, so it cannot have been flushed.
    untouched: bool = False
    signed_zero: bool = False
    # Bounds that are tighter than the radius on one side. Only an output uses them.
    limits: tuple[Array, Array] | None = None
    # Only in a run that estimates noise, where the radius is likely and not certain.
    noise: Noise = SILENCE
    # The 8-bit float type in which it was stored, if it has only been moved or converted since.
    fp8: DType | None = None
    # Only a matrix product uses it, and it is lost when the ball is moved.
    scaling: Scaling | None = None

    @classmethod
    def of(cls, model: Model, floats: Array, slack: Array = NO_RADIUS) -> Self:
        """Stored data. Arithmetic may read it `slack` away, in the compute type, or with subnormals flushed."""
        radius = slack
        if not model.ideal:
            if model.compute.precision < model.data.compute.precision:
                radius = radius + distance(floats, nearest(floats, model.compute))
            size = np.abs(floats)
            if not size.min(initial=np.inf) >= model.flush_limit:
                radius = radius + np.where(size < model.flush_limit, size, 0)
        radius = radius if radius.any() else NO_RADIUS
        return cls(model, model.numbers.lift(floats), radius, sharp=EVERYWHERE, untouched=True, signed_zero=True)

    @property
    def shape(self) -> Shape:
        return self.value.shape

    @cached_property
    def near(self) -> Array:
        """The value as float64."""
        return self.model.numbers.approximate(self.value)

    @cached_property
    def size(self) -> Array:
        return np.abs(self.near)

    @property
    def exact(self) -> bool:
        return self.radius is NO_RADIUS

    @cached_property
    def reach(self) -> Array:
        """The largest magnitude that a kernel may hold."""
        return self.size if self.exact else self.size + self.radius

    @property
    def slack(self) -> Array:
        """The part of the radius that its noise does not stand for."""
        return self.radius if self.noise is SILENCE else np.fmax(self.radius - self.noise.radius, 0)

    def lost(self, tolerating: np.uint8 | int = 0) -> Array:
        """Where arithmetic on this ball may give anything. An intermediate that can overflow is not judged."""
        return (self.radius == np.inf) | (self.flags & ~np.uint8(NAN | tolerating) != 0)

    def surely_nan(self) -> Array:
        return np.isnan(self.near) & ~self.lost()

    def straddles_zero(self) -> Array:
        return (self.size <= self.radius) & (self.radius > 0)

    def is_one(self) -> bool:
        return self.shape == () and bool(self.near == 1)

    def widened(self, extra: Array | float) -> Self:
        """Add to the radius of the finite elements."""
        radius = self.radius + np.where(np.isfinite(self.near), extra, 0)
        return replace(self, radius=radius, sharp=NOWHERE, untouched=False, limits=None)

    def perturbed(self, deviation: Array, bias: Array) -> Self:
        """In a run that estimates noise, add a random error, and one that takes every element towards zero."""
        sources = self.model.numbers.sources
        assert sources
        deviation, bias = finite(deviation), finite(bias)
        random, shared = sources.random(finite(self.near), deviation), sources.shared(-np.copysign(bias, self.near))
        error = Noise(random, shared, np.hypot(REACH * deviation, BIAS_REACH * bias))
        return replace(self.widened(error.radius), noise=self.noise.plus(error))

    def widened_to(self, radius: Array) -> Self:
        """Raise the radius of the finite elements to at least this."""
        return self.widened(np.maximum(radius - self.radius, 0))

    def allowing(self, outcome: np.uint8, mask: Array | bool = True) -> Self:
        return replace(self, flags=self.flags | flag(mask, outcome)) if np.any(mask) else self

    def unjudged_where(self, mask: Array) -> Self:
        if not mask.any():
            return self
        return replace(self, radius=np.where(mask, np.inf, self.radius), sharp=self.sharp & ~mask)

    @classmethod
    def merge(cls, move: Callable[..., Array], balls: Sequence[Self]) -> Self:
        def moved(name: str, *uniform: Array) -> Array:
            arrays = [getattr(ball, name) for ball in balls]
            for same in uniform:
                if all(array is same for array in arrays):
                    return same
            result = move(*(np.broadcast_to(array, ball.shape) for array, ball in zip(arrays, balls, strict=True)))
            return np.asarray(result, arrays[0].dtype)

        return cls(
            balls[0].model,
            moved("value"),
            moved("radius", NO_RADIUS),
            moved("flags", NO_FLAGS),
            moved("sharp", NOWHERE, EVERYWHERE),
            untouched=all(ball.untouched for ball in balls),
            signed_zero=all(ball.signed_zero for ball in balls),
            noise=moved_noise(move, balls),
            fp8=balls[0].fp8 if all(ball.fp8 is balls[0].fp8 for ball in balls) else None,
        )

    def narrowed(self) -> Self:
        return self.rounded_to(self.model.data) if self.model.data.is_half else self

    def rounded_to(self, dtype: DType) -> Self:
        """A kernel may keep this intermediate in another type."""
        if self.model.ideal or self.noise.grid is dtype:
            return self
        reach = self.reach
        overflows = np.isfinite(reach) & (reach > self.model.largest_of(dtype))
        widened = self.widened(self.model.rounding_error(self.size, self.radius, dtype))
        if sources := self.model.numbers.sources:
            # What a profile allows beyond a rounding to nearest stays as slack.
            bound = rounding_bound(reach, dtype)
            widened.noise = after_rounding(self.noise, sources, self.near, bound, dtype)
            widened.radius = widened.radius - finite(self.noise.radius + bound - widened.noise.radius)
        up, down = overflows & (self.near + self.radius > 0), overflows & (self.near - self.radius < 0)
        return widened.allowing(POS_INF, up).allowing(NEG_INF, down)


def distance(a: Array, b: Array) -> Array:
    """|a − b|, which is 0 between equal infinities or NaNs."""
    return np.where(np.isfinite(a), np.abs(a - b), 0)
