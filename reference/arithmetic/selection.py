"""Primitives that pick: maxima and minima, and the shift that keeps exponentials in range."""

from typing import Any, cast

import numpy as np

from opgold.reference.arithmetic.arrays import both, either, select, some
from opgold.reference.arithmetic.ball import Axes, B, where
from opgold.reference.arithmetic.enclosure import NO_FLAGS
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.interval import NAN, NEG_INF, POS_INF
from opgold.reference.arithmetic.real import Real


def maximum(x: B, other: Any, *, skip_nan: bool = False) -> B:
    if isinstance(x, Integer):
        return cast(B, x.constant(np.maximum(x.value, x.constant(other).value)))
    a = cast(Real, x)
    b = a.constant(other)
    convention = "ignore" if skip_nan else a.model.profile.nan_in_max
    one_nan = np.isnan(a.near) != np.isnan(b.near)
    takes_a = np.asarray(a.value >= b.value)
    if some(one_nan):
        takes_a = select(one_nan, np.isnan(a.near) == (convention == "propagate"), takes_a)
    # A processor's own maximum flushes subnormals, as its arithmetic does.
    result = where(takes_a, a, b).replaced(signed_zero=False, untouched=False)
    result = result.allowing(NAN, one_nan) if convention == "either" else result
    is_touched = not (a.untouched and b.untouched)
    if not is_touched and all(each.exact and each.flags is NO_FLAGS for each in (a, b)):
        return cast(B, result)
    loser = where(takes_a, b, a)
    if is_touched:
        # The loser matters as far as its ball reaches above the winner's value.
        overlap = loser.near + loser.radius - result.near
        rival = both(overlap > 0, ~loser.sharp)
        radius = select(overlap > result.radius, overlap, result.radius)
        result = result.replaced(radius=radius, sharp=both(result.sharp, ~rival) if some(rival) else result.sharp)
    result = result.allowing(NAN, loser.flagged(NAN)).allowing(POS_INF, loser.flagged(POS_INF))
    lost = either(loser.radius == np.inf, result.flagged(NEG_INF))
    return cast(B, result.unjudged_where(lost & ~result.surely_nan()) if some(lost) else result)


def minimum(x: B, other: Any, *, skip_nan: bool = False) -> B:
    if isinstance(x, Integer):
        return cast(B, x.constant(np.minimum(x.value, x.constant(other).value)))
    return -maximum(-x, -x.constant(other), skip_nan=skip_nan)


def clamp(x: B, low: Any = None, high: Any = None) -> B:
    """A bound is a ball, a Python number or None. Where they cross, `high` wins."""
    raised = x if low is None else maximum(x, low)
    return raised if high is None else minimum(raised, high)


def shift(x: Real, dims: Axes, finite: bool = False) -> Real:
    """The maximum along some axes, which it keeps; or with `finite`, 0 in place of an infinite one.

    It carries no radius, since any shift cancels out of a softmax.
    """
    top = np.asarray(np.maximum.reduce(x.near, x.axes(dims), keepdims=True, initial=-np.inf))
    return Real(x.model, x.model.numbers.lift(np.where(np.isinf(top), 0, top) if finite else top))
