from collections.abc import Callable, Sequence
from math import inf, prod
from typing import Any

from opgold.spec.call import UNKNOWN
from opgold.spec.dtypes import BOOL, I64, Shape
from opgold.spec.gradients.kinks import any_share, anything_if_spoilt, equals, ones
from opgold.spec.gradients.rules.elementwise import Gradients, Operand
from opgold.spec.gradients.rules.shape import added_along, among_zeros, numbered
from opgold.spec.gradients.table import rule
from opgold.spec.gradients.terms import Algebra, Term


def zeros_for(x: Term, grad: Term) -> Term:
    return grad.core.zeros(x.shape, grad.dtype)


@rule()
def gather(grad: Term, x: Term, dim: int, index: Term) -> Term:
    """Each element of grad is added at its index"""
    return zeros_for(x, grad).scatter_add(dim, index, grad)


@rule()
def take(grad: Term, x: Term, index: Term) -> Term:
    """Each element of grad is added at its index"""
    return zeros_for(x, grad).put(index, grad, True)


@rule()
def take_along_dim(core: Algebra, grad: Term, x: Term, index: Term, dim: int | None) -> Term:
    """Each element of grad is added at its index"""
    return take(grad, x, numbered(core, x.shape).take_along_dim(index, dim))


@rule()
def index_select(grad: Term, x: Term, dim: int, index: Term) -> Term:
    """Each slice of grad is added at its index"""
    return zeros_for(x, grad).index_add(dim, index, grad)


@rule()
def embedding(grad: Term, x: Term, weight: Term) -> Gradients:
    """Each row of grad is added to the row of grad_weight that its index names; grad_bias = the sum of the rows"""
    rows = grad.shaped([count := prod(x.shape), *weight.shape[1:]])
    return {"weight": lambda: added_along(rows, 0, x.shaped([count]), weight.shape[0]), "bias": grad}


@rule()
def index(grad: Term, x: Term, indices: list[Any]) -> Term:
    """Each element of grad is added at its index"""
    return zeros_for(x, grad).index_put(indices, grad, True)


@rule()
def masked_select(grad: Term, x: Term, mask: Term) -> Term:
    """The elements of grad in turn where the mask is set, and 0 elsewhere"""
    return zeros_for(x, grad).masked_scatter(mask, grad)


def _of_writers(grad: Term, read: Callable[[Term], Term], count: Callable[[Term], Term]) -> Term:
    """For values that overwrite. Of several for one element only one stays, but PyTorch gives the gradient to each."""
    if grad.core.on_device:
        return read(grad)
    return read(grad).either(0, read(count(grad.core.zeros(grad.shape, I64))) > 1)


def _selected(y: Term, indices: list[Any], value: Shape) -> Term:
    """y[indices]. The length that a mask gives it is not known before the run, but must suit the value's."""
    picked = y.index(indices)
    for axis in (axis for axis in range(-picked.ndim, 0) if picked.shape[axis] == UNKNOWN):
        length = value[axis] if len(value) >= -axis else 1
        picked = picked.sum([axis], True) if length == 1 else picked.index_select(axis, numbered(y.core, (length,)))
    return picked


@rule()
def index_put(grad: Term, indices: list[Any], value: Operand, accumulate: bool) -> Gradients:
    """grad_value = grad[indices]; grad_x = grad, but 0 where x was overwritten"""

    def read(y: Term) -> Term:
        return _selected(y, indices, getattr(value, "shape", ()))

    if accumulate:
        return {"x": grad, "value": lambda: read(grad)}
    return {
        "x": lambda: grad.index_put(indices, 0),
        "value": lambda: _of_writers(grad, read, lambda zeros: zeros.index_put(indices, 1, True)),
    }


@rule()
def put(core: Algebra, grad: Term, index: Term, source: Term, accumulate: bool) -> Gradients:
    """grad_source = take(grad, index); grad_x = grad, but 0 where x was overwritten"""

    def read(y: Term) -> Term:
        return y.take(index).shaped(source.shape)

    if accumulate:
        return {"x": grad, "source": lambda: read(grad)}
    return {
        "x": lambda: grad.put(index, zeros_for(source, grad)),
        "source": lambda: _of_writers(grad, read, lambda zeros: zeros.put(index, core.ones(index.shape, I64), True)),
    }


def _as_source(corner: Term, src: Operand) -> Term:
    """An index may be shorter than its source."""
    for axis, length in enumerate(src.shape if isinstance(src, Term) and corner.ndim else ()):
        corner = among_zeros(corner, axis, 0, length)
    return corner


def _counted(zeros: Term, dim: int, index: Term) -> Term:
    return zeros.scatter_add(dim, index, zeros.core.ones(index.shape, zeros.dtype))


@rule()
def scatter(grad: Term, dim: int, index: Term, src: Operand) -> Gradients:
    """grad_src = gather(grad, dim, index); grad_x = grad, but 0 where x was overwritten"""

    def of_src() -> Term:
        return _of_writers(grad, lambda y: y.gather(dim, index), lambda zeros: _counted(zeros, dim, index))

    return {"x": lambda: grad.scatter(dim, index, 0), "src": lambda: _as_source(of_src(), src)}


@rule()
def scatter_add(grad: Term, dim: int, index: Term, src: Term) -> Gradients:
    """grad_src = gather(grad, dim, index); grad_x = grad"""
    return {"x": grad, "src": lambda: _as_source(grad.gather(dim, index), src)}


class _Scattering:
    """The terms of each result of scatter_reduce. A pair holds something for x and for what src sends."""

    def __init__(self, x: Term, dim: int, index: Term, src: Term, include_self: bool) -> None:
        self.dim, self.index, core = dim, index, x.core
        sent = src.index([slice(n) for n in index.shape]) if src.ndim and index.ndim else src.shaped(index.shape)
        self.terms = x.wide(), sent.spread(index.shape).wide()
        self.received = _counted(core.zeros(x.shape, core.dtype.compute), dim, index)
        self.counts_x = self.received < (inf if include_self else 0.5)

    def at_terms(self, y: Term) -> tuple[Term, Term]:
        return y, y.gather(self.dim, self.index)

    def count(self, own: Term, sent: Term) -> Term:
        return ones(own & self.counts_x).scatter_add(self.dim, self.index, ones(sent))

    def reduced(self, terms: Sequence[Term], reduce: str, include_self: bool) -> Term:
        return terms[0].scatter_reduce(self.dim, self.index, terms[1], reduce, include_self)


def _of_product(grad: Term, sending: _Scattering, include_self: bool) -> list[Term]:
    where, terms = grad.core.where, sending.terms
    is_zero = [equals(term, 0) for term in terms]
    factors = [where(zero, 1, term).narrowed() for zero, term in zip(is_zero, terms, strict=True)]
    scaled, zeros = grad * sending.reduced(factors, "prod", include_self), sending.count(*is_zero)
    found = zip(factors, is_zero, *map(sending.at_terms, (scaled, zeros)), strict=True)
    return [
        anything_if_spoilt((whole / factor).only(count - ones(zero) < 0.5), [], whole)
        for factor, zero, whole, count in found
    ]


def _of_extreme(grad: Term, sending: _Scattering, reduce: str, include_self: bool) -> list[Term]:
    results = sending.at_terms(sending.reduced(sending.terms, reduce, include_self))
    wins = [equals(term, y) | term.isnan() & y.isnan() for term, y in zip(sending.terms, results, strict=True)]
    counts = sending.at_terms(sending.count(*wins))
    return [
        any_share((own / count.clamp_min(1)).only(won).or_nan(y.isnan()), own, won & (count > 1.5) | y.isnan())
        for own, count, won, y in zip(sending.at_terms(grad), counts, wins, results, strict=True)
    ]


@rule(data=["ties"])
def scatter_reduce(
    core: Algebra, grad: Term, x: Term, dim: int, index: Term, src: Term, reduce: str, include_self: bool
) -> Gradients:
    """Each term gets its result's grad: whole in a sum, over the count in a mean, times the other factors in a
    product, and split evenly among the terms that equal a maximum or minimum"""
    sending = _Scattering(x, dim, index, src, include_self)
    if reduce == "prod":
        own, sent = _of_product(grad, sending, include_self)
    elif reduce in ("amax", "amin"):
        own, sent = _of_extreme(grad, sending, reduce, include_self)
    else:
        count = (sending.received + ones(sending.counts_x)).narrowed()
        own, sent = sending.at_terms(grad / count if reduce == "mean" else grad)
    return {"x": core.where(sending.counts_x, own, 0), "src": _as_source(sent, src)}


@rule()
def index_add(grad: Term, dim: int, indices: Term, src: Term) -> Gradients:
    """grad_src = index_select(grad, dim, indices); grad_x = grad"""
    return {"x": grad, "src": lambda: grad.index_select(dim, indices).shaped(src.shape)}


@rule()
def index_copy(core: Algebra, grad: Term, dim: int, indices: Term, src: Term) -> Gradients:
    """grad_src = index_select(grad, dim, indices); grad_x = grad, but 0 where x was overwritten"""

    def read(y: Term) -> Term:
        return y.index_select(dim, indices).shaped(src.shape)

    return {
        "x": lambda: grad.index_fill(dim, indices, 0),
        "src": lambda: _of_writers(grad, read, lambda zeros: zeros.index_add(dim, indices, core.ones(src.shape, I64))),
    }


@rule()
def masked_fill(core: Algebra, grad: Term, mask: Term) -> Gradients:
    """grad goes to the value where the mask is set, and otherwise to x"""
    return {"x": lambda: core.where(mask, 0, grad), "value": lambda: core.where(mask, grad, 0)}


@rule()
def index_fill(core: Algebra, grad: Term, dim: int, indices: Term) -> Gradients:
    """grad goes to the value at the indices, and otherwise to x"""
    along = [length if axis == dim else 1 for axis, length in enumerate(grad.shape)]
    return masked_fill(core, grad, core.zeros(along, BOOL).index_fill(dim, indices, True))


@rule()
def fill_diagonal(grad: Term, wrap: bool) -> Term:
    """grad, but 0 on the diagonal"""
    return grad.fill_diagonal(0, wrap)


@rule()
def masked_scatter(core: Algebra, grad: Term, mask: Term, source: Term) -> Gradients:
    """grad_source = the elements of grad where the mask is set, and then zeros; grad_x = grad elsewhere"""

    def of_source() -> Term:
        is_set, spare = mask.spread(grad.shape).shaped([prod(grad.shape)]), prod(source.shape)
        # The other elements go past the end, each to a place of its own, so that no write has a rival.
        places = core.where(is_set, is_set.cumsum(0) - 1, numbered(core, is_set.shape) + spare)
        moved = core.zeros([spare + prod(grad.shape)], grad.dtype).put(places, grad.shaped(is_set.shape))
        return moved.narrow(0, 0, spare).shaped(source.shape)

    return {"x": lambda: core.where(mask, 0, grad), "source": of_source}
