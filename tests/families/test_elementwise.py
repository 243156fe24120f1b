"""Library functions against Python's own, and on operands that already have a radius."""

import cmath
import itertools
import operator

import numpy as np
import pytest
from no_fault import assert_no_fault

import opgold
from opgold.oracle.judging.verdict import allowed_elements
from opgold.reference.arithmetic import comparison, division, functions, selection, to_integer
from opgold.reference.arithmetic.complex import Complex
from opgold.reference.arithmetic.model import Model, Profile
from opgold.reference.arithmetic.numbers import FLOAT64
from opgold.reference.arithmetic.real import Real
from opgold.spec.dtypes import BOOL, COMPLEX64, F32

MODEL = Model(FLOAT64, F32, Profile())
WITH_CUTS = ["sqrt", "log", "log10", "asin", "acos", "atan", "asinh", "acosh", "atanh"]
UNARY = {name: each for name, each in vars(functions).items() if isinstance(each, functions.Function)}


@pytest.mark.parametrize("backend", ["reference", "exact", "cpu"])
@pytest.mark.parametrize("op", WITH_CUTS)
def test_each_side_of_a_branch_cut(op, backend):
    parts = list(itertools.product([0.0, -0.0], [0.5, -0.5, 2, -2]))
    points = [complex(*pair[::step]) for pair in parts for step in (1, -1)]
    wanted = [getattr(cmath, op)(z) for z in points]
    np.testing.assert_allclose(opgold.evaluate(op, np.array(points), backend=backend), wanted, rtol=1e-14)


def ball_and_point(seed):
    """Balls around whole numbers, halves and anything else, and an f32 in each."""
    rng = np.random.default_rng(seed)
    centre = np.float32(np.where(rng.random(4000) < 0.3, rng.integers(-6, 7, 4000) / 2, rng.normal(0, 2, 4000)))
    point = np.float32(centre + rng.choice([-1, 1], 4000) * 2.0 ** rng.uniform(-20, 0, 4000))
    centre, point = centre.astype(float), point.astype(float)
    return Real(MODEL, centre, np.abs(point - centre) * rng.choice([1, 1.5], 4000)), point


def assert_holds(ball, values, dtype=F32):
    got = np.asarray(values).astype(dtype)
    interval = ball.interval(dtype)
    assert allowed_elements(np.stack([got.real, got.imag], -1) if dtype is COMPLEX64 else got, interval).all()
    assert np.isfinite(interval.hi - interval.lo if dtype.inexact else 0).any()


@pytest.mark.parametrize("name", UNARY)
@np.errstate(all="ignore")
def test_a_function_of_a_ball_holds_that_of_its_points(name):
    function, (x, real), (y, imag) = UNARY[name], ball_and_point(0), ball_and_point(1)
    assert_holds(function(x), function.primitive.on_floats(real))
    if function.on_complex:
        assert_holds(function(Complex(x, y)), function.primitive.on_floats(real + 1j * imag), COMPLEX64)


@pytest.mark.parametrize(
    ("on_balls", "on_points"),
    [
        (functions.power, np.power),
        (lambda x, _: functions.power(x, 3), lambda x, _: x**3),
        (lambda x, _: functions.power(x, -0.5), lambda x, _: x**-0.5),
        (functions.atan2, np.arctan2),
        (functions.hypot, np.hypot),
        (division.fmod, np.fmod),
        (selection.minimum, np.minimum),
        (lambda x, _: to_integer.floor(x), lambda x, _: np.floor(x)),
        (lambda x, _: to_integer.round_to_even(x), lambda x, _: np.rint(x)),
        (lambda x, y: comparison.choose(comparison.less(x, y), x * 4, y), lambda x, y: np.where(x < y, x * 4, y)),
    ],
)
@np.errstate(all="ignore")
def test_an_operation_on_balls_holds_that_on_their_points(on_balls, on_points):
    (x, a), (y, b) = ball_and_point(0), ball_and_point(1)
    assert_holds(on_balls(x, y), on_points(a, b))


@pytest.mark.parametrize(("on_balls", "on_points"), [(comparison.less, operator.lt), (comparison.equal, operator.eq)])
def test_a_comparison_is_open_only_where_balls_overlap(on_balls, on_points):
    (x, a), (y, b) = ball_and_point(0), ball_and_point(1)
    truth = on_balls(x, y)
    assert_holds(truth, on_points(a, b), BOOL)
    np.testing.assert_array_equal(truth.undecided, np.abs(x.near - y.near) <= x.radius + y.radius)


@pytest.mark.parametrize("op", WITH_CUTS)
def test_a_complex_kernel_reaches_both_ends_of_the_range(op):
    parts = [sign * size for size in (0.0, 5e-324, 1e-200, 0.5, 1, 3, 1e200, 1.79e308) for sign in (1, -1)]
    z = np.array([complex(real, imag) for real in parts for imag in parts])
    assert_no_fault(op, opgold.evaluate(op, z, backend="cpu"), z)
