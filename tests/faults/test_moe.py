import numpy as np
from scipy.special import erf, expit, softmax

ACTIVATIONS = {
    "relu": lambda x: np.maximum(x, 0),
    "gelu": lambda x: x * (1 + erf(x * 0.5**0.5)) / 2,
    "gelu_tanh": lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
    "silu": lambda x: x * expit(x),
    "sigmoid": expit,
    "tanh": np.tanh,
    "identity": lambda x: x,
}


def best(scores, count):
    """Of equal scores it takes the last, where the reference takes the first."""
    return np.argsort(scores, kind="stable")[:, ::-1][:, :count]


def mixer_weights(logits, experts, eps):
    weights, left = np.zeros_like(logits), logits.copy()
    for pick in experts.T:
        picked = np.arange(len(pick)), pick
        top = left[picked][:, None]
        far = (top - logits) / np.maximum(np.abs(logits), top) > 2 * eps
        weights[picked], left[picked] = softmax(np.where(far, -np.inf, left), 1)[picked], -np.inf
    return weights


def split(h, fusion):
    return (h[..., 0::2], h[..., 1::2]) if fusion == "interleaved" else np.split(h, 2, -1)


def moe(
    x, router_logits, fc1_experts, fc2_experts,
    *, dropped=-np.inf, group_score=lambda g: np.sort(g)[..., -2:].sum(-1), biased=False, split=split,
    gate_floor=lambda _: -np.inf, capacity=None, shared_weight=lambda _: 1, **a,
):  # fmt: skip
    if not x.size:
        return x.copy()
    rows, mode, groups = x.reshape(-1, x.shape[-1]), a["routing_mode"], a["n_group"]
    logits = router_logits.reshape(len(rows), -1)
    weights = softmax(logits, 1) if mode == "softmax" else logits if mode == "sparse_mixer" else expit(logits)
    scores = weights if a["e_score_correction_bias"] is None else weights + a["e_score_correction_bias"]
    weights, grouped = scores if biased else weights, scores.reshape(len(rows), groups, -1)
    kept = (best(group_score(grouped), a["topk_group"])[..., None] == np.arange(groups)).any(1)
    experts = best(np.where(kept[..., None], grouped, dropped).reshape(scores.shape), a["top_k"])
    if a["router_weights"] is not None:
        weights = a["router_weights"].reshape(logits.shape)
    elif mode == "sparse_mixer":
        weights = mixer_weights(logits, experts, a["sparse_mixer_eps"])
    weights = np.take_along_axis(weights, experts, 1)
    weights = (weights / weights.sum(1, keepdims=True) if a["renormalize"] else weights) * a["routed_scaling_factor"]

    def layer(h, matrices, bias, expert):
        return h @ matrices[expert].T + (0 if a[bias] is None else a[bias][expert])

    y = np.zeros(rows.shape, x.dtype)
    for expert in np.unique(experts):
        tokens, places = (each[:capacity] for each in np.nonzero(experts == expert))
        before, after = (weights[tokens, places, None], 1)[:: 1 if a["apply_router_weight_on_input"] else -1]
        gate, up = layer(rows[tokens] * before, fc1_experts, "fc1_bias", expert), 1
        if a["fc3_experts"] is not None:
            up = layer(rows[tokens] * before, a["fc3_experts"], "fc3_bias", expert)
        elif a["swiglu_fusion"] != "separate":
            gate, up = split(gate, a["swiglu_fusion"])
        if a["activation"] == "swiglu":
            limit = a["swiglu_limit"] or np.inf
            gate = np.clip(gate, gate_floor(limit), limit)
            h = gate * expit(a["swiglu_alpha"] * gate) * (np.clip(up, -limit, limit) + a["swiglu_beta"])
        else:
            h = ACTIVATIONS["gelu_tanh" if a["gelu_mode"] == "tanh" else a["activation"]](gate) * up
        y[tokens] += layer(h, fc2_experts, "fc2_bias", expert) * after
    y = y.reshape(x.shape)
    return y if a["shared_output"] is None else y + a["shared_output"] * shared_weight(a["top_k"])


FAULTS = {
    (moe, "f32"): {
        "dropped groups masked with 0": ("value", {"dropped": 0}),
        "a group scored by its best alone": ("value", {"group_score": lambda g: g.max(-1)}),
        "correction bias in the weights": ("value", {"biased": True}),
        "interleaved rows read as halves": ("value", {"split": lambda h, _: split(h, "halves")}),
        "gate clamped from below too": ("value", {"gate_floor": lambda limit: -limit}),
        "tokens past an expert's 128th dropped": ("value", {"capacity": 128}),
        "shared output added for each expert": ("value", {"shared_weight": lambda count: count}),
    },
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)
