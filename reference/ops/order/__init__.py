"""Where several answers are right, each function gives that of a stable sort. The op's judge accepts the others."""

from math import prod

import numpy as np

from opgold.reference.algorithms.extremes import either_zero, keys, largest, slice_keys, smallest, stable_order
from opgold.reference.arithmetic.ball import Ball, where
from opgold.reference.arithmetic.grouping import IntoBins
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rows import as_rows, from_rows, taken
from opgold.reference.operands import UndecidedError
from opgold.reference.ops.order.histograms import binned, even_edges
from opgold.reference.ops.order.quantiles import quantiles
from opgold.spec.dtypes import Array

Ordered = Real | Integer


def _order(rows: Ball, descending: bool = False) -> Array:
    return stable_order(keys(rows, descending))


def _is_nan(x: Ordered) -> Array:
    return np.isnan(x.near) if isinstance(x, Real) else np.zeros(x.shape, bool)


def _sorted(x: Ordered, dim: int, descending: bool, count: int | None = None) -> tuple[Ball, Ball]:
    rows = as_rows(x, dim)
    indices = _order(rows, descending)[..., :count]
    return from_rows(taken(rows, indices), x, dim), from_rows(Integer(x.model, indices), x, dim)


def topk(x: Ordered, k: int, dim: int, largest: bool) -> tuple[Ball, Ball]:
    values, indices = _sorted(x, dim, largest, k if x.shape else 1)
    return either_zero(values), indices


def sort(x: Ordered, dim: int, descending: bool, stable: bool) -> tuple[Ball, Ball]:
    values, indices = _sorted(x, dim, descending)
    return values if stable else either_zero(values), indices


def argsort(x: Ordered, dim: int, descending: bool) -> Ball:
    return _sorted(x, dim, descending)[1]


def _ranked(rows: Ordered, ranks: Array) -> tuple[Ball, Ball]:
    indices = np.take_along_axis(_order(rows), ranks[..., None], -1)
    return either_zero(taken(rows, indices)[..., 0]), Integer(rows.model, indices[..., 0])


def kthvalue(x: Ordered, k: int, dim: int, keepdim: bool) -> tuple[Ball, Ball]:
    rows = as_rows(x, dim, keepdim)
    return _ranked(rows, np.full(rows.shape[:-1], k - 1))


def median(x: Ordered, dim: int | None, keepdim: bool) -> tuple[Ball, Ball]:
    rows = as_rows(x, dim, keepdim)
    numbers = (~_is_nan(rows)).sum(-1)
    return _ranked(rows, np.where(numbers < rows.shape[-1], numbers, (numbers - 1) // 2))


def nanmedian(x: Ordered, dim: int | None, keepdim: bool) -> tuple[Ball, Ball]:
    rows = as_rows(x, dim, keepdim)
    return _ranked(rows, np.asarray(np.maximum((~_is_nan(rows)).sum(-1) - 1, 0) // 2))


def nanquantile(x: Real, q: Real, dim: int | None, keepdim: bool, interpolation: str) -> Real:
    if not (q.untouched or q.model.ideal):  # An earlier op's rounding may move the level to another rank.
        raise UndecidedError
    rows = as_rows(x, dim, keepdim)
    numbers = (~_is_nan(rows)).sum(-1, keepdims=True)
    y = quantiles(taken(rows, _order(rows)), numbers, q.near.reshape(-1), interpolation)
    return either_zero(y.move(lambda array: np.moveaxis(array, -1, 0)).reshape(q.shape + rows.shape[:-1]))


def quantile(x: Real, q: Real, dim: int | None, keepdim: bool, interpolation: str) -> Real:
    has_nan = np.asarray(_is_nan(as_rows(x, dim, keepdim)).any(-1))
    return where(has_nan, np.nan, nanquantile(x, q, dim, keepdim, interpolation))


def searchsorted(x: Ordered, values: Ordered, right: bool, side: bool | None, sorter: Integer | None) -> Ball:
    count = prod(x.shape[:-1])
    rows = keys(x if sorter is None else taken(x, sorter.value)).reshape(count, x.shape[-1])
    sought = keys(values).reshape(count, prod(values.shape[x.ndim - 1 :]))
    found = [row.searchsorted(own, "right" if right or side else "left") for row, own in zip(rows, sought, strict=True)]
    return Integer(x.model, np.array(found, np.int64).reshape(values.shape))


def bucketize(x: Ordered, boundaries: Ordered, right: bool) -> Ball:
    return searchsorted(boundaries, x, right, None, None)


def bincount(x: Integer, weights: Real | None, minlength: int) -> Ball:
    bins = x.value.astype(np.int64)
    terms = Integer(x.model, np.ones_like(bins)) if weights is None else weights
    return terms.total(IntoBins(bins, (max(int(bins.max(initial=-1)) + 1, minlength),)))


def histogram(x: Real, bins: int, range: Real | None, weight: Real | None, density: bool) -> tuple[Real, Real]:
    x = x.reshape([-1])
    if range is not None:
        low, high = range[0], range[1]
    else:
        low, high = (smallest(x, 0), largest(x, 0)) if x.shape[0] else (x.constant(0), x.constant(1))
    if low.near == high.near:
        low, high = low - 0.5, high + 0.5
    edges = even_edges(low, high, bins)
    hist, total = binned(x, Real.of(x.model, np.ones(x.shape)) if weight is None else weight.reshape([-1]), edges)
    return hist / total / (edges[1:] - edges[:-1]) if density else hist, either_zero(edges)


def _distinct(x: Ordered, dim: int | None, sorts: bool, inverse: bool, counts: bool) -> list[Ball | None]:
    slices = x.move(lambda array: array.reshape(-1) if dim is None else np.moveaxis(array, dim, 0))
    found, has_nan = slice_keys(slices), np.asarray(_is_nan(slices).any(tuple(range(1, slices.ndim))))
    order = stable_order(found) if sorts else np.arange(len(found))
    starts = np.ones(len(found), bool)
    starts[1:] = (found[order[1:]] != found[order[:-1]]) | has_nan[order[1:]]
    groups = np.empty(len(found), np.int64)
    groups[order] = starts.cumsum() - 1
    return [
        either_zero(slices[order[starts]].move(lambda array: np.moveaxis(array, 0, dim or 0))),
        Integer(x.model, groups.reshape(x.shape) if dim is None else groups) if inverse else None,
        Integer(x.model, np.bincount(groups)) if counts else None,
    ]


def unique(x: Ordered, return_inverse: bool, return_counts: bool, dim: int | None) -> list[Ball | None]:
    return _distinct(x, dim, True, return_inverse, return_counts)


def unique_consecutive(x: Ordered, return_inverse: bool, return_counts: bool, dim: int | None) -> list[Ball | None]:
    return _distinct(x, dim, False, return_inverse, return_counts)
