from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple, cast

import numpy as np

from opgold.reference.arithmetic.allowances import allow_absolute_tail
from opgold.reference.arithmetic.ball import concatenate
from opgold.reference.arithmetic.functions import sigmoid
from opgold.reference.arithmetic.grouping import AlongAxes
from opgold.reference.arithmetic.interval import CHOICE, Interval, flag
from opgold.reference.arithmetic.outputs import RADIUS_ROUNDING
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.selection import clamp
from opgold.reference.ops.activation import activate
from opgold.reference.ops.moe.routing import Routes, route_weights, routes
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, DType

# Experts are multiplied as one padded stack while their weights hold no more than this.
STACK_ELEMENTS = 1 << 12


@dataclass(eq=False)
class Routed(Real):
    """A result that spans all the routes of each token. It keeps them apart too, for the judge."""

    by_route: Real | None = None
    tied: Array = field(default_factory=lambda: np.zeros((), bool))

    def interval(self, dtype: DType) -> Interval:
        spanning = super().interval(dtype)
        return spanning._replace(flags=spanning.flags | flag(self.tied & (self.radius < np.inf), CHOICE))


def by_token(x: Real) -> Real:
    return x.reshape((prod(x.shape[:-1]), x.shape[-1]))


class _Stack(NamedTuple):
    """Experts that are multiplied at once."""

    experts: Array
    rows: Array  # [experts, rows]: those that each one takes, padded with its last.


def _stacks(expert: Array, elements: int) -> Iterator[_Stack]:
    """`expert` has that of each row, and `elements` is the size of an expert's largest matrix."""
    order, counts = np.argsort(expert, kind="stable"), np.bincount(expert)
    used, starts, step = np.flatnonzero(counts), counts.cumsum() - counts, max(STACK_ELEMENTS // max(elements, 1), 1)
    for first in range(0, len(used), step):
        own = used[first : first + step]
        place = np.minimum(np.arange(counts[own].max()), counts[own, None] - 1)
        yield _Stack(own, order[starts[own, None] + place])


def _projected(rows: Real, expert: Array, stacks: list[_Stack], weights: Real, bias: Real | None) -> Real:
    """Each row times the matrix of its own expert."""

    def product(stack: _Stack) -> Real:
        matrices = weights.move(lambda array: array[stack.experts].swapaxes(1, 2))
        return rows.move(lambda array: array.take(stack.rows, 0)).dot(matrices, running=bias is not None)

    taken, place = np.concatenate([stack.rows.ravel() for stack in stacks]), np.empty(len(expert), np.intp)
    place[taken] = np.arange(len(taken))

    def in_order(*parts: Array) -> Array:
        flat = [part.reshape(prod(part.shape[:2]), part.shape[2]) for part in parts]
        return (np.concatenate(flat) if len(flat) > 1 else flat[0]).take(place, 0)

    y = Real.merge(in_order, list(map(product, stacks)))
    return y if bias is None else y.narrowed() + bias[expert].carried_through(rows.shape[-1])


def _activated(call: Call, gate: Real, up: Real | None) -> Real:
    name = "gelu_tanh" if call["gelu_mode"] == "tanh" else call["activation"]
    if call["swiglu_fusion"] == "interleaved":
        gate, up = gate[:, 0::2], gate[:, 1::2]
    elif call["swiglu_fusion"] == "halves":
        gate, up = gate[:, : gate.shape[1] // 2], gate[:, gate.shape[1] // 2 :]
    if name == "swiglu" and up is not None:
        limit = call["swiglu_limit"]
        gate, up = clamp(gate.narrowed(), None, limit), clamp(up.narrowed(), limit and -limit, limit)
        gate, up = gate * allow_absolute_tail(sigmoid(gate * call["swiglu_alpha"])), up + call["swiglu_beta"]
    elif name != "identity":
        gate = cast(Real, activate(gate, name))
    return gate if up is None else gate.narrowed() * up.narrowed()


def _spanning(by_route: Real, found: Routes, shape: tuple[int, ...]) -> Real:
    tokens = len(found.unknown)
    y, unknown = by_route[:tokens], found.unknown[:, None]
    if len(found.token) > tokens:
        others, token = by_route[tokens:], found.token[tokens:]
        reach = (np.abs(others.near - y.near[token]) + others.radius) * RADIUS_ROUNDING
        spread = np.zeros(y.shape)
        np.maximum.at(spread, token, np.where(np.isfinite(reach) & (others.flags == 0), reach, np.inf))
        y, unknown = y.widened_to(spread), unknown | (spread == np.inf)
    y = y.replaced(signed_zero=False).unjudged_where(unknown).reshape(shape)
    tied = (np.bincount(found.token) > 1).reshape(*shape[:-1], 1)
    by_route = by_route.replaced(signed_zero=False)
    return Routed(y.model, y.value, y.radius, y.flags, noise=y.noise, by_route=by_route, tied=tied)


def moe(
    call: Call,
    x: Real,
    router_logits: Real,
    fc1_experts: Real,
    fc2_experts: Real,
    fc1_bias: Real | None,
    fc2_bias: Real | None,
    fc3_experts: Real | None,
    fc3_bias: Real | None,
    e_score_correction_bias: Real | None,
    router_weights: Real | None,
    shared_output: Real | None,
) -> Real:
    return mixture(
        call,
        x,
        (router_logits, e_score_correction_bias, router_weights),
        [(fc1_experts, fc1_bias), (fc2_experts, fc2_bias), (fc3_experts, fc3_bias)],
        shared_output,
    )


def mixture(
    call: Call,
    x: Real,
    router: tuple[Real, Real | None, Real | None],
    layers: list[tuple[Real | None, Real | None]],
    shared_output: Real | None,
    operand: Callable[[Real], Real] = lambda rows: rows,
) -> Real:
    """`router` is the logits, their correction and the given weights; `layers` the weights and bias of fc1 to fc3.

    The settings come from the call. `operand` is what becomes of rows before they meet a matrix.
    """
    if not prod(x.shape):
        return x
    logits, correction, given = router
    found = routes(call, by_token(logits), correction)
    weights = route_weights(call, found, by_token(logits), given and by_token(given)).reshape((-1, 1))
    expert, count = found.experts.reshape(-1), call["top_k"]
    stacks = list(_stacks(expert, max(prod(matrices.shape[1:]) for matrices, _ in layers if matrices)))

    def layer(rows: Real, weights: Real | None, bias: Real | None) -> Real | None:
        return weights and _projected(operand(rows), expert, stacks, weights, bias)

    rows = by_token(x)[np.repeat(found.token, count)]
    if on_input := call["apply_router_weight_on_input"]:
        rows = (rows * weights).narrowed()
    hidden = _activated(call, cast(Real, layer(rows, *layers[0])), layer(rows, *layers[2]))
    results = cast(Real, layer(hidden.narrowed(), *layers[1])).narrowed()
    terms = (results if on_input else (results * weights).narrowed()).reshape((-1, count, x.shape[-1]))
    if shared_output is not None:
        terms = concatenate([terms, by_token(shared_output)[found.token, None]], 1)
    # Experts often add their results straight into the output.
    return _spanning(terms.total(AlongAxes((1,), False, terms.shape[1]), in_data_type=True), found, x.shape)
