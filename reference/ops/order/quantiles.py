"""Quantiles of sorted rows."""

import numpy as np

from opgold.reference.arithmetic.allowances import allow_stepping_across_gap
from opgold.reference.arithmetic.ball import where
from opgold.reference.arithmetic.comparison import hull
from opgold.reference.arithmetic.interval import INFINITIES, NAN, NEG_INF, POS_INF
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rounding import nearest
from opgold.reference.arithmetic.rows import taken
from opgold.spec.dtypes import Array

_ROUNDINGS = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}


def _at_rank(rows: Real, rank: Array, last: Array, interpolation: str) -> Real:
    if interpolation in _ROUNDINGS:
        return taken(rows, _ROUNDINGS[interpolation](rank).astype(np.int64))
    model, below = rows.model, np.floor(rank).astype(np.int64)
    share = rank - below if interpolation == "linear" else np.where(rank > below, 0.5, 0)
    low, high = taken(rows, below), taken(rows, np.minimum(below + 1, last))
    weight = Real(model, model.numbers.lift(share))
    gap = np.abs(high.near - low.near)
    between = allow_stepping_across_gap(low * (1 - weight) + high * weight, gap)
    # In a kernel that steps across it, the gap can overflow, or be inf − inf.
    y, beyond = where(share > 0, between, low), ~(gap <= model.largest)
    if interpolation == "midpoint" and model.overflows:  # The textbook (low + high) / 2 halves last.
        doubled = 2 * (y.near + np.copysign(y.radius, y.near))
        y = y.allowing(POS_INF, doubled > model.largest).allowing(NEG_INF, doubled < -model.largest)
    return y.allowing(NAN, beyond).allowing(INFINITIES, beyond & np.isfinite(low.near) & np.isfinite(high.near))


def quantiles(rows: Real, counts: Array, levels: Array, interpolation: str) -> Real:
    """Of the first `counts` elements of sorted rows. The levels take the place of the last axis."""
    model, last = rows.model, np.maximum(counts - 1, 0)
    rank = np.minimum(nearest(nearest(levels, model.data.compute) * last, model.data.compute), last)
    y = _at_rank(rows, rank, last, interpolation)
    if model.ideal:
        return y
    # A kernel may hold the level or the rank in another precision, unless both are short enough for any.
    short = (levels * 4096 % 1 == 0) & (rank == levels * last) & (rank < 2**40)
    slack = np.where(short, 0, 4 * model.unit * rank)
    for end in (np.maximum(rank - slack, 0), np.minimum(rank + slack, last)):
        y = hull(y, _at_rank(rows, end, last, interpolation), end != rank)
    return y
