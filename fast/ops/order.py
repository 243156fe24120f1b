from typing import Any

import numpy as np

from opgold.fast.algorithms import compaction, scans
from opgold.fast.algorithms.ordering import (
    as_matrix,
    column_order,
    count_below,
    from_matrix,
    keys,
    reversed_key,
    search,
    taken,
)
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.reduction import amax, amin, any, count_numbers, sum
from opgold.fast.scalar.arithmetic import add, ceil, floor, order_key, round_to_even
from opgold.fast.scalar.logic import unequal
from opgold.fast.scalar.primitives import like, scalar, select
from opgold.spec.call import Call
from opgold.spec.dtypes import BOOL, I64, dtype_of

_USUAL_BINS = 1 << 18
_INTERPOLATIONS = ("linear", "midpoint", "lower", "higher", "nearest")
_LINEAR, _MIDPOINT, _LOWER, _HIGHER, _NEAREST = range(len(_INTERPOLATIONS))


@scalar
def _middle_or_nan(numbers: Any, length: Any) -> Any:
    return select(numbers < length, numbers, (numbers - 1) >> 1)


@scalar
def _middle(numbers: Any) -> Any:
    return select(numbers > 0, (numbers - 1) >> 1, 0)


@scalar
def _quantile(at: Any, out: Any, rows: Any, numbers: Any, levels: Any, mode: int, skips_nan: int) -> None:
    level, row = at
    last, length = max(numbers[row] - 1, 0), rows.shape[1]
    rank = levels[level] * like(levels[level], last)
    if mode >= _LOWER:
        rank = floor(rank) if mode == _LOWER else ceil(rank) if mode == _HIGHER else round_to_even(rank)
    share = rank - floor(rank)
    y = rows[row, min(int(rank), last)]
    if share > 0:
        share = select(mode == _MIDPOINT, like(share, 0.5), share)
        high = rows[row, min(int(rank) + 1, last)]
        y = select(y == high, y, y * (like(share, 1) - share) + high * share)
    out[at] = y if skips_nan or numbers[row] == length else rows[row, length - 1]


@scalar
def _edge(i: int, edges: Any, low: Any, high: Any) -> None:
    bins, margin = edges.shape[1] - 1, like(low[0], 0.5 * (low[0] == high[0]))
    first, last = low[0] - margin, high[0] + margin
    step = (last - first) / like(first, bins)
    edges[0, i] = first + step * like(step, i) if 2 * i < bins else last - step * like(step, bins - i)


@scalar
def _bin(i: int, bins: Any, x: Any, edges: Any) -> None:
    """Counted from 1. It is 0 below the edges and for NaN, and one more than the last above them."""
    last = edges.shape[1] - 1
    bins[i] = last if x[i] == edges[0, last] else count_below(edges, 0, x[i], 1)


@scalar
def _count_bins(_: int, length: Any, bins: Any, least: int) -> None:
    top = least - 1
    for i in range(len(bins)):
        top = max(top, bins[i])
    length[0] = top + 1


@scalar
def _tally(_: int, out: Any, length: Any, bins: Any, weights: Any) -> None:
    for i in range(length[0]):
        out[i] = 0
    for i in range(len(bins)):
        out[np.uint64(bins[i])] += 1 if weights is None else weights[i]


@scalar
def _density(weight: Any, total: Any, left: Any, right: Any) -> Any:
    return weight / total / (right - left)


@scalar
def _note_group(i: int, inverse: Any, groups: Any, order: Any) -> None:
    """`groups` counts from 1."""
    inverse[i if order is None else order[0, i]] = groups[i] - 1


def _with_values(device: Device, x: Tensor, dim: int, rows: Tensor, indices: Tensor) -> list[Tensor]:
    return [from_matrix(device, each, x, dim) for each in (taken(device, rows, indices), indices)]


def topk(device: Device, x: Tensor, k: int, dim: int, largest: bool) -> list[Tensor]:
    """The result is always sorted, which is a right answer for an unsorted call too."""
    rows = as_matrix(device, x, dim)
    shape = rows.shape[0], k if x.ndim else 1
    indices = device.produce(shape, I64, device.top_indices_into, rows, order_key if largest else reversed_key)
    return _with_values(device, x, dim, rows, indices)


def sort(device: Device, x: Tensor, dim: int, descending: bool) -> list[Tensor]:
    """The result is always stable."""
    rows = as_matrix(device, x, dim)
    return _with_values(device, x, dim, rows, device.argsort(keys(device, rows, descending)))


def argsort(device: Device, x: Tensor, dim: int, descending: bool) -> Tensor:
    return from_matrix(device, device.argsort(keys(device, as_matrix(device, x, dim), descending)), x, dim)


def _ranked(device: Device, rows: Tensor, ranks: Tensor) -> list[Tensor]:
    shape = rows.shape[0], 1
    indices = device.produce(shape, I64, device.ranked_into, keys(device, rows), device.reshape(ranks, shape))
    return [taken(device, rows, indices), indices]


def kthvalue(device: Device, x: Tensor, k: int, dim: int) -> list[Tensor]:
    rows = as_matrix(device, x, dim)
    return _ranked(device, rows, device.full(rows.shape[:1], k - 1, I64))


def median(device: Device, x: Tensor, dim: int | None) -> list[Tensor]:
    rows = as_matrix(device, x, dim)
    return _ranked(device, rows, device.map(_middle_or_nan, count_numbers(device, rows, (1,)), rows.shape[1]))


def nanmedian(device: Device, x: Tensor, dim: int | None) -> list[Tensor]:
    rows = as_matrix(device, x, dim)
    return _ranked(device, rows, device.map(_middle, count_numbers(device, rows, (1,))))


def _quantiles(device: Device, rows: Tensor, q: Tensor | float, interpolation: str, skips_nan: bool) -> Tensor:
    dtype = rows.dtype.compute
    levels = device.cast(q, dtype) if isinstance(q, Tensor) else device.constant(q, dtype)
    in_order = taken(device, rows, device.argsort(keys(device, rows)))
    numbers = device.reshape(count_numbers(device, rows, (1,)), rows.shape[:1])
    out, mode = device.empty((levels.size, rows.shape[0]), dtype), _INTERPOLATIONS.index(interpolation)
    device.each(_quantile, out.shape, [out], in_order, numbers, device.reshape(levels, out.shape[:1]), mode, skips_nan)
    return out


def quantile(device: Device, x: Tensor, q: Tensor | float, dim: int | None, interpolation: str) -> Tensor:
    return _quantiles(device, as_matrix(device, x, dim), q, interpolation, skips_nan=False)


def nanquantile(device: Device, x: Tensor, q: Tensor | float, dim: int | None, interpolation: str) -> Tensor:
    return _quantiles(device, as_matrix(device, x, dim), q, interpolation, skips_nan=True)


def searchsorted(
    device: Device, x: Tensor, values: Tensor, right: bool, side: bool | None, sorter: Tensor | None
) -> Tensor:
    rows = as_matrix(device, x, -1)
    if sorter is not None:
        rows = taken(device, rows, as_matrix(device, sorter, -1))
    return search(device, rows, as_matrix(device, values, -1 if x.ndim > 1 else None), right or bool(side))


def bucketize(device: Device, x: Tensor, boundaries: Tensor, right: bool) -> Tensor:
    return searchsorted(device, boundaries, x, right, None, None)


def _totals(device: Device, bins: Tensor, weights: Tensor, length: int) -> Tensor:
    out = device.full((1, length, 1), 0, weights.dtype)
    if bins.size:
        index, terms = (device.reshape(device.contiguous(each), (1, bins.size, 1)) for each in (bins, weights))
        device.scatter_add_into(out, index, terms, True)
    return device.reshape(out, (length,))


def bincount(device: Device, call: Call, x: Tensor, weights: Tensor | None, minlength: int) -> Tensor:
    bins = device.cast(x, I64)
    if device.is_host:  # A plan can then do without the number of bins, unless they are unusually many.
        count, dtype = device.empty((1,), I64), dtype_of(call.outputs[0].dtype)
        device.each(_count_bins, 1, [count], bins, minlength)
        out = device.counted_result(count.select(0, 0), max(minlength, _USUAL_BINS), (), dtype)
        device.each(_tally, 1, [out], count, bins, weights and device.cast(weights, dtype))
        return out
    length = device.download(amax(device, bins, (0,))).item() + 1 if x.size else 0
    return _totals(device, bins, device.full(x.shape, 1, I64) if weights is None else weights, max(length, minlength))


def histogram(
    device: Device, x: Tensor, bins: int, range: Tensor | None, weight: Tensor | None, density: bool
) -> list[Tensor]:
    x = device.reshape(x, (x.size,))
    if range is not None:
        ends = [range.select(0, 0), range.select(0, 1)]
    else:
        ends = (
            [amin(device, x, (0,)), amax(device, x, (0,))] if x.size else [device.constant(n, x.dtype) for n in (0, 1)]
        )
    edges, places = device.empty((1, bins + 1), x.dtype), device.empty(x.shape, I64)
    device.each(_edge, bins + 1, [edges], *(device.reshape(end, (1,)) for end in ends))
    device.each(_bin, x.size, [places], x, edges, work=bins.bit_length())
    hist = _totals(device, places, device.full(x.shape, 1, I64) if weight is None else weight, bins + 2)
    hist = device.cast(hist.narrow(0, 1, bins), x.dtype)
    if density:
        hist = device.map(_density, hist, sum(device, hist, (0,)), edges.sliced(1, 0, -1), edges.sliced(1, 1))
    return [hist, edges]


def _group_starts(device: Device, columns: Tensor) -> Tensor:
    """Whether each column is the first, or differs from the one before."""
    height, length = columns.shape
    starts, pair = device.full((1, length), 1, BOOL), [columns.sliced(1, 1), columns.sliced(1, 0, -1)]
    if length > 1 and height == 1:
        device.map_into(starts.sliced(1, 1), unequal, pair)
    elif length > 1:
        device.assign(starts.sliced(1, 1), any(device, device.map(unequal, *pair, dtype=BOOL), (0,)).select(0, 0))
    return starts.select(0, 0)


def _distinct(
    device: Device, x: Tensor, return_inverse: bool, return_counts: bool, dim: int | None, sorts: bool
) -> list[Tensor | None]:
    columns = as_matrix(device, x, dim)
    order = column_order(device, columns) if sorts else None
    if order:
        columns = taken(device, columns, order.broadcast_to(columns.shape))
    starts, inverse = _group_starts(device, columns), None
    if dim is None:
        values = compaction.chosen_elements(device, columns, starts)
    else:
        firsts = compaction.true_positions(device, starts).unsqueeze(0)
        values = from_matrix(
            device, taken(device, columns, firsts.broadcast_to((columns.shape[0], firsts.size))), x, dim
        )
    if return_inverse:
        inverse = device.empty(starts.shape, I64)
        device.each(_note_group, starts.size, [inverse], scans.scan(device, add, starts, 0), order)
    return [values, inverse, compaction.gaps(device, starts) if return_counts else None]


def unique(
    device: Device, x: Tensor, return_inverse: bool, return_counts: bool, dim: int | None
) -> list[Tensor | None]:
    """The result is always sorted."""
    return _distinct(device, x, return_inverse, return_counts, dim, sorts=True)


def unique_consecutive(
    device: Device, x: Tensor, return_inverse: bool, return_counts: bool, dim: int | None
) -> list[Tensor | None]:
    return _distinct(device, x, return_inverse, return_counts, dim, sorts=False)
