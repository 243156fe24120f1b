"""The figures behind a plot of a failing output's error against its allowed interval."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import isfinite

import ml_dtypes
import numpy as np

from opgold.oracle.judging import several_answers
from opgold.oracle.judging.expectation import Piece
from opgold.oracle.judging.verdict import allowed_elements, components, show_number
from opgold.reference.arithmetic.interval import Interval
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, dtype_of

MOST_POINTS = 48


@dataclass
class Point:
    """One element. Distances from the true value are in ulps of the output, or None where they are not finite."""

    index: int
    allowed: bool
    error: float | None
    below: float | None
    above: float | None
    text: str


@dataclass
class Plot:
    elements: int
    outside: int
    points: list[Point]  # The worst of each stretch of elements.


def _point(index: int, allowed: bool, got: np.generic, value: np.generic, lo: np.generic, hi: np.generic) -> Point:
    ulp = 1.0
    if dtype_of(got.dtype).inexact:
        limits = ml_dtypes.finfo(got.dtype)
        binade = np.frexp(max(abs(value.item()), float(limits.smallest_normal)))[1] - 1
        ulp = float(np.ldexp(float(limits.eps), binade))

    def distance(number: np.generic) -> float | None:
        if str(float(number.item())) == str(float(value.item())) and not isfinite(value.item()):
            return 0.0
        ulps = (number.item() - value.item()) / ulp  # Python's integers, which neither wrap nor round.
        return float(f"{ulps:.4g}") if abs(ulps) < 1e300 else None

    text = f"got {show_number(got)}, expected {show_number(value)}, allowed [{show_number(lo)}, {show_number(hi)}]"
    return Point(index, allowed, distance(got), distance(lo), distance(hi), text)


@np.errstate(all="ignore")
def plot_of_arrays(got: Array, value: Array, lo: Array, hi: Array, allowed: Array | None = None) -> Plot:
    """Of real arrays of one shape. Without `allowed`, an element must be within its bounds, or NaN with its value."""
    arrays = got, value, lo, hi = [np.ravel(array) for array in (got, value, lo, hi)]
    found, true, least, most = (array.astype(np.float64) for array in arrays)
    if allowed is None:
        allowed = ((got >= lo) & (got <= hi)) | (np.isnan(found) & np.isnan(true))
    allowed = np.ravel(allowed)
    excess = np.nan_to_num(np.abs(found - true) / (most - least + np.spacing(np.abs(true))), nan=np.inf)
    badness = np.arctan(excess) + 2 * ~allowed
    stretches = np.array_split(np.arange(found.size), max(min(found.size, MOST_POINTS), 1))
    worst = [int(stretch[badness[stretch].argmax()]) for stretch in stretches if stretch.size]
    points = [_point(index, bool(allowed[index]), *(array[index] for array in arrays)) for index in worst]
    return Plot(found.size, int((~allowed).sum()), points)


def _columns(got: Array, interval: Interval) -> list[Array]:
    got = components(got)
    arrays = (got, interval.value, interval.lo, interval.hi, allowed_elements(got, interval))
    return [np.broadcast_to(array, got.shape) for array in arrays]


def _piece_columns(piece: Piece, outputs: Sequence[Array]) -> list[list[Array]]:
    parts = [np.asarray(output[region]) for output, region in zip(outputs, piece.regions, strict=True)]
    return list(
        map(_columns, several_answers.equivalent(piece, parts) if piece.call.op.judge else parts, piece.intervals)
    )


@np.errstate(all="ignore")
def plot_of(call: Call, pieces: Iterable[Piece], outputs: Sequence[Array]) -> Plot | None:
    """Of the first output with an element outside its interval. An answer that breaks its op's rule has none."""
    try:
        by_piece = [(piece.regions, _piece_columns(piece, outputs)) for piece in pieces]
    except (several_answers.InvalidAnswerError, several_answers.UndecidableError):
        return None
    for position in range(len(call.outputs)):
        columns = [np.empty(components(outputs[position]).shape, own.dtype) for own in by_piece[0][1][position]]
        for regions, found in by_piece:
            for column, own in zip(columns, found[position], strict=True):
                column[regions[position]] = own
        got, value, lo, hi, allowed = map(np.ravel, columns)
        if not allowed.all():
            return plot_of_arrays(got, value, lo, hi, allowed)
    return None
