from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from math import prod
from string import ascii_letters
from typing import Any

import numpy as np

from opgold.spec.call import Call
from opgold.spec.dtypes import BOOL, Shape
from opgold.spec.equations import Labels, labelled, paired_labels
from opgold.spec.gradients.kinks import equals
from opgold.spec.gradients.mapping import through_activation
from opgold.spec.gradients.rules.activation import gated
from opgold.spec.gradients.rules.elementwise import Gradients
from opgold.spec.gradients.rules.reduction import kept, norm_gradient, positions
from opgold.spec.gradients.table import rule
from opgold.spec.gradients.terms import Algebra, Term


def capped(x: Term, cap: float | None) -> tuple[Term, Term | float]:
    """With its slope."""
    if cap is None:
        return x, 1
    t = (x / cap).tanh()
    return t * cap, 1 - t * t


def _through_situ(grad: Term, y: Term, beta: float, linear_beta: float | None) -> Term:
    def halves(g: Term, u: Term) -> tuple[Term, Term]:
        (gate, gate_slope), (up, up_slope), s = capped(g, beta), capped(u, linear_beta), g.sigmoid().loose_tail()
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


def _contraction_gradient(
    grad: Term, tensors: list[Term], operands: Sequence[Labels], output: Labels, place: int
) -> Term:
    """Of one operand of an einsum. It is the einsum of the others with grad, on the diagonal of any repeated label."""
    letters = dict(zip(dict.fromkeys(chain(*operands)), ascii_letters, strict=False))
    own, others = operands[place], [output, *operands[:place], *operands[place + 1 :]]
    # An axis that broadcasts is summed inside the einsum, where a kernel may take a factor out of the sum.
    kept = dict.fromkeys(label for label, length in zip(own, tensors[place].shape, strict=True) if length != 1)
    shared = [label for label in kept if any(label in labels for labels in others)]
    *terms, result = ("".join(letters[label] for label in labels) for labels in (*others, shared))
    found = grad.core.einsum(f"{','.join(terms)}->{result}", [grad, *tensors[:place], *tensors[place + 1 :]])
    lengths = dict(zip(shared, found.shape, strict=True))
    found = found.shaped([lengths.pop(label, 1) for label in own])
    for axis, label in enumerate(own):
        if (first := own.index(label)) < axis:
            found = grad.core.where(equals(positions(tensors[place], first), positions(tensors[place], axis)), found, 0)
    return found


@rule()
def einsum(grad: Term, equation: str, tensors: list[Term]) -> Gradients:
    """For each operand, the einsum of grad and the other operands"""
    operands, output = labelled(equation, tuple(x.shape for x in tensors))
    return {"tensors": [_contraction_gradient(grad, tensors, operands, output, place) for place in range(len(tensors))]}


def _of_pair(grad: Term, x: Term, other: Term, dims: Shape, other_dims: Shape) -> list[Callable[[], Term]]:
    labels = paired_labels(x.ndim, other.ndim, dims, other_dims)
    return [partial(_contraction_gradient, grad, [x, other], *labels, place) for place in range(2)]


@rule()
def tensordot(grad: Term, x: Term, b: Term, dims_a: Shape, dims_b: Shape) -> Gradients:
    """For each operand, grad contracted with the other's free axes"""
    return dict(zip(("x", "b"), _of_pair(grad, x, b, dims_a, dims_b), strict=True))


@rule("dot", "inner", "outer")
def inner(grad: Term, x: Term, other: Term, call: Call) -> Gradients:
    """For each operand, grad contracted with the other's free axes"""
    is_summed = bool(call.op.name != "outer" and x.ndim and other.ndim)
    dims = ((each.ndim - 1,) * is_summed for each in (x, other))
    return dict(zip(("x", "other"), _of_pair(grad, x, other, *dims), strict=True))


@rule()
def kron(grad: Term, x: Term, other: Term) -> Gradients:
    """grad_x = the sum of each block of grad times other; grad_other = the sum of the blocks, each times its x"""
    a, b = ((1,) * (grad.ndim - each.ndim) + each.shape for each in (x, other))
    blocks = grad.shaped([*chain(*zip(a, b, strict=True))])
    order = [*range(0, blocks.ndim, 2), *range(1, blocks.ndim, 2)]
    matrix = blocks.permute(order).shaped([prod(a), prod(b)])
    return {
        "x": lambda: (matrix @ other.shaped([prod(b)])).shaped(x.shape),
        "other": lambda: (x.shaped([prod(a)]) @ matrix).shaped(other.shape),
    }


@rule()
def cross(grad: Term, x: Term, other: Term, dim: int) -> Gradients:
    """grad_x = cross(other, grad); grad_other = cross(grad, x)"""

    def crossed(a: Term, b: Term) -> Term:
        return a.roll([-1], [dim]) * b.roll([-2], [dim]) - a.roll([-2], [dim]) * b.roll([-1], [dim])

    return {"x": lambda: crossed(other, grad), "other": lambda: crossed(grad, x)}


@rule()
def cosine_similarity(core: Algebra, grad: Term, x: Term, x2: Term, dim: int, eps: float) -> Gradients:
    """With u and v the two vectors over their lengths: grad_x = grad * (v - u * y) / |x|, and so for x2. A length that
    is under eps is the constant eps"""
    shape = np.broadcast_shapes(x.shape, x2.shape)
    vectors, dims = [each.spread(shape) for each in (x, x2)], (dim % max(len(shape), 1),)
    lengths = [each.wide().norm(2, dims, True) for each in vectors]
    divisors = [length.clamp_min(eps).narrowed() for length in lengths]
    u, v = (each / divisor for each, divisor in zip(vectors, divisors, strict=True))
    grad, y = kept(grad, u, dims), (u * v).total(dims)

    def of(own: Term, other: Term, length: Term, divisor: Term) -> Term:
        return (grad * (other - core.where(length > eps, own * y, 0)) / divisor).or_any_nonfinite()

    return {"x": lambda: of(u, v, lengths[0], divisors[0]), "x2": lambda: of(v, u, lengths[1], divisors[1])}


@rule(data=["ties"], work=lambda call: call.shape("x")[0] * prod(call.shape("x")))
def pdist(core: Algebra, grad: Term, x: Term, p: float) -> Term | None:
    """Each pair's grad goes back through the norm of its difference, to one row and negated to the other"""
    if 0 in (*x.shape, *grad.shape):
        return None
    count = x.shape[0]
    upper = core.zeros([count, count], grad.dtype).masked_scatter(core.ones([count, count], BOOL).triu(1), grad)
    differences = core.where(core.eye(count, dtype=BOOL).unsqueeze(2), 0, x.unsqueeze(1) - x)
    distances = differences.norm(p, [2], True)
    found = norm_gradient((upper + upper.transpose(0, 1)).unsqueeze(2), differences, distances, p, (2,))
    return None if found is None else found.total([1]).shaped(x.shape)
