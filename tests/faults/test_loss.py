import numpy as np
import pytest
from scipy.special import expit, softmax

import opgold


def fused_logs(x):
    """As fused kernels have them: each logit less the row's logsumexp."""
    top = x.max(-1, keepdims=True, initial=-np.inf)
    return x - (top + np.log(np.exp(x - top).sum(-1, keepdims=True)))


def reduced(terms, reduction, count):
    return np.asarray(terms if reduction == "none" else terms.sum() / np.float32(count if reduction == "mean" else 1))


def total_weight(shares):
    return shares.sum()


def masked(counted, terms):
    return np.where(counted, terms, 0)


def cross_entropy(x, target, weight, ignore_index, reduction, *, logs=fused_logs, divisor=total_weight, hide=masked):
    if target.dtype.kind == "f" or not x.size:
        raise NotImplementedError
    counted = target != ignore_index
    classes = np.where(counted, target, 0)
    picked = np.take_along_axis(logs(np.moveaxis(x, int(x.ndim > 1), -1)), classes[..., None], -1)[..., 0]
    shares = masked(counted, np.float32(1) if weight is None else weight[classes])
    return reduced(hide(counted, -picked * shares), reduction, divisor(shares))


def one_softplus(x, target, pos_weight):
    return (1 - target) * x + (1 + (pos_weight - 1) * target) * (np.log(1 + np.exp(-abs(x))) + np.maximum(-x, 0))


def through_sigmoid(x, target, pos_weight, eps=0):
    return -pos_weight * target * np.log(expit(x) + eps) - (1 - target) * np.log(1 - expit(x) + eps)


def binary_cross_entropy_with_logits(x, target, weight, reduction, pos_weight, *, term=one_softplus):
    if x.dtype != target.dtype:
        raise NotImplementedError
    terms = term(x, target, 1 if pos_weight is None else pos_weight)
    return reduced(terms if weight is None else terms * weight, reduction, x.size)


FAULTS = {
    (cross_entropy, "f32"): {
        "log of softmax": ("inf", {"logs": lambda x: np.log(softmax(x, -1))}),
        "no shift": ("inf", {"logs": lambda x: x - np.log(np.exp(x).sum(-1, keepdims=True))}),
        "mean counts ignored positions": ("value", {"divisor": lambda shares: shares.sum() + (shares == 0).sum()}),
        "mean divides by the count, not the weights": ("value", {"divisor": np.count_nonzero}),
        "ignored positions multiplied by 0": ("nan", {"hide": lambda _, terms: terms}),
    },
    (binary_cross_entropy_with_logits, "f32"): {
        "log of sigmoid": ("inf", {"term": through_sigmoid}),
        "eps in the logarithms": ("value", {"term": lambda *given: through_sigmoid(*given, eps=1e-12)}),
        "pos_weight scales both terms": ("value", {"term": lambda x, t, w: w * one_softplus(x, t, 1)}),
    },
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)


def test_a_subnormal_probability_gives_its_logarithm_or_the_floor():
    expectation = opgold.expect("binary_cross_entropy", np.float32([2.0**-130]), np.float32([1]))
    for loss in (130 * np.log(2), 100):
        expectation.assert_conforms(np.float32(loss))
    with pytest.raises(opgold.ConformanceError, match=r"^FAIL"):
        expectation.assert_conforms(np.float32(50))


@np.errstate(all="ignore")
def test_an_infinite_target_may_give_an_infinity_or_nan():
    x, target = np.float32([-np.inf, np.inf, np.inf, 1, np.nan]), np.float32([np.inf, np.inf, -np.inf, 0.5, np.inf])
    expectation = opgold.expect("binary_cross_entropy_with_logits", x, target, reduction="none")
    for y in (one_softplus(x, target, 1), (1 - target) * x + np.logaddexp(0, -x), np.logaddexp(0, x) - x * target):
        expectation.assert_conforms(y)
    with pytest.raises(opgold.ConformanceError, match="expected nan"):
        expectation.assert_conforms(np.where(np.isnan(x), np.inf, y))
