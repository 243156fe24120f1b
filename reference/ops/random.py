"""Each op gives one sample, mostly by inverting its distribution function. A judge decides which others are right."""

import numpy as np

from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rounding import nearest
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, Shape
from opgold.spec.rules.ops.random import uniform_support, whole_support

# Above this rate, a corrected normal draw is closer to Poisson's than float64's distribution function can tell.
_LARGE_RATE = 2.0**30


def _generator(call: Call, model: Model) -> np.random.PCG64:
    """Without a seed, a result is fresh each time. An expectation is not, so that goldens keep their bytes."""
    seed = call["seed"]
    return np.random.PCG64(seed % 2**64 if seed is not None else None if model.ideal else 0)


def uniform_levels(call: Call, model: Model, shape: Shape | None = None) -> Array:
    """Uniform, and strictly between 0 and 1."""
    bits = np.asarray(_generator(call, model).random_raw(call.outputs[0].shape if shape is None else shape))
    return np.asarray(((bits >> 12) + 0.5) * 2.0**-52)


def _rounded(call: Call, model: Model, sample: Array) -> Real:
    return Real.of(model, np.asarray(nearest(np.asarray(sample), call.dtype)))


def _normal_quantile(levels: Array) -> Array:
    from scipy.special import ndtri  # SciPy is slow to import.

    return np.asarray(ndtri(levels))


def uniform_(call: Call, model: Model, low: float, high: float) -> Real:
    return _rounded(
        call, model, np.clip(low + (high - low) * uniform_levels(call, model), *uniform_support(low, high, call.dtype))
    )


def rand_like(call: Call, model: Model) -> Real:
    return uniform_(call, model, 0.0, 1.0)


def normal_(call: Call, model: Model, mean: Real, stddev: Real) -> Real:
    return _rounded(call, model, mean.near + stddev.near * _normal_quantile(uniform_levels(call, model)))


def randn_like(call: Call, model: Model) -> Real:
    return _rounded(call, model, _normal_quantile(uniform_levels(call, model)))


def exponential_(call: Call, model: Model, lambd: float) -> Real:
    return _rounded(call, model, -np.log1p(-uniform_levels(call, model)) / lambd)


def random_(call: Call, model: Model, low: int, high: int | None) -> Integer:
    least, most = whole_support(low, high, call.dtype)
    generator, span = _generator(call, model), most - least + 1
    last_fair = np.uint64(2**64 // span * span - 1)  # Past it, remainders would favour the low numbers.
    bits = generator.random_raw(call.outputs[0].size)
    while (unfair := bits > last_fair).any():
        bits[unfair] = generator.random_raw(int(unfair.sum()))
    numbers = (bits % np.uint64(span) if span < 2**64 else bits) + np.uint64(least % 2**64)
    return Integer(model, (numbers.view(np.int64) if least < 0 else numbers).reshape(call.outputs[0].shape))


randint_like = random_


def bernoulli(call: Call, model: Model, x: Real) -> Integer:
    return Integer(model, np.asarray(uniform_levels(call, model) < x.near, np.uint8))


def poisson(call: Call, model: Model, x: Real) -> Real:
    """The least count whose distribution function reaches the level, found by stepping from a guess."""
    from scipy.special import pdtr

    rate, level = x.near.ravel(), uniform_levels(call, model).ravel()
    z = _normal_quantile(level)
    count = np.where(rate > 1, np.maximum(np.rint(rate + np.sqrt(rate) * z + (z * z - 1) / 6), 0), 0)
    rising = falling = np.flatnonzero(rate < _LARGE_RATE)
    while (rising := rising[pdtr(count[rising], rate[rising]) < level[rising]]).size:
        count[rising] += 1
    while (falling := falling[pdtr(count[falling] - 1, rate[falling]) >= level[falling]]).size:  # NaN below 0.
        count[falling] -= 1
    return _rounded(call, model, count.reshape(x.shape))


def multinomial(call: Call, model: Model, x: Real, num_samples: int, replacement: bool) -> Integer:
    if not replacement:  # The order in which independent exponential clocks ring.
        times = np.log(-np.log(uniform_levels(call, model, x.shape))) - np.log(x.near)
        return Integer(model, np.argsort(times, kind="stable")[..., :num_samples])
    totals = np.cumsum(x.near / x.near.max(-1, keepdims=True), -1)
    targets = uniform_levels(call, model) * totals[..., -1:]
    below = np.zeros(targets.shape, np.int64)  # How many totals are under the target, found one bit at a time.
    for bit in reversed(range(x.shape[-1].bit_length())):
        probe = np.minimum(below + (1 << bit), x.shape[-1])
        below = np.where(np.take_along_axis(totals, probe - 1, -1) < targets, probe, below)
    return Integer(model, below)
