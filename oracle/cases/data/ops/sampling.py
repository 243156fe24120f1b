"""Rows of logits and probabilities, and settings that differ from row to row."""

from math import prod

import numpy as np

from opgold.oracle.cases.data.makers import INVALID, Wanted, maker
from opgold.oracle.cases.data.patterns import Rows, for_floats
from opgold.spec.dtypes import Array


@for_floats
def long_tailed(rows: Rows) -> Array:
    """As a language model's logits: a few likely tokens stand out from the crowd, however large it is."""
    draws = rows.draws
    stands_out = draws.uniform(0, rows.length, rows.shape) < 12
    return draws.bell(rows.shape) * 1.5 + stands_out * (rows.length > 24) * 0.7 * rows.length.bit_length()


@for_floats
def banned(rows: Rows) -> Array:
    """Half of the tokens have no chance, and in every third row nearly all. One always has."""
    allowed = rows.draws.uniform(0, 1, rows.shape) < np.resize([0.5, 0.5, 2 / rows.length], (rows.shape[0], 1))
    allowed[np.arange(rows.shape[0]), rows.draws.integers(0, rows.length - 1, rows.shape[:1])] = True
    return np.where(allowed, rows.draws.bell(rows.shape), -np.inf)


@maker
def token_probabilities(wanted: Wanted) -> Array:
    """From whole weights, whose sum has the same bits in any order."""
    draws, shape = wanted.draws, (prod(wanted.shape[:-1]), wanted.shape[-1])
    weights = draws.integers(1, {"ties": 4, "constant": 1}.get(wanted.pattern, 1 << 20), shape)
    if wanted.pattern == "long_tailed":
        weights = weights * (1 << 14) // np.square(1 + np.argsort(draws.bits(shape), 1, kind="stable")) + 1
    if wanted.pattern == "banned":
        weights *= banned(Rows(draws, wanted.dtype, shape, 0, True)) > -np.inf
    probabilities = (weights / weights.sum(1, keepdims=True)).reshape(wanted.shape)
    return -probabilities if wanted.invalid else probabilities


def _mixed(wanted: Wanted, usual: Array, edges: list[float], too_high: float) -> Array:
    """A quarter of the rows get a value at which a kernel may take a path of its own."""
    draws, shape = wanted.draws, wanted.shape
    values = np.where(draws.integers(0, 3, shape) == 0, draws.among(np.array(edges), shape), usual)
    if wanted.invalid:
        values.flat[-1] = too_high if wanted.invalid == INVALID else -0.5
    return values


@maker
def top_counts(wanted: Wanted) -> Array:
    draws, tokens = wanted.draws, wanted.call.shape("x")[-1]
    most = np.where(draws.integers(0, 2, wanted.shape) > 0, min(tokens, 64), tokens)
    usual = 1 + draws.integers(0, 2**40, wanted.shape) % most
    return _mixed(wanted, usual, [-1, 0, 1, tokens - 1, tokens, tokens + 5], tokens + 1)


@maker
def top_masses(wanted: Wanted) -> Array:
    return _mixed(wanted, wanted.draws.uniform(0.1, 1, wanted.shape), [0, 0.5, 1], 1.5)


@maker
def least_shares(wanted: Wanted) -> Array:
    return _mixed(wanted, np.abs(wanted.draws.binades(-7, -1, wanted.shape)), [0, 0.5, 1], 1.5)


@maker
def temperatures(wanted: Wanted) -> Array:
    return _mixed(wanted, wanted.draws.uniform(0.25, 2.5, wanted.shape), [0, 1], np.inf)
