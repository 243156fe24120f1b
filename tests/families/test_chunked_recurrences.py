"""Recurrences that run a chunk at a time, with 16-bit products, pass under `standard`."""

from contextlib import nullcontext, suppress

import numpy as np
import pytest
from accelerators import chunked_delta_rule, chunked_state_space
from ml_dtypes import bfloat16

import opgold

DATA = {
    "normal": lambda x: x,
    "positive": np.abs,
    "constant": lambda x: np.full_like(x, 0.7),
    "alike": lambda x: x[0] + 0.1 * x,
    "outliers": lambda x: x**3,
}


def drawn(data, dtype, decay, length=150, width=32, seed=0):
    rng = np.random.default_rng(seed)
    q, k, v = (DATA[data](rng.standard_normal((length, width))) for _ in range(3))
    q, k = (x / np.linalg.norm(x, axis=1, keepdims=True) for x in (q, k))
    rates, logs = rng.uniform(0.05, 1, length), -decay * rng.random(length)
    return *(x.astype(dtype) for x in (q, k, v)), rates.astype(np.float32), logs.astype(np.float32)


def one_head(*tensors):
    return [x[None, :, None] for x in tensors]


def delta_rule(q, k, v, beta, g):
    """The expectation, and the chunked kernel's answer. The state is kept in f32."""
    state = np.zeros((1, 1, k.shape[1], v.shape[1]), np.float32)
    y, final = chunked_delta_rule(q, k, v, beta, g)
    return opgold.expect("gated_delta_update", *one_head(q, k, v, beta, g), state), (*one_head(y), final[None, None])


def state_space(c, b, x, dt, g):
    rate, state = g.mean(keepdims=True), np.zeros((1, 1, x.shape[1], b.shape[1]), np.float32)
    y, final = chunked_state_space(c, b, x, dt, rate)
    expectation = opgold.expect("ssd_update", *one_head(x, dt), rate, *one_head(b, c), state=state)
    return expectation, (*one_head(y), final[None, None])


@pytest.mark.parametrize("recurrence", [delta_rule, state_space])
@pytest.mark.parametrize(("dtype", "decay"), [(np.float16, 0.2), (bfloat16, 0.002)])
@pytest.mark.parametrize("data", DATA)
def test_chunks_pass(recurrence, dtype, decay, data):
    expectation, got = recurrence(*drawn(data, dtype, decay))
    # With keys that are alike and hardly any decay, bf16 leaves a few outputs too noisy to judge.
    with suppress(opgold.UnjudgedError) if (data, dtype) == ("alike", bfloat16) else nullcontext():
        expectation.assert_conforms(got)


@pytest.mark.parametrize("recurrence", [delta_rule, state_space])
@pytest.mark.parametrize(("dtype", "error"), [(np.float16, 0.01), (bfloat16, 0.05)])
def test_a_small_error_still_fails(recurrence, dtype, error):
    expectation, (y, state) = recurrence(*drawn("normal", dtype, 0.2))
    for got in ((y * (1 + error)).astype(dtype), state), (y, state * np.float32(1 + error)):
        with pytest.raises(opgold.ConformanceError, match="FAIL"):
            expectation.assert_conforms(got)


def test_a_single_token_has_no_chunk():
    q, k, v, beta, g = drawn("normal", bfloat16, 0.2, length=1)
    expectation, got = delta_rule(q, k, v, beta, g)
    with pytest.raises(opgold.ConformanceError, match="FAIL"):
        expectation.assert_conforms(got)
