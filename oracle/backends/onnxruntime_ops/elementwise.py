from collections.abc import Callable
from typing import Any

from opgold.oracle.backends.onnxruntime_ops import activated, node, of_floats, plain, type_code
from opgold.spec.dtypes import Array, DType, dtype_of

_OF_FLOATS = "reciprocal exp log sqrt sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh erf"
globals().update({name: of_floats(name.title()) for name in _OF_FLOATS.split()})
globals().update({name: plain(name.title()) for name in ("neg", "abs", "sign", "floor", "ceil", "round", "pow")})
maximum = clamp_min = plain("Max")
minimum = clamp_max = plain("Min")
fmod = plain("Mod", fmod=1)


def _fused(kind: str) -> Callable[..., Array]:
    return lambda x, other, activation: activated(plain(kind)(x, other), activation)


add, sub, mul = map(_fused, ("Add", "Sub", "Mul"))


def div(x: Array, other: Any, rounding_mode: str | None, activation: str | None) -> Array:
    if rounding_mode != (None if dtype_of(x.dtype).inexact else "trunc"):
        raise NotImplementedError("ONNX divides floats exactly, and truncates the quotient of integers")
    return _fused("Div")(x, other, activation)


def remainder(x: Array, other: Any) -> Array:
    if dtype_of(x.dtype).inexact:
        raise NotImplementedError("ONNX has only fmod for floats")
    return plain("Mod")(x, other)


def mod(x: Array, other: Any, mode: str) -> Array:
    return (remainder if mode == "floor" else fmod)(x, other)


def clamp(x: Array, min: Any, max: Any) -> Array:
    if any(getattr(bound, "ndim", 0) for bound in (min, max)):
        raise NotImplementedError("ONNX clips between two numbers")
    return plain("Clip")(x, min, max)


def cast(x: Array, target: DType) -> Array:
    return node("Cast", x, to=type_code(target))


def cast_like(x: Array, reference: Array) -> Array:
    return node("CastLike", x, reference)
