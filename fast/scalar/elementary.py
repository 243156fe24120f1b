"""Elementary functions. The f32 coefficients are Chebyshev fits, and the f64 ones are Taylor's."""

import cmath
import math
from typing import Any

import numpy as np

from opgold.fast.scalar.primitives import by_type, by_width, fma, from_bits, like, polynomial, scalar, select, to_bits

LN2, LOG2_E, LOG10_E = math.log(2), 1 / math.log(2), 1 / math.log(10)
ROOT_HALF = math.sqrt(0.5)
# ln 2 in two parts. The first has few enough bits that its multiples are exact.
LN2_32, LN2_64 = (0.693359375, -2.12194440054690583e-4), (0.6931471803691238, 1.9082149292705877e-10)
# (e^r − 1 − r) / r² for |r| ≤ ln(2)/2.
EXPM1_32 = (0.00139262508, 0.00836323288, 0.0416665542, 0.166665767, 0.5)
EXPM1_64 = tuple(1 / math.factorial(k) for k in range(13, 1, -1))
# (2·atanh(s) − 2s) / s³, in s².
ATANH_32, ATANH_64 = (tuple(2 / (2 * k + 1) for k in range(terms, 0, -1)) for terms in (4, 10))
# Φ(−a)·e^(a²/2) / t in t − 1/2, where t = 1 / (1 + a/4), for a ≤ 15.
TAIL_32 = (
    0.0160714734, 0.0120957772, -0.050140214, -0.0563355652, 0.0602032193,
    0.241624742, 0.373046614, 0.387136683, 0.303948297, 0.188821285,
)  # fmt: skip


@scalar
def at_most(x: Any, limit: Any) -> Any:
    """NaN stays."""
    return select(x > like(x, limit), like(x, limit), x)


@scalar
def at_least(x: Any, limit: Any) -> Any:
    return select(x < like(x, limit), like(x, limit), x)


@scalar
def _power_of_two(x: Any, exponent: Any) -> Any:
    return from_bits(x, (exponent + by_width(x, 127, 1023)) << by_width(x, 23, 52))


@scalar
def _split_exponential(x: Any) -> Any:
    """The n and p for which e^x = 2^n · (1 + p)."""
    # Adding 1.5·2^precision rounds to a whole number, and leaves it in the low bits.
    magic = like(x, by_width(x, 1.5 * 2.0**23, 1.5 * 2.0**52))
    shifted = fma(x, LOG2_E, magic)
    whole, (high, low) = shifted - magic, by_width(x, LN2_32, LN2_64)
    r = fma(whole, -low, fma(whole, -high, x))
    n = like(to_bits(x), to_bits(shifted) - to_bits(magic))
    return n, fma(r * r, polynomial(r, by_width(x, EXPM1_32, EXPM1_64)), r)


@scalar
def _real_exp(x: Any) -> Any:
    n, p = _split_exponential(at_most(at_least(x, by_width(x, -105.0, -746.0)), by_width(x, 89.0, 710.0)))
    # Scaling in two halves reaches the subnormals and infinity.
    first = _power_of_two(x, n >> 1)
    return fma(p, first, first) * _power_of_two(x, n - (n >> 1))


@scalar
def _real_exp2(x: Any) -> Any:
    x = at_most(at_least(x, by_width(x, -152.0, -1077.0)), by_width(x, 129.0, 1025.0))
    magic = like(x, by_width(x, 1.5 * 2.0**23, 1.5 * 2.0**52))
    n, r = like(to_bits(x), to_bits(x + magic) - to_bits(magic)), (x - ((x + magic) - magic)) * like(x, LN2)
    first = _power_of_two(x, n >> 1)
    return fma(fma(r * r, polynomial(r, by_width(x, EXPM1_32, EXPM1_64)), r), first, first) * _power_of_two(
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
def _real_log(x: Any) -> Any:
    digits, (high, low) = by_width(x, 23, 52), by_width(x, LN2_32, LN2_64)
    subnormal = x < like(x, by_width(x, 2.0**-126, 2.0**-1022))
    bits = to_bits(select(subnormal, x * like(x, 2.0**64), x))
    # Take out the power of two that leaves a mantissa between √½ and √2.
    exponent = like(bits, bits - to_bits(like(x, ROOT_HALF))) >> digits
    f = from_bits(x, bits - (exponent << digits)) - like(x, 1)
    n = like(x, like(bits, exponent)) - select(subnormal, like(x, 64), 0)
    s = f / (f + like(x, 2))
    # ln(1 + f) = 2·atanh(s), and 2s = f − s·f.
    series = fma(s, fma(s * s, polynomial(s * s, by_width(x, ATANH_32, ATANH_64)), -f), f)
    result = fma(n, high, fma(n, low, series))
    result = select(x > like(x, 0), result, select(x == like(x, 0), like(x, -math.inf), math.nan))
    return select(x == like(x, math.inf), x, result)


@scalar
def _real_tanh(x: Any) -> Any:
    # Through e^(2|x|) − 1, which stays accurate near zero.
    n, p = _split_exponential(at_most(abs(x), 20) * like(x, 2))
    scale = _power_of_two(x, n)
    grown = fma(p, scale, scale - like(x, 1))
    return math.copysign(grown / (grown + like(x, 2)), x)


@scalar
def _real_sigmoid(x: Any) -> Any:
    small = _real_exp(-abs(x))
    return select(x < like(x, 0), small, 1) / (like(x, 1) + small)


@scalar
def _normal_cdf_32(x: Any) -> Any:
    a = at_most(abs(x), 15)
    t = like(x, 1) / fma(a, 0.25, 1)
    n, p = _split_exponential(a * a * like(x, -0.5))
    raised = _power_of_two(x, n + 64)  # So that one scaling reaches the subnormals.
    tail = t * polynomial(t - like(x, 0.5), TAIL_32) * fma(p, raised, raised) * like(x, 2.0**-64)
    return select(x < like(x, 0), tail, like(x, 1) - tail)


@scalar
def _normal_cdf_64(x: Any) -> Any:
    return math.erfc(x * -ROOT_HALF) / 2


@scalar
def quotient(a: Any, b: Any) -> Any:
    """Of complex numbers, by Smith's method. numba's own raises on a zero divisor."""
    if abs(b.real) >= abs(b.imag):
        ratio = b.imag / b.real
        size = b.real + b.imag * ratio
        return complex((a.real + a.imag * ratio) / size, (a.imag - a.real * ratio) / size)
    ratio = b.real / b.imag
    size = b.real * ratio + b.imag
    return complex((a.real * ratio + a.imag) / size, (a.imag * ratio - a.real) / size)


@scalar
def _complex_log(x: Any) -> Any:
    scale = 0.5 if max(abs(x.real), abs(x.imag)) > 1e300 else 2.0**64 if max(abs(x.real), abs(x.imag)) < 1e-300 else 1.0
    return complex(_real_log(math.hypot(x.real * scale, x.imag * scale)) - _real_log(scale), math.atan2(x.imag, x.real))


@scalar
def _complex_sqrt(z: Any) -> Any:
    """numba's own overflows on the largest numbers, and raises on the smallest."""
    scale = 0.5 if max(abs(z.real), abs(z.imag)) > 1 else 2.0**32
    x, y = z.real * scale * scale, z.imag * scale * scale
    longer = math.sqrt((abs(x) + math.hypot(x, y)) / 2) / scale
    shorter = 0.0 if z == 0 else abs(z.imag) / (2 * longer)
    return complex(shorter if x < 0 else longer, math.copysign(longer if x < 0 else shorter, z.imag))


@scalar
def _complex_expm1(x: Any) -> Any:
    if x.real > 1:
        return cmath.exp(x) - 1
    half = math.sin(x.imag / 2)
    return complex(math.expm1(x.real) * math.cos(x.imag) - 2 * half * half, math.exp(x.real) * math.sin(x.imag))


@scalar
def _complex_log1p(x: Any) -> Any:
    far = _complex_log(complex(1 + x.real, x.imag))
    near = math.log1p(x.real * (2 + x.real) + x.imag * x.imag) / 2
    return complex(select(math.hypot(x.real, x.imag) < 0.5, near, far.real), far.imag)


@scalar
def _complex_logarithm(x: Any, of_e: float) -> Any:
    natural = _complex_log(x)
    return complex(natural.real * of_e, natural.imag * of_e)


@scalar
def _integer_power(base: Any, exponent: Any) -> Any:
    """It wraps. A negative power truncates: it is 0 unless the base is ±1."""
    result, square, rest = like(base, 1), base, np.uint64(exponent)
    while rest:
        result = select(rest & np.uint64(1) != 0, result * square, result)
        square, rest = square * square, rest >> np.uint64(1)
    return select((exponent < 0) & (base != like(base, 1)) & (base != like(base, -1)), like(base, 0), result)


@scalar
def _complex_power(base: Any, exponent: Any) -> Any:
    if exponent == 0:
        return 1 + 0j
    return 0j if base == 0 and exponent.real > 0 else cmath.exp(exponent * _complex_log(base))


exp = by_type("exp", float=_real_exp, complex=scalar(lambda x: cmath.exp(x)))
log = by_type("log", float=_real_log, complex=_complex_log)
tanh = by_type("tanh", float=_real_tanh, complex=scalar(lambda x: cmath.tanh(x)))
sqrt = by_type("sqrt", float=scalar(lambda x: math.sqrt(x)), complex=_complex_sqrt)
sigmoid = by_type("sigmoid", float=_real_sigmoid, complex=scalar(lambda x: quotient(1 + 0j, 1 + cmath.exp(-x))))
normal_cdf = by_type("normal_cdf", float32=_normal_cdf_32, float=_normal_cdf_64)
exp2 = by_type("exp2", float=_real_exp2, complex=scalar(lambda x: cmath.exp(x * LN2)))
log2 = by_type("log2", float=scalar(lambda x: math.log2(x)), complex=scalar(lambda x: _complex_logarithm(x, LOG2_E)))
log10 = by_type(
    "log10", float=scalar(lambda x: math.log10(x)), complex=scalar(lambda x: _complex_logarithm(x, LOG10_E))
)
expm1 = by_type("expm1", float=scalar(lambda x: math.expm1(x)), complex=_complex_expm1)
log1p = by_type("log1p", float=scalar(lambda x: math.log1p(x)), complex=_complex_log1p)
rsqrt = by_type(
    "rsqrt",
    float=scalar(lambda x: like(x, 1) / math.sqrt(x)),
    complex=scalar(lambda x: quotient(1 + 0j, _complex_sqrt(x))),
)
power = by_type(
    "power", float=scalar(lambda x, y: math.pow(x, like(x, y))), integer=_integer_power, complex=_complex_power
)
sin = by_type("sin", float=scalar(lambda x: math.sin(x)), complex=scalar(lambda x: cmath.sin(x)))
cos = by_type("cos", float=scalar(lambda x: math.cos(x)), complex=scalar(lambda x: cmath.cos(x)))
erf = by_type("erf", float=scalar(lambda x: math.erf(x)))
erfc = by_type("erfc", float=scalar(lambda x: math.erfc(x)))
