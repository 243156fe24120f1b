from collections.abc import Callable
from functools import cache, partial, reduce
from math import prod
from typing import Any

import numpy as np

from opgold.spec.call import Call
from opgold.spec.dtypes import I64, Array
from opgold.spec.gradients.kinks import equals
from opgold.spec.gradients.mapping import through_activation
from opgold.spec.gradients.rules.activation import gated, sigmoid, softmax, swiglu
from opgold.spec.gradients.rules.elementwise import Gradients
from opgold.spec.gradients.signature import differentiable_params
from opgold.spec.gradients.table import rule
from opgold.spec.gradients.terms import Algebra, Term
from opgold.spec.rules.ops.activation import gate_and_value

_CHOICE = ("top_k", "routing_mode", "n_group", "topk_group")
_GATES = {"interleaved": "even", "halves": "first", "separate": "first"}


def _by_token(x: Term) -> Term:
    return x.shaped((prod(x.shape[:-1]), x.shape[-1]))


def _choice(call: Call, get: Callable[[str], Any], taken: Term | None = None) -> list[Term]:
    logits, correction = _by_token(get("router_logits")).wide(), get("e_score_correction_bias")
    taken = None if taken is None else taken.shaped((logits.shape[0], call["top_k"]))
    return logits.chosen_experts(correction, taken, **{name: call[name] for name in _CHOICE})


def _experts(call: Call, get: Callable[[str], Any]) -> Term:
    return _choice(call, get)[0]


class _Router:
    """The weights [tokens, top_k] of the chosen experts, and the way back from them."""

    def __init__(self, call: Call, logits: Term, given: Term | None, experts: Term) -> None:
        self.call, self.experts = call, experts
        self.mode = call["routing_mode"] if given is None else "given"
        if self.mode == "sparse_mixer":
            self.affinity = self._mixer_affinity(logits)
            chosen = self.affinity.gather(2, experts.unsqueeze(2)).squeeze(2)
        else:
            own = logits.softmax(1) if self.mode == "softmax" else logits.sigmoid().loose_tail()
            self.affinity = own if given is None else given
            chosen = self.affinity.gather(1, experts)
        self.total = chosen.total([1]) if call["renormalize"] else None
        self.shares = chosen if self.total is None else chosen / self.total
        self.weights = (self.shares * call["routed_scaling_factor"]).narrowed()

    def _mixer_affinity(self, logits: Term) -> Term:
        """For each pick, the softmax over the logits that are close to it, without an earlier pick."""
        core, (_, count), (_, picks) = logits.core, logits.shape, self.experts.shape
        top, logits = logits.gather(1, self.experts).unsqueeze(2), logits.unsqueeze(1)
        is_far = (top - logits) / logits.abs().maximum(top) > 2 * self.call["sparse_mixer_eps"]
        is_first = equals(core.arange(0, count, dtype=I64), self.experts.narrow(1, 0, 1).unsqueeze(2))
        is_gone = is_first & (core.arange(0, picks, dtype=I64).unsqueeze(1) > 0)
        terms = core.where(is_far | is_gone, 0, (logits - top).exp())
        return terms / terms.total([2])

    def back(self, of_weights: Term) -> Term:
        """The gradient of the logits, or of the weights that were given."""
        own, affinity = of_weights.wide() * self.call["routed_scaling_factor"], self.affinity
        if self.total is not None:
            own = (own / self.total).narrowed().wide() - ((own * self.shares).total([1]) / self.total).narrowed().wide()
        zeros, own = own.core.zeros(affinity.shape, own.dtype), own.narrowed().wide()
        if self.mode == "sparse_mixer":
            spread = zeros.scatter(2, self.experts.unsqueeze(2), own.unsqueeze(2))
            return softmax(spread, affinity.narrowed(), 2).sum([1])
        spread = zeros.scatter(1, self.experts, own)
        if self.mode == "given":
            return spread
        return (
            softmax(spread, affinity.narrowed(), 1) if self.mode == "softmax" else sigmoid(spread, affinity.narrowed())
        )


class _Dispatch:
    """A token has a row for each of its experts. The rows are sorted by expert, which then takes one product."""

    def __init__(self, core: Algebra, experts: Array, count: int) -> None:
        order = np.argsort(experts.ravel(), kind="stable")
        self.core, self.shape, self.counts = core, experts.shape, np.bincount(experts.ravel(), minlength=count).tolist()
        self.order, self.token, self.back = map(core.table, (order, order // experts.shape[1], np.argsort(order)))

    def _each(self, *tensors: Term) -> list[tuple[Any, ...]]:
        """Each expert that has rows, with its share of these."""
        used = [expert for expert, count in enumerate(self.counts) if count]
        shares = (x.split_with_sizes([self.counts[expert] for expert in used], 0) for x in tensors)
        return list(zip(used, *shares, strict=True))

    def product(self, rows: Term, matrices: Term, bias: Term | None = None, *, back: bool = False) -> Term:
        def one(expert: int, own: Term) -> Term:
            added = None if bias is None else bias.select(0, expert)
            return own.matmul(matrices.select(0, expert), added, transpose_b=not back)

        return self.core.concat([one(*each) for each in self._each(rows)], 0)

    def by_expert(self, function: Callable[..., Term], *tensors: Term) -> Term:
        found = {expert: function(*shares) for expert, *shares in self._each(*tensors)}
        idle = next(iter(found.values())).zeros_like()
        return self.core.stack([found.get(expert, idle) for expert in range(len(self.counts))], 0)

    def by_token(self, rows: Term) -> Term:
        return rows.index_select(0, self.back).shaped((*self.shape, rows.shape[1]))


def _activation(call: Call, activation: str, inner: Term, is_gated: bool) -> tuple[Term, Callable[[Term], Term]]:
    """Its result, and the way back from that to `inner`, which holds any up projection too."""
    name, gate = "gelu_tanh" if call["gelu_mode"] == "tanh" else activation, _GATES[call["swiglu_fusion"]]
    if name == "swiglu":
        settings: dict[str, Any] = {own: call[f"swiglu_{own}"] for own in ("alpha", "beta", "limit")} | {"gate": gate}
        return inner.swiglu(**settings), lambda grad: swiglu(grad, inner, **settings)

    def forth(x: Term) -> Term:
        return x if name == "identity" else x.gelu("tanh") if name == "gelu_tanh" else x.core.apply(name, x)

    def back(grad: Term, x: Term) -> Term:
        return grad if name == "identity" else through_activation(name, grad, x)

    if not is_gated:
        return forth(inner), lambda grad: back(grad, inner)
    g, u = (inner.slice_dim(1, own.start, own.stop, own.step) for own in gate_and_value(gate, inner.shape[1]))
    return forth(g) * u, lambda grad: gated(inner, 1, gate, lambda *_: (back(grad * u, g), grad * forth(g)))


@rule(saves={"indices": _experts}, makers={"router_logits": "untied_router_scores"})
def moe(
    grad: Term, call: Call, x: Term, activation: str, get: Callable[[str], Any], handed: Callable[[str], Term | None]
) -> Gradients:
    """Each token's gradient goes back through its chosen experts, as through linear and the activation, and through
    their weights to the logits. The choice itself has no slope, so e_score_correction_bias gets zeros"""
    core = x.core
    gradients: Gradients = dict.fromkeys(differentiable_params(call.op)) | {"shared_output": grad}
    if not prod(x.shape):
        return gradients
    experts, in_doubt = (get("indices"), None) if core.on_device else _choice(call, get, handed("indices"))
    if (chosen := core.read(experts)) is None:
        return gradients
    given, on_input = get("router_weights"), call["apply_router_weight_on_input"]
    logits = _by_token(get("router_logits")).wide()
    router = _Router(call, logits, None if given is None else _by_token(given).wide(), experts.to(I64))
    dispatch = _Dispatch(core, chosen, logits.shape[1])
    weights = router.weights.shaped((-1, 1)).index_select(0, dispatch.order)
    tokens, g = (_by_token(each).index_select(0, dispatch.token) for each in (x, grad))
    rows, of_results = (tokens * weights, g) if on_input else (tokens, g * weights)
    first = ["fc1", "fc3"] if call["fc3_experts"] is not None else ["fc1"]
    inner = core.concat([dispatch.product(rows, get(f"{own}_experts"), get(f"{own}_bias")) for own in first], 1)
    hidden, through = _activation(call, activation, inner, len(first) > 1 or call["swiglu_fusion"] != "separate")

    @cache
    def of_inner(layer: str) -> Term:
        if layer != "both":
            return of_inner("both").narrow(1, first.index(layer) * (width := inner.shape[1] // len(first)), width)
        return through(dispatch.product(of_results, get("fc2_experts"), back=True))

    @cache
    def of_rows() -> Term:
        return reduce(
            Term.__add__, (dispatch.product(of_inner(own), get(f"{own}_experts"), back=True) for own in first)
        )

    def unless_in_doubt(gradient: Term, axis: int) -> Term:
        """Axis 0 of `in_doubt` has the tokens, and axis 1 the experts."""
        gradient = gradient.or_any_nonfinite()
        if in_doubt is None:
            return gradient
        return gradient.or_anything(in_doubt.any([1 - axis]).shaped((-1, *[1] * (gradient.ndim - 1))))

    def of_x() -> Term:
        terms = dispatch.by_token(of_rows() * weights if on_input else of_rows())
        # Experts often add their shares straight into the gradient.
        return unless_in_doubt(reduce(Term.__add__, (terms.select(1, n) for n in range(terms.shape[1]))), 0).shaped(
            x.shape
        )

    def of_router() -> Term:
        terms = of_rows() * tokens if on_input else g * dispatch.product(hidden, get("fc2_experts"), get("fc2_bias"))
        gradient = router.back(dispatch.by_token(terms.sum([1], True)).squeeze(2))
        return unless_in_doubt(gradient.or_skipped(), 0).shaped(call.shape("router_logits"))

    def of_matrices(layer: str) -> Term:
        pair = (of_results, hidden) if layer == "fc2" else (of_inner(layer), rows)
        return unless_in_doubt(dispatch.by_expert(partial(core.matmul, transpose_a=True), *pair), 1)

    def of_bias(layer: str) -> Term:
        return unless_in_doubt(
            dispatch.by_expert(lambda own: own.sum([0]), of_results if layer == "fc2" else of_inner(layer)), 1
        )

    for layer in (*first, "fc2"):
        gradients |= {f"{layer}_experts": partial(of_matrices, layer), f"{layer}_bias": partial(of_bias, layer)}
    return gradients | {"x": of_x, "router_logits" if given is None else "router_weights": of_router}
