"""How large the errors of a failing output are, and where they lie. A baseline tells faults apart by this."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from opgold.reference.arithmetic.interval import Interval
from opgold.spec.dtypes import Array, Shape, dtype_of
from opgold.spec.regions import Region

# An error over the true value, over the largest true value, over what the interval allows, and as it is.
Measure = Literal["relative", "normwise", "intervals", "absolute"]
MEASURES: tuple[Measure, ...] = get_args(Measure)
LARGEST = 1e300  # JSON has no infinity.


@dataclass(frozen=True)
class Symptom:
    """A row runs along the output's last axis."""

    errors: dict[str, float]  # The largest, in each of MEASURES. It is empty if every wrong element involves a NaN.
    leans: tuple[str, ...]  # What every error has in common, such as "too high".
    row: int
    first: int  # The wrong elements lie among this many at the start of their rows,
    last: int  # and among this many at the end.
    sign: str = ""  # Of the true values of the wrong elements, if they have just one.
    sign_share: float = 1.0  # How much of the output has that sign.


def _errors(got: Array, true: Array, lo: Array, hi: Array, scale: float, tiny: float, unit: float) -> dict[str, float]:
    error, size = np.abs(got - true), np.maximum(np.maximum(np.abs(lo), np.abs(hi)), tiny)
    allowed = np.maximum(hi - lo, unit * size)
    sizes = error / size, error / max(scale, tiny), error / allowed, error
    largest = (np.nan_to_num(each, nan=0, posinf=LARGEST).max() for each in sizes)
    return {name: float(f"{min(each, LARGEST):.3g}") for name, each in zip(MEASURES, largest, strict=True)}


def _leans(got: Array, true: Array) -> tuple[str, ...]:
    sides = {"too high": got > true, "too low": got < true}
    sides |= {"too far from zero": np.abs(got) > np.abs(true), "too near zero": np.abs(got) < np.abs(true)}
    return tuple(name for name, holds in sides.items() if holds.all())


def _sign(true: Array, wrong: Array) -> tuple[str, float]:
    sides = {"negative": true < 0, "positive": true > 0}
    return next(((name, round(float(side.mean()), 3)) for name, side in sides.items() if side[wrong].all()), ("", 1.0))


@np.errstate(all="ignore")
def symptom_of(got: Array, interval: Interval, allowed: Array, region: Region, shape: Shape) -> Symptom:
    """`got` is the `region` of an output of this `shape`. A complex one has a further axis for its components."""
    dtype, wrong, axis = dtype_of(got.dtype), ~allowed, len(shape) - 1
    columns = np.nonzero(wrong)[axis] if shape else np.zeros(1, int)
    if shape and len(region) == len(shape):
        columns = columns + (region[axis].start or 0)
    row = shape[-1] if shape else 1
    place = row, int(columns.max()) + 1, row - int(columns.min())
    largest, tiny, unit = (dtype.largest, dtype.smallest_normal, dtype.unit) if dtype.inexact else (LARGEST, 1.0, 0.0)
    arrays = [np.asarray(array, np.float64) for array in (got, *interval[:3])]
    wrong = wrong & ~np.isnan(arrays[0]) & ~np.isnan(arrays[1])
    if not wrong.any():
        return Symptom({}, (), *place)
    scale = float(np.abs(arrays[1][np.isfinite(arrays[1])]).max(initial=0))
    # An infinity counts as the largest number, so that a small error which happens to overflow stays small.
    found, true, lo, hi = (np.clip(array[wrong], -largest, largest) for array in arrays)
    leans = _leans(arrays[0][wrong], arrays[1][wrong])
    return Symptom(
        _errors(found, true, lo, hi, scale, tiny, unit or 1 / LARGEST), leans, *place, *_sign(arrays[1], wrong)
    )
