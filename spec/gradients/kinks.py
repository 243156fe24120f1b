"""Gradients at kinks and ties. The value is PyTorch's, and a kernel may give any other subgradient."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

from opgold.spec.gradients.terms import Term


def at_kink(gradient: Term, x: Term, edge: Term | float, side: Term, other_side: Term | None = None) -> Term:
    """Where x is at the edge, anything between the one-sided gradients passes. Where it is NaN, so does NaN."""
    if gradient.core.on_device:
        return gradient
    is_nan = x.isnan() | edge.isnan() if isinstance(edge, Term) else x.isnan()
    return gradient.or_nan(is_nan).either(side, equals(x, edge) | is_nan, other_side)


def equals(x: Term, other: Term | float) -> Term:
    return x.core.binary("eq", x, other)


def bent(x: Term, edge: Term | float, below: Term, above: Term, *, edge_is_above: bool = False) -> Term:
    """One gradient below an edge, and another above it."""
    is_above = x >= edge if edge_is_above else x > edge
    return at_kink(x.core.where(is_above, above, below), x, edge, below if edge_is_above else above)


def passed(grad: Term, where: Term, x: Term, *edges: Term | float) -> Term:
    """The gradient where a mask is set and zero elsewhere, with a kink at each edge."""
    gradient = grad.only(where)
    if grad.core.on_device or not edges:
        return gradient
    kink = is_nan = x.isnan()
    for edge in edges:
        is_nan = is_nan | edge.isnan() if isinstance(edge, Term) else is_nan
        kink = kink | equals(x, edge)
    return gradient.or_nan(is_nan).either(0, kink | is_nan, grad)


def any_share(gradient: Term, grad: Term, tied: Term) -> Term:
    """A tied element may get none of `grad`, all of it, or any part. `Ties` checks that the parts add up."""
    if grad.core.on_device:
        return gradient
    return gradient.or_nan(tied & ~grad.isfinite()).either(0, tied, grad)


def ones(where: Term) -> Term:
    """A mask as numbers to count with, which are never rounded to 16 bits."""
    return where.core.where(where, where.core.tensor(1, where.core.dtype.compute), 0)


def anything_if_spoilt(gradient: Term, dims: Sequence[int], *inputs: Term) -> Term:
    """Along these axes, kernels differ in how far they spread an infinity or NaN of the inputs."""
    if gradient.core.on_device:
        return gradient
    spoilt = reduce(or_, (ones(~x.isfinite()).total(dims) > 0.5 for x in inputs))
    return gradient.or_anything(spoilt)


def to_extremes(grad: Term, x: Term, dims: Sequence[int], *, largest: bool, to_first: bool = False) -> Term:
    """To the largest or smallest elements of x along some axes, which `grad` keeps: evenly, or to the first."""
    # A 16-bit maximum would count as rounded, and then might or might not equal any element.
    x = x.wide()
    y = x.core.apply("amax" if largest else "amin", x, dims, True)
    y_is_nan = y.isnan()
    wins = equals(x, y) | x.isnan() & y_is_nan
    wins = wins if x.core.on_device else wins.one_at_least(dims)
    count = ones(wins).total(dims)
    if to_first:
        gradient = grad.only(wins & (ones(wins).cumsum(dims[0]) < 1.5))
    else:
        gradient = (grad.wide() / count.clamp_min(1)).narrowed().only(wins)
    if x.core.on_device:
        return gradient
    return any_share(gradient.or_nan(y_is_nan), grad, wins & (count > 1.5) | y_is_nan)
