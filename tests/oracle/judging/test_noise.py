"""The noise test on a user's own data, at model sizes. PyTorch and plain loops are the right kernels."""

import re
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch
from resolutions import CALLS, DTYPES, expectation_of
from torch.nn import functional
from verdicts.problems import BLOCK, block_of

import opgold
from opgold import ConformanceError, UnjudgedError


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def refusal(expectation, got):
    with pytest.raises(ConformanceError) as caught:
        expectation.assert_conforms(got)
    assert not isinstance(caught.value, UnjudgedError)
    return str(caught.value)


def in_tf32(x):
    return ((x.view(torch.int32) + 0x1000) & ~0x1FFF).view(torch.float32)


def product(depth, dtype=torch.float32):
    a, b = torch.randn(32, depth, dtype=dtype), torch.randn(depth, 32, dtype=dtype)
    return opgold.expect("matmul", a, b), a, b


def test_tf32_fails_and_its_key_is_suggested(tmp_path):
    expectation, a, b = product(4096)
    expectation.assert_conforms(a @ b)
    got = in_tf32(a) @ in_tf32(b)
    assert ((expectation.lo <= got.numpy()) & (got.numpy() <= expectation.hi)).all()
    assert re.search("times the expected noise.*lost precision.*`tf32: true`", refusal(expectation, got), re.S)
    for line in ("tf32: true", "noise: false"):
        (profile := tmp_path / f"{line[:4]}.yaml").write_text(line)
        expectation.assert_conforms(got, profile=profile)


def test_small_faults_of_a_long_product_are_named():
    expectation, a, b = product(16384)
    expectation.assert_conforms(right := a @ b)
    assert "looks like a scale of 1 + 0.001" in refusal(expectation, right * 1.001)
    assert "looks like a bias of -0.2" in refusal(expectation, right - 0.2)
    assert "imprecise" in refusal(expectation, a[:, 1:] @ b[1:])
    right[3, 5] += 1
    assert re.search(r"at \[3, 5\].*looks like a few elements, 1 of 1,024", refusal(expectation, right))


@pytest.mark.parametrize(("dtype", "error"), [(torch.float64, 2e-12), (torch.complex64, 1e-3)])
def test_other_types_have_noise_too(dtype, error):
    expectation, a, b = product(4096, dtype)
    expectation.assert_conforms(a @ b)
    assert "imprecise" in refusal(expectation, a @ b * (1 + error))


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_squares_that_leave_the_range_of_float64_raise_no_alarm(scale):
    a, b = scale * torch.randn(8, 512).double(), torch.randn(512, 8).double()
    assert opgold.assert_conforms("matmul", (a.flip(1) @ b.flip(0)), a, b).resolution < 1e-9


def test_attention_over_many_keys():
    query, key, value = torch.randn(1, 1, 8, 64), torch.randn(1, 1, 32768, 64), torch.randn(1, 1, 32768, 64)
    expectation = opgold.expect("scaled_dot_product_attention", query, key, value)
    expectation.assert_conforms(right := functional.scaled_dot_product_attention(query, key, value))
    assert "a scale of 1 + 0.01" in refusal(expectation, right * 1.01)


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 0.001), (torch.bfloat16, 0.02)])
def test_a_transformer_block_is_judged(dtype, error):
    weights = [torch.randn(*shape) / shape[0] ** 0.5 for shape in [*[(256, 256)] * 4, (256, 1024), (1024, 256)]]
    inputs = [x.to(dtype) for x in (torch.randn(32, 256), 1 + torch.randn(256) / 10, torch.randn(256) / 10, *weights)]
    in_pytorch = block_of(
        lambda x, gain, bias: functional.layer_norm(x, gain.shape, gain, bias),
        functional.scaled_dot_product_attention,
        lambda x, up, down: functional.gelu(x @ up) @ down,
    )
    expectation = opgold.expect(BLOCK, *inputs)
    expectation.assert_conforms(right := in_pytorch(*inputs))
    assert "looks like a scale" in refusal(expectation, (right.float() * (1 + error)).to(dtype))
    right[2, 2] = torch.nan
    assert "got nan" in refusal(expectation, right)


@pytest.mark.parametrize("seed", range(4))
def test_a_wrong_mean_of_a_million_fails(seed):
    x = torch.randn(10**6, generator=torch.manual_seed(seed))
    expectation = opgold.expect("mean", x)
    expectation.assert_conforms(np.cumsum(x.numpy())[-1] / np.float32(10**6))
    refusal(expectation, torch.tensor(0.04))


def test_zeroed_sums_of_long_rows_fail():
    x = torch.randn(12, 131072)
    expectation = opgold.expect("sum", x, dim=1)
    expectation.assert_conforms(got := x.sum(1))
    got[8:] = 0
    refusal(expectation, got)


def test_a_weight_gradient_without_its_last_rows_fails():
    x, incoming = torch.randn(2, 16384, 32, dtype=torch.bfloat16)
    expectation = opgold.expect(lambda dy, x: (dy * x.rms_norm(eps=1e-6)).sum(0), incoming, x)
    terms = incoming * functional.rms_norm(x, [32], eps=1e-6)
    expectation.assert_conforms(terms.sum(0))
    refusal(expectation, terms[:-124].sum(0))


def test_a_transform_is_judged_by_its_noise():
    x = torch.randn(4, 4096)
    expectation = opgold.expect("rfft", x)
    expectation.assert_conforms(right := torch.fft.rfft(x))
    assert "imprecise" in refusal(expectation, right * 1.001)


def test_a_contraction_may_take_any_order():
    a, b, c = torch.randn(16, 256), torch.randn(256, 256), torch.randn(256, 16)
    expectation = opgold.expect("einsum", "ij,jk,kl->il", [a, b, c])
    for right in (a @ b @ c, a @ (b @ c), np.einsum("ij,jk,kl->il", a.numpy(), b.numpy(), c.numpy())):
        expectation.assert_conforms(right)
    refusal(expectation, a @ b @ c * 1.05)


@pytest.mark.parametrize("rounds_products", [True, False])
def test_a_state_that_stalls_in_16_bits_is_not_imprecise(rounds_products):
    def decaying(x, decay, step=lambda decay, state, term: decay * state + term):
        state = x
        for _ in range(200):
            state = step(decay, state, x)
        return state

    def fused_step(decay, state, term):
        return (decay.float() * state.float() + term.float()).half()

    x, decay = torch.rand(256).half(), torch.full((256,), 0.99).half()
    got = decaying(x, decay) if rounds_products else decaying(x, decay, fused_step)
    opgold.assert_conforms(lambda x, decay: decaying(x, decay), got, x, decay)


def test_the_same_call_has_the_same_noise_whatever_ran_before():
    expectation, a, b = product(512)
    first = expectation.assert_conforms(a @ b)
    opgold.assert_conforms("sum", a.sum(), a)
    assert opgold.assert_conforms("matmul", a @ b, a, b) == first


@pytest.mark.parametrize("title", CALLS)
def test_the_resolution_is_what_is_caught_and_what_the_manual_says(title, monkeypatch):
    monkeypatch.setattr("opgold.oracle.judging.judge.Judgement.has_wrong_values", False)  # Suggestions take long.
    manual = (Path(__file__).parents[3] / "docs" / "judging.md").read_text(encoding="utf-8")
    row = next(line for line in manual.splitlines() if line.startswith(f"| {title} |"))
    for dtype, stated in zip(DTYPES, row.split("|")[2:-1], strict=True):
        expectation = expectation_of(title, dtype)
        value = expectation.value.astype(np.float64)
        resolution = expectation.assert_conforms(expectation.value).resolution
        assert resolution == pytest.approx(float(stated), rel=0.5)
        expectation.assert_conforms((value * (1 + resolution / 4)).astype(dtype))
        refusal(expectation, (value * (1 + 3 * resolution)).astype(dtype))


def test_a_huge_bin_does_not_hide_the_noise_of_the_others():
    x, terms = torch.randn(1, 256), torch.randn(256).expand(128, 256).clone()
    terms[:, 0] = 1e25
    one_by_one = x.clone()
    for row in terms:
        one_by_one += row
    opgold.assert_conforms("index_add", one_by_one, x, 0, torch.zeros(128, dtype=torch.int64), terms)


@pytest.mark.parametrize("seed", range(12))
def test_plain_loops_pass_on_smooth_data(seed):
    rng = np.random.default_rng(seed)
    ramps = np.linspace(-1, rng.uniform(1, 2, 32), 4096).T
    alike = rng.uniform(0.3, 1, (32, 1)) * (1 + np.sort(rng.standard_normal((32, 4096))) / 1000)
    rows = np.concatenate([ramps, alike]).astype(np.float32)
    mean, squares = np.zeros((2, len(rows)), np.float32)
    for count, column in enumerate(rows.T, 1):  # Welford's method.
        step = column - mean
        mean += step / np.float32(count)
        squares += step * (column - mean)
    opgold.assert_conforms("var", squares / np.float32(4095), rows, dim=1)
    opgold.assert_conforms("sum", rows.cumsum(1)[:, -1], rows, dim=1)
    opgold.assert_conforms("mean", (rows[:, 1:] / np.float32(4095)).cumsum(1)[:, -1], rows[:, 1:], dim=1)


@pytest.mark.parametrize("name", ["float6_e2m3fn", "float4_e2m1fn"])
def test_saturating_is_no_imprecision(name):
    """The NaN may become anything, so the result differs from the reference's, and is measured."""
    x, narrow = np.float32([448, -448, 224, 100, 0.3, np.nan]), getattr(ml_dtypes, name)
    largest = float(ml_dtypes.finfo(narrow).max)
    got = np.nan_to_num(x, nan=largest).clip(-largest, largest).astype(narrow)
    with pytest.raises(UnjudgedError, match="1 of 6"):
        opgold.assert_conforms("cast_like", got, x, got.copy())


def test_an_angle_that_has_lost_its_digits_may_give_any_cosine():
    x = (torch.randn(4096) * 2.0**57).bfloat16().requires_grad_()
    torch.sinc(x.float()).sum().backward()
    opgold.assert_conforms("sinc_backward", x.grad, torch.ones_like(x), x.detach())


def test_many_kinks_may_all_fall_one_way():
    """Every product underflows, so relu passes no gradient. The true one gathers all the positive inputs."""
    x, weight = torch.randn(4096, 1) * 1e-23, torch.full((1, 1), 1e-37, requires_grad=True)
    functional.relu(functional.linear(x.requires_grad_(), weight)).sum().backward()
    assert weight.grad == 0
    arguments = torch.ones(4096, 1), x.detach(), weight.detach().T
    opgold.assert_conforms("matmul_backward", (x.grad, weight.grad), *arguments, activation="relu")
