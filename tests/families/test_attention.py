"""Attention against ONNX Runtime, ONNX and PyTorch, and the identities between its variants."""

from functools import partial
from itertools import pairwise

import numpy as np
import pytest
from onnx_nodes import run_node
from seeded import assert_matches, normal

import opgold
from opgold.oracle.cases.plan.planner import plan

close = partial(np.testing.assert_allclose, rtol=1e-11, atol=1e-12)
OFFSETS = np.array([0, 5, 5, 6, 25])
OPTIONS = {"softcap": 3.0, "sliding_window": 4, "head_sink": np.arange(4.0)}


@pytest.fixture(params=["reference", "cpu"])
def evaluate(request):
    return partial(opgold.evaluate, backend=request.param)


def flat(x):
    return x.swapaxes(1, 2).reshape(len(x), x.shape[2], -1)


def onnx_runtime(x, key, value, past, starts, *, tables=(None, None), bias=None, sink=None, gains=(), **attributes):
    """x, key and value are [batch, heads, length, width], and the past is full."""
    total = past[0].shape[2] + key.shape[2]
    inputs = [*map(flat, (x, key, value)), *past, np.int32(starts) + key.shape[2] - 1, np.array(total, "i4"), *tables]
    inputs += [None, bias, sink, *([None, None, *gains] if gains else [])]
    attributes |= {"num_heads": x.shape[1], "kv_num_heads": key.shape[1], "do_rotary": int(tables[0] is not None)}
    return run_node("GroupQueryAttention", inputs, domain="com.microsoft", outputs=3, **attributes)


X, KEY, VALUE, PAST_KEY, PAST_VALUE = normal(0, (1, 4, 5, 64), *[(1, 2, 5, 64)] * 2, *[(1, 2, 33, 64)] * 2)
COS, SIN, BIAS, SINK = normal(1, (38, 16), (38, 16), (1, 4, 5, 38), 4)
SETTINGS = {
    "plain": ({}, {}),
    "scale and softcap": ({"q_scale": 0.3, "softcap": 2.0}, {"scale": 0.3, "softcap": 2.0}),
    "window": ({"sliding_window": 7}, {"local_window_size": 7}),
    "smooth": ({"smooth_softmax": True}, {"smooth_softmax": 1}),
    "sink, mask and softcap": (
        {"head_sink": SINK, "attn_mask": BIAS, "softcap": 2.0},
        {"sink": SINK, "bias": BIAS, "softcap": 2.0},
    ),
    "rotary": ({"rope_cos": COS, "rope_sin": SIN}, {"tables": (COS, SIN)}),
    "interleaved rotary": (
        {"rope_cos": COS, "rope_sin": SIN, "rotary_mode": "interleaved"},
        {"tables": (COS, SIN), "rotary_interleaved": 1},
    ),
}


@pytest.mark.parametrize(("ours", "theirs"), SETTINGS.values(), ids=SETTINGS)
def test_every_variant_agrees_with_onnx_runtime(ours, theirs):
    y, keys, values = onnx_runtime(X, KEY, VALUE, (PAST_KEY, PAST_VALUE), [33], **theirs)
    new, start, whole = [flat(each) for each in (X, KEY, VALUE)], np.array([33]), np.array([0, 5])
    assert_matches("group_query_attention", [y, keys, values], *new, PAST_KEY, PAST_VALUE, num_heads=4, **ours)
    assert_matches("attention_over_cache", y, new[0], keys, values, start, num_heads=4, **ours)
    roomy = [np.pad(past, [(0, 0), (0, 0), (0, 5), (0, 0)], constant_values=np.nan) for past in (PAST_KEY, PAST_VALUE)]
    cache = {"past_key": roomy[0], "past_value": roomy[1], "kvcache_start": start, "num_heads": 4}
    packed = [each[0] for each in new]
    assert_matches("group_query_attention_varlen", [y[0], keys, values], *packed, whole, whole, **cache, **ours)
    if "rope_cos" not in ours:
        y = y.reshape(1, 5, 4, 64)
        assert_matches("attention", y.swapaxes(1, 2), X, keys, values, is_causal=True, **ours)
        packed = [each[0].swapaxes(0, 1) for each in (X, keys, values)]
        assert_matches("attention_varlen", y[0], *packed, whole, np.array([0, 38]), is_causal=True, **ours)


def test_the_other_conventions_agree_with_onnx():
    y = run_node("Attention", [X, PAST_KEY, PAST_VALUE], runtime=False, opset=25, is_causal=1, left_window_size=2)
    conventions = {"causal_anchor": "top_left", "window_counts_query": False}
    assert_matches("attention", y, X, PAST_KEY, PAST_VALUE, is_causal=True, sliding_window=2, **conventions)


def pytorch(x, key, value, **attrs):
    """From and to [tokens, heads, width]."""
    import torch

    tensors = (torch.from_numpy(each).transpose(0, 1) for each in (x, key, value))
    return torch.nn.functional.scaled_dot_product_attention(*tensors, enable_gqa=True, **attrs).transpose(0, 1).numpy()


def test_packed_sequences_agree_with_a_loop_over_pytorch():
    x, key, value = normal(2, (25, 4, 64), (40, 2, 64), (40, 2, 32))
    keys = np.array([0, 9, 12, 30, 40])
    parts = zip(pairwise(OFFSETS), pairwise(keys), strict=True)
    y = np.concatenate([pytorch(x[a:b], key[c:d], value[c:d], is_causal=True) for (a, b), (c, d) in parts])
    assert_matches("scaled_dot_product_attention_varlen", y, x, key, value, OFFSETS, keys, is_causal=True)


def test_latent_attention_agrees_with_pytorch_on_joined_features():
    x, q_pe, ckv, kpe = normal(3, (9, 4, 512), (9, 4, 64), (9, 512), (9, 64))
    y = pytorch(np.concatenate([x, q_pe], 2), np.hstack([ckv, kpe])[:, None], ckv[:, None], is_causal=True, scale=0.02)
    assert_matches("mla_attention", y, x, q_pe, ckv, kpe, scale=0.02)


def test_packed_sequences_equal_a_loop(evaluate):
    tensors = normal(4, (25, 4, 8), (25, 2, 8), (25, 2, 8), dtype="f8")
    packed = evaluate("attention_varlen", *tensors, OFFSETS, OFFSETS, is_causal=True, **OPTIONS)
    fused, *_ = evaluate("group_query_attention_varlen", *tensors, OFFSETS, OFFSETS, **OPTIONS)
    for start, stop in pairwise(OFFSETS):
        alone = evaluate("attention", *(x[start:stop].swapaxes(0, 1) for x in tensors), is_causal=True, **OPTIONS)
        close(packed[start:stop], alone.swapaxes(0, 1))
    close(fused, packed)


def fused_steps():
    cos, sin, q_gain, k_gain = normal(5, (12, 3), (12, 3), 8, 8, dtype="f8")
    return {"rope_cos": cos, "rope_sin": sin, "q_norm_gain": q_gain, "k_norm_gain": k_gain}


def test_the_fused_op_equals_its_parts(evaluate):
    (x, key, value), steps = normal(6, (2, 4, 12, 8), *[(2, 2, 12, 8)] * 2, dtype="f8"), fused_steps()
    y, present_key, _ = evaluate("group_query_attention", x, key, value, **steps, **OPTIONS)
    normed = [
        evaluate("rms_norm", each, weight=steps[f"{side}_norm_gain"], eps=1e-6) for each, side in ((x, "q"), (key, "k"))
    ]
    x, key = evaluate("rotary_embedding_qk", *normed, cos=steps["rope_cos"], sin=steps["rope_sin"])
    close(present_key, key)
    close(y, evaluate("attention", x, key, value, is_causal=True, **OPTIONS))


@pytest.mark.parametrize(("stored", "scale"), [("f8", None), ("i1", 0.03), ("float8_e4m3fn", 0.5)])
def test_prefill_then_decode_equals_one_pass(evaluate, stored, scale):
    tensors = normal(7, (2, 4, 12, 8), *[(2, 2, 12, 8)] * 2, dtype="f8")
    attrs = {**fused_steps(), **OPTIONS, "slot_ids": np.array([2, 0]), "k_scale": scale, "v_scale": scale}

    def run(*cuts):
        caches = {name: np.full((3, 2, 14, 8), 96).astype(stored) for name in ("out_present_key", "out_present_value")}
        steps = [
            evaluate(
                "group_query_attention",
                *(x[:, :, a:b] for x in tensors),
                kvcache_start=np.full(2, a),
                **caches,
                **attrs,
            )[0]
            for a, b in pairwise(cuts)
        ]
        return np.concatenate(steps, 2), *(cache.astype("f8") for cache in caches.values())

    for stepwise, at_once in zip(run(0, 7, 10, 11, 12), run(0, 12), strict=True):
        close(stepwise, at_once)


def test_latent_prefill_then_decode_equals_one_pass(evaluate):
    tensors = normal(8, (9, 2, 6), (9, 2, 2), (9, 6), (9, 2), dtype="f8")
    caches = np.full((1, 10, 6), np.nan), np.full((1, 10, 2), np.nan)
    steps = [
        evaluate("mla_attention", *(x[a:b] for x in tensors), *caches, np.array([a]))[0]
        for a, b in pairwise((0, 7, 8, 9))
    ]
    close(np.concatenate(steps), evaluate("mla_attention", *tensors))
    np.testing.assert_array_equal(caches[0][0], [*tensors[2], [np.nan] * 6])


def two_sequences(**changes):
    x, key, value, *caches = normal(9, (3, 4, 2), (3, 2, 2), (3, 2, 2), (3, 2, 4, 2), (3, 2, 4, 2))
    integers = {"cu_seqlens_q": [0, 1, 3], "cu_seqlens_k": [0, 1, 3], "kvcache_start": [3, 1], "slot_ids": [2, 0]}
    given = {"x": x, "key": key, "value": value, "out_present_key": caches[0], "out_present_value": caches[1]}
    return {name: np.asarray(each) for name, each in {**given, **integers, **changes}.items()}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cu_seqlens_q": [1, 1, 3]}, "cu_seqlens_q must start at 0"),
        ({"cu_seqlens_k": [0, 4, 3]}, "cu_seqlens_k must not decrease"),
        ({"cu_seqlens_q": [0, 1, 2]}, "cu_seqlens_q must end at the number of tokens"),
        ({"cu_seqlens_k": [0, 3]}, r"cu_seqlens_k must have shape \[3\]"),
        ({"slot_ids": [2, 3]}, r"slot_ids must be in \[0, 3\)"),
        ({"slot_ids": [2, -1]}, r"slot_ids must be in \[0, 3\)"),
        ({"slot_ids": [2, 2]}, "slot_ids must not repeat a slot"),
        ({"kvcache_start": [3, 3]}, "out_present_key must have room for the 5 keys of sequence 1"),
        ({"kvcache_start": [3, -1]}, "kvcache_start must be in"),
        ({"max_seqlen_q": 1}, "max_seqlen_q must be at least 2"),
        ({"x": np.ones((3, 3, 2), "f4")}, "key must have a number of heads that divides 3"),
    ],
)
def test_a_bad_call_is_refused_before_the_cache_changes(evaluate, changes, message):
    given = two_sequences(**changes)
    with pytest.raises(opgold.OpError, match=message):
        evaluate("group_query_attention_varlen", **given)
    for name in ("out_present_key", "out_present_value"):
        assert given[name].tobytes() == two_sequences()[name].tobytes()


@pytest.mark.parametrize(("held", "left"), [(-0.0, 0.0), (1e-40, 0.0), (1.0, 1 + 2**-23)])
def test_a_row_that_is_not_written_must_keep_its_bits(evaluate, held, left):
    given = {**two_sequences(), "k_norm_gain": np.ones(2, "f4")}
    given["out_present_key"][1] = held
    expectation = opgold.expect("group_query_attention_varlen", **given)
    y, keys, values = evaluate("group_query_attention_varlen", **given)
    expectation.assert_conforms((y, keys, values))
    keys[1, 0, 0, 0] = left
    with pytest.raises(opgold.ConformanceError):
        expectation.assert_conforms((y, keys, values))


@pytest.mark.slow
def test_the_deep_cases_hold_a_long_context_at_a_real_width():
    shapes = [recipe.slots[1].shape for recipe in plan("attention_over_cache", "f32", "deep", 0)]
    assert any(length > 100_000 and width >= 64 for *_, length, width in shapes)


@pytest.mark.parametrize("batches", [(1, 3, 3), (1, 3, 1), (1, 1, 3), (3, 1, 1)])
def test_any_operand_of_grouped_heads_may_be_broadcast_over_the_batch(evaluate, batches):
    rows = (4, 5, 6), (2, 7, 6), (2, 7, 3)
    x, key, value = normal(2, *((batch, *own) for batch, own in zip(batches, rows, strict=True)), dtype="f8")
    weights = np.exp(x @ key.repeat(2, 1).swapaxes(2, 3) / np.sqrt(6))
    y, lse = evaluate("scaled_dot_product_attention", x, key, value, return_lse=True)
    close(y, weights / weights.sum(-1, keepdims=True) @ value.repeat(2, 1))
    close(lse, np.broadcast_to(np.log(weights.sum(-1)), (3, 4, 5)))
