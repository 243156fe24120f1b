"""The exponents and the denominator of a softmax."""

import numpy as np

from opgold.reference.arithmetic.allowances import allow_running_maximum
from opgold.reference.arithmetic.ball import Axes, where
from opgold.reference.arithmetic.functions import exp, log
from opgold.reference.arithmetic.noise import SILENCE
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.selection import shift

# A score with a radius past this has an exponential that is too loosely bounded to take the logarithm of.
COARSE = 2.0**-4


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


def log_of_denominator(scores: Real) -> Real:
    """Attention's lse, along the last axis, which it keeps. A kernel may sum the weights once they are in 16 bits.

    Where the largest score is itself uncertain, it is taken out whole, so that its error is only added back.
    """
    top = shift(scores, -1, finite=True)
    shifted = scores - top
    if scores.shape[-1] and np.any(scores.radius > COARSE):
        position = scores.near.argmax(-1, keepdims=True)
        largest = scores.move(lambda array: np.take_along_axis(array, position, -1))
        is_coarse = (largest.radius > COARSE) & ~largest.lost()
        top = where(is_coarse, largest, top)
        shifted = where(is_coarse & (np.arange(scores.shape[-1]) == position), 0, scores - top)
    return log(sum_of_exponentials(exp(shifted).narrowed(), -1)) + top
