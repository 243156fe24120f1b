from collections.abc import Callable
from typing import Any

from opgold.oracle.backends.jax_ops import Array, jnp
from opgold.spec.dtypes import DType, Shape


def _required(dtype: DType | None) -> Any:
    if dtype is None:
        raise NotImplementedError("JAX has other default dtypes")
    return dtype.dtype


def _of_shape(name: str) -> Callable[..., Array]:
    return lambda shape, dtype: getattr(jnp, name)(shape, _required(dtype))


def _like(name: str) -> Callable[..., Array]:
    return lambda x, dtype: getattr(jnp, name)(x, dtype and dtype.dtype)


zeros, ones, empty = map(_of_shape, ("zeros", "ones", "empty"))
zeros_like, ones_like, empty_like = map(_like, ("zeros_like", "ones_like", "empty_like"))


def full(shape: Shape, value: complex, dtype: DType | None) -> Array:
    return jnp.full(shape, value, _required(dtype))


def full_like(x: Array, fill_value: Any, dtype: DType | None) -> Array:
    return jnp.full_like(x, fill_value, dtype and dtype.dtype)


def arange(start: float, end: float, step: float, dtype: DType | None) -> Array:
    return jnp.arange(start, end, step, _required(dtype))


def linspace(start: float, end: float, steps: int, dtype: DType) -> Array:
    return jnp.linspace(start, end, steps, dtype=dtype.dtype)


def eye(n: int, m: int, dtype: DType) -> Array:
    return jnp.eye(n, m, dtype=dtype.dtype)
