"""Matrices with a chosen spectrum.

They are built from plane rotations on separate real and imaginary parts, because a matrix product or a complex multiply
may round differently on another machine.
"""

from collections.abc import Callable
from functools import wraps
from math import prod

import numpy as np

from opgold.oracle.cases.data.draws import Draws
from opgold.oracle.cases.data.makers import Maker, Wanted, maker
from opgold.reference.arithmetic.arrays import to_complex
from opgold.spec.dtypes import Array, Kind
from opgold.spec.rules.ops.linalg import reads_upper

# In a maker here, a tensor is [real and imaginary part, batch, rows, columns].
Parts = Array


def _rotated(first: Array, second: Array, tangent: Array) -> tuple[Array, Array]:
    """By twice the angle that has this tangent."""
    cosine, sine = (1 - tangent * tangent) / (1 + tangent * tangent), 2 * tangent / (1 + tangent * tangent)
    return cosine * first - sine * second, sine * first + cosine * second


def _mixed_rows(parts: Parts, key: int, is_complex: bool) -> Parts:
    """Multiplied from the left by the unitary matrices that `key` stands for."""
    draws, parts, (_, batch, rows, _) = Draws(key), parts.copy(), parts.shape
    for _ in range(rows.bit_length() + 1):
        order = np.argsort(draws.bits((rows,)), kind="stable")
        first, second = order[: rows // 2], order[rows // 2 : rows // 2 * 2]
        tangents = draws.uniform(0.2, 0.7, (batch, rows // 2, 1))
        parts[:, :, first], parts[:, :, second] = _rotated(parts[:, :, first], parts[:, :, second], tangents)
        if is_complex:
            parts[0], parts[1] = _rotated(parts[0], parts[1], draws.uniform(-1, 1, (batch, rows, 1)))
    return parts


def _adjoint(parts: Parts) -> Parts:
    return np.stack([parts[0], -parts[1]]).swapaxes(-1, -2)


def _spectrum(wanted: Wanted, batch: int, count: int, spare_bits: int) -> Array:
    """Sizes of singular values or eigenvalues, as the case's pattern asks."""
    sizes, place = wanted.draws.uniform(1, 2, (batch, count)), np.arange(count)
    if wanted.pattern == "ill_conditioned":
        return np.ldexp(sizes, -(place * (wanted.dtype.precision - spare_bits) // max(count - 1, 1)))
    if wanted.pattern == "rank_deficient":
        return sizes * (place < max(count // 2, 1))
    if wanted.pattern == "repeated":
        return np.ones_like(sizes) + (place % 3 == 2)
    return sizes * _scales(wanted, batch)[:, 0]


def _scales(wanted: Wanted, batch: int) -> Array:
    """Far enough from 1 to defeat an absolute threshold, though squares stay in range."""
    exponents = np.resize([-40, 40], (batch, 1, 1)) if wanted.pattern == "scaled" else np.zeros((batch, 1, 1), int)
    return np.ldexp(1.0, exponents)


def _with_spectrum(wanted: Wanted, sizes: Array, rows: int, columns: int, *, hermitian: bool) -> Parts:
    parts, place = np.zeros((2, len(sizes), columns, rows)), np.arange(sizes.shape[1])
    parts[0][:, place, place] = sizes
    is_complex, (left, right) = wanted.dtype.kind is Kind.COMPLEX, wanted.draws.bits((2,)).tolist()
    return _mixed_rows(_adjoint(_mixed_rows(parts, left if hermitian else right, is_complex)), left, is_complex)


def _matrices(make: Callable[[Wanted, int, int, int], Parts]) -> Maker:
    @maker
    @wraps(make)
    def made(wanted: Wanted) -> Array:
        shape, matrix_first = wanted.shape, bool(wanted.call.op.dialect)
        batch, sides = (shape[2:], shape[:2]) if matrix_first else (shape[:-2], shape[-2:])
        real, imaginary = make(wanted, prod(batch), *sides).reshape(2, *batch, *sides)
        values = to_complex(real, imaginary) if wanted.dtype.kind is Kind.COMPLEX else real
        return np.moveaxis(values, (-2, -1), (0, 1)) if matrix_first else values

    return made


def _ordinary(wanted: Wanted, *shape: int) -> Parts:
    return wanted.draws.bell((2, *shape))


def _general(wanted: Wanted, batch: int, rows: int, columns: int) -> Parts:
    sizes = _spectrum(wanted, batch, min(rows, columns), 6)
    # Equal singular values give equal eigenvalues only if both sides turn alike.
    return _with_spectrum(wanted, sizes, rows, columns, hermitian=rows == columns and wanted.pattern == "repeated")


@_matrices
def ill_conditioned(wanted: Wanted, *shape: int) -> Parts:
    """Only this shows Gram-Schmidt, or singular values taken from AᵀA."""
    return _general(wanted, *shape)


@_matrices
def rank_deficient(wanted: Wanted, *shape: int) -> Parts:
    return _general(wanted, *shape)


@_matrices
def repeated(wanted: Wanted, *shape: int) -> Parts:
    return _general(wanted, *shape)


@_matrices
def scaled(wanted: Wanted, batch: int, rows: int, columns: int) -> Parts:
    return _ordinary(wanted, batch, rows, columns) * _scales(wanted, batch)


@_matrices
def zero_column(wanted: Wanted, batch: int, rows: int, columns: int) -> Parts:
    return _ordinary(wanted, batch, rows, columns) * (np.arange(columns) % 3 != 0)


@_matrices
def small_pivots(wanted: Wanted, batch: int, rows: int, columns: int) -> Parts:
    return _ordinary(wanted, batch, rows, columns) * np.where(np.eye(rows, columns), 2.0**-20, 1)


def _with_rubbish(wanted: Wanted, lower: Parts) -> Parts:
    """In the triangle that must not be read."""
    parts = np.where(np.tri(lower.shape[-1], dtype=bool), lower, 100 * _ordinary(wanted, *lower.shape[1:]))
    return _adjoint(parts) if reads_upper(wanted.call) else parts


def _one_triangle(wanted: Wanted, sizes: Array) -> Parts:
    side = sizes.shape[1]
    parts = _with_spectrum(wanted, sizes, side, side, hermitian=True)
    parts[1] *= 1 - np.eye(side)
    return _with_rubbish(wanted, parts)


@_matrices
def hermitian(wanted: Wanted, batch: int, side: int, _: int) -> Parts:
    return _one_triangle(wanted, _spectrum(wanted, batch, side, 6) * wanted.draws.signs((batch, side)))


@_matrices
def positive_definite(wanted: Wanted, batch: int, side: int, _: int) -> Parts:
    """By a margin that no correct kernel's rounding can cross."""
    sizes = _spectrum(wanted, batch, side, 6 + side.bit_length())
    sizes[-1, -1] = -1 if wanted.invalid else sizes[-1, -1]
    return _one_triangle(wanted, sizes)


@_matrices
def triangular(wanted: Wanted, batch: int, side: int, _: int) -> Parts:
    """Its solutions stay in range, whether or not the diagonal counts as 1."""
    diagonal = _spectrum(wanted._replace(pattern=wanted.pattern.replace("scaled", "normal")), batch, side, 12)
    parts = _ordinary(wanted, batch, side, side) * (diagonal[:, :, None] / max(side, 2))
    parts[0][:, np.arange(side), np.arange(side)] = diagonal * wanted.draws.signs((batch, side))
    unit = wanted.call.args.get("unitriangular") or wanted.call.args.get("unit_diagonal")
    return _with_rubbish(wanted, parts if unit else parts * _scales(wanted, batch))
