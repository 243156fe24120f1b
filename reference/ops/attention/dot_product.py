"""The attention that every variant shares."""

from math import prod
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

# Of the queries, the keys and the values.
Scales = tuple[Real, Real | None, Real | None]


class Attended(NamedTuple):
    y: Real
    lse: Real | None  # If the call asks for it. It has the shape of y without the width.


class Positions(NamedTuple):
    """Within their sequences. Each broadcasts to the scores."""

    queries: Array
    keys: Array
    is_real: Array | None = None  # Which keys are not padding, if some are.


def scaled(x: Real, scale: Real | None) -> Real:
    """Keys or values."""
    return x if scale is None else (x * allow_scaling_last(scale)).narrowed()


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
    is_empty = no_key | ~_in_row(scores.near != -np.inf)
    lse = where(is_empty, empty_lse(call), lse)
    lse = lse.unjudged_where(is_empty & _in_row(expanded(scores.radius == np.inf, scores.shape)))
    lse = hull(lse, lse.constant(-np.inf), no_score & ~no_key)
    return lse.allowing(NAN, no_score & (~no_key | (lse.model.profile.masked_row != "zero")))


def _averaged(call: Call, scores: Real, keep: Array, is_real: Array, value: Real, in_parts: bool) -> Attended:
    """The softmax-weighted average over the keys that each query keeps. A kernel may take them `in_parts`."""
    keep = expanded(keep, np.broadcast_shapes(keep.shape, (1, scores.shape[-1])))
    skipped, tainted, no_key = NOWHERE, NOWHERE, ~_in_row(keep)
    if not every(keep):
        skipped = both(~keep, is_real)
        # A kernel that masks by adding −inf turns a masked NaN or +inf into NaN.
        tainted = _in_row(both(skipped, either(~(scores.near < np.inf), scores.lost())))
        # The weights of a query with no key are replaced. Until then they are kept finite, which is quicker.
        scores = where(keep, scores, Real(scores.model, scores.model.numbers.lift(np.where(no_key, 0, -np.inf))))
    no_score = no_key | ~_in_row(~either(scores.near == -np.inf, scores.flagged(NEG_INF)))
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


def _visible(call: Call, positions: Positions) -> Array:
    """What the causal limit and the window leave."""
    own, columns, _ = positions
    keep = columns <= own if call.args.get("is_causal", True) else EVERYWHERE
    if (window := call.args.get("sliding_window")) is None:
        return keep
    return both(keep, own - (not call["window_counts_query"]) - columns < window)


def _with_sink(scores: Real, keep: Array, is_real: Array, value: Real, sink: Real) -> tuple[Real, Array, Array, Real]:
    """A sink is one more key, which every query sees, and whose value is zero."""
    sink = sink.move(lambda array: expanded(array, (*scores.shape[:-1], 1)))
    nothing = Real.of(value.model, np.zeros((*value.shape[:-2], 1, value.shape[-1])))
    return (
        concatenate([scores, sink], -1),
        np.concatenate([expanded(keep, scores.shape), sink.near != -np.inf], -1),
        np.concatenate([is_real, np.ones((*is_real.shape[:-1], 1), bool)], -1) if is_real.ndim else is_real,
        concatenate([value, nothing], -2),
    )


def _weighed(
    call: Call, scores: Real, keep: Array, is_real: Array, value: Real, sink: Real | None, in_parts: bool
) -> Attended:
    if sink is None:
        return _averaged(call, scores, keep, is_real, value, in_parts)
    y, lse = _averaged(call, *_with_sink(scores, keep, is_real, value, sink), in_parts)
    # A kernel may give up on a query with no key before it meets the sink.
    no_key = ~(keep & np.ones(scores.shape[-1], bool)).any(-1, keepdims=True)
    return Attended(y.allowing(ZERO, np.isnan(y.near) & no_key), lse)


def attend(
    call: Call,
    x: Real,
    key: Real,
    value: Real,
    mask: Ball | None,
    scales: Scales,
    sink: Real | None = None,
    positions: Positions | None = None,
    in_parts: bool = False,
) -> Attended:
    """Tensors are [..., heads, length, width], and `sink` is [heads]. The other settings come from the call.

    The heads that share keys become the rows of one product, so that the keys are not repeated.
    """
    (q_scale, k_scale, v_scale), queries, keys = scales, x.shape[-2], key.shape[-2]
    is_grouped = x.ndim > 2 and x.shape[-3] != key.shape[-3]

    def folded(array: Array) -> Array:
        if not is_grouped or prod(array.shape[-3:-1]) == 1 < x.shape[-3] * queries:
            return array
        heads, groups, batch, last = x.shape[-3], key.shape[-3], array.shape[:-3], array.shape[-1] if array.ndim else 1
        return expanded(array, (*batch, heads, queries, last)).reshape(*batch, groups, heads // groups * queries, last)

    def in_groups(ball: Real) -> Real:
        return ball.move(folded) if is_grouped else ball

    positions = positions or Positions(np.arange(queries)[:, None] + first_query(call, queries, keys), np.arange(keys))
    keep, is_real, value = _visible(call, positions), EVERYWHERE, scaled(value, v_scale)
    if positions.is_real is not None:
        is_real = positions.is_real
        keep, value = both(keep, is_real), where(is_real.swapaxes(-1, -2), value, 0)
    scores = without_split_k(in_groups(x * allow_rewritten_scale(q_scale))) @ scaled(key, k_scale).swapaxes(-1, -2)
    if cap := call.args.get("softcap"):
        scores = softcap_logits(scores, scores.constant(cap))
    if isinstance(mask, Integer):
        keep = both(keep, mask.value)
    elif isinstance(mask, Real):
        finite = mask.near != -np.inf
        keep, scores = both(keep, finite), scores + in_groups(where(finite, mask, 0).carried_through(x.shape[-1]))
    if sink is not None:
        sink = in_groups(sink[:, None, None]) if x.ndim > 2 else sink
    elif call.args.get("smooth_softmax"):
        sink = x.constant(0)
    y, lse = _weighed(call, scores, folded(keep), is_real, value, sink, in_parts)
    if not is_grouped:
        return Attended(y, lse)
    rows = (*y.shape[:-3], *x.shape[-3:-1])
    return Attended(y.reshape((*rows, value.shape[-1])), lse and lse.reshape(rows))
