from collections.abc import Callable
from typing import Any

from opgold.spec.call import Call
from opgold.spec.gradients.mapping import through_activation
from opgold.spec.gradients.rules.activation import gated
from opgold.spec.gradients.rules.elementwise import Gradients
from opgold.spec.gradients.table import rule
from opgold.spec.gradients.terms import Term


def _capped(x: Term, cap: float | None) -> tuple[Term, Term | float]:
    """With its slope."""
    if cap is None:
        return x, 1
    t = (x / cap).tanh()
    return t * cap, 1 - t * t


def _through_situ(grad: Term, y: Term, beta: float, linear_beta: float | None) -> Term:
    def halves(g: Term, u: Term) -> tuple[Term, Term]:
        (gate, gate_slope), (up, up_slope), s = _capped(g, beta), _capped(u, linear_beta), g.sigmoid().loose_tail()
        return grad * up * (s * gate_slope + gate * s * (1 - s)), grad * (gate * s) * up_slope

    return gated(y, -1, "first", halves)


def _before_activation(grad: Term, call: Call, outputs: list[Term]) -> Term:
    if call["activation"] == "situ":
        return _through_situ(grad, outputs[0], call["situ_beta"], call["situ_linear_beta"])
    return through_activation(call["activation"], grad, outputs[0])


def _summed_product(left: Term, right: Term, shape: tuple[int, ...]) -> Term:
    """left^T @ right. Where the result has no batch axes, a kernel takes all the rows in one product."""
    if len(shape) == 2 and left.ndim > 2 and left.shape[:-1] == right.shape[:-1]:
        left, right = left.flatten(0, -2), right.flatten(0, -2)
    return left.matmul(right, transpose_a=True).summed_to(shape)


def product_gradients(grad: Term, x: Term, other: Term, transpose_a: bool, transpose_b: bool) -> Gradients:
    """Of x @ other, under the names `x` and `other`. Either may be a vector."""
    a, b = x if x.ndim > 1 else x.unsqueeze(0), other if other.ndim > 1 else other.unsqueeze(1)
    g = grad if other.ndim > 1 else grad.unsqueeze(-1)
    g = g if x.ndim > 1 else g.unsqueeze(-2)

    def of_a() -> Term:
        if transpose_a:
            return b.matmul(g, transpose_a=transpose_b, transpose_b=True).summed_to(a.shape)
        return g.matmul(b, transpose_b=not transpose_b).summed_to(a.shape)

    def of_b() -> Term:
        rows = a.transpose(-1, -2) if transpose_a else a
        return _summed_product(g, rows, b.shape) if transpose_b else _summed_product(rows, g, b.shape)

    return {"x": lambda: of_a().shaped(x.shape), "other": lambda: of_b().shaped(other.shape)}


@rule("matmul", "mm", "bmm", "mv", "linear")
def matmul(grad: Term, call: Call, activation: str | None, get: Callable[[str], Any]) -> Gradients:
    """With g the gradient before the activation: grad_x = g @ other^T; grad_other = x^T @ g; grad_bias = g. Each is
    summed over the axes that its tensor broadcasts along"""
    second = next(name for name in ("other", "vec", "weight") if name in call.args)
    grad = _before_activation(grad, call, get("outputs")) if activation else grad
    transpose_b = call.args.get("transpose_b", second == "weight" and get(second).ndim == 2)
    found = product_gradients(grad, get("x"), get(second), call.args.get("transpose_a", False), transpose_b)
    return {"x": found["x"], second: found["other"], "bias": grad}
