"""Work out the expected noise of a call's outputs, and the limits of the noise test, from the reference's shadows."""

from math import hypot, log10, sqrt

import numpy as np

from opgold.oracle.judging.noise import ExpectedNoise, Limits, half_ulp, least_noise, slope_weights
from opgold.reference.arithmetic.arrays import finite
from opgold.reference.arithmetic.ball import Ball
from opgold.reference.arithmetic.complex import Complex
from opgold.reference.arithmetic.interval import INFINITIES, NAN, UNJUDGED, Interval
from opgold.reference.arithmetic.model import Profile
from opgold.reference.arithmetic.noise import BIAS_REACH, LEAST_VARIANCE, REACH
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rounding import nearest
from opgold.reference.arithmetic.shadows import Shadows, deviations, mean_square
from opgold.reference.run import noisy_balls
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, DType, Kind, dtype_of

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


def _slack(ball: Real, dtype: DType) -> Array:
    """The bound on errors that have no shadows. The last conversion adds to it, if it may flush or saturate."""
    _, lo, hi, flags = ball.interval(dtype)
    below, above = (np.abs(end - ball.near) - half_ulp(end.astype(np.float64), dtype) for end in (lo, hi))
    slack = ball.slack + np.maximum(np.maximum(below, above) - ball.radius, 0)
    return np.where((flags & (NAN | INFINITIES | UNJUDGED) == 0) & (slack < np.inf), slack, np.inf)


def _likely_radius(ball: Real, variances: tuple[Array, Array], noisy: Array) -> Array:
    """Shadows may cancel by chance in one element, and a radius never does. Where they cancel in most, it is real."""
    explained = np.broadcast_to(ball.radius - ball.slack, ball.shape)
    shares = (REACH**2 * variances[0] + BIAS_REACH**2 * variances[1]) / np.square(explained)
    shares = shares.reshape(-1)[noisy]
    shares = np.minimum(shares[shares == shares], 1)
    return ball.slack + explained * (min(CANCELLING * sqrt(shares.mean()), 1) if shares.size >= MOST else 1)


def _independent_elements(shadows: Shadows, scale: Array, noisy: Array) -> float:
    """How many independent errors would make these shadows as unlike each other as they are."""
    if not (shadows and noisy.size):
        return max(noisy.size, 1)
    sample = noisy[:: noisy.size // SAMPLE * 2 + 1]  # An odd step does not stay in one column.
    rows = np.stack([np.broadcast_to(finite(row), scale.shape).flat[sample] for row in deviations(shadows)])
    rows /= scale.flat[sample]
    overlaps = np.square(rows @ rows.T / sample.size)
    mean_overlap = (overlaps.sum() - overlaps.trace()) / (len(rows) * (len(rows) - 1))
    return float(np.clip(1 / mean_overlap, 1, sample.size))


def _slope_limit(ball: Real, centre: Array, scale: Array, slack: Array, dtype: DType) -> float:
    weights = slope_weights(centre, scale, dtype)

    def likely(shadows: Shadows) -> float:
        return sqrt(np.square([(weights * finite(row)).sum() for row in deviations(shadows)] or 0).mean())

    # A kernel may round a factor that all elements share to the output's type.
    factor = dtype.unit
    # The last rounding is random, but on few distinct values it leans too.
    halves, lean = weights * half_ulp(centre, dtype), (weights * finite(nearest(centre, dtype) - centre)).sum()
    rounding = min(np.abs(halves).sum(), 2 * abs(lean) + ONE_DRAW * sqrt(np.square(halves).sum() / 3))
    apart = hypot(factor, ONE_SUM * likely(ball.noise.random), BIAS_REACH * likely(ball.noise.bias))
    return float(apart + rounding + (np.abs(weights) * finite(slack)).sum())


def _of_ball(ball: Real, interval: Interval, dtype: DType) -> ExpectedNoise:
    compute, slack = dtype.compute, _slack(ball, dtype)
    centre = finite(ball.near.astype(compute)).astype(np.float64)
    random, bias = mean_square(ball.noise.random) + LEAST_VARIANCE, mean_square(ball.noise.bias)
    steady = bias + np.square(slack / 2)
    noisy = np.flatnonzero((ball.radius > 0) & (random + steady + np.zeros(ball.shape) < np.inf))
    radius = _likely_radius(ball, (random, bias), noisy)
    least = np.maximum(least_noise(interval, dtype), compute.smallest, dtype=np.float64)
    least = np.where(least < np.inf, least, compute.smallest)
    noise = np.maximum(np.sqrt(random + steady), np.maximum(RADIUS_SHARE * radius, least))
    draws = ONE_DRAW + PER_DECADE * log10(max(noisy.size, 1))
    reach = np.sqrt(draws**2 * random + BIAS_REACH**2 * steady)
    reach = np.maximum(reach, np.maximum(radius, BIAS_REACH * least))

    # The scale is the reach of one element over a common factor, so that it is the noise on average.
    shares = np.square(noise / reach).reshape(-1)[noisy]
    largest = 1 / sqrt(shares.mean()) if noisy.size else ONE_DRAW
    scale = np.asarray(np.maximum(reach / largest, least)).astype(compute)
    scale = np.where(scale < compute.largest, scale, compute.dtype.type(np.inf))
    independent = _independent_elements(ball.noise.random, np.asarray(noise), noisy)
    squares = (MANY_DRAWS + (ONE_DRAW - MANY_DRAWS) / sqrt(independent)) ** 2 * max(noisy.size, 1)
    limits = Limits(largest, squares, _slope_limit(ball, centre, scale, np.maximum(slack, 2 * least), dtype))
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
