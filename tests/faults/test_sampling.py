"""Top-k, top-p and min-p."""

import numpy as np
import pytest

F4 = np.float32


def column(value, off, x, rows=lambda values: values):
    return rows(np.broadcast_to(off if value is None else value, x.shape[:-1]).reshape(-1, 1))


def softmax(x):
    e = np.exp(x - x.max(1, keepdims=True))
    return e / e.sum(1, keepdims=True)


def staying(
    x, probabilities, top_k, top_p, min_p, order, *, extra=0, before=lambda p: p.cumsum(1) - p,
    rows=lambda values: values, floor=lambda p: p[:, :1], candidates=np.inf, last=lambda kept, _: kept,
):  # fmt: skip
    """By sorting. It keeps exactly k."""
    tokens = np.argsort(-x.reshape(probabilities.shape), 1)
    p, rank = np.take_along_axis(probabilities, tokens, 1), np.arange(x.shape[-1])
    k, mass, share = (column(value, off, x, rows) for value, off in ((top_k, 0), (top_p, 1), (min_p, 0)))
    in_top_k, likely = (rank < k + extra) | (k <= 0), p >= share.astype(F4) * floor(p)
    measured = p * {"top_k_first": in_top_k, "min_p_first": in_top_k & likely, "joint": True}[order]
    in_top_p = (before(measured / measured.sum(1, keepdims=True)) < mass) & (rank < candidates) | (mass >= 1)
    kept = np.empty(p.shape, bool)
    np.put_along_axis(kept, tokens, last(in_top_k & likely & in_top_p, p) | (rank == 0), 1)
    return kept


def filter_logits(x, top_k, top_p, min_p, filter_order, *, order=lambda given: given, steps=()):
    p = softmax(x.astype(F4).reshape(-1, x.shape[-1]))
    kept = staying(x.astype(F4), p, top_k, top_p, min_p, order(filter_order), **dict(steps))
    return np.where(kept.reshape(x.shape), x, x.dtype.type(-np.inf))


def by_thresholds(x, top_k, top_p):
    """As vLLM does it: every tie with the k-th stays, and the mass is added up from the unlikely end."""
    rows, length = x.astype(F4).reshape(-1, x.shape[-1]), x.shape[-1]
    rising, k = np.sort(rows, 1), column(top_k, 0, x)
    least = np.take_along_axis(rising, length - np.where((k > 0) & (k < length), k, length), 1)
    if top_p is not None:
        p = softmax(np.where(rising < least, -np.inf, rising)).astype(x.dtype).astype(F4)
        dropped = (p.cumsum(1) <= 1 - column(top_p, 1, x).astype(F4))[:, :-1].sum(1, keepdims=True)
        least = np.maximum(least, np.take_along_axis(rising, dropped, 1))
    return np.where(rows < least, -np.inf, rows).astype(x.dtype).reshape(x.shape)


def filter_probs(x, top_k, top_p, *, total=lambda p, _: p.sum(1, keepdims=True)):
    p = x.reshape(-1, x.shape[-1])
    p = p * staying(x, p, top_k, top_p, None, "top_k_first")
    return (p / total(p, column(top_p, 1, x).astype(F4))).reshape(x.shape)


def sample_logits(
    x, top_k, top_p, temperature, seed, *, filtered=np.divide, drawn=np.divide, total=lambda totals: totals[:, -1:],
    levels=lambda generator, count: generator.random((count, 1)), steps=(),
):  # fmt: skip
    rows, heat = x.reshape(-1, x.shape[-1]), column(temperature, 1, x).astype(F4)
    kept = staying(x, softmax(filtered(rows, heat + (heat == 0))), top_k, top_p, None, "top_k_first", **dict(steps))
    totals = (softmax(drawn(rows, heat + (heat == 0))) * kept).cumsum(1)
    target = np.minimum(
        levels(np.random.default_rng(None if seed is None else abs(seed)), len(rows)) * total(totals), totals[:, -1:]
    )
    picks = np.where(heat[:, 0] == 0, rows.argmax(1), (totals < target).sum(1))
    return picks.reshape(x.shape[:-1])


def without_last_ties(kept, p):
    """As a threshold that is compared with > does."""
    return kept & (p > np.where(kept, 0, p).max(1, keepdims=True))


def steps(**changed):
    return {"steps": changed}


FAULTS = {
    (filter_logits, "f32"): {
        "k + 1 tokens": ("value", steps(extra=1)),
        "the token that crosses p dropped": ("value", steps(before=lambda p: p.cumsum(1))),
        "ties at the boundary dropped": ("value", steps(last=without_last_ties)),
        "the first row's settings for all": ("value", steps(rows=lambda values: values[:1])),
        "min_p as a probability": ("value", steps(floor=lambda _: 1)),
        "top-p among 1,024 candidates": ("value", steps(candidates=1024)),
        "the mass added up in f16": ("value", steps(before=lambda p: p.astype("f2").cumsum(1) - p)),
        "no scaling between top-k and top-p": ("value", {"order": lambda _: "joint"}),
    },
    (filter_probs, "f32"): {
        "not scaled to sum to one": ("value", {"total": lambda *_: F4(1)}),
        "scaled by p": (
            "value",
            {"total": lambda p, mass: np.where((mass < 1) & (mass > 0), mass, p.sum(1, keepdims=True))},
        ),
    },
    (sample_logits, "f32"): {
        "the temperature after the filters": ("value", {"filtered": lambda x, _: x}),
        "the temperature only in the filters": ("value", {"drawn": lambda x, _: x}),
        "a temperature 10% too high": ("value", {"drawn": lambda x, heat: x / heat / F4(1.1)}),
        "the lost mass goes to the last token": ("value", {"total": lambda _: 1}),
        "one random number for a batch": ("value", {"levels": lambda generator, _: generator.random((1, 1))}),
        "k - 1 tokens": ("value", steps(extra=-1)),
    },
}
STYLES = {("filter_logits", "f32 bf16 f16"): {"thresholds": by_thresholds}}


@pytest.mark.one_in(13)
def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


@pytest.mark.one_in(13)
def test_style_passes(cases, style):
    cases.assert_pass(style)


@pytest.mark.one_in(13)
def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)
