"""Transforms and factorizations on the batches and lengths that choose each of their kernels."""

import numpy as np
import pytest

import opgold

RANDOM = np.random.default_rng(0)


def conforms_from_a_plan(monkeypatch, op, *args, **kwargs):
    alone = opgold.evaluate(op, *args, backend="cpu", **kwargs)
    monkeypatch.setenv("OPGOLD_THREADS", "3")
    *_, planned = (opgold.evaluate(op, *args, backend="cpu", **kwargs) for _ in range(3))
    np.testing.assert_equal(planned, alone)
    opgold.assert_conforms(op, planned, *args, **kwargs)


@pytest.mark.one_in(2)
@pytest.mark.parametrize("length", [1, 2, 4, 6, 34, 105, 143, 400, 1024, 8192, 9600])
def test_each_radix_and_a_ragged_last_vector(monkeypatch, length):
    x = RANDOM.standard_normal((35, length + 3), np.float32)
    conforms_from_a_plan(monkeypatch, "rfft", x, length)
    conforms_from_a_plan(monkeypatch, "rfft", x[:2, : length // 2 + 1], length, normalized=True)


@pytest.mark.one_in(2)
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
@pytest.mark.parametrize("length", [15, 24])
def test_a_short_window_in_a_two_sided_spectrogram(monkeypatch, dtype, length):
    x, window = RANDOM.standard_normal((2, 400), np.float32).view(dtype), RANDOM.random(9, np.float32)
    conforms_from_a_plan(monkeypatch, "stft", x, length, 5, window=window, onesided=False)


@pytest.mark.one_in(3)
@pytest.mark.parametrize("side", [1, 3, 16, 17])
@pytest.mark.parametrize("op", ["cholesky", "lu", "qr", "eigh", "svd", "solve_triangular"])
def test_a_batch_of_small_matrices(monkeypatch, op, side):
    x = RANDOM.standard_normal((2, 70, side, side + 2), np.float32)
    definite = x @ x.swapaxes(-1, -2) + np.eye(side, dtype=np.float32)
    args = {"cholesky": [definite, side > 3], "eigh": [definite], "solve_triangular": [definite[0], x, True]}
    conforms_from_a_plan(monkeypatch, op, *args.get(op, [x]))


@pytest.mark.parametrize("side", [2, 17])
@pytest.mark.parametrize("corner", [[[1, 2], [2, 1]], [[1, 1], [1, 1]], [[np.inf, 0], [0, 1]], [[1, 0], [np.nan, 1]]])
def test_a_plan_still_refuses_one_bad_matrix(side, corner):
    x = np.tile(np.eye(side, dtype=np.float32), (5, 1, 1))
    for _ in range(3):
        opgold.evaluate("cholesky", x, backend="cpu")
    x[3, :2, :2] = corner
    with pytest.raises(opgold.DataError, match="x must be"):
        opgold.evaluate("cholesky", x, backend="cpu")


def test_a_plan_leaves_a_nearly_singular_matrix_to_binding():
    for gap in (1, 1, 1, 2**-44):
        x = np.array([[1, 1], [1, 1 + gap]], np.float64)
        np.testing.assert_array_equal(opgold.evaluate("cholesky", x, backend="cpu"), [[1, 0], [1, gap**0.5]])
