"""The noise test: is a result further from the truth than a right kernel's rounding is likely to put it?

All that the test needs is an `ExpectedNoise`, which a golden set stores. The C and Rust readers repeat it, as
docs/goldens.md states it.
"""

from typing import NamedTuple

import numpy as np

from opgold.reference.arithmetic.arrays import at_least, positive_part, select
from opgold.reference.arithmetic.interval import Interval
from opgold.reference.arithmetic.rounding import spacing
from opgold.spec.dtypes import Array, DType

# The least noise, in unit roundoffs of the compute type. Between the two, it is this share of the interval.
LEAST_UNITS, SHARE_OF_INTERVAL = (8, 48), 2.0**-11


class Limits(NamedTuple):
    """Of the three statistics in `measured`."""

    largest: float
    squares: float
    slope: float


class ExpectedNoise(NamedTuple):
    """The arrays are in the output's compute type, and a complex output has its components on a further axis."""

    centre: Array  # The true value, not yet rounded to a narrower type.
    scale: Array  # The size of a likely error. It is never 0, and it is infinite where nothing is known.
    limits: Limits


class Measured(NamedTuple):
    ratios: Array  # Each element's error over its scale, once the last rounding is taken off. 0 where not tested.
    slope: float  # The relative error that the elements share.


def half_ulp(x: Array, dtype: DType) -> Array:
    return spacing(x, dtype) / 2


def least_noise(interval: Interval, dtype: DType, places: Array | None = None) -> Array:
    """Twice as much passes every limit. It is relative to each element, or to a typical one if that is larger."""
    sample = np.sort(np.abs(interval.value.flat[:: interval.value.size // 256 * 2 + 1]))
    finite = int(sample.searchsorted(np.inf))
    value, lo, hi = (each if places is None else each.take(places) for each in interval[:3])
    size = np.abs(value)
    roundoff = dtype.compute.unit * at_least(size, sample[finite // 2] if finite else 0)
    # A narrower output's interval is as wide as its last rounding, whatever the noise is.
    beyond = SHARE_OF_INTERVAL * (hi - lo - 4 * dtype.unit * size)
    return np.asarray(np.fmin(np.fmax(beyond, LEAST_UNITS[0] * roundoff), LEAST_UNITS[1] * roundoff))


def is_plainly_precise(got: Array, interval: Interval, dtype: DType, centre: Array | None = None) -> bool:
    """Whether it passes whatever the noise is. Most right answers do, and then the noise need not be worked out.

    `centre` is the value before it was rounded to a narrower type, if that is at hand.
    """
    value = interval.value
    is_close = np.abs(got - value) <= 2 * LEAST_UNITS[0] * (dtype.compute.unit * np.abs(value))
    if np.count_nonzero(is_close) == value.size or not (places := np.flatnonzero(~is_close & np.isfinite(value))).size:
        return True
    own, allowed = got.take(places).astype(np.float64), 2 * least_noise(interval, dtype, places)
    error = np.abs(own - (value if centre is None else centre).take(places))
    error -= 0 if centre is None else half_ulp(own, dtype)
    return bool((error <= allowed).all())


def slope_weights(centre: Array, scale: Array, dtype: DType) -> Array:
    """Least squares, in which an element counts as far as it stands out from its noise and its last rounding."""
    doubt = scale + half_ulp(centre, dtype)
    signal = centre / doubt
    return signal / doubt / max(np.square(signal).sum(), 1)


def measured(got: Array, noise: ExpectedNoise, dtype: DType) -> Measured:
    got, centre, scale = (np.asarray(each, np.float64) for each in (got, noise.centre, noise.scale))
    error = select(scale < np.inf, got - centre, 0)
    ratios = select(np.isfinite(error), positive_part(np.abs(error) - half_ulp(got, dtype)) / scale, np.inf)
    return Measured(ratios, float(select(error == 0, 0, slope_weights(centre, scale, dtype) * error).sum()))


def shares_of_limits(found: Measured, limits: Limits) -> tuple[float, float, float]:
    """The test fails if any is over 1."""
    spread = np.sqrt(np.square(found.ratios).sum() / limits.squares)
    return float(found.ratios.max(initial=0)) / limits.largest, float(spread), abs(found.slope) / limits.slope
