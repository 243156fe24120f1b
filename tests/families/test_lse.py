"""The lse of the attention ops."""

import ml_dtypes
import numpy as np
import pytest
import torch
from seeded import normal

import opgold


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16], ids=str)
def test_it_is_that_of_pytorchs_flash_attention(dtype):
    q, k, v = (torch.from_numpy(x).to(dtype) for x in normal(0, (2, 3, 70, 16), (2, 3, 600, 16), (2, 3, 600, 16)))
    mask = torch.zeros(70, 600, dtype=dtype)
    mask[5], mask[9, :550] = -torch.inf, -torch.inf
    y, lse = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(q, k, v, attn_mask=mask)
    expectation = opgold.expect("scaled_dot_product_attention", q, k, v, mask, return_lse=True, empty_lse="zero")
    expectation.assert_conforms((y, lse))
    with pytest.raises(opgold.ConformanceError, match="lse"):
        expectation.assert_conforms((y, lse * 1.002))


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_heads_that_share_an_axis_with_the_width_get_that_axis(backend):
    x, key, value = normal(0, (2, 5, 4, 8), (2, 5, 2, 8), (2, 5, 2, 8))
    flat = [each.reshape(2, 5, -1) for each in (x, key, value)]
    *_, lse = opgold.evaluate("group_query_attention", *flat, num_heads=4, return_lse=True, backend=backend)
    scores = np.einsum("bihd,bjhd->bihj", x, key.repeat(2, 2), dtype="f8") / 8**0.5
    np.testing.assert_allclose(lse, np.log((np.exp(scores) * np.tri(5)[:, None]).sum(-1)), atol=1e-5)


def test_it_is_judged_where_the_scores_are_too_large_to_exponentiate():
    x, key, value = normal(0, (3, 64), (9, 64), (9, 4))
    x, key[4] = x + 256, 512
    expectation = opgold.expect("attention", x, key, value, return_lse=True)
    assert ((expectation.hi[1] - expectation.lo[1]) / expectation.value[1]).max() < 1e-4


@pytest.mark.parametrize("infinity", [np.inf, -np.inf])
def test_a_score_that_may_be_anything_is_not_taken_for_no_key(infinity):
    """The scaled query may be 0 or not, and its other product overflows. The true score has the infinity's sign."""
    x, key = np.float32([[1e-45, 3e38]]), np.float32([[infinity, -3]])
    expectation = opgold.expect("attention", x, key, np.ones_like(x), return_lse=True)
    assert expectation.lo[1] == -np.inf and expectation.hi[1] == np.inf


def test_a_query_whose_keys_are_all_padding_does_not_stop_the_rest_from_being_judged():
    x, key, value = normal(0, (4, 8), (6, 8), (6, 8), dtype=ml_dtypes.bfloat16)
    mask = np.zeros((4, 6), x.dtype)
    mask[1], mask[2, 3:] = ml_dtypes.finfo(x.dtype).min, ml_dtypes.finfo(x.dtype).min
    y, lse = opgold.evaluate("attention", x, key, value, mask, return_lse=True, backend="cpu")
    expectation = opgold.expect("attention", x, key, value, mask, return_lse=True)
    expectation.assert_conforms((y, lse))
    with pytest.raises(opgold.ConformanceError):
        expectation.assert_conforms((y, lse + np.float32([0, 0, 0.1, 0])))


def test_a_kernel_that_takes_any_keyword_is_asked_for_the_lse_only_if_it_names_it():
    x, seen = np.ones((1, 1, 2, 2), np.float32), []

    def attention(x, _key, _value, **attributes):
        seen.extend(attributes)
        return x

    opgold.evaluate("attention", x, x, x, backend={"attention": attention})
    assert "is_causal" in seen
    assert not any("lse" in name for name in seen)
    with pytest.raises(NotImplementedError, match="return_lse"):
        opgold.evaluate("attention", x, x, x, return_lse=True, backend={"attention": attention})
