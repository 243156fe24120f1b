import numpy as np

import opgold


def grouped(x, heads):
    return np.repeat(x, heads // x.shape[-3], -3)


def lower_triangle(queries, keys, _group):
    return np.tri(queries, keys, dtype=bool)


def row_max(scores):
    return scores.max(-1, keepdims=True, initial=-np.inf)


def average(scores, value, peak=row_max, total=lambda e: e.sum(-1, keepdims=True)):
    top = peak(scores)
    e = np.exp(scores - top)
    return np.where(top == -np.inf, 0, e @ value / total(e))


def scaled_dot_product_attention(
    x, key, value, attn_mask, is_causal, q_scale, k_scale, v_scale,
    *, share=grouped, causal=lower_triangle, hidden=-np.inf, product=np.matmul, average=average,
):  # fmt: skip
    def scaled(tensor, scale):
        return tensor.astype("f4") * np.asarray(1 if scale is None else scale).astype("f4")

    query, key, value, group = scaled(x, q_scale), scaled(key, k_scale), scaled(value, v_scale), 1
    if x.ndim > 2 and key.shape[-3] != x.shape[-3]:
        group = x.shape[-3] // key.shape[-3]
        key, value = share(key, x.shape[-3]), share(value, x.shape[-3])
    scores = product(query, key.mT)
    if attn_mask is not None:
        scores = np.where(attn_mask, scores, hidden) if attn_mask.dtype == bool else scores + attn_mask.astype("f4")
    if is_causal:
        scores = np.where(causal(*scores.shape[-2:], group), scores, hidden)
    return average(scores, value).astype(x.dtype)


def averaging(**steps):
    return {"average": lambda scores, value: average(scores, value, **steps)}


def changing(name, change):
    """A kernel that misreads one argument."""

    def kernel(x, key, value, **attrs):
        if attrs[name] is not None:
            attrs[name] = change(attrs[name], x, key, value)
        return scaled_dot_product_attention(x, key, value, **attrs)

    return kernel


def first_keys(count):
    def first(scores, value):
        n = count(*scores.shape[-2:])
        return average(scores[..., :n], value[..., :n, :])

    return {"average": first}


def unguarded(scores, value):
    e = np.exp(scores - row_max(scores))
    return e / e.sum(-1, keepdims=True) @ value


def tiled(block, rescale=True, guard=True):
    def tiles(scores, value):
        peak, total, y = -np.inf, 0, 0
        for start in range(0, max(scores.shape[-1], 1), block):
            part = scores[..., start : start + block]
            previous, peak = peak, np.maximum(peak, row_max(part))
            shift = np.where(guard & (peak == -np.inf), 0, peak)
            e, decay = np.exp(part - shift), np.exp(previous - shift)
            total = total * decay + e.sum(-1, keepdims=True)
            y = y * (decay if rescale else 1) + e @ value[..., start : start + block, :]
        return np.where(peak == -np.inf, 0, y / total)

    return {"average": tiles}


def zero_padded(scores, value):
    padding = -scores.shape[-1] % 16 * (scores.shape[-1] > 0)
    rest = [(0, 0)] * (value.ndim - 2)
    return average(np.pad(scores, [*rest, (0, 0), (0, padding)]), np.pad(value, [*rest, (0, padding), (0, 0)]))


def first_width(count):
    return {"product": lambda q, k: q[..., : count(q.shape[-1])] @ k[..., : count(q.shape[-1]), :]}


FAULTS = {
    (scaled_dot_product_attention, "f32"): {
        "fully masked row is NaN": ("nan", {"average": unguarded}),
        "fully masked row is the mean": ("value", {"hidden": -1e30}),
        "NaN query looks masked": ("nan", averaging(peak=lambda s: row_max(np.fmax(s, -np.inf)))),
        "no shift": ("nan", averaging(peak=lambda s: np.where(row_max(s) == -np.inf, row_max(s), 0))),
        "maximum starts from 0": (
            "nan",
            averaging(peak=lambda s: np.where(row_max(s) == -np.inf, -np.inf, np.maximum(row_max(s), 0))),
        ),
        "head h mod H_kv": ("value", {"share": lambda x, heads: x.take(np.arange(heads) % x.shape[-3], -3)}),
        "causal limit divided by the group size": (
            "value",
            {"causal": lambda m, n, group: np.arange(n) <= np.arange(m)[:, None] // group},
        ),
        "causal from the bottom right": ("value", {"causal": lambda m, n, _: np.tri(m, n, n - m, bool)}),
        "causal leaks a key at the edges of tiles": (
            "value",
            {"causal": lambda m, n, _: np.arange(n) <= (np.arange(m) + (np.arange(m) % 128 == 127))[:, None]},
        ),
        "causal ignored with a mask": (
            "value",
            lambda *tensors, attn_mask, is_causal, **scales: scaled_dot_product_attention(
                *tensors, attn_mask, is_causal and attn_mask is None, **scales
            ),
        ),
        "output never rescaled": ("value", tiled(1024, rescale=False)),
        "a first tile that is all masked": ("nan", tiled(128, guard=False)),
        "keys padded with 0": ("value", {"average": zero_padded}),
        "last keys lost past 4096": ("value", first_keys(lambda _, n: n // 8 * 8 if n > 4096 else n)),
        "last split lost in decoding": ("value", first_keys(lambda m, n: n // 256 * 256 if m == 1 and n > 1024 else n)),
        "width past 128 lost": ("value", first_width(lambda _: 128)),
        "width of 96 taken as 64": ("value", first_width(lambda d: d // 64 * 64 if d > 64 and d % 16 == 0 else d)),
        "scale from the width of value": (
            "value",
            changing("q_scale", lambda scale, x, _, value: scale * (x.shape[-1] / max(value.shape[-1], 1)) ** 0.5),
        ),
        "scale of the first head": ("value", changing("k_scale", lambda scale, *_: np.ravel(scale)[0])),
        "v_scale ignored": ("value", changing("v_scale", lambda *_: None)),
        "mask of the first batch": (
            "value",
            changing("attn_mask", lambda mask, *_: mask[:1] if mask.ndim > 2 else mask),
        ),
        "float mask read as bool": (
            "value",
            changing("attn_mask", lambda mask, *_: mask if mask.dtype == bool else mask > -1e30),
        ),
        "mask ignored at multiples of 64": (
            "value",
            changing("attn_mask", lambda mask, *_: mask if mask.shape[-1] % 64 else None),
        ),
    },
    (scaled_dot_product_attention, "bf16"): {
        "scores rounded to bf16": ("value", {"product": lambda q, k: (q @ k).astype("bfloat16").astype("f4")}),
        "bf16 running total": (
            "value",
            averaging(
                total=lambda e: np.cumsum(e.astype("bfloat16"), -1)[..., -1:].astype("f4").sum(-1, keepdims=True)
            ),
        ),
    },
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)


def test_a_masked_value_may_be_multiplied_by_zero_or_skipped():
    tensors = [np.array(x, "f4") for x in ([[0]], [[0], [0], [0]], [[2], [4], [np.nan]])]
    for y in (3, np.nan):
        opgold.assert_conforms("scaled_dot_product_attention", np.full((1, 1), y, "f4"), *tensors, np.arange(3) < 2)
