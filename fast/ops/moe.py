"""Rows are sorted by expert, so that each expert's share is one matrix product."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from opgold.fast.algorithms.gathering import picked
from opgold.fast.core.arguments import Stored
from opgold.fast.core.device import Device, Scalar
from opgold.fast.core.formats import decoder
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.activation import activate, softmax
from opgold.fast.scalar.activations import swiglu
from opgold.fast.scalar.arithmetic import add, multiply, order_key
from opgold.fast.scalar.elementary import exp, sigmoid
from opgold.fast.scalar.primitives import add_product, like, scalar
from opgold.spec.call import Call
from opgold.spec.dtypes import I64, DType

Layer = tuple[Tensor | None, Tensor | None]

_FEW_PRODUCTS = 3 << 22  # A row at a time, they take about as long as launching a product for each expert.


@scalar
def _score_group(at: Any, out: Any, scores: Any) -> None:
    token, group = at
    first = second = like(out[at], -math.inf)
    for i in range(scores.shape[2]):
        score = scores[token, group, i]
        first, second = max(first, score), max(second, min(first, score))
    out[at] = first + second if scores.shape[2] > 1 else first


@scalar
def _drop_group(at: Any, scores: Any, kept: Any) -> None:
    token, group = at
    for i in range(kept.shape[1]):
        if kept[token, i] == group:
            return
    for i in range(scores.shape[2]):
        scores[token, group, i] = -math.inf


@scalar
def _mixer_weight(scores: Any, token: int, pick: int, earlier: int, eps: float) -> Any:
    top = scores[token, pick]
    total = like(top, 0)
    for expert in range(scores.shape[1]):
        logit = scores[token, expert]
        if expert != earlier and not (top - logit) / max(abs(logit), top) > like(top, 2 * eps):
            total += exp(logit - top)
    return like(top, 1) / total


@scalar
def _weigh(token: int, out: Any, scores: Any, chosen: Any, mixer_eps: float, renormalize: int, factor: float) -> None:
    """A negative `mixer_eps` means that the scores are the weights already."""
    total = like(out[token, 0], 0)
    for i in range(chosen.shape[1]):
        pick, earlier = chosen[token, i], chosen[token, 0] if i else -1
        out[token, i] = scores[token, pick] if mixer_eps < 0 else _mixer_weight(scores, token, pick, earlier, mixer_eps)
        total += out[token, i]
    for i in range(chosen.shape[1]):
        out[token, i] = (out[token, i] / total if renormalize else out[token, i]) * like(total, factor)


@scalar
def _count(expert: int, out: Any, chosen: Any) -> None:
    out[expert] = 0
    for i in range(chosen.shape[0]):
        out[expert] += chosen[i] == expert


@scalar
def _take_row(at: Any, out: Any, x: Any, order: Any, repeats: int) -> None:
    out[at] = x[order[at[0]] // repeats, at[1]]


@scalar
def _combine(at: Any, out: Any, results: Any, places: Any) -> None:
    token, feature = at
    for i in range(places.shape[1]):
        out[at] += results[places[token, i], feature]


@cache
def _row_projector(dtype: DType) -> Scalar:
    decode = decoder(dtype)

    @scalar
    def project_row(at: Any, out: Any, rows: Any, matrices: Any, experts: Any) -> None:
        (row, column), total = at, like(out[at], 0)
        for k in range(rows.shape[1]):
            total = add_product(total, rows[row, k], decode(matrices[np.uint64(experts[row]), column, k]))
        out[at] = total

    return project_row


def _by_row(
    device: Device, out: Tensor, rows: Tensor, matrices: Tensor, bias: Tensor | None, experts: Tensor
) -> Tensor:
    """Where rows gain little by sharing a matrix, Python need not learn which experts were chosen."""
    matrices = matrices if matrices.dtype.compute is out.dtype else device.cast(matrices, out.dtype)
    device.each(_row_projector(matrices.dtype), out.shape, [out], rows, Stored(matrices), experts, work=rows.shape[1])
    return out if bias is None else device.map(add, out, picked(device, bias, 0, experts))


def _shares(device: Device, chosen: Tensor, experts: int) -> list[tuple[int, int]]:
    """Each expert that has rows, and how many."""
    counts = device.empty((experts,), I64)
    device.each(_count, experts, [counts], chosen, work=chosen.size)
    return [(expert, count) for expert, count in enumerate(device.download(counts).tolist()) if count]


def _top(device: Device, scores: Tensor, count: int) -> Tensor:
    return device.produce((scores.shape[0], count), I64, device.top_indices_into, scores, order_key)


def choice(device: Device, call: Call, logits: Tensor, correction: Tensor | None) -> tuple[Tensor, Tensor]:
    """Each token's experts, and its affinity with every expert."""
    mode, (tokens, experts), groups = call["routing_mode"], logits.shape, call["n_group"]
    if mode == "sparse_mixer":
        affinity = logits
    else:
        affinity = softmax(device, logits, 1) if mode == "softmax" else device.map(sigmoid, logits)
    scores = (affinity if groups > 1 else logits) if correction is None else device.map(add, affinity, correction)
    if groups > 1:
        scores, totals = device.copy(scores), device.empty((tokens, groups), logits.dtype)
        grouped = device.reshape(scores, (tokens, groups, experts // groups))
        device.each(_score_group, totals.shape, [totals], grouped, work=experts // groups)
        device.each(_drop_group, totals.shape, [grouped], _top(device, totals, call["topk_group"]))
    return _top(device, scores, call["top_k"]), affinity


def _route(
    device: Device, call: Call, logits: Tensor, correction: Tensor | None, given: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Each token's experts and their weights."""
    chosen, affinity = choice(device, call, logits, correction)
    weights = device.empty(chosen.shape, logits.dtype)
    source = affinity if given is None else device.reshape(given, logits.shape)
    eps = call["sparse_mixer_eps"] if call["routing_mode"] == "sparse_mixer" and given is None else -1.0
    device.each(
        _weigh, logits.shape[0], [weights], source, chosen, eps, call["renormalize"], call["routed_scaling_factor"]
    )
    return chosen, weights


def _activated(device: Device, call: Call, gate: Tensor, up: Tensor | None) -> Tensor:
    name, half = "gelu_tanh" if call["gelu_mode"] == "tanh" else call["activation"], gate.shape[1] // 2
    if call["swiglu_fusion"] == "interleaved":
        gate, up = gate.sliced(1, 0, step=2), gate.sliced(1, 1, step=2)
    elif call["swiglu_fusion"] == "halves":
        gate, up = gate.narrow(1, 0, half), gate.narrow(1, half, half)
    if name == "swiglu" and up is not None:
        settings = call["swiglu_alpha"], call["swiglu_beta"], call["swiglu_limit"] or math.inf
        return device.map(swiglu, gate, up, *settings)
    gate = gate if name == "identity" else activate(device, gate, name)
    return gate if up is None else device.map(multiply, gate, up)


def mixture(
    device: Device,
    call: Call,
    x: Tensor,
    router: tuple[Tensor, Tensor | None, Tensor | None],
    layers: list[Layer],
    shared_output: Tensor | None,
    operand: Callable[[Tensor], Tensor] = lambda rows: rows,
) -> Tensor:
    """`router` is the logits, their correction and the given weights; `layers` the weights and bias of fc1 to fc3.

    The settings come from the call. `operand` is what becomes of rows before they meet a matrix.
    """
    if not x.size:
        return x
    (logits, correction, given), compute, hidden = router, x.dtype.compute, x.shape[-1]
    tokens, experts = x.size // hidden, logits.shape[-1]
    logits = device.reshape(device.cast(logits, compute), (tokens, experts))
    chosen, weights = _route(device, call, logits, correction, given)
    flat = device.reshape(chosen, (chosen.size,))
    order = device.argsort(flat)
    is_dense = all(matrices is None or matrices.is_contiguous for matrices, _ in layers)
    is_small = tokens == 1 or flat.size * sum(m.size for m, _ in layers if m) <= _FEW_PRODUCTS * experts
    shares = None if is_small and is_dense and device.is_host else _shares(device, flat, experts)

    def in_order(matrix: Tensor, repeats: int) -> Tensor:
        out = device.empty((order.size, matrix.shape[1]), compute)
        device.each(_take_row, out.shape, [out], matrix, order, repeats)
        return out

    def project(rows: Tensor, matrices: Tensor | None, bias: Tensor | None) -> Tensor:
        assert matrices
        out, rows, start = device.empty((order.size, matrices.shape[1]), compute), operand(rows), 0
        if shares is None:
            return _by_row(device, out, rows, matrices, bias, picked(device, flat, 0, order))
        for expert, count in shares if out.size else ():
            part, matrix = out.narrow(0, start, count), matrices.select(0, expert)
            matrix = matrix if matrix.dtype.compute is compute else device.cast(matrix, compute)
            device.matmul_into(part, rows.narrow(0, start, count), matrix.swapaxes(0, 1))
            if bias is not None:
                device.assign(part, device.map(add, part, bias.select(0, expert)))
            start += count
        return out

    rows = in_order(device.reshape(x, (tokens, hidden)), call["top_k"])
    weights = in_order(device.reshape(weights, (order.size, 1)), 1)
    if on_input := call["apply_router_weight_on_input"]:
        rows = device.map(multiply, rows, weights)
    up = None if layers[2][0] is None else project(rows, *layers[2])
    results = project(_activated(device, call, project(rows, *layers[0]), up), *layers[1])
    results = results if on_input else device.map(multiply, results, weights)
    y = device.full(x.shape, 0, compute) if shared_output is None else device.copy(shared_output, compute)
    y, places = device.reshape(y, (tokens, hidden)), device.reshape(device.argsort(order), chosen.shape)
    device.each(_combine, y.shape, [y], results, places, work=call["top_k"])
    return y


def moe(
    device: Device,
    call: Call,
    x: Tensor,
    router_logits: Tensor,
    fc1_experts: Tensor,
    fc2_experts: Tensor,
    fc1_bias: Tensor | None,
    fc2_bias: Tensor | None,
    fc3_experts: Tensor | None,
    fc3_bias: Tensor | None,
    e_score_correction_bias: Tensor | None,
    router_weights: Tensor | None,
    shared_output: Tensor | None,
) -> Tensor:
    layers = [(fc1_experts, fc1_bias), (fc2_experts, fc2_bias), (fc3_experts, fc3_bias)]
    return mixture(device, call, x, (router_logits, e_score_correction_bias, router_weights), layers, shared_output)
