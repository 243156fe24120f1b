"""Routines that fold the windows on a canvas of `interleaved_planes.py`, where each element is a vector."""

from itertools import product
from typing import Any, Literal

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from opgold.fast.cpu.counted_loops import advancing, smaller, stepping
from opgold.fast.cpu.microkernel import multiply_add
from opgold.fast.cpu.routines import entry, lanes_of, moved, pointer, read, vector_type, write
from opgold.fast.cpu.vectors import LONG, splat
from opgold.spec.dtypes import DType

Fold = Literal["weigh", "mean", "max", "argmax"]

TOGETHER, CHUNK = 8, 128  # Windows whose totals are in registers, and the most that a routine takes.


def _take_maximum(builder: Any, best: Any, value: Any) -> Any:
    larger = builder.select(builder.fcmp_ordered(">", best, value), best, value)
    return builder.select(builder.fcmp_ordered("ord", best, best), larger, best)


def fold_windows(
    builder: Any,
    dtype: DType,
    fold: Fold,
    results: Any,
    canvas: Any,
    origins: Any,
    count: Any,
    taps: Any,
    depth: Any,
    by_tap: Any,
    by_window: Any,
) -> None:
    """A vector of results for each window. Indices follow, a chunk later.

    `by_tap` has a vector of weights for each tap and then one of biases, or the taps' distances from the first in a
    plane. `by_window` has what `Device.pool_into` takes.
    """
    vector, lanes, together = vector_type(dtype), lanes_of(dtype), TOGETHER // (2 if fold == "argmax" else 1)
    results, canvas, weights = (pointer(builder, address, dtype) for address in (results, canvas, by_tap))
    index_type = ir.IntType(8 * dtype.dtype.itemsize)

    def weight_of(tap: Any) -> Any:
        return read(builder, dtype, moved(builder, weights, builder.mul(tap, LONG(lanes))))

    def index_at(table: Any, place: Any) -> Any:
        return splat(builder, builder.trunc(entry(builder, table, place), index_type), lanes)

    with stepping(builder, LONG(0), count, together) as first:
        windows = [builder.add(first, LONG(i)) for i in range(together)]
        corners = [moved(builder, canvas, entry(builder, origins, window)) for window in windows]
        listed = [smaller(builder, window, builder.sub(count, LONG(1))) for window in windows]
        start = weight_of(depth) if fold == "weigh" else vector(0.0 if fold == "mean" else -np.inf)
        totals = [cgutils.alloca_once_value(builder, start) for _ in windows]
        pairs = [builder.mul(window, LONG(2)) for window in listed] if fold == "argmax" else []
        places = [cgutils.alloca_once_value(builder, index_at(by_window, pair)) for pair in pairs]
        with stepping(builder, LONG(0), depth, 1) as d:
            tap = entry(builder, taps, d)
            for i, (corner, cell) in enumerate(zip(corners, totals, strict=True)):
                total, value = builder.load(cell), read(builder, dtype, moved(builder, corner, tap))
                if fold == "weigh":
                    total = multiply_add(builder, weight_of(d), value, total)
                elif fold == "argmax":
                    wins = builder.or_(
                        builder.fcmp_ordered(">", value, total), builder.fcmp_unordered("uno", value, value)
                    )
                    builder.store(builder.select(wins, index_at(by_tap, d), builder.load(places[i])), places[i])
                    total = builder.select(wins, value, total)
                else:
                    total = builder.fadd(total, value) if fold == "mean" else _take_maximum(builder, total, value)
                builder.store(total, cell)
        for i, (window, cell) in enumerate(zip(windows, totals, strict=True)):
            total, place = builder.load(cell), moved(builder, results, builder.mul(window, LONG(lanes)))
            if fold == "mean":
                divisor = builder.load(moved(builder, pointer(builder, by_window, dtype), listed[i]))
                total = builder.fdiv(total, splat(builder, divisor, lanes))
            elif fold == "argmax":
                index = builder.add(builder.load(places[i]), index_at(by_window, builder.add(pairs[i], LONG(1))))
                write(builder, dtype, builder.bitcast(index, vector), moved(builder, place, CHUNK * lanes))
            write(builder, dtype, total, place)


def weigh_strips(
    builder: Any,
    dtype: DType,
    size: int,
    strip: int,
    results: Any,
    canvas: Any,
    origins: Any,
    count: Any,
    taps: Any,
    depth: Any,
    weights: Any,
    _: Any,
    column: Any,
    width: Any,
) -> None:
    """The same weighted sums, for filters of this `size` that step by one along lines of `width` windows.

    Neighbours in a strip share their loads. Two strips go at once. One that overhangs its line leaves spare results,
    which the next writes over.
    """
    lanes, (results, canvas, weights) = (
        lanes_of(dtype),
        (pointer(builder, x, dtype) for x in (results, canvas, weights)),
    )
    window, along = (cgutils.alloca_once_value(builder, start) for start in (LONG(0), column))

    def vector_at(base: Any, index: Any, further: int = 0) -> Any:
        return moved(builder, base, builder.mul(index, LONG(lanes)), further * lanes)

    def next_strip() -> Any:
        first, place = builder.load(window), builder.load(along)
        end = smaller(builder, builder.add(place, LONG(strip)), width)
        builder.store(builder.add(first, builder.sub(end, place)), window)
        builder.store(builder.select(builder.icmp_signed("==", end, width), LONG(0), end), along)
        return smaller(builder, first, count)

    with advancing(builder, window, count):
        firsts, bias = [next_strip(), next_strip()], read(builder, dtype, vector_at(weights, depth))
        corners = [moved(builder, canvas, entry(builder, origins, first)) for first in firsts]
        totals = [[cgutils.alloca_once_value(builder, bias) for _ in range(strip)] for _ in firsts]
        with stepping(builder, LONG(0), depth, size) as d:
            own, tap = [read(builder, dtype, vector_at(weights, d, j)) for j in range(size)], entry(builder, taps, d)
            for place, (corner, cells) in product(range(strip + size - 1), zip(corners, totals, strict=True)):
                value = read(builder, dtype, moved(builder, corner, tap, place * lanes))
                for i in range(max(place - size + 1, 0), min(place + 1, strip)):
                    builder.store(multiply_add(builder, own[place - i], value, builder.load(cells[i])), cells[i])
        for first, cells in zip(firsts, totals, strict=True):
            for i, cell in enumerate(cells):
                write(builder, dtype, builder.load(cell), vector_at(results, first, i))
