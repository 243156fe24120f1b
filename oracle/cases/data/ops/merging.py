"""The lse of partial states of attention. Each pattern leaves the states' values ordinary, and shapes only that."""

import numpy as np

from opgold.oracle.cases.data.makers import Wanted, maker
from opgold.oracle.cases.data.patterns import Rows, for_floats, normal
from opgold.spec.dtypes import Array
from opgold.spec.rules.ops.attention import empty_lse


@for_floats
def far_apart(rows: Rows) -> Array:
    """With some states so far ahead of the others that an unshifted exponential overflows."""
    return normal(rows)


@for_floats
def lofty(rows: Rows) -> Array:
    """With states that are close together, and far above or below zero."""
    return normal(rows)


@for_floats
def vacant(rows: Rows) -> Array:
    """With most states empty, so that some rows have no other."""
    return normal(rows)


@maker
def partial_lse(wanted: Wanted) -> Array:
    draws, shape, pattern = wanted.draws, wanted.shape, wanted.pattern
    lse = draws.bell(shape) * (draws.among(np.array([1, 8, 400]), shape) if pattern == "far_apart" else 1.5)
    if pattern == "lofty":
        lse += 200 if wanted.earlier["x"].flat[:1].astype(np.float64).sum() > 0 else -200
    is_empty = draws.uniform(0, 1, shape) < (0.6 if pattern == "vacant" else 0.1)
    is_empty.flat[-1] &= wanted.name == "other_lse"
    return np.where(is_empty, empty_lse(wanted.call), lse)
