"""The figures behind a plot of a failing output's error against its allowed interval, or against the noise."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import isfinite
from typing import Literal

import ml_dtypes
import numpy as np

from opgold.oracle.failures.comparison import compare, compared_parts
from opgold.oracle.judging.expectation import Piece
from opgold.oracle.judging.noise import ExpectedNoise, Measured, half_ulp, measured, shares_of_limits
from opgold.oracle.judging.verdict import components, position_in, show_number
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, Shape, dtype_of
from opgold.spec.regions import Region

MOST_POINTS = 48


@dataclass
class Point:
    """One element. Distances from the true value are in the plot's unit, or None where they are not finite."""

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
    unit: Literal["ulp", "noise"] = "ulp"  # The expected noise here includes the output's last rounding.


def _shown(distance: float) -> float | None:
    return float(f"{distance:.4g}") if abs(distance) < 1e300 else None


def _worst_of_stretches(excess: Array, allowed: Array) -> list[int]:
    badness = np.arctan(np.nan_to_num(excess, nan=np.inf)) + 2 * ~allowed
    stretches = np.array_split(np.arange(badness.size), max(min(badness.size, MOST_POINTS), 1))
    return [int(stretch[badness[stretch].argmax()]) for stretch in stretches if stretch.size]


def _point(index: int, allowed: bool, got: np.generic, value: np.generic, lo: np.generic, hi: np.generic) -> Point:
    ulp = 1.0
    if dtype_of(got.dtype).inexact:
        limits = ml_dtypes.finfo(got.dtype)
        binade = np.frexp(max(abs(value.item()), float(limits.smallest_normal)))[1] - 1
        ulp = float(np.ldexp(float(limits.eps), binade))

    def distance(number: np.generic) -> float | None:
        if str(float(number.item())) == str(float(value.item())) and not isfinite(value.item()):
            return 0.0
        return _shown((number.item() - value.item()) / ulp)  # Python's integers, which neither wrap nor round.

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
    worst = _worst_of_stretches(np.abs(found - true) / (most - least + np.spacing(np.abs(true))), allowed)
    points = [_point(index, bool(allowed[index]), *(array[index] for array in arrays)) for index in worst]
    return Plot(found.size, int((~allowed).sum()), points)


def _noise_plot(got: Array, noise: ExpectedNoise, found: Measured, region: Region, shape: Shape) -> Plot:
    """Of the tested elements of one slab, which is that `region` of an output of this `shape`."""
    tested = np.flatnonzero(noise.scale < np.inf)
    values, centre, scale, ratios = (np.ravel(each)[tested] for each in (got, noise.centre, noise.scale, found.ratios))
    rounding = half_ulp(values.astype(np.float64), dtype_of(got.dtype))
    unit, allowed = scale + rounding, ratios <= noise.limits.largest
    errors, reach = (values.astype(np.float64) - centre) / unit, scale / unit * noise.limits.largest + rounding / unit
    points = []
    for at in _worst_of_stretches(np.abs(errors), allowed):
        index = np.ravel_multi_index(position_in(region, np.unravel_index(tested[at], got.shape)), shape)
        text = f"got {show_number(values[at])}, expected {show_number(centre[at])}, with a noise of {unit[at]:.2g}"
        distances = _shown(errors[at]), _shown(-reach[at]), _shown(reach[at])
        points.append(Point(int(index), bool(allowed[at]), *distances, text))
    return Plot(tested.size, int((~allowed).sum()), points, "noise")


@np.errstate(all="ignore")
def plot_of(call: Call, pieces: Iterable[Piece], outputs: Sequence[Array]) -> Plot | None:
    """Of the first output with an element outside its interval, or else the first slab that fails the noise test.

    An answer that breaks its op's rule has none.
    """
    pieces = list(pieces)
    for position in range(len(call.outputs)):
        if not (found := compare(call, pieces, outputs, position)):
            return None
        if not found.allowed.all():
            return plot_of_arrays(found.parts, *found.interval[:3], found.allowed)
    shapes = [components(output).shape for output in outputs]
    for piece in pieces:
        for got, noise, region, shape in zip(
            compared_parts(piece, outputs), piece.noise, piece.regions, shapes, strict=True
        ):
            if noise and max(shares_of_limits(errors := measured(got, noise, dtype_of(got.dtype)), noise.limits)) > 1:
                return _noise_plot(got, noise, errors, region, shape)
    return None
