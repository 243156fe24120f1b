"""The plain-PyTorch references with which FlashInfer defines its kernels."""

import sys
from importlib import import_module
from importlib.util import find_spec, module_from_spec

import numpy as np
import pytest
import torch
from seeded import normal

import opgold

LENGTHS, QUERIES, SIZE = [48, 0, 16, 32], [5, 0, 16, 1], 16
TABLE = torch.tensor([[7, 2, 5], [-1, -1, -1], [2, -1, -1], [0, 4, -1]])
PAGES, PAGE_OFFSETS = TABLE[TABLE >= 0], torch.tensor([0, 3, 3, 4, 6])
QUERY_OFFSETS = torch.tensor(np.cumsum([0, *QUERIES]))


def reference(module, name):
    """The package's own `__init__` needs a GPU, so it is not run."""
    if "flashinfer" not in sys.modules:
        sys.modules["flashinfer"] = module_from_spec(find_spec("flashinfer"))
    return getattr(import_module(f"flashinfer.trace.templates.{module}"), f"_{name}_reference")


def tensors(*shapes, dtype=torch.bfloat16):
    return [torch.from_numpy(x).to(dtype) for x in normal(0, *shapes)]


def assert_conforms(op, got, *arguments, **settings):
    assert opgold.assert_conforms(op, got, *arguments, **settings).resolution < 0.02


def test_decode():
    x, *pools = tensors((4, 6, 32), (8, SIZE, 2, 32), (8, SIZE, 2, 32))
    got = reference("attention", "gqa_paged_decode")(x, *pools, PAGE_OFFSETS, PAGES, 0.2)
    assert_conforms("paged_attention", got, x, *pools, TABLE, torch.tensor(LENGTHS), sm_scale=0.2, lse_base="two")


def test_prefill():
    x, *pools = tensors((22, 6, 32), (8, SIZE, 2, 32), (8, SIZE, 2, 32))
    got = reference("attention", "gqa_paged_prefill")(x, *pools, QUERY_OFFSETS, PAGE_OFFSETS, PAGES, 0.2)
    assert_conforms(
        "paged_attention", got, x, *pools, TABLE, torch.tensor(LENGTHS), QUERY_OFFSETS, sm_scale=0.2, lse_base="two"
    )


def test_partly_filled_pages_with_a_window_and_an_fp8_cache():
    (x,), (pool,) = tensors((22, 6, 32)), tensors((8, 2, SIZE, 2, 32), dtype=torch.float8_e4m3fn)
    lengths, settings = torch.tensor([41, 0, 16, 17]), {"kv_layout": "NHD", "window_left": 9, "bmm2_scale": 3}
    attend = reference("attention", "trtllm_paged_attention")
    got = attend(x, pool.float(), TABLE, lengths, True, cum_seq_lens_q=QUERY_OFFSETS, bmm1_scale=0.1, **settings)
    ours = {"q_scale": 0.2, "k_scale": 0.5, "v_scale": 3, "sliding_window": 9, "window_counts_query": False}
    assert_conforms("paged_attention", got, x, *pool.unbind(1), TABLE, lengths, QUERY_OFFSETS, return_lse=False, **ours)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float8_e4m3fn], ids=str)
def test_mla_decode(dtype):
    given = *tensors((4, 3, 64), (4, 3, 8)), *tensors((8, SIZE, 64), (8, SIZE, 8), dtype=dtype)
    scales = {"ckv_scale": 0.5, "kpe_scale": 1.5} if dtype.itemsize == 1 else {}
    got = reference("attention", "mla_paged_decode")(*given, PAGE_OFFSETS, PAGES, 0.1, **scales)
    assert_conforms(
        "paged_mla_attention", got, *given, TABLE, torch.tensor(LENGTHS), scale=0.1, lse_base="two", **scales
    )


def test_mla_prefill():
    given = tensors((22, 3, 64), (22, 3, 8), (8, SIZE, 64), (8, SIZE, 8))
    got = reference("attention", "mla_paged_prefill")(*given, QUERY_OFFSETS, PAGE_OFFSETS, PAGES, 0.1)
    assert_conforms(
        "paged_mla_attention", got, *given, TABLE, torch.tensor(LENGTHS), QUERY_OFFSETS, scale=0.1, lse_base="two"
    )


def test_sparse_mla():
    given = tensors((3, 3, 64), (3, 3, 8), (8, SIZE, 64), (8, SIZE, 8))
    indices = torch.tensor([[127, 0, -1, 31, 31], [-1] * 5, [5, 77, 16, 15, -1]])
    got = reference("attention", "dsa_paged")(*given, indices, 0.1)
    assert_conforms("sparse_mla_attention", got, *given, indices, scale=0.1, lse_base="two")


def test_appending():
    key, value, *pools = tensors((3, 2, 4), (3, 2, 4), (8, SIZE, 2, 4), (8, SIZE, 2, 4))
    sequences, positions = torch.tensor([0, 0, 3]), torch.tensor([15, 16, 31])
    expectation = opgold.expect(
        "write_paged_cache", key, value, *pools, torch.tensor([7 * 16 + 15, 2 * 16, 4 * 16 + 15])
    )
    reference("page", "append_paged_kv_cache")(
        key, value, sequences, positions, tuple(pools), PAGES, PAGE_OFFSETS, None
    )
    expectation.assert_conforms(tuple(pools))


def test_merging():
    x, lse = tensors((5, 7, 3, 16), (5, 7, 3), dtype=torch.float32)
    two = x[:, 0], 30 * lse[:, 0], x[:, 1], 30 * lse[:, 1]
    assert_conforms("merge_attention_states", reference("cascade", "merge_state")(*two), *two, lse_base="two")
    assert_conforms("reduce_attention_states", reference("cascade", "merge_states")(x, lse), x, lse, 1, "two")


def test_filters():
    (logits,) = tensors((6, 3000), dtype=torch.float32)
    probs, top_p = (3 * logits).softmax(1), torch.linspace(0.1, 1, 6)
    assert_conforms("filter_logits", reference("sampling", "top_k_mask_logits")(logits, 50), logits, top_k=50)
    assert_conforms("filter_probs", reference("sampling", "top_k_renorm_probs")(probs, 50), probs, top_k=50)
    assert_conforms("filter_probs", reference("sampling", "top_p_renorm_probs")(probs, top_p), probs, top_p=top_p)


def test_sampling():
    torch.manual_seed(0)
    probs, top_k, top_p = (
        tensors((4000, 20), dtype=torch.float32)[0].softmax(1),
        torch.full((4000,), 8),
        torch.full((4000,), 0.6),
    )
    got = reference("sampling", "top_k_top_p_sampling")(probs, top_k, top_p).long()
    opgold.assert_conforms("sample_probs", got, probs, top_k, top_p)
    with pytest.raises(opgold.ConformanceError, match="do not follow the distribution"):
        opgold.assert_conforms("sample_probs", got, probs, top_k, top_p, filter_order="joint")
