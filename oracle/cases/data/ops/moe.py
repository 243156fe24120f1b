"""Data for routers and experts."""

from math import sqrt

import numpy as np

from opgold.oracle.cases.data.makers import Wanted, maker
from opgold.spec.dtypes import Array


def _with_a_favourite(wanted: Wanted) -> Array:
    logits = wanted.draws.bell(wanted.shape).reshape(-1, wanted.shape[-1]) * 2
    logits[2::3, -1] += 4
    if wanted.pattern == "logits":  # Their exponentials overflow, or all underflow.
        logits[0::3] += 100
        logits[1::3] -= 120 if wanted.call["routing_mode"] == "softmax" else 20
    return logits


@maker
def untied_router_scores(wanted: Wanted) -> Array:
    """A token that may go to either of two experts would leave the gradients of both unjudged."""
    logits = _with_a_favourite(wanted)
    ranks = np.argsort(np.argsort(logits, kind="stable"), kind="stable")
    gap = 4 * wanted.dtype.unit * np.abs(logits).max(-1, keepdims=True, initial=0)
    return (logits + np.maximum(ranks - (logits.shape[1] - 2 - wanted.call["top_k"]), 0) * gap).reshape(wanted.shape)


@maker
def router_scores(wanted: Wanted) -> Array:
    """Among ordinary tokens, some whose two best are close, some that tie for the last place, and a favoured expert."""
    logits = _with_a_favourite(wanted)
    ranked, last = np.argsort(-logits, kind="stable"), wanted.call["top_k"] - 1
    for token, (place, ratio) in {1: (0, 63 / 64), 3: (last, 1), 6: (last, 1 - 2.0**-23)}.items():
        if token < len(logits) and place + 1 < logits.shape[1]:
            logits[token, ranked[token, place + 1]] = logits[token, ranked[token, place]] * ratio
    return logits.reshape(wanted.shape)


@maker
def score_corrections(wanted: Wanted) -> Array:
    """Large enough to change the choice, and so negative that a group which is masked with 0 wins."""
    return wanted.draws.bell(wanted.shape) / 4 - 1.5


@maker
def expert_weights(wanted: Wanted) -> Array:
    """Scaled to keep results near 1, where activations and limits tell."""
    return wanted.draws.bell(wanted.shape) / sqrt(wanted.shape[-1])
