import numpy as np

from opgold.oracle.cases.data.patterns import Rows, for_all, for_floats
from opgold.spec.dtypes import Array


@for_floats
def within_one(rows: Rows) -> Array:
    """Between −1 and 1, with every other element close to one of those ends."""
    draws, shape = rows.draws, rows.shape
    close = (1 - np.abs(draws.binades(-rows.dtype.precision, -3, shape))) * draws.signs(shape)
    return np.where(draws.signs(shape) > 0, close, draws.uniform(-1, 1, shape))


@for_floats
def quarter_turns(rows: Rows) -> Array:
    """Close to multiples of π/2, small and large, where reducing the argument needs many digits of π."""
    top = 14 if rows.dtype == "f16" else 24
    return np.rint(rows.draws.binades(0, top, rows.shape)) * (np.pi / 2)


@for_floats
def near_whole(rows: Rows) -> Array:
    """Whole numbers, halves and their neighbours, up to where every float is whole."""
    draws, shape, dtype = rows.draws, rows.shape, rows.dtype
    halves = np.rint(draws.binades(-2, dtype.precision + 1, shape)) / 2
    return halves * (1 + draws.among(np.array([0, 0, -1, 2]), shape) * dtype.unit)


@for_all
def powers(rows: Rows) -> Array:
    """Bases and exponents whose powers span the range, so that exp(y·log x) loses digits. Integers wrap."""
    draws, shape = rows.draws, rows.shape
    if not rows.dtype.inexact:
        return draws.integers(0, 45, shape) if rows.role else draws.integers(-5, 9, shape)
    reach = np.frexp(rows.dtype.largest)[1] / 4
    return draws.uniform(-reach, reach, shape) if rows.role else np.abs(draws.binades(-3, 2, shape))
