"""What a real ball holds. Sums and output intervals are written over this, and `Real` adds the arithmetic."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np

from opgold.reference.arithmetic.arrays import (
    EVERYWHERE,
    NOWHERE,
    at_least,
    both,
    either,
    expanded,
    finite,
    greatest,
    least,
    modulus,
    positive_part,
    select,
    some,
)
from opgold.reference.arithmetic.ball import Ball
from opgold.reference.arithmetic.interval import NAN, NEG_INF, POS_INF, flag
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.noise import (
    BIAS_REACH,
    REACH,
    SILENCE,
    Noise,
    after_rounding,
    moved_noise,
    rounding_bound,
)
from opgold.reference.arithmetic.rounding import nearest
from opgold.spec.caching import cached_property
from opgold.spec.dtypes import Array, DType, Shape

NO_RADIUS = np.zeros(())
NO_FLAGS = np.zeros((), np.uint8)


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
    sharp: Array = NOWHERE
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
        ball = cls(model, model.numbers.lift(floats), sharp=EVERYWHERE, untouched=True, signed_zero=True)
        ball.near, radius = floats, slack
        if not model.ideal:
            if model.compute.precision < model.data.compute.precision:
                radius = radius + distance(floats, nearest(floats, model.compute))
            size = ball.size
            if not least(size) >= model.flush_limit and some(tiny := (size < model.flush_limit) & (size > 0)):
                radius = radius + select(tiny, size, 0)
        if radius is not NO_RADIUS and greatest(radius) != 0:
            ball.radius = radius
        return ball

    def replaced(self, **fields: Any) -> Self:
        """As `dataclasses.replace`, but it keeps what has been worked out from the other fields."""
        ball = object.__new__(type(self))
        ball.__dict__ = state = self.__dict__ | fields
        if "value" in fields:
            state.pop("near", None)
            state.pop("size", None)
        if "value" in fields or "radius" in fields:
            state.pop("reach", None)
        return ball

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
        return self.radius if self.noise is SILENCE else positive_part(self.radius - self.noise.radius)

    def lost(self, tolerating: np.uint8 | int = 0) -> Array:
        """Where arithmetic on this ball may give anything. An intermediate that can overflow is not judged."""
        unbounded = NOWHERE if self.radius is NO_RADIUS else self.radius == np.inf
        return unbounded if self.flags is NO_FLAGS else either(unbounded, self.flags & ~(NAN | tolerating) != 0)

    def flagged(self, outcomes: np.uint8) -> Array:
        """Where a kernel may hold one of these."""
        return NOWHERE if self.flags is NO_FLAGS else self.flags & outcomes != 0

    def surely_nan(self) -> Array:
        nan = np.isnan(self.near)
        return both(nan, ~self.lost()) if some(nan) else nan

    def straddles_zero(self) -> Array:
        return np.zeros(self.shape, bool) if self.exact else both(self.size <= self.radius, self.radius > 0)

    def is_one(self) -> bool:
        return self.shape == () and bool(self.near == 1)

    def widened(self, extra: Array | float) -> Self:
        """Add to the radius of the finite elements."""
        extra = select(np.isfinite(self.near), extra, 0.0)
        radius = extra if self.exact else self.radius + extra
        return self.replaced(radius=radius, sharp=NOWHERE, untouched=False, limits=None)

    def perturbed(self, deviation: Array, bias: Array) -> Self:
        """In a run that estimates noise, add a random error, and one that takes every element towards zero."""
        sources = self.model.numbers.sources
        assert sources
        deviation, bias = finite(deviation), finite(bias)
        random, shared = sources.random(finite(self.near), deviation), sources.shared(-np.copysign(bias, self.near))
        error = Noise(random, shared, modulus(REACH * deviation, BIAS_REACH * bias))
        return self.widened(error.radius).replaced(noise=self.noise.plus(error))

    def widened_to(self, radius: Array) -> Self:
        """Raise the radius of the finite elements to at least this."""
        return self.widened(at_least(radius - self.radius, 0))

    def allowing(self, outcome: np.uint8, mask: Array | bool = True) -> Self:
        return self.replaced(flags=self.flags | flag(mask, outcome)) if some(mask) else self

    def unjudged_where(self, mask: Array) -> Self:
        if not some(mask):
            return self
        return self.replaced(radius=select(mask, np.inf, self.radius), sharp=both(self.sharp, ~mask))

    @classmethod
    def merge(cls, move: Callable[..., Array], balls: Sequence[Self]) -> Self:
        def moved(name: str) -> Array:
            arrays = [expanded(getattr(ball, name), ball.value.shape) for ball in balls]
            return np.asarray(move(*arrays), arrays[0].dtype)

        first = balls[0]
        sharp, fp8 = first.sharp, first.fp8
        is_exact = has_no_flags = is_sharp_alike = is_silent = untouched = signed_zero = True
        for ball in balls:
            is_exact &= ball.radius is NO_RADIUS
            has_no_flags &= ball.flags is NO_FLAGS
            is_sharp_alike &= ball.sharp is sharp
            is_silent &= ball.noise is SILENCE
            untouched &= ball.untouched
            signed_zero &= ball.signed_zero
            fp8 = fp8 if ball.fp8 is fp8 else None
        return cls(
            first.model,
            moved("value"),
            NO_RADIUS if is_exact else moved("radius"),
            NO_FLAGS if has_no_flags else moved("flags"),
            sharp if is_sharp_alike and (sharp is NOWHERE or sharp is EVERYWHERE) else moved("sharp"),
            untouched,
            signed_zero,
            noise=SILENCE if is_silent else moved_noise(move, balls),
            fp8=fp8,
        )

    def narrowed(self) -> Self:
        return self.rounded_to(self.model.data) if self.model.data.is_half else self

    def rounded_to(self, dtype: DType) -> Self:
        """A kernel may keep this intermediate in another type."""
        if self.model.ideal or self.noise.grid is dtype:
            return self
        reach, largest = self.reach, self.model.largest_of(dtype)
        widened = self.widened(self.model.rounding_error(self.size, self.radius, dtype))
        if sources := self.model.numbers.sources:
            # What a profile allows beyond a rounding to nearest stays as slack.
            bound = rounding_bound(reach, dtype)
            widened.noise = after_rounding(self.noise, sources, self.near, bound, dtype)
            widened.radius = widened.radius - finite(self.noise.radius + bound - widened.noise.radius)
        if greatest(reach) <= largest or not some(overflows := np.isfinite(reach) & (reach > largest)):
            return widened
        up, down = overflows & (self.near + self.radius > 0), overflows & (self.near - self.radius < 0)
        return widened.allowing(POS_INF, up).allowing(NEG_INF, down)


def distance(a: Array, b: Array) -> Array:
    """|a − b|, which is 0 between equal infinities or NaNs."""
    return select(np.isfinite(a), np.abs(a - b), 0)
