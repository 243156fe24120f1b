from collections.abc import Callable
from functools import cache, partial, reduce
from math import prod
from typing import Any

from opgold.spec.call import Call
from opgold.spec.dtypes import Shape
from opgold.spec.gradients.rules.activation import silu
from opgold.spec.gradients.rules.elementwise import Gradients
from opgold.spec.gradients.rules.reduction import axes_of, norm_gradient
from opgold.spec.gradients.table import rule
from opgold.spec.gradients.terms import Term
from opgold.spec.rules.ops.norm import in_groups, in_heads, other_axes

_ADDED = ("x", "residual", "residual2", "skip_bias")


def trailing(x: Term, normalized_shape: Shape) -> Shape:
    return tuple(range(x.ndim - len(normalized_shape), x.ndim))


def inverse_root(x: Term, dims: Shape, eps: float) -> Term:
    """Of the mean square. It is computed in f32."""
    x = x.wide()
    return ((x * x).average(dims) + eps).rsqrt()


def _rms_rstd(x: Term, normalized_shape: Shape, eps: float) -> Term:
    return inverse_root(x, trailing(x, normalized_shape), eps)


def _mean(x: Term, normalized_shape: Shape) -> Term:
    return x.wide().average(trailing(x, normalized_shape))


def _layer_rstd(x: Term, normalized_shape: Shape, eps: float) -> Term:
    return (x.wide().var(trailing(x, normalized_shape), 0, True) + eps).rsqrt()


def norm_gradients(grad: Term, x: Term, weight: Term | None, dims: Shape, rstd: Term, mean: Term | None) -> Gradients:
    """Of (x - mean) * rstd * weight + bias, where both statistics are x's own along these axes."""
    # Some kernels store their statistics in the data's type.
    wide, rstd, mean = x.wide(), rstd.narrowed().wide(), None if mean is None else mean.narrowed().wide()
    normed = wide * rstd if mean is None else (wide - mean) * rstd
    if mean is not None and not grad.core.on_device:
        # A kernel may scale before it subtracts the mean, as PyTorch's does.
        normed = normed.or_formula(wide * rstd - mean * rstd)

    def of_x() -> Term:
        scaled = (grad if weight is None else (grad * weight).narrowed()).wide()
        own = normed.narrowed().wide()
        if mean is None:
            return (rstd * (scaled - own * (scaled * own).average(dims))).narrowed().or_any_nonfinite()
        # A kernel may scale the terms before it subtracts them, as PyTorch's does.
        pull = scaled.average(dims) + own * (scaled * own).average(dims)
        return (rstd * scaled - rstd * pull).narrowed().or_any_nonfinite()

    def of_weight() -> Term:
        terms = (grad * normed.narrowed()).wide()
        return terms if mean is None else terms.or_nan(~terms.isfinite())

    # The terms of these sums may be rounded to 16 bits, but not their running totals.
    return {"x": of_x, "weight": of_weight, "bias": grad.wide}


@rule(saves={"rstd": _rms_rstd})
def rms_norm(grad: Term, x: Term, normalized_shape: Shape, weight: Term | None, rstd: Term) -> Gradients:
    """With n = x * rstd and g = grad * weight: grad_x = rstd * (g - n * mean(g * n)); grad_weight = sum(grad * n);
    grad_bias = sum(grad)"""
    return norm_gradients(grad, x, weight, trailing(x, normalized_shape), rstd, None)


@rule(saves={"mean": _mean, "rstd": _layer_rstd})
def layer_norm(grad: Term, x: Term, normalized_shape: Shape, weight: Term | None, mean: Term, rstd: Term) -> Gradients:
    """With n = (x - mean) * rstd and g = grad * weight: grad_x = rstd * (g - mean(g) - n * mean(g * n));
    grad_weight = sum(grad * n); grad_bias = sum(grad)"""
    return norm_gradients(grad, x, weight, trailing(x, normalized_shape), rstd, mean)


def _sum(call: Call, get: Callable[[str], Term | None]) -> Term:
    terms = (get(name) for name in _ADDED if name in call.args)
    return reduce(lambda total, term: (total + term).narrowed(), (term for term in terms if term is not None))


def _mean_of_sum(get: Callable[[str], Term], normalized_shape: Shape) -> Term:
    return _mean(get("sum"), normalized_shape)


def _rstd_of_sum(call: Call, get: Callable[[str], Term], normalized_shape: Shape, eps: float) -> Term:
    return (_rms_rstd if "residual2" in call.args else _layer_rstd)(get("sum"), normalized_shape, eps)


def _after_adding(grads: list[Term], get: Callable[[str], Any], mean: Term | None) -> Gradients:
    total = get("sum")
    found = norm_gradients(grads[0], total, get("weight"), trailing(total, get("normalized_shape")), get("rstd"), mean)
    of_sum = cache(lambda: found["x"]() + grads[1])
    return found | dict.fromkeys(_ADDED, of_sum) | {"post_residual": grads[0]}


@rule(saves={"sum": _sum, "rstd": _rstd_of_sum})
def add_rms_norm(grads: list[Term], get: Callable[[str], Any]) -> Gradients:
    """As rms_norm_backward of the sum. Each term of the sum gets that gradient plus the sum's own, and post_residual
    gets that of y"""
    return _after_adding(grads, get, None)


@rule(saves={"sum": _sum, "mean": _mean_of_sum, "rstd": _rstd_of_sum})
def add_layer_norm(grads: list[Term], get: Callable[[str], Any], mean: Term) -> Gradients:
    """As layer_norm_backward of the sum. Each term of the sum gets that gradient plus the sum's own, and post_residual
    gets that of y"""
    return _after_adding(grads, get, mean)


def _normed_input(x: Term, gate: Term, norm_before_gate: bool) -> Term:
    return x if norm_before_gate else (x * gate.silu().narrowed()).narrowed()


def _gated_rstd(x: Term, gate: Term, normalized_shape: Shape, eps: float, norm_before_gate: bool) -> Term:
    return _rms_rstd(_normed_input(x, gate, norm_before_gate), normalized_shape, eps)


@rule(saves={"rstd": _gated_rstd})
def gated_rms_norm(
    grad: Term, x: Term, gate: Term, normalized_shape: Shape, weight: Term | None, norm_before_gate: bool, rstd: Term
) -> Gradients:
    """rms_norm_backward and silu_backward, joined by the rule for a product"""
    dims, factor = trailing(x, normalized_shape), (gate * gate.sigmoid().loose_tail()).narrowed()
    if norm_before_gate:
        normed = (x.wide() * rstd.narrowed().wide()).narrowed()
        scaled = normed if weight is None else (normed * weight).narrowed()
        return norm_gradients(grad * factor, x, weight, dims, rstd, None) | {"gate": lambda: silu(grad * scaled, gate)}
    found = norm_gradients(grad, x * factor, weight, dims, rstd, None)
    of_product = cache(found["x"])
    return found | {"x": lambda: of_product() * factor, "gate": lambda: silu(of_product() * x, gate)}


def _of_heads(grad: Term, x: Term, weight: Term | None, call: Call) -> Gradients:
    shape, width, is_centred = in_heads(x.shape, call["head_dim"]), (call["head_dim"],), "key_bias" in call.args
    heads = x.shaped(shape)
    rstd = (_layer_rstd if is_centred else _rms_rstd)(heads, width, call["eps"])
    mean = _mean(heads, width) if is_centred else None
    found = norm_gradients(grad.shaped(shape), heads, weight, trailing(heads, width), rstd, mean)
    return found | {"x": lambda: found["x"]().shaped(x.shape)}


@rule("qk_rms_norm", "qk_layer_norm")
def by_head(grads: list[Term], call: Call, get: Callable[[str], Any]) -> Gradients:
    """The norm's backward op on each head. A weight's gradient is summed over the heads that share it"""
    given, gradients = [name for name in ("x", "key", "value") if call[name] is not None], {}
    for name, grad in zip(given, grads, strict=True):
        if name == "value":
            gradients[name] = _of_heads(grad, get(name), None, call)["x"] if call["normalize_value"] else grad
            continue
        owner = "query" if name == "x" else name
        found = _of_heads(grad, get(name), get(f"{owner}_weight"), call)
        gradients |= {name: found["x"], f"{owner}_weight": found["weight"], f"{owner}_bias": found["bias"]}
    return gradients


def _grouped(call: Call, x: Term) -> tuple[Term, Shape]:
    """As [batch, groups, channels in a group, positions], with the axes that share their statistics."""
    shape = in_groups(x.shape, call.args.get("num_groups", x.shape[1]))
    return x.shaped(shape), (0, 2, 3) if call.op.name == "batch_norm" else (2, 3)


def _channel_mean(call: Call, x: Term, running_mean: Term | None) -> Term:
    grouped, dims = _grouped(call, x)
    return grouped.wide().average(dims) if running_mean is None else running_mean.wide().shaped((1, -1, 1, 1))


def _channel_rstd(call: Call, x: Term, running_var: Term | None, eps: float) -> Term:
    grouped, dims = _grouped(call, x)
    variance = grouped.wide().var(dims, 0, True) if running_var is None else running_var.wide().shaped((1, -1, 1, 1))
    return (variance + eps).rsqrt()


@rule("batch_norm", "instance_norm", "group_norm", saves={"mean": _channel_mean, "rstd": _channel_rstd})
def over_channels(call: Call, x: Term, weight: Term | None, get: Callable[[str], Term]) -> Gradients:
    """As layer_norm_backward over the elements that share a mean, with the gradients of weight and bias summed for each
    channel. With running statistics, grad_x = grad * weight * rstd"""
    if not prod(x.shape):
        return dict.fromkeys(("x", "weight", "bias"))
    grouped, dims = _grouped(call, x)
    grad, channels, rstd = get("grad").shaped(grouped.shape), (*grouped.shape[1:3], 1), get("rstd")
    weight = None if weight is None else weight.shaped(channels)
    found = norm_gradients(grad, grouped, weight, dims, rstd, get("mean"))

    def of_x() -> Term:
        if call["running_mean"] is None:
            return found["x"]().shaped(x.shape)
        scaled = grad * rstd.narrowed()
        return (scaled if weight is None else scaled * weight).shaped(x.shape)

    def by_channel(name: str) -> Term:
        return found[name]().summed_to(channels).shaped(x.shape[1:2])

    return {"x": of_x, "weight": partial(by_channel, "weight"), "bias": partial(by_channel, "bias")}


def _scaled_by_norm(grad: Term, x: Term, norm: Term, p: float, dims: Shape, divisor: Term, varies: Term) -> Term:
    """Of x / divisor, where the divisor has the norm's slope if it `varies`."""
    direct = grad / divisor
    of_norm = -(grad * (x / divisor / divisor)).total(dims)
    through_norm = norm_gradient(x.core.where(varies, of_norm, 0), x, norm, p, dims)
    return (direct if through_norm is None else direct + through_norm).or_any_nonfinite()


@rule()
def normalize(grad: Term, x: Term, p: float, dim: int, eps: float) -> Term | None:
    """With n = norm(x, p): grad / n - norm_backward(sum(grad * x) / n^2), and grad / eps where n < eps"""
    if not prod(x.shape):
        return None
    dims = axes_of(x, dim)
    norm = x.wide().norm(p, dims, True).narrowed()
    return _scaled_by_norm(grad, x, norm, p, dims, norm.wide().clamp_min(eps), norm.wide() >= eps)


@rule()
def renorm(grad: Term, x: Term, p: float, dim: int, maxnorm: float, eps: float) -> Term | None:
    """With n = norm(x, p): maxnorm * (grad / (n + eps) - norm_backward(sum(grad * x) / (n + eps)^2)) where n > maxnorm,
    and otherwise grad"""
    if not prod(x.shape):
        return None
    dims = other_axes(x.ndim, dim)
    norm = x.wide().norm(p, dims, True)
    is_over = norm > maxnorm
    scaled = _scaled_by_norm(grad, x, norm.narrowed(), p, dims, (norm + eps).narrowed(), is_over) * maxnorm
    return x.core.where(is_over, scaled, grad).or_nan(~norm.isfinite())
