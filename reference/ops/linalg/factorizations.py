"""Factor one matrix of float64, complex128 or mpmath numbers."""

from typing import Any

import numpy as np

from opgold.spec.dtypes import Array


def _identity(size: int, like: Array) -> Array:
    return np.eye(size).astype(like.dtype)


def _length(vector: Array) -> Any:
    largest = np.abs(vector).max()
    return largest * (np.abs(vector / largest) ** 2).sum() ** 0.5 if largest else largest


def cholesky(a: Array) -> Array:
    """From the lower triangle."""
    lower = np.tril(a)
    for j in range(len(a)):
        column = lower[j:, j] - lower[j:, :j] @ np.conj(lower[j, :j])
        root = column[0].real ** 0.5
        lower[j:, j], lower[j, j] = column / root, root
    return lower


def householder_qr(a: Array) -> tuple[Array, Array]:
    """With a square q."""
    q, r = _identity(len(a), a), a.copy()
    for j in range(min(len(a) - 1, a.shape[1])):
        v = r[j:, j].copy()
        if any(v[1:]):
            v = v / np.abs(v).max()  # What is left of a singular matrix may be subnormal.
            v[0] += _length(v) * (v[0] / abs(v[0]) if v[0] else 1)
            v = v / _length(v)
            r[j:] -= 2 * np.outer(v, np.conj(v) @ r[j:])
            q[:, j:] -= 2 * np.outer(q[:, j:] @ v, np.conj(v))
    return q, np.triu(r)


def pivoted_lu(a: Array) -> tuple[Array, Array, Array]:
    packed, order, inner = a.copy(), np.arange(len(a)), min(a.shape)
    for j in range(inner):
        swap = [j, j + int(np.argmax(np.abs(packed[j:, j])))]
        packed[swap], order[swap] = packed[swap[::-1]], order[swap[::-1]]
        if packed[j, j]:
            packed[j + 1 :, j] = packed[j + 1 :, j] / packed[j, j]
            packed[j + 1 :, j + 1 :] -= np.outer(packed[j + 1 :, j], packed[j, j + 1 :])
    identity = _identity(len(a), a)
    return identity[:, order], np.tril(packed[:, :inner], -1) + identity[:, :inner], np.triu(packed[:inner])


def forward_substitution(lower: Array, b: Array, unit_diagonal: bool) -> Array:
    x = b.copy()
    for i in range(len(lower)):
        x[i] = b[i] - lower[i, :i] @ x[:i]
        if not unit_diagonal:
            x[i] = x[i] / lower[i, i] if lower[i, i] else np.nan
    return x


def _from_mpmath(matrix: Any) -> Array:
    return np.array(matrix.tolist(), object)


def singular_values(a: Array, context: Any) -> tuple[Array, Array, Array]:
    """With square factors."""
    if context is None:
        return np.linalg.svd(a)
    if a.shape[0] < a.shape[1]:
        u, s, vh = singular_values(a.T, context)
        return vh.T, s, u.T
    u, s, vh = map(_from_mpmath, context.svd(context.matrix(a.tolist())))
    return np.hstack([u, householder_qr(u)[0][:, u.shape[1] :]]), s[:, 0], vh


def hermitian_eigenpairs(a: Array, context: Any) -> tuple[Array, Array]:
    """From the lower triangle."""
    if context is None:
        return np.linalg.eigh(a)
    below = np.tril(a, -1)
    whole = below + np.conj(below).T + np.diag([element.real for element in np.diag(a)])
    values, vectors = map(_from_mpmath, context.eigh(context.matrix(whole.tolist())))
    return values[:, 0], vectors


def eigenpairs(a: Array, context: Any) -> tuple[Array, Array]:
    if context is None:
        return np.linalg.eig(a)
    values, *_, vectors = context.eig(context.matrix(a.tolist()))
    columns = _from_mpmath(vectors).T
    return np.array(values, object), np.array([column / _length(column) for column in columns]).T
