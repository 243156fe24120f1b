"""Elements that a user's own inputs leave without a meaning. They have no bounds, and nobody wants any."""

import numpy as np

from opgold.oracle.judging.expectation import Piece
from opgold.reference.run import intervals
from opgold.spec.call import map_tensors
from opgold.spec.dtypes import Array, Kind, dtype_of


def _has_padding(x: Array) -> bool:
    """Libraries mask with the least finite number, in place of −inf."""
    dtype = dtype_of(x.dtype)
    return dtype.kind is Kind.FLOAT and dtype.has_infinity and bool((x == -dtype.largest).any())


def _with_infinite_padding(x: Array) -> Array:
    return np.where(x == -dtype_of(x.dtype).largest, x.dtype.type(-np.inf), x) if _has_padding(x) else x


def meaningless(piece: Piece, output: int) -> Array:
    """Those that an infinite or NaN input has reached, and the rows of queries whose every key is padding."""
    tensors, value = [x for _, x in piece.call.tensors()], piece.intervals[output].value
    reached = ~np.isfinite(value) & any(not np.isfinite(x).all() for x in tensors)
    if not any(map(_has_padding, tensors)):
        return np.asarray(reached)
    masked = intervals(map_tensors(piece.call, _with_infinite_padding), piece.profile)[output].value
    return np.asarray(reached | np.isnan(masked) | (masked == 0) & (value != 0))
