"""NumPy as a backend, for the ops that it has. Calls that it would promote by other rules than ours are unsupported."""

from collections.abc import Callable
from typing import Any

import numpy as np

from opgold.spec.dtypes import Array
from opgold.spec.promotion import promote

VALIDATES = False


def require_same_promotion(result: Any, *operands: Any) -> Any:
    if result.dtype != promote(operands).dtype:
        raise NotImplementedError("NumPy promotes these dtypes by other rules")
    return result


def ufunc(function: np.ufunc) -> Callable[..., Array]:
    return lambda *operands: require_same_promotion(function(*operands), *operands)
