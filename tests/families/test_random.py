import numba
import numpy as np
import pytest
from scipy import stats

import opgold
from opgold.fast.scalar.philox import random_bits
from opgold.oracle.cases.case import build, case_from_id
from opgold.oracle.cases.plan.planner import plan
from opgold.oracle.judging.ops import uniformity
from opgold.oracle.judging.several_answers import InvalidAnswerError

X = np.zeros(64, "f4")
OWN_BACKENDS = pytest.mark.parametrize("backend", ["reference", "cpu"])


def test_philox_gives_the_known_answers_of_its_authors():
    bits = numba.njit(lambda key, position, attempt: random_bits(key, position, attempt))
    assert bits(*np.zeros(3, "u8")) == (0xE169C58D_6627E8D5, 0x9B00DBD8_BC57AC4C)
    digits_of_pi = np.array([0x299F31D0_A4093822, 0x85A308D3_243F6A88, 0x03707344_13198A2E], "u8")
    assert bits(*digits_of_pi) == (0x94FDCCEB_D16CFE09, 0x24126EA1_5001E420)


@OWN_BACKENDS
def test_only_equal_seeds_give_equal_draws(backend):
    draws = [opgold.evaluate("rand_like", X, seed, backend=backend).tobytes() for seed in (0, 0, 2**32, -1, None, None)]
    assert draws[0] == draws[1]
    assert len(set(draws)) == 5


def test_an_expectation_is_the_same_without_a_seed():
    assert opgold.expect("randn_like", X).value.tobytes() == opgold.expect("randn_like", X).value.tobytes()


def test_an_id_keeps_the_seed_of_the_op_apart_from_that_of_the_data():
    recipe = next(recipe for recipe in plan("bernoulli", "f32", "quick", 3) if recipe.attrs.get("seed"))
    assert case_from_id(build(recipe).id).recipe == recipe


@OWN_BACKENDS
@pytest.mark.parametrize("rate", [0.01, 9.9, 10, 5000, 1e8, 1e13])
def test_poisson_has_its_mean_and_variance_at_any_rate(backend, rate):
    n = 40_000
    counts = opgold.evaluate("poisson", np.full(n, rate, "f8"), seed=1, backend=backend)
    assert abs(counts.mean() - rate) < 5 * np.sqrt(rate / n)
    assert abs(counts.var() / rate - 1) < 5 * np.sqrt((2 + 1 / rate) / n)


@OWN_BACKENDS
def test_pairs_drawn_without_replacement_have_their_probabilities(backend):
    weights, n = np.array([0.5, 0.3, 0.2]), 30_000
    picks = opgold.evaluate("multinomial", np.tile(weights, (n, 1)), 2, seed=1, backend=backend)
    pairs = [(i, j) for i in range(3) for j in range(3) if i != j]
    expected = [n * weights[i] * weights[j] / (1 - weights[i]) for i, j in pairs]
    assert stats.chisquare([(picks == pair).all(1).sum() for pair in pairs], expected).pvalue > 1e-4


@pytest.mark.parametrize("size", [10, 100, 1000])
def test_false_alarms_stay_under_a_rate_that_can_be_measured(size, monkeypatch):
    monkeypatch.setattr(uniformity, "_EACH_TEST", 0.05)
    alarms = 0
    for levels in np.random.default_rng(size).random((300, size)):
        try:
            uniformity.require_uniform(levels, 0)
        except InvalidAnswerError:
            alarms += 1
    assert alarms <= 2 * 0.05 * 300


def test_counts_must_be_rounded_to_the_nearest_in_16_bits():
    rates = np.full(40_000, 40_000, "f2")
    counts = np.random.default_rng(0).poisson(rates.astype(float))
    opgold.assert_conforms("poisson", counts.astype("f2"), rates)
    with pytest.raises(opgold.ConformanceError, match="do not follow the distribution"):
        opgold.assert_conforms("poisson", (counts // 32 * 32).astype("f2"), rates)


def test_without_a_deviation_a_normal_draw_is_its_mean():
    x, mean = np.zeros(4, "f2"), np.float16(0.7)
    opgold.assert_conforms("normal_", x + mean, x, mean=0.7, stddev=0)
    with pytest.raises(opgold.ConformanceError, match="deviations"):
        opgold.assert_conforms("normal_", np.nextafter(x + mean, x), x, mean=0.7, stddev=0)
