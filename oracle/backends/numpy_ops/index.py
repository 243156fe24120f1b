import numpy as np

from opgold.spec.dtypes import Array


def gather(x: Array, dim: int, index: Array) -> Array:
    if not x.ndim or np.delete(x.shape, dim).tolist() != np.delete(index.shape, dim).tolist():
        raise NotImplementedError("take_along_axis needs an index as long as x on the other axes")
    return np.take_along_axis(x, index, dim)
