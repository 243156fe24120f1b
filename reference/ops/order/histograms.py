"""Histograms, whose elements may fall on either side of a rounded edge."""

import numpy as np

from opgold.reference.arithmetic.allowances import allow_edges_from_either_end
from opgold.reference.arithmetic.ball import concatenate, where
from opgold.reference.arithmetic.grouping import IntoBins
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rounding import nearest, spacing
from opgold.spec.dtypes import Array


def even_edges(low: Real, high: Real, bins: int) -> Real:
    inner = low + (high - low) / bins * Real.of(low.model, np.arange(1.0, bins))
    return concatenate([low[None], allow_edges_from_either_end(inner, low, high), high[None]], 0)


def _are_exact(edges: Real) -> bool:
    """Whether every multiple of the step is a number of the compute type, so that no way to find one rounds."""
    low, high, bins = edges.near[0], edges.near[-1], edges.shape[0] - 1
    grid, step = 2 * spacing((abs(low) + abs(high)) * bins, edges.model.compute), (high - low) / bins
    on_grid = low % grid == 0 and step % grid == 0 and low + step * bins == high
    return bool(on_grid and step > edges.model.flush_limit)


def _bin_of(values: Array, edges: Array) -> Array:
    """Counted from 1. Below the edges it is 0, and above them or for NaN one more than the last."""
    found = np.searchsorted(np.maximum.accumulate(edges), values, "right")
    return np.where(values == edges[-1], len(edges) - 1, found)


def binned(x: Real, weights: Real, edges: Real) -> tuple[Real, Real]:
    """Of vectors: the weight in each bin, and in all of them."""
    model, outside = x.model, edges.shape[0]
    rounded = nearest(edges.near, model.data)
    bins = first = last = _bin_of(x.near, rounded)
    if not model.ideal:
        slack = np.zeros(outside) if _are_exact(edges) else np.broadcast_to(edges.radius, outside)
        first = _bin_of(x.near - x.radius, np.minimum(rounded + slack, rounded[-1] + slack[-1]))
        last = _bin_of(x.near + x.radius, np.minimum.accumulate((rounded - slack)[::-1])[::-1])
    # An element that may be in another bin adds nothing to the value there, but its whole weight to the radius.
    unsure = first != last
    doubts = Real.of(model, np.zeros(unsure.sum())).widened(weights.reach[unsure])
    places = np.concatenate([bins, first[unsure], last[unsure]])
    hist = concatenate([weights, doubts, doubts], 0).total(IntoBins(places, (outside + 1,)))[1:-1]
    spanning = weights.reach[last - first > 1].sum()
    total = where((bins > 0) & (bins < outside), weights, 0).sum(0)
    leaving = weights.reach[unsure & ((first == 0) | (last == outside))].sum()
    return hist.widened(2 * spanning).unjudged_where(np.asarray(edges.lost().any())), total.widened(leaving)
