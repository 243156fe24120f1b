"""Data for reductions: factors whose products stay in range, and rows that one element decides."""

from typing import Any

import numpy as np

from opgold.oracle.cases.data.filling import filled
from opgold.oracle.cases.data.makers import Wanted, maker
from opgold.oracle.cases.data.patterns import PLANTED, Rows, for_all, for_floats, normal, summable
from opgold.spec.dtypes import BOOL, Array, Kind
from opgold.spec.rules.mixing import mixing_of

# About how many factors in a row are not units, and how many come from the case's own pattern.
ORDINARY_FACTORS, PATTERNED_FACTORS = 24, 3


@for_all
def edge_marks(rows: Rows) -> Array:
    """One where blocks and vectors begin and end, and zero elsewhere."""
    marks = np.zeros(rows.shape)
    marks[:, rows.edges()] = 1
    return marks


@maker
def factors(wanted: Wanted) -> Array:
    """Units but for a few, so that no order leaves the range however long the row. Integers are odd."""
    draws, shape, dtype = wanted.draws, wanted.shape, wanted.dtype
    axes = mixing_of(wanted.call).axes[wanted.name]
    length = int(np.prod([shape[axis] for axis in axes]))

    def about(count: int) -> Array:
        return draws.integers(0, length - 1, shape) < count

    if dtype.inexact:
        sizes = draws.uniform(1, 1.5, shape)
        sizes = np.where(draws.signs(shape) > 0, sizes, 1 / sizes)
        turns = np.array([1, 1j, -1, -1j] if dtype.kind is Kind.COMPLEX else [1, -1])
        sizes = sizes * (0.8 + 0.6j) if dtype.kind is Kind.COMPLEX else sizes
        ordinary = about(ORDINARY_FACTORS) | (filled(draws, "edge_marks", BOOL, shape, 0, axes))
        base = (np.where(ordinary, sizes, 1) * draws.among(turns, shape)).astype(np.result_type(turns, 1.0))
    else:
        base = draws.integers(-50, 50, shape) * 2 + 1
    if wanted.pattern == "normal":
        return base
    own = filled(draws, wanted.pattern, dtype, shape, 0, axes).astype(base.dtype)
    kept = ~np.isfinite(own) | (own == 0) if wanted.pattern in PLANTED else about(min(PATTERNED_FACTORS, length // 2))
    return np.where(kept, own, base)


@for_floats
def gaps(rows: Rows) -> Array:
    """Exactly summable, with NaN in turn for a scatter, for a row's start, for all of it and for none."""
    position, scatter = np.arange(rows.length), rows.draws.uniform(0, 1, rows.shape) < 0.3
    kinds: list[Any] = [scatter, position < rows.length * 3 // 4, np.True_, np.False_]
    return np.where(np.choose(np.arange(rows.shape[0])[:, None] % 4, kinds), np.nan, summable(rows))


def _nonzeros(rows: Rows) -> Array:
    """Among them are those that a careless conversion to bool makes zero: fractions, NaN and multiples of 256."""
    if rows.dtype.inexact:
        return rows.draws.among(np.array([1, -1, 0.25, np.nan]), rows.shape)
    bits = rows.dtype.bounds[1].bit_length()
    return rows.draws.among(np.array([1, -1, 1 << bits - 1]), rows.shape)


def _one_place(rows: Rows) -> Array:
    """A mask with a position in three rows of four. It is not drawn, so both parts of a complex number share it."""
    row, edges = np.arange(rows.shape[0])[:, None], rows.edges()
    places: list[Any] = [rows.length - 1, -1, edges[(row + rows.length) % len(edges)], 0]
    return np.arange(rows.length) == np.choose((row + rows.length % 3 * (rows.shape[0] > 1)) % 4, places)


@for_all
def one_nonzero(rows: Rows) -> Array:
    return np.where(_one_place(rows), _nonzeros(rows), 0)


@for_all
def one_zero(rows: Rows) -> Array:
    return np.where(_one_place(rows), 0, _nonzeros(rows))


@for_all
def dip_and_peak(rows: Rows) -> Array:
    """Each row's only minimum and only maximum lie at its ends or at the edges of blocks."""
    data = normal(rows)
    least, most = (-1000, 1000) if rows.dtype.inexact else rows.dtype.bounds
    data = data if least else np.maximum(data, min(most - 1, 1))
    for value in (least, min(most, 2**63 - 1)):
        data[rows.one_place_each()] = value
    return data
