import numpy as np
import pytest
from ml_dtypes import bfloat16
from no_fault import assert_no_fault
from truncating_norm import stored

import opgold
from opgold.oracle.judging.truncation import direction, marks_for
from opgold.reference.arithmetic.rounding import nearest
from opgold.spec.dtypes import dtype_of

RNG = np.random.default_rng(0)
HALVES = [np.float16, bfloat16]


def attention(dtype):
    q, k, v = RNG.standard_normal((3, 2, 40, 64)).astype(dtype)
    weights = np.exp(q.astype(float) @ k.astype(float).swapaxes(1, 2) / 8)
    return (q, k, np.abs(v)), weights / weights.sum(-1, keepdims=True) @ np.abs(v).astype(float)


@pytest.mark.parametrize("dtype", HALVES)
@pytest.mark.parametrize(("side", "words"), [(-1, "towards zero"), (1, "away from zero")])
def test_truncation_fails_inside_the_intervals_unless_the_profile_is_relaxed(dtype, side, words):
    (q, k, v), exact = attention(dtype)
    scales = np.ldexp(1.0, np.arange(64) % 4)
    v, exact = (v * scales).astype(dtype), exact * scales
    opgold.assert_conforms("attention", stored(exact, dtype, 0), q, k, v)
    # With bf16 intermediates a few of these elements are too noisy to judge, so `relaxed` is not suggested.
    in_relaxed, hint = (opgold.assert_conforms, ".*relaxed") if dtype is np.float16 else (assert_no_fault, "")
    in_relaxed("attention", stored(exact, dtype, side), q, k, v, profile="relaxed")
    with pytest.raises(opgold.ConformanceError, match=rf"(?s)inside its interval, but y is rounded {words}{hint}"):
        opgold.assert_conforms("attention", stored(exact, dtype, side), q, k, v)


@pytest.mark.parametrize("dtype", HALVES)
def test_a_rounded_factor_or_addend_is_never_taken_for_it(dtype):
    own, spread, one_binade = dtype_of(dtype), RNG.standard_normal(4000), RNG.uniform(1, 2, 4000)
    assert direction(stored(spread, dtype, -1), nearest(spread, own), marks_for(spread, own)) == -1
    for error in np.linspace(-2, 2, 161) * own.unit:
        for true, computed in ((spread, spread * (1 + error)), (one_binade, one_binade + error)):
            assert direction(stored(computed, dtype, 0), nearest(true, own), marks_for(true, own)) == 0
