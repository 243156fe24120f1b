"""The noise of a sum, in any order that a kernel really takes: forwards, backwards, in blocks or with any stride."""

import functools
from collections.abc import Callable
from math import log
from typing import cast

import numpy as np

from opgold.reference.arithmetic.arrays import finite, least, modulus, positive_part, running_sums, some
from opgold.reference.arithmetic.enclosure import Enclosure
from opgold.reference.arithmetic.estimates.gathering import Gathered
from opgold.reference.arithmetic.grouping import AlongAxes, Grouping, IntoBins, Prefixes
from opgold.reference.arithmetic.noise import ROUNDING_SHARE, Sources
from opgold.reference.arithmetic.rounding import spacing
from opgold.spec.dtypes import Array, DType

# Up to this length, to add all positive terms first is hardly worse than a real order.
SHORT = 64
# An order that was not measured is a random walk, whose partial sums reach about this many times the terms' 2-norm.
WALK = 1.5
# The root mean square of partial sums that rise and fall evenly is 0.58 of their peak.
RISE_AND_FALL = 0.65
# Multiples of the accumulator's ULP. A kernel may scale its terms first, and then they fall elsewhere on the grid.
GRIDS = (1, 0.89, 0.79, 0.67, 0.59, 0.5)
# At most half of the terms meet the largest partial sum's grid, and the others meet finer ones.
DEPENDENT_SHARE = 0.6
RAMP_LOSS = 1 / 16  # In ULP for each term.


def periodic_part(rows: Array) -> Array:
    """How far the strongest period of each row stands out from what independent terms would show by chance.

    A sum with a stride has large partial sums only if the terms have a period.
    """
    from scipy.fft import next_fast_len, rfft  # SciPy is slow to import.

    centred = rows - rows.mean(-1, keepdims=True)
    peak = np.abs(rfft(centred, next_fast_len(rows.shape[-1], real=True))).max(-1)
    return np.sqrt(np.fmax(np.square(peak) - (log(rows.shape[-1]) + 6) * np.square(centred).sum(-1), 0))


def _by_rows(measure: Callable[[Array], Array], terms: Array, grouping: AlongAxes, like: Array) -> Array:
    axes = [axis % terms.ndim for axis in grouping.axes]
    rows = terms.transpose([axis for axis in range(terms.ndim) if axis not in axes] + axes).reshape(-1, grouping.sizes)
    return measure(rows).reshape(like.shape)


def _largest_of_rows(rows: Array) -> Array:
    """Partial sums that rise and fall are not at their largest for long."""
    prefixes = running_sums(rows)
    peak = np.maximum(prefixes.max(-1, initial=0) - prefixes.min(-1, initial=0), periodic_part(rows))
    peak = np.fmin(peak, (np.abs(rows).sum(-1) + np.abs(prefixes[:, -1])) / 2)
    forwards, backwards = (np.square(each).mean(-1) for each in (prefixes, prefixes[:, -1:] - prefixes))
    return np.maximum(RISE_AND_FALL * peak, np.sqrt(np.maximum(forwards, backwards)))


def _largest_of_bins(terms: Array, grouping: IntoBins, magnitude: Array) -> Array:
    """Scattered terms arrive in about the order that they have."""
    order = np.argsort(grouping.bins, kind="stable")
    used, starts = np.unique(grouping.bins[order], return_index=True)
    shares = finite(terms / grouping.to_members(magnitude))[order]  # So that no bin drowns the ones after it.
    after = shares.cumsum()
    before, largest = after - shares, np.zeros(grouping.shape)
    highest, lowest = (each.reduceat(each(before, after), starts) for each in (np.maximum, np.minimum))
    largest.flat[used] = highest - lowest
    return largest * magnitude


def _largest_partial_sum(terms: Array, grouping: Grouping, magnitude: Array, total: Array) -> Array:
    one_sign_first = (magnitude + np.abs(total)) / 2
    if isinstance(grouping, Prefixes):
        highest, lowest = (each.accumulate(total, grouping.axis) for each in (np.maximum, np.minimum))
        measured = np.maximum(highest, 0) - np.minimum(lowest, 0)
    elif isinstance(grouping, IntoBins):
        measured = _largest_of_bins(terms, grouping, magnitude)
    elif isinstance(grouping, AlongAxes) and grouping.sizes > SHORT and (magnitude > 2 * np.abs(total)).any():
        measured = _by_rows(_largest_of_rows, terms, grouping, total)
    else:
        return one_sign_first
    return np.fmin(one_sign_first, np.maximum(measured, WALK * np.sqrt(grouping.add(np.square(terms)))))


def _lost_on(grid: Array, terms: Array) -> Array:
    """The error of adding each term to any number on the grid."""
    steps = terms / grid
    return (np.rint(steps) - steps) * grid


def _swing(rows: Array) -> Array:
    sums = running_sums(rows)
    return sums.max(-1) - sums.min(-1)


def _dependent_error(terms: Array, grouping: Grouping, partial: Array, magnitude: Array, accumulator: DType) -> Array:
    """Equal terms round the same way each time, and small ones are lost whole. Such errors add up."""
    ulp = spacing(partial, accumulator)
    is_running, is_long = isinstance(grouping, Prefixes), isinstance(grouping, AlongAxes) and grouping.sizes > SHORT
    steps = terms / (ulp if is_running else grouping.to_members(ulp))
    signs, apart = np.sign(terms) if least(terms) < 0 else None, partial / magnitude
    worst = np.zeros(partial.shape)
    for multiple in GRIDS:
        lost = steps / multiple
        lost = (np.rint(lost) - lost) * ulp if is_running else np.rint(lost) - lost
        error = np.abs(grouping.add(lost))
        if is_long:  # On smooth terms the error swings back and forth, and a change of grid can cut a swing short.
            error = np.fmax(error, _by_rows(_swing, lost, cast(AlongAxes, grouping), partial))
        if signs is not None:  # As far as an order keeps the signs apart, their errors need not cancel.
            error = np.fmax(error, np.abs(grouping.add(lost * signs)) * apart)
        worst = np.fmax(worst, error * multiple)
    return np.maximum.accumulate(worst, grouping.axis) if isinstance(grouping, Prefixes) else positive_part(worst * ulp)


def _sequential_error(rows: Array, accumulator: DType) -> Array:
    """Of a plain loop, each way. The steps of a ramp can fall in time with a grid, whichever one a kernel has."""
    ulps = [spacing(running_sums(each), accumulator) for each in (rows, rows[:, ::-1])]
    each_way = (_lost_on(ulp, each).sum(-1) for ulp, each in zip(ulps, (rows, rows[:, ::-1]), strict=True))
    ulp, steps = np.maximum(*ulps).max(-1), np.diff(rows)
    is_ramp = (np.abs(steps).mean(-1) > ulp / 8) & (np.abs(np.diff(steps)).mean(-1) < ulp / 16)
    return np.asarray(np.maximum(np.maximum(*map(np.abs, each_way)), is_ramp * RAMP_LOSS * rows.shape[-1] * ulp))


def _running_mean_error(rows: Array, accumulator: DType) -> Array:
    """The same for Welford's method, whose steps are equal on a ramp, and are lost where the terms hardly differ.

    It is the mean's largest error on the way, since a variance keeps that even if the mean recovers.
    """
    counts, worst = np.arange(1.0, rows.shape[-1] + 1), np.zeros(len(rows))
    for ordered, multiples in ((rows, GRIDS), (rows[:, ::-1], GRIDS[:2])):
        means = running_sums(ordered) / counts
        steps, ulp = np.diff(means), spacing(means[:, 1:], accumulator)
        for multiple in multiples:
            errors = running_sums(_lost_on(ulp * multiple, steps) * counts[1:]) / counts[1:]
            worst = np.fmax(worst, np.abs(errors).max(-1, initial=0))
    return worst * rows.shape[-1]


def likely_total(
    x: Enclosure, total: Enclosure, sources: Sources, grouping: Grouping, running: bool, accumulator: DType
) -> Enclosure:
    """`total` is the sum of `x` with its worst-case radius."""
    if not (total.value.size and x.value.size):
        return total
    terms, unit = finite(x.near), x.model.unit_of(accumulator)
    value, magnitude = grouping.add(terms), grouping.add(np.abs(terms))
    count = grouping.sizes if running else grouping.add(np.asarray(x.reach > 0, np.float64))
    partial = _largest_partial_sum(terms, grouping, magnitude, value)
    deviation = ROUNDING_SHARE * unit * np.sqrt(count) * partial
    peak = np.fmin(partial / RISE_AND_FALL, (magnitude + np.abs(value)) / 2)
    dependent = _dependent_error(terms, grouping, peak, magnitude, accumulator)
    if isinstance(grouping, AlongAxes):
        probes = [_sequential_error] * (grouping.sizes > SHORT) + [_running_mean_error] * running
        for probe in probes:  # These meet their own grids, so they count in full.
            error = _by_rows(functools.partial(probe, accumulator=accumulator), terms, grouping, value)
            dependent = np.fmax(dependent, error / DEPENDENT_SHARE)
    if x.model.rounds_either_way:  # It may always round the same way.
        dependent = np.fmax(dependent, 2 * deviation + unit * count * partial)

    errors = Gathered(total, sources)
    errors.take_from(x, grouping.add, grouping.add)
    # Independent errors show in that measure too, and are already counted.
    dependent = errors.capped(np.fmax(dependent - 2 * deviation, 0)) * (DEPENDENT_SHARE * np.sqrt(0.5))
    errors.add_random(modulus(deviation, dependent))
    # Each prefix inherits the error of the one before.
    bias = modulus(dependent, errors.capped(deviation) / 2) if isinstance(grouping, Prefixes) else dependent
    if some(bias):
        errors.add_bias(-np.copysign(bias, value))
    slack = unit * np.abs(value) + count * x.model.underflow
    # Each term meets a running mean with another error, so that error does not cancel from a variance.
    return errors.result(slack + deviation + 2 * dependent if running else slack)
