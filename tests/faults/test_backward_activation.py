from functools import partial

import numpy as np
import pytest
from backward_kernels import as_if_contiguous, first, fitted, running, total, wide
from scipy.special import erf, expit

F4 = np.float32


def softmax_backward(grad, x, dim, saved_y, *, read=wide, add_up=total, terms=np.multiply):
    g, y = read(grad), wide(saved_y)
    return fitted(y * (g - add_up(terms(g, y), dim)), x)


def recomputed_softmax(grad, x, dim):
    e = np.exp(wide(x) - wide(x).max(dim, keepdims=True, initial=-np.inf))
    return softmax_backward(grad, x, dim, e / total(e, dim))


def eager_softmax(grad, dim, saved_y):
    """Every step rounds, and only the sum accumulates in f32."""
    return np.asarray((grad - total(wide(grad * saved_y), dim).astype(grad.dtype)) * saved_y)


def log_softmax_backward(grad, x, dim, saved_y, *, probability=np.exp, add_up=total):
    return fitted(grad - probability(saved_y) * add_up(grad, dim), x)


def gelu_backward(grad, x, approximate, *, formula=str, cubic=3 * 0.044715, peak=(2 * np.pi) ** -0.5, sech=None):
    if formula(approximate) == "none":
        return fitted(grad * ((1 + erf(x * F4(0.5**0.5))) / 2 + x * np.exp(x * x / -2) * F4(peak)), x)
    root = F4((2 / np.pi) ** 0.5)
    t = np.tanh(root * (x + F4(0.044715) * x * x * x))
    slope = (sech(t) if sech else 1 - t * t) * root * (1 + F4(cubic) * x * x)
    return fitted(grad * ((1 + t) / 2 + x / 2 * slope), x)


def swiglu_backward(grad, x, alpha, beta, limit, gate, *, order=tuple, inside=np.less_equal, steep=float, shift=float):
    half = x.shape[-1] // 2
    cuts = (
        [np.s_[..., :half], np.s_[..., half:]] if gate in ("first", "second") else [np.s_[..., ::2], np.s_[..., 1::2]]
    )
    cuts = cuts if gate in ("first", "even") else cuts[::-1]
    raw_g, raw_u, bound = wide(x[cuts[0]]), wide(x[cuts[1]]), F4(np.inf if limit is None else limit)
    g, u = np.minimum(raw_g, bound), np.clip(raw_u, -bound, bound)
    s = expit(alpha * g)
    of_g = wide(grad) * (u + shift(beta)) * (s + steep(alpha) * g * s * (1 - s))
    of_u = wide(grad) * g * s
    if limit is not None:
        of_g, of_u = of_g * inside(raw_g, bound), of_u * inside(np.abs(raw_u), bound)
    dx = np.empty(x.shape, x.dtype)
    dx[cuts[0]], dx[cuts[1]] = order([of_g, of_u])
    return dx


def leaky_relu_backward(grad, x, negative_slope, *, is_above=lambda x, _: x > 0, below=F4):
    return fitted(np.where(is_above(x, negative_slope), grad, grad * below(negative_slope)), x)


def averaged_at_the_kink(grad, x, negative_slope):
    slope = F4(negative_slope)
    return fitted(grad * np.where(x > 0, 1, np.where(x == 0, (1 + slope) / 2, slope)), x)


def sigmoid_backward(grad, x, saved_y, *, slope=lambda _, y: y * (1 - y)):
    return fitted(wide(grad) * slope(wide(x), wide(saved_y)), x)


def bell(x):
    e = np.exp(-x)
    return e / (1 + e) ** 2


SHARE = pytest.mark.one_in(16)
FAULTS = {
    (softmax_backward, "bf16"): {
        "only the diagonal of the Jacobian": ("value", {"add_up": lambda terms, _: terms}),
        "grad summed without y": ("value", {"terms": lambda g, _: g}),
        "running bf16 sum": ("imprecise", {"add_up": running("bfloat16")}),
        "sum over the first 4096": ("value", {"add_up": first(lambda _: 4096)}),
        "sum along the last axis": ("value", {"add_up": lambda terms, _: total(terms, -1)}),
        "grad taken as contiguous": ("value", {"read": lambda grad: wide(as_if_contiguous(grad))}),
    },
    (log_softmax_backward, "f32"): {
        "the saved logarithm taken for the probability": ("value", {"probability": lambda y: y}),
        "probabilities kept in f16": ("value", {"probability": lambda y: wide(np.exp(y).astype("f2"))}),
        "tail of a long row lost": ("value", {"add_up": first(lambda n: max(n // 4 * 4, 1024))}),
    },
    (gelu_backward, "f32"): {
        "always the tanh form": ("value", {"formula": lambda _: "tanh"}),
        "the cube's 3 forgotten": ("value", {"cubic": 0.044715}),
        "a constant of four digits": ("value", {"peak": 0.3989}),
        "1 - t for 1 - t*t": ("value", {"sech": lambda t: 1 - t}),
    },
    (swiglu_backward, "f16"): {
        "halves swapped": ("value", {"order": reversed}),
        "clamped elements keep their gradient": ("value", {"inside": lambda *_: True}),
        "alpha left out of the chain": ("value", {"steep": lambda _: 1}),
        "beta forgotten": ("value", {"shift": lambda _: 0}),
    },
    (leaky_relu_backward, "f32"): {
        "side read from the output": ("value", {"is_above": lambda x, slope: np.where(x > 0, x, x * slope) > 0}),
        "default slope": ("value", {"below": lambda _: F4(0.01)}),
        "side read from an f16 copy": ("value", {"is_above": lambda x, _: x.astype("f2") > 0}),
    },
    (sigmoid_backward, "f16"): {
        "the exponential overflows": ("nan", {"slope": lambda x, _: bell(x)}),
        "sigmoid taken of the saved output": ("value", {"slope": lambda _, y: bell(y)}),
    },
}

STYLES = {
    ("softmax_backward", "bf16"): {"recomputed": recomputed_softmax, "eager": eager_softmax},
    ("leaky_relu_backward", "f32"): {
        "1 at the kink": partial(leaky_relu_backward, is_above=lambda x, _: x >= 0),
        "the mean at the kink": averaged_at_the_kink,
    },
    ("sigmoid_backward", "f16"): {
        "recomputed from |x|": partial(sigmoid_backward, slope=lambda x, _: bell(np.abs(x))),
        "y - y*y": partial(sigmoid_backward, slope=lambda _, y: y - y * y),
    },
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_another_style_passes(cases, style):
    cases.assert_pass(style)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)
