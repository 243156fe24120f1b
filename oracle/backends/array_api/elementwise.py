from collections.abc import Callable
from typing import Any

import numpy as np

from opgold.oracle.backends.array_api.library import Library
from opgold.oracle.backends.array_api.rules import (
    ANY,
    BOOL,
    COMPLEX,
    FLOAT,
    INTEGER,
    NUMERIC,
    REAL,
    REAL_FLOAT,
    common_dtype,
    left_open,
    of_kind,
)
from opgold.spec.dtypes import Array, DType, dtype_of


def _operands(xp: Library, kinds: str, *operands: Any) -> list[Any]:
    """Older versions of the standard take only arrays."""
    dtype = common_dtype(kinds, *operands)
    return [x if isinstance(x, np.ndarray) or xp.has_2024 else np.array(x, dtype) for x in operands]


def _each(kinds: str, names: str) -> list[Callable[..., Array]]:
    def function_for(name: str) -> Callable[..., Array]:
        return lambda xp, *operands: xp(name, *_operands(xp, kinds, *operands))

    return list(map(function_for, names.split()))


add, sub, mul, neg, square, abs, sgn = _each(NUMERIC, "add subtract multiply negative square abs sign")
maximum, minimum, floor, ceil, trunc, sign = _each(REAL, "maximum minimum floor ceil trunc sign")
exp, expm1, sqrt, reciprocal, _divide = _each(FLOAT, "exp expm1 sqrt reciprocal divide")
log, log2, log10, log1p = _each(FLOAT, "log log2 log10 log1p")
sin, cos, tan, sinh, cosh, tanh = _each(FLOAT, "sin cos tan sinh cosh tanh")
asin, acos, atan, asinh, acosh, atanh = _each(FLOAT, "asin acos atan asinh acosh atanh")
atan2, hypot, logaddexp, copysign = _each(REAL_FLOAT, "atan2 hypot logaddexp copysign")
(imag,) = _each(COMPLEX, "imag")
round, isnan, isinf, isfinite = _each(NUMERIC, "round isnan isinf isfinite")
eq, ne = _each(ANY, "equal not_equal")
lt, le, gt, ge = _each(REAL, "less less_equal greater greater_equal")
logical_and, logical_or, logical_xor, logical_not = _each(BOOL, "logical_and logical_or logical_xor logical_not")
bitwise_and, bitwise_or, bitwise_xor = _each(BOOL + INTEGER, "bitwise_and bitwise_or bitwise_xor")
(bitwise_not,) = _each(BOOL + INTEGER, "bitwise_invert")


def conj(xp: Library, x: Array) -> Array:
    return xp("conj", of_kind(NUMERIC if xp.has_2024 else COMPLEX, x))


def real(xp: Library, x: Array) -> Array:
    return xp("real", of_kind(NUMERIC if xp.has_2024 else COMPLEX, x))


def _quotient(xp: Library, name: str, x: Any, other: Any) -> Array:
    if not (dtype := common_dtype(REAL, x, other)).inexact:
        left_open(np.equal(other, 0), "an integer divided by zero")
        left_open(np.equal(x, dtype.bounds[0]) & np.equal(other, -1), "a quotient that overflows")
    elif name == "floor_divide":
        left_open(np.isinf(x) | np.isinf(other), "one result for the floor of a quotient with an infinity")
    return xp(name, *_operands(xp, REAL, x, other))


def floor_divide(xp: Library, x: Any, other: Any) -> Array:
    return _quotient(xp, "floor_divide", x, other)


def remainder(xp: Library, x: Any, other: Any) -> Array:
    return _quotient(xp, "remainder", x, other)


def mod(xp: Library, x: Any, other: Any, mode: str) -> Array:
    left_open(mode != "floor", "a remainder with the sign of the dividend")
    return remainder(xp, x, other)


def div(xp: Library, x: Any, other: Any, rounding_mode: str | None) -> Array:
    left_open(rounding_mode == "trunc", "a quotient that is rounded towards zero")
    return floor_divide(xp, x, other) if rounding_mode == "floor" else _divide(xp, x, other)


def pow(xp: Library, x: Any, exponent: Any) -> Array:
    if not common_dtype(NUMERIC, x, exponent).inexact:
        left_open(np.less(exponent, 0), "an integer to a negative power")
    return xp("pow", *_operands(xp, NUMERIC, x, exponent))


def _shift(name: str) -> Callable[..., Array]:
    def function(xp: Library, x: Any, other: Any) -> Array:
        bits = 8 * common_dtype(INTEGER, x, other).dtype.itemsize
        left_open(np.less(other, 0) | np.greater_equal(other, bits), "a shift that is negative or past the width")
        return xp(name, *_operands(xp, INTEGER, x, other))

    return function


bitwise_left_shift, bitwise_right_shift = _shift("bitwise_left_shift"), _shift("bitwise_right_shift")


def clamp(xp: Library, x: Array, min: Any, max: Any) -> Array:
    bounds = [bound for bound in (min, max) if bound is not None]
    common_dtype(REAL, x, *bounds)
    left_open([getattr(bound, "dtype", x.dtype) != x.dtype for bound in bounds], "a bound of another dtype")
    left_open(len(bounds) == 2 and np.greater(min, max), "a lower bound above the upper")
    return xp("clip", x, min=min, max=max)


def clamp_min(xp: Library, x: Array, min: Any) -> Array:
    return clamp(xp, x, min, None)


def clamp_max(xp: Library, x: Array, max: Any) -> Array:
    return clamp(xp, x, None, max)


def where(xp: Library, x: Array, input: Any, other: Any) -> Array:
    return xp("where", of_kind(BOOL, x), *_operands(xp, ANY, input, other))


def cast(xp: Library, x: Array, target: DType, force_copy: bool) -> Array:
    left_open(x.dtype.kind == COMPLEX and target.dtype.kind != COMPLEX, "a cast from a complex dtype to a real one")
    return xp("astype", x, target, copy=force_copy)


def cast_like(xp: Library, x: Array, reference: Array) -> Array:
    return cast(xp, x, dtype_of(reference.dtype), force_copy=False)
