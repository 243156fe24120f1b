from dataclasses import replace

import numpy as np

from opgold.reference.ball import Ball, where
from opgold.reference.integer import Integer
from opgold.reference.interval import NAN, ZERO
from opgold.reference.ops.activation import softmax
from opgold.reference.real import Real
from opgold.reference.sums import matrix_product
from opgold.spec.dtypes import Array


def _per_query_head(x: Real, scale: Real | None, query: Real) -> Real:
    x = x if scale is None else (x * scale).narrowed()
    if x.ndim < 3 or x.shape[-3] == query.shape[-3]:
        return x
    return x.move(lambda array: np.repeat(array, query.shape[-3] // x.shape[-3], axis=-3))


def _narrowed_weights_error(weights: Real, value: Real) -> Array | float:
    """16-bit kernels round the weights before the second product.

    The worst case, u·Σ|pv|, would hide real faults on long rows. Roundings are taken to share one bias, plus three
    standard deviations of noise; this is a heuristic.
    """
    data = weights.model.data
    if weights.model.ideal or not data.is_half:
        return 0.0
    p, v = (np.where(np.isfinite(x.near), x.near, 0) for x in (weights, value))
    likely = np.abs(p @ v) + 3 * np.sqrt(p**2 @ v**2)
    return data.unit * np.minimum(p @ np.abs(v), likely) + data.smallest / 2 * ((p > 0) @ np.abs(v))


def attend(scores: Real, keep: Array, value: Real) -> Real:
    """The softmax-weighted average over the keys that each query keeps."""
    keep = np.broadcast_to(keep, np.broadcast_shapes(keep.shape, scores.shape))
    # A kernel that masks by adding −inf turns a masked NaN or +inf into NaN.
    tainted = (~keep & (scores.lost() | ~(scores.near < np.inf))).any(-1, keepdims=True)
    scores = where(keep, scores, -np.inf)
    no_key = np.asarray(~keep.any(-1, keepdims=True))
    no_score = (scores.near == -np.inf).all(-1, keepdims=True)
    weights = where(no_key, 0, softmax(scores, -1))
    y = matrix_product(weights, value, skipped=~keep).widened(_narrowed_weights_error(weights, value))
    if y.model.data.is_half and not y.model.ideal and np.isinf(value.near).any():
        vanishes = keep & (weights.near - weights.radius <= y.model.data.smallest)  # Once narrowed, it makes 0·inf.
        y = y.allowing(NAN, vanishes.astype(np.float32) @ np.isinf(value.near) > 0)
    convention = y.model.profile.masked_row
    if convention == "nan":
        y = where(no_key, np.nan, y)
    y = y.allowing(NAN, tainted | no_key & (convention == "either")).allowing(ZERO, no_score & ~no_key)
    return replace(y, signed_zero=False)


def scaled_dot_product_attention(
    x: Real,
    key: Real,
    value: Real,
    attn_mask: Ball | None,
    is_causal: bool,
    q_scale: Real,
    k_scale: Real | None,
    v_scale: Real | None,
) -> Real:
    key, value = _per_query_head(key, k_scale, x), _per_query_head(value, v_scale, x)
    # A kernel may divide by the scale's inverse, split the scale over both factors, or fold log2(e) into it.
    scores = (x * q_scale.widened(4 * x.model.unit * q_scale.size)) @ key.swapaxes(-1, -2)
    keep = np.tri(x.shape[-2], key.shape[-2], dtype=bool) if is_causal else np.ones((), bool)
    if isinstance(attn_mask, Integer):
        keep = keep & attn_mask.value
    elif isinstance(attn_mask, Real):
        finite = attn_mask.near != -np.inf
        bias = where(finite, attn_mask, 0)
        keep, scores = keep & finite, scores + bias.carried_through(x.shape[-1])
    return attend(scores, keep, value)
