"""Factor a stack of matrices of float64, complex128 or mpmath numbers. The stack is the first of three axes."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import numpy as np

from opgold.spec.dtypes import Array


def _identities(like: Array) -> Array:
    return np.tile(np.eye(like.shape[1]).astype(like.dtype), (len(like), 1, 1))


def _real_part(z: Array) -> Array:
    return np.frompyfunc(attrgetter("real"), 1, 1)(z) if z.dtype == object else z.real


def _over(a: Array, b: Array) -> Array:
    """a / b, or `a` itself where `b` is zero."""
    return a / np.where(b == 0, 1, b)


def _lengths(vectors: Array) -> Array:
    """Along the last axis, which it keeps."""
    largest = np.abs(vectors).max(-1, keepdims=True)
    return largest * (np.abs(_over(vectors, largest)) ** 2).sum(-1, keepdims=True) ** 0.5


def cholesky(a: Array) -> Array:
    """From the lower triangle."""
    lower = np.tril(a)
    for j in range(a.shape[1]):
        column = lower[:, j:, j] - (lower[:, j:, :j] @ np.conj(lower[:, j, :j, None]))[..., 0]
        root = _real_part(column[:, 0]) ** 0.5
        lower[:, j:, j], lower[:, j, j] = column / root[:, None], root
    return lower


def householder_qr(a: Array) -> tuple[Array, Array]:
    """With a square q."""
    q, r = _identities(a), a.copy()
    for j in range(min(a.shape[1] - 1, a.shape[2])):
        # A column that is already zero below the diagonal gets the vector 0, which reflects nothing.
        v = np.where((r[:, j + 1 :, j] != 0).any(-1, keepdims=True), r[:, j:, j], 0)
        v = _over(v, np.abs(v).max(-1, keepdims=True))  # What is left of a singular matrix may be subnormal.
        v[:, :1] += _lengths(v) * np.where(v[:, :1] == 0, 1, _over(v[:, :1], np.abs(v[:, :1])))
        v = _over(v, _lengths(v))
        column, row = v[:, :, None], np.conj(v)[:, None]
        r[:, j:] -= 2 * column * (row @ r[:, j:])
        q[:, :, j:] -= 2 * (q[:, :, j:] @ column) * row
    return q, np.triu(r)


def pivoted_lu(a: Array) -> tuple[Array, Array, Array]:
    packed, p, inner, each = a.copy(), _identities(a), min(a.shape[1:]), np.arange(len(a))[:, None]
    lower = p[:, :, :inner].copy()
    for j in range(inner):
        swap = j + np.abs(packed[:, j:, j]).argmax(-1)[:, None] * [0, 1]
        packed[each, swap], p[each, :, swap] = packed[each, swap[:, ::-1]], p[each, :, swap[:, ::-1]]
        packed[:, j + 1 :, j] = _over(packed[:, j + 1 :, j], packed[:, j, j, None])
        packed[:, j + 1 :, j + 1 :] -= packed[:, j + 1 :, j, None] * packed[:, None, j, j + 1 :]
    return p, np.tril(packed[:, :, :inner], -1) + lower, np.triu(packed[:, :inner])


def forward_substitution(lower: Array, b: Array, unit_diagonal: bool) -> Array:
    x = b.copy()
    for i in range(lower.shape[1]):
        x[:, i] = b[:, i] - (lower[:, None, i, :i] @ x[:, :i])[:, 0]
        if not unit_diagonal:
            pivots = lower[:, i, i, None]
            x[:, i] = np.where(pivots == 0, np.nan, _over(x[:, i], pivots))
    return x


def _one_by_one(factor: Callable[[Array], tuple[Array, ...]], a: Array) -> tuple[Array, ...]:
    return tuple(np.stack(factors) for factors in zip(*map(factor, a), strict=True))


def _from_mpmath(matrix: Any) -> Array:
    return np.array(matrix.tolist(), object)


def singular_values(a: Array, context: Any) -> tuple[Array, ...]:
    """With square factors."""
    if context is None:
        return np.linalg.svd(a)
    if a.shape[1] < a.shape[2]:
        u, s, vh = singular_values(a.mT, context)
        return vh.mT, s, u.mT
    u, s, vh = _one_by_one(lambda own: tuple(map(_from_mpmath, context.svd(context.matrix(own.tolist())))), a)
    return np.concatenate([u, householder_qr(u)[0][..., u.shape[2] :]], -1), s[..., 0], vh


def hermitian_eigenpairs(a: Array, context: Any) -> tuple[Array, ...]:
    """From the lower triangle."""

    def factor(own: Array) -> tuple[Array, Array]:
        below = np.tril(own, -1)
        whole = below + np.conj(below).T + np.diag(_real_part(np.diag(own)))
        values, vectors = map(_from_mpmath, context.eigh(context.matrix(whole.tolist())))
        return values[:, 0], vectors

    return np.linalg.eigh(a) if context is None else _one_by_one(factor, a)


def eigenpairs(a: Array, context: Any) -> tuple[Array, ...]:
    def factor(own: Array) -> tuple[Array, Array]:
        values, *_, vectors = context.eig(context.matrix(own.tolist()))
        columns = _from_mpmath(vectors).T
        return np.array(values, object), (columns / _lengths(columns)).T

    return np.linalg.eig(a) if context is None else _one_by_one(factor, a)
