"""The attention that every variant shares."""

from typing import NamedTuple

import numpy as np

from opgold.reference.algorithms.exponentials import log_of_denominator
from opgold.reference.arithmetic.allowances import (
    allow_16_bit_partial_states,
    allow_16_bit_weights,
    allow_rewritten_scale,
    allow_scaling_last,
    without_split_k,
)
from opgold.reference.arithmetic.arrays import EVERYWHERE, NOWHERE, both, either, every, expanded, some, summed
from opgold.reference.arithmetic.ball import Ball, concatenate, where
from opgold.reference.arithmetic.comparison import hull
from opgold.reference.arithmetic.functions import log
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.interval import NAN, NEG_INF, ZERO
from opgold.reference.arithmetic.real import Real
from opgold.reference.ops.activation import softcap_logits, softmax
from opgold.spec.call import Call
from opgold.spec.dtypes import Array
from opgold.spec.rules.ops.attention import empty_lse, first_query, returns_lse


class Attended(NamedTuple):
    y: Real
    lse: Real | None  # If the call asks for it. It has the shape of y without the width.


def scaled(x: Real, scale: Real | None) -> Real:
    """Keys or values."""
    return x if scale is None else (x * allow_scaling_last(scale)).narrowed()


def _per_query_head(x: Real, query: Real) -> Real:
    if x.ndim < 3 or x.shape[-3] == query.shape[-3]:
        return x
    return x.move(lambda array: np.repeat(array, query.shape[-3] // x.shape[-3], axis=-3))


def in_lse_base(call: Call, lse: Real) -> Real:
    return lse / log(lse.constant(2)) if call["lse_base"] == "two" else lse


def _in_row(mask: Array) -> Array:
    return summed(mask, (-1,), keepdim=True)


def _lse(call: Call, scores: Real, no_key: Array, no_score: Array) -> Real:
    """Scores that are all −inf may count as no keys. Those, and +inf, may also give NaN as they are shifted."""
    lse = in_lse_base(call, log_of_denominator(scores))
    lse = lse.allowing(NAN, np.isinf(lse.near))
    if not some(no_score):
        return lse
    is_empty = ~_in_row(scores.near != -np.inf)
    lse = where(is_empty, empty_lse(call), lse)
    lse = lse.unjudged_where(is_empty & _in_row(expanded(scores.radius == np.inf, scores.shape)))
    lse = hull(lse, lse.constant(-np.inf), no_score & ~no_key)
    return lse.allowing(NAN, no_score & (~no_key | (lse.model.profile.masked_row != "zero")))


def _averaged(call: Call, scores: Real, keep: Array, value: Real, in_parts: bool) -> Attended:
    """The softmax-weighted average over the keys that each query keeps. A kernel may take them `in_parts`."""
    keep = expanded(keep, np.broadcast(keep, scores.value).shape)
    skipped = ~keep if not every(keep) else NOWHERE
    # A kernel that masks by adding −inf turns a masked NaN or +inf into NaN.
    tainted = _in_row(both(skipped, either(~(scores.near < np.inf), scores.lost()))) if some(skipped) else NOWHERE
    scores = where(keep, scores, -np.inf)
    no_key = ~_in_row(keep)
    no_score = ~_in_row(~either(scores.near == -np.inf, scores.flagged(NEG_INF)))
    weights = softmax(scores, -1)
    weights = where(no_key, 0, weights) if some(no_key) else weights
    y = allow_16_bit_weights(weights, value, skipped=skipped)
    y = allow_16_bit_partial_states(y, weights, value) if in_parts else y
    if y.model.data.is_half and not y.model.ideal and some(np.isinf(value.near)):
        # A weight that is narrowed to zero makes 0·inf.
        vanishes = keep & (weights.near - weights.radius <= 2 * y.model.underflow_of(y.model.data))
        y = y.allowing(NAN, vanishes.astype(np.float32) @ np.isinf(value.near) > 0)
    if some(no_key):
        y.model.profile.note("masked row")
    convention = y.model.profile.masked_row
    if convention == "nan":
        y = where(no_key, np.nan, y)
    y = y.allowing(NAN, tainted | no_key & (convention == "either")).allowing(ZERO, no_score & ~no_key)
    y = y.replaced(signed_zero=False)
    if not returns_lse(call):
        return Attended(y, None)
    lse = _lse(call, scores, no_key, no_score).allowing(NAN, tainted).replaced(signed_zero=False)
    return Attended(y, lse.move(lambda array: expanded(array[..., 0], y.shape[:-1])))


def _visible(call: Call, queries: int, keys: int) -> Array:
    """What the causal limit and the window leave."""
    causal, window = call.args.get("is_causal", True), call.args.get("sliding_window")
    if not causal and window is None:
        return np.ones((), bool)
    own, columns = np.arange(queries)[:, None] + first_query(call, queries, keys), np.arange(keys)
    keep = columns <= own if causal else EVERYWHERE
    return keep if window is None else both(keep, own - (not call["window_counts_query"]) - columns < window)


def _with_sink(scores: Real, keep: Array, value: Real, sink: Real) -> tuple[Real, Array, Real]:
    """A sink is one more key, which every query sees, and whose value is zero."""
    shape = np.broadcast(keep, scores.value).shape
    sink = sink.move(lambda array: expanded(array, (*shape[:-1], 1)))
    nothing = Real.of(value.model, np.zeros((*value.shape[:-2], 1, value.shape[-1])))
    return (
        concatenate([scores.move(lambda array: expanded(array, shape)), sink], -1),
        np.concatenate([expanded(keep, shape), sink.near != -np.inf], -1),
        concatenate([value, nothing], -2),
    )


def _scores(call: Call, x: Real, key: Real) -> Real:
    scores = without_split_k(x) @ key.swapaxes(-1, -2)
    return softcap_logits(scores, scores.constant(cap)) if (cap := call.args.get("softcap")) else scores


def _weighed(call: Call, scores: Real, keep: Array, value: Real, sink: Real | None, in_parts: bool = False) -> Attended:
    if sink is None:
        return _averaged(call, scores, keep, value, in_parts)
    y, lse = _averaged(call, *_with_sink(scores, keep, value, sink), in_parts)
    # A kernel may give up on a query with no key before it meets the sink.
    no_key = ~(keep & np.ones(scores.shape[-1], bool)).any(-1, keepdims=True)
    return Attended(y.allowing(ZERO, np.isnan(y.near) & no_key), lse)


def attend(
    call: Call,
    x: Real,
    key: Real,
    value: Real,
    mask: Ball | None,
    scales: tuple[Real, Real | None, Real | None],
    sink: Real | None = None,
) -> Attended:
    """Tensors are [..., heads, length, width], and `sink` is [heads]. The other settings come from the call."""
    q_scale, k_scale, v_scale = scales
    key, value = _per_query_head(scaled(key, k_scale), x), _per_query_head(scaled(value, v_scale), x)
    scores = _scores(call, x * allow_rewritten_scale(q_scale), key)
    keep = _visible(call, x.shape[-2], key.shape[-2])
    if isinstance(mask, Integer):
        keep = keep & mask.value
    elif isinstance(mask, Real):
        finite = mask.near != -np.inf
        bias = where(finite, mask, 0)
        keep, scores = keep & finite, scores + bias.carried_through(x.shape[-1])
    if sink is not None:
        return _weighed(call, scores, keep, value, sink[:, None, None] if x.ndim > 2 else sink)
    return _weighed(call, scores, keep, value, x.constant(0) if call.args.get("smooth_softmax") else None)


def attend_in_groups(call: Call, x: Real, key: Real, value: Real, q_scale: Real, sink: Real | None) -> Attended:
    """As `attend` on one sequence, for a kernel that may split its keys.

    The heads that share keys become the rows of one product, so that the keys are not repeated.
    """
    (heads, queries, _), (groups, keys, _) = x.shape, key.shape

    def folded(array: Array) -> Array:
        last = array.shape[-1] if array.ndim else 1
        return expanded(array, (heads, queries, last)).reshape(groups, heads // groups * queries, last)

    scores = _scores(call, (x * allow_rewritten_scale(q_scale)).move(folded), key)
    keep = folded(_visible(call, queries, keys) & np.ones(keys, bool))
    y, lse = _weighed(call, scores, keep, value, sink and sink[:, None, None].move(folded), in_parts=True)
    return Attended(y.reshape((heads, queries, value.shape[-1])), lse and lse.reshape((heads, queries)))
