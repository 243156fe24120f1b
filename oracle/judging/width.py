"""Tell when intervals are so wide that to lie inside them proves nothing."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from opgold.oracle.judging.expectation import Piece
from opgold.oracle.judging.verdict import comparable
from opgold.reference.arithmetic.interval import UNJUDGED, Interval
from opgold.spec.call import Call
from opgold.spec.dtypes import DType, dtype_of

# A true value is clear of zero past this many unit roundoffs of the inputs' scale.
CLEAR_OF_ZERO = 1024


def _input_scale(call: Call) -> float:
    sizes = [np.abs(x.astype(np.complex128)).max(initial=0) for _, x in call.tensors()]
    return float(np.fmin(np.max(sizes or [1]), 1))


def _is_hidden(call: Call, interval: Interval, dtype: DType) -> bool:
    """Of an interval that zeros pass: whether the true result is unknown, or well clear of zero and of underflow."""
    if (interval.flags & UNJUDGED).any():
        return True
    if not dtype.inexact:
        return False
    compute = dtype.real.compute
    clear = CLEAR_OF_ZERO * max(compute.unit * _input_scale(call), compute.smallest_normal)
    return bool((np.abs(interval.value.astype(np.float64)) > max(clear, dtype.real.smallest_normal)).any())


def zeros_pass(interval: Interval) -> bool:
    return bool((comparable(interval.lo) <= 0).all() and (comparable(interval.hi) >= 0).all())


def hides_something(piece: Piece) -> bool:
    dtypes = (dtype_of(output.dtype) for output in piece.call.outputs)
    return any(map(partial(_is_hidden, piece.call), piece.intervals, dtypes))


@np.errstate(all="ignore")
def too_wide(pieces: Sequence[Piece]) -> bool:
    """Whether a result that the intervals allow is still only `unjudged`."""
    return all(zeros_pass(each) for piece in pieces for each in piece.intervals) and any(map(hides_something, pieces))
