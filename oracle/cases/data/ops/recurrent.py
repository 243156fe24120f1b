"""States, and inputs under which a recurrence stays bounded."""

import numpy as np

from opgold.oracle.cases.data.makers import Wanted, maker
from opgold.oracle.cases.data.patterns import Rows, for_floats, normal
from opgold.oracle.cases.data.sequences import poisoned, slots, spoiled
from opgold.spec.dtypes import Array


@maker
def held_state(wanted: Wanted) -> Array:
    used = np.isin(np.arange(wanted.shape[0]), slots(wanted, wanted.call.shape("x")[0], wanted.shape[0]))
    return poisoned(wanted, wanted.draws.bell(wanted.shape), ~used.reshape(-1, *[1] * (len(wanted.shape) - 1)))


@maker
def state_slots(wanted: Wanted) -> Array:
    room = wanted.call.shape("state")[0]
    return spoiled(wanted, slots(wanted, wanted.shape[0], room), room)


@maker
def row_lengths(wanted: Wanted) -> Array:
    """One sequence is whole, one is shorter than a filter or empty, and the rest are anything."""
    length = wanted.call.shape("x")[2 if "weight" in wanted.call.args else 1]
    lengths = wanted.draws.integers(0, length, wanted.shape)
    lengths[-1], lengths[0] = min(wanted.draws.pick((0, 1, 2)), length), length
    return spoiled(wanted, lengths, length + 1)


@maker
def unit_keys(wanted: Wanted) -> Array:
    """From integers, whose squares add up to the same bits in any order."""
    keys = wanted.draws.integers(1, 999, wanted.shape) * wanted.draws.signs(wanted.shape)
    return keys / np.sqrt((keys * keys).sum(-1, keepdims=True))


@maker
def update_rates(wanted: Wanted) -> Array:
    return wanted.draws.uniform(0.05, 1, wanted.shape)


def _before_softplus(wanted: Wanted) -> Array:
    """A few are large enough to overflow an exponential."""
    return np.where(wanted.draws.uniform(0, 1, wanted.shape) < 0.04, 96, wanted.draws.bell(wanted.shape) * 2 - 2)


@for_floats
def steep(rows: Rows) -> Array:
    """Ordinary data, with decays so fast that a chunked scan which divides by their product overflows."""
    return normal(rows)


@maker
def log_decays(wanted: Wanted) -> Array:
    """Mostly slow, so that early tokens still count."""
    if {"gate_bias", "gate_scale", "gate_bound"} & wanted.call.chosen:
        return _before_softplus(wanted)
    least, most = (4, 6) if wanted.pattern == "steep" else (-6, 0)
    return -np.abs(wanted.draws.binades(least, most, wanted.shape))


@maker
def step_sizes(wanted: Wanted) -> Array:
    return _before_softplus(wanted) if wanted.call["dt_softplus"] else wanted.draws.uniform(0.01, 0.6, wanted.shape)
