"""The exponents and the denominator of a softmax."""

import numpy as np

from opgold.reference.arithmetic.allowances import allow_running_maximum
from opgold.reference.arithmetic.ball import Axes, where
from opgold.reference.arithmetic.noise import SILENCE
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.selection import shift


def below_the_maximum(x: Real, dim: int) -> Real:
    """Any shift cancels out of a softmax. Where one element outweighs the rest, its own noise is shifted out too.

    A row that is nearly one-hot then stays sharp, however noisy its largest element is.
    """
    top = shift(x, dim)
    if x.noise is SILENCE or not (x.ndim and x.shape[dim]):
        return x - top
    dominates = np.exp(x.near - top.near).sum(dim, keepdims=True) < 2
    if not dominates.any():
        return x - top
    position = x.near.argmax(dim, keepdims=True)
    largest = x.move(lambda array: np.take_along_axis(array, position, dim))
    dominates &= ~largest.lost()
    return where(dominates & (x.near == top.near), 0, x - where(dominates, largest, top))


def sum_of_exponentials(exponentials: Real, dims: Axes) -> Real:
    """Of numbers that were shifted by their maximum. It keeps the axes."""
    return allow_running_maximum(exponentials.sum(dims, keepdim=True), exponentials, dims)
