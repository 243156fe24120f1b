import numpy as np

from opgold.oracle.backends.numpy_ops import ufunc
from opgold.spec.dtypes import Array, DType

add, sub, mul, div = map(ufunc, (np.add, np.subtract, np.multiply, np.true_divide))


remainder, maximum, exp, log, tanh = map(ufunc, (np.remainder, np.maximum, np.exp, np.log, np.tanh))


def cast(x: Array, target: DType, force_copy: bool) -> Array:
    if not np.can_cast(x.dtype, target, "unsafe"):
        raise NotImplementedError("ml_dtypes has no such conversion")
    return x.astype(target, copy=force_copy)
