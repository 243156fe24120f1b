"""The error function and its kin. Those of f32 are minimax fits, without branches or calls."""

import math
from typing import Any

import numpy as np

from opgold.fast.scalar.exponential import (
    LOG2_E,
    ROOT_HALF,
    at_most,
    exp_of_negative,
    real_log,
    wide_exp,
)
from opgold.fast.scalar.primitives import by_type, fma, from_bits, like, polynomial, scalar, select, to_bits

# Φ(−a)·e^(a²/2) as a quotient of polynomials, for a ≤ 15.
TAIL_OVER = (0.00412199254, 0.0406871903, 0.183418195, 0.438577825, 0.5)
TAIL_UNDER = (0.0103321888, 0.101993904, 0.469946862, 1.20332121, 1.67504051, 1.0)
# 2^(r − 64) for |r| ≤ 1/2. With that offset, one scaling reaches the subnormals.
LOWERED_EXP2 = tuple(c * 2.0**-64 for c in (0.00132647271, 0.00967151382, 0.0555073375, 0.240222421, 0.693146978, 1))
# erf(a) / a − 1 in a², for a ≤ 1.
ERF_NEAR = (7.85385769e-05, -0.000801019252, 0.00518832756, -0.0268538119, 0.112835851, -0.376126258, 0.128379166)
# ln erfc(a) in a − 1, for 1 ≤ a ≤ 4.
ERF_FAR = (0.000185484626, -0.00182586447, 0.00989053994, -0.0415005099, -0.843118374, -2.63896681, -1.84960552)
# erfc(a)·e^(a²) / t in t − 1/2, where t = 1 / (1 + a/3), for a ≤ 10.2.
ERFC = (
    0.00265439567302, 0.0532808615628, -0.0413197494307, -0.131006320818, -0.0261948708875, 0.286263340138,
    0.637490441776, 0.827910104845, 0.786971034231, 0.588929652003, 0.358002302633,
)  # fmt: skip
# erfinv(x) / x, where w = −ln(1 − x²): in w − 5/2 for w ≤ 5, and in √w − 3 from there to 16.
INVERSE_NEAR = (
    3.35546025652e-10, -8.7728046938e-09, 1.803712849e-08, 4.65891850249e-07, -3.43461143796e-06, -4.96191078871e-06,
    0.000218282631037, -0.00125274466249, -0.00417733940502, 0.246640287636, 1.50140935351,
)  # fmt: skip
INVERSE_FAR = (
    -2.63487083149e-05, 0.000158807934881, -0.000283054069401, -0.000117830955349, 0.00147866282958, -0.00356795134007,
    0.00568675154606, -0.00764266125379, 0.00944539128751, 1.00167523484, 2.8329768002,
)  # fmt: skip
# The constant of Winitzki's closed form for erfinv, which is good to 0.2%.
WINITZKI = 0.147
HALF_ROOT_PI = math.sqrt(math.pi) / 2


@scalar
def _normal_cdf_32(x: Any) -> Any:
    a = at_most(abs(x), 15)
    magic = like(x, 1.5 * 2.0**23 + 127 + 64)  # It rounds to a whole number, and adds the exponent's bias.
    shifted = fma(a * a, -0.5 * LOG2_E, magic)
    lowered = polynomial(fma(a * a, -0.5 * LOG2_E, magic - shifted), LOWERED_EXP2)
    tail = polynomial(a, TAIL_OVER) / polynomial(a, TAIL_UNDER) * lowered * from_bits(x, to_bits(shifted) << 23)
    return select(x < like(x, 0), tail, like(x, 1) - tail)


@scalar
def _normal_cdf_64(x: Any) -> Any:
    return math.erfc(x * -ROOT_HALF) / 2


@scalar
def _erf_32(x: Any) -> Any:
    a = at_most(abs(x), 4)
    far = like(x, 1) - exp_of_negative(polynomial(a - like(x, 1), ERF_FAR))
    return math.copysign(select(a > like(x, 1), far, fma(a, polynomial(a * a, ERF_NEAR), a)), x)


@scalar
def _erfc_32(x: Any) -> Any:
    a = at_most(np.float64(abs(x)), 10.2)
    t = 3 / (3 + a)
    tail = t * polynomial(t - 0.5, ERFC) * wide_exp(-a * a)
    return like(x, select(x < like(x, 0), 2 - tail, tail))


@scalar
def _erfinv_32(x: Any) -> Any:
    wide = np.float64(x)
    w = -real_log(fma(-wide, wide, 1))
    ratio = select(w < 5, polynomial(w - 2.5, INVERSE_NEAR), polynomial(math.sqrt(w) - 3, INVERSE_FAR))
    return like(x, wide * select(w == math.inf, w, ratio))


@scalar
def _erfinv_64(x: Any) -> Any:
    size = abs(x)
    depth = -math.log((1 - size) * (1 + size))
    middle = 2 / (math.pi * WINITZKI) - depth / 2
    y = math.sqrt(math.sqrt(middle * middle + depth / WINITZKI) - middle) if size > 0.01 else size * HALF_ROOT_PI
    for _ in range(3):  # Halley's method. Near 1, only erfc has the digits.
        excess = math.erf(y) - size if size < 0.5 else (1 - size) - math.erfc(y)
        step = excess * HALF_ROOT_PI * math.exp(y * y)
        y -= step / (1 + y * step)
    return math.copysign(select(size == 1, math.inf, y), x)


normal_cdf = by_type("normal_cdf", float32=_normal_cdf_32, float=_normal_cdf_64)
erf = by_type("erf", float32=_erf_32, float=scalar(lambda x: math.erf(x)))
erfc = by_type("erfc", float32=_erfc_32, float=scalar(lambda x: math.erfc(x)))
erfinv = by_type("erfinv", float32=_erfinv_32, float=_erfinv_64)
