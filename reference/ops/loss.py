from typing import cast

import numpy as np

from opgold.reference.algorithms.exponentials import log_of_denominator
from opgold.reference.algorithms.extremes import either_zero
from opgold.reference.arithmetic.allowances import (
    allow_absolute_tail,
    allow_fused_logsumexp,
    allow_single_softplus,
    allow_summing_logits,
)
from opgold.reference.arithmetic.ball import Ball, concatenate, where
from opgold.reference.arithmetic.comparison import choose, hull, less
from opgold.reference.arithmetic.functions import absolute, exp, log, log1p
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.interval import NAN, ZERO
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rows import as_rows, taken
from opgold.reference.arithmetic.selection import maximum, shift
from opgold.reference.operands import operand_at
from opgold.reference.ops.activation import log_one_plus_exp, log_softmax, softcap_logits
from opgold.reference.ops.product import matmul
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.rules.ops.loss import class_axis, class_count

LEAST_LOGARITHM = -100
# A fused loss is one number, and cannot be cut into slabs. So it holds only this many logits, or weights, at once,
# and takes the softmax of fewer still.
HELD_AT_ONCE, SOFTMAX_AT_ONCE = 1 << 21, 1 << 17


def _total(terms: Real) -> Real:
    """A kernel may store the terms first, and reduce them as a second op. But that must not make a mean overflow."""
    return terms.narrowed().replaced(flags=terms.flags).sum(tuple(range(terms.ndim)))


def _reduced(terms: Real, reduction: str) -> Real:
    if reduction == "none":
        return either_zero(terms)
    if reduction == "sum":
        return _total(terms)
    return either_zero(_total(terms) / terms.count(0 if reduction == "batchmean" else tuple(range(terms.ndim))))


def _weighted(terms: Real, weight: Real | None) -> Real:
    return terms if weight is None else terms.narrowed() * weight


def l1_loss(x: Real, target: Real, reduction: str) -> Real:
    return _reduced(absolute(x - target), reduction)


def mse_loss(x: Real, target: Real, reduction: str) -> Real:
    error = x - target
    return _reduced(error * error, reduction)


def smooth_l1_loss(x: Real, target: Real, reduction: str, beta: float) -> Real:
    error = absolute(x - target)
    terms = choose(less(error, beta), error * error * 0.5 / beta, error - beta / 2) if beta else error
    return _reduced(terms, reduction)


def huber_loss(x: Real, target: Real, reduction: str, delta: float) -> Real:
    error = absolute(x - target)
    return _reduced(choose(less(error, delta), error * error * 0.5, (error - delta / 2) * delta), reduction)


def _floored_log(x: Real) -> Real:
    """A subnormal that is flushed has no logarithm to bound, but the floor gives it a result."""
    may_flush = x.straddles_zero() & x.untouched
    kept = x.replaced(radius=np.where(may_flush, 0, x.radius)) if may_flush.any() else x
    return hull(maximum(log(kept), LEAST_LOGARITHM), x.constant(LEAST_LOGARITHM), may_flush)


def binary_cross_entropy(x: Real, target: Real, weight: Real | None, reduction: str) -> Real:
    # A kernel may round 1 − x before it takes the logarithm.
    yes, no = _floored_log(x), maximum(allow_absolute_tail(log1p(-x)), LEAST_LOGARITHM)
    return _reduced(_weighted(-(target * yes + (1 - target) * no), weight), reduction)


def binary_cross_entropy_with_logits(
    x: Real, target: Real, weight: Real | None, reduction: str, pos_weight: Real | None
) -> Real:
    positive = target if pos_weight is None else target * pos_weight
    terms = positive * log_one_plus_exp(-x) + (1 - target) * log_one_plus_exp(x)
    return _reduced(_weighted(allow_single_softplus(terms, x, target, positive), weight), reduction)


def kl_div(x: Real, target: Real, reduction: str, log_target: bool) -> Real:
    if log_target:
        return _reduced(exp(target) * (target - x), reduction)
    terms = where(target.near == 0, 0, target * log(target)) - target * x
    return _reduced(terms.allowing(ZERO, (target.near == 0) & ~np.isfinite(x.near)), reduction)


def nll_loss(x: Real, target: Integer, weight: Real | None, ignore_index: int, reduction: str) -> Real:
    counted = np.asarray(target.value.astype(np.int64) != ignore_index)
    classes = np.where(counted, target.value, 0)
    terms = shares = Real.of(x.model, counted.astype(np.float64))
    if counted.any():
        picked = -taken(as_rows(x, class_axis(x.shape)), classes[..., None])[..., 0]
        if weight is not None:
            shares = where(counted, weight[classes], 0)
        terms = where(counted, picked if weight is None else picked * shares, 0)
    if reduction != "mean":
        return _reduced(terms, reduction)
    return either_zero(_total(terms) / shares.sum(tuple(range(shares.ndim))))


def cross_entropy(x: Real, target: Real | Integer, weight: Real | None, ignore_index: int, reduction: str) -> Ball:
    axis = class_axis(x.shape)
    logs = allow_fused_logsumexp(log_softmax(x, axis), shift(x, axis, finite=True)).narrowed()
    if isinstance(target, Integer):
        return nll_loss(logs, target, weight, ignore_index, reduction)
    return _reduced(-_weighted(as_rows(logs * target, axis), weight).narrowed().sum(-1), reduction)


def _blocks(count: int, size_of_each: int, most: int) -> list[slice]:
    step = max(most // max(size_of_each, 1), 1)
    return [slice(start, start + step) for start in range(0, count, step)]


def _logits(call: Call, x: Real, bias: Real | None) -> Real:
    def of_classes(own: slice) -> Real:
        vectors = operand_at(x.model, call, "linear_weight", own)
        return cast(Real, matmul(x, vectors, bias and bias[own], None, transpose_b=True))

    return concatenate(list(map(of_classes, _blocks(class_count(call), 8 * max(x.shape), HELD_AT_ONCE))), 1)


def _token_terms(call: Call, z: Real, target: Array, weight: Real | None) -> list[Real]:
    """Each token's loss, and the square of its lse."""

    def stored(x: Real) -> Real:
        return x.narrowed() if dtype_of(call.outputs[0].dtype).is_half else x

    z = z.narrowed()
    z = softcap_logits(z, z.constant(cap)).narrowed() if (cap := call["softcap"]) else z
    lse = log_of_denominator(z)
    lse = lse.allowing(NAN, np.isinf(lse.near))  # Shifted by an infinite maximum, the logits are NaN.
    surprises = stored(allow_fused_logsumexp(lse - z, lse))
    surprises = surprises if weight is None else stored(surprises * weight)
    loss = taken(surprises, target[:, None])[:, 0]
    if smoothing := call["label_smoothing"]:
        spread = allow_summing_logits(surprises.sum(1), z if weight is None else z * weight) / z.shape[1]
        loss = stored(loss * (1 - z.constant(smoothing))) + stored(stored(spread) * smoothing)
    return [loss, (lse * lse)[:, 0]]


def linear_cross_entropy(
    call: Call, x: Real, target: Integer, linear_bias: Real | None, weight: Real | None, reduction: str, z_loss: float
) -> Real:
    counted = np.asarray(target.value.astype(np.int64) != call["ignore_index"])
    rows, classes, terms = x[counted], target.value[counted], [[Real.of(x.model, np.zeros(0))] * 2]
    for tokens in _blocks(len(classes), class_count(call), HELD_AT_ONCE):
        z, own = _logits(call, rows[tokens], linear_bias), classes[tokens]
        terms += [
            _token_terms(call, z[few], own[few], weight) for few in _blocks(len(own), z.shape[1], SOFTMAX_AT_ONCE)
        ]
    loss, squares = (concatenate(each, 0) for each in zip(*terms, strict=True))
    if reduction == "none":
        loss = concatenate([loss + squares * z_loss if z_loss else loss, Real.of(x.model, np.zeros(1))], 0)
        return either_zero(loss[np.where(counted, counted.cumsum().reshape(counted.shape) - 1, -1)])
    total = _total(loss) if dtype_of(call.outputs[0].dtype).is_half else loss.sum(0)
    penalty = squares.sum(0) * z_loss
    if reduction == "mean":
        total, penalty = total / (weight[classes].sum(0) if weight else len(classes)), penalty / len(classes)
    return either_zero(total + penalty if z_loss else total)
