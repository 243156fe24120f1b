"""The frequencies of a rotary embedding, and the rotation itself."""

from math import ceil, floor, log, pi

import numpy as np

from opgold.reference.algorithms.state_update import overwritten
from opgold.reference.arithmetic import functions
from opgold.reference.arithmetic.allowances import allow_power_for_exp_of_log
from opgold.reference.arithmetic.ball import concatenate
from opgold.reference.arithmetic.enclosure import NO_RADIUS, distance
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.numbers import Primitive
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rounding import nearest
from opgold.reference.arithmetic.selection import clamp
from opgold.spec.call import Call
from opgold.spec.dtypes import Array

FULL_TURN = Primitive(lambda: 2 * np.pi, lambda context: 2 * context.pi)
TENTH = Primitive(lambda: 0.1, lambda context: context.mpf("0.1"))


def _counts(model: Model, integers: Array) -> Real:
    """A kernel may convert them to its compute type."""
    floats = integers.astype(np.float64)
    return Real.of(model, floats, NO_RADIUS if model.ideal else distance(floats, nearest(floats, model.compute)))


def _yarn_ramp(call: Call, pair: Real) -> Real:
    """How much of the scaling each pair gets: none if it turns often within the original context, all if seldom."""
    width = call["rotary_dim"]

    def pair_turning(times: float) -> float:
        return width * (log(call["original_max_pos"] / (2 * pi)) - log(times)) / (2 * log(call["theta"]))

    first, last = max(floor(pair_turning(call["beta_fast"])), 0), min(ceil(pair_turning(call["beta_slow"])), width - 1)
    return clamp((pair - first) / (last - first or 0.001), 0, 1)


def _frequencies(call: Call, model: Model) -> Real:
    pair = _counts(model, np.arange(call["rotary_dim"] // 2))
    plain = functions.exp(-(pair * 2 / call["rotary_dim"]) * functions.log(pair.constant(call["theta"])))
    plain = allow_power_for_exp_of_log(plain)
    # In every form, the first frequency is exactly 1.
    plain = concatenate([_counts(model, np.ones(1))[: len(pair.value)], plain[1:]], 0)
    if call["scaling"] is None:
        return plain
    slowed = plain / call["scale"]
    if call["scaling"] == "linear":
        return slowed
    if call["scaling"] == "yarn":
        share = _yarn_ramp(call, pair)
    else:
        turns, low, high = (
            plain * call["original_max_pos"] / FULL_TURN,
            call["low_freq_factor"],
            call["high_freq_factor"],
        )
        share = 1 - clamp((turns - low) / (pair.constant(high) - low), 0, 1)
    return (1 - share) * plain + share * slowed


def computed_tables(call: Call, model: Model, positions: Array, factors: Real | None) -> tuple[Real, Real]:
    """The cosines and sines. `positions` broadcasts against the pairs, which are last."""
    frequencies = _frequencies(call, model)
    angle = _counts(model, positions) * (frequencies if factors is None else frequencies / factors)
    cos, sin = functions.cos(angle), functions.sin(angle)
    if call["scaling"] != "yarn" or call["scale"] <= 1:
        return cos, sin
    gain = 1 + functions.log(angle.constant(call["scale"])) * TENTH
    return cos * gain, sin * gain


def rotated(x: Real, cos: Real, sin: Real, mode: str) -> Real:
    """The tables broadcast against the pairs of x. A 16-bit kernel may round them, and each product."""
    pairs, (cos, sin), axis = cos.shape[-1], (cos.narrowed(), sin.narrowed()), -1 if mode == "interleaved" else -2
    halves = (slice(0, 2 * pairs, 2), slice(1, 2 * pairs, 2)) if axis == -1 else (slice(pairs), slice(pairs, 2 * pairs))
    a, b = (x[..., half] for half in halves)
    turned = [(a * cos).narrowed() - (b * sin).narrowed(), (b * cos).narrowed() + (a * sin).narrowed()]
    joined = Real.merge(lambda *arrays: np.stack(arrays, axis).reshape(*x.shape[:-1], 2 * pairs), turned)
    return overwritten(x, (..., slice(2 * pairs)), joined)
