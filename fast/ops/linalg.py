"""LAPACK, in the data's own precision."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg

from opgold.fast.core.hosted import Hosted
from opgold.spec.call import Call
from opgold.spec.dtypes import Array
from opgold.spec.errors import DataError


def _batched(call: Call, routine: Callable[..., Any], *operands: Array) -> list[Array]:
    batch = np.broadcast_shapes(*(x.shape[:-2] for x in operands))
    stacks = [np.broadcast_to(x, (*batch, *x.shape[-2:])) for x in operands]
    outputs = [np.empty(y.shape, y.dtype) for y in call.outputs]
    if not all(x.size for x in operands):  # What is left of the factors is square and orthonormal.
        return [y if not y.size else np.broadcast_to(np.eye(y.shape[-1], dtype=y.dtype), y.shape) for y in outputs]
    for at in np.ndindex(*batch):
        factors = routine(*(x[at] for x in stacks), check_finite=False)
        for output, factor in zip(outputs, factors if isinstance(factors, tuple) else [factors], strict=True):
            output[at] = factor
    return outputs


@Hosted
def cholesky(call: Call, x: Array, upper: bool) -> list[Array]:
    try:
        return _batched(call, partial(linalg.cholesky, lower=not upper), x)
    except linalg.LinAlgError:
        raise DataError(call.name, "x", f"must be positive definite at the precision of {call.dtype}") from None


@Hosted
def qr(call: Call, x: Array, mode: str) -> list[Array]:
    return _batched(call, partial(linalg.qr, mode="full" if mode == "complete" else "economic"), x)


@Hosted
def lu(call: Call, x: Array) -> list[Array]:
    return _batched(call, linalg.lu, x)


@Hosted
def svd(call: Call, x: Array, full_matrices: bool) -> list[Array]:
    return _batched(call, partial(linalg.svd, full_matrices=full_matrices), x)


@Hosted
def eigh(call: Call, x: Array, uplo: str) -> list[Array]:
    # SciPy's default driver loses more orthogonality than the judge allows.
    return _batched(call, partial(linalg.eigh, lower=uplo == "l", driver="evd"), x)


@Hosted
def eig(call: Call, x: Array) -> list[Array]:
    # Given a matrix far from size 1, the LAPACK in SciPy 1.17 scales it and does not scale the eigenvalues back.
    scale = np.ldexp(x.real.dtype.type(0.5), np.frexp(np.abs(x).max((-2, -1), initial=0))[1])[..., None]
    values, vectors = _batched(call, linalg.eig, x / scale[..., None])
    return [values * scale, vectors]


@Hosted
def solve_triangular(call: Call, x: Array, other: Array, upper: bool, left: bool, unitriangular: bool) -> list[Array]:
    # BLAS divides by a zero on the diagonal, where LAPACK would raise.
    solve = linalg.get_blas_funcs("trsm", (x,))
    return _batched(
        call, lambda a, b, **_: solve(1, a, b, side=not left, lower=not upper, diag=unitriangular), x, other
    )
