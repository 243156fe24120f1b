"""Parameters of distributions. The case's pattern chooses among their kinds."""

import numpy as np

from opgold.oracle.cases.data.makers import Wanted, maker
from opgold.spec.dtypes import Array


def _by_row(wanted: Wanted, *levels: float) -> Array:
    """One value for each row. Which comes first changes with the shape."""
    return np.resize(wanted.draws.shuffled(levels), (*wanted.shape[:-1], 1)[: len(wanted.shape)])


def _with_some(wanted: Wanted, values: Array, *edges: float) -> Array:
    """An eighth of the elements sit on the edge of what is valid. In an invalid case they are all negative."""
    shape = wanted.shape
    mixed = np.where(wanted.draws.integers(0, 7, shape), values, wanted.draws.among(np.array(edges), shape))
    return np.full(shape, -1) if wanted.invalid else mixed


@maker
def unwritten(wanted: Wanted) -> Array:
    """No draw could be this, or seldom, so an element that is skipped shows."""
    return np.full((), np.nan if wanted.dtype.inexact else wanted.dtype.bounds[1], wanted.dtype)


@maker
def deviations(wanted: Wanted) -> Array:
    return _with_some(wanted, wanted.draws.uniform(0.25, 4, wanted.shape), 0)


@maker
def chances(wanted: Wanted) -> Array:
    if wanted.pattern == "constant":
        return _by_row(wanted, 0.5, 0.125, 0.8)
    if wanted.pattern == "wide":
        return _with_some(wanted, np.abs(wanted.draws.binades(-14, -4, wanted.shape)), 0, 0, 1)
    return _with_some(wanted, wanted.draws.uniform(0, 1, wanted.shape), 0, 1)


@maker
def poisson_rates(wanted: Wanted) -> Array:
    """Samplers change method near 10, and exp(−rate) underflows near 100 in f32 and 750 in f64."""
    if wanted.pattern == "constant":
        return _by_row(wanted, 0.5, 3, 10, 150)
    if wanted.pattern == "wide":
        return _with_some(wanted, np.abs(wanted.draws.binades(-6, 10, wanted.shape)), 0)
    return _with_some(wanted, wanted.draws.uniform(0, 20, wanted.shape), 0)


@maker
def high_rates(wanted: Wanted) -> Array:
    """Counts that 16 bits must round by a good part of a deviation, and that do not overflow f16."""
    return wanted.draws.uniform(33000, 45000, wanted.shape)


@maker
def category_weights(wanted: Wanted) -> Array:
    """Uneven weights, with as many zeros as a third of the positions that the draws can spare."""
    call, draws, shape = wanted.call, wanted.draws, wanted.shape
    if wanted.invalid:
        return np.full(shape, -1 if wanted.invalid == "invalid_negative" else 0)
    weights = np.abs(draws.binades(-10, 10, shape)) if wanted.pattern == "wide" else draws.uniform(0.125, 4, shape)
    spare = shape[-1] - (1 if call["replacement"] else call["num_samples"])
    if wanted.pattern == "spike":
        weights[..., -1] = min(2 * shape[-1], 2**15)
    ranks = np.argsort(draws.bits(shape), kind="stable")
    return np.where(ranks < (spare + 1) // 3, 0, weights)
