"""The resampler: values between the elements of a tensor, as weighted sums of those nearby.

A coordinate is a ball, since a kernel may compute it in its compute type. Its radius passes to the weights by the
filter's slope, and brings in every tap that it can reach.
"""

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from opgold.reference.algorithms.windows import OUTSIDE, bounded, with_fill
from opgold.reference.arithmetic.arrays import NOWHERE, either, expanded, greatest, select, some, summed
from opgold.reference.arithmetic.ball import where
from opgold.reference.arithmetic.functions import sin
from opgold.reference.arithmetic.interval import NAN
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.numbers import PI
from opgold.reference.arithmetic.real import Real
from opgold.spec.dtypes import Array


class Filter(NamedTuple):
    """A weight as a function of distance."""

    weight: Callable[[Real], Real]
    support: float  # The weight is 0 from here on.
    slope: float
    # A weight may be off by this many unit roundoffs of 1 however small it is, as 1 − t and a + t·(b − a) are.
    units: float
    decays: bool = False  # Past a distance of 1, its slope falls as the distance grows.
    is_odd: bool = False  # The weight changes sign with the side that the tap is on.


class Taps(NamedTuple):
    """Along the last axis, what one sample reads."""

    positions: Array
    weights: Real


def keys_cubic(a: float) -> Filter:
    def weight(t: Real) -> Real:
        return where(t.near <= 1, ((a + 2) * t - (a + 3)) * t * t + 1, ((a * t - 5 * a) * t + 8 * a) * t - 4 * a)

    return Filter(weight, support=2, slope=1.5, units=16)


def keys_cubic_slope(a: float) -> Filter:
    def weight(t: Real) -> Real:
        return where(t.near <= 1, (3 * (a + 2) * t - 2 * (a + 3)) * t, (3 * a * t - 10 * a) * t + 8 * a)

    return Filter(weight, support=2, slope=2 * (a + 3), units=32, is_odd=True)


def sinc(t: Real) -> Real:
    return where(t.near % 1 == 0, whole_numbers(t.model, t.near == 0), sin(t * PI) / (t * PI))


LANCZOS = Filter(lambda t: sinc(t) * sinc(t / 3), support=3, slope=2, units=4, decays=True)
LINEAR = Filter(lambda t: 1 - t, support=1, slope=1, units=3)
CUBIC, CUBIC_SLOPE = keys_cubic(-0.75), keys_cubic_slope(-0.75)


def whole_numbers(model: Model, numbers: Array | int) -> Real:
    return Real.of(model, np.asarray(numbers, np.float64))


def centre_of(x: Real) -> Real:
    return Real(x.model, x.value)


def clamped(x: Real, low: float, high: float) -> Real:
    """Where it is surely beyond a limit, it is exactly that limit."""
    value = where(x.near < low, low, where(x.near > high, high, x)).value
    beyond = (x.near + x.radius < low) | (x.near - x.radius > high)
    return Real(x.model, value, select(np.isinf(x.near) | x.lost(), np.inf, select(beyond, 0, x.radius)))


def taps_around(
    coordinate: Real, kind: Filter, length: int | None, mode: str = "constant", stretch: Real | None = None
) -> Taps:
    """The filter may be stretched. Without a length, the positions are left unbounded."""
    reach = kind.support * (1 if stretch is None else float(stretch.reach)) + coordinate.radius
    first, last = (
        end.astype(np.int64) for end in (np.ceil(coordinate.near - reach), np.floor(coordinate.near + reach))
    )
    positions = first[..., None] + np.arange((last - first).max(initial=0) + 1)
    offset = coordinate[..., None] - whole_numbers(coordinate.model, positions)
    offset = offset if stretch is None else offset / stretch
    distance = centre_of(where(offset.near < 0, -offset, offset))
    weights = where(distance.near < kind.support, kind.weight(distance), 0)
    weights = where(offset.near < 0, -weights, weights) if kind.is_odd else weights
    slope = kind.slope / np.maximum(distance.near, 1) if kind.decays else kind.slope
    weights = weights.widened(slope * offset.radius + kind.units * coordinate.model.unit)
    read = positions <= last[..., None]
    if length is not None:
        positions = select(read, bounded(positions, length, mode), OUTSIDE)
        read = positions != OUTSIDE
    return Taps(positions, where(read, weights, 0))


def weighted_sum(values: Real, weights: Real) -> Real:
    """Along the last axis. A kernel may or may not read a tap whose weight can be zero."""
    model, special = values.model, either(~np.isfinite(values.near), values.lost())
    if not some(special) and greatest(values.size) < model.largest / 4:
        return (values * weights).sum(values.ndim - 1)
    optional = special & (weights.size <= weights.radius)
    y = (where(optional & (weights.near == 0), 0, values) * weights).sum(values.ndim - 1)
    # The form a + t·(b − a) subtracts neighbours, which may overflow, or be infinite.
    overflows = (values.size > model.largest / 2) & ~special if model.overflows else NOWHERE
    unknown = either(optional & (weights.reach > 0), overflows)
    return y.allowing(NAN, summed(special, (-1,), False)).unjudged_where(summed(unknown, (-1,), False))


def filtered(x: Real, axis: int, taps: Taps) -> Real:
    """Resample one axis, in the same way for all the others."""
    values = with_fill(x.swapaxes(axis, -1), 1).move(lambda a: a.take(taps.positions, -1))
    return weighted_sum(values, taps.weights).swapaxes(axis, -1)


def picked(x: Real, positions: Sequence[Array]) -> Real:
    """From [batch, channels, *spatial], at positions [batch, ...] for each axis. OUTSIDE gives 0."""
    flat = np.zeros((), np.int64)
    for own, length in zip(positions, x.shape[2:], strict=True):
        flat = select((flat == OUTSIDE) | (own == OUTSIDE), OUTSIDE, flat * length + own)
    rows = flat.reshape(len(flat), 1, prod(flat.shape[1:]))
    values = with_fill(x, len(positions)).move(lambda a: np.take_along_axis(a, rows, -1))
    return values.reshape((*x.shape[:2], *flat.shape[1:]))


def settled(coordinates: Sequence[Real]) -> tuple[list[Real], Array]:
    """Coordinates that are not known to within an element become 0. The mask says which points have one."""
    unknown = np.any([~np.isfinite(c.near) | c.lost() | (c.radius > 1) for c in coordinates], 0)
    return [where(unknown, 0, c) for c in coordinates], unknown


def undefined_at(y: Real, unknown: Array) -> Real:
    mask = expanded(unknown[:, None], y.shape)
    return where(mask, np.nan, y).unjudged_where(mask) if unknown.any() else y


def sampled(x: Real, coordinates: Sequence[Real], kind: Filter, mode: str = "constant") -> Real:
    """[batch, channels, *spatial] at points, given as [batch, points] for each axis: [batch, channels, points]."""
    lengths, margin = x.shape[2:], kind.support + 1
    if mode in ("constant", "replicate"):  # Further out, nothing changes.
        coordinates = [clamped(c, -margin, n - 1 + margin) for c, n in zip(coordinates, lengths, strict=True)]
    coordinates, unknown = settled(coordinates)
    taps = [taps_around(c, kind, n, mode) for c, n in zip(coordinates, lengths, strict=True)]
    own_axes = range(2, 2 + len(taps))
    y = picked(x, [np.expand_dims(t.positions, [a for a in own_axes if a != 2 + i]) for i, t in enumerate(taps)])
    for axis in reversed(range(len(taps))):
        y = weighted_sum(y, taps[axis].weights[:, None, :, *[None] * axis])
    return undefined_at(y, unknown)
