"""mpmath as a number system.

mpmath has no signed zero and raises at poles. So zeros, infinities and NaN stay Python floats in these object arrays,
and wherever one arises, float64 decides the result by C99's rules.
"""

import math
import sys
from collections.abc import Callable
from functools import cache, partial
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


@cache
def _context(bits: int) -> Any:
    context = mpmath.MPContext()
    context.prec = bits
    return context


def _each(function: Callable[..., Any], *operands: Array) -> Array:
    return np.asarray(np.frompyfunc(function, len(operands), 1)(*operands), object)


def _is_special(x: Any) -> bool:
    return isinstance(x, float) and (x == 0 or not math.isfinite(x))


def _stand_in(x: Any) -> float:
    """A float that is special exactly when x is."""
    if isinstance(x, float):
        return x
    return math.copysign(min(max(abs(float(x)), math.ulp(0.0)), sys.float_info.max), -1 if x < 0 else 1)


def _settled(x: Any, sign_of_zero: float) -> Any:
    if not x:
        return math.copysign(0.0, sign_of_zero)
    return x if mpmath.isfinite(x) else float(x)


def _signed_as(x: Any, rough: float) -> Any:
    return -x if rough and not math.isnan(rough) and (x < 0) != (rough < 0) else x


class Multiprecision(Numbers):
    underflow = 0.0

    def __init__(self, bits: int) -> None:
        self.context = _context(bits)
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
        out_of_range = not (rough and np.isfinite(rough)) and max(map(abs, operands)) > 2**32
        return _context(OUT_OF_RANGE_BITS) if out_of_range and self.context.prec > 600 else self.context

    def _apply(self, primitive: Primitive, *operands: Any) -> Any:
        rough = float(primitive.on_floats(*(np.float64(_stand_in(x)) for x in operands)))
        if math.isnan(rough) or (_is_special(rough) and any(map(_is_special, operands))):
            return rough
        context = self._context_for(rough, operands)
        return _settled(primitive.on_mpmath(context, *map(context.convert, operands)), rough)

    def apply(self, primitive: Primitive, *operands: Array) -> Array:
        return _each(partial(self._apply, primitive), *operands)

    def _apply_complex(self, primitive: Primitive, *parts: Any) -> tuple[Any, Any]:
        pairs = list(zip(parts[::2], parts[1::2], strict=True))
        floats = [np.complex128(complex(_stand_in(re), _stand_in(im))) for re, im in pairs]
        rough = complex(primitive.on_floats(*floats))
        if not np.isfinite(floats).all() or (not np.isfinite(rough) and any(z in _POLES for z in floats)):
            return rough.real, rough.imag
        # mpmath takes the upper side of a branch cut; the lower side is its mirror image.
        side = int(math.copysign(1, floats[0].imag))
        context = self._context_for(rough, parts)
        result = primitive.on_mpmath(context, *(context.mpc(re, side * im) for re, im in pairs))
        real, imag = result.real, side * result.imag
        if len(floats) == 1 and not (floats[0].real and floats[0].imag):
            # The inverse functions have cuts on either axis, across which only a sign changes.
            real, imag = _signed_as(real, rough.real), _signed_as(imag, rough.imag)
        return _settled(real, rough.real), _settled(imag, rough.imag)

    def apply_complex(self, primitive: Primitive, *parts: Array) -> tuple[Array, Array]:
        real, imaginary = np.frompyfunc(partial(self._apply_complex, primitive), len(parts), 2)(*parts)
        return np.asarray(real, object), np.asarray(imaginary, object)

    def combine(self, total: Callable[..., Array], *operands: Array) -> Array:
        result = total(*(_each(_context(SUM_BITS).convert, x) for x in operands))
        return _each(lambda x: _settled(x, 1.0), result)

    def round(self, values: Array, dtype: DType, offset: Array | None = None) -> Array:
        rounded = _each(partial(self._round, dtype), values, np.zeros(()) if offset is None else offset)
        return nearest(rounded.astype(np.float64), dtype)

    def _round(self, dtype: DType, x: Any, offset: float) -> float:
        if offset:
            x = _settled(_context(SUM_BITS).convert(x) + offset, 1.0)
        if isinstance(x, float):
            return x
        if abs(x) < dtype.smallest_normal:
            return math.copysign(float(self.context.nint(x / dtype.smallest)) * dtype.smallest, _stand_in(x))
        return float(libmp.to_float(libmp.mpf_pos(x._mpf_, dtype.precision, "n")))
