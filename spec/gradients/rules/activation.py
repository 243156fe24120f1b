from collections.abc import Callable
from decimal import Decimal
from functools import reduce
from math import prod

from opgold.spec.call import Call
from opgold.spec.gradients.kinks import at_kink, bent, passed
from opgold.spec.gradients.rules.elementwise import PI, Gradients, Operand
from opgold.spec.gradients.table import rule
from opgold.spec.gradients.terms import Algebra, Term
from opgold.spec.rules.ops.activation import along_channels, gate_and_value

ROOT_HALF, ROOT_2_OVER_PI = Decimal("0.5").sqrt(), (2 / PI).sqrt()
CUBIC, QUICK = Decimal("0.044715"), Decimal("1.702")
SELU_ALPHA, SELU_SCALE = Decimal("1.6732632423543772848170429916717"), Decimal("1.0507009873554804934193349852946")
_KINKS = ["halves"]


@rule()
def sigmoid(grad: Term, y: Term) -> Term:
    """grad * y * (1 - y)"""
    return grad * (1 - y) * y


def _through_gate(grad: Term, x: Term, logit: Term, steepness: Term | float | Decimal = 1) -> Term:
    """Of x * sigmoid(logit), where the logit has this slope in x."""
    gate = logit.sigmoid().loose_tail()
    stretched = x if isinstance(steepness, int) and steepness == 1 else x * steepness
    return _or_limit(grad * gate * (stretched * (1 - gate) + 1), grad, x)


def _or_limit(gradient: Term, grad: Term, x: Term) -> Term:
    """At an infinite x the formula gives NaN, and the limit is as good."""
    return gradient if grad.core.on_device else gradient.either(grad, x.isinf())


@rule()
def silu(grad: Term, x: Term) -> Term:
    """grad * s * (1 + x * (1 - s)), where s = sigmoid(x)"""
    return _through_gate(grad, x, x)


@rule()
def quick_gelu(grad: Term, x: Term) -> Term:
    """grad * s * (1 + 1.702x * (1 - s)), where s = sigmoid(1.702x)"""
    return _through_gate(grad, x, x * QUICK, QUICK)


@rule("gelu", "fast_gelu")
def gelu(grad: Term, x: Term, call: Call) -> Term:
    """grad * (gate + x * gate'), where the gate is the normal distribution function or its tanh approximation"""
    square = x * x
    if call.args.get("approximate", "tanh") == "tanh":
        t = ((x + square * x * CUBIC) * ROOT_2_OVER_PI).tanh()
        gate, slope = (t + 1) * 0.5, (1 - t * t) * (square * (3 * CUBIC) + 1) * (ROOT_2_OVER_PI / 2)
    else:
        gate, slope = ((x * ROOT_HALF).erf() + 1) * 0.5, (square * -0.5).exp() * (ROOT_2_OVER_PI / 2)
    return _or_limit(grad * (gate.loose_tail() + x * slope), grad, x)


@rule()
def softmax(grad: Term, y: Term, dim: int) -> Term:
    """y * (grad - sum(grad * y))"""
    return y * grad - y * (grad * y).total([dim])


@rule()
def softmin(grad: Term, y: Term, dim: int) -> Term:
    """-y * (grad - sum(grad * y))"""
    return -softmax(grad, y, dim)


@rule()
def log_softmax(grad: Term, y: Term, dim: int) -> Term:
    """grad - exp(y) * sum(grad)"""
    return grad - y.exp() * grad.total([dim])


@rule(saves={"y": None})
def relu(grad: Term, x: Term) -> Term:
    """grad where x > 0, and otherwise 0"""
    return passed(grad, ~(x <= 0), x, 0)


@rule("relu6", "hardtanh", data=_KINKS)
def hardtanh(grad: Term, x: Term, call: Call) -> Term:
    """grad strictly between the bounds, and otherwise 0"""
    low, high = call.args.get("min_val", 0), call.args.get("max_val", 6)
    return passed(grad, ~((x <= low) | (x >= high)), x, low, high)


@rule(data=_KINKS)
def threshold(grad: Term, x: Term, threshold: float) -> Term:
    """grad where x > threshold, and otherwise 0"""
    return passed(grad, ~(x <= threshold), x, threshold)


@rule()
def leaky_relu(grad: Term, x: Term, negative_slope: float) -> Term:
    """grad where x > 0, and otherwise grad * negative_slope"""
    return bent(x, 0, grad * negative_slope, grad)


@rule()
def prelu(grad: Term, x: Term, weight: Term) -> Gradients:
    """grad_x = grad where x > 0, and otherwise grad * weight; grad_weight = sum(grad * min(x, 0))"""
    slope = weight.shaped(along_channels(weight.shape, x.ndim))
    return {
        "x": lambda: bent(x, 0, grad * slope, grad),
        "weight": lambda: (grad * x).to(weight.dtype).only(~(x > 0)).summed_to(slope.shape).shaped(weight.shape),
    }


def _exponential_unit(grad: Term, x: Term, exponent: Term, above: float | Decimal, *below: float | Decimal) -> Term:
    """The slope below 0 is the exponential times these factors."""
    # A kernel may take the exponential from its saved output, as y + alpha, which is right only in absolute terms.
    unscaled, factors = grad * (exponent.expm1() + 1), [Decimal(each) for each in below if each != 1]
    lower = unscaled * prod(factors)
    if len(factors) > 1 and not grad.core.on_device:  # A kernel may round each factor, and each of their products.
        lower = lower.or_formula(reduce(Term.__mul__, factors, unscaled.wide()).narrowed())
    return bent(x, 0, lower, grad if above == 1 else grad * above)


@rule(saves={"y": None})
def elu(grad: Term, x: Term, alpha: float, scale: float, input_scale: float) -> Term:
    """grad * scale where x > 0, and otherwise grad * scale * alpha * input_scale * exp(x * input_scale)"""
    return _exponential_unit(grad, x, x * input_scale, scale, alpha, scale, input_scale)


@rule(saves={"y": None})
def selu(grad: Term, x: Term) -> Term:
    """grad * scale where x > 0, and otherwise grad * scale * alpha * exp(x)"""
    return _exponential_unit(grad, x, x, SELU_SCALE, SELU_ALPHA, SELU_SCALE)


@rule(saves={"y": None})
def celu(grad: Term, x: Term, alpha: float) -> Term:
    """grad where x > 0, and otherwise grad * exp(x / alpha)"""
    return _exponential_unit(grad, x, x / alpha, 1)


@rule()
def softplus(grad: Term, x: Term, beta: float, threshold: float) -> Term:
    """grad * sigmoid(beta * x), and grad past the threshold"""
    scaled = x if beta == 1 else x * beta
    gradient = bent(scaled, threshold, grad * scaled.sigmoid().loose_tail(), grad)
    # As e / (e + 1), it is NaN where a high threshold lets the exponential overflow.
    return gradient if grad.core.on_device else gradient.or_nan((scaled.wide().exp().isinf()) & (scaled <= threshold))


@rule()
def log_sigmoid(grad: Term, x: Term) -> Term:
    """grad * sigmoid(-x)"""
    return grad * (-x).sigmoid().loose_tail()


@rule()
def mish(grad: Term, x: Term) -> Term:
    """grad * (t + x * sigmoid(x) * (1 - t^2)), where t = tanh(softplus(x))"""
    t = (-(-x).log_sigmoid()).tanh()
    return _or_limit(grad * (t + x * x.sigmoid().loose_tail() * (1 - t * t)), grad, x)


@rule(data=_KINKS)
def hardsigmoid(grad: Term, x: Term) -> Term:
    """grad / 6 strictly between -3 and 3, and otherwise 0"""
    return passed(grad / 6, (x > -3) & (x < 3), x, -3, 3)


@rule(data=_KINKS)
def hardswish(core: Algebra, grad: Term, x: Term) -> Term:
    """0 up to -3, grad from 3, and grad * (x/3 + 1/2) between them"""
    curve = grad * (x / 3 + 0.5)
    gradient = core.where(x < 3, curve, grad).only(~(x <= -3))
    if core.on_device:
        return gradient
    side = core.where(x.isnan(), grad * 1.5, curve)
    return at_kink(gradient.or_nan(x.isinf()), x.wide().abs(), 3, side, core.where(x.isnan(), grad * -0.5, curve))


@rule()
def softsign(grad: Term, x: Term) -> Term:
    """grad / d - grad * |x| / d^2, where d = 1 + |x|"""
    size = x.abs()
    share = grad / (size + 1)
    return _or_limit(share - share * (size / (size + 1)), grad, x)


@rule("hardshrink", "softshrink", data=_KINKS)
def shrink(grad: Term, x: Term, lambd: float) -> Term:
    """grad where |x| > lambd, and otherwise 0"""
    return passed(grad, ~((x >= -lambd) & (x <= lambd)), x, lambd, -lambd)


@rule()
def snake(grad: Term, x: Term, alpha: Term, beta: Term | None, eps: float) -> Gradients:
    """With d = beta + eps: grad_x = grad * (1 + alpha * sin(2 alpha x) / d); grad_alpha = sum(grad * x * sin(2 alpha x)
    / d); grad_beta = -sum(grad * sin(alpha x)^2 / d^2), which goes to alpha if there is no beta"""
    own = alpha if beta is None else beta
    a, b = (each.shaped(along_channels(each.shape, x.ndim)).narrowed() for each in (alpha, own))
    wave, scaled = (a * x).sin(), grad * (b + eps).reciprocal()
    of_angle = scaled * (wave * 2) * (a * x).cos()

    def of_divisor() -> Term:
        return -(scaled * (wave * wave).loose_tail() / (b + eps)).summed_to(b.shape).shaped(own.shape)

    def of_alpha() -> Term:
        direct = (of_angle * x).summed_to(a.shape).shaped(alpha.shape)
        return direct + of_divisor() if beta is None else direct

    return {"x": lambda: grad + of_angle * a, "alpha": of_alpha, "beta": of_divisor}


@rule()
def softcap_logits(grad: Term, x: Term, cap: Operand) -> Gradients:
    """With t = tanh(x / cap): grad_x = grad * (1 - t^2); grad_cap = sum(grad * (t - (1 - t^2) * x / cap))"""
    ratio = x / cap
    t = ratio.tanh().loose_tail()
    of_x = grad * cap * (1 - t * t) / cap
    return {"x": of_x, "cap": lambda: grad * t - of_x * ratio}


def gated(x: Term, dim: int, gate: str, halves: Callable[[Term, Term], tuple[Term, Term]]) -> Term:
    """`halves` takes the gates and the values that x holds, and gives their gradients."""
    cuts = gate_and_value(gate, x.shape[dim])
    parts = list(halves(*(x.slice_dim(dim, cut.start, cut.stop, cut.step) for cut in cuts)))
    parts = [part.narrowed() for part in (parts if gate in ("first", "even") else parts[::-1])]
    if gate in ("first", "second"):
        return x.core.concat(parts, dim)
    return x.core.stack(parts, dim % x.ndim + 1).shaped(x.shape)


@rule()
def glu(grad: Term, x: Term, dim: int) -> Term:
    """With s = sigmoid(g): grad_u = grad * s; grad_g = grad * u * s * (1 - s)"""

    def halves(g: Term, u: Term) -> tuple[Term, Term]:
        s = g.sigmoid().loose_tail()
        return sigmoid(grad * u, s), grad * s

    return gated(x, dim, "second", halves)


@rule()
def reglu(grad: Term, x: Term, gate: str) -> Term:
    """grad_u = grad * relu(g); grad_g = relu_backward(grad * u, g)"""
    return gated(x, -1, gate, lambda g, u: (relu(grad * u, g), grad * g.relu()))


@rule()
def geglu(grad: Term, x: Term, approximate: str, gate: str) -> Term:
    """grad_u = grad * gelu(g); grad_g = gelu_backward(grad * u, g)"""
    return gated(x, -1, gate, lambda g, u: ((grad * u).gelu_backward(g, approximate), grad * g.gelu(approximate)))


@rule(data=_KINKS)
def swiglu(grad: Term, x: Term, alpha: float, beta: float, limit: float | None, gate: str) -> Term:
    """With s = sigmoid(alpha * g): grad_u = grad * g * s; grad_g = grad * (u + beta) * s * (1 + alpha * g * (1 - s)).
    Each is 0 where the limit has cut its operand"""

    def halves(raw_g: Term, raw_u: Term) -> tuple[Term, Term]:
        g, u = (raw_g, raw_u) if limit is None else (raw_g.clamp_max(limit), raw_u.clamp(-limit, limit))
        logit = g if alpha == 1 else g * alpha
        of_g = _through_gate(grad * (u + beta if beta else u), g, logit, 1 if alpha == 1 else alpha)
        of_u = _or_limit(grad * (g * logit.sigmoid().loose_tail()), grad, g)
        if limit is None:
            return of_g, of_u
        return passed(of_g, raw_g <= limit, raw_g, limit), passed(
            of_u, (raw_u >= -limit) & (raw_u <= limit), raw_u, limit, -limit
        )

    return gated(x, -1, gate, halves)
