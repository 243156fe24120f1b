"""mpmath as a number system.

mpmath has no signed zero and raises at poles. So zeros, infinities and NaN stay Python floats in these object arrays,
and wherever one arises, float64 decides the result by C99's rules.
"""

import cmath
import math
import sys
from collections.abc import Callable
from functools import lru_cache, partial
from threading import get_ident
from typing import Any

import mpmath
import numpy as np
from mpmath import libmp

from opgold.reference.arithmetic.numbers import Numbers, Primitive
from opgold.reference.arithmetic.rounding import nearest
from opgold.spec.dtypes import Array, DType

# Enough for any sum of products of float64 values to be exact.
SUM_BITS = 4400
# Above 600 bits, mpmath takes a thousand times longer over the exponential of a huge number.
OUT_OF_RANGE_BITS = 128
# Where C99's complex functions are infinite by rule, and not by overflow.
_POLES = (0, 1, -1, 1j, -1j)
# mpmath's own form of a finite number: its sign, an odd mantissa, the exponent, and the mantissa's length.
_Raw = tuple[int, int, int, int]


@lru_cache(256)
def _context_of(_thread: int, bits: int) -> Any:
    context = mpmath.MPContext()
    context.prec = bits
    return context


def _context(bits: int) -> Any:
    """A function changes its context's precision while it works, so threads cannot share one."""
    return _context_of(get_ident(), bits)


def _each(function: Callable[..., Any], *operands: Array) -> Array:
    return np.asarray(np.frompyfunc(function, len(operands), 1)(*operands), object)


def _is_special(x: Any) -> bool:
    return isinstance(x, float) and (x == 0 or not math.isfinite(x))


def _raw(x: Any) -> _Raw:
    """mpmath's own conversion of a float takes several times as long."""
    if not isinstance(x, float):
        return x._mpf_
    if not (x and math.isfinite(x)):
        return libmp.from_float(x)
    top, bottom = abs(x).as_integer_ratio()
    zeros = (top & -top).bit_length() - 1
    return int(x < 0), libmp.MPZ(top >> zeros), zeros + 1 - bottom.bit_length(), top.bit_length() - zeros


def _converted(context: Any, x: Any) -> Any:
    return context.make_mpf(_raw(x)) if isinstance(x, float) else context.convert(x)


def _stand_in(x: Any) -> float:
    """A float that is special exactly when x is."""
    if isinstance(x, float):
        return x
    near = float(x)
    if 0 < abs(near) < math.inf:
        return near
    return math.copysign(sys.float_info.max if near else math.ulp(0.0), -1 if x < 0 else 1)


def _settled(x: Any, sign_of_zero: float) -> Any:
    if getattr(x, "_mpf_", (0, 0))[1]:  # Only a finite number other than zero has a mantissa.
        return x
    if not x:
        return math.copysign(0.0, sign_of_zero)
    return x if mpmath.isfinite(x) else float(x)


def _signed_as(x: Any, rough: float) -> Any:
    return -x if rough and not math.isnan(rough) and (x < 0) != (rough < 0) else x


@lru_cache(1 << 13, typed=True)  # Special values are by far the slowest, and they come again in case after case.
def _on_side(primitive: Primitive, context: Any, side: int, *parts: Any) -> tuple[Any, Any]:
    """mpmath takes the upper side of a branch cut; the lower side is its mirror image."""
    pairs = zip(parts[::2], parts[1::2], strict=True)
    result = primitive.on_mpmath(context, *(context.mpc(re, side * im) for re, im in pairs))
    return result.real, side * result.imag


class Multiprecision(Numbers):
    underflow = 0.0

    def __init__(self, bits: int) -> None:
        self.bits, self.context = bits, _context(bits)
        self.unit = 2.0**-bits

    def lift(self, floats: Array) -> Array:
        return floats.astype(object)

    def approximate(self, values: Array) -> Array:
        return values.astype(np.float64)

    def is_finite(self, values: Array) -> Array:
        return _each(lambda x: not isinstance(x, float) or math.isfinite(x), values).astype(bool)

    def constant(self, primitive: Primitive) -> Array:
        return np.asarray(primitive.on_mpmath(self.context), object)

    def _context_for(self, rough: complex, operands: tuple[Any, ...]) -> Any:
        """A result that a huge operand has taken out of float64's range needs few digits."""
        out_of_range = self.bits > 600 and not (rough and np.isfinite(rough)) and max(map(abs, operands)) > 2**32
        return _context(OUT_OF_RANGE_BITS) if out_of_range else self.context

    def _apply(self, primitive: Primitive, rough: float, *operands: Any) -> Any:
        if rough != rough or (_is_special(rough) and any(map(_is_special, operands))):
            return rough
        context = self._context_for(rough, operands)
        return _settled(primitive.on_mpmath(context, *[_converted(context, x) for x in operands]), rough)

    def apply(self, primitive: Primitive, *operands: Array) -> Array:
        rough = primitive.on_floats(*[_each(_stand_in, x).astype(np.float64) for x in operands])
        return _each(partial(self._apply, primitive), np.asarray(rough, np.float64), *operands)

    def _apply_complex(self, primitive: Primitive, *parts: Any) -> tuple[Any, Any]:
        floats = [complex(_stand_in(re), _stand_in(im)) for re, im in zip(parts[::2], parts[1::2], strict=True)]
        rough = complex(primitive.on_floats(*map(np.complex128, floats)))
        if not all(map(cmath.isfinite, floats)) or (not cmath.isfinite(rough) and any(z in _POLES for z in floats)):
            return rough.real, rough.imag
        side = int(math.copysign(1, floats[0].imag))
        real, imag = _on_side(primitive, self._context_for(rough, parts), side, *parts)
        if len(floats) == 1 and not (floats[0].real and floats[0].imag):
            # The inverse functions have cuts on either axis, across which only a sign changes.
            real, imag = _signed_as(real, rough.real), _signed_as(imag, rough.imag)
        return _settled(real, rough.real), _settled(imag, rough.imag)

    def apply_complex(self, primitive: Primitive, *parts: Array) -> tuple[Array, Array]:
        real, imaginary = np.frompyfunc(partial(self._apply_complex, primitive), len(parts), 2)(*parts)
        return np.asarray(real, object), np.asarray(imaginary, object)

    def combine(self, total: Callable[..., Array], *operands: Array) -> Array:
        result = total(*(_each(partial(_converted, _context(SUM_BITS)), x) for x in operands))
        return _each(lambda x: _settled(x, 1.0), result)

    def round(self, values: Array, dtype: DType, offset: Array | None = None) -> Array:
        rounded = _each(partial(_round, dtype), values, np.zeros(()) if offset is None else offset)
        return nearest(rounded.astype(np.float64), dtype)


def _round(dtype: DType, x: Any, offset: float) -> float:
    """A float is left for the caller to round."""
    if not math.isfinite(offset):
        return _stand_in(x) + offset
    if isinstance(x, float) and not (offset and math.isfinite(x)):
        return x
    number = libmp.mpf_add(_raw(x), _raw(offset), SUM_BITS, "n") if offset else x._mpf_
    sign, mantissa, exponent, length = number
    if not mantissa:
        return 0.0
    # A subnormal keeps only the bits from that of the smallest one up.
    kept = min(dtype.precision, exponent + length - math.frexp(dtype.smallest)[1] + 1)
    if kept > 0:
        return float(libmp.to_float(libmp.mpf_pos(number, kept, "n")))
    return math.copysign(dtype.smallest if kept == 0 and mantissa != 1 else 0.0, -sign or 1)
