"""The denominator of a softmax."""

from opgold.reference.arithmetic.allowances import allow_running_maximum
from opgold.reference.arithmetic.ball import Axes
from opgold.reference.arithmetic.real import Real


def sum_of_exponentials(exponentials: Real, dims: Axes) -> Real:
    """Of numbers that were shifted by their maximum. It keeps the axes."""
    return allow_running_maximum(exponentials.sum(dims, keepdim=True), exponentials, dims)
