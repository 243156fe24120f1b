"""How an elementwise primitive passes on noise. Its own charge stays in the radius, as slack."""

from collections.abc import Sequence
from functools import reduce
from operator import add

import numpy as np

from opgold.reference.arithmetic.arrays import at_least, finite
from opgold.reference.arithmetic.enclosure import Enclosure
from opgold.reference.arithmetic.model import Charge
from opgold.reference.arithmetic.noise import REACH, SILENCE, Noise
from opgold.reference.arithmetic.numbers import Primitive
from opgold.spec.dtypes import Array

# A spread allows for curvature out to the end of the radius. An error of one deviation meets this share of it.
LIKELY_CURVATURE = 2 / REACH**2
# Past this many times its linear part, a spread is a jump and not curvature.
MOST_CURVATURE = 3


def _secant(primitive: Primitive, operands: Sequence[Enclosure], place: int) -> Array:
    x, points = operands[place], [operand.near for operand in operands]
    step = np.maximum(x.radius, x.size * 2.0**-26)
    low, high = (primitive.on_floats(*points[:place], x.near + side * step, *points[place + 1 :]) for side in (-1, 1))
    return np.asarray((high - low) / (2 * step))


def pass_on_noise(
    result: Enclosure,
    primitive: Primitive,
    operands: Sequence[Enclosure],
    spread: Array,
    charge: Charge,
    *,
    is_sum: bool,
) -> None:
    """Give a fresh result its operands' noise. `spread` is the part of its radius that came from theirs."""
    known = primitive.slopes(*[operand.near for operand in operands]) if primitive.slopes else None
    noise, parts = SILENCE, []
    for place, x in enumerate(operands):
        if not x.exact:
            slope = _secant(primitive, operands, place) if known is None else known[place]
            # Where a slope is not finite, the whole spread stays as slack.
            slope = slope if type(slope) is float else finite(np.asarray(slope))
            radius = x.radius + x.size * (charge.argument * x.model.unit) if charge.argument else x.radius
            parts.append((slope, radius))
            noise = noise if x.noise is SILENCE else noise.plus(x.noise.scaled(slope))
    result.noise = Noise(noise.random, noise.bias, noise.radius, is_sum=is_sum)
    if parts and not is_sum:
        linear = reduce(add, [np.abs(slope) * radius for slope, radius in parts])
        curvature = np.minimum(at_least(spread - linear, 0), MOST_CURVATURE * linear)
        curvature = finite(curvature * (noise.radius / linear).clip(-np.inf, 1.0))
        result.radius = np.asarray(result.radius - (1 - LIKELY_CURVATURE) * curvature)
