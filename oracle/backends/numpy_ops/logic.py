from collections.abc import Callable
from typing import Any

import numpy as np

from opgold.oracle.backends.numpy_ops import require_same_promotion, ufunc
from opgold.spec.dtypes import Array


def _comparison(function: np.ufunc) -> Callable[..., Array]:
    def compare(x: Array, other: Any) -> Array:
        require_same_promotion(np.empty(0, np.result_type(x, other)), x, other)
        return function(x, other)

    return compare


eq, ne, lt, le = map(_comparison, (np.equal, np.not_equal, np.less, np.less_equal))
gt, ge = map(_comparison, (np.greater, np.greater_equal))
logical_and, logical_or, logical_xor = map(_comparison, (np.logical_and, np.logical_or, np.logical_xor))
bitwise_and, bitwise_or, bitwise_xor = map(ufunc, (np.bitwise_and, np.bitwise_or, np.bitwise_xor))
bitwise_left_shift, bitwise_right_shift, bitwise_not = map(ufunc, (np.left_shift, np.right_shift, np.invert))


def _predicate(function: Any) -> Callable[[Array], Array]:
    return lambda x: function(x)


isnan, isinf, isfinite = map(_predicate, (np.isnan, np.isinf, np.isfinite))
isposinf, isneginf, logical_not = map(_predicate, (np.isposinf, np.isneginf, np.logical_not))


def isclose(x: Array, other: Array, rtol: float, atol: float, equal_nan: bool) -> Array:
    return np.isclose(x, other, rtol, atol, equal_nan)


def allclose(x: Array, other: Array, rtol: float, atol: float, equal_nan: bool) -> Array:
    return np.asarray(np.allclose(x, other, rtol, atol, equal_nan))


def where(x: Array, input: Any, other: Any) -> Array:
    return require_same_promotion(np.where(x, input, other), input, other)
