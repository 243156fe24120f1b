"""Losses, attention and rotary embeddings."""

from functools import partial

import numpy as np
import pytest
from backward_kernels import first, fitted, total, wide
from scipy.special import expit

F4 = np.float32


def from_the_lse(x, lse):
    return np.exp(x - lse)


def cross_entropy_backward(
    grad, x, target, ignore_index, reduction, saved_lse,
    *, softmax=from_the_lse, divisor=np.count_nonzero, hide=np.where, label=np.asarray, incoming=wide,
):  # fmt: skip
    if target.dtype.kind not in "iu" or not x.size:
        raise NotImplementedError
    axis = int(x.ndim > 1)
    logits, lse = (np.moveaxis(wide(each), axis, -1) for each in (x, saved_lse))
    counted, is_named = target != ignore_index, np.arange(logits.shape[-1]) == label(target)[..., None]
    scale = incoming(grad) / F4(divisor(counted) if reduction == "mean" else 1)
    dx = hide(counted[..., None], (softmax(logits, lse) - is_named) * scale[..., None], 0)
    return fitted(np.moveaxis(dx, -1, axis), x)


def own_softmax(x, _lse):
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / total(e, -1)


def binary_cross_entropy_with_logits_backward(grad, x, target, reduction, *, sigmoid=expit, count=np.size):
    if x.dtype != target.dtype:
        raise NotImplementedError
    g = grad / F4(count(x) if reduction == "mean" else 1)
    return fitted(g * (sigmoid(x) - target), x), fitted(-g * x, target)


def from_the_output(g, y, _p, _dp):
    return total(g * y, -1)


def scaled_dot_product_attention_backward(
    grad, x, key, value, is_causal, saved_y, saved_lse,
    *, delta=from_the_output, causal=np.tri, weights=from_the_lse, of_key=F4, over_heads=total, over_queries=np.matmul,
):  # fmt: skip
    g, q, k, v = map(wide, (grad, x, key, value))
    group = x.shape[-3] // key.shape[-3] if x.ndim > 2 and key.shape[-3] else 1
    k, v = (np.repeat(each, group, -3) if group > 1 else each for each in (k, v))
    scale = F4(max(x.shape[-1], 1) ** -0.5)
    p = weights(q @ k.mT * scale, saved_lse[..., None])
    p = np.where(causal(*p.shape[-2:]), p, 0) if is_causal else p
    dp = g @ v.mT
    ds = p * (dp - delta(g, wide(saved_y), p, dp))

    def shared(gradient):
        if group == 1:
            return gradient
        groups = gradient.reshape(*gradient.shape[:-3], key.shape[-3], group, *gradient.shape[-2:])
        return over_heads(groups, -3).squeeze(-3)

    dk, dv = shared(over_queries(ds.mT, q) * of_key(scale)), shared(over_queries(p.mT, g))
    return fitted(ds @ k * scale, x), fitted(dk, key), fitted(dv, value)


def rotary_embedding_backward(
    grad, x, position_ids, mode, rotary_dim, theta, seq_dim,
    *, back=-1, pairing=str, rest=np.array, place=np.asarray,
):  # fmt: skip
    positions = np.atleast_2d(np.arange(x.shape[seq_dim]) if position_ids is None else place(position_ids))
    index = np.arange(rotary_dim // 2)
    angles = positions.astype(F4)[..., None] * (1 / F4(theta) ** (2 * index.astype(F4) / F4(rotary_dim)))
    shape = [len(angles), *[1] * (x.ndim - 2), len(index)]
    shape[seq_dim] = angles.shape[1]
    cos, sin = np.cos(angles).reshape(shape), back * np.sin(angles).reshape(shape)
    one, other = (2 * index, 2 * index + 1) if pairing(mode) == "interleaved" else (index, index + len(index))
    dx = rest(grad)
    dx[..., one] = grad[..., one] * cos - grad[..., other] * sin
    dx[..., other] = grad[..., other] * cos + grad[..., one] * sin
    return dx


def whole_blocks(a, b):
    count = max(a.shape[-1] // 64 * 64, 64)
    return a[..., :count] @ b[..., :count, :]


SHARE = pytest.mark.one_in(16)
FAULTS = {
    (cross_entropy_backward, "bf16"): {
        "ignored rows count in the mean": ("value", {"divisor": np.size}),
        "ignored rows keep their softmax": ("value", {"hide": lambda _counted, dx, _zero: dx}),
        "the incoming gradient taken for 1": ("value", {"incoming": lambda grad: np.ones_like(grad, F4)}),
        "labels kept in 8 bits": ("value", {"label": lambda target: target.astype("u1")}),
    },
    (binary_cross_entropy_with_logits_backward, "f32"): {
        "a mean over the batch alone": ("value", {"count": lambda x: len(np.atleast_1d(x))}),
        "the sigmoid overflows": ("nan", {"sigmoid": lambda x: np.exp(x) / (1 + np.exp(x))}),
    },
    (scaled_dot_product_attention_backward, "f16"): {
        "delta left out": ("value", {"delta": lambda *_: 0}),
        "delta from the first block of keys": (
            "value",
            {"delta": lambda _g, _y, p, dp: total((p * dp)[..., :128], -1)},
        ),
        "the mask is not applied again": ("value", {"causal": lambda *_: True}),
        "the diagonal is masked": ("value", {"causal": partial(np.tri, k=-1)}),
        "lse read in base 2": ("value", {"weights": lambda scores, lse: np.exp2(scores * F4(np.log2(np.e)) - lse)}),
        "the key's gradient is not scaled": ("value", {"of_key": lambda _: 1}),
        "a shared key gets one head's gradient": ("value", {"over_heads": first(lambda _: 1)}),
        "a ragged block of queries is lost": ("value", {"over_queries": whole_blocks}),
    },
    (rotary_embedding_backward, "f32"): {
        "turned forwards again": ("value", {"back": 1}),
        "always in halves": ("value", {"pairing": lambda _: "half"}),
        "the part that does not turn gets nothing": ("value", {"rest": np.zeros_like}),
        "positions counted from 0": ("value", {"place": lambda ids: np.arange(ids.shape[-1])}),
    },
}

STYLES = {
    ("cross_entropy_backward", "bf16"): {
        "a softmax of its own": partial(cross_entropy_backward, softmax=own_softmax),
        "lse saved in bf16": partial(
            cross_entropy_backward, softmax=lambda x, lse: np.exp(x - wide(lse.astype("bfloat16")))
        ),
    },
    ("scaled_dot_product_attention_backward", "f16"): {
        "delta from the weights, and operands in f16": partial(
            scaled_dot_product_attention_backward,
            delta=lambda _g, _y, p, dp: total(p * dp, -1),
            over_queries=lambda a, b: wide(a.astype("f2")) @ b,
        )
    },
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_another_style_passes(cases, style):
    cases.assert_pass(style)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)
