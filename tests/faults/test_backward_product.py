from functools import partial
from math import prod

import numpy as np
import pytest
from backward_kernels import as_if_contiguous, first, fitted, running, total, wide
from scipy.linalg import solve_triangular


def linear_backward(grad, x, weight, bias, *, read=wide, matrix=wide, over_rows=np.matmul, add_up=total):
    rows, matrices = prod(x.shape[:-1]), np.atleast_2d(weight)
    g, inputs = read(grad).reshape(rows, len(matrices)), wide(x).reshape(rows, x.shape[-1])
    dx, dbias = (g @ matrix(matrices)).reshape(x.shape), add_up(g, 0)[0]
    return fitted(dx, x), fitted(over_rows(g.T, inputs).reshape(weight.shape), weight), fitted(dbias, bias)


def split_k(block, held_in="f4", merge=np.add):
    def product(a, b):
        y = np.zeros((len(a), b.shape[1]), held_in)
        for start in range(0, len(b), block):
            y = merge(y, a[:, start : start + block] @ b[start : start + block]).astype(held_in)
        return y

    return product


def solved(a, b, upper, unit):
    y = np.empty(np.broadcast_shapes(a.shape[:-2], b.shape[:-2]) + b.shape[-2:], b.dtype)
    a, b = np.broadcast_to(a, y.shape[:-2] + a.shape[-2:]), np.broadcast_to(b, y.shape)
    if not unit and not np.diagonal(a, 0, -2, -1).all():
        raise NotImplementedError
    for at in np.ndindex(y.shape[:-2]):
        y[at] = solve_triangular(a[at], b[at], lower=not upper, unit_diagonal=unit, check_finite=False)
    return y


def solve_triangular_backward(
    grad, x, other, upper, unitriangular,
    *, adjoint=lambda a, upper: (a.mT, not upper), skipped=int, sign=-1,
):  # fmt: skip
    flipped, is_upper = adjoint(x, upper)
    dother = solved(flipped, grad, is_upper, unitriangular)
    dx = sign * dother @ solved(x, other, upper, unitriangular).mT
    dx = np.triu(dx, skipped(unitriangular)) if upper else np.tril(dx, -skipped(unitriangular))
    return fitted(dx, x), fitted(dother, other)


SHARE = pytest.mark.one_in(16)
FAULTS = {
    (linear_backward, "f16"): {
        "a square weight is transposed": ("value", {"matrix": lambda w: wide(w.T if len(w) == len(w.T) else w)}),
        "the weight's gradient accumulates in f16": ("value", {"over_rows": split_k(16, "f2")}),
        "the last split overwrites the others": ("value", {"over_rows": split_k(512, merge=lambda _, part: part)}),
        "running f16 sum for the bias": ("value", {"add_up": running("f2")}),
        "the bias misses a ragged block": ("value", {"add_up": first(lambda n: max(n // 8 * 8, 8))}),
        "grad taken as contiguous": ("value", {"read": lambda grad: wide(as_if_contiguous(grad))}),
    },
    (solve_triangular_backward, "f32"): {
        "solved without transposing": ("value", {"adjoint": lambda a, upper: (a, upper)}),
        "a unit diagonal gets a gradient": ("value", {"skipped": lambda _: 0}),
        "sign lost": ("value", {"sign": 1}),
    },
}

STYLES = {("linear_backward", "f16"): {"split over the rows": partial(linear_backward, over_rows=split_k(256))}}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_another_style_passes(cases, style):
    cases.assert_pass(style)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)
