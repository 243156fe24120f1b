"""Pages give what dense keys do, merged parts give the whole, and serving sizes are judged in slabs."""

import tracemalloc
from itertools import islice

import ml_dtypes
import numpy as np
import pytest
import torch
from seeded import assert_matches, normal

import opgold
from opgold.oracle.judging.slabs import slabs
from opgold.reference.run import intervals
from opgold.spec.binding import bind, by_name
from small_cases import STANDARD

BF16, FP8 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn
LENGTHS, QUERIES = [300, 1, 37], [5, 1, 20]
backends = pytest.mark.parametrize("backend", ["reference", "cpu"])


def in_pages(lengths, size, *tensors):
    """A table of shuffled pages, and a pool for each packed tensor, with NaN in every other slot."""
    columns = -(-max(lengths) // size)
    table = np.random.default_rng(size).permutation(len(lengths) * columns).reshape(-1, columns)
    pools = [np.full((table.size, size, *x.shape[1:]), np.nan, x.dtype) for x in tensors]
    sequence, position = np.repeat(np.arange(len(lengths)), lengths), np.concatenate(list(map(np.arange, lengths)))
    for pool, x in zip(pools, tensors, strict=True):
        pool[table[sequence, position // size], position % size] = x
    return *pools, table, np.array(lengths)


def offsets(lengths):
    return np.cumsum([0, *lengths])


@backends
@pytest.mark.parametrize("size", [1, 3, 16, 256])
def test_paged_equals_dense(size, backend):
    x, key, value, sink = normal(0, (sum(QUERIES), 4, 8), (sum(LENGTHS), 2, 8), (sum(LENGTHS), 2, 6), (4,))
    settings = {"softcap": 3, "sliding_window": 100, "head_sink": sink, "is_causal": True, "return_lse": True}
    paged = in_pages(LENGTHS, size, key, value)
    got = opgold.evaluate("paged_attention", x, *paged, offsets(QUERIES), backend=backend, **settings)
    assert_matches("attention_varlen", got, x, key, value, offsets(QUERIES), offsets(LENGTHS), **settings)


@backends
def test_an_fp8_cache_equals_its_dequantized_keys(backend):
    x, key, value = normal(1, (3, 4, 8), (sum(LENGTHS), 2, 8), (sum(LENGTHS), 2, 8))
    key, value, scale = key.astype(FP8), value.astype(FP8), np.float32([0.5, 2])
    got = opgold.evaluate(
        "paged_attention", x, *in_pages(LENGTHS, 16, key, value), k_scale=scale, v_scale=4, backend=backend
    )
    dense = key.astype("f4") * scale[:, None], value.astype("f4") * 4
    assert_matches("attention_varlen", got, x, *dense, np.arange(4), offsets(LENGTHS), return_lse=True)


@backends
def test_paged_mla_equals_dense_mla(backend):
    x, q_pe, ckv, kpe = normal(2, (47, 3, 8), (47, 3, 4), (47, 8), (47, 4))
    got = opgold.evaluate(
        "paged_mla_attention", x, q_pe, *in_pages([7, 40], 16, ckv, kpe), offsets([7, 40]), backend=backend
    )
    assert_matches("mla_attention", got, x, q_pe, ckv, kpe, cu_seqlens_q=offsets([7, 40]), return_lse=True)


@backends
def test_chosen_slots_equal_a_mask_in_pytorch(backend):
    x, key, value = normal(3, (5, 2, 8), (12, 4, 2, 8), (12, 4, 2, 8))
    indices = np.random.default_rng(0).permuted(np.tile(np.arange(-1, 48), (5, 1)), axis=1)[:, :30]
    mask = np.where((indices[..., None] == np.arange(48)).any(1), 0, -np.inf).astype("f4")
    dense = (torch.from_numpy(each.reshape(1, -1, 2, 8)).transpose(1, 2) for each in (x, key, value))
    y, lse = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(*dense, attn_mask=torch.from_numpy(mask))
    opgold.assert_conforms("sparse_attention", (y[0].transpose(0, 1), lse[0].T), x, key, value, indices)
    ours = opgold.evaluate("sparse_attention", x, key, value, indices, backend=backend)
    np.testing.assert_allclose(ours[0], y[0].transpose(0, 1), atol=1e-5)


@backends
@pytest.mark.parametrize("conventions", [{}, {"lse_base": "two", "empty_lse": "pos_inf"}])
def test_merged_parts_equal_the_whole(conventions, backend):
    x, key, value = normal(4, (2, 5, 8), (2, 40, 8), (2, 40, 8))
    settings = {"backend": backend, **conventions}

    def part(start, stop):
        return opgold.evaluate("attention", x, key[:, start:stop], value[:, start:stop], return_lse=True, **settings)

    halves = opgold.evaluate("merge_attention_states", *part(0, 13), *part(13, 40), **settings)
    states = map(np.stack, zip(part(0, 1), part(1, 1), part(1, 30), part(30, 40), strict=True))
    for got in (halves, opgold.evaluate("reduce_attention_states", *states, **settings)):
        assert_matches("attention", got, x, key, value, return_lse=True, **conventions)


@backends
def test_what_is_written_is_what_attention_reads(backend):
    key, value = normal(5, (sum(LENGTHS), 2, 8), (sum(LENGTHS), 2, 8))
    *wanted, table, _ = in_pages(LENGTHS, 16, key, value)
    slots = np.concatenate(
        [(row[:, None] * 16 + np.arange(16)).ravel()[:n] for row, n in zip(table, LENGTHS, strict=True)]
    )
    pools = [np.full_like(each, np.nan) for each in wanted]
    opgold.evaluate("write_paged_cache", key, value, *pools, slots, backend=backend)
    np.testing.assert_array_equal(pools, wanted)


@backends
@pytest.mark.parametrize("last", [8, -2, 0])
def test_a_bad_slot_is_refused_before_anything_is_written(last, backend):
    pools, rows = np.zeros((2, 2, 4, 3), "f4"), np.ones((3, 3), "f4")
    with pytest.raises(opgold.DataError, match="slot_mapping must"):
        opgold.evaluate("write_paged_cache", rows, rows, *pools, np.array([0, 5, last]), backend=backend)
    assert not pools.any()


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"block_table": [[0, 1], [-1, 9]]}, r"block_table must name pages in \[0, 3\), but has -1 at \[1, 0\]"),
        ({"seq_lens": [-1, 2]}, r"seq_lens must be in \[0, 8\]"),
        ({"seq_lens": [5]}, r"seq_lens must have shape \[2\]"),
        ({"cu_seqlens_q": [0, 2, 1]}, "cu_seqlens_q must not decrease"),
        ({"cu_seqlens_q": [0, 1, 3]}, "cu_seqlens_q must end at the number of tokens"),
    ],
)
def test_a_bad_table_or_offset_is_refused(changed, message):
    given = {"block_table": [[0, 1], [2, 9]], "seq_lens": [5, 2]} | changed
    with pytest.raises(opgold.OpError, match=message):
        opgold.evaluate(
            "paged_attention", *normal(0, (2, 1, 2), *[(3, 4, 1, 2)] * 2), **{k: np.array(v) for k, v in given.items()}
        )


def test_a_fused_function_may_compute_the_queries_and_the_pages():
    x, key, value = normal(6, (3, 2, 8), (sum(LENGTHS), 1, 8), (sum(LENGTHS), 1, 8))
    keys, values, table, lengths = in_pages(LENGTHS, 16, key, value)
    got = opgold.evaluate("paged_attention", x * 2, keys / 2, values, table, lengths, backend="cpu")
    fused = lambda x, k, v, table, n: (x * 2).paged_attention(k / 2, v, table, n)  # noqa: E731
    assert opgold.assert_conforms(fused, got, x, keys, values, table, lengths).resolution < 1e-4


@pytest.mark.parametrize("tokens", [64, 8192])
def test_memory_does_not_follow_the_pool_or_the_batch(tokens):
    """The pool would take 64 GB as float64."""
    x, pool = (np.broadcast_to(np.ones((), BF16), shape) for shape in ((tokens, 32, 128), (1 << 18, 16, 8, 128)))
    table, prefill = np.arange(64 * 4096).reshape(64, -1), [np.arange(65) * 128] * (tokens > 64)
    call = bind("paged_attention", by_name("paged_attention", [x, pool, pool, table, np.full(64, 2048), *prefill], {}))
    tracemalloc.start()
    try:
        part, _ = next(islice(slabs(call), 3, None))
        intervals(part, STANDARD.of(call.op))
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()


def test_one_lost_page_of_a_long_sequence_is_caught():
    x, key, value = normal(7, (1, 4, 64), (8192, 1, 64), (8192, 1, 64), dtype=BF16)
    *pools, table, lengths = in_pages([8192], 16, key, value)
    expectation = opgold.expect("paged_attention", x, *pools, table, lengths, return_lse=False)
    right, short = (
        opgold.evaluate("paged_attention", x, *pools, table, n, return_lse=False) for n in (lengths, lengths - 16)
    )
    assert expectation.assert_conforms(right).resolution < 1e-2
    with pytest.raises(opgold.ConformanceError):
        expectation.assert_conforms(short)
