from typing import Any

import numpy as np

from opgold.spec.dtypes import Array, DType, Shape


def _required(dtype: DType | None) -> DType:
    if dtype is None:
        raise NotImplementedError("NumPy has other default dtypes")
    return dtype


def zeros(shape: Shape, dtype: DType) -> Array:
    return np.zeros(shape, dtype)


def ones(shape: Shape, dtype: DType) -> Array:
    return np.ones(shape, dtype)


def empty(shape: Shape, dtype: DType) -> Array:
    return np.empty(shape, dtype)


def full(shape: Shape, value: complex, dtype: DType | None) -> Array:
    return np.full(shape, value, _required(dtype))


def zeros_like(x: Array, dtype: DType | None) -> Array:
    return np.zeros_like(x, dtype)


def ones_like(x: Array, dtype: DType | None) -> Array:
    return np.ones_like(x, dtype)


def empty_like(x: Array, dtype: DType | None) -> Array:
    return np.empty_like(x, dtype)


def full_like(x: Array, fill_value: Any, dtype: DType | None) -> Array:
    return np.full_like(x, fill_value, dtype)


def fill(x: Array, value: Any) -> Array:
    return np.full_like(x, value)


def arange(start: float, end: float, step: float, dtype: DType | None) -> Array:
    dtype = _required(dtype)
    if not (dtype.inexact or all(dtype.bounds[0] <= n <= dtype.bounds[1] for n in (start, start + step))):
        raise NotImplementedError("NumPy does not wrap the first two numbers")
    return np.arange(start, end, step, dtype=dtype)


def linspace(start: float, end: float, steps: int, dtype: DType) -> Array:
    return np.linspace(start, end, steps, dtype=dtype)


def eye(n: int, m: int, dtype: DType) -> Array:
    return np.eye(n, m, dtype=dtype)
