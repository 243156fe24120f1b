"""Factorizations of real matrices so small that a call to LAPACK would cost more than their arithmetic."""

import math
from typing import Any

import numpy as np

from opgold.fast.core.device import DOUBTFUL
from opgold.fast.scalar.primitives import on_stack, scalar

LONGEST_SIDE = 16
_MOST_ELEMENTS = LONGEST_SIDE**2
# Scaled to a unit diagonal, a matrix has no eigenvalue under 1/e of its determinant. With this much, Cholesky's method
# succeeds in f64 however it rounds (Demmel's bound), so binding would accept the matrix too.
_SURELY_DEFINITE, CLEAR_OF_UNDERFLOW = 1e-11, 1e-200


@scalar
def cholesky(item: int, y: Any, status: Any, x: Any, down: int, across: int) -> None:
    """In the flat matrices, element (i, j) of the lower triangle or the upper's mirror is at i·down + j·across."""
    n, factor = max(down, across), on_stack(0.0, _MOST_ELEMENTS)
    determinant, inverse, has_failed = 1.0, 1.0, False
    for j in range(n):
        for i in range(j, n):
            place = np.uint64(i * down + j * across)
            total = np.float64(x[item, place])
            for k in range(j):
                total -= factor[i * LONGEST_SIDE + k] * factor[j * LONGEST_SIDE + k]
            if i == j:
                has_failed |= not total > 0
                determinant *= total / x[item, place] * (total > CLEAR_OF_UNDERFLOW)
                element = math.sqrt(total)
                inverse = 1 / element
            else:
                element = factor[i * LONGEST_SIDE + j] = total * inverse
            y[item, np.uint64(j * down + i * across)] = 0
            y[item, place] = element
    status[item] = 1 if has_failed else 0 if determinant > _SURELY_DEFINITE else DOUBTFUL


@scalar
def lu(item: int, a: Any, pivots: Any) -> None:
    """As LAPACK's `getrf`, but with rows that lie together."""
    _, rows, columns = a.shape
    for step in range(min(rows, columns)):
        k = best = np.uint64(step)
        for i in range(step + 1, rows):
            best = np.uint64(i) if abs(a[item, np.uint64(i), k]) > abs(a[item, best, k]) else best
        pivots[item, k] = best + np.uint64(1)
        for column in range(columns):
            j = np.uint64(column)
            a[item, k, j], a[item, best, j] = a[item, best, j], a[item, k, j]
        for below in range(step + 1, rows if a[item, k, k] else 0):
            row = np.uint64(below)
            a[item, row, k] = ratio = a[item, row, k] / a[item, k, k]
            for later in range(step + 1, columns):
                a[item, row, np.uint64(later)] -= ratio * a[item, k, np.uint64(later)]
