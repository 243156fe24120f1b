"""The forms in which other kernels write each activation must all pass."""

import numpy as np
import pytest
import torch
from onnx_nodes import assert_agrees, run_node
from seeded import assert_matches, normal
from torch.nn import functional

import opgold

MICROSOFT = {"domain": "com.microsoft"}
NODES = {
    "elu": ("Elu", {}),
    "selu": ("Selu", {}),
    "celu": ("Celu", {}),
    "softplus": ("Softplus", {}),
    "softsign": ("Softsign", {}),
    "mish": ("Mish", {}),
    "leaky_relu": ("LeakyRelu", {}),
    "hardsigmoid": ("HardSigmoid", {"alpha": 1 / 6}),
    "hardswish": ("HardSwish", {}),
    "hardshrink": ("Shrink", {}),
    "softshrink": ("Shrink", {"bias": 0.5}),
    "fast_gelu": ("FastGelu", MICROSOFT),
    "quick_gelu": ("QuickGelu", MICROSOFT),
}


def with_defaults(function):
    def outside(call):
        if call.chosen != {"x"}:
            raise NotImplementedError
        return function(call["x"])

    return outside


@pytest.mark.parametrize("name", NODES)
def test_agrees_with_onnx_runtime(name):
    kind, attributes = NODES[name]
    assert_agrees(
        name, with_defaults(lambda x: run_node(kind, [x.ravel()], **attributes).reshape(x.shape)), at_least=30
    )


def logistic(x):
    return 1 / (1 + np.exp(-x))


def plain_softplus(x):
    return np.where(x > 20, x, np.log(1 + np.exp(x)))


WITH_EXP_AND_LOG_ALONE = {
    "elu": lambda x: np.where(x > 0, x, np.exp(x) - 1),
    "softplus": plain_softplus,
    "log_sigmoid": lambda x: np.minimum(x, 0) - np.log(1 + np.exp(-abs(x))),
    "mish": lambda x: x * (2 * logistic(2 * plain_softplus(x)) - 1),
}


@pytest.mark.parametrize("name", WITH_EXP_AND_LOG_ALONE)
@np.errstate(all="ignore")
def test_a_kernel_without_expm1_log1p_or_tanh_passes(name):
    assert_agrees(name, with_defaults(WITH_EXP_AND_LOG_ALONE[name]), at_least=30)


@np.errstate(all="ignore")
def test_a_cap_through_sigmoid_passes():
    def outside(call):
        return np.asarray(call["cap"] * (2 * logistic(2 * (call["x"] / call["cap"])) - 1), "f4")

    assert_agrees("softcap_logits", outside, at_least=30)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
@pytest.mark.parametrize("name", ["reglu", "geglu", "swiglu"])
def test_a_gated_unit_equals_its_parts_in_pytorch(name, dtype):
    x = torch.from_numpy(*normal(0, (5, 66))).to(dtype) * 3
    activation = {"reglu": functional.relu, "geglu": functional.gelu, "swiglu": functional.silu}[name]
    first, second, even, odd = *x.chunk(2, -1), x[:, ::2], x[:, 1::2]
    layouts = {"first": (first, second), "second": (second, first), "even": (even, odd), "odd": (odd, even)}
    for gate, (g, u) in layouts.items():
        assert_matches(name, (activation(g) * u).numpy(), x.numpy(), gate=gate)


def test_swiglu_agrees_with_onnx_runtime():
    """Its MoE, with one expert whose matrices only copy."""
    x, logits = 4 * normal(1, (9, 32))[0], np.zeros((9, 1), "f4")
    first, second = np.eye(32, dtype="f4")[None], np.eye(32, 16, dtype="f4")[None]
    theirs = {"activation_alpha": 1.702, "activation_beta": 1.0, "swiglu_limit": 7.0, "swiglu_fusion": 1}
    y = run_node("MoE", [x, logits, first, None, second], k=1, activation_type="swiglu", **theirs, **MICROSOFT)
    assert_matches("swiglu", y[:, :16], x, alpha=1.702, beta=1, limit=7, gate="even")


@np.errstate(all="ignore")
@pytest.mark.parametrize("slope", [np.inf, -np.inf, np.nan])
def test_prelu_may_or_may_not_multiply_a_zero_by_its_slope(slope):
    x, weight = np.float32([0, -0.0, 2, -2]), np.float32([slope])
    expectation, scaled = opgold.expect("prelu", x, weight), x * weight
    for y in (np.where(x > 0, x, scaled), np.where(x < 0, scaled, x), np.maximum(x, 0) + weight * np.minimum(x, 0)):
        expectation.assert_conforms(y)
    for wrong in ([0, 0, 2, 0], [0, 0, 0, scaled[3]], [1, 0, 2, scaled[3]]):
        with pytest.raises(opgold.ConformanceError, match=r"^FAIL"):
            expectation.assert_conforms(np.float32(wrong))
