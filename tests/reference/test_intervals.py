"""The rules of docs/error-model.md, one by one."""

import mpmath
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ml_dtypes import bfloat16

import opgold

NAN, INF, BIG = np.nan, np.inf, 3e38


def f32(values):
    return np.array(values, np.float32)


def verdict(op, got, *args, **kwargs):
    try:
        opgold.assert_conforms(op, got, *args, **kwargs)
    except opgold.ConformanceError as error:
        return "unjudged" if isinstance(error, opgold.UnjudgedError) else "fail"
    return "pass"


@pytest.mark.parametrize(
    ("op", "inputs", "allowed", "refused"),
    [
        ("add", [[1], [2.0**-24]], [[1]], [[1 + 2.0**-23], [1 - 2.0**-24]]),
        ("add", [[-0.0], [-0.0]], [[-0.0]], [[0.0]]),
        ("add", [[BIG], [BIG]], [[INF]], [[3.4e38], [NAN]]),
        ("mul", [[-1e-30], [1e-30]], [[-0.0]], [[0.0], [-1e-45]]),
        ("mul", [[1e-20], [1e-20]], [[1e-40], [0]], [[2e-40]]),
        ("maximum", [[0.0], [-0.0]], [[0.0], [-0.0]], [[1e-45]]),
        ("tanh", [[-0.0]], [[-0.0]], [[0.0]]),
        ("exp", [[-INF]], [[0]], [[1e-45], [NAN]]),
        ("exp", [[100]], [[INF]], [[3.4e38], [NAN]]),
        ("log", [[1]], [[0.0]], [[-0.0], [1e-38]]),
        ("logsumexp", [[INF, 100]], [INF], [NAN, 100]),
        ("log", [[-1]], [[NAN]], [[0], [-INF]]),
        ("silu", [[-INF]], [[NAN], [0]], [[-INF], [1e-30]]),
        ("sum", [[NAN, 1]], [NAN], [1, INF]),
        ("sum", [[INF, -INF]], [NAN], [0, INF]),
        ("sum", [[INF, 1]], [INF], [NAN, BIG]),
        ("sum", [[INF, -BIG, -BIG]], [INF, NAN], [-INF]),
        ("sum", [[BIG, BIG, -BIG]], [BIG, INF], [NAN, -INF]),
        ("sum", [[BIG, BIG, -BIG, -BIG, BIG]], [BIG, INF, -INF, NAN], [1]),
        ("sum", [[-0.0, -0.0]], [0.0, -0.0], [1e-45]),
        ("sum", [[1] * 65536], [65536], [65535, 65536.01]),
        ("matmul", [[0, 1], [INF, 1]], [NAN], [1, INF]),
        ("matmul", [[-2, 1], [INF, 1]], [-INF], [NAN, INF]),
        ("softmax", [[0, -INF]], [[1, 0]], [[1, 1e-45], [NAN, NAN]]),
        ("softmax", [[0, INF]], [[NAN, NAN]], [[0, 1], [0, NAN]]),
        ("softmax", [[BIG, -BIG, BIG]], [[0.5, 0, 0.5]], [[0.5, 1e-30, 0.5], [0.6, 0, 0.5]]),
        ("layer_norm", [[1, 2, INF]], [[NAN] * 3], [[0, 0, NAN], [-INF, -INF, NAN]]),
    ],
)
def test_allowed_outcomes(op, inputs, allowed, refused):
    inputs = [f32(each) for each in inputs]
    assert [verdict(op, f32(got), *inputs) for got in allowed] == ["pass"] * len(allowed)
    assert [verdict(op, f32(got), *inputs) for got in refused] == ["fail"] * len(refused)


@pytest.mark.parametrize("op", ["gelu", "fast_gelu", "quick_gelu", "silu", "mish", "hardswish", "softsign"])
def test_a_composite_activation_may_give_either_zero(op):
    assert [verdict(op, f32([got]), f32([-0.0])) for got in (0.0, -0.0, 1e-30)] == ["pass", "pass", "fail"]


def test_a_weight_that_narrows_to_zero_may_turn_an_infinity_into_nan():
    for dtype, wanted in ((np.float16, "pass"), (np.float32, "fail")):
        got, *inputs = (np.array(each, dtype) for each in ([[NAN]], [[1]], [[0], [-20]], [[1], [INF]]))
        assert verdict("scaled_dot_product_attention", got, *inputs) == wanted


@pytest.mark.parametrize(("activation", "gots"), [("relu", [0, INF]), ("sigmoid", [0, 1])])
def test_an_overflow_either_way_survives_an_activation(activation, gots):
    x, ones = f32([BIG, BIG, -BIG, -BIG, -BIG]), f32([1] * 5)
    assert "fail" not in [verdict("matmul", f32(got), x, ones, activation=activation) for got in gots]


@pytest.mark.parametrize("tiny", [1e-30, 5e-324])
def test_an_undecided_choice_allows_both_however_unlike(tiny):
    x, other = np.array([complex(tiny, np.finfo(float).max), 1]), np.array([complex(-3, INF), 1])
    gots = x.copy(), other.copy(), x + 1e-20
    assert [verdict("exec.Maximum", got, x, other) for got in gots] == ["pass", "pass", "fail"]


def test_a_masked_nan_allows_the_clean_result_or_nan():
    inputs = f32([[0]]), f32([[0], [0]]), f32([[2], [NAN]]), np.array([True, False])
    verdicts = [verdict("scaled_dot_product_attention", f32([[got]]), *inputs) for got in (2, NAN, 1)]
    assert verdicts == ["pass", "pass", "fail"]


@pytest.mark.parametrize(
    ("op", "inputs", "got", "tightest"),
    [
        ("gelu", [[-6]], [0], "standard"),
        ("mul", [[1e-20], [1e-20]], [0], "standard"),
        ("div", [[1], [3]], [np.nextafter(np.float32(1 / 3), 0)], "standard"),
        ("matmul", [[4097, -4000], [1, 1]], 96, "relaxed"),
    ],
)
def test_each_profile_allows_more(op, inputs, got, tightest):
    profiles = ["strict", "standard", "relaxed"]
    verdicts = [verdict(op, f32(got), *map(f32, inputs), profile=profile) for profile in profiles]
    assert verdicts == ["fail"] * profiles.index(tightest) + ["pass"] * (3 - profiles.index(tightest))


def test_an_overflowing_intermediate_is_unjudged_unless_strict():
    x = f32([1e20, 1e20])
    assert verdict("rms_norm", f32([0, 0]), x) == "unjudged"
    assert verdict("rms_norm", f32([0, 0]), x, profile="strict") == "fail"


def test_a_sum_too_long_to_tell_is_unjudged():
    x = np.random.default_rng(0).standard_normal(1 << 20, np.float32)
    x += 100 * np.sign(np.arange(x.size) - x.size // 2)  # In this order, the partial sums dwarf the total.
    assert verdict("sum", x.sum(), x) == "unjudged"


def test_zeros_fail_a_very_wide_softmax():
    x = np.random.default_rng(0).random(262144, np.float32)
    assert verdict("softmax", np.zeros_like(x), x) == "fail"


def test_integers_never_pass_through_a_float():
    x = np.array([2**53, 1])
    assert [verdict("sum", np.int64(got), x) for got in (2**53 + 1, 2**53)] == ["pass", "fail"]


def test_f16_subnormals_may_not_be_flushed_but_bf16s_may():
    for dtype, small, wanted in ((np.float16, 1e-6, "fail"), (bfloat16, 1e-39, "pass")):
        x = np.array([small, 1], dtype)
        assert verdict("mul", np.array([0, 1], dtype), x, 1) == wanted


def test_a_product_with_a_subnormal_f16_may_cost_its_neighbours_their_low_bits():
    # The first two products seem to be 2, so the third, 0.75·2⁻²⁴, lies below a tensor core's last place.
    least, other = np.float16([2.0**-24] * 3), np.float16([2.0**15, -(2.0**15), 0.75])
    found = [verdict("dot", np.float16(steps * 2.0**-24), least, other) for steps in (0, 1, 18)]
    assert found[2] == "fail" and "fail" not in found[:2]
    assert verdict("dot", np.float16(0), least[:1], other[:1]) == "fail"


def test_a_maximum_may_flush_as_the_instruction_does_but_a_move_may_not():
    x, flushed = np.array([-1, 1e-40], np.float32), np.array([-1, 0], np.float32)
    for profile, wanted in (("standard", "pass"), ("strict", "fail")):
        assert verdict("maximum", flushed, x, x, profile=profile) == wanted
        assert verdict("amax", np.float32(0), x, profile=profile) == wanted
    assert verdict("amax", np.float32(2e-40), x) == verdict("clone", flushed, x) == "fail"


def test_a_subnormal_may_be_flushed_before_it_is_widened_but_not_by_a_cast():
    x, large, zero = np.float32([1e-40, 1]), np.float64([1e30, 1]), np.float64([0, 1])
    assert [verdict("mul", zero, x, large, profile=each) for each in ("standard", "strict")] == ["pass", "fail"]
    assert verdict("cast", zero, x, "f64") == "fail"


def test_a_constant_is_rounded_where_mpmath_judges_too():
    x = np.ldexp(np.linspace(1, 2, 16), -975)
    assert verdict("deg2rad", x * (np.pi / 180), x) == verdict("rad2deg", x * (180 / np.pi), x) == "pass"


FORMULAS = {
    "exp": mpmath.exp,
    "log": lambda x: mpmath.log(x) if x > 0 else mpmath.nan,
    "tanh": mpmath.tanh,
    "sigmoid": lambda x: 1 / (1 + mpmath.exp(-x)),
    "gelu": lambda x: x * mpmath.ncdf(x),
}


@pytest.mark.parametrize("op", FORMULAS)
@given(st.floats(-30, 30).filter(lambda x: abs(x) > 1e-200))
def test_f64_values_are_correctly_rounded(op, x):
    with mpmath.workprec(400):
        wanted = float(FORMULAS[op](mpmath.mpf(x)))
    np.testing.assert_array_equal(opgold.evaluate(op, np.array(x), backend="exact"), wanted)
    np.testing.assert_array_equal(opgold.expect(op, np.array(x)).value, wanted)


def test_exact_survives_any_cancellation():
    assert opgold.evaluate("sum", np.array([1e308, 1e-308, -1e308]), backend="exact") == 1e-308


@pytest.mark.parametrize("op", ["softmax", "log_softmax", "sum", "mean", "var", "layer_norm", "rms_norm"])
@pytest.mark.parametrize("profile", ["strict", "standard"])
@given(values=st.lists(st.floats(width=32), min_size=1, max_size=5), dtype=st.sampled_from([np.float32, np.float64]))
def test_the_true_result_is_never_refused(op, profile, values, dtype):
    x = np.array(values, dtype)
    assert verdict(op, opgold.evaluate(op, x, backend="exact"), x, profile=profile) != "fail"


def test_an_f64_sum_just_past_exact_allows_the_true_total():
    x = np.array([2.0**53, 1, 1])
    assert [verdict("sum", np.float64(got), x) for got in (2.0**53, 2.0**53 + 2)] == ["pass", "pass"]
    assert verdict("matmul", np.float64(2.0**53 + 2), x, np.ones(3)) == "pass"


def test_a_wider_accumulator_is_rounded_to_the_compute_type(write):
    profile = write("wide.yaml", "accumulate: f64")
    assert verdict("matmul", f32([0]), f32([[1, 2**-25]]), f32([1, 1]), f32([-1]), profile=profile) == "pass"
    assert verdict("sum", np.float16(2.002), np.float16([1, 2**-12, 1]), profile=profile) == "fail"


def test_converting_a_large_integer_blinds_nothing():
    assert verdict("logsumexp", np.float32(2**24), np.int32([2**24 + 1])) == "pass"


@pytest.mark.parametrize(
    ("op", "x", "kwargs", "wanted"),
    [
        ("rms_norm", [1e200, 1e200], {}, [1, 1]),
        ("rms_norm", [1e-200, -1e-200], {"eps": 0}, [1, -1]),
        ("rms_norm", [1e-160] * 2, {"eps": 0}, [1, 1]),
        ("mean", [1.7e308] * 2, {}, 1.7e308),
    ],
)
def test_values_are_true_where_float64_leaves_its_range(op, x, kwargs, wanted):
    assert opgold.evaluate(op, np.array(x), **kwargs).tolist() == wanted
    assert opgold.expect(op, np.array(x), **kwargs).value.tolist() == wanted


def test_gelus_tail_reaches_the_subnormals():
    with mpmath.workprec(200):
        wanted = float(-37.75 * mpmath.ncdf(-37.75))
    np.testing.assert_allclose(opgold.evaluate("gelu", np.array(-37.75)), wanted, rtol=1e-9)


def test_sinc_of_what_may_be_zero_is_judged():
    expectation = opgold.expect(lambda x: (x * 0.3 - x * 0.3).sinc(), np.float32([1, 7]))
    assert (expectation.lo > 0.99999).all() and (expectation.hi >= 1).all() and (expectation.hi < 1.00001).all()


def test_a_zero_of_either_sign_keeps_both_through_a_conversion():
    zeros = np.zeros(3, np.float16)
    opgold.assert_conforms("burn.rfft", (zeros, -zeros), np.zeros(4, np.float16), 0)


def test_a_radius_that_underflows_does_not_make_a_product_exact():
    """In float64 the cosine is rounded before it is multiplied, so some products are one place from the true ones."""
    x, grad = np.linspace(1.52, 1.55, 2000), np.full(2000, 1.3 * 2.0**-1022)
    with mpmath.workprec(200):
        steps = [int(mpmath.nint(mpmath.cos(each) * grad[0] * mpmath.mpf(2) ** 1074)) for each in x]
    assert verdict("sin_backward", np.array(steps) * 2.0**-1074, grad, x) != "fail"
