"""Rules for a mixture of experts. They read `moe`'s parameters by name, so any op that has those may use them."""

from math import prod

from opgold.spec.call import Call
from opgold.spec.dtypes import Shape
from opgold.spec.errors import ArgumentError
from opgold.spec.rules import constraints
from opgold.spec.rules.constraints import only_with, positive, same_or_compute_dtype
from opgold.spec.rules.mixing import work
from opgold.spec.rules.named_axes import refuse_given, require_axes, require_divisor
from opgold.spec.rules.shapes import require_rank


@constraints.rule
def router_fits(call: Call) -> None:
    *leading, _ = require_rank(call, "x", 1)
    logits = require_axes(call, "router_logits", (*leading, "experts"), (prod(leading), "experts"))
    candidates = logits[-1]
    require_axes(call, "router_weights", logits)
    require_axes(call, "e_score_correction_bias", (candidates,))
    same_or_compute_dtype(call, "router_logits", "router_weights", "e_score_correction_bias")
    only_with(call, "routing_mode", "grouped", "n_group", "topk_group")
    only_with(call, "routing_mode", "sparse_mixer", "sparse_mixer_eps")
    require_divisor(call, "n_group", "groups", call["n_group"], candidates)
    if call["topk_group"] > call["n_group"]:
        raise ArgumentError(call.name, "topk_group", f"must be at most n_group, but is {call['topk_group']}")
    most = candidates // call["n_group"] * call["topk_group"]
    if call["routing_mode"] == "sparse_mixer":
        refuse_given(call, "with routing_mode sparse_mixer", "e_score_correction_bias")
        most = min(most, 2)
    if call["top_k"] > most:
        raise ArgumentError(call.name, "top_k", f"must be at most {most} with this routing, but is {call['top_k']}")


def check_experts(call: Call, inner: int, has_fc3: bool) -> tuple[Shape, Shape, Shape]:
    """Check all but the weights themselves, and return the shapes that fc1, fc2 and fc3 must have."""
    experts, hidden, fused = call.shape("router_logits")[-1], call.shape("x")[-1], call["swiglu_fusion"] != "separate"
    if has_fc3:
        refuse_given(call, "when fc3_experts is the up projection", "swiglu_fusion")
    else:
        refuse_given(call, "without fc3_experts", "fc3_bias")
    if call["activation"] == "swiglu" and not (fused or has_fc3):
        raise ArgumentError(call.name, "activation", "swiglu needs an up projection: fc3_experts, or a swiglu_fusion")
    only_with(call, "activation", "swiglu", "swiglu_alpha", "swiglu_beta", "swiglu_limit")
    only_with(call, "activation", "gelu", "gelu_mode")
    positive(call, "swiglu_limit")
    first = inner * (1 + fused)
    for name, extent in (("fc1_bias", first), ("fc2_bias", hidden), ("fc3_bias", inner)):
        require_axes(call, name, (experts, extent))
    require_axes(call, "shared_output", call.shape("x"))
    return (experts, first, hidden), (experts, hidden, inner), (experts, inner, hidden)


@constraints.rule
def experts_fit(call: Call, fc1: str, fc2: str, fc3: str) -> None:
    inner = require_axes(call, fc2, ("experts", "hidden", "inner"))[-1]
    for name, shape in zip((fc1, fc2, fc3), check_experts(call, inner, call[fc3] is not None), strict=True):
        require_axes(call, name, shape)


@work
def routed_products(call: Call, fc2: str) -> int:
    """A token's rows pass through many steps, and the weights through few."""
    experts, hidden, inner = call.shape(fc2)
    rows = prod(call.shape("x")[:-1]) * call["top_k"]
    return rows * (hidden * inner // 2 + 6 * (hidden + inner) + experts) + 8 * experts * hidden * inner
