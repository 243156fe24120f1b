from typing import Any

from opgold.oracle.backends.jax_ops import Array, inexact, jnp, lax, plain, promoted, require_inexact, special, typed
from opgold.spec.dtypes import DType, dtype_of

_OWN_NAMES = "add remainder fmod floor_divide pow square maximum minimum fmax fmin sign floor ceil trunc conj"
_OF_FLOATS = """
    reciprocal copysign exp exp2 expm1 log log2 log10 log1p sqrt hypot logaddexp logaddexp2 sin cos tan sinc asin acos
    atan atan2 sinh cosh tanh asinh acosh atanh deg2rad rad2deg
"""
globals().update({name: plain(jnp, name) for name in _OWN_NAMES.split()})
globals().update({name: inexact(jnp, name) for name in _OF_FLOATS.split()})
globals().update({name: inexact(special, name) for name in ("erf", "erfc", "erfinv", "xlogy", "xlog1py", "logit")})
sub, mul, neg, sgn = (plain(jnp, name) for name in ("subtract", "multiply", "negative", "sign"))
clamp_min, clamp_max = plain(jnp, "maximum"), plain(jnp, "minimum")
div, rsqrt = inexact(jnp, "true_divide"), inexact(lax, "rsqrt")


def mod(x: Array, other: Any, mode: str) -> Array:
    return plain(jnp, "remainder" if mode == "floor" else "fmod")(x, other)


def clamp(x: Array, min: Any, max: Any) -> Array:
    return typed(jnp.clip(x, min, max), promoted(x, min, max))


def nan_to_num(x: Array, nan: float | None, posinf: float | None, neginf: float | None) -> Array:
    return jnp.nan_to_num(x, nan=0 if nan is None else nan, posinf=posinf, neginf=neginf)


def round(x: Array, decimals: int) -> Array:
    return jnp.round(x, decimals)


def abs(x: Array) -> Array:
    return jnp.abs(x)


def real(x: Array) -> Array:
    return jnp.real(x)


def imag(x: Array) -> Array:
    return jnp.imag(x)


def complex(x: Array, imag: Array) -> Array:
    return lax.complex(*jnp.broadcast_arrays(x, imag))


def frexp(x: Array) -> tuple[Array, Array]:
    return jnp.frexp(require_inexact(x))


def cast(x: Array, target: DType, force_copy: bool) -> Array:
    if 6 in (dtype_of(x.dtype).bits, target.bits):
        raise NotImplementedError("XLA has no 6-bit floats on a CPU")
    return jnp.astype(jnp.asarray(x), target.dtype, copy=force_copy)


def cast_like(x: Array, reference: Array) -> Array:
    return cast(x, dtype_of(reference.dtype), force_copy=False)
