from typing import Any

import numpy as np

from opgold.spec.dtypes import Array, DType


def _generator(seed: int | None) -> np.random.Generator:
    return np.random.default_rng(None if seed is None else seed % 2**64)


def _drawn_in(x: Array, dtype: DType | None, kinds: str) -> Any:
    wanted = x.dtype if dtype is None else dtype.dtype
    if wanted.kind not in kinds or wanted == np.float16:
        raise NotImplementedError(f"NumPy does not draw these in {wanted}")
    return wanted


def rand_like(x: Array, seed: int | None, dtype: DType | None) -> Array:
    return _generator(seed).random(x.shape, _drawn_in(x, dtype, "f"))


def randn_like(x: Array, seed: int | None, dtype: DType | None) -> Array:
    return _generator(seed).standard_normal(x.shape, _drawn_in(x, dtype, "f"))


def randint_like(x: Array, low: int, high: int, seed: int | None, dtype: DType | None) -> Array:
    return _generator(seed).integers(low, high, x.shape, _drawn_in(x, dtype, "iub"))


def normal_(x: Array, mean: Any, stddev: Any, seed: int | None) -> None:
    x[...] = _generator(seed).normal(mean, stddev, x.shape)


def exponential_(x: Array, lambd: float, seed: int | None) -> None:
    x[...] = _generator(seed).exponential(1 / lambd, x.shape)


def bernoulli(x: Array, seed: int | None, dtype: DType | None) -> Array:
    return np.asarray(_generator(seed).binomial(1, x)).astype(dtype or x.dtype)


def poisson(x: Array, seed: int | None) -> Array:
    return np.asarray(_generator(seed).poisson(x)).astype(x.dtype)
