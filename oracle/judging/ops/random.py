"""Random samples. Each draw must be possible, and its distribution function must turn the draws into uniform numbers.

A draw from a discrete distribution is spread over its step by random numbers of the judge's own.
"""

from math import isqrt

import numpy as np

from opgold.oracle.cases.data.draws import Draws
from opgold.oracle.judging.ops.uniformity import require_uniform
from opgold.oracle.judging.several_answers import InvalidAnswerError, Judging, equivalence
from opgold.reference.arithmetic.rounding import nearest, spacing
from opgold.spec.dtypes import Array, DType, Shape, dtype_of
from opgold.spec.rules.ops.random import uniform_support, whole_support

ROUNDINGS = 4  # To the data's type, of a draw and of the uniform numbers behind it.
FINEST_SLACK = 2.0**-20  # A generator may be built on f32 and on approximate functions, whatever the data's type.
# No generator on float64 reaches further: the logarithm of its least number is about −745.
MOST_DEVIATIONS, MOST_MEANS = 40, 800
# Past this many outcomes, the remainder of 32 random bits is too biased to allow.
MOST_OUTCOMES_OF_32_BITS = 2**28
NORMAL_FROM_RATE = 1000
MOST_COMPARISONS = 1 << 22


def coarseness(dtype: DType) -> float:
    return max(ROUNDINGS * dtype.unit, FINEST_SLACK)


def _rounding(size: Array | float, dtype: DType) -> Array | float:
    """How far rounding and flushing may move a number of this size."""
    return ROUNDINGS * (dtype.unit * np.abs(size) + max(dtype.smallest, dtype.compute.smallest_normal))


def jitter(shape: Shape) -> Array:
    return np.asarray(Draws("within a step").uniform(0, 1, shape))


def _floats(value: Array | float) -> Array:
    return np.asarray(value).astype(np.float64)


def require_possible(got: Array, possible: Array, support: str) -> None:
    if not possible.all():
        at = np.unravel_index(np.argmin(possible), got.shape)
        raise InvalidAnswerError(f"the draw at {[int(i) for i in at]} is {got[at]}, but must be {support}")


def _within(y: Array, least: Array | float, most: Array | float, dtype: DType) -> Array:
    return np.asarray((y >= nearest(_floats(least), dtype)) & (y <= nearest(_floats(most), dtype)))


@equivalence
def uniform_sample(answer: Judging) -> list[Array]:
    call, (got,) = answer.call, answer.got
    y, dtype, low, high = _floats(got), call.dtype, call.args.get("low", 0.0), call.args.get("high", 1.0)
    require_possible(got, _within(y, *uniform_support(low, high, dtype), dtype), f"in [{low}, {high})")
    if low < high:
        require_uniform((y - low) / (high - low), coarseness(dtype) + _rounding(max(-low, high), dtype) / (high - low))
    return answer.reference


@equivalence
def normal_sample(answer: Judging) -> list[Array]:
    from scipy.special import ndtr  # SciPy is slow to import.

    call, (got,) = answer.call, answer.got
    y, mean, stddev = (_floats(v) for v in (got, call.args.get("mean", 0), call.args.get("stddev", 1)))
    error = _rounding(mean, dtype := call.dtype)
    # A kernel may store the mean in the data's type before it adds to it.
    stored, reach = nearest(mean, dtype), MOST_DEVIATIONS * stddev + _rounding(mean, dtype.compute)
    possible = _within(y, np.minimum(mean, stored) - reach, np.maximum(mean, stored) + reach, dtype)
    require_possible(got, possible, f"within {MOST_DEVIATIONS} deviations")
    overflowing = 2 * ndtr((np.abs(mean) - dtype.largest) / stddev)
    slack = coarseness(dtype) + 0.4 * error / stddev + overflowing  # The density is at most 0.4 / stddev.
    varies = stddev > 0
    require_uniform(np.where(varies, ndtr((y - mean) / stddev), jitter(y.shape)), np.where(varies, slack, 0))
    return answer.reference


@equivalence
def exponential_sample(answer: Judging) -> list[Array]:
    (got,), dtype, rate = answer.got, answer.call.dtype, np.float64(answer.call["lambd"])
    y = _floats(got)
    require_possible(got, _within(y, 0, MOST_MEANS / rate, dtype), f"from 0 to {MOST_MEANS} times the mean")
    slack = coarseness(dtype) + rate * _rounding(0, dtype) + np.exp(-rate * dtype.largest)
    require_uniform(-np.expm1(-rate * y), slack)
    return answer.reference


def require_whole_and_uniform(got: Array, least: int, most: int) -> None:
    """Both ends are included."""
    support, span, whole = f"a whole number from {least} to {most}", most - least + 1, got
    if dtype_of(got.dtype).inexact:
        y = _floats(got)
        require_possible(got, (y == np.rint(y)) & (y >= least) & (y <= most), support)
        whole = y.astype(np.int64)
    offsets = whole.astype(np.uint64) - np.uint64(least % 2**64)
    require_possible(got, offsets <= np.uint64(span - 1), support)
    bias = span / 2**34 if span <= MOST_OUTCOMES_OF_32_BITS else 0
    dither = jitter(got.shape)
    require_uniform((offsets + dither) / float(span), FINEST_SLACK + bias)
    if span >= 2**16:  # A draw that went through a float has lost these.
        require_uniform((offsets % 256 + dither) / 256, FINEST_SLACK + bias + 256 / span, "the lowest 8 bits of draws")


@equivalence
def whole_sample(answer: Judging) -> list[Array]:
    call = answer.call
    require_whole_and_uniform(answer.got[0], *whole_support(call["low"], call["high"], call.dtype))
    return answer.reference


@equivalence
def bernoulli_sample(answer: Judging) -> list[Array]:
    (got,), chance = answer.got, _floats(answer.call["x"])
    y, dither = _floats(got), jitter(got.shape)
    require_possible(got, (y == 0) & (chance < 1) | (y == 1) & (chance > 0), "0 or 1, and of a probability above 0")
    require_uniform(np.where(y == 1, 1 - chance * dither, (1 - chance) * dither), coarseness(answer.call.dtype))
    return answer.reference


def _counts_stored_as(y: Array, dtype: DType) -> tuple[Array, Array]:
    """The least and the greatest whole number that round to each one."""
    least, most = np.ceil(y - spacing(np.nextafter(y, 0), dtype) / 2), np.floor(y + spacing(y, dtype) / 2)
    return least + (nearest(least, dtype) != y), most - (nearest(most, dtype) != y)


@equivalence
def poisson_sample(answer: Judging) -> list[Array]:
    from scipy.special import pdtr

    (got,), dtype, rate = answer.got, answer.call.dtype, _floats(answer.call["x"])
    y, deviation = _floats(got), np.sqrt(rate)
    reach = np.where(rate > 0, MOST_DEVIATIONS * deviation + MOST_MEANS + _rounding(rate, dtype), 0)
    possible = (y == np.rint(y)) & _within(y, np.maximum(rate - reach, 0), rate + reach, dtype)
    require_possible(got, possible, "a count that its rate can give")
    least, most = _counts_stored_as(y, dtype)
    below = np.where(y > 0, pdtr(least - 1, rate), 0)
    levels = below + jitter(y.shape) * (pdtr(most, rate) - below)
    highest = rate + 8 * deviation + 16
    slack = coarseness(dtype) + np.where(rate > NORMAL_FROM_RATE, 0.1 / deviation, 0) + (highest > dtype.largest)
    slack += np.where(highest > 2**dtype.compute.precision, dtype.compute.unit * highest / deviation, 0)
    require_uniform(levels, slack)
    return answer.reference


def _levels_with_replacement(weights: Array, picks: Array) -> Array:
    totals = weights.cumsum(1)
    own = np.take_along_axis(weights, picks, 1)
    return (np.take_along_axis(totals, picks, 1) - jitter(picks.shape) * own) / totals[:, -1:]


def _levels_without_replacement(weights: Array, picks: Array) -> Array:
    """Each of a row's first draws, among the weights that were left. They are added, since subtracting would cancel."""
    picks = picks[:, : max(isqrt(MOST_COMPARISONS // len(picks)), 2)]
    own, others = np.take_along_axis(weights, picks, 1), weights.copy()
    np.put_along_axis(others, picks, 0, 1)
    totals = others.cumsum(1)
    later_and_lower = np.triu(picks[:, None, :] < picks[:, :, None])
    below = np.take_along_axis(totals, picks, 1) + np.einsum("rjk,rk->rj", later_and_lower, own)
    return (below + jitter(picks.shape) * own) / (totals[:, -1:] + own[:, ::-1].cumsum(1)[:, ::-1])


@equivalence
def categorical_sample(answer: Judging) -> list[Array]:
    call, (got,) = answer.call, answer.got
    weights, dtype = _floats(call["x"]), call.dtype
    count = weights.shape[-1]
    require_possible(got, (got >= 0) & (got < count), f"in [0, {count})")
    require_possible(got, np.take_along_axis(weights, got, -1) > 0, "a position whose weight is not 0")
    if not got.size:
        return answer.reference
    weights, picks = np.atleast_2d(weights / weights.max(-1, keepdims=True), got)
    if call["replacement"]:
        levels = _levels_with_replacement(weights, picks)
    else:
        ascending = np.sort(picks)
        if (repeated := np.diff(ascending) == 0).any():
            raise InvalidAnswerError(f"position {ascending[:, 1:][repeated][0]} is drawn twice without replacement")
        levels = _levels_without_replacement(weights, picks)
    # A running total of the weights may round at each of them. A level is unknown where all that is left underflows.
    require_uniform(levels, coarseness(dtype) + 2 * count * dtype.compute.unit + np.isnan(levels))
    return answer.reference
