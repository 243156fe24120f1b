"""Positions and sizes that are data, some of which lie out of range."""

import numpy as np

from opgold.oracle.cases.data.filling import filled
from opgold.oracle.cases.data.makers import Wanted, maker, repair
from opgold.spec.dtypes import Array


@maker
def loose_positions(wanted: Wanted) -> Array:
    """Mostly low enough for any block to fit. As floats they have fractions."""
    draws, shape = wanted.draws, wanted.shape
    longest = max(wanted.call.shape(wanted.call.receiver), default=0)
    anywhere = draws.integers(-2, longest + 1, shape)
    whole = np.where(draws.integers(0, 3, shape) > 0, draws.integers(0, 2, shape), anywhere)
    if whole.size > len(wanted.call.shape(wanted.call.receiver)):  # Of several corners, one is surely out of range.
        whole.flat[-1] = longest + 1
    return whole + wanted.dtype.inexact * np.sign(whole) * draws.integers(0, 3, shape) / 4


@maker
def loose_sizes(wanted: Wanted) -> Array:
    extent = wanted.call.shape("x")[wanted.call["axis"]]
    sizes = [extent // 2 + 0.5, extent - 0.75, 2.5, 1, extent + 3, -2, np.nan, np.inf]
    return np.asarray(wanted.draws.among(np.array(sizes), (sum(wanted.call.shape("x")) % 64 + 1,))[-1])


@maker
def specials_off_diagonal(wanted: Wanted) -> Array:
    specials = filled(wanted.draws, "specials", wanted.dtype, wanted.shape, 0, ())
    return np.where(np.eye(wanted.shape[0], wanted.shape[1]), 3, specials)


@repair
def has_sound_diagonal(values: Array) -> Array:
    return np.where(np.isfinite(values) & (values != 0), values, 1)
