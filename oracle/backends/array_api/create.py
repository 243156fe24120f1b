from collections.abc import Callable
from typing import Any

import numpy as np

from opgold.oracle.backends.array_api.library import Library
from opgold.oracle.backends.array_api.rules import (
    REAL,
    left_open,
    require_scalar_fits,
)
from opgold.spec.dtypes import Array, DType, Shape, dtype_of


def _given(dtype: DType | None) -> DType:
    if dtype is None:
        raise NotImplementedError("each library has its own default dtypes")
    return dtype


def _plain(name: str) -> Callable[..., Array]:
    return lambda xp, shape, dtype: xp(name, shape, dtype=dtype)


def _like(name: str) -> Callable[..., Array]:
    return lambda xp, x, dtype: xp(name, x, dtype=dtype)


zeros, ones, empty = map(_plain, ("zeros", "ones", "empty"))
zeros_like, ones_like, empty_like = map(_like, ("zeros_like", "ones_like", "empty_like"))


def full(xp: Library, shape: Shape, value: Any, dtype: DType | None) -> Array:
    require_scalar_fits(value, _given(dtype))
    return xp("full", shape, value, dtype=dtype)


def full_like(xp: Library, x: Array, fill_value: Any, dtype: DType | None) -> Array:
    left_open(isinstance(fill_value, np.ndarray), "an array as the value to fill with")
    require_scalar_fits(fill_value, dtype or dtype_of(x.dtype))
    return xp("full_like", x, fill_value, dtype=dtype)


def arange(xp: Library, start: float, end: float, step: float, dtype: DType | None) -> Array:
    left_open(_given(dtype).dtype.kind not in REAL, f"a range of {dtype}")
    for number in (start, end, step):
        require_scalar_fits(number, _given(dtype))
    return xp("arange", start, end, step, dtype=dtype)


def linspace(xp: Library, start: Any, end: Any, steps: int, dtype: DType) -> Array:
    left_open(not dtype.inexact, f"evenly spaced numbers of {dtype}")
    for number in (start, end):
        require_scalar_fits(number, dtype)
    return xp("linspace", start, end, steps, dtype=dtype)


def eye(xp: Library, n: int, m: int | None, dtype: DType) -> Array:
    return xp("eye", n, m, dtype=dtype)
