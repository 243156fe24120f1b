"""Attention over pages and over chosen slots, writing to pages, and merging states."""

from itertools import pairwise

import numpy as np
import pytest
from ml_dtypes import finfo

F4, LN2 = np.float32, np.log(2)
EMPTY = {"neg_inf": -np.inf, "pos_inf": np.inf, "zero": 0}


def per_head(scale):
    return np.asarray(1 if scale is None else scale, F4).reshape(-1, 1, 1)


def through_table(table, size, length):
    position = np.arange(length)
    return table[position // size] * size + position % size


def rows_at(pages, slots):
    """[heads, keys, width]"""
    return pages[np.divmod(slots, pages.shape[1])].astype(F4).swapaxes(0, 1)


def state_of(scores, value, rounded=lambda weights: weights):
    top = scores.max(-1, keepdims=True, initial=-np.inf)
    e = rounded(np.exp(scores - np.where(top == -np.inf, 0, top)))
    total = e.sum(-1, keepdims=True)
    return np.where(total == 0, 0, e @ value / total), (top + np.log(total))[..., 0]


def merged(states, logs, shift=lambda logs: logs.max(0), nothing=0):
    top = shift(logs)
    weights = np.exp(logs - np.where(top == -np.inf, 0, top))
    total = weights.sum(0)
    y = (weights[..., None] * states).sum(0) / total[..., None]
    return np.where(total[..., None] == 0, nothing, y), top + np.log(total)


def as_returned(lse, base, empty):
    return np.where(lse == -np.inf, EMPTY[empty], lse * F4(np.log2(np.e) if base == "two" else 1)).astype(F4)


def in_one_pass(scores, value, _dtype):
    return state_of(scores, value)


def paged_attention(
    x, key_pages, value_pages, block_table, seq_lens, cu_seqlens_q, q_scale, k_scale, v_scale, sliding_window, lse_base,
    empty_lse, *, slots=through_table, shared=lambda rows, group: rows.repeat(group, 0), anchor=lambda m, n: n - m,
    scale_of=per_head, attend=in_one_pass, returned=as_returned, wider=0,
):  # fmt: skip
    y, lse = np.zeros((*x.shape[:2], value_pages.shape[3]), F4), np.zeros(x.shape[:2], F4)
    offsets, group = range(len(x) + 1) if cu_seqlens_q is None else cu_seqlens_q, x.shape[1] // key_pages.shape[2]
    for table, length, (start, stop) in zip(block_table, seq_lens, pairwise(offsets), strict=True):
        own = slots(table.astype(np.int64), key_pages.shape[1], length) % max(np.prod(key_pages.shape[:2]), 1)
        key = shared(rows_at(key_pages, own) * scale_of(k_scale), group)
        value = shared(rows_at(value_pages, own) * scale_of(v_scale), group)
        scores = x[start:stop].astype(F4).swapaxes(0, 1) @ key.mT * per_head(q_scale)
        behind = np.arange(stop - start)[:, None] + anchor(stop - start, int(length)) - np.arange(len(own))
        scores = np.where((behind >= 0) & (behind < (sliding_window or np.inf) + wider), scores, -np.inf)
        y[start:stop], lse[start:stop] = (each.swapaxes(0, 1) for each in attend(scores, value, x.dtype))
    return y.astype(x.dtype), returned(lse, lse_base, empty_lse)


def in_splits(scores, value, dtype, merge=merged, lse_type=F4):
    """As split decoding is written for 16 bits: the weights and each part's result are rounded to them."""

    def narrow(x):
        return x.astype(dtype).astype(F4)

    ends = pairwise([*range(0, max(value.shape[1], 1), 64), None])
    states, logs = zip(*(state_of(scores[..., a:b], value[:, a:b], narrow) for a, b in ends), strict=True)
    return merge(narrow(np.stack(states)), np.stack(logs).astype(lse_type).astype(F4))


def merged_in_16_bits(states, logs):
    y, lse = states[0], logs[0]
    for state, log in zip(states[1:], logs[1:], strict=True):
        y, lse = merged(np.stack([y, state]), np.stack([lse, log]))
        y = y.astype("bfloat16").astype(F4)
    return y, lse


def splitting(**steps):
    return {"attend": lambda *arguments: in_splits(*arguments, **steps)}


def split_decoding(x, key_pages, value_pages, block_table, seq_lens, q_scale, *, attend=in_splits):
    settings = None, q_scale, None, None, None, "e", "neg_inf"
    return paged_attention(x, key_pages, value_pages, block_table, seq_lens, *settings, attend=attend)


split_decoding.__name__ = "paged_attention"


def sparse_mla_attention(
    x, q_pe, ckv_pages, kpe_pages, indices, scale, *, valid=lambda row: row[row != -1], rotary=np.multiply
):
    y, lse = np.zeros(x.shape, F4), np.zeros(x.shape[:2], F4)
    for token, row in enumerate(indices):
        ckv, kpe = (pages[np.divmod(valid(row), pages.shape[1])].astype(F4) for pages in (ckv_pages, kpe_pages))
        y[token], lse[token] = state_of(x[token] @ ckv.T * F4(scale) + rotary(q_pe[token] @ kpe.T, F4(scale)), ckv)
    return y, lse


def saturated(x, dtype):
    if dtype == np.int8:
        return np.rint(np.clip(x, -128, 127))
    return np.clip(x, float(finfo(dtype).min), float(finfo(dtype).max)) if dtype.itemsize == 1 else x


def write_paged_cache(
    x, value, key_pages, value_pages, slot_mapping, k_scale, v_scale,
    *, scaled=np.divide, stored=saturated, is_written=lambda slots: slots >= 0, clears_rest=False,
):  # fmt: skip
    tokens = is_written(slot_mapping)
    page, slot = np.divmod(slot_mapping[tokens], key_pages.shape[1])
    for rows, pages, scale in ((x, key_pages, k_scale), (value, value_pages, v_scale)):
        rows = rows[tokens] if scale is None else scaled(rows[tokens], np.asarray(scale, F4).reshape(-1, 1))
        if clears_rest:
            pages[page] = 0
        pages[page, slot] = stored(rows, pages.dtype).astype(pages.dtype)


def merge_attention_states(x, lse, other, other_lse, lse_base, empty_lse, *, merge=merged, two=LN2, reads_empty=True):
    logs = np.stack([lse, other_lse]) * F4(two if lse_base == "two" else 1)
    logs = np.where(logs == EMPTY[empty_lse], -np.inf, logs) if reads_empty else logs
    y, total = merge(np.stack([x, other]), logs)
    return y, as_returned(total, lse_base, empty_lse)


FAULTS = {
    (paged_attention, "f32"): {
        "pages taken to be consecutive": ("value", {"slots": lambda table, size, n: table[:1] * size + np.arange(n)}),
        "the rest of the last page multiplied by 0": (
            "nan",
            {"slots": lambda table, size, n: through_table(table, size, -(-n // size) * size)},
        ),
        "a partly filled page dropped": (
            "value",
            {"slots": lambda table, size, n: through_table(table, size, n // size * size)},
        ),
        "a page size taken for a power of two": (
            "value",
            {"slots": lambda table, size, n: table[np.arange(n) // size] * size + (np.arange(n) & size - 1)},
        ),
        "page numbers in 16 bits": ("nan", {"slots": lambda table, size, n: through_table(table & 0xFFFF, size, n)}),
        "only 128 entries of a table read": (
            "value",
            {"slots": lambda table, size, n: through_table(table, size, min(n, 128 * size))},
        ),
        "a prefill causal from the top left": ("value", {"anchor": lambda m, n: 0 if m > 1 else n - m}),
        "head h reads key head h mod heads": ("value", {"shared": lambda rows, group: np.tile(rows, (group, 1, 1))}),
        "the first head's scale for all": ("value", {"scale_of": lambda scale: per_head(scale)[:1]}),
        "window one too wide": ("value", {"wider": 1}),
        "lse always to base 2": ("value", {"returned": lambda lse, _, empty: as_returned(lse, "two", empty)}),
        "an empty sequence's lse is 0": ("inf", {"returned": lambda lse, base, _: as_returned(lse, base, "zero")}),
    },
    (split_decoding, "bf16"): {
        "splits averaged": ("value", splitting(merge=lambda y, lse: (y.mean(0), merged(y, lse)[1]))),
        "each split's lse kept in 16 bits": ("value", splitting(lse_type="bfloat16")),
        "splits added up in 16 bits": ("imprecise", splitting(merge=merged_in_16_bits)),
    },
    (sparse_mla_attention, "f32"): {
        "-1 read as the last slot": ("nan", {"valid": lambda row: row}),
        "it stops at the first -1": ("value", {"valid": lambda row: row[np.minimum.accumulate(row) >= 0]}),
        "the rotary part unscaled": ("value", {"rotary": lambda scores, _: scores}),
    },
    (write_paged_cache, "f32"): {
        "-1 written to the last slot": ("value", {"is_written": lambda slots: slots >= -1}),
        "slot 0 taken for padding": ("value", {"is_written": lambda slots: slots > 0}),
        "multiplied by the scale": ("value", {"scaled": np.multiply}),
        "fp8 overflows to NaN": ("nan", {"stored": lambda x, dtype: saturated(x, dtype) if dtype == np.int8 else x}),
        "the rest of a page cleared": ("value", {"clears_rest": True}),
    },
    (merge_attention_states, "f32"): {
        "no shift by the maximum": ("nan", {"merge": lambda y, lse: merged(y, lse, shift=lambda _: F4(0))}),
        "two empty states give NaN": ("nan", {"merge": lambda y, lse: merged(y, lse, nothing=np.nan)}),
        "+inf not read as empty": ("nan", {"reads_empty": False}),
        "base 2 read as base e": ("value", {"two": 1}),
    },
}


@pytest.mark.one_in(13)
def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


@pytest.mark.one_in(13)
def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)
