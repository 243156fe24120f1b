"""Elementary functions of every register type. Where f64 has no formula here, it is the C library's."""

import cmath
import math
from typing import Any

import numpy as np

from opgold.fast.scalar import circular, exponential
from opgold.fast.scalar.exponential import LN2, LOG2_E, LOG10_E, real_log
from opgold.fast.scalar.primitives import by_type, like, scalar, select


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
    return complex(real_log(math.hypot(x.real * scale, x.imag * scale)) - real_log(scale), math.atan2(x.imag, x.real))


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


exp = by_type("exp", float=exponential.real_exp, complex=scalar(lambda x: cmath.exp(x)))
log = by_type("log", float=real_log, complex=_complex_log)
tanh = by_type("tanh", float=exponential.real_tanh, complex=scalar(lambda x: cmath.tanh(x)))
sqrt = by_type("sqrt", float=scalar(lambda x: math.sqrt(x)), complex=_complex_sqrt)
sigmoid = by_type(
    "sigmoid", float=exponential.real_sigmoid, complex=scalar(lambda x: quotient(1 + 0j, 1 + cmath.exp(-x)))
)
exp2 = by_type("exp2", float=exponential.real_exp2, complex=scalar(lambda x: cmath.exp(x * LN2)))
log2 = by_type(
    "log2",
    float32=exponential.log2_32,
    float=scalar(lambda x: math.log2(x)),
    complex=scalar(lambda x: _complex_logarithm(x, LOG2_E)),
)
log10 = by_type(
    "log10",
    float32=exponential.log10_32,
    float=scalar(lambda x: math.log10(x)),
    complex=scalar(lambda x: _complex_logarithm(x, LOG10_E)),
)
expm1 = by_type("expm1", float32=exponential.expm1_32, float=scalar(lambda x: math.expm1(x)), complex=_complex_expm1)
log1p = by_type("log1p", float32=exponential.log1p_32, float=scalar(lambda x: math.log1p(x)), complex=_complex_log1p)
rsqrt = by_type(
    "rsqrt",
    float=scalar(lambda x: like(x, 1) / math.sqrt(x)),
    complex=scalar(lambda x: quotient(1 + 0j, _complex_sqrt(x))),
)
power = by_type(
    "power",
    float32=exponential.power_32,
    float=scalar(lambda x, y: math.pow(x, like(x, y))),
    integer=_integer_power,
    complex=_complex_power,
)
sin = circular.of_any_angle("sin", circular.moderate_sin, circular.sin_32)
cos = circular.of_any_angle("cos", circular.moderate_cos, circular.cos_32)
