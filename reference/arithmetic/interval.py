"""The outcomes that are allowed for each element of an output."""

from typing import Any, NamedTuple

import numpy as np

from opgold.spec.dtypes import Array

# Outcomes allowed besides the interval.
NAN, POS_INF, NEG_INF, ZERO = (np.uint8(1 << bit) for bit in range(4))
INFINITIES = POS_INF | NEG_INF
# A zero must have the sign of the value.
SIGNED_ZERO = np.uint8(16)
# Nothing is known, so everything is allowed.
UNJUDGED = np.uint8(32)
# The interval spans several right answers, and the op's judge tests that the element fits one of them.
CHOICE = np.uint8(128)


class Interval(NamedTuple):
    """Value and bounds are numbers of the output's dtype, held in f32 for the narrower floats, which NumPy is slow on.

    A complex output has its two components on a further axis.
    """

    value: Array
    lo: Array
    hi: Array
    flags: Array  # uint8. It broadcasts to the value's shape.


def flag(mask: Array | bool, bits: np.uint8) -> Array:
    return np.asarray(mask) * bits


def output_array(components: Array, dtype: np.dtype[Any]) -> Array:
    """One of an interval's arrays in the output's own shape, with complex components joined."""
    return np.ascontiguousarray(components).view(dtype)[..., 0] if dtype.kind == "c" else components
