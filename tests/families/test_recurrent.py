"""Recurrent updates against ONNX Runtime, and the identities between their ways of running."""

from itertools import pairwise

import numpy as np
import pytest
from onnx_nodes import run_node
from seeded import assert_matches, normal

import opgold


@pytest.mark.parametrize("length", [1, 2, 33])
def test_the_convolution_agrees_with_onnx_runtime(length):
    tensors = normal(0, (2, 17, length), (17, 1, 4), 17, (2, 17, 3))
    found = run_node("CausalConvWithState", tensors, domain="com.microsoft", outputs=2, activation="silu")
    assert_matches("causal_conv_update", found, *tensors, activation="silu")


def delta_inputs(length, width, gates=(), dtype="f4"):
    shapes = *[(2, length, 2, width)] * 3, (2, length, 2), (2, length, 2, *gates), (2, 2, width, width)
    x, key, value, beta, gate, state = normal(1, *shapes, dtype=dtype)
    return x, key / np.linalg.norm(key, axis=-1, keepdims=True), value, 1 / (1 + np.exp(beta)), -abs(gate) / 8, state


@pytest.mark.parametrize(("length", "gates"), [(1, ()), (5, (64,)), (200, ())])
def test_the_delta_rule_agrees_with_onnx_runtime(length, gates):
    x, key, value, beta, gate, state = tensors = delta_inputs(length, 64, gates)
    x, key, value, gate = (each.reshape(2, length, -1) for each in (x, key, value, gate))
    heads = {"q_num_heads": 2, "kv_num_heads": 2}
    y, state = run_node(
        "LinearAttention", [x, key, value, state, gate, beta], domain="com.microsoft", outputs=2, **heads
    )
    assert_matches("gated_delta_update", [y.reshape(2, length, 2, 64), state], *tensors)


def conv():
    x, weight, state = normal(2, (2, 3, 9), (3, 4), (2, 3, 3), dtype="f8")
    return "causal_conv_update", 2, {"x": x}, {"weight": weight, "activation": "sigmoid"}, state


def delta():
    *tokens, state = delta_inputs(9, 4, dtype="f8")
    by_token = dict(zip(("x", "key", "value", "beta", "gate"), tokens, strict=True))
    return "gated_delta_update", 1, by_token, {"gate_bias": np.ones(2)}, state


def ssd():
    *tokens, state = normal(3, *[(2, 9, 4, 3)] * 2, (2, 9, 4), *[(2, 9, 2, 5)] * 2, (2, 4, 3, 5), dtype="f8")
    by_token = dict(zip(("x", "gate", "dt", "b_mat", "c_mat"), tokens, strict=True))
    return "ssd_update", 1, by_token, {"a_rate": -np.ones(4), "d_skip": np.ones(4), "dt_softplus": True}, state


@pytest.mark.parametrize("backend", ["reference", "cpu"])
@pytest.mark.parametrize("inputs", [conv, delta, ssd])
class TestEachOp:
    def test_prefill_then_decode_equals_one_pass(self, inputs, backend):
        op, axis, by_token, rest, state = inputs()
        y, final = opgold.evaluate(op, **by_token, **rest, state=state.copy(), backend=backend)
        for start, stop in pairwise((0, 6, 8, 9)):
            part = {name: each.take(range(start, stop), axis) for name, each in by_token.items()}
            step, _ = opgold.evaluate(op, **part, **rest, state=state, backend=backend)
            np.testing.assert_allclose(step, y.take(range(start, stop), axis), rtol=1e-12)
        np.testing.assert_allclose(state, final, rtol=1e-12)

    def test_padded_sequences_equal_a_loop(self, inputs, backend):
        op, axis, by_token, rest, state = inputs()
        for each in by_token.values():
            each.swapaxes(1, axis)[1, 2:] = np.nan
        slots, lengths, pool = np.array([2, 0]), np.array([9, 2]), np.stack([state[1], -0.0 * state[0], state[0]])
        idle = pool[1].tobytes()
        y, _ = opgold.evaluate(op, **by_token, **rest, state=pool, seq_lens=lengths, slot_ids=slots, backend=backend)
        for row, (slot, length) in enumerate(zip(slots, lengths, strict=True)):
            part = {name: each[row : row + 1].take(range(length), axis) for name, each in by_token.items()}
            alone, final = opgold.evaluate(op, **part, **rest, state=state[row : row + 1], backend=backend)
            np.testing.assert_allclose(y[row : row + 1].take(range(length), axis), alone, rtol=1e-12, equal_nan=False)
            np.testing.assert_allclose(pool[slot], final[0], rtol=1e-12, equal_nan=False)
        assert not y.swapaxes(1, axis)[1, 2:].any()
        assert pool[1].tobytes() == idle

    @pytest.mark.parametrize("bad", [{"slot_ids": [0, 2]}, {"slot_ids": [1, 1]}, {"seq_lens": [9, 10]}])
    def test_a_bad_call_is_refused_before_the_state_changes(self, inputs, backend, bad):
        op, _, by_token, rest, state = inputs()
        ((name, values),) = bad.items()
        with pytest.raises(opgold.OpError, match=f"{name} must"):
            opgold.evaluate(op, **by_token, **rest, state=state, backend=backend, **{name: np.array(values)})
        np.testing.assert_array_equal(state, inputs()[-1])


def test_an_infinite_input_may_give_nan_only_where_its_two_cofactors_underflow():
    def check(size):
        x, dt, b_mat = (np.full((1,) * rank, fill, "f4") for rank, fill in ((4, np.inf), (3, size), (4, size)))
        expectation = opgold.expect("ssd_update", x, dt, np.float32([-1]), b_mat, b_mat, dt_softplus=False)
        expectation.assert_conforms((np.full_like(x, np.nan),) * 2)

    check(1e-30)
    with pytest.raises(opgold.ConformanceError, match="expected inf"):
        check(1e-10)
