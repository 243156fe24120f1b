from collections.abc import Sequence
from functools import reduce
from typing import Any, cast

import numpy as np

from opgold.reference.algorithms.extremes import first_extreme, largest
from opgold.reference.algorithms.resampling import whole_numbers
from opgold.reference.algorithms.windows import OUTSIDE, over_windows, positions_of, tables_of
from opgold.reference.arithmetic.ball import Ball
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.real import Real
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, Shape
from opgold.spec.windows import kernel_slides


def adaptive_tables(x: Ball, output_size: Shape) -> list[Array]:
    tables = []
    for length, count in zip(x.shape[-len(output_size) :], output_size, strict=True):
        window = np.arange(count)[:, None]
        start, stop = window * length // count, -(-(window + 1) * length // count)
        positions = start + np.arange((stop - start).max(initial=1))
        tables.append(np.where(positions < stop, positions, OUTSIDE))
    return tables


def _average(x: Real, tables: Sequence[Array], counted: Sequence[Array], divisor: int | None = None) -> Ball:
    """`counted` marks the taps of each axis that the divisor includes."""
    total = over_windows(lambda taps, _: taps.sum(taps.ndim - 1), x, tables)
    return total / whole_numbers(x.model, divisor or reduce(np.multiply.outer, [taps.sum(1) for taps in counted]))


def _inside_only(tables: Sequence[Array]) -> list[Array]:
    """A tap in the padding reads the window's nearest element again, which changes no maximum."""
    rising = [np.maximum.accumulate(table, 1) for table in tables]
    firsts = [np.take_along_axis(table, (table != OUTSIDE).argmax(1, keepdims=True), 1) for table in rising]
    return list(map(np.maximum, rising, firsts))


def _maximum(x: Ball, tables: Sequence[Array]) -> Ball:
    return over_windows(lambda taps, _: largest(taps, taps.ndim - 1), x, _inside_only(tables), fill=None)


def _position_of_maximum(taps: Any, table: Array) -> Integer:
    value, tap = first_extreme(taps, largest=True)
    if isinstance(taps, Real):
        tap = np.where(np.isnan(value.near), table.shape[1] - 1 - np.isnan(taps.near)[..., ::-1].argmax(-1), tap)
    return Integer(taps.model, table[np.arange(len(table)), tap])


def positions_of_maxima(x: Ball, tables: Sequence[Array]) -> Integer:
    return cast(Integer, over_windows(_position_of_maximum, x, _inside_only(tables), fill=None))


def avg_pool(call: Call, x: Real, count_include_pad: bool) -> Ball:
    slides = kernel_slides(call)
    tables = tables_of(slides)
    in_padded_axis = [positions_of(slide) < slide.length + slide.padding for slide in slides]
    counted = in_padded_axis if count_include_pad else [table != OUTSIDE for table in tables]
    return _average(x, tables, counted, call.args.get("divisor_override"))


def max_pool(call: Call, x: Ball) -> Ball:
    return _maximum(x, tables_of(kernel_slides(call)))


def max_pool_with_indices(call: Call, x: Ball) -> tuple[Ball, Ball]:
    tables = tables_of(kernel_slides(call))
    return _maximum(x, tables), positions_of_maxima(x, tables)


def adaptive_avg_pool(x: Real, output_size: Shape) -> Ball:
    tables = adaptive_tables(x, output_size)
    return _average(x, tables, [table != OUTSIDE for table in tables])


def adaptive_max_pool(x: Ball, output_size: Shape) -> Ball:
    return _maximum(x, adaptive_tables(x, output_size))


avg_pool1d = avg_pool2d = avg_pool3d = avg_pool
max_pool1d = max_pool2d = max_pool3d = max_pool
max_pool1d_with_indices = max_pool2d_with_indices = max_pool3d_with_indices = max_pool_with_indices
adaptive_avg_pool1d = adaptive_avg_pool2d = adaptive_avg_pool3d = adaptive_avg_pool
adaptive_max_pool1d = adaptive_max_pool2d = adaptive_max_pool3d = adaptive_max_pool
