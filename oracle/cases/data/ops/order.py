"""Data for the ops that sort, search and count."""

import numpy as np

from opgold.oracle.cases.data.filling import filled
from opgold.oracle.cases.data.makers import INVALID, INVALID_NEGATIVE, Wanted, maker, repair
from opgold.oracle.cases.data.patterns import Rows, for_all
from opgold.spec.dtypes import Array, dtype_of


@for_all
def runs(rows: Rows) -> Array:
    """Runs of equal elements, and of equal rows, whose values come back later."""
    changes = [(rows.draws.integers(0, 2, (length,)) == 0).cumsum() for length in rows.shape]
    return rows.draws.integers(-3, 3, (rows.shape[0] + 1, rows.length + 1))[changes[0][:, None], changes[1]]


def _order(values: Array) -> Array:
    return np.argsort(values.astype(np.float64) if dtype_of(values.dtype).inexact else values, kind="stable")


@maker
def boundaries(wanted: Wanted) -> Array:
    """The case's pattern, sorted unless a sorter does that. Libraries disagree on NaN here, so there is none."""
    values = filled(wanted.draws, wanted.pattern, wanted.dtype, wanted.shape, 0, ())
    values = np.where(values != values, np.ones_like(values), values)
    has_sorter = wanted.call.args.get("sorter") is not None
    return values if has_sorter else np.take_along_axis(values, _order(values), -1)


@maker
def sorter(wanted: Wanted) -> Array:
    order = _order(wanted.earlier["x"])
    order[..., -1:] += {INVALID: 1, INVALID_NEGATIVE: -1}.get(wanted.invalid or "", 0) * wanted.shape[-1]
    return order


@maker
def quantile_levels(wanted: Wanted) -> Array:
    """Eighths, which give exact ranks and ties between them, and arbitrary ones."""
    draws, shape = wanted.draws, wanted.shape
    if wanted.invalid:
        return np.asarray(1.5 if wanted.invalid == INVALID else -0.25)
    return np.where(draws.signs(shape) > 0, draws.integers(0, 8, shape) / 8, draws.uniform(0, 1, shape))


@maker
def bin_numbers(wanted: Wanted) -> Array:
    """All in one bin, each in its own, or spread over a hundred."""
    if wanted.invalid == INVALID_NEGATIVE and wanted.dtype.bounds[0]:
        return np.asarray(-1)
    if wanted.pattern == "collisions":
        return np.asarray(2)
    if wanted.pattern == "ramp":
        return np.arange(wanted.shape[-1])[::-1] % min(wanted.dtype.bounds[1] + 1, 2**20)
    return wanted.draws.integers(0, 100, wanted.shape)


@maker
def histogram_range(wanted: Wanted) -> Array:
    """It leaves some elements out. Halves lie exactly on its edges."""
    ends = np.array([-4, 4] if wanted.pattern in ("halves", "ramp") else [-2.3, 1.7])
    return ends[::-1] if wanted.invalid else ends


def _finite(values: Array) -> Array:
    return np.nan_to_num(values, nan=0, posinf=0, neginf=0)


repair["histogram_range"] = _finite
