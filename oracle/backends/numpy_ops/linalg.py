from typing import Any

import numpy as np

from opgold.spec.dtypes import Array


def cholesky(x: Array, upper: bool) -> Array:
    return np.linalg.cholesky(x, upper=upper)


def qr(x: Array, mode: Any) -> Any:
    return np.linalg.qr(x, mode)


def svd(x: Array, full_matrices: bool) -> Any:
    return np.linalg.svd(x, full_matrices)


def eigh(x: Array, uplo: Any) -> Any:
    return np.linalg.eigh(x, uplo.upper())


def eig(x: Array) -> Any:
    """NumPy returns real arrays when it can."""
    return tuple(y.astype(np.result_type(x, np.complex64)) for y in np.linalg.eig(x))
