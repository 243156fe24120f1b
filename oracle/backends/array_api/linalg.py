from typing import Any

import numpy as np

from opgold.oracle.backends.array_api.library import Library
from opgold.oracle.backends.array_api.rules import COMPLEX, FLOAT, NUMERIC, common_dtype, left_open, of_kind
from opgold.spec.dtypes import Array, Shape


def mm(xp: Library, x: Array, other: Array) -> Array:
    common_dtype(NUMERIC, x, other)
    return xp("matmul", x, other)


def matmul(xp: Library, x: Array, other: Array, transpose_a: bool, transpose_b: bool) -> Array:
    return mm(xp, x.mT if transpose_a else x, other.mT if transpose_b else other)


bmm = mv = mm


def dot(xp: Library, x: Array, other: Array) -> Array:
    """The standard's conjugates its first operand."""
    common_dtype(FLOAT, x, other)
    return xp("vecdot", x.conj() if x.dtype.kind == COMPLEX else x, other)


def outer(xp: Library, x: Array, other: Array) -> Array:
    common_dtype(NUMERIC, x, other)
    return xp("linalg.outer", x, other)


def tensordot(xp: Library, x: Array, b: Array, dims_a: Shape, dims_b: Shape) -> Array:
    common_dtype(NUMERIC, x, b)
    left_open([x.shape[axis] for axis in dims_a] != [b.shape[axis] for axis in dims_b], "broadcasting paired axes")
    return xp("tensordot", x, b, axes=(dims_a, dims_b))


def cross(xp: Library, x: Array, other: Array, dim: int) -> Array:
    common_dtype(NUMERIC, x, other)
    return xp("linalg.cross", x, other, axis=dim % x.ndim - x.ndim)


def _hermitian(x: Array, is_upper: bool) -> Array:
    """Our ops read one triangle. The standard's may read either, so the other is filled in."""
    read = np.tri(x.shape[-1], dtype=bool)
    whole = np.where(read.T if is_upper else read, x, x.mT.conj())
    whole = np.where(read & read.T, whole.real, whole)
    return x if np.array_equal(x, whole) else whole


def cholesky(xp: Library, x: Array, upper: bool) -> Array:
    return xp("linalg.cholesky", _hermitian(of_kind(FLOAT, x), upper), upper=upper)


def eigh(xp: Library, x: Array, uplo: str) -> Any:
    return xp("linalg.eigh", _hermitian(of_kind(FLOAT, x), uplo.upper() == "U"))


def qr(xp: Library, x: Array, mode: str) -> Any:
    return xp("linalg.qr", of_kind(FLOAT, x), mode=mode)


def svd(xp: Library, x: Array, full_matrices: bool) -> Any:
    return xp("linalg.svd", of_kind(FLOAT, x), full_matrices=full_matrices)


def eig(xp: Library, x: Array) -> Any:
    """Before the standard had it, libraries returned real arrays where they could."""
    results = xp("linalg.eig", of_kind(FLOAT, x))
    return tuple(y.astype(np.result_type(y, np.complex64)) for y in results)
