"""Two measures of a slab that passed: its worst error, and the least error that would have failed."""

from math import inf, sqrt
from typing import Any

import numpy as np

from opgold.oracle.judging.noise import ExpectedNoise, half_ulp
from opgold.oracle.judging.verdict import comparable, components
from opgold.reference.arithmetic.arrays import both, greatest, some
from opgold.reference.arithmetic.interval import Interval
from opgold.reference.arithmetic.rounding import spacing
from opgold.spec.dtypes import F64, Array, DType, dtype_of

# An interval of more unit roundoffs of its value than this comes from a long sum, a cancellation or an underflow.
WELL_CONDITIONED = 256
# The reference computes in float64 too. Where an f64 kernel may lose half its digits, so may the expected value.
DOUBTFUL = 2.0**-26


def worst_ulp(got: Array, interval: Interval, among: Array) -> float:
    """An element that has lost its own digits is measured in ULP of the output's rms, if that is larger."""
    dtype, error = dtype_of(got.dtype).real, np.abs(comparable(components(got)) - interval.value)
    if not some(differs := error > 0):
        return 0.0
    places = np.flatnonzero(both(differs & (error < inf), among))
    error, size = error.take(places), np.abs(interval.value.take(places), dtype=np.float64)
    errors = error / spacing(size, dtype)

    def half_width(at: Any) -> Array:
        return np.asarray(interval.hi.take(places[at]) / 2 - interval.lo.take(places[at]) / 2)

    def is_blurred(at: Any) -> Array:
        return ~np.asarray(half_width(at) <= max(WELL_CONDITIONED * dtype.compute.unit, 4 * dtype.unit) * size[at])

    if places.size and is_blurred(errors.argmax()):  # Any other could only come out lower.
        sizes = np.abs(interval.value[np.isfinite(interval.value)])
        top = float(sizes.max()) or 1.0
        scale = np.maximum(size, top * (sqrt(np.square(sizes / top).mean()) or 1) * is_blurred(...))
        errors = error / spacing(scale, dtype)
        if dtype is F64:
            errors = errors[~is_blurred(...) | (half_width(...) <= DOUBTFUL * scale)]
    return float(greatest(errors))


def resolution_of(interval: Interval, dtype: DType, size: Array, half: Array, noise: ExpectedNoise | None) -> float:
    if not dtype.inexact:
        value, lo, hi = (each.astype(np.float64) for each in interval[:3])
        return float(np.fmin.reduce(np.where(lo == hi, 0, (hi - lo) / 2 / np.abs(value)), None, initial=inf))
    reach = np.maximum(half, half_ulp(size.astype(np.float64), dtype))
    sharpest = float(np.fmin.reduce(reach / size, None, initial=inf))
    signal = sqrt(np.square(noise.centre / noise.scale, dtype=np.float64).sum()) if noise else 0
    return min(sharpest, sqrt(noise.limits.squares) / signal, noise.limits.slope) if noise and signal > 1 else sharpest
