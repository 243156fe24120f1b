"""Operands of powers whose results fit an integer."""

import numpy as np

from opgold.oracle.cases.data.makers import Wanted, maker, repair
from opgold.spec.dtypes import Array


@maker
def small_exponents(wanted: Wanted) -> Array:
    return np.asarray(-1) if wanted.invalid else wanted.draws.integers(0, 40, wanted.shape)


@maker
def large_exponents(wanted: Wanted) -> Array:
    """They fit the u32 that Rust's powers take."""
    return wanted.draws.integers(0, min(wanted.dtype.bounds[1], 2**31 - 1), wanted.shape)


@maker
def small_bases(wanted: Wanted) -> Array:
    """A negative power of 0 is no integer, and one of any base above 1 is 0."""
    exponent = wanted.call["rhs"]
    is_negative = isinstance(exponent, int | float) and exponent < 0
    return wanted.draws.integers(*((1, 3) if is_negative else (0, 100)), wanted.shape)


@maker
def fractional_exponents(wanted: Wanted) -> Array:
    return wanted.draws.integers(0, 12, wanted.shape) / 4


@repair
def no_negative_exponent(values: Array) -> Array:
    return np.where(values < 0, ~values, values)
