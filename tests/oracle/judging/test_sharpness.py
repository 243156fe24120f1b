"""No silent pass: which results are unjudged, and what a pass reports."""

import tracemalloc

import numpy as np
import pytest
import torch
from torch.nn import functional

import opgold
from opgold import UnjudgedError
from opgold.oracle.judging.expectation import expected
from opgold.oracle.judging.profiles import BUILT_IN
from opgold.oracle.judging.sharpness import best_verdict
from opgold.spec.binding import bind


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_one_ordinary_row_does_not_vouch_for_the_others():
    x = torch.randn(200, 1024)
    x[1:] += 1e5
    got = functional.layer_norm(x, [1024])
    got[1:] = 0
    with pytest.raises(UnjudgedError, match=r"at \[1, 0\] +203,776 of 204,800 elements could be anything[^$]*centre"):
        opgold.assert_conforms("layer_norm", got, x)


def test_one_row_that_may_overflow_is_enough():
    x = torch.randn(100, 256)
    x[57] *= 1e20
    got = functional.rms_norm(x, [256], eps=1e-6)
    got[57] = torch.nan
    with pytest.raises(UnjudgedError, match=r"at \[57, 0\] +256 of 25,600 .* overflow"):
        opgold.assert_conforms("rms_norm", got, x, eps=1e-6)


def test_a_wide_interval_around_a_small_value_is_no_pass(tmp_path):
    (profile := tmp_path / "intervals.yaml").write_text("noise: false")
    x = torch.randn(10**6)
    with pytest.raises(UnjudgedError):
        opgold.assert_conforms("mean", torch.tensor(0.04), x - x.mean(), profile=profile)


@pytest.mark.parametrize(("huge_rows", "status"), [(4, "pass"), (6, "unjudged")])
def test_drawn_data_needs_most_of_its_elements_judged(huge_rows, status):
    x = torch.randn(10, 16).numpy()
    x[:huge_rows] *= 1e20
    call = bind("rms_norm", {"x": x})
    verdict = best_verdict(call, expected(call, BUILT_IN["standard"]))
    assert (verdict.status, verdict.accuracy.judged) == (status, 160 - 16 * huge_rows)


def _centred():
    x = torch.randn(8, 1024) + 1
    return x - x.mean(1, keepdim=True)


@pytest.mark.parametrize(
    ("op", "kernel", "make"),
    [
        ("exp", torch.exp, lambda: torch.tensor([torch.nan, torch.inf, -torch.inf, 100, -200, 1])),
        ("exp", torch.exp, lambda: torch.zeros(0, 4)),
        ("gelu", functional.gelu, lambda: -6 - torch.rand(64)),
        ("sum", torch.sum, lambda: torch.zeros(100)),
        ("sum", torch.sum, lambda: torch.tensor([1, -1, 1e-8])),
        ("sum", torch.sum, _centred),
        ("layer_norm", lambda x: functional.layer_norm(x, [1024]), lambda: torch.ones(2, 1024)),
        ("var", torch.var, lambda: torch.full((4096,), 0.3)),
        ("rfft", torch.fft.rfft, lambda: torch.tensor([[1, torch.nan, 2, 3], [1, 2, 3, 5]])),
        ("softmax", lambda x: x.softmax(-1), lambda: torch.tensor([[-torch.inf, -torch.inf], [0, -torch.inf]])),
    ],
)
def test_special_values_zeros_and_cancellations_are_judged(op, kernel, make):
    x = make()
    assert 0 <= opgold.assert_conforms(op, kernel(x), x).resolution <= 0.25


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("is_causal", [False, True])
def test_attention_under_a_padding_mask_is_judged(dtype, is_causal):
    def fused(query, key, value, mask):
        return (query @ key.transpose(-1, -2) * 0.125 + mask).softmax(-1) @ value

    padding = (torch.arange(32) < 5) | (torch.ones(32, 32, dtype=torch.bool).triu(1) & is_causal)
    inputs = *torch.randn(3, 1, 2, 32, 64).to(dtype), torch.where(padding, torch.finfo(dtype).min, 0).to(dtype)
    for op, kernel in (("scaled_dot_product_attention", functional.scaled_dot_product_attention), (fused, fused)):
        got = kernel(*inputs)
        assert opgold.assert_conforms(op, got, *inputs).resolution < 0.01
        got[..., 20, :] = 0
        with pytest.raises(opgold.ConformanceError, match="FAIL"):
            opgold.assert_conforms(op, got, *inputs)


def test_padding_excuses_only_a_row_that_has_nothing_else():
    x = torch.randn(4, 64)
    x[:, 50:] = torch.finfo().min
    for op, shape in (("layer_norm", (4, 64)), (lambda x: (x.softmax(-1) * x.log_softmax(-1)).sum(-1), (4,))):
        with pytest.raises(opgold.ConformanceError):
            opgold.assert_conforms(op, torch.full(shape, 7.0), x)


def test_subnormal_results_do_not_flatter_the_resolution():
    x, weight = torch.randn(8, 64).half(), (torch.randn(64, 64) / 8).half()
    expectation = opgold.expect(lambda x, weight: (x @ weight * 10).softmax(-1), x, weight)
    resolution = expectation.assert_conforms(expectation.value).resolution
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        expectation.assert_conforms((expectation.value.astype(float) * (1 + 3 * resolution)).astype(np.float16))


def test_a_near_tie_of_computed_logits_is_unjudged_and_no_failure():
    def greedy(x, weight):
        return (x @ weight).argmax(-1)

    x, weight = torch.randn(256, 256).bfloat16(), torch.randn(256, 64).bfloat16()
    with pytest.raises(UnjudgedError, match=r"\d+ of 256 elements"):
        opgold.assert_conforms(greedy, greedy(x, weight), x, weight)
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        opgold.assert_conforms(greedy, (x @ weight).argmin(-1), x, weight)


@pytest.mark.parametrize("mask", [lambda y: y > 0, lambda y: (y > 0).cast("f32")])
def test_a_close_comparison_leaves_the_other_elements_judged(mask):
    x, weight = torch.randn(64, 1024), torch.randn(1024, 256)
    expectation = opgold.expect(lambda x, weight: x @ weight * mask(x @ weight), x, weight)
    assert expectation.assert_conforms((x @ weight).relu()).resolution < 1e-4


def test_scattered_sums_in_16_bits_are_judged():
    x, source, rows = torch.zeros(4, 32).bfloat16(), torch.randn(512, 32).bfloat16(), torch.arange(512) % 4
    one_by_one = x.clone()
    for row, term in zip(rows, source, strict=True):
        one_by_one[row] += term
    opgold.assert_conforms("index_add", one_by_one, x, 0, rows, source)


def test_max_ulp_counts_from_the_correctly_rounded_result():
    x = np.float32([0.5, 1.5, 2.5])
    got = np.exp(x.astype(np.float64)).astype(np.float32)
    assert opgold.assert_conforms("exp", got, x).max_ulp == 0
    got.view(np.int32)[1] += 2
    assert opgold.assert_conforms("exp", got, x).max_ulp == 2


def test_an_exact_result_has_a_resolution_of_zero():
    x = torch.randn(8, 8)
    assert opgold.assert_conforms("argmax", x.argmax(), x) == opgold.Conformance(0, 0)


def test_a_factorization_has_the_resolution_of_its_residual():
    x = torch.randn(24, 24)
    factors = tuple(torch.linalg.qr(x))
    resolution = opgold.assert_conforms("exec.Qr", factors, x).resolution
    opgold.assert_conforms("exec.Qr", tuple(y * (1 + resolution / 4) for y in factors), x)
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        opgold.assert_conforms("exec.Qr", tuple(y * (1 + 3 * resolution) for y in factors), x)


def test_attention_with_one_large_noisy_score_is_judged():
    def attention(query, key, value):
        return (query @ key.transpose(0, 1)).softmax(-1) @ value

    query, key, value = (1 + torch.randn(8, 64) / 8).bfloat16(), *torch.randn(2, 128, 64).bfloat16()
    key[0] = 3
    assert opgold.assert_conforms(attention, attention(query, key, value), query, key, value).resolution < 0.02


def test_a_pass_keeps_no_slab_of_a_fused_function():
    def peak(rows):
        gate, up = torch.randn(2, rows, 1024)
        got = functional.silu(gate) * up
        tracemalloc.start()
        opgold.assert_conforms(lambda gate, up: gate.silu() * up, got, gate, up)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    few = peak(512)  # It also loads what the first call needs.
    assert peak(4096) < 2 * few
