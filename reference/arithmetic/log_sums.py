"""Running sums that are kept as logarithms, in any order of addition."""

import numpy as np

from opgold.reference.arithmetic.arrays import finite
from opgold.reference.arithmetic.interval import NAN, NEG_INF
from opgold.reference.arithmetic.noise import REACH, ROUNDING_SHARE
from opgold.reference.arithmetic.numbers import Primitive
from opgold.reference.arithmetic.real import Real
from opgold.spec.dtypes import F32, Array

LOG_ADD = Primitive(np.logaddexp, lambda context, a, b: max(a, b) + context.log1p(context.exp(-abs(a - b))))

# In unit roundoffs: an exponential, a logarithm and the arithmetic around them.
STEP_UNITS = 20
# A kernel may shift a whole row by its maximum, as far as the exponentials of the first elements do not underflow.
MOST_SHIFT = 104
# Other groupings than the plain loop that is measured may drift this many times as far.
DRIFT_ROOM = 3


def _carried(errors: Array, y: Array) -> Array:
    """The sum of the errors so far. One that is made in y[j] has shrunk to exp(y[j] − y[i]) of itself by y[i]."""
    return finite(np.exp(np.logaddexp.accumulate(np.where(np.isfinite(y), y + np.log(errors), -np.inf), -1) - y))


def _loop_error(x: Real, y: Array) -> Array:
    """Each step of a plain loop rounds a logarithm, however little it adds. Those errors may lean one way."""
    model, size = x.model, finite(np.abs(y))
    added = finite(np.exp(x.near - y))  # The share of the sum that a step brings. Adding nothing is exact.
    steps = np.minimum(model.unit_of(model.accumulator) * (size + 1), 2 * added) + STEP_UNITS * model.unit * added
    worst = _carried(steps, y)
    if not model.numbers.sources or model.accumulator is not F32:
        return worst
    drift = finite(np.abs(np.logaddexp.accumulate(x.near.astype(np.float32), -1) - y))
    drift = finite(np.exp(np.maximum.accumulate(np.where(np.isfinite(y), y + np.log(drift), -np.inf), -1) - y))
    return np.minimum(worst, REACH * ROUNDING_SHARE * np.sqrt(_carried(steps**2, 2 * y)) + DRIFT_ROOM * drift)


def cumulative_log_sum(x: Real) -> Real:
    """log(cumsum(exp(x))) along the last axis, which is not empty."""
    model, value, length = x.model, x.value, x.shape[-1]
    for power in range((length - 1).bit_length()):
        joined = model.numbers.apply(LOG_ADD, value[..., 1 << power :], value[..., : -(1 << power)])
        value = np.concatenate([value[..., : 1 << power], joined], -1)
    y = model.numbers.approximate(value)
    size, levels = finite(np.abs(y)), np.log2(np.arange(length) + 1) + 1
    shift = np.minimum(finite(np.where(np.isfinite(y), y, -np.inf).max(-1, keepdims=True) - y), MOST_SHIFT)
    radius = model.unit * levels * (size + STEP_UNITS) + 4 * model.unit * shift + _loop_error(x, y) + model.underflow
    if not x.exact:
        moved = np.where(x.lost(NEG_INF) | ~np.isfinite(x.near), 0, x.radius)
        radius = radius + finite(np.logaddexp.accumulate(x.near + moved, -1) - np.logaddexp.accumulate(x.near, -1))

    def so_far(mask: Array) -> Array:
        return np.logical_or.accumulate(np.broadcast_to(mask, x.shape), -1)

    may_vanish = ~so_far((x.near > -np.inf) & (x.flags & NEG_INF == 0))
    result = Real(model, value, np.where(np.isfinite(y), radius, 0))
    result = result.allowing(NAN, so_far(x.flags & NAN != 0)).allowing(NEG_INF, may_vanish & np.isfinite(y))
    return result.unjudged_where(so_far(x.lost(NEG_INF)) & ~so_far(x.surely_nan()))
