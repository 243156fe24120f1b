from collections.abc import Callable
from typing import Any

from opgold.oracle.backends.jax_ops import Array, jnp, plain, promoted, typed


def _test(name: str) -> Callable[..., Array]:
    def function(*operands: Any) -> Array:
        promoted(*operands)
        return getattr(jnp, name)(*operands)

    return function


_OWN_NAMES = "logical_and logical_or logical_xor logical_not isnan isinf isfinite isposinf isneginf"
globals().update({name: _test(name) for name in _OWN_NAMES.split()})
globals().update({f"bitwise_{name}": plain(jnp, f"bitwise_{name}") for name in ("and", "or", "xor", "not")})
eq, ne, lt, le, gt, ge = map(_test, ("equal", "not_equal", "less", "less_equal", "greater", "greater_equal"))
bitwise_left_shift, bitwise_right_shift = plain(jnp, "left_shift"), plain(jnp, "right_shift")


def isclose(x: Array, other: Array, rtol: float, atol: float, equal_nan: bool) -> Array:
    return jnp.isclose(x, other, rtol, atol, equal_nan)


def allclose(x: Array, other: Array, rtol: float, atol: float, equal_nan: bool) -> Array:
    return jnp.allclose(x, other, rtol, atol, equal_nan)


def where(x: Array, input: Any, other: Any) -> Array:
    return typed(jnp.where(x, input, other), promoted(input, other))
