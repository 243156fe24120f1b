import numpy as np

from opgold.reference.algorithms.exponentials import below_the_maximum, sum_of_exponentials
from opgold.reference.arithmetic.allowances import allow_weighing_by_rounded_lse, without_split_k
from opgold.reference.arithmetic.ball import concatenate, where
from opgold.reference.arithmetic.functions import exp, log
from opgold.reference.arithmetic.interval import NAN
from opgold.reference.arithmetic.real import Real
from opgold.reference.ops.attention.dot_product import in_lse_base
from opgold.reference.ops.reduction import logsumexp
from opgold.spec.call import Call
from opgold.spec.rules.ops.attention import empty_lse


def reduce_attention_states(call: Call, x: Real, lse: Real, dim: int) -> tuple[Real, Real]:
    x, lse = x.move(lambda array: np.moveaxis(array, dim, -2)), lse.move(lambda array: np.moveaxis(array, dim, -1))
    is_empty = (lse.near == -np.inf) | (lse.near == empty_lse(call))
    scores = where(is_empty, -np.inf, lse * log(lse.constant(2)) if call["lse_base"] == "two" else lse)
    nothing, total = is_empty.all(-1), logsumexp(scores, -1, keepdim=False)

    exponentials = exp(below_the_maximum(scores, -1))
    weights = where(is_empty, 0, exponentials / sum_of_exponentials(exponentials, -1))
    weights = allow_weighing_by_rounded_lse(weights, total[..., None])
    y = without_split_k(weights[..., None, :]).dot(x, running=True, skipped=is_empty[..., None, :])[..., 0, :]

    if nothing.any():
        x.model.profile.note("masked row")
    convention = x.model.profile.masked_row
    y = where(nothing[..., None] & (convention == "nan"), np.nan, y)
    y = y.allowing(NAN, nothing[..., None] & (convention == "either"))
    merged = where(nothing, empty_lse(call), in_lse_base(call, total))
    merged = merged.allowing(NAN, np.where(nothing, convention != "zero", total.near == np.inf))
    return y.replaced(signed_zero=False), merged.replaced(signed_zero=False)


def merge_attention_states(call: Call, x: Real, lse: Real, other: Real, other_lse: Real) -> tuple[Real, Real]:
    states, logs = concatenate([x[None], other[None]], 0), concatenate([lse[None], other_lse[None]], 0)
    return reduce_attention_states(call, states, logs, 0)
