from collections.abc import Callable
from decimal import Decimal
from functools import cache
from math import prod

import numpy as np

from opgold.spec.call import Call
from opgold.spec.dtypes import I64, Shape
from opgold.spec.gradients.kinks import equals, ones
from opgold.spec.gradients.rules.elementwise import Gradients, times_sign
from opgold.spec.gradients.rules.product import capped
from opgold.spec.gradients.rules.reduction import positions
from opgold.spec.gradients.table import Template, rule
from opgold.spec.gradients.terms import Algebra, Term
from opgold.spec.rules.ops.loss import class_axis

# PyTorch divides by x(1 − x), or by this if that is less.
_LEAST_VARIANCE = float(np.float32(1e-12))
_LEAST_LOGARITHM = -100


def _of_terms(grad: Term, reduction: str, shape: Shape) -> Term:
    """Of each term of a loss. A kernel may round 1/n before it multiplies."""
    count = {"mean": prod(shape), "batchmean": prod(shape[:1])}.get(reduction, 1)
    return grad if count <= 1 else grad * grad.core.tensor(1 / Decimal(count), grad.dtype)


def _of_pairs(grad: Term, call: Call) -> Term:
    return _of_terms(grad, call["reduction"], np.broadcast_shapes(call.shape("x"), call.shape("target")))


def _weighted(terms: Term, weight: Term | None) -> Term:
    return terms if weight is None else (terms * weight).narrowed()


def _of_difference(gradient: Term) -> Gradients:
    return {"x": gradient, "target": gradient.__neg__}


def _clamped(error: Term, limit: float) -> Term:
    bound = error.core.tensor(limit, error.dtype)
    return error.clamp(-bound, bound)


def _of_absolute_error(grad: Term, x: Term, target: Term) -> Gradients:
    error = x.wide() - target.wide()
    return {"x": lambda: times_sign(grad, error), "target": lambda: times_sign(-grad, error)}


@rule(data=["ties"])
def l1_loss(grad: Term, call: Call, x: Term, target: Term) -> Gradients:
    """With g = grad / n for a mean, and otherwise grad: grad_x = g * sign(x - target); grad_target = -grad_x"""
    return _of_absolute_error(_of_pairs(grad, call), x, target)


@rule()
def mse_loss(grad: Term, call: Call, x: Term, target: Term) -> Gradients:
    """With g = grad / n for a mean, and otherwise grad: grad_x = g * 2 * (x - target); grad_target = -grad_x"""
    return _of_difference(_of_pairs(grad, call) * 2 * (x - target))


@rule(data=["ties"])
def smooth_l1_loss(grad: Term, call: Call, x: Term, target: Term, beta: float) -> Gradients:
    """With g = grad / n for a mean, and otherwise grad: grad_x = g * clamp((x - target) / beta, -1, 1);
    grad_target = -grad_x"""
    if not beta:
        return _of_absolute_error(_of_pairs(grad, call), x, target)
    return _of_difference(_of_pairs(grad, call) * (_clamped(x - target, beta) / beta))


@rule()
def huber_loss(grad: Term, call: Call, x: Term, target: Term, delta: float) -> Gradients:
    """With g = grad / n for a mean, and otherwise grad: grad_x = g * clamp(x - target, -delta, delta);
    grad_target = -grad_x"""
    return _of_difference(_of_pairs(grad, call) * _clamped(x - target, delta))


@rule()
def binary_cross_entropy(grad: Term, call: Call, x: Term, target: Term, weight: Term | None) -> Gradients:
    """With g = grad * weight, over n for a mean: grad_x = g * (x - target) / max(x * (1 - x), 1e-12);
    grad_target = g * (ln(1 - x) - ln(x)); grad_weight = sum(grad * the unweighted loss)"""
    core, of_terms = x.core, _of_pairs(grad, call)
    g = _weighted(of_terms, weight)

    def of_x() -> Term:
        variance = x.wide() * (1 - x.wide())
        gradient = (g * (x - target) / variance.narrowed().wide().clamp_min(_LEAST_VARIANCE)).or_any_nonfinite()
        if core.on_device:
            return gradient
        # Without PyTorch's floor, a kernel may take the two logarithms' slopes apart.
        is_floored = variance < _LEAST_VARIANCE
        no, yes = (core.where(equals(share, 0), 0, share / p) for share, p in ((1 - target, 1 - x), (target, x)))
        unfloored = (g * (no - yes)).to(gradient.dtype)
        return gradient.or_formula(unfloored, ~is_floored).either(0, is_floored, unfloored)

    def of_target() -> Term:
        logs = [own.clamp_min(_LEAST_LOGARITHM) for own in ((-x).log1p().loose_tail(), x.log())]
        # PyTorch forgets here that the logarithms have a floor.
        return (g * (logs[0] - logs[1])).or_any_nonfinite().either(g * -x.logit(), equals(x, 0) | equals(x, 1))

    return {"x": of_x, "target": of_target, "weight": lambda: of_terms * x.binary_cross_entropy(target, None, "none")}


@rule()
def binary_cross_entropy_with_logits(
    grad: Term, call: Call, x: Term, target: Term, weight: Term | None, pos_weight: Term | None
) -> Gradients:
    """With g = grad * weight, over n for a mean, and p = pos_weight * target: grad_x = g * ((p + 1 - target) *
    sigmoid(x) - p); grad_target = g * (ln(sigmoid(-x)) - pos_weight * ln(sigmoid(x))); grad_pos_weight = -sum(g *
    target * ln(sigmoid(x))); grad_weight = sum(grad * the unweighted loss)"""
    of_terms = _of_pairs(grad, call)
    g, positive = _weighted(of_terms, weight), _weighted(target, pos_weight)

    def of_x() -> Term:
        s = x.sigmoid().loose_tail()
        return (g * ((s if pos_weight is None else (positive + 1 - target) * s) - positive)).or_any_nonfinite()

    def of_target() -> Term:
        logs = (-x).log_sigmoid().loose_tail() - _weighted(x.log_sigmoid().loose_tail(), pos_weight)
        return (g * logs).or_any_nonfinite()

    return {
        "x": of_x,
        "target": of_target,
        "weight": lambda: of_terms * x.binary_cross_entropy_with_logits(target, None, "none", pos_weight),
        "pos_weight": lambda: (g * target * -x.log_sigmoid().loose_tail()).or_any_nonfinite(),
    }


@rule()
def kl_div(grad: Term, call: Call, x: Term, target: Term, log_target: bool) -> Gradients:
    """With g = grad / n for a mean, and otherwise grad: grad_x = -g * target; grad_target = g * (ln(target) + 1 - x).
    With log_target: grad_x = -g * exp(target); grad_target = g * exp(target) * (target - x + 1)"""
    g = _of_pairs(grad, call)
    if log_target:
        weighed = g * target.exp()
        return {"x": -weighed, "target": lambda: (weighed * (target - x) + weighed).or_any_nonfinite()}

    def of_target() -> Term:
        gradient = g * target.log() + g - g * x
        if g.core.on_device:
            return gradient
        # Autograd does not know that target / target is 1.
        gradient = gradient.or_formula(g * target / target - g * x + g * target.log(), target > 0).or_any_nonfinite()
        cancels = equals(g, 0) & (target < 0)  # As in xlogy, a zero may cancel a logarithm that is NaN.
        return g.core.where(cancels, 0, gradient).or_nan(cancels)

    return {"x": -g * target, "target": of_target}


class _Classes:
    """The positions of a loss whose target names a class. Tensors keep the axis of the classes, with length 1."""

    def __init__(self, grad: Term, call: Call, x: Term, target: Term, weight: Term | None) -> None:
        self.axis, self.is_mean, self.weight = class_axis(x.shape), call["reduction"] == "mean", weight
        target = target.unsqueeze(self.axis).to(I64)
        self.counted = ~equals(target, call["ignore_index"])
        self.named = x.core.where(self.counted, target, 0)
        self.is_named = equals(positions(x, self.axis), x.core.where(self.counted, target, -1))
        self.shares = ones(self.counted) if weight is None else self.where_counted(weight.take(self.named).wide())
        self.total = self.shares.total(range(x.ndim)).narrowed()
        if call["reduction"] == "none":
            self.grad = grad.unsqueeze(self.axis)
        else:
            self.grad = grad * self.total.reciprocal() if self.is_mean else grad

    def where_counted(self, terms: Term) -> Term:
        return terms.core.where(self.counted, terms, 0)

    def of_losses(self) -> Term:
        """Of each position's unweighted loss."""
        return _weighted(self.grad, None if self.weight is None else self.shares).only(self.counted)

    def of_weight(self, logs: Term) -> Term:
        assert self.weight is not None
        losses = -self.where_counted(logs.gather(self.axis, self.named))
        if self.is_mean:  # The weights divide the mean too.
            losses = losses - (losses * self.shares).narrowed().total(range(logs.ndim)) / self.total
        terms = self.where_counted(self.grad * losses).flatten()
        return logs.core.zeros(self.weight.shape, terms.dtype).index_add(0, self.named.flatten(), terms).or_skipped()


def _all_ignored(_: str) -> list[Template]:
    """As in a batch that is all padding. The mean is then NaN, but its gradient is zero."""
    batch = {"x": [5, 7], "target": {"shape": [5], "dtype": "i64", "data": "ignored_targets"}}
    return [batch, batch | {"weight": [7], "reduction": "sum"}]


@rule(corners=_all_ignored)
def nll_loss(grad: Term, call: Call, x: Term, target: Term, weight: Term | None) -> Gradients:
    """With g = grad, over the total weight for a mean: grad_x = -g * weight[target] at each target that is not ignored,
    and otherwise 0; grad_weight[c] = the sum of g * (-x[c], less the loss for a mean) over the targets c"""
    if not prod(x.shape):
        return {"x": None, "weight": None}
    classes = _Classes(grad, call, x, target, weight)
    return {"x": lambda: (-classes.of_losses()).only(classes.is_named), "weight": lambda: classes.of_weight(x)}


def _class_lse(x: Term) -> Term:
    return x.wide().logsumexp([class_axis(x.shape)], True)


def _logarithms(x: Term, lse: Term) -> Term:
    """Of the probabilities. A forward pass may store them or lse in 16 bits, or take its steps there."""
    logs = x.wide() - lse.narrowed().wide()
    if x.core.on_device:
        return logs
    if x.dtype.is_half:
        top = x.wide().amax([class_axis(x.shape)], True)
        stepwise = (x.wide() - top).narrowed().wide() - (lse - top).exp().narrowed().log().wide()
        logs = logs.or_formula(stepwise, x.isfinite() & lse.isfinite())
    return logs.or_nan(~lse.isfinite()).narrowed()


@rule(saves={"lse": _class_lse}, corners=_all_ignored)
def cross_entropy(
    grad: Term, call: Call, x: Term, target: Term, weight: Term | None, get: Callable[[str], Term]
) -> Gradients:
    """With p = exp(x - lse) and g = grad * weight[target], over the total weight for a mean: grad_x = g * (p - 1) at
    the target and g * p elsewhere, and 0 where the target is ignored. For probabilities, with t = g * weight * target:
    grad_x = p * sum(t) - t; grad_target = -g * weight * ln(p)"""
    if not prod(x.shape):
        return dict.fromkeys(("x", "target", "weight"))
    axis = class_axis(x.shape)
    logs = cache(lambda: _logarithms(x, get("lse")))
    if not target.dtype.inexact:
        classes = _Classes(grad, call, x, target, weight)

        def of_x() -> Term:
            g = classes.of_losses()
            gradient = logs().exp() * g - g.only(classes.is_named)
            return gradient.or_any_nonfinite().only(classes.counted)

        return {"x": of_x, "weight": lambda: classes.of_weight(logs())}
    places = tuple(n for own, n in enumerate(x.shape) if own != axis)
    g = _of_terms(grad.unsqueeze(axis) if call["reduction"] == "none" else grad, call["reduction"], places)
    along = (x.shape[axis], *[1] * (x.ndim - 1 - axis))
    weighed = _weighted(g, None if weight is None else weight.shaped(along))

    def of_scores() -> Term:
        pulls = (weighed * target).narrowed()
        return (logs().exp() * pulls.total([axis]) - pulls).or_any_nonfinite()

    return {
        "x": of_scores,
        "target": lambda: (weighed * -logs()).or_any_nonfinite(),
        "weight": lambda: (g * target * -logs()).summed_to(along).shaped(along[:1]).or_any_nonfinite(),
    }


@rule(constants=["weight"])
def linear_cross_entropy(
    core: Algebra,
    grad: Term,
    x: Term,
    linear_weight: Term,
    target: Term,
    linear_bias: Term | None,
    weight: Term | None,
    call: Call,
) -> Gradients:
    """With p = softmax(z), and q the smoothed and weighted target: g = grad * (p * sum(q) - q + 2 * z_loss * lse * p),
    times the cap's slope; grad_x = g @ linear_weight; grad_linear_weight = g^T @ x; grad_linear_bias = sum(g)"""
    (classes, features), tokens, smoothing = linear_weight.shape, prod(target.shape), call["label_smoothing"]
    rows, target = x.shaped((tokens, features)), target.shaped((tokens, 1))
    z, slope = capped(rows.linear(linear_weight, linear_bias), call["softcap"])
    lse, counted = z.wide().logsumexp([1], True), ~equals(target, call["ignore_index"])
    p, shares = (z.wide() - lse).narrowed().exp(), ones(equals(positions(z, 1), target))
    shares = shares if weight is None else shares * weight
    q = shares * (1 - smoothing) if smoothing else shares
    if smoothing:
        q = q + (core.ones((classes,), q.dtype) if weight is None else weight.wide()) * smoothing / classes
    of_loss, of_penalty = (p * q.total([1]).narrowed() - q.narrowed()), p * (lse * (2 * call["z_loss"])).narrowed()
    if call["reduction"] == "mean":
        of_loss, of_penalty = (
            of_loss / shares.total([0, 1]).narrowed(),
            of_penalty / ones(counted).total([0]).narrowed(),
        )
    g = ((of_loss + of_penalty if call["z_loss"] else of_loss) * slope).only(counted)
    # A fused kernel finds the gradients in its forward pass, and scales them later if the incoming one is a scalar.
    is_late = call["reduction"] != "none"
    g = g if is_late else (g * grad.shaped((tokens, 1))).narrowed().only(counted)

    def scaled(gradient: Term) -> Term:
        return (gradient * grad if is_late else gradient).or_any_nonfinite()

    return {
        "x": lambda: scaled(g @ linear_weight).shaped(x.shape),
        "linear_weight": lambda: scaled(g.matmul(rows, transpose_a=True)),
        "linear_bias": lambda: scaled(g.total([0])).shaped((classes,)),
    }
