from typing import TypeVar

import numpy as np

from opgold.reference.ball import Axes, Ball
from opgold.reference.complex import Complex
from opgold.reference.functions import exp, log
from opgold.reference.real import Real
from opgold.reference.selection import shift

Inexact = TypeVar("Inexact", Real, Complex)


def sum(x: Ball, dims: Axes, keepdim: bool) -> Ball:
    return x.sum(dims, keepdim)


def mean(x: Ball, dims: Axes, keepdim: bool) -> Ball:
    return x.mean(dims, keepdim)


def centred(x: Inexact, dims: Axes) -> Inexact:
    deviation = x - x.mean(dims, keepdim=True, running=True)
    if not x.model.overflows:
        return deviation
    # Merging two of Welford's states squares the difference of their means, and an empty state's mean is 0.
    squares = np.square(x.size).sum(x.axes(dims), keepdims=True) * x.count(dims)
    return deviation.unjudged_where((squares > x.model.largest) & np.isfinite(x.size).all(x.axes(dims), keepdims=True))


def var(x: Inexact, dims: Axes, correction: int, keepdim: bool) -> Ball:
    return centred(x, dims).squared_modulus().sum(dims, keepdim, running=True) / max(x.count(dims) - correction, 0)


def logsumexp(x: Real, dims: Axes, keepdim: bool) -> Real:
    top = shift(x, dims, finite=True)
    return (log(exp(x - top).sum(dims, keepdim=True)) + top).squeezed(dims, keepdim)
