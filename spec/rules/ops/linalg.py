"""Rules for matrices, and for how they lie in a tensor."""

from math import prod
from typing import Any

import numpy as np

from opgold.spec.call import Call
from opgold.spec.dtypes import COMPLEX64, COMPLEX128, F64, Array, DType, Shape, dtype_of
from opgold.spec.errors import DataError, ShapeError
from opgold.spec.rules import constraints, mixing, shapes, types
from opgold.spec.rules.shapes import broadcast_with, require_rank


def batch_first(call: Call, tensor: Any, own_axes: int = 2) -> Any:
    """A dialect's matrix axes come first, and the core's last."""
    return np.moveaxis(tensor, range(own_axes), range(-own_axes, 0)) if call.op.dialect else tensor


def reads_upper(call: Call) -> bool:
    return bool(call.args.get("upper") or call.args.get("uplo") == "u" or call.args.get("lower") is False)


def adjoint(a: Array) -> Array:
    return np.conj(a).swapaxes(-1, -2)


def as_hermitian(a: Array, upper: bool) -> Array:
    """The matrix that one triangle stands for."""
    a = adjoint(a) if upper else a
    below = np.tril(a, -1)
    return below + adjoint(below) + np.where(np.eye(a.shape[-1], dtype=bool), a.real, 0)


def _sides(call: Call, x: str, full: str | None) -> tuple[Shape, int, int, int | None]:
    """The batch, rows and columns, and the inner extent of the factors unless they are square."""
    *batch, rows, columns = require_rank(call, x, 2)
    return tuple(batch), rows, columns, None if full and call[full] in (True, "complete") else min(rows, columns)


@shapes.rule
def square(call: Call, x: str) -> Shape:
    shape = require_rank(call, x, 2)
    if shape[-1] != shape[-2]:
        raise ShapeError(call.name, x, f"must hold square matrices, but they are {shape[-2]} by {shape[-1]}")
    return shape


@shapes.rule
def left_factor(call: Call, x: str, full: str | None = None) -> Shape:
    batch, rows, _, inner = _sides(call, x, full)
    return (*batch, rows, rows if inner is None else inner)


@shapes.rule
def upper_factor(call: Call, x: str, full: str | None = None) -> Shape:
    batch, rows, columns, inner = _sides(call, x, full)
    return (*batch, rows if inner is None else inner, columns)


@shapes.rule
def right_factor(call: Call, x: str, full: str) -> Shape:
    batch, _, columns, inner = _sides(call, x, full)
    return (*batch, columns if inner is None else inner, columns)


@shapes.rule
def row_permutation(call: Call, x: str) -> Shape:
    *batch, rows, _ = require_rank(call, x, 2)
    return (*batch, rows, rows)


@shapes.rule
def spectrum(call: Call, x: str) -> Shape:
    *batch, rows, columns = require_rank(call, x, 2)
    return (*batch, min(rows, columns))


@shapes.rule
def solution(call: Call, x: str, other: str, left: str) -> Shape:
    a, b = square(call, x), require_rank(call, other, 2)
    if (found := b[-2 if call[left] else -1]) != a[-1]:
        side = "rows" if call[left] else "columns"
        raise ShapeError(call.name, other, f"must have {a[-1]} {side} to match {x}, but has {found}")
    return (*broadcast_with(call, other, b[:-2], a[:-2]), *b[-2:])


@types.rule
def as_complex(call: Call, x: str) -> DType:
    return COMPLEX128 if dtype_of(call[x].dtype).real is F64 else COMPLEX64


@constraints.rule
def is_finite_matrix(call: Call, x: str) -> None:
    if not np.isfinite(call[x]).all():
        raise DataError(call.name, x, "must be finite")


@constraints.rule
def is_finite_triangle(call: Call, x: str) -> None:
    if not np.isfinite((np.triu if reads_upper(call) else np.tril)(batch_first(call, call[x]))).all():
        raise DataError(call.name, x, "must be finite in the triangle that is read")


@constraints.rule
def is_positive_definite(call: Call, x: str) -> None:
    is_finite_triangle(call, x)
    try:
        np.linalg.cholesky(as_hermitian(batch_first(call, call[x]).astype(np.complex128), reads_upper(call)))
    except np.linalg.LinAlgError:
        raise DataError(call.name, x, "must be positive definite") from None


@mixing.work
def factorization(call: Call, x: str) -> int:
    shape = call.shape(x)
    batch, sides = (shape[2:], shape[:2]) if call.op.dialect else (shape[:-2], shape[-2:])
    # Each matrix has a loop of its own, which costs more than its arithmetic when the matrices are small.
    return (8 * max(sides) + max(sides) ** 3 // 2) * prod(batch) * (8 if prod(batch) > 64 else 1)
