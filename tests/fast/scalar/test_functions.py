"""The CPU's own f32 functions keep to the errors in docs/cpu.md, which are far inside the oracle's intervals."""

from fractions import Fraction

import mpmath
import numpy as np
import pytest
from scipy import special

import opgold

EDGES = np.float32(
    [0, 1e-45, 0.5, 1 - 2**-24, 1, 1 + 2**-23, 2, 3, 88.72283, 88.72284, 89.4, 2**23 + 1, 3.4e38, np.inf]
)
EDGES = np.r_[EDGES, -EDGES, np.float32(np.nan)]
MOST_ULP = {"expm1": 1.7, "log1p": 1.5, "erf": 1, "log": 1, "fmod": 0}
NEARLY_ROUNDED = 0.55
UNARY = {name: getattr(np, name) for name in ("expm1", "log", "log1p", "log2", "log10")}
UNARY |= {name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh")}
UNARY |= {f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}
UNARY |= {"erf": special.erf, "erfc": special.erfc, "erfinv": lambda x: np.copysign(special.erfinv(x), x)}
BINARY = {"atan2": np.arctan2, "hypot": np.hypot, "pow": np.power, "fmod": np.fmod}


@pytest.fixture(scope="module")
def spread(pytestconfig):
    step = 21_011 if pytestconfig.option.depth == "quick" else 997
    return np.r_[np.arange(0, 2**32, step).astype(np.uint32).view(np.float32), EDGES]


def assert_close(op, got, true):
    rounded = true.astype(np.float32)
    ordinary = np.isfinite(rounded)
    np.testing.assert_array_equal(got[~ordinary], rounded[~ordinary])
    np.testing.assert_array_equal(np.signbit(got[ordinary]), np.signbit(rounded[ordinary]))
    errors = abs(got - true)[ordinary] / np.spacing(np.minimum(abs(rounded[ordinary]), 3e38))
    assert errors.max() <= MOST_ULP.get(op, NEARLY_ROUNDED)


@pytest.mark.parametrize("op", UNARY)
@np.errstate(all="ignore")
def test_a_unary_function(op, spread):
    assert_close(op, opgold.evaluate(op, spread, backend="cpu"), UNARY[op](spread.astype(np.float64)))


@pytest.mark.parametrize("op", BINARY)
@np.errstate(all="ignore")
def test_a_binary_function(op, spread):
    random = np.random.default_rng(0)
    x, y = (
        np.r_[random.permutation(spread), 9 * random.standard_normal(50_000, np.float32), edges.ravel()]
        for edges in np.meshgrid(EDGES, EDGES)
    )
    assert_close(op, opgold.evaluate(op, x, y, backend="cpu"), BINARY[op](x.astype(np.float64), y.astype(np.float64)))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_quotient_beside_a_whole_number_is_floored_exactly(dtype):
    random = np.random.default_rng(1)
    divisor = random.standard_normal(3000).astype(dtype)
    whole = np.round(random.choice([-1, 1], 3000) * 2 ** random.uniform(0, np.finfo(dtype).nmant - 1, 3000))
    x = np.nextafter((whole * divisor).astype(dtype), random.choice([-np.inf, np.inf], 3000).astype(dtype))
    pairs = [divmod(Fraction(float(a)), Fraction(float(b))) for a, b in zip(x, divisor, strict=True)]
    for op, exact in zip(("floor_divide", "remainder"), zip(*pairs, strict=True), strict=True):
        expected = np.array([float(each) for each in exact]).astype(dtype)
        np.testing.assert_array_equal(opgold.evaluate(op, x, divisor, backend="cpu"), expected)


def nearest_to_a_quarter_turn(exponent):
    """The f32 with that last place which a continued fraction of π/2 finds."""
    ratio = mpmath.ldexp(2 / mpmath.pi, exponent)
    rest, before, digits = mpmath.frac(ratio), 0, 1
    while (following := int(1 / rest) * digits + before) < 2**24:
        rest, before, digits = mpmath.frac(1 / rest), digits, following
    return np.ldexp(digits, exponent)


@pytest.mark.parametrize("op", ["sin", "cos", "tan"])
@mpmath.workprec(400)
def test_an_angle_near_a_quarter_turn_keeps_its_digits(op):
    x = np.float32([nearest_to_a_quarter_turn(exponent) for exponent in range(-23, 105)])
    true = np.array([float(getattr(mpmath, op)(float(each))) for each in x])
    assert abs(true).min() < 1e-8
    assert_close(op, opgold.evaluate(op, x, backend="cpu"), true)
