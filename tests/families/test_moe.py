"""A mixture of experts against ONNX Runtime and against its parts, and what a tie allows."""

import numpy as np
import pytest
from onnx_nodes import run_node
from seeded import assert_matches, normal

import opgold

X, LOGITS, FC1, FC2, BIAS1, BIAS2 = normal(0, (33, 32), (33, 8), (8, 32, 32), (8, 32, 16), (8, 32), (8, 32))
FC1, FC2 = FC1 / 4, FC2 / 4


@pytest.mark.parametrize("renormalize", [False, True])
@pytest.mark.parametrize("activation", ["swiglu", "relu", "silu", "identity"])
def test_it_agrees_with_onnx_runtime(activation, renormalize):
    fc1, bias, ours, theirs = FC1[:, :16], BIAS1[:, :16], {}, {}
    if activation == "swiglu":
        fc1, bias = FC1, BIAS1
        ours = {"swiglu_fusion": "interleaved", "swiglu_alpha": 1.75, "swiglu_beta": 1, "swiglu_limit": 1.5}
        theirs = {"swiglu_fusion": 1, "activation_alpha": 1.75, "activation_beta": 1.0, "swiglu_limit": 1.5}
    theirs |= {"k": 3, "activation_type": activation, "normalize_routing_weights": int(renormalize)}
    y = run_node("MoE", [X, LOGITS, fc1, bias, FC2, BIAS2], domain="com.microsoft", **theirs)
    assert_matches(
        "moe", y, X, LOGITS, fc1, FC2, 3, bias, BIAS2, activation=activation, renormalize=renormalize, **ours
    )


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_every_layout_equals_the_parts(backend):
    def run(op, *tensors, **attrs):
        wide = [each.astype("f8") if isinstance(each, np.ndarray) else each for each in tensors]
        return opgold.evaluate(op, *wide, backend=backend, **attrs)

    gate, up = FC1[:, :16], FC1[:, 16:]
    weights, experts = run("topk", run("softmax", LOGITS), 2)
    hidden = run("matmul", X, gate, transpose_b=True, activation="silu") * run("matmul", X, up, transpose_b=True)
    results = run("matmul", hidden, FC2, transpose_b=True)[experts, np.arange(33)[:, None]]
    wanted = (results * weights[..., None]).sum(1)
    for y in (
        run("moe", X, LOGITS, gate, FC2, 2, None, None, up),
        run("moe", X, LOGITS, FC1, FC2, 2, swiglu_fusion="halves", activation="swiglu"),
        run("moe", X, LOGITS, np.stack([gate, up], 2).reshape(FC1.shape), FC2, 2, swiglu_fusion="interleaved"),
    ):
        np.testing.assert_allclose(y, wanted, rtol=1e-10, atol=1e-12)


def one_token(logits, **attrs):
    """Expert e gives the pair (1 + e, 10 + e²)."""
    fc2 = np.float32([[[1 + e], [10 + e * e]] for e in range(len(logits))])
    tensors = np.float32([[1, 0]]), np.float32([logits]), np.ones((len(logits), 1, 2), "f4"), fc2
    return opgold.expect("moe", *tensors, 1, activation="identity", renormalize=True, **attrs)


@pytest.mark.parametrize(
    ("logits", "attrs"),
    [
        ([1, 0, 1], {}),
        ([1, 0, 1 + 2**-23], {}),
        ([1, 0, 1], {"routing_mode": "sparse_mixer"}),
        ([1, 0, 1, 0], {"routing_mode": "grouped", "n_group": 2}),
    ],
)
def test_a_tie_accepts_either_expert_and_nothing_between(logits, attrs):
    expectation = one_token(logits, **attrs)
    for right in ([1, 10], [3, 14]):
        expectation.assert_conforms(np.float32([right]))
    for wrong in ([2, 11], [2, 12], [1, 14]):
        with pytest.raises(opgold.ConformanceError, match="fits no one choice"):
            expectation.assert_conforms(np.float32([wrong]))


def test_a_clear_lead_accepts_one_expert():
    with pytest.raises(opgold.ConformanceError):
        one_token([1, 0, 1.0001]).assert_conforms(np.float32([[1, 10]]))


def test_a_tie_accepts_a_tiny_result_beside_a_large_one():
    tensors = np.ones((1, 1), "f4"), np.zeros((1, 2), "f4"), np.ones((2, 1, 1), "f4"), np.float32([[[1]], [[-1e-30]]])
    expectation = opgold.expect("moe", *tensors, 1, activation="identity", renormalize=True)
    assert expectation.lo.item() <= np.float32(-1e-30) and expectation.hi.item() >= 1
