"""Which experts a token may go to, and with what weights."""

from collections.abc import Iterator
from functools import reduce
from itertools import combinations, islice
from typing import NamedTuple

import numpy as np

from opgold.reference.arithmetic.allowances import allow_absolute_tail
from opgold.reference.arithmetic.arrays import summed
from opgold.reference.arithmetic.ball import where
from opgold.reference.arithmetic.comparison import ends, hull, less
from opgold.reference.arithmetic.functions import absolute, exp, sigmoid
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.selection import maximum
from opgold.reference.ops.activation import softmax
from opgold.spec.call import Call
from opgold.spec.dtypes import Array

# A token with more ways to break its ties is not judged.
MOST_ROUTES = 128


class Routes(NamedTuple):
    """First each token's true route, in order. Then every other that rounding or a tie allows."""

    token: Array
    experts: Array  # [routes, top_k].
    unknown: Array  # By token: where the choice cannot be judged.


def _affinity(call: Call, logits: Real) -> Real:
    return softmax(logits, -1) if call["routing_mode"] == "softmax" else allow_absolute_tail(sigmoid(logits))


def _best(scores: Array, count: int) -> Array:
    return np.argsort(-scores, axis=-1, kind="stable")[..., :count]


def _is_close(low: Array, high: Array, best: Array) -> Array:
    """The rows in which something that was left out may reach something that was chosen."""
    rest, chosen = high.copy(), (np.arange(len(best)), best.T)
    rest[chosen] = np.nan
    return summed(rest >= reduce(np.minimum, low[chosen])[:, None], (-1,), keepdim=False)


def _choices(low: Array, high: Array, count: int) -> Iterator[list[int]]:
    """Sets of `count` items that hold all which are surely among the best, and none which surely is not."""
    possible = high >= np.sort(low)[-count]
    sure = low > (np.sort(high)[-count - 1] if count < len(high) else -np.inf)
    for more in combinations(np.flatnonzero(possible & ~sure).tolist(), count - int(sure.sum())):
        yield sorted([*np.flatnonzero(sure).tolist(), *more])


def _group_scores(scores: Array, groups: int) -> Array:
    if groups == 1:  # It is kept whatever it scores.
        return np.zeros((len(scores), 1))
    return np.sort(scores.reshape(len(scores), groups, scores.shape[1] // groups), -1)[..., -2:].sum(-1)


def _within(scores: Array, kept: Array, groups: int) -> Array:
    """−inf outside the groups that are kept."""
    if groups == 1:
        return scores
    group = np.arange(scores.shape[-1]) // (scores.shape[-1] // groups)
    return np.where((group == kept[..., None]).any(-2), scores, -np.inf)


def routes(call: Call, logits: Real, bias: Real | None) -> Routes:
    """`logits` is [tokens, experts]."""
    count, groups, kept = call["top_k"], call["n_group"], call["topk_group"]
    mixer = call["routing_mode"] == "sparse_mixer"
    score = logits if mixer else _affinity(call, logits)
    score = score if bias is None else score + bias
    low, high = (np.broadcast_to(end, score.shape) for end in ends(score))
    best_groups = _best(by_group := _group_scores(score.near, groups), kept)
    # Weights that underflow to the same number still have different logits.
    experts = _best(_within(logits.near if bias is None else score.near, best_groups, groups), count)
    token, unknown = np.arange(len(experts)), np.zeros(len(experts), bool)
    if logits.model.ideal:
        return Routes(token, experts, unknown)

    rounding = logits.model.unit * np.abs(np.nan_to_num(by_group))
    group_low, group_high = _group_scores(low, groups) - rounding, _group_scores(high, groups) + rounding
    close = _is_close(_within(low, best_groups, groups), _within(high, best_groups, groups), experts)
    close |= _is_close(group_low, group_high, best_groups) | mixer & _is_close(low, high, experts[:, :1])
    unordered = (np.isnan(score.near) | score.lost()).any(-1)
    unknown |= unordered & ~score.surely_nan().all(-1)

    def alternatives(t: int) -> Iterator[list[int]]:
        for choice in map(np.array, _choices(group_low[t], group_high[t], kept)):
            for chosen in _choices(_within(low[t], choice, groups), _within(high[t], choice, groups), count):
                # The sparse mixer weighs its first pick differently from its second.
                orders = [chosen, chosen[::-1]] if mixer else [chosen]
                yield from (order for order in orders if not mixer or high[t, order[0]] >= low[t, order[-1]])

    others = []
    for t in np.flatnonzero(close & ~unordered).tolist():
        found = list(islice(alternatives(t), MOST_ROUTES + 1))
        unknown[t] = len(found) > MOST_ROUTES
        others += [] if unknown[t] else [(t, *each) for each in found]
    further = np.array(others, int).reshape(len(others), count + 1)
    return Routes(np.append(token, further[:, 0]), np.vstack([experts, further[:, 1:]]), unknown)


def _mixer_weights(logits: Real, experts: Array, eps: float) -> Real:
    """Each pick's softmax weight among the logits that are close to it, without those picked before."""
    picked = logits[np.arange(len(experts))[:, None], experts][..., None]
    logits = logits[:, None]
    is_pick = experts[..., None] == np.arange(logits.shape[-1])
    gone = is_pick.cumsum(1) > is_pick
    far = less(logits.constant(2 * eps), (picked - logits) / maximum(absolute(logits), picked))
    terms = exp(logits - picked)
    terms = hull(where(far.value, 0, terms), where(far.value, terms, 0), far.undecided)
    return 1 / where(gone, 0, terms).sum(-1)


def route_weights(call: Call, found: Routes, logits: Real, given: Real | None) -> Real:
    """[routes, top_k]."""
    if given is None and call["routing_mode"] == "sparse_mixer":
        weights = _mixer_weights(logits[found.token], found.experts, call["sparse_mixer_eps"])
    else:
        weights = (_affinity(call, logits) if given is None else given)[found.token[:, None], found.experts]
    if call["renormalize"]:
        weights = weights / weights.sum(-1, keepdim=True)
    if call["routed_scaling_factor"] != 1:
        weights = weights * call["routed_scaling_factor"]
    return weights.narrowed()
