from functools import cache
from math import prod
from typing import Any

from opgold.fast.algorithms import rows
from opgold.fast.core.arguments import Stored
from opgold.fast.core.device import Device, Pass, Scalar
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.activation import LOG_SOFTMAX, log_softmax
from opgold.fast.ops.reduction import logsumexp
from opgold.fast.scalar import activations
from opgold.fast.scalar.activations import log_one_plus_exp
from opgold.fast.scalar.arithmetic import add, add_scaled, divide, unchanged
from opgold.fast.scalar.elementary import exp, log, log1p
from opgold.fast.scalar.exponential import at_least
from opgold.fast.scalar.primitives import like, scalar, select
from opgold.fast.scalar.special import xlogy
from opgold.spec.call import Call
from opgold.spec.dtypes import Shape
from opgold.spec.rules.ops.loss import class_axis

# A fused loss takes its tokens in blocks with about this many logits.
BLOCK_LOGITS = 1 << 22


@scalar
def _squared_error(x: Any, target: Any) -> Any:
    return (x - target) * (x - target)


@scalar
def _smooth_error(x: Any, target: Any, beta: Any, slope: Any) -> Any:
    error, half = abs(x - target), like(x, 0.5)
    return select(error < beta, half * error * (error / beta), error - half * beta) * slope


@scalar
def _of_probability(x: Any, target: Any, weight: Any) -> Any:
    return ((target - like(x, 1)) * at_least(log1p(-x), -100) - target * at_least(log(x), -100)) * weight


@scalar
def _of_logit(x: Any, target: Any, weight: Any, pos_weight: Any) -> Any:
    yes, no, shared = target * pos_weight, like(x, 1) - target, log_one_plus_exp(-abs(x))
    return (yes * (at_least(-x, 0) + shared) + no * (at_least(x, 0) + shared)) * weight


@scalar
def _divergence(x: Any, target: Any) -> Any:
    return xlogy(target, target) - target * x


@scalar
def _divergence_of_logs(x: Any, target: Any) -> Any:
    return exp(target) * (target - x)


@scalar
def _expected_surprise(x: Any, target: Any, weight: Any) -> Any:
    return -x * target * weight


@cache
def _picker(decode: Scalar) -> Scalar:
    @scalar
    def pick(i: int, terms: Any, x: Any, shifts: Any, target: Any, weight: Any, ignore_index: int) -> None:
        """A term and its weight. Logits come with their rows' maxima and the logarithms of their shifted sums."""
        chosen, (outer, inner) = target[i], divmod(i, x.shape[2]) if x.shape[2] > 1 else (i, 0)
        terms[0, i] = terms[1, i] = 0
        if chosen != ignore_index:
            logarithm = decode(x[outer, chosen, inner])
            if shifts is not None:
                logarithm = logarithm - shifts[0][i] - shifts[1][i]
            share = like(logarithm, 1) if weight is None else weight[chosen]
            terms[0, i], terms[1, i] = -logarithm * share, share

    return pick


def _total(device: Device, terms: Tensor, axes: Shape | None = None) -> Tensor:
    return rows.reduce(device, (Pass("sum"),), terms, axes or tuple(range(terms.ndim)), terms.dtype)


def _reduced(device: Device, terms: Tensor, reduction: str) -> Tensor:
    if reduction == "none":
        return terms
    total, count = _total(device, terms), prod(terms.shape[:1]) if reduction == "batchmean" else terms.size
    return total if reduction == "sum" else device.map(divide, total, count)


def _loss(device: Device, reduction: str, term: Scalar, x: Tensor, *operands: Tensor | float) -> Tensor:
    return _reduced(device, device.map(term, x, *operands, dtype=x.dtype.compute), reduction)


def l1_loss(device: Device, x: Tensor, target: Tensor, reduction: str) -> Tensor:
    return smooth_l1_loss(device, x, target, reduction, 0)


def mse_loss(device: Device, x: Tensor, target: Tensor, reduction: str) -> Tensor:
    return _loss(device, reduction, _squared_error, x, target)


def smooth_l1_loss(device: Device, x: Tensor, target: Tensor, reduction: str, beta: float) -> Tensor:
    return _loss(device, reduction, _smooth_error, x, target, beta, 1)


def huber_loss(device: Device, x: Tensor, target: Tensor, reduction: str, delta: float) -> Tensor:
    return _loss(device, reduction, _smooth_error, x, target, delta, delta)


def binary_cross_entropy(device: Device, x: Tensor, target: Tensor, weight: Tensor | None, reduction: str) -> Tensor:
    return _loss(device, reduction, _of_probability, x, target, weight or 1)


def binary_cross_entropy_with_logits(
    device: Device, x: Tensor, target: Tensor, weight: Tensor | None, reduction: str, pos_weight: Tensor | None
) -> Tensor:
    return _loss(device, reduction, _of_logit, x, target, weight or 1, pos_weight or 1)


def kl_div(device: Device, x: Tensor, target: Tensor, reduction: str, log_target: bool) -> Tensor:
    return _loss(device, reduction, _divergence_of_logs if log_target else _divergence, x, target)


def _of_classes(
    device: Device, x: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, reduction: str, of_logits: bool
) -> Tensor:
    """Only the chosen class's log-probability is computed."""
    x, compute, flat = rows.as_rows(device, x, (class_axis(x.shape),)), x.dtype.compute, (target.size,)
    statistics = rows.statistics(device, LOG_SOFTMAX.passes, x, (1,), compute) if of_logits else []
    terms, shifts = device.empty((2, *flat), compute), [device.reshape(each, flat) for each in statistics] or None
    decode, source = (device.codec(x.dtype)[0], Stored(x)) if device.is_host else (unchanged, x)
    device.each(_picker(decode), *flat, [terms], source, shifts, device.reshape(target, flat), weight, ignore_index)
    if reduction != "mean":
        return _reduced(device, terms.select(0, 0), reduction)
    totals = _total(device, terms, (1,))
    return device.map(divide, totals.select(0, 0), totals.select(0, 1))


def nll_loss(
    device: Device, x: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, reduction: str
) -> Tensor:
    return _of_classes(device, x, target, weight, ignore_index, reduction, of_logits=False)


def cross_entropy(
    device: Device, x: Tensor, target: Tensor, weight: Tensor | None, ignore_index: int, reduction: str
) -> Tensor:
    if not target.dtype.inexact:
        return _of_classes(device, x, target, weight, ignore_index, reduction, of_logits=True)
    axis = class_axis(x.shape)
    logs = log_softmax(device, device.cast(x, x.dtype.compute), axis)
    by_class = device.reshape(weight, (weight.size, *[1] * (x.ndim - 2))) if weight else 1
    terms = device.map(_expected_surprise, logs, target, by_class)
    return _reduced(device, _total(device, terms, (axis,)), reduction)


@scalar
def _weighted_surprise(z: Any, lse: Any, weight: Any) -> Any:
    return (lse - z) * weight


@scalar
def _token_loss(
    i: int, terms: Any, z: Any, rows: Any, target: Any, weight: Any, ignored: int, smoothing: float
) -> None:
    """The four terms of a token are its loss, its class's weight, the square of its lse, and 1."""
    (lse, spread), chosen = rows, target[i]
    terms[i, 0] = terms[i, 1] = terms[i, 2] = terms[i, 3] = 0
    if chosen != ignored:
        loss = (lse[i] - z[i, chosen]) * weight[chosen]
        if smoothing != 0:
            loss = loss * like(loss, 1 - smoothing) + spread[i] * like(loss, smoothing / z.shape[1])
        terms[i, 0], terms[i, 1], terms[i, 2], terms[i, 3] = loss, weight[chosen], lse[i] * lse[i], 1


def linear_cross_entropy(
    device: Device,
    call: Call,
    x: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    linear_bias: Tensor | None,
    weight: Tensor | None,
    reduction: str,
    label_smoothing: float,
    z_loss: float,
) -> Tensor:
    (classes, features), compute, cap = linear_weight.shape, x.dtype.compute, call["softcap"]
    x, target = device.reshape(x, (target.size, features)), device.reshape(target, (target.size,))
    weight, terms = weight or device.full((classes,), 1, compute), device.empty((target.size, 4), compute)
    for start in range(0, target.size, step := max(BLOCK_LOGITS // classes, 1)):
        tokens, own, out = (each.sliced(0, start, start + step) for each in (x, target, terms))
        factors = device.cast(tokens, compute), linear_weight.swapaxes(0, 1)
        z = device.produce((own.size, classes), compute, device.matmul_into, *factors)
        z = device.map(add, z, linear_bias) if linear_bias else z
        z = device.map(activations.softcap, z, cap) if cap else z
        lse = logsumexp(device, z, (1,)).select(2, 0)
        spread = _total(device, device.map(_weighted_surprise, z, lse, weight), (1,)) if label_smoothing else lse
        statistics = [device.reshape(each, (own.size,)) for each in (lse, spread)]
        device.each(_token_loss, own.size, [out], z, statistics, own, weight, call["ignore_index"], label_smoothing)
    terms = terms if reduction == "none" else device.reshape(_total(device, terms, (0,)), (1, 4))
    loss, shares, squares, count = (terms.select(1, column) for column in range(4))
    if reduction == "mean":
        loss, squares = device.map(divide, loss, shares), device.map(divide, squares, count)
    return device.map(add_scaled, loss, squares, z_loss) if z_loss else loss
