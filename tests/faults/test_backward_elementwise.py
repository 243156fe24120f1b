from functools import partial

import numpy as np
import pytest
from backward_kernels import first, fitted, total, wide


def mean(terms, axes):
    return terms.mean(axes, keepdims=True)


def div_backward(grad, x, other, *, of_other=lambda g, a, b: -g * (a / b / b), add_up=total):
    g, a, b = wide(grad), wide(x), wide(other)
    return fitted(g / b, x, add_up), fitted(of_other(g, a, b), other, add_up)


def pow_backward(grad, x, exponent, *, lowered=lambda p: p - 1, log=np.log, guard=np.where):
    g, a, p = (np.asarray(each, wide(grad).dtype) for each in (grad, x, exponent))
    of_x = guard(p == 0, 0, g * (p * a ** lowered(p)))
    return fitted(of_x, x), fitted(g * guard((a == 0) & (p >= 0), 0, a**p * log(a)), exponent)


def maximum_backward(grad, x, other, *, shares=(0.5, 0.5), compared=wide):
    a, b = compared(x), compared(other)
    gradients = (
        np.where(p == q, grad * share, grad * ~(p < q)) for p, q, share in zip((a, b), (b, a), shares, strict=True)
    )
    return tuple(map(fitted, gradients, (x, other)))


SHARE = pytest.mark.one_in(16)
FAULTS = {
    (div_backward, "f32"): {
        "sign lost": ("value", {"of_other": lambda g, a, b: g * (a / b / b)}),
        "divided once": ("value", {"of_other": lambda g, a, b: -g * (a / b)}),
        "a broadcast operand gets the mean": ("value", {"add_up": mean}),
        "a broadcast operand gets the first": ("value", {"add_up": first(lambda _: 1)}),
        "broadcast summed over one block": ("value", {"add_up": first(lambda _: 1024)}),
    },
    (pow_backward, "f32"): {
        "exponent not lowered": ("value", {"lowered": lambda p: p}),
        "logarithm in base 2": ("value", {"log": np.log2}),
        "zero times infinity at a zero base": ("nan", {"guard": lambda _where, _zero, gradient: gradient}),
    },
    (maximum_backward, "f32"): {
        "both get all of a tie": ("value", {"shares": (1, 1)}),
        "neither gets a tie": ("value", {"shares": (0, 0)}),
        "compared in bf16": ("value", {"compared": lambda x: wide(wide(x).astype("bfloat16"))}),
    },
}

STYLES = {
    ("div_backward", "f32"): {
        "over the square": partial(div_backward, of_other=lambda g, a, b: -g * a / (b * b)),
        "from the other gradient": partial(div_backward, of_other=lambda g, a, b: -(g / b) * (a / b)),
    },
    ("maximum_backward", "f32"): {"a tie to the second": partial(maximum_backward, shares=(0, 1))},
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_another_style_passes(cases, style):
    cases.assert_pass(style)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)
