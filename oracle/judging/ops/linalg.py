"""Factorizations are judged by their structure and their residual, as LAPACK's own tests judge them."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np

from opgold.oracle.judging.several_answers import InvalidAnswerError, Judging, UndecidableError, equivalence
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.numbers import FLOAT64
from opgold.spec.dtypes import Array
from opgold.spec.rules.ops.linalg import adjoint, as_hermitian, batch_first, reads_upper

# A residual may be this many times N·u, where N is the longer side of the matrix and at least SHORTEST_SIDE.
LIMIT = 30
SHORTEST_SIDE = 10


def _norm(a: Array) -> Array:
    """The 1-norm of each matrix."""
    return np.abs(a).sum(-2).max(-1, initial=0)


def _require(holds: Any, otherwise: str) -> None:
    if not np.all(holds):
        raise InvalidAnswerError(otherwise)


class _Problem:
    """A call's matrices, and a backend's outputs, in complex128 with the batch axes first."""

    def __init__(self, answer: Judging) -> None:
        self.call = call = answer.call
        self.inputs = [batch_first(call, x).astype(np.complex128) for _, x in call.tensors()]
        batch_rank = max(x.ndim for x in self.inputs) - 2
        self.outputs = [batch_first(call, y, y.ndim - batch_rank).astype(np.complex128) for y in answer.got]
        model = Model(FLOAT64, call.dtype, answer.profile)
        self.unit = max(model.unit, 2.0**-11 if answer.profile.tf32 and call.dtype.real == "f32" else 0)
        self.side, self.underflow = max(*self.inputs[0].shape[-2:], SHORTEST_SIDE), model.underflow
        self.largest = call.dtype.real.largest

    def require_small(self, residual: Array, scale: Array | float, what: str) -> None:
        ratio = np.max(_norm(residual) / (self.side * (self.unit * scale + self.underflow)), initial=0)
        _require(ratio <= LIMIT, f"{what} is {ratio:.3g} times N·u, and may be {LIMIT} times")

    def require_orthonormal(self, columns: Array, name: str) -> None:
        self.require_small(
            np.eye(columns.shape[-1]) - adjoint(columns) @ columns, 1, f"the loss of orthogonality in {name}"
        )

    def require_product(self, product: Array, a: Array) -> None:
        self.require_small(product - a, _norm(a), "the residual, relative to the matrix,")


def _require_finite(answer: Judging, problem: _Problem) -> None:
    if not all((np.abs(y) < problem.largest / problem.side).all() for y in answer.reference):
        raise UndecidableError("the true result is not finite, or is close to overflow")
    for name, y in zip(answer.call.output_names, problem.outputs, strict=True):
        _require(np.isfinite(y), f"{name} is not finite")


def _by_residual(check: Callable[..., None]) -> Callable[[Judging], list[Array]]:
    @equivalence
    @wraps(check)
    def judged(answer: Judging) -> list[Array]:
        problem = _Problem(answer)
        _require_finite(answer, problem)
        check(problem, *problem.outputs)
        return answer.reference

    return judged


def _diagonal(a: Array) -> Array:
    return np.diagonal(a, 0, -2, -1)


@_by_residual
def cholesky(problem: _Problem, y: Array) -> None:
    upper = reads_upper(problem.call)
    lower = adjoint(y) if upper else y
    _require(np.triu(lower, 1) == 0, f"the factor is not zero {'below' if upper else 'above'} its diagonal")
    _require((_diagonal(y).real > 0) & (_diagonal(y).imag == 0), "the factor's diagonal is not real and positive")
    problem.require_product(lower @ adjoint(lower), as_hermitian(problem.inputs[0], upper))


@_by_residual
def qr(problem: _Problem, q: Array, r: Array) -> None:
    _require(np.tril(r, -1) == 0, "r is not zero below its diagonal")
    problem.require_orthonormal(q, "q")
    problem.require_product(q @ r, problem.inputs[0])


@_by_residual
def lu(problem: _Problem, p: Array, lower: Array, upper: Array, parity: Array | None = None) -> None:
    """With a parity, the factors are tenferro's, whose p multiplies the matrix."""
    _require(((p == 0) | (p == 1)).all() and (p.sum(-1) == 1).all() and (p.sum(-2) == 1).all(), "p is no permutation")
    _require(np.triu(lower) == np.eye(*lower.shape[-2:]), "l is not a lower triangle with a unit diagonal")
    _require(np.tril(upper, -1) == 0, "u is not zero below its diagonal")
    # LAPACK picks a complex pivot by the sum of its components' sizes.
    bound = (1 if problem.call.dtype.real is problem.call.dtype else 2**0.5) * (1 + 8 * problem.unit)
    _require(np.abs(lower) <= bound, f"l holds {np.abs(lower).max(initial=0):.3g}, so a pivot was not the largest")
    if parity is not None:
        _require(parity == np.linalg.det(p.real).round(), "the parity is not that of p")
    residual = (p if parity is None else adjoint(p)) @ lower @ upper - problem.inputs[0]
    problem.require_small(residual, _norm(np.abs(lower) @ np.abs(upper)), "the residual, relative to |l|·|u|,")


@_by_residual
def svd(problem: _Problem, u: Array, s: Array, vh: Array) -> None:
    _require((s.imag == 0) & (s.real >= 0), "s is not real and at least zero")
    _require(np.diff(s.real) <= 0, "s does not descend")
    problem.require_orthonormal(u, "u")
    problem.require_orthonormal(adjoint(vh), "vh")
    inner = s.shape[-1]
    problem.require_product((u[..., :inner] * s[..., None, :]) @ vh[..., :inner, :], problem.inputs[0])


@_by_residual
def eigh(problem: _Problem, values: Array, vectors: Array) -> None:
    _require(
        (values.imag == 0).all() and (np.diff(values.real) >= 0).all(), "the eigenvalues are not real and ascending"
    )
    problem.require_orthonormal(vectors, "the eigenvectors")
    a = as_hermitian(problem.inputs[0], reads_upper(problem.call))
    problem.require_product((vectors * values[..., None, :]) @ adjoint(vectors), a)


def _balancing_scales(a: Array) -> Array:
    from scipy.linalg import matrix_balance

    matrices = a.reshape(-1, *a.shape[-2:])
    return np.reshape([matrix_balance(one, permute=False, separate=True)[1][0] for one in matrices], a.shape[:-1])


@_by_residual
def eig(problem: _Problem, values: Array, vectors: Array) -> None:
    a, lengths = problem.inputs[0], np.linalg.norm(vectors, axis=-2, keepdims=True)
    _require(lengths > 0, "an eigenvector is zero")
    if not problem.call.op.dialect:
        problem.require_small(lengths - 1, 1, "the error in an eigenvector's length")
    residual = a @ vectors - vectors * values[..., None, :]
    try:
        problem.require_small(residual / lengths, _norm(a), "the residual, relative to the matrix,")
    except InvalidAnswerError:
        # LAPACK first scales rows against columns, and its residual is small only in those coordinates.
        scale = _balancing_scales(a)[..., None]
        lengths = np.linalg.norm(vectors / scale, axis=-2, keepdims=True)
        balanced = a / scale * adjoint(scale)
        problem.require_small(residual / scale / lengths, _norm(balanced), "the residual, even after balancing,")
    # One right pair, repeated, would have no residual.
    excess = values.sum(-1) - _diagonal(a).sum(-1)
    problem.require_small(excess[..., None, None], _norm(a), "the eigenvalues' distance from the trace")


def _system(problem: _Problem) -> tuple[Array, Array, Array]:
    """The triangle that is read, the right side and the solution, as a @ y = b."""
    (a, b), (y,), args = problem.inputs, problem.outputs, problem.call.args
    unit = bool(args.get("unitriangular") or args.get("unit_diagonal"))
    a = (np.triu(a, unit) if reads_upper(problem.call) else np.tril(a, -unit)) + unit * np.eye(a.shape[-1])
    a = a.swapaxes(-1, -2) if args.get("transpose_a") else a
    if not (args.get("left") or args.get("left_side")):
        a, b, y = (matrix.swapaxes(-1, -2) for matrix in (a, b, y))
    return a, b, y


@equivalence
def solve_triangular(answer: Judging) -> list[Array]:
    a, b, y = _system(problem := _Problem(answer))
    # BLAS skips the products with a zero of the solution.
    spoiled = ~np.isfinite(b) | (np.isnan(a) @ (y != 0) if np.isnan(a).any() else False)
    _require(
        ~(spoiled & np.isfinite(y)), "an unknown is finite, though its equation has a NaN or an infinite right side"
    )
    _require_finite(answer, problem)
    # Column by column, so that a large solution does not hide a small one.
    residual, y = ((a @ y - b).swapaxes(-1, -2)[..., None], y.swapaxes(-1, -2)[..., None])
    problem.require_small(
        residual, _norm(a)[..., None] * _norm(y), "the residual, relative to the matrix and solution,"
    )
    return answer.reference
