"""Fill a tensor with a pattern, in its dtype."""

from math import prod

import numpy as np

from opgold.oracle.cases.data.draws import Draws
from opgold.oracle.cases.data.patterns import FOR_INTEGERS, PATTERNS, Rows
from opgold.reference.arithmetic.arrays import to_complex
from opgold.reference.arithmetic.rounding import nearest
from opgold.spec.dtypes import BOOL, F8E8M0, Array, DType, Kind, Shape


def stored(values: Array, dtype: DType) -> Array:
    if dtype is BOOL:
        return values % 2 >= 1
    if not dtype.inexact:
        return (np.rint(values).astype(np.int64) if values.dtype.kind == "f" else values).astype(dtype)
    wide = values.astype(np.float64, copy=False)
    if dtype.dtype.isbuiltin == 1:  # NumPy rounds to its own types once.
        return wide.astype(dtype)
    rounded = nearest(wide, dtype)
    if dtype is F8E8M0:
        rounded = np.maximum(np.abs(rounded), dtype.smallest)
    return (rounded if dtype.has_infinity else np.clip(rounded, -dtype.largest, dtype.largest)).astype(dtype)


def filled(draws: Draws, pattern: str, dtype: DType, shape: Shape, role: int, mixed: Shape) -> Array:
    along = mixed or tuple(range(len(shape)))[-1:]
    order = [axis for axis in range(len(shape)) if axis not in along] + list(along)
    length = prod(shape[axis] for axis in along)
    rows = Rows(draws, dtype.real, (prod(shape) // length, length), role, bool(mixed))
    fill = PATTERNS[pattern if dtype.inexact or pattern in FOR_INTEGERS else "normal"]
    values = stored(fill(rows), dtype.real)
    if dtype.kind is Kind.COMPLEX:
        rows.role += pattern == "specials"
        values = to_complex(values, stored(fill(rows), dtype.real)).astype(dtype)
    return values.reshape([shape[axis] for axis in order]).transpose([order.index(axis) for axis in range(len(shape))])
