"""Real exponentials and logarithms, without branches or calls.

The f32 coefficients are Chebyshev fits, and the f64 ones are Taylor's.
"""

import math
from typing import Any

import numpy as np

from opgold.fast.scalar.primitives import by_width, fma, from_bits, like, polynomial, scalar, select, to_bits, trunc

LN2, LOG2_E, LOG10_E = math.log(2), 1 / math.log(2), 1 / math.log(10)
ROOT_HALF = math.sqrt(0.5)
ROUNDER = 1.5 * 2.0**52  # Adding it to an f64 rounds to a whole number, and leaves that in the low bits.
# ln 2 in two parts. The first has few enough bits that its multiples are exact.
LN2_32, LN2_64 = (0.693359375, -2.12194440054690583e-4), (0.6931471803691238, 1.9082149292705877e-10)
# (e^r − 1 − r) / r² for |r| ≤ ln(2)/2.
EXPM1_32 = (0.00139262508, 0.00836323288, 0.0416665542, 0.166665767, 0.5)
EXPM1_64 = tuple(1 / math.factorial(k) for k in range(13, 1, -1))
# (2·atanh(s) − 2s) / s³, in s².
ATANH_32, ATANH_64 = (tuple(2 / (2 * k + 1) for k in range(terms, 0, -1)) for terms in (4, 10))
# These work in f64, for a result in f32. The second is 2^r for |r| ≤ 1/2.
WIDE_ATANH, WIDE_EXP2 = ATANH_64[-6:], tuple(LN2**k / math.factorial(k) for k in range(8, -1, -1))


@scalar
def at_most(x: Any, limit: Any) -> Any:
    """NaN stays."""
    return select(x > like(x, limit), like(x, limit), x)


@scalar
def at_least(x: Any, limit: Any) -> Any:
    return select(x < like(x, limit), like(x, limit), x)


@scalar
def power_of_two(x: Any, exponent: Any) -> Any:
    return from_bits(x, (exponent + by_width(x, 127, 1023)) << by_width(x, 23, 52))


@scalar
def split_exponential(x: Any) -> Any:
    """The n and p for which e^x = 2^n · (1 + p)."""
    # Adding 1.5·2^precision rounds to a whole number, and leaves it in the low bits.
    magic = like(x, by_width(x, 1.5 * 2.0**23, 1.5 * 2.0**52))
    shifted = fma(x, LOG2_E, magic)
    whole, (high, low) = shifted - magic, by_width(x, LN2_32, LN2_64)
    r = fma(whole, -low, fma(whole, -high, x))
    n = like(to_bits(x), to_bits(shifted) - to_bits(magic))
    return n, fma(r * r, polynomial(r, by_width(x, EXPM1_32, EXPM1_64)), r)


@scalar
def real_exp(x: Any) -> Any:
    n, p = split_exponential(at_most(at_least(x, by_width(x, -105.0, -746.0)), by_width(x, 89.0, 710.0)))
    # Scaling in two halves reaches the subnormals and infinity.
    first = power_of_two(x, n >> 1)
    return fma(p, first, first) * power_of_two(x, n - (n >> 1))


@scalar
def real_exp2(x: Any) -> Any:
    x = at_most(at_least(x, by_width(x, -152.0, -1077.0)), by_width(x, 129.0, 1025.0))
    magic = like(x, by_width(x, 1.5 * 2.0**23, 1.5 * 2.0**52))
    n, r = like(to_bits(x), to_bits(x + magic) - to_bits(magic)), (x - ((x + magic) - magic)) * like(x, LN2)
    first = power_of_two(x, n >> 1)
    return fma(fma(r * r, polynomial(r, by_width(x, EXPM1_32, EXPM1_64)), r), first, first) * power_of_two(
        x, n - (n >> 1)
    )


@scalar
def exp_of_negative(x: Any) -> Any:
    """e^x for x ≤ 0 or NaN, as a softmax needs it: one scaling, and 0 in place of a subnormal."""
    lowest = like(x, by_width(x, -87.33654, -708.3964185))
    # The magic number also carries the exponent's bias. ln 2 in one part errs far less than the shift that gave x.
    magic = like(x, by_width(x, 1.5 * 2.0**23 + 127, 1.5 * 2.0**52 + 1023))
    shifted = fma(x, LOG2_E, magic)
    r = fma(shifted - magic, -LN2, x)
    grown = fma(fma(polynomial(r, by_width(x, EXPM1_32, EXPM1_64)), r, 1), r, 1)
    return select(x < lowest, like(x, 0), grown * from_bits(x, to_bits(shifted) << by_width(x, 23, 52)))


@scalar
def _split_logarithm(x: Any) -> Any:
    """The whole n, and the f with 1 + f between √½ and √2, for which a positive x is 2^n · (1 + f)."""
    digits, subnormal = by_width(x, 23, 52), x < like(x, by_width(x, 2.0**-126, 2.0**-1022))
    bits = to_bits(select(subnormal, x * like(x, 2.0**64), x))
    exponent = like(bits, bits - to_bits(like(x, ROOT_HALF))) >> digits
    f = from_bits(x, bits - (exponent << digits)) - like(x, 1)
    return like(x, np.int32(exponent)) - select(subnormal, like(x, 64), 0), f


@scalar
def _log_near_one(f: Any, coefficients: Any) -> Any:
    s = f / (f + like(f, 2))
    # ln(1 + f) = 2·atanh(s), and 2s = f − s·f.
    return fma(s, fma(s * s, polynomial(s * s, coefficients), -f), f)


@scalar
def _or_limit(x: Any, logarithm: Any) -> Any:
    result = select(x > like(x, 0), logarithm, select(x == like(x, 0), like(x, -math.inf), math.nan))
    return select(x == like(x, math.inf), x, result)


@scalar
def real_log(x: Any) -> Any:
    (n, f), (high, low) = _split_logarithm(x), by_width(x, LN2_32, LN2_64)
    return _or_limit(x, fma(n, high, fma(n, low, _log_near_one(f, by_width(x, ATANH_32, ATANH_64)))))


@scalar
def real_tanh(x: Any) -> Any:
    # Through e^(2|x|) − 1, which stays accurate near zero.
    n, p = split_exponential(at_most(abs(x), 20) * like(x, 2))
    scale = power_of_two(x, n)
    grown = fma(p, scale, scale - like(x, 1))
    return math.copysign(grown / (grown + like(x, 2)), x)


@scalar
def real_sigmoid(x: Any) -> Any:
    small = real_exp(-abs(x))
    return select(x < like(x, 0), small, 1) / (like(x, 1) + small)


@scalar
def expm1_32(x: Any) -> Any:
    n, p = split_exponential(at_most(at_least(x, -20), 89))
    half = power_of_two(x, n - 1)  # 2^128 is out of range, and some results that are scaled by it are not.
    result = fma(p, half, half - like(x, 0.5)) * like(x, 2)
    return select(abs(x) < like(x, 2.0**-25), x, result)


@scalar
def log1p_32(x: Any) -> Any:
    rounded = like(x, 1) + x
    lost = (x - (rounded - like(x, 1))) / rounded
    result = real_log(rounded) + select(abs(lost) < like(x, 1), lost, 0)
    return math.copysign(result, x)


@scalar
def _wide_exp2(x: Any) -> Any:
    x = at_most(at_least(x, -300), 300)
    shifted = x + (ROUNDER + 1023)  # It also carries the exponent's bias.
    return polynomial(x - (shifted - (ROUNDER + 1023)), WIDE_EXP2) * from_bits(x, to_bits(shifted) << 52)


@scalar
def wide_exp(x: Any) -> Any:
    """Of an f64, for a result that will be rounded to f32."""
    return _wide_exp2(x * LOG2_E)


@scalar
def _wide_log2(x: Any) -> Any:
    """Of an f32, as an f64 with twelve good digits."""
    n, f = _split_logarithm(x)
    return fma(_log_near_one(np.float64(f), WIDE_ATANH), LOG2_E, np.float64(_or_limit(x, n)))


@scalar
def log2_32(x: Any) -> Any:
    return like(x, _wide_log2(x))


@scalar
def log10_32(x: Any) -> Any:
    return like(x, _wide_log2(x) * (LN2 * LOG10_E))


@scalar
def power_32(x: Any, exponent: Any) -> Any:
    y = like(x, exponent)
    size = like(x, _wide_exp2(np.float64(y) * _wide_log2(abs(x))))
    size = select((y == like(x, 0)) | (x == like(x, 1)) | (x == like(x, -1)) & (y == y), like(x, 1), size)
    is_whole, half = trunc(y) == y, y * like(x, 0.5)
    signed = select(is_whole & (trunc(half) != half), math.copysign(size, x), size)
    return select(is_whole | ~((x < like(x, 0)) & (x > like(x, -math.inf))), signed, math.nan)


@scalar
def sinh_32(x: Any) -> Any:
    grown = wide_exp(np.float64(abs(x)))
    return select(abs(x) < like(x, 2.0**-13), x, math.copysign(like(x, 0.5 * (grown - 1 / grown)), x))


@scalar
def cosh_32(x: Any) -> Any:
    grown = wide_exp(np.float64(abs(x)))
    return like(x, 0.5 * (grown + 1 / grown))


@scalar
def asinh_32(x: Any) -> Any:
    size = np.float64(abs(x))
    result = like(x, real_log(size + math.sqrt(fma(size, size, 1))))
    return select(abs(x) < like(x, 2.0**-13), x, math.copysign(result, x))


@scalar
def acosh_32(x: Any) -> Any:
    wide = np.float64(x)
    return select(x < like(x, 1), like(x, math.nan), real_log(wide + math.sqrt(fma(wide, wide, -1))))


@scalar
def atanh_32(x: Any) -> Any:
    size = abs(x)
    result = like(x, 0.5 * real_log((1 + np.float64(size)) / (1 - np.float64(size))))
    return select(size < like(x, 2.0**-13), x, math.copysign(result, x))
