from typing import Any

import numpy as np

from opgold.spec.dtypes import Array
from opgold.spec.rules.ops.brackets import is_position

nonzero = np.argwhere


def gather(x: Array, dim: int, index: Array) -> Array:
    if not x.ndim or np.delete(x.shape, dim).tolist() != np.delete(index.shape, dim).tolist():
        raise NotImplementedError("take_along_axis needs an index as long as x on the other axes")
    return np.take_along_axis(x, index, dim)


def take(x: Array, index: Array) -> Array:
    return np.take(x, index)


def take_along_dim(x: Array, index: Array, dim: int | None) -> Array:
    if dim is not None and not x.ndim:
        raise NotImplementedError("NumPy has no axis on a tensor of rank 0")
    return np.take_along_axis(x, index.ravel() if dim is None else index, dim)


def index_select(x: Array, dim: int, index: Array) -> Array:
    return np.take(x, index.ravel() if x.ndim else index.item(), dim)


def embedding(x: Array, weight: Array) -> Array:
    return weight[x]


def as_in_pytorch(indices: list[Any]) -> tuple[Any, ...]:
    picks = any(isinstance(entry, bool | np.ndarray) and not is_position(entry) for entry in indices)
    if picks and any(map(is_position, indices)):
        raise NotImplementedError("NumPy orders the axes differently where integers meet index tensors")
    return tuple(indices)


def index(x: Array, indices: list[Any]) -> Array:
    return x[as_in_pytorch(indices)]


def index_put(x: Array, indices: list[Any], value: Any) -> Array:
    y = x.copy()
    y[as_in_pytorch(indices)] = np.asarray(value)
    return y


def put(x: Array, index: Array, source: Array) -> Array:
    y = x.copy()
    np.put(y, index, source)
    return y


def fill_diagonal(x: Array, fill_value: complex, wrap: bool) -> Array:
    y = x.copy()
    np.fill_diagonal(y, fill_value, wrap)
    return y


def masked_select(x: Array, mask: Array) -> Array:
    return np.extract(*np.broadcast_arrays(mask, x))
