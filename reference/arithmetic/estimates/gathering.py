"""What a sum and a matrix product share: both gather the noise of many terms, and add some of their own."""

from dataclasses import dataclass, field

import numpy as np

from opgold.reference.arithmetic import shadows
from opgold.reference.arithmetic.arrays import expanded, finite, positive_part, select, some
from opgold.reference.arithmetic.enclosure import Enclosure
from opgold.reference.arithmetic.noise import BIAS_REACH, LEAST_VARIANCE, REACH, ROUNDING_SHARE, Noise, Sources
from opgold.reference.arithmetic.shadows import Linear, Shadows
from opgold.spec.dtypes import Array

# Slack may be a bias, as a polynomial's error is. One at the very bound is then 2.5 times the noise.
BIAS_SHARE = 0.4


@dataclass
class Gathered:
    """The errors of a total, as they are collected."""

    total: Enclosure  # With its worst-case radius, which no error of its own can pass.
    sources: Sources
    random: list[Shadows] = field(default_factory=list)
    bias: list[Shadows] = field(default_factory=list)
    # Each part's square is counted apart, so that the radius never relies on two of them cancelling.
    counted: Array = field(default_factory=lambda: np.zeros(()))
    fresh: Array = field(default_factory=lambda: np.zeros(()))

    def take_from(self, x: Enclosure, linear: Linear, squared: Linear) -> None:
        """The errors of an operand. `linear` maps it to the total, and `squared` does so with squared coefficients."""
        if x.exact:
            return
        if x.noise.random:
            self._take_random(x, linear, squared)
        if x.noise.bias:
            self.bias.append(shadows.through(linear, x.noise.bias, x.shape))
            self.counted = self.counted + BIAS_REACH**2 * shadows.mean_square(self.bias[-1], self.total.shape)
        slack = expanded(finite(x.slack), x.shape)
        self.fresh = self.fresh + ROUNDING_SHARE**2 * squared(np.square(slack))
        signed = np.copysign(slack, x.near)
        # What is zero cannot err towards zero. So at many kinks at once, the terms that may vanish count on their own.
        if some(may_appear := (x.near == 0) & (slack > 0)) and some(~may_appear & (slack > 0)):
            self.add_bias(-BIAS_SHARE * linear(signed * may_appear))
            signed = signed * ~may_appear
        self.add_bias(-BIAS_SHARE * linear(signed))
        self.add_bias(BIAS_SHARE * linear(slack))

    def _take_random(self, x: Enclosure, linear: Linear, squared: Linear) -> None:
        squares, rows = np.zeros(x.shape), list[Array]()
        for block in map(finite, shadows.blocks(x.noise.random, x.shape)):
            squares += shadows.sum_of_squares(block)
            rows += map(linear, block)
        self.random.append(shadows.multiplied_out(rows))
        found = shadows.mean_square(self.random[-1], self.total.shape)
        # A few shadows may all come out small by chance. What independent errors would give is known exactly.
        self.fresh = self.fresh + positive_part(squared(squares) / len(rows) - found)
        self.counted = self.counted + REACH**2 * found

    def capped(self, error: Array) -> Array:
        return finite(np.fmin(error, self.total.radius))

    def add_random(self, deviation: Array) -> None:
        self.fresh = self.fresh + np.square(self.capped(deviation)) + LEAST_VARIANCE

    def add_bias(self, error: Array) -> None:
        error = np.copysign(np.fmin(np.abs(finite(error)), self.total.radius), error)
        self.bias.append(self.sources.shared(error))
        self.counted = self.counted + np.square(BIAS_REACH * error)

    def result(self, slack: Array) -> Enclosure:
        total = self.total
        fresh = self.sources.random(finite(total.near), finite(np.sqrt(self.fresh)))
        # Where a variance has overflowed, only the worst case is known.
        likely = np.sqrt(self.counted + REACH**2 * self.fresh)
        random, bias = (shadows.as_one_term(sum(own, ()), total.shape) for own in ([*self.random, fresh], self.bias))
        noise = Noise(random, bias, finite(likely))
        radius = select(np.isfinite(likely + total.radius), likely + self.capped(slack), total.radius)
        return Enclosure(total.model, total.value, select(total.radius == 0, 0, radius), total.flags, noise=noise)
