"""Factorizations. Each gives one right answer with no radius, since the oracle judges them by their residuals."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from opgold.reference.arithmetic.arrays import to_complex
from opgold.reference.arithmetic.complex import Complex
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.real import Real
from opgold.reference.ops.linalg import factorizations
from opgold.spec.call import Call
from opgold.spec.dtypes import Array

Matrices = Real | Complex


def _context(model: Model) -> Any:
    """mpmath's, or None for float64."""
    return getattr(model.numbers, "context", None)


def _elements(x: Matrices) -> Array:
    context = _context(x.model)
    if isinstance(x, Real):
        return np.frompyfunc(context.convert, 1, 1)(x.value) if context else x.value
    return (np.frompyfunc(context.mpc, 2, 1) if context else to_complex)(x.real.value, x.imag.value)


def _ball(model: Model, elements: Array, is_complex: bool) -> Matrices:
    def part(name: str) -> Real:
        if elements.dtype != object:
            return Real(model, np.array(getattr(elements, name)))
        # Zeros and NaN are Python floats among mpmath's numbers.
        numbers = [getattr(element, name) for element in elements.flat]
        settled = [number if number and number == number else float(number) for number in numbers]
        return Real(model, np.array(settled, object).reshape(elements.shape))

    return Complex(part("real"), part("imag")) if is_complex else part("real")


def _for_each_matrix(call: Call, factor: Callable[..., Any], *operands: Matrices) -> list[Matrices]:
    """Each result is cut to its output's shape, which gives the reduced form of square factors."""
    model = operands[0].model
    batch = np.broadcast_shapes(*(x.shape[:-2] for x in operands))
    count, shapes = prod(batch), [y.shape[len(batch) :] for y in call.outputs]
    stacks = [np.broadcast_to(_elements(x), (*batch, *x.shape[-2:])).reshape(count, *x.shape[-2:]) for x in operands]
    if all(stack.size for stack in stacks):
        factors = [found[:, *map(slice, shape)] for found, shape in zip(factor(*stacks), shapes, strict=True)]
    else:
        factors = [np.eye(*shape) if len(shape) == 2 else np.zeros(shape) for shape in shapes]
    balls = []
    for found, shape, y in zip(factors, shapes, call.outputs, strict=True):
        elements = np.broadcast_to(found, (count, *shape)).astype(object if _context(model) else complex)
        balls.append(_ball(model, elements.reshape(y.shape), y.dtype.kind == "c"))
    return balls


def cholesky(call: Call, x: Matrices, upper: bool) -> list[Matrices]:
    if upper:
        return _for_each_matrix(call, lambda a: [factorizations.cholesky(a.mT).mT], x)
    return _for_each_matrix(call, lambda a: [factorizations.cholesky(a)], x)


def qr(call: Call, x: Matrices) -> list[Matrices]:
    return _for_each_matrix(call, factorizations.householder_qr, x)


def lu(call: Call, x: Matrices) -> list[Matrices]:
    return _for_each_matrix(call, factorizations.pivoted_lu, x)


def svd(call: Call, x: Matrices) -> list[Matrices]:
    return _for_each_matrix(call, lambda a: factorizations.singular_values(a, _context(x.model)), x)


def eigh(call: Call, x: Matrices, uplo: str) -> list[Matrices]:
    def factor(a: Array) -> tuple[Array, ...]:
        return factorizations.hermitian_eigenpairs(a if uplo == "l" else np.conj(a).mT, _context(x.model))

    return _for_each_matrix(call, factor, x)


def eig(call: Call, x: Matrices) -> list[Matrices]:
    return _for_each_matrix(call, lambda a: factorizations.eigenpairs(a, _context(x.model)), x)


def solve_triangular(
    call: Call, x: Matrices, other: Matrices, upper: bool, left: bool, unitriangular: bool
) -> list[Matrices]:
    def solve(a: Array, b: Array) -> list[Array]:
        a, b = (a, b) if left else (a.mT, b.mT)
        step = -1 if upper == left else 1  # Reversed, an upper triangle is a lower one.
        y = factorizations.forward_substitution(a[:, ::step, ::step], b[:, ::step], unitriangular)[:, ::step]
        return [y if left else y.mT]

    return _for_each_matrix(call, solve, x, other)
