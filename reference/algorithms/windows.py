"""The window core: tables say which position each tap of each window reads, and a function reduces the taps."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np

from opgold.reference.arithmetic.arrays import expanded, select
from opgold.reference.arithmetic.ball import B, Ball, concatenate
from opgold.reference.arithmetic.grouping import IntoBins
from opgold.spec.dtypes import Array, Shape
from opgold.spec.windows import Slide

# In a table: a tap that reads no element.
OUTSIDE = -1
# About how many taps are held at once.
TAPS_AT_ONCE = 1 << 20


def bounded(positions: Array, length: int, mode: str = "constant") -> Array:
    """The element that stands at each position of an axis that is padded without end."""
    if mode == "constant":
        return np.where((positions >= 0) & (positions < length), positions, OUTSIDE)
    if mode == "replicate":
        return positions.clip(0, length - 1)
    if mode == "circular":
        return positions % length
    repeats_edge = mode == "symmetric"
    period = max(2 * (length - 1 + repeats_edge), 1)
    return np.minimum(positions % period, period - repeats_edge - positions % period)


def positions_of(slide: Slide) -> Array:
    """[windows, taps], counted from the first element."""
    return np.arange(slide.count)[:, None] * slide.stride - slide.padding + np.arange(slide.size) * slide.dilation


def tables_of(slides: Sequence[Slide], mode: str = "constant") -> list[Array]:
    return [bounded(positions_of(slide), slide.length, mode) for slide in slides]


def inverse_table(slide: Slide) -> Array:
    """For each element and tap, the window that reads the element with that tap."""
    start = np.arange(slide.length)[:, None] + slide.padding - np.arange(slide.size) * slide.dilation
    return np.where(start % slide.stride == 0, bounded(start // slide.stride, slide.count), OUTSIDE)


def joined(tables: Sequence[Array], lengths: Shape) -> Array:
    """One table for all the axes, with its windows, taps and positions in row-major order."""
    flat, *others = tables
    for table, length in zip(others, lengths[1:], strict=True):
        earlier, own = flat[:, None, :, None], table[:, None, :]
        pairs = select((earlier == OUTSIDE) | (own == OUTSIDE), OUTSIDE, earlier * length + own)
        flat = pairs.reshape(len(flat) * len(table), flat.shape[1] * table.shape[1])
    return flat


def with_fill(x: B, rank: int, fill: Any = 0) -> B:
    """Flatten the last axes, and put the fill after them, where the index OUTSIDE finds it. None adds no fill."""
    leading = x.shape[:-rank]
    flat = x.reshape((*leading, prod(x.shape[-rank:])))
    if fill is None:
        return flat
    return concatenate([flat, x.constant(fill).move(lambda a: expanded(a, (*leading, 1)))], -1)


def over_windows(reduce: Callable[[B, Array], Ball], x: B, tables: Sequence[Array], fill: Any = 0) -> Ball:
    """`reduce` gets taps as [..., windows, taps], with their table, and returns [..., windows].

    The windows then get an axis for each table.
    """
    first, *others = tables
    rank, lengths = len(tables), x.shape[-len(tables) :]
    source = with_fill(x, rank, fill)
    rows = max(TAPS_AT_ONCE // max(prod(x.shape[:-rank]) * first.shape[1] * prod(t.size for t in others), 1), 1)

    def part(start: int) -> Ball:
        table = joined([first[start : start + rows], *others], lengths)
        return reduce(source.move(lambda a: a.take(table, -1)), table)

    y = concatenate([part(start) for start in range(0, max(len(first), 1), rows)], -1)
    return y.reshape((*y.shape[:-1], *map(len, tables)))


def added_back(terms: B, table: Array, shape: Shape, leading: int) -> B:
    """Add each term to the flat position that the table gives it, within its own plane of an array of this shape.

    The terms share their `leading` axes with that array. The sum may be kept in the data's type, as atomic ones are.
    """
    planes = np.arange(prod(shape[:leading])).reshape(*shape[:leading], *[1] * (terms.ndim - leading))
    inside = expanded(table != OUTSIDE, terms.shape)
    bins = expanded(planes * prod(shape[leading:]) + table, terms.shape)[inside]
    return terms[inside].total(IntoBins(bins, shape), in_data_type=True)
