from typing import Any

import numpy as np

from opgold.oracle.backends.numpy_ops import require_same_promotion, ufunc
from opgold.spec.dtypes import Array, DType, dtype_of

add, sub, mul, div, pow = map(ufunc, (np.add, np.subtract, np.multiply, np.true_divide, np.power))
remainder, fmod, floor_divide, square = map(ufunc, (np.remainder, np.fmod, np.floor_divide, np.square))
maximum, minimum, fmax, fmin = map(ufunc, (np.maximum, np.minimum, np.fmax, np.fmin))
clamp_min, clamp_max = maximum, minimum
neg, sign, sgn, copysign = map(ufunc, (np.negative, np.sign, np.sign, np.copysign))
floor, ceil, trunc = map(ufunc, (np.floor, np.ceil, np.trunc))
exp, exp2, expm1, sqrt, hypot = map(ufunc, (np.exp, np.exp2, np.expm1, np.sqrt, np.hypot))
log, log2, log10, log1p = map(ufunc, (np.log, np.log2, np.log10, np.log1p))
logaddexp, logaddexp2 = map(ufunc, (np.logaddexp, np.logaddexp2))
sin, cos, tan, sinh, cosh, tanh = map(ufunc, (np.sin, np.cos, np.tan, np.sinh, np.cosh, np.tanh))
asin, acos, atan, atan2 = map(ufunc, (np.arcsin, np.arccos, np.arctan, np.arctan2))
asinh, acosh, atanh = map(ufunc, (np.arcsinh, np.arccosh, np.arctanh))
deg2rad, rad2deg, conj = map(ufunc, (np.deg2rad, np.rad2deg, np.conjugate))


def mod(x: Array, other: Any, mode: str) -> Array:
    return (remainder if mode == "floor" else fmod)(x, other)


def reciprocal(x: Array) -> Array:
    if not dtype_of(x.dtype).inexact:
        raise NotImplementedError("NumPy's reciprocal of an integer is an integer")
    return np.reciprocal(x)


def clamp(x: Array, min: Any, max: Any) -> Array:
    return require_same_promotion(np.clip(x, min, max), x, *(bound for bound in (min, max) if bound is not None))


def nan_to_num(x: Array, nan: float | None, posinf: float | None, neginf: float | None) -> Array:
    if x.dtype.kind == "V":
        raise NotImplementedError("NumPy does not take ml_dtypes' types for floats")
    return np.nan_to_num(x, nan=0 if nan is None else nan, posinf=posinf, neginf=neginf)


def round(x: Array, decimals: int) -> Array:
    return require_same_promotion(np.round(x, decimals), x)


def sinc(x: Array) -> Array:
    return require_same_promotion(np.sinc(x), x)


def abs(x: Array) -> Array:
    return np.abs(x)


def real(x: Array) -> Array:
    return x.real


def imag(x: Array) -> Array:
    return x.imag


def frexp(x: Array) -> tuple[Array, Array]:
    return np.frexp(x)


def cast(x: Array, target: DType, force_copy: bool) -> Array:
    if not np.can_cast(x.dtype, target, "unsafe"):
        raise NotImplementedError("ml_dtypes has no such conversion")
    return x.astype(target, copy=force_copy)


def cast_like(x: Array, reference: Array) -> Array:
    return cast(x, dtype_of(reference.dtype), force_copy=False)
