from typing import Any

from opgold.oracle.backends.jax_ops import Array, jnp, lax
from opgold.oracle.backends.peers import Library

_scipy = Library("jax.scipy.linalg")


def cholesky(x: Array, upper: bool) -> Array:
    if upper:
        raise NotImplementedError("JAX reads the lower triangle for either factor")
    return jnp.linalg.cholesky(x, symmetrize_input=False)


def qr(x: Array, mode: str) -> Any:
    return jnp.linalg.qr(x, mode)


def lu(x: Array) -> Any:
    if x.ndim > 2:
        raise NotImplementedError("JAX's lu takes one matrix")
    return _scipy.lu(x)


def svd(x: Array, full_matrices: bool) -> Any:
    return jnp.linalg.svd(x, full_matrices)


def eigh(x: Array, uplo: str) -> Any:
    return jnp.linalg.eigh(x, uplo.upper(), symmetrize_input=False)


def eig(x: Array) -> Any:
    return jnp.linalg.eig(x)


def solve_triangular(x: Array, other: Array, upper: bool, left: bool, unitriangular: bool) -> Array:
    if x.shape[:-2] != other.shape[:-2]:
        raise NotImplementedError("JAX does not broadcast these batches")
    return lax.linalg.triangular_solve(x, other, left_side=left, lower=not upper, unit_diagonal=unitriangular)
