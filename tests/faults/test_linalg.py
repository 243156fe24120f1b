from functools import partial

import numpy as np
import pytest
from scipy import linalg

import opgold
from opgold.oracle.backends.numpy_ops.linalg import cholesky, eig, eigh


def each_matrix(function, x):
    if not x.size:
        raise NotImplementedError
    factors = zip(*map(function, x.reshape(-1, *x.shape[-2:])), strict=True)
    return tuple(np.reshape(stack, x.shape[:-2] + stack[0].shape) for stack in factors)


def qr(x, factor=partial(linalg.qr, mode="economic")):  # noqa: B008
    return each_matrix(factor, x)


def lu(x, factor=linalg.lu):
    return each_matrix(factor, x)


def svd(x, full_matrices, factor=linalg.svd):
    return each_matrix(partial(factor, full_matrices=full_matrices), x)


def gram_schmidt(a):
    """The modified form, and only where it has no zero to divide by."""
    if a.shape[0] < a.shape[1] or np.linalg.cond(a.astype(float)) > 1e6:
        return linalg.qr(a, mode="economic")
    q, r = a.copy(), np.zeros((a.shape[1],) * 2, a.dtype)
    for j in range(a.shape[1]):
        r[j, j] = np.linalg.norm(q[:, j])
        q[:, j] /= r[j, j]
        r[j, j + 1 :] = q[:, j] @ q[:, j + 1 :]
        q[:, j + 1 :] -= np.outer(q[:, j], r[j, j + 1 :])
    return q, r


def zero_column_divided(a):
    q, r = linalg.qr(a, mode="economic")
    return q / np.float32(a[:, : q.shape[1]].any(0)), r


def unpivoted(a):
    packed, inner = a.copy(), min(a.shape)
    for j in range(inner):
        packed[j + 1 :, j] /= packed[j, j] or 1
        packed[j + 1 :, j + 1 :] -= np.outer(packed[j + 1 :, j], packed[j, j + 1 :])
    identity = np.eye(len(a), dtype=a.dtype)
    return identity, np.tril(packed[:, :inner], -1) + identity[:, :inner], np.triu(packed[:inner])


def through_the_gram_matrix(a, full_matrices):
    if a.shape[0] != a.shape[1] or not 0.1 < np.abs(a).max() < 10 or np.linalg.cond(a.astype(float)) > 1e6:
        return linalg.svd(a, full_matrices=full_matrices)
    v = linalg.eigh(a.T @ a, driver="ev")[1]
    s = np.linalg.norm(a @ v, axis=0)
    order = np.argsort(-s)
    return (a @ v / s)[:, order], s[order], v[:, order].T


FAULTS = {
    (qr, "f32"): {
        "Gram-Schmidt": ("value", {"factor": gram_schmidt}),
        "a zero column divides by zero": ("value", {"factor": zero_column_divided}),
    },
    (lu, "f32"): {
        "no pivoting": ("value", {"factor": unpivoted}),
        "p transposed": ("value", {"factor": lambda a: (linalg.lu(a)[0].T, *linalg.lu(a)[1:])}),
    },
    (svd, "f32"): {"through AᵀA": ("value", {"factor": through_the_gram_matrix})},
    (cholesky, "f64"): {
        "f32 inside": ("value", lambda x, upper: cholesky(x.astype(np.float32), upper).astype(x.dtype)),
        "the other triangle is kept": ("value", lambda x, upper: np.where(y := cholesky(x, upper), y, x)),
    },
    (eigh, "complex64"): {
        "the wrong triangle is read": ("value", lambda x, uplo: eigh(x, "l" + uplo[:0])),
        "not conjugated": ("value", lambda x, uplo: eigh(x.conj(), uplo)),
    },
    (eig, "f32"): {"one pair repeated": ("value", lambda x: tuple(y[..., :1] + 0 * y for y in eig(x)))},
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)


def test_an_upper_cholesky_reads_the_upper_triangle(evaluate):
    x = np.float32([[[4, 2], [0, 10]]] * 2)
    np.testing.assert_array_equal(evaluate("cholesky", x, upper=True), [[[2, 1], [0, 3]]] * 2)
    with pytest.raises(opgold.ConformanceError, match="residual"):
        opgold.assert_conforms("cholesky", np.linalg.cholesky(x).mT, x, upper=True)


@pytest.mark.parametrize("x, other", [([[1, np.nan], [0, 1]], [[1], [2]]), ([[1, 0], [0, 1]], [[np.inf], [2]])])
def test_a_solve_must_not_lose_a_nan_or_an_infinity(x, other):
    arguments = np.float32(x), np.float32(other), True
    with pytest.raises(opgold.ConformanceError, match=r"^UNJUDGED"):
        opgold.assert_conforms("solve_triangular", np.float32([[np.nan], [2]]), *arguments)
    with pytest.raises(opgold.ConformanceError, match="an unknown is finite"):
        opgold.assert_conforms("solve_triangular", np.float32([[1], [2]]), *arguments)
