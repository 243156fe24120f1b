"""Gradients through windows, filters and routers. Kernels may add them up atomically, in the output's type."""

from collections.abc import Sequence
from math import prod

import numpy as np

from opgold.reference.algorithms import resampling
from opgold.reference.algorithms.resampling import CUBIC, CUBIC_SLOPE, LINEAR, Taps, taps_around, whole_numbers
from opgold.reference.algorithms.windows import OUTSIDE, added_back, bounded, joined, tables_of, with_fill
from opgold.reference.arithmetic.allowances import allow_one_axis_at_a_time
from opgold.reference.arithmetic.ball import Ball, concatenate, where
from opgold.reference.arithmetic.comparison import ends, may_be_nan
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.interval import INFINITIES, NAN
from opgold.reference.arithmetic.real import Real
from opgold.reference.ops.gradient_steps import between
from opgold.reference.ops.image import EDGES, folded_in, in_elements, nearest_sources, taps_of
from opgold.reference.ops.moe.routing import routes
from opgold.reference.ops.pool import adaptive_tables, positions_of_maxima
from opgold.spec.call import Call, first_output
from opgold.spec.dtypes import Array, Shape
from opgold.spec.resizing import resizes_undone
from opgold.spec.windows import kernel_slides


def _is_special(x: Real) -> Array:
    return ~np.isfinite(x.near) | x.lost()


def _crossed(taps: Sequence[Taps], lengths: Shape) -> Taps:
    """The taps of all axes as one set, with flat positions. The axes before the last broadcast."""
    positions, weights = taps[0]
    for own, length in zip(taps[1:], lengths[1:], strict=True):
        earlier, later = positions[..., :, None], own.positions[..., None, :]
        positions = np.where((earlier == OUTSIDE) | (later == OUTSIDE), OUTSIDE, earlier * length + later)
        shape = (*positions.shape[:-2], prod(positions.shape[-2:]))
        positions = positions.reshape(shape)
        weights = (weights[..., :, None] * own.weights[..., None, :]).reshape(shape)
    return Taps(positions, weights)


def _spread(grad: Real, taps: Taps, shape: Shape) -> Real:
    """From [batch, channels, samples] to that shape. A kernel may or may not visit a tap whose weight can be zero."""
    weights, values = taps.weights.narrowed(), grad[..., None]
    terms = values * weights
    if (optional := _is_special(values) & (weights.size <= weights.radius)).any():
        terms = where(optional & (weights.near == 0), 0, terms).unjudged_where(optional)
    # At an edge, a kernel may move the tap of weight 0 that lies outside onto the element that has all the weight.
    terms = terms.allowing(NAN, _is_special(values))
    return added_back(terms.narrowed(), taps.positions, shape, 2)


def resized_back(call: Call, grad: Real, mode: str, align_corners: bool, antialias: bool) -> Ball:
    resizes, shape = resizes_undone(call), first_output(call)
    flat = grad.reshape((*shape[:2], prod(grad.shape[2:])))
    if mode.startswith("nearest"):
        tables = [nearest_sources(resize, mode == "nearest_exact")[:, None] for resize in resizes]
        return added_back(flat, joined(tables, shape[2:])[:, 0], shape, 2)
    taps, gains, is_any_vague = [], [], False
    for resize in resizes:
        (positions, weights), is_vague = taps_of(grad.model, resize, mode, align_corners, antialias)
        is_any_vague |= bool(is_vague.any())
        inside = positions != OUTSIDE
        gains.append(np.bincount(positions[inside], np.broadcast_to(weights.size, inside.shape)[inside]).max(initial=1))
        own_axis = (slice(None), *[None] * (grad.ndim - 1 - resize.axis))
        taps.append(Taps(positions[own_axis], weights[own_axis]))
    positions, weights = _crossed(taps, shape[2:])
    samples = (flat.shape[2], positions.shape[-1])
    flat = allow_one_axis_at_a_time(flat, gains)
    spread = _spread(flat, Taps(positions.reshape(samples), weights.reshape(samples)), shape)
    return spread.unjudged_where(np.broadcast_to(is_any_vague, spread.shape))


def _coordinates(points: Real) -> list[Real]:
    """As [batch, points] for each axis of the image."""
    return [points[..., -1 - axis].reshape((points.shape[0], -1)) for axis in range(points.shape[-1])]


def sampled_at_points(x: Real, points: Real) -> Ball:
    return resampling.sampled(x, _coordinates(points), LINEAR)


class _Sampling:
    """Where a call's points lie, and what each of them reads along each axis."""

    def __init__(self, call: Call, points: Real) -> None:
        self.lengths, self.mode, self.padding = call.shape("x")[2:], call["mode"], call["padding_mode"]
        self.corners = call["align_corners"]
        self.edges = EDGES[self.padding][self.corners]
        given = _coordinates(points)
        if call["normalized"]:
            given = [in_elements(c, n, self.corners) for c, n in zip(given, self.lengths, strict=True)]
        if self.padding != "reflection":  # Further out, nothing changes.
            given = [resampling.clamped(c, -4, n + 3) for c, n in zip(given, self.lengths, strict=True)]
        self.coordinates, self.unknown = resampling.settled(given)
        pairs = zip(self.coordinates, self.lengths, strict=True)
        self.folded = [folded_in(c, n, self.padding, self.corners) for c, n in pairs]
        self.taps = [self._taps(axis) for axis in range(len(self.lengths))]

    def _taps(self, axis: int) -> Taps:
        c, length = self.folded[axis], self.lengths[axis]
        if self.mode == "bicubic":
            return taps_around(self.coordinates[axis], CUBIC, length, self.edges)
        if self.mode == "bilinear":
            return taps_around(c, LINEAR, length)
        low, own, high = (np.rint(c.near + side * c.radius).astype(np.int64) for side in (-1, 0, 1))
        is_open, rival = low != high, np.where(own == low, high, low)
        positions = np.stack([bounded(own, length), np.where(is_open, bounded(rival, length), OUTSIDE)], -1)
        weights = np.broadcast_to([1.0, 0.0], positions.shape)
        return Taps(positions, Real.of(c.model, weights, np.broadcast_to(is_open[..., None], positions.shape) * 1.0))

    def with_slopes(self, axis: int, slopes: Taps) -> Taps:
        return _crossed([slopes if own == axis else taps for own, taps in enumerate(self.taps)], self.lengths)

    def across(self, axis: int, cells: Array) -> Taps:
        """The difference between the two ends of a cell of the padded axis."""
        positions = bounded(cells.astype(np.int64)[..., None] + np.arange(2), self.lengths[axis], self.edges)
        signs = whole_numbers(self.coordinates[axis].model, np.where(positions == OUTSIDE, 0, [-1, 1]))
        return self.with_slopes(axis, Taps(positions, signs.widened(LINEAR.units * signs.model.unit * signs.size)))


def spread_from_points(call: Call, grad: Real, points: Real) -> Ball:
    sampling, shape = _Sampling(call, points), first_output(call)
    positions, weights = _crossed(sampling.taps, shape[2:])
    y = _spread(grad, Taps(positions[:, None], weights[:, None]), shape)
    return y.unjudged_where(np.broadcast_to(sampling.unknown.any(1).reshape(-1, *[1] * (len(shape) - 1)), shape))


def _slope(grad: Real, x: Real, taps: Taps, scale: float) -> Real:
    """One sum over channels and taps, since a kernel need not take the differences first."""
    (batch, channels, count), size = grad.shape, taps.positions.shape[-1]
    rows = taps.positions.reshape(batch, 1, count * size)
    values = with_fill(x, x.ndim - 2).move(lambda a: np.take_along_axis(a, rows, -1)).reshape((*grad.shape, size))
    weights = (grad[..., None] * taps.weights[:, None].narrowed()).narrowed()
    y = resampling.weighted_sum(*(a.swapaxes(1, 2).reshape((batch, count, channels * size)) for a in (values, weights)))
    y = y.narrowed() * scale
    return y.allowing(NAN | INFINITIES, ~np.isfinite(y.near)).unjudged_where(np.asarray(_is_special(grad).any(1)))


def _linear_slopes(grad: Real, x: Real, sampling: _Sampling, axis: int, scale: float) -> tuple[Real, Real, Real]:
    """PyTorch's slope, and those before and after any kink that the point may be at.

    There is a kink at each element. PyTorch takes the cell after it, as the image lies, and no slope at an edge.
    """
    c, folded, length = sampling.coordinates[axis], sampling.folded[axis], sampling.lengths[axis]
    cells = np.floor(c.near)
    if sampling.padding == "reflection":
        span = max(length - sampling.corners, 1)
        cells = np.where((c.near + (not sampling.corners) / 2) // span % 2 == 1, np.ceil(c.near) - 1, cells)
    elif sampling.padding == "border":  # Beyond an edge, a kernel may multiply the nearest cell's slope by 0.
        cells = cells.clip(0, max(length - 2, 0))
    y = _slope(grad, x, sampling.across(axis, cells), scale)
    if sampling.padding != "zeros":
        at_edge = (folded.near <= 0) | (folded.near >= length - 1)
        zero = whole_numbers(y.model, np.zeros(y.shape)).allowing(NAN, y.flagged(NAN))
        y = where(at_edge, zero.unjudged_where(_is_special(y)), y)
    reach = np.maximum(c.radius, folded.radius)
    ends = np.ceil(c.near - reach) - 1, np.floor(c.near + reach)
    if y.model.ideal or not (is_open := (ends[0] != ends[1]) & ((reach > 0) | y.model.profile.subgradients)).any():
        return y, y, y
    before, after = (where(is_open, _slope(grad, x, sampling.across(axis, own), scale), y) for own in ends)
    return y.unjudged_where(is_open & (_is_special(before) | _is_special(after))), before, after


def slopes_at_points(call: Call, grad: Real, x: Real, points: Real) -> Ball:
    sampling, by_axis = _Sampling(call, points), []
    for axis, length in enumerate(sampling.lengths):
        scale = (length - sampling.corners) / 2 if call["normalized"] else 1
        if sampling.mode == "bicubic":
            taps = taps_around(sampling.coordinates[axis], CUBIC_SLOPE, length, sampling.edges)
            by_axis.append((_slope(grad, x, sampling.with_slopes(axis, taps), scale),) * 3)
        else:
            by_axis.append(_linear_slopes(grad, x, sampling, axis, scale))
    y, *sides = (
        concatenate([slope.unjudged_where(sampling.unknown)[..., None] for slope in own], -1).reshape(points.shape)
        for own in zip(*reversed(by_axis), strict=True)
    )
    return between(y, sides, np.isfinite(y.near) & ((sides[0].near != y.near) | (sides[1].near != y.near)))


def adaptive_argmax(x: Real, output_size: Shape) -> Ball:
    return positions_of_maxima(x, adaptive_tables(x, output_size))


def _may_win(x: Real, table: Array) -> tuple[Array, Array]:
    """Of [planes, elements]: the taps that a kernel may take for their window's maximum, and the windows with NaN."""
    low, high = (np.broadcast_to(end, x.shape) for end in ends(x))
    if x.model.flushes:
        is_tiny = x.size < x.model.flush_limit
        low, high = np.where(is_tiny, np.fmin(low, 0), low), np.where(is_tiny, np.fmax(high, 0), high)
    inside = table != OUTSIDE
    has_nan = (np.broadcast_to(may_be_nan(x), x.shape)[:, table] & inside).any(-1, keepdims=True)
    floor = np.where(inside, low[:, table], -np.inf).max(-1, keepdims=True)
    return inside & ((high[:, table] >= floor) | has_nan), has_nan


def to_window_maxima(call: Call, grad: Real, x: Real, rank: int, kernel_size: Shape | None) -> Ball:
    tables = tables_of(kernel_slides(call)) if kernel_size else adaptive_tables(x, grad.shape[-rank:])
    table, shape = joined(tables, x.shape[-rank:]), (prod(x.shape[:-rank]), prod(x.shape[-rank:]))
    given = grad.reshape((shape[0], len(table), 1))
    y = added_back(given, positions_of_maxima(x, tables).value.reshape(given.shape), shape, 1).reshape(x.shape)
    if x.model.ideal:
        return y

    def reached(taps: Array) -> Array:
        planes, windows, own = np.nonzero(taps & (table != OUTSIDE))
        found = np.zeros(shape, bool)
        found[planes, table[windows, own]] = True
        return found.reshape(x.shape)

    wins, has_nan = _may_win(x.reshape(shape), table)
    tied = wins & (wins.sum(-1, keepdims=True) > 1) & (x.model.profile.subgradients or not x.exact)
    if tied.any():
        shares = given.move(lambda a: np.broadcast_to(a, wins.shape))
        sides = [
            added_back(shares, np.where(wins & (~tied | (sign * shares.near > 0)), table, OUTSIDE), shape, 1).reshape(
                x.shape
            )
            for sign in (-1, 1)
        ]
        y = between(y, sides, reached(tied)).unjudged_where(reached(tied & _is_special(given)))
    # A kernel may multiply the gradient by a mask of the maxima.
    return y.allowing(NAN, reached(_is_special(given) | has_nan))


def chosen_experts(
    call: Call, router_logits: Real, e_score_correction_bias: Real | None, taken: Integer | None
) -> tuple[Ball, Ball]:
    found, tokens = routes(call, router_logits, e_score_correction_bias), router_logits.shape[0]
    token, others = found.token[tokens:], found.experts[tokens:]
    experts, in_doubt = found.experts[:tokens].copy(), np.repeat(found.unknown[:, None], router_logits.shape[1], 1)
    in_doubt[token[:, None], others] = True
    if taken is not None:
        as_route = np.asarray if call["routing_mode"] == "sparse_mixer" else np.sort
        settled = token[(as_route(others) == as_route(taken.value[token])).all(1)]
        experts[settled], in_doubt[settled] = taken.value[settled], False
    return Integer(router_logits.model, experts), Integer(router_logits.model, in_doubt)
