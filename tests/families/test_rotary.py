"""Rotary embeddings against ONNX Runtime, and the identities between their variants."""

from itertools import pairwise

import numpy as np
import pytest
from onnx_nodes import run_node
from seeded import assert_matches, normal

import opgold

X, KEY, COS, SIN = normal(0, (2, 4, 5, 64), (2, 2, 5, 64), (9, 24), (9, 24))
POSITIONS = np.array([[8, 0, 3, 3, 1], [2, 3, 4, 5, 6]])


def packed(x):
    return x.swapaxes(1, 2).reshape(10, -1, 64)


@pytest.mark.parametrize("mode", ["half", "interleaved"])
def test_tables_agree_with_onnx_runtime(mode):
    def theirs(x, *tables):
        attributes = {"interleaved": int(mode == "interleaved"), "rotary_embedding_dim": 48}
        return run_node("RotaryEmbedding", [x, *tables], opset=23, **attributes)

    y, key = (theirs(x, COS, SIN, POSITIONS) for x in (X, KEY))
    assert_matches("rotary_embedding", y, X, POSITIONS, COS, SIN, mode)
    assert_matches("rotary_embedding_qk", [y, key], X, KEY, POSITIONS, COS, SIN, mode)
    by_token = COS[POSITIONS], SIN[POSITIONS]
    assert_matches("rotary_embedding", theirs(X, *by_token), X, None, *by_token, mode)
    rest = np.array([0, 5, 10]), None, POSITIONS.ravel(), COS, SIN, mode
    assert_matches("rotary_embedding_varlen", packed(y), packed(X), *rest)
    assert_matches("rotary_embedding_qk_varlen", [packed(y), packed(key)], packed(X), packed(KEY), *rest)


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_packed_sequences_equal_a_loop(backend):
    x, offsets, before = packed(X), np.array([0, 3, 3, 10]), np.array([100_000, 7, 0])
    y = opgold.evaluate("rotary_embedding_varlen", x, offsets, before, backend=backend)
    for (start, stop), first in zip(pairwise(offsets), before, strict=True):
        positions = first + np.arange(stop - start)
        alone = opgold.evaluate("rotary_embedding", x[start:stop], positions, seq_dim=0, backend=backend)
        np.testing.assert_array_equal(y[start:stop], alone)


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_equal_streams_are_one_position(backend):
    y = opgold.evaluate("mrope_rotary_embedding", X, np.stack([POSITIONS] * 3), [8, 12, 12], backend=backend)
    np.testing.assert_array_equal(y, opgold.evaluate("rotary_embedding", X, POSITIONS, backend=backend))


@pytest.mark.parametrize("backend", ["reference", "cpu"])
def test_a_score_depends_only_on_the_distance(backend):
    def score(first):
        y = opgold.evaluate("rotary_embedding", X[0, 0, :2].astype("f8"), first + np.array([0, 17]), backend=backend)
        return y[0] @ y[1]

    assert score(131_000) == pytest.approx(score(0), abs=1e-8)
