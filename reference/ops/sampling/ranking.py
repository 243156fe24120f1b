"""Every filter keeps the likeliest tokens of a row, so together they only decide how many."""

from collections.abc import Iterator
from math import prod
from typing import NamedTuple

import numpy as np

from opgold.reference.arithmetic.ball import where
from opgold.reference.arithmetic.functions import exp
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rows import taken
from opgold.reference.arithmetic.selection import shift
from opgold.reference.operands import operand_at
from opgold.spec.call import Call, is_tensor
from opgold.spec.dtypes import Array
from opgold.spec.rules.ops.sampling import NEUTRAL, takes_logits

# Rows are taken in blocks of about so many tokens.
TOKENS_AT_ONCE = 1 << 17


class Filters(NamedTuple):
    """Each is a column, with a value for each row."""

    top_k: Array  # From 1 to the number of tokens.
    top_p: Array
    min_p: Array
    order: str

    def staying(self, weights: Array) -> Array:
        """How many tokens stay, of weights that fall along each row from 1."""
        rank = np.arange(weights.shape[1])
        in_top_k, over_min_p = rank < self.top_k, weights >= self.min_p
        measured = (in_top_k | (self.order == "joint")) & (over_min_p | (self.order != "min_p_first"))
        total = np.where(measured, weights, 0).sum(1, keepdims=True)
        in_top_p = (weights.cumsum(1) - weights < self.top_p * total) | (self.top_p >= 1)
        return np.maximum((in_top_k & over_min_p & in_top_p).sum(1, keepdims=True), 1)


class Ranking(NamedTuple):
    """Some rows of a call, each sorted with its likeliest token first."""

    rows: slice
    tokens: Array
    x: Real
    weights: Real  # The probabilities over that of the likeliest token.
    temperature: Array
    filters: Filters

    def kept(self) -> Array:
        return np.arange(self.tokens.shape[1]) < self.filters.staying(self.weights.near)

    def unsorted(self, ranked: Array) -> Array:
        """Back in the order of the tokens."""
        result = np.empty_like(ranked)
        np.put_along_axis(result, self.tokens, ranked, 1)
        return result


def _column(call: Call, model: Model, name: str) -> Array:
    value = call.args.get(name)
    if is_tensor(value):
        ball = operand_at(model, call, name, ...)
        value = ball.value if isinstance(ball, Integer) else ball.near
    values = np.asarray(NEUTRAL[name] if value is None else value, np.float64)
    return np.broadcast_to(values, call.shape("x")[:-1]).reshape(-1, 1)


def _weights(call: Call, x: Real, temperature: Array) -> Real:
    if not takes_logits(call):
        return x / shift(x, 1)
    scores = x if (temperature == 1).all() else x / Real.of(x.model, temperature)
    return exp(scores - shift(scores, 1))


def rankings(call: Call, model: Model) -> Iterator[Ranking]:
    *lead, length = call.shape("x")
    top_k, top_p, min_p, temperature = (_column(call, model, name) for name in NEUTRAL)
    top_k = np.where(temperature == 0, 1, np.where(top_k > 0, np.minimum(top_k, length), length)).astype(np.int64)
    temperature, step = np.where(temperature == 0, 1, temperature), max(TOKENS_AT_ONCE // length, 1)
    for start in range(0, prod(lead), step):
        rows = slice(start, min(start + step, prod(lead)))
        index = np.unravel_index(np.arange(rows.start, rows.stop), lead) if lead else None
        x = operand_at(model, call, "x", index)
        x = taken(x, tokens := np.argsort(-x.near, 1, kind="stable"))
        filters = Filters(top_k[rows], top_p[rows], min_p[rows], call["filter_order"])
        yield Ranking(rows, tokens, x, _weights(call, x, temperature[rows]), temperature[rows], filters)


def filtered(call: Call, x: Real, kept: Array) -> Real:
    """What a filter returns, once it is known which tokens stay."""
    if takes_logits(call):
        return where(kept, x, -np.inf)
    x = where(kept, x, 0)
    return x / x.sum(1, keepdim=True).narrowed()
