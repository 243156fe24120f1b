"""JAX as a backend, on the CPU and with 64-bit types. What it would type by other rules than ours is unsupported."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

from opgold.oracle.backends.peers import Library
from opgold.spec.dtypes import DType, Shape, dtype_of
from opgold.spec.promotion import promote

VALIDATES = False
# Each shape compiles anew, and a process has room to map only so much code.
CALLS_BETWEEN_CLEARING = 1000
Array = Any
jax, jnp, lax, nn = map(Library, ("jax", "jax.numpy", "jax.lax", "jax.nn"))
special = Library("jax.scipy.special")
_CALLS = count(1)


@contextmanager
def running() -> Iterator[None]:
    if next(_CALLS) % CALLS_BETWEEN_CLEARING == 0:
        jax.clear_caches()
    with jax.enable_x64(True), jax.default_device(jax.devices("cpu")[0]):
        yield


def promoted(*operands: Any) -> DType:
    given = [operand for operand in operands if operand is not None]
    if jnp.result_type(*given) != (dtype := promote(given)).dtype:
        raise NotImplementedError("JAX promotes these dtypes by other rules")
    scalars = (operand for operand in given if not hasattr(operand, "shape"))
    if dtype.is_half and any(float(dtype.dtype.type(scalar)) != scalar for scalar in scalars):
        raise NotImplementedError("JAX rounds a Python number to the tensor's dtype")
    return dtype


def typed(y: Array, dtype: Any) -> Array:
    if y.dtype != dtype_of(dtype).dtype:
        raise NotImplementedError(f"JAX gives {dtype_of(y.dtype)} here, where opgold gives {dtype_of(dtype)}")
    return y


def require_inexact(x: Array) -> Array:
    if not dtype_of(x.dtype).inexact:
        raise NotImplementedError("JAX converts integers by other rules")
    return x


def require_axis(x: Array) -> Array:
    if not x.ndim:
        raise NotImplementedError("JAX has no axis on a tensor of rank 0")
    return x


def axes(x: Array, dims: Shape) -> Shape | None:
    return dims if dims and x.ndim else None


def plain(library: Library, name: str) -> Callable[..., Array]:
    """For an op that takes only tensors, and gives their promoted dtype."""

    def function(*operands: Any) -> Array:
        dtype = promoted(*operands)
        return typed(getattr(library, name)(*operands), dtype)

    return function


def inexact(library: Library, name: str) -> Callable[..., Array]:
    return lambda x, *others: plain(library, name)(require_inexact(x), *others)


def activated(y: Array, activation: str | None) -> Array:
    if activation == "situ":
        raise NotImplementedError("JAX has no situ")
    if activation in ("gelu", "gelu_tanh"):
        return nn.gelu(require_inexact(y), approximate=activation == "gelu_tanh")
    return getattr(nn, activation)(require_inexact(y)) if activation else y
