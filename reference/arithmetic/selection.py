"""Primitives that pick: maxima and minima, and the shift that keeps exponentials in range."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from opgold.reference.arithmetic.ball import Axes, B, where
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
    takes_a = np.where(one_nan, np.isnan(a.near) == (convention == "propagate"), a.value >= b.value)
    result, loser = where(takes_a, a, b), where(takes_a, b, a)
    # The loser matters as far as its ball reaches above the winner's value.
    overlap = loser.near + loser.radius - result.near
    if not (a.untouched and b.untouched):
        grows = overlap > result.radius
        rival = (overlap > 0) & ~loser.sharp
        result = replace(result, radius=np.where(grows, overlap, result.radius), sharp=result.sharp & ~rival)
    result = result.allowing(NAN, (loser.flags & NAN != 0) | one_nan & (convention == "either"))
    result = result.allowing(POS_INF, loser.flags & POS_INF != 0)
    lost = ((loser.radius == np.inf) | (result.flags & NEG_INF != 0)) & ~result.surely_nan()
    # A processor's own maximum flushes subnormals, as its arithmetic does.
    return cast(B, replace(result, signed_zero=False, untouched=False).unjudged_where(lost))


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
    top = np.max(x.near, x.axes(dims), keepdims=True, initial=-np.inf)
    return Real(x.model, x.model.numbers.lift(np.where(finite & np.isinf(top), 0, top)))
