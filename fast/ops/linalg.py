"""LAPACK, in the data's own precision.

Its matrices are column-major, so it sees the transpose of each of ours. A factor that it gives is read the same way.
"""

from math import prod
from typing import Any

import numpy as np

from opgold.fast.algorithms import small_matrices
from opgold.fast.core.arguments import Stored
from opgold.fast.core.device import Device
from opgold.fast.core.hosted import Hosted, HostOnly, Workspace
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.shape import tril, triu
from opgold.fast.scalar.primitives import scalar
from opgold.spec.call import Call
from opgold.spec.dtypes import DTYPES, F64, Array, Kind, Shape, dtype_of
from opgold.spec.errors import DataError

_I32 = DTYPES["i32"]
_BLOCK = 64  # A workspace with room for so many rows lets LAPACK work in blocks.


def _stacked(device: Device, x: Tensor) -> Tensor:
    return device.reshape(x, (prod(x.shape[:-2]), *x.shape[-2:]))


def _column_major(device: Device, x: Tensor) -> Tensor:
    return _stacked(device, device.copy(x.swapaxes(-1, -2)))


def _of_nothing(device: Device, call: Call) -> list[Tensor]:
    """What is left of an empty matrix's factors is square and orthonormal."""

    def identity(shape: Shape, dtype: Any) -> Tensor:
        out = device.full(shape, 0, dtype_of(dtype))
        if out.size:
            device.fill(out.diagonal(0, -2, -1), 1)
        return out

    return [identity(*output) for output in call.outputs]


def _workspace(count: int) -> tuple[Workspace, int]:
    return Workspace(count), min(count, 2**31 - 1)


def _is_complex(x: Tensor) -> bool:
    return x.dtype.kind is Kind.COMPLEX


def _is_small(x: Tensor) -> bool:
    return max(x.shape[-2:]) <= small_matrices.LONGEST_SIDE and not _is_complex(x)


@scalar
def _lessened(x: Any, share: Any, floor: Any) -> Any:
    return x * share - floor


def require_clearly_definite(device: Device, x: Tensor, upper: bool) -> None:
    """For finite, real matrices. If they pass, Cholesky's method succeeds on them in f64 however it rounds.

    This is Rump's test: it succeeds even once the diagonal is lessened by more than rounding could explain.
    """
    if not x.size or _is_small(x):  # The kernel for those says when it is in doubt.
        return
    a, n = _stacked(device, device.copy(x, F64)), x.shape[-1]
    diagonal, status = a.diagonal(0, 1, 2), device.empty(a.shape[:1], _I32)
    device.assign(diagonal, device.map(_lessened, diagonal, 1 - n**2 * 2.0**-50, small_matrices.CLEAR_OF_UNDERFLOW))
    device.lapack("potrf", "L" if upper else "U", n, a, n, status)
    device.require(status, ArithmeticError("a matrix is not clearly positive definite"))


@HostOnly
def cholesky(device: Device, call: Call, x: Tensor, upper: bool) -> Tensor | list[Tensor]:
    if not x.size:
        return _of_nothing(device, call)
    count, n = prod(x.shape[:-2]), x.shape[-1]
    status = device.empty((count,), _I32)
    if _is_small(x):
        y, steps = device.empty((count, n * n), x.dtype), (1, n) if upper else (n, 1)
        flat = device.reshape(x, y.shape)
        device.each(small_matrices.cholesky, count, [y, Stored(status)], flat, *steps, work=n**3 + 256)
    else:
        y = _stacked(device, (triu if upper else tril)(device, x, 0))
        device.lapack("potrf", "L" if upper else "U", n, y, n, status)
    device.require(status, DataError(call.name, "x", f"must be positive definite at the precision of {call.dtype}"))
    return y


@HostOnly
def qr(device: Device, call: Call, x: Tensor) -> list[Tensor]:
    if not x.size:
        return _of_nothing(device, call)
    (rows, columns), width, a = x.shape[-2:], call.outputs[0].shape[-1], _column_major(device, x)
    inner, room = min(rows, columns), _workspace(_BLOCK * max(columns, width))
    tau = device.empty((a.shape[0], inner), x.dtype)
    device.lapack("geqrf", rows, columns, a, rows, tau, *room, Workspace(1))
    r, q = triu(device, a.swapaxes(1, 2).narrow(1, 0, width), 0), a
    if width != columns:
        q = device.full((a.shape[0], width, rows), 0, x.dtype)
        device.assign(q.narrow(1, 0, inner), a.narrow(1, 0, inner))
    device.lapack("ungqr" if _is_complex(x) else "orgqr", rows, width, inner, q, rows, tau, *room, Workspace(1))
    return [q.swapaxes(1, 2), r]


@scalar
def _part_factors(item: int, p: Any, lower: Any, upper: Any, order: Any, a: Any, pivots: Any) -> None:
    """Row i of the factors' product is row order[i] of the matrix."""
    (_, rows, inner), columns = lower.shape, a.shape[2]
    for i in range(rows):
        order[item, i] = i
        for j in range(rows):
            p[item, i, j] = 0
        for j in range(inner):
            lower[item, i, j] = a[item, i, j] if j < i else j == i
    for i in range(rows):
        if i < inner:
            other = pivots[item, i] - 1
            order[item, i], order[item, other] = order[item, other], order[item, i]
            for j in range(columns):
                upper[item, i, j] = a[item, i, j] if j >= i else 0
        p[item, order[item, i], i] = 1


@HostOnly
def lu(device: Device, call: Call, x: Tensor) -> list[Tensor]:
    if not x.size:
        return _of_nothing(device, call)
    count, (rows, columns) = prod(x.shape[:-2]), x.shape[-2:]
    pivots = device.empty((count, min(rows, columns)), _I32)
    if _is_small(x):
        a = _stacked(device, device.copy(x))
        device.each(small_matrices.lu, count, [a, Stored(pivots)], work=4 * rows * columns * pivots.shape[1] + 256)
    else:
        a = _column_major(device, x)
        device.lapack("getrf", rows, columns, a, rows, pivots, Workspace(1))  # Its status only says "singular".
        a = a.swapaxes(1, 2)
    factors = [device.empty((count, *y.shape[-2:]), x.dtype) for y in call.outputs]
    order = Stored(device.empty((count, rows), _I32))
    device.each(_part_factors, count, [*factors, order], a, Stored(pivots), work=8 * rows * (rows + columns))
    return factors


def _require_convergence(device: Device, call: Call, status: Tensor) -> None:
    device.require(status, DataError(call.name, "x", "is a matrix on which LAPACK does not converge"))


@HostOnly
def svd(device: Device, call: Call, x: Tensor, full_matrices: bool) -> list[Tensor]:
    """The transpose has the same factors in the other order, so nothing need be transposed."""
    if not x.size:
        return _of_nothing(device, call)
    a = _stacked(device, device.copy(x))
    (count, rows, columns), least, most = a.shape, min(x.shape[-2:]), max(x.shape[-2:])
    u, s, vh = (device.empty((count, *y.shape[x.ndim - 2 :]), dtype_of(y.dtype)) for y in call.outputs)
    status, room = device.empty((count,), _I32), _workspace(4 * least**2 + _BLOCK * (least + most))
    others = [Workspace(least * (5 * least + 2 * most + 5))] * _is_complex(x) + [Workspace(8 * least)]
    factors = s, vh, columns, u, u.shape[2]
    device.lapack("gesdd", "A" if full_matrices else "S", columns, rows, a, columns, *factors, *room, *others, status)
    _require_convergence(device, call, status)
    return [u, s, vh]


@HostOnly
def eigh(device: Device, call: Call, x: Tensor, uplo: str) -> list[Tensor]:
    if not x.size:
        return _of_nothing(device, call)
    a, n = _column_major(device, x), x.shape[-1]
    values, status = device.empty(a.shape[:2], x.dtype.real), device.empty(a.shape[:1], _I32)
    rooms = (*_workspace(2 * n**2 + _BLOCK * n) * (1 + _is_complex(x)), *_workspace(5 * n + 3))
    # The driver `evr` loses more orthogonality than the judge allows.
    device.lapack("heevd" if _is_complex(x) else "syevd", "V", uplo.upper(), n, a, n, values, *rooms, status)
    _require_convergence(device, call, status)
    return [values, a.swapaxes(1, 2)]


@Hosted
def eig(x: Array) -> list[Array]:
    # Given a matrix far from size 1, some releases of LAPACK scale it and do not scale the eigenvalues back.
    scale = np.ldexp(x.real.dtype.type(0.5), np.frexp(np.abs(x).max((-2, -1), initial=0))[1])[..., None]
    values, vectors = np.linalg.eig(x / scale[..., None])
    return [values * scale, vectors]


@HostOnly
def solve_triangular(
    device: Device, call: Call, x: Tensor, other: Tensor, upper: bool, left: bool, unitriangular: bool
) -> Tensor:
    y = _stacked(device, device.copy(other.broadcast_to(shape := call.outputs[0].shape)))
    if y.size:
        (rows, columns), n = shape[-2:], x.shape[-1]
        a = _stacked(device, device.contiguous(x).broadcast_to((*shape[:-2], n, n)))
        options = "R" if left else "L", "L" if upper else "U", "N", "U" if unitriangular else "N"
        # BLAS divides by a zero on the diagonal, where LAPACK would stop.
        device.lapack("trsm", *options, columns, rows, 1.0, a, n, y, columns)
    return y
