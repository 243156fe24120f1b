"""Work out the expected noise of a call's outputs, and the limits of the noise test, from the reference's shadows."""

from math import hypot, log10, prod, sqrt

import numpy as np

from opgold.oracle.judging.noise import ExpectedNoise, Limits, half_ulp, least_noise, slope_weights
from opgold.reference.arithmetic.arrays import at_least, both, finite, select
from opgold.reference.arithmetic.ball import Ball
from opgold.reference.arithmetic.complex import Complex
from opgold.reference.arithmetic.interval import INFINITIES, NAN, UNJUDGED, Interval
from opgold.reference.arithmetic.model import Profile
from opgold.reference.arithmetic.noise import BIAS_REACH, LEAST_VARIANCE, REACH
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rounding import nearest
from opgold.reference.arithmetic.shadows import Shadows, blocks
from opgold.reference.run import noisy_balls
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, DType, Kind, Shape, dtype_of

# One draw of a random error may be this many standard deviations, and more for each tenfold number of draws.
ONE_DRAW, PER_DECADE = 7, 1
# The root mean square of very many independent errors may be this many times the expected one.
MANY_DRAWS = 2.25
# A sum over the elements is one draw too, but only a few shadows tell its deviation.
ONE_SUM = 10
# The noise is at least this share of the likely radius.
RADIUS_SHARE = 0.1
# From so many elements on, the radius is cut to this many times what their shadows show.
MOST, CANCELLING = 64, 1.5
# Enough elements to tell how far their errors are shared.
SAMPLE = 1 << 15


def _table(shadows: Shadows, shape: Shape) -> Array:
    """A row of deviations for each shadow."""
    rows = [block.reshape(len(block), prod(shape)) for block in blocks(shadows, shape)]
    return rows[0] if len(rows) == 1 else np.concatenate(rows or [np.zeros((0, prod(shape)))])


def _mean_square(table: Array, shape: Shape) -> Array:
    return np.einsum("ij,ij->j", table, table).reshape(shape) / max(len(table), 1)


def _mean(numbers: Array) -> float:
    return float(numbers.sum()) / max(numbers.size, 1)


def _slack(ball: Real, shadowless: Array, dtype: DType) -> Array:
    """The bound on errors that have no shadows. The last conversion adds to it, if it may flush or saturate."""
    _, lo, hi, flags = ball.interval(dtype)
    below, above = (
        np.abs(end - ball.near) - half_ulp(end, dtype) for end in (lo.astype(np.float64), hi.astype(np.float64))
    )
    slack = shadowless + at_least(np.maximum(below, above) - ball.radius, 0)
    return select(both(slack < np.inf, flags & (NAN | INFINITIES | UNJUDGED) == 0), slack, np.inf)


def _likely_radius(ball: Real, shadowless: Array, variances: tuple[Array, Array], noisy: Array) -> Array:
    """Shadows may cancel by chance in one element, and a radius never does. Where they cancel in most, it is real."""
    explained = ball.radius - shadowless
    if noisy.size < MOST:
        return shadowless + explained
    shares = ((REACH**2 * variances[0] + BIAS_REACH**2 * variances[1]) / np.square(explained)).take(noisy)
    shares = shares[shares == shares].clip(0.0, 1.0)
    return shadowless + explained * (min(CANCELLING * sqrt(_mean(shares)), 1) if shares.size >= MOST else 1)


def _independent_elements(table: Array, scale: Array, noisy: Array) -> float:
    """How many independent errors would make these shadows as unlike each other as they are."""
    if not (len(table) and noisy.size):
        return max(noisy.size, 1)
    sample = noisy[:: noisy.size // SAMPLE * 2 + 1]  # An odd step does not stay in one column.
    rows = table.take(sample, 1)
    rows /= scale.take(sample)
    overlaps = np.square(rows @ rows.T / sample.size)
    mean_overlap = (overlaps.sum() - overlaps.trace()) / (len(rows) * (len(rows) - 1))
    return float(min(max(1 / mean_overlap, 1), sample.size))


def _slope_limit(random: Array, bias: Array, centre: Array, scale: Array, slack: Array, dtype: DType) -> float:
    weights = slope_weights(centre, scale, dtype)

    def likely(table: Array) -> float:
        return sqrt(_mean(np.square(table @ weights.reshape(-1))))

    # A kernel may round a factor that all elements share to the output's type.
    factor = dtype.unit
    # The last rounding is random, but on few distinct values it leans too.
    halves, lean = weights * half_ulp(centre, dtype), (weights * finite(nearest(centre, dtype) - centre)).sum()
    rounding = min(np.abs(halves).sum(), 2 * abs(lean) + ONE_DRAW * sqrt(np.square(halves).sum() / 3))
    apart = hypot(factor, ONE_SUM * likely(random), BIAS_REACH * likely(bias))
    return float(apart + rounding + (np.abs(weights) * finite(slack)).sum())


def _of_ball(ball: Real, interval: Interval, dtype: DType) -> ExpectedNoise:
    compute, shape, shadowless = dtype.compute, ball.shape, ball.slack
    slack = _slack(ball, shadowless, dtype)
    centre = finite(ball.near.astype(compute)).astype(np.float64)
    tables = _table(ball.noise.random, shape), _table(ball.noise.bias, shape)
    random, bias = _mean_square(tables[0], shape) + LEAST_VARIANCE, _mean_square(tables[1], shape)
    randoms, biases = map(finite, tables)
    steady = bias + np.square(slack / 2)
    variance = random + steady
    noisy = np.flatnonzero(both(variance < np.inf, (ball.radius > 0) | (slack > 0)))
    radius = _likely_radius(ball, shadowless, (random, bias), noisy)
    least = at_least(least_noise(interval, dtype).astype(np.float64), compute.smallest)
    least = select(least < np.inf, least, compute.smallest)
    noise = np.maximum(np.sqrt(variance), np.maximum(RADIUS_SHARE * radius, least))
    draws = ONE_DRAW + PER_DECADE * log10(max(noisy.size, 1))
    reach = np.sqrt(draws**2 * random + BIAS_REACH**2 * steady)
    reach = np.maximum(reach, np.maximum(radius, BIAS_REACH * least))

    # The scale is the reach of one element over a common factor, so that it is the noise on average.
    shares = np.square(noise / reach).take(noisy)
    largest = 1 / sqrt(_mean(shares)) if noisy.size else ONE_DRAW
    scale = np.asarray(np.maximum(reach / largest, least)).astype(compute)
    scale = select(scale < compute.largest, scale, compute.dtype.type(np.inf))
    independent = _independent_elements(randoms, np.asarray(noise), noisy)
    squares = (MANY_DRAWS + (ONE_DRAW - MANY_DRAWS) / sqrt(independent)) ** 2 * max(noisy.size, 1)
    limits = Limits(largest, squares, _slope_limit(randoms, biases, centre, scale, np.maximum(slack, 2 * least), dtype))
    return ExpectedNoise(centre.astype(compute), scale, limits)


def _of_output(ball: Ball, interval: Interval, dtype: DType) -> ExpectedNoise | None:
    if dtype.kind is Kind.COMPLEX and isinstance(ball, Complex):
        return _of_ball(Real.merge(lambda *parts: np.stack(parts, -1), [ball.real, ball.imag]), interval, dtype.real)
    return _of_ball(ball, interval, dtype) if dtype.kind is Kind.FLOAT and isinstance(ball, Real) else None


@np.errstate(all="ignore")
def expected_noise(call: Call, profile: Profile, intervals: list[Interval]) -> list[ExpectedNoise | None]:
    """For each output, given its worst-case interval. One that is not a float has none."""
    if (balls := noisy_balls(call, profile)) is None:
        return [None for _ in call.outputs]
    return list(map(_of_output, balls, intervals, (dtype_of(output.dtype) for output in call.outputs)))
