"""Offsets, slots and poison, on which the makers of several tensors of one case must agree."""

import numpy as np

from opgold.oracle.cases.data.draws import Draws
from opgold.oracle.cases.data.makers import INVALID, Wanted
from opgold.oracle.cases.data.patterns import PATTERNS, PLANTED, Rows
from opgold.spec.dtypes import Array, Shape


def shared_draws(wanted: Wanted, *topic: object) -> Draws:
    """The same for every tensor of a case. They follow the seed through the first elements of x."""
    return Draws(wanted.earlier["x"].flat[:4].astype(np.float64).tolist(), *topic)


def offsets(wanted: Wanted, sequences: int, tokens: int) -> Array:
    """Sequences of uneven lengths. Of three or more, the second is often empty or a single token."""
    draws = shared_draws(wanted, "offsets", sequences, tokens)
    cuts = np.sort(draws.integers(0, tokens, (max(sequences - 1, 0),)))
    if sequences > 2:
        cuts[1] = min(cuts[1], cuts[0] + draws.pick((0, 1, tokens, tokens)))
    return np.concatenate([[0], cuts, [tokens]])[: sequences + 1]


def slots(wanted: Wanted, sequences: int, room: int) -> Array:
    if wanted.call["slot_ids"] is None:
        return np.arange(sequences)
    return np.resize(shared_draws(wanted, "slots", room).shuffled(range(room)), sequences)


def cache_pattern(wanted: Wanted, role: int, shape: Shape) -> Array:
    """Rows of the case's own pattern, for the keys (1) or the values (2) of a cache. Nothing is planted in those."""
    pattern = PATTERNS["normal" if wanted.pattern in PLANTED else wanted.pattern]
    return pattern(Rows(wanted.draws, wanted.call.dtype, shape, role, True))


def poisoned(wanted: Wanted, data: Array, unused: Array) -> Array:
    """NaN shows a read. It would hide an update, so half of the poison is a large number."""
    poison = np.where(wanted.draws.signs(data.shape) > 0, np.nan if wanted.dtype.inexact else -128, 112)
    return np.where(unused, poison, data)


def spoiled(wanted: Wanted, values: Array, too_high: int) -> Array:
    """With one value out of range, if the case is to be refused."""
    values = np.array(values).reshape(wanted.shape)
    if wanted.invalid:
        values.flat[-1] = too_high if wanted.invalid == INVALID else -1
    return values
