"""Add windows onto the positions that they cover, with one plane in each lane, as in `interleaved_planes.py`."""

from collections.abc import Sequence
from functools import cache, lru_cache
from math import prod
from typing import Any

import numpy as np
from numba import types

from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.descriptors import TABLE
from opgold.fast.cpu.interleaved_planes import (
    FEWEST_ELEMENTS,
    MOST_BAND_BYTES,
    SECOND_CACHE_BYTES,
    canvas_tables,
    fill,
    layer_bytes_of,
)
from opgold.fast.cpu.machine import call
from opgold.fast.cpu.mapping import scratch
from opgold.fast.cpu.routines import entry, lanes_of, moved, pointer, read, routine, stepping, write
from opgold.fast.cpu.squares import into_lanes, out_of_lanes
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.cpu.vectors import LONG, VECTOR_BYTES
from opgold.fast.cpu.window_folds import CHUNK
from opgold.spec.dtypes import F32, F64, Array, DType
from opgold.spec.windows import Slide, counts


def _add_terms(builder: Any, dtype: DType, canvas: Any, origins: Any, terms: Any, count: Any) -> None:
    """A routine: canvas[origins[i]] += terms[i], in vectors."""
    canvas, terms = pointer(builder, canvas, dtype), pointer(builder, terms, dtype)
    with stepping(builder, LONG(0), count, 1) as i:
        place = moved(builder, canvas, entry(builder, origins, i))
        term = read(builder, dtype, moved(builder, terms, builder.mul(i, LONG(lanes_of(dtype)))))
        write(builder, dtype, builder.fadd(read(builder, dtype, place), term), place)


def _drive(
    start: int, stop: int, sizes: Any, slide: Any, layers: Any, addresses: Any, places: Any, origins: Any, taps: Any
) -> None:
    """An item is a band of the result, for one vector of planes. Its canvas starts with the windows that reach in."""
    (planes, size, bands, height, earlier), (length, count, stride, padding) = sizes, slide
    (layer, layer_windows, layer_bytes, canvas_bytes), (load, add_terms, store, out, columns) = layers, addresses
    lanes, windows = VECTOR_BYTES // size, count * layer_windows
    memory, terms = scratch(CHUNK * VECTOR_BYTES + canvas_bytes)
    canvas = terms + CHUNK * VECTOR_BYTES
    for item in range(start, stop):
        group, band = divmod(item, bands)
        plane, lines, base = group * lanes, min(lanes, planes - group * lanes), band * height - earlier
        end = min((band + 1) * height, count) * layer_windows
        fill(canvas, canvas_bytes, 0)
        for tap in range(len(taps)):
            for window in range(max(base, 0) * layer_windows, end, CHUNK):
                n, source = min(CHUNK, end - window), columns + ((plane * len(taps) + tap) * windows + window) * size
                call(load, (terms, lanes, source, len(taps) * windows, lines, n, 2 * lanes))
                corners = np.int64(origins.ctypes.data) + 8 * (window - base * layer_windows)
                call(add_terms, (canvas + taps[tap] * size, corners, terms, n))
        low, high = max(band * height * stride - padding, 0), min((band + 1) * height * stride - padding, length)
        sums, target = (
            canvas + (low + padding - base * stride) * layer_bytes,
            out + (plane * length + low) * layer * size,
        )
        call(store, (sums, places.ctypes.data, target, length * layer, lines, (high - low) * layer))
    memory[0] = 0  # numba frees an array after its last use.


@cache
def _kernel() -> Any:
    return kernel(_drive, *[types.UniTuple(types.int64, n) for n in (5, 4, 4, 5)], *[TABLE] * 3)


def _earlier(slide: Slide) -> int:
    """How many windows reach past the start of a later one."""
    return (slide.span - 1) // slide.stride


@lru_cache(16)
def _layout(slides: tuple[Slide, ...], lanes: int) -> tuple[int, int, int, tuple[Array, ...]]:
    """The number of bands, the layers of windows that start in each, the layers of the canvas, and its tables."""
    outer, starts = slides[0], -(-(slides[0].padding + slides[0].length) // slides[0].stride)
    fitting = SECOND_CACHE_BYTES // (layer_bytes_of(slides) * outer.stride) - 2 * _earlier(outer)
    bands = -(-starts // max(fitting, 2 * _earlier(outer), 1))
    height = -(-starts // bands)
    layers = (height + 2 * _earlier(outer)) * outer.stride
    return -(-starts // height), height, layers, canvas_tables(slides, lanes, layers, height + _earlier(outer))


def suits(columns: Tensor, slides: Sequence[Slide]) -> bool:
    if (
        columns.dtype not in (F32, F64)
        or columns.size < FEWEST_ELEMENTS
        or 2 * columns.shape[0] < lanes_of(columns.dtype)
    ):
        return False
    return (4 * _earlier(slides[0]) + 1) * slides[0].stride * layer_bytes_of(slides) <= MOST_BAND_BYTES


def run(out: Tensor, columns: Tensor, slides: Sequence[Slide]) -> None:
    """From [planes, taps, windows] to [planes, *lengths]. Both are contiguous, and have one dtype."""
    dtype, outer, planes, layer_bytes = out.dtype, slides[0], out.shape[0], layer_bytes_of(slides)
    bands, height, canvas_layers, tables = _layout(tuple(slides), lanes_of(dtype))
    sizes, slide = (
        (planes, out.itemsize, bands, height, _earlier(outer)),
        (outer.length, outer.count, outer.stride, outer.padding),
    )
    layers = prod(out.shape[2:]), prod(counts(slides[1:])), layer_bytes, canvas_layers * layer_bytes
    routines = routine(into_lanes, dtype, False), routine(_add_terms, dtype), routine(out_of_lanes, dtype, dtype, True)
    items, addresses = -(-planes // lanes_of(dtype)) * bands, (*routines, out.address, columns.address)
    in_parallel(_kernel(), items, columns.size + out.size, sizes, slide, layers, addresses, *tables)
