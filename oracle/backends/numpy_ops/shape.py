import numpy as np

from opgold.spec.dtypes import Array
from opgold.spec.promotion import promote


def transpose(x: Array, dim0: int, dim1: int) -> Array:
    return x.swapaxes(dim0, dim1) if x.ndim else x


def concat(tensors: list[Array], dim: int) -> Array:
    return np.concatenate(tensors, dim, dtype=promote(tensors), casting="unsafe")
