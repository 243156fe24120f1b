"""Data for the scaled and grouped products."""

import numpy as np

from opgold.oracle.cases.data.makers import INVALID, Wanted, maker
from opgold.oracle.cases.data.patterns import Rows, bits, for_all
from opgold.spec.dtypes import Array
from opgold.spec.scaling import split_length


@for_all
def finite_codes(rows: Rows) -> Array:
    """Over the whole type, as a quantizer leaves them."""
    return rows.draws.bell(rows.shape) * (min(rows.dtype.largest, 2**16) / 2.5) if rows.dtype.inexact else bits(rows)


@maker
def block_scales(wanted: Wanted) -> Array:
    """Far enough apart that taking a neighbour's shows. Powers of two keep exact sums exact."""
    if wanted.pattern == "summable":
        return np.ldexp(1.0, wanted.draws.integers(-1, 1, wanted.shape))
    is_large = wanted.pattern in ("finite_codes", "huge") and not wanted.name.startswith("global")
    return np.ldexp(wanted.draws.uniform(1, 2, wanted.shape), wanted.draws.integers(-2, 1, wanted.shape) - 5 * is_large)


@maker
def tensor_scales(wanted: Wanted) -> Array:
    """NVFP4's second level, which takes the largest block scale to about the end of f8e4m3."""
    if wanted.invalid:
        return np.zeros(wanted.shape)
    sizes = np.abs(wanted.earlier["x"].astype(np.float64))
    top = np.clip(sizes.max(initial=0, where=sizes < np.inf), 2.0**-20, 2.0**60)
    return np.asarray(2.0**-6 if wanted.pattern in ("halves", "near_ties") else top / 2000)


@maker
def group_ends(wanted: Wanted) -> Array:
    """Every third group or so is empty. Now and then the last ends early."""
    length, draws = split_length(wanted.call), wanted.draws
    ends = np.sort(draws.integers(0, length, wanted.shape))
    ends = np.maximum.accumulate(np.where(draws.integers(0, 2, wanted.shape) == 0, 0, ends))
    ends[-1] = max(ends[-1], (length + 1) // 2) if draws.pick(range(4)) == 0 else length
    if wanted.invalid:
        ends[-1] = length + 1 if wanted.invalid == INVALID else -1
    return ends
