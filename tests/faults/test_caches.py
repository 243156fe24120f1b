"""Attention over caches and packed sequences."""

from itertools import pairwise

import numpy as np
import pytest

F4 = np.float32


def by_head(scale):
    return np.asarray(1 if scale is None else scale, F4).reshape(-1, 1, 1)


def normed(x, gain, a):
    return x if a[gain] is None else x / np.sqrt((x * x).mean(-1, keepdims=True) + F4(a["qk_norm_eps"])) * a[gain]


def turned(x, positions, a):
    if a["rope_cos"] is None:
        return x
    cos, sin, index = a["rope_cos"][positions], a["rope_sin"][positions], np.arange(a["rope_cos"].shape[1])
    first, second = (index, index + len(index)) if a["rotary_mode"] == "half" else (2 * index, 2 * index + 1)
    y = x.copy()
    y[..., first], y[..., second] = (
        x[..., first] * cos - x[..., second] * sin,
        x[..., second] * cos + x[..., first] * sin,
    )
    return y


def attend(x, key, value, mask, a, *, anchor=lambda m, n: n - m, wider=0, caps_mask=False, sunk=lambda sink: sink):
    """One sequence, as [heads, length, width]. The lse is one more column of the result."""
    key, value = (np.repeat(each, len(x) // len(each), 0) for each in (key, value))
    scores, (m, n) = x @ key.mT * by_head(a["q_scale"]), (x.shape[1], key.shape[1])
    bias = 0 if mask is None else np.where(mask, F4(0), F4(-np.inf)) if mask.dtype == bool else mask
    cap = (lambda s: a["softcap"] * np.tanh(s / a["softcap"])) if a["softcap"] else (lambda s: s)
    scores = cap(scores + bias) if caps_mask else cap(scores) + bias
    behind = np.arange(m)[:, None] + anchor(m, n) - np.arange(n)
    window = (a["sliding_window"] or np.inf) + wider + (not a["window_counts_query"])
    scores = np.where(((behind >= 0) | (not a["is_causal"])) & (behind < window), scores, -np.inf)
    sink = by_head(a["head_sink"] if a["head_sink"] is not None else 0 if a["smooth_softmax"] else -np.inf)
    top = np.maximum(scores.max(-1, keepdims=True, initial=-np.inf), sink)
    e = np.exp(scores - top)
    total = e.sum(-1, keepdims=True) + np.exp(sunk(sink) - top)
    lse = (top + np.log(total)) * F4(np.log2(np.e) if a["lse_base"] == "two" else 1)
    empty = {"neg_inf": -np.inf, "pos_inf": np.inf, "zero": 0}[a["empty_lse"]]
    return np.concatenate([np.where(top == -np.inf, 0, e @ value / total), np.where(top == -np.inf, empty, lse)], -1)


def outputs(y, flat, a, *presents):
    y, lse = y[..., :-1], y[..., -1]
    return y.reshape(*y.shape[:-2], y.shape[-2] * y.shape[-1]) if flat else y, *presents, *[lse] * a["return_lse"]


def rows_in_use(sequence, queries, capacity, a):
    start, offsets = a["kvcache_start"], a["cu_seqlens_k"]
    new = offsets[sequence + 1] - offsets[sequence] if offsets is not None else capacity if start is None else queries
    return new + (0 if start is None else start[sequence])


def attention_over_cache(
    x, cache_key, cache_value, *, reads=lambda values, used: values[:, :used], return_lse=False, **a
):
    a["return_lse"] = return_lse
    packed, flat = a["cu_seqlens_q"] is not None, x.ndim == (2 if a["cu_seqlens_q"] is not None else 3)
    x = x.reshape(*x.shape[:-1], a["num_heads"], cache_key.shape[3]) if flat else x
    x = x[None].swapaxes(1, 2) if packed else x.swapaxes(1, 2) if flat else x
    y = np.zeros((*x.shape[:3], cache_value.shape[3] + 1), F4)
    for number, span in enumerate(pairwise(a["cu_seqlens_q"]) if packed else [(0, x.shape[2])] * len(x)):
        row, queries, count = 0 if packed else number, slice(*span), span[1] - span[0]
        used = rows_in_use(number, count, cache_key.shape[2], a)
        slot = number if a["slot_ids"] is None else a["slot_ids"][number]
        positions = np.arange(used - count, used)
        if a["position_ids"] is not None:
            positions = np.broadcast_to(a["position_ids"], x.shape[::2])[row, queries]
        query = turned(normed(x[row, :, queries], "q_norm_gain", a), positions, a)
        key = normed(cache_key[slot, :, :used].astype(F4) * by_head(a["k_scale"]), "k_norm_gain", a)
        value = reads(cache_value[slot].astype(F4), used) * by_head(a["v_scale"])
        mask = None if a["attn_mask"] is None else a["attn_mask"][row, :, queries, :used]
        y[row, :, queries] = attend(query, key, value, mask, a)
    y = y[0].swapaxes(0, 1) if packed else y.swapaxes(1, 2) if flat else y
    return outputs(y, flat, a)


def with_unused_slots_times_zero(values, used):
    return values[:, :used] + (0 * values[:, used:]).sum(1, keepdims=True)


def quantized(x, dtype):
    if dtype == np.int8:
        return np.rint(np.clip(x, -128, 127)).astype(dtype)
    return (np.clip(x, -448, 448) if dtype.itemsize == 1 else x).astype(dtype)


def group_query_attention_varlen(
    x, key, value, cu_seqlens_q, cu_seqlens_k,
    *, attend=attend, quantized=quantized, first_position=lambda start: start, block=1, norms_first=True,
    return_lse=False, **a,
):  # fmt: skip
    a["return_lse"] = return_lse

    def prepared(rows, gain, tokens, start):
        own = (
            first_position(start) + np.arange(rows.shape[1]) if a["position_ids"] is None else a["position_ids"][tokens]
        )
        return turned(normed(rows, gain, a), own, a) if norms_first else normed(turned(rows, own, a), gain, a)

    flat, caches = x.ndim == 2, [a["out_present_key"], a["out_present_value"]]
    kv_heads = flat and (a["kv_num_heads"] or a["num_heads"] * key.shape[1] // x.shape[1])
    counts = a["num_heads"], kv_heads, kv_heads
    x, key, value = (
        t.reshape(len(t), n, t.shape[1] // n) if flat else t for t, n in zip((x, key, value), counts, strict=True)
    )
    caches = caches if a["past_key"] is None else [a["past_key"].copy(), a["past_value"].copy()]
    y, packed = np.zeros((*x.shape[:2], value.shape[2] + 1), F4), [np.zeros(key.shape, F4), np.zeros(value.shape, F4)]
    for row, (queries, keys) in enumerate(zip(pairwise(cu_seqlens_q), pairwise(cu_seqlens_k), strict=True)):
        queries, keys, start = slice(*queries), slice(*keys), 0 if caches[0] is None else a["kvcache_start"][row]
        used, slot, seen = start + keys.stop - keys.start, row if a["slot_ids"] is None else a["slot_ids"][row], []
        new = prepared(key[keys].swapaxes(0, 1), "k_norm_gain", keys, start), value[keys].swapaxes(0, 1)
        for rows, cache, own, scale in zip(new, caches, packed, ("k_scale", "v_scale"), strict=True):
            held = own[keys].swapaxes(0, 1) if cache is None else cache[slot]
            held[:, start:used] = quantized(rows / by_head(a[scale]), held.dtype)
            held[:, used : -(-used // block) * block] = 0
            seen.append(held[:, :used].astype(F4) * by_head(a[scale]))
        if (mask := a["attn_mask"]) is not None:
            mask = mask[queries, keys if caches[0] is None and mask.shape[1] > 1 else slice(used)]
        query = prepared(x[queries].swapaxes(0, 1), "q_norm_gain", queries, start)
        y[queries] = attend(query, *seen, mask, a).swapaxes(0, 1)
    return outputs(y, flat, a, *(packed if caches[0] is None else caches))


def attending(**steps):
    return {"attend": lambda *arguments: attend(*arguments, **steps)}


SHARE = pytest.mark.slow  # One op's standard cases take over a minute.
FAULTS = {
    (attention_over_cache, "f32"): {
        "an unused slot multiplied by 0": ("nan", {"reads": with_unused_slots_times_zero}),
    },
    (group_query_attention_varlen, "f32"): {
        "causal from the top left": ("value", attending(anchor=lambda *_: 0)),
        "window one too wide": ("value", attending(wider=1)),
        "softcap after the mask": ("value", attending(caps_mask=True)),
        "sink of the first head": ("value", attending(sunk=lambda sink: sink[:1])),
        "rotation restarts at each step": ("value", {"first_position": lambda _: 0}),
        "norm after the rotation": ("value", {"norms_first": False}),
        "cache cleared to the end of a block": ("value", {"block": 16}),
        "8-bit cache truncated": (
            "value",
            {"quantized": lambda x, dtype: quantized(np.trunc(x) if dtype == np.int8 else x, dtype)},
        ),
    },
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)
