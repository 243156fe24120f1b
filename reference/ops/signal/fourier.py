"""The discrete Fourier transform of real balls, with a bound that holds for a direct sum and for any fast algorithm."""

from collections.abc import Callable
from math import log2

import numpy as np

from opgold.reference.arithmetic.complex import Complex
from opgold.reference.arithmetic.estimates.transforms import likely_transform
from opgold.reference.arithmetic.numbers import Primitive
from opgold.reference.arithmetic.real import Real
from opgold.spec.dtypes import Array

# Of a share of a turn, given as two whole numbers.
_COSINE = Primitive(lambda k, n: np.cos(2 * np.pi * k / n), lambda context, k, n: context.cospi(2 * k / n))
_NEGATED_SINE = Primitive(lambda k, n: -np.sin(2 * np.pi * k / n), lambda context, k, n: -context.sinpi(2 * k / n))


def _values(x: Real, bins: int) -> list[Array]:
    numbers, n = x.model.numbers, x.shape[-1]
    if x.value.dtype != object:
        spectrum = np.fft.fft(x.value)[..., :bins]
        return [spectrum.real, spectrum.imag]
    turns, whole = numbers.lift(np.arange(n, dtype=np.float64)), numbers.lift(np.asarray(float(n)))
    phases = np.outer(np.arange(n), np.arange(bins)) % n
    parts = (numbers.apply(part, turns, whole) for part in (_COSINE, _NEGATED_SINE))
    return [numbers.combine(lambda rows, circle: rows @ circle[phases], x.value, part) for part in parts]


def transform(x: Real, bins: int) -> Complex:
    """The first bins along the last axis. A row that is not finite, or that can overflow, is not judged.

    But the first bin is the row's sum in every algorithm, so a NaN must reach it.
    """
    model, n = x.model, x.shape[-1]
    magnitude, terms = x.reach.sum(-1, keepdims=True), (x.reach > 0).sum(-1, keepdims=True)
    stages = 4 * (log2(n) + 1)
    radius = model.unit * magnitude * (stages + terms - 1) + np.broadcast_to(x.radius, x.shape).sum(-1, keepdims=True)
    radius = radius + np.where(terms > 0, n * stages * model.underflow, 0)
    # A transform through a convolution passes through values up to n times larger.
    lost = ~(magnitude * n < model.largest / 2) | np.broadcast_to(x.lost(), x.shape).any(-1, keepdims=True)
    radius = np.where(lost, np.inf, radius)

    def part(value: Array, radius: Array, component: Callable[[Array], Array]) -> Real:
        own_error = model.numbers.unit * magnitude * stages
        # Where roots of unity cancel exactly, all that is left is our own rounding of them.
        cancelled = ~lost & (np.abs(model.numbers.approximate(value)) < own_error) & (value.dtype == object)
        ball = Real(model, np.where(cancelled, 0.0, value), radius)
        if sources := model.numbers.sources:
            likely = likely_transform(x, ball, sources, component, stages)
            return Real(model, ball.value, likely.radius, noise=likely.noise)
        return ball

    real, imag = _values(x, bins)
    sums_nan = x.surely_nan().any(-1, keepdims=True)
    real_radius = np.where(sums_nan & (np.arange(bins) == 0), 0, radius) if sums_nan.any() else radius
    return Complex(part(real, real_radius, np.real), part(imag, radius, np.imag))
