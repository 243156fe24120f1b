"""Add windows onto the positions that they cover, with one plane in each lane, as in `interleaved_planes.py`."""

from collections.abc import Sequence
from functools import cache, lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numba import types

from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.counted_loops import stepping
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
from opgold.fast.cpu.routines import entry, lanes_of, moved, pointer, read, routine, write
from opgold.fast.cpu.squares import into_lanes, out_of_lanes
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.cpu.vectors import LONG, VECTOR_BYTES
from opgold.fast.cpu.window_folds import CHUNK
from opgold.fast.scalar.primitives import scalar
from opgold.spec.dtypes import F32, F64, Array, DType
from opgold.spec.windows import Slide, counts


class Bands(NamedTuple):
    """The cuts along the result's first axis. A band's canvas starts with the earlier windows that reach into it."""

    bands: int
    height: int  # The layers of windows that start in a band,
    earlier: int  # and those before them.
    length: int  # These four are the first axis's.
    count: int  # type: ignore[assignment]
    stride: int
    padding: int
    layer: int  # Its elements.
    layer_windows: int
    layer_bytes: int
    canvas_bytes: int


BANDS = types.UniTuple(types.int64, len(Bands._fields))


def add_terms(builder: Any, dtype: DType, canvas: Any, origins: Any, terms: Any, pitch: Any, count: Any) -> None:
    """A routine: canvas[origins[i]] += terms[i · pitch], in vectors."""
    canvas, terms = pointer(builder, canvas, dtype), pointer(builder, terms, dtype)
    with stepping(builder, LONG(0), count, 1) as i:
        place = moved(builder, canvas, entry(builder, origins, i))
        term = read(builder, dtype, moved(builder, terms, builder.mul(i, pitch)))
        write(builder, dtype, builder.fadd(read(builder, dtype, place), term), place)


@scalar
def windows_in(bands: Bands, band: int) -> tuple[int, int, int]:
    """Where a band's windows start and stop, and which would lie at the start of its canvas."""
    base = (band * bands.height - bands.earlier) * bands.layer_windows
    return max(base, 0), min((band + 1) * bands.height, bands.count) * bands.layer_windows, base


@scalar
def store_band(
    store: int, canvas: int, places: Any, plane: int, size: int, lines: int, bands: Bands, band: int
) -> None:
    top = band * bands.height * bands.stride - bands.padding
    low, high = max(top, 0), min(top + bands.height * bands.stride, bands.length)
    sums, layer = canvas + (low - top + bands.earlier * bands.stride) * bands.layer_bytes, bands.layer
    call(
        store, (sums, places.ctypes.data, plane + low * layer * size, bands.length * layer, lines, (high - low) * layer)
    )


def _drive(start: int, stop: int, words: Any, operands: Any, places: Any, origins: Any, taps: Any) -> None:
    """An item is a band of the result, for one vector of planes."""
    bands, (load, add, store, out, columns, planes, size) = Bands(*words), operands
    lanes, windows = VECTOR_BYTES // size, bands.count * bands.layer_windows
    memory, terms = scratch(CHUNK * VECTOR_BYTES + bands.canvas_bytes)
    canvas = terms + CHUNK * VECTOR_BYTES
    for item in range(start, stop):
        group, band = divmod(item, bands.bands)
        plane, lines, (low, high, skipped) = group * lanes, min(lanes, planes - group * lanes), windows_in(bands, band)
        fill(canvas, bands.canvas_bytes, 0)
        for tap in range(len(taps)):
            for window in range(low, high, CHUNK):
                n, source = min(CHUNK, high - window), columns + ((plane * len(taps) + tap) * windows + window) * size
                call(load, (terms, lanes, source, len(taps) * windows, lines, n, 2 * lanes))
                corners = np.int64(origins.ctypes.data) + 8 * (window - skipped)
                call(add, (canvas + taps[tap] * size, corners, terms, lanes, n))
        store_band(store, canvas, places, out + plane * bands.length * bands.layer * size, size, lines, bands, band)
    memory[0] = 0  # numba frees an array after its last use.


@cache
def _kernel() -> Any:
    return kernel(_drive, BANDS, types.UniTuple(types.int64, 7), *[TABLE] * 3)


def _earlier(slide: Slide) -> int:
    """How many windows reach past the start of a later one."""
    return (slide.span - 1) // slide.stride


@lru_cache(16)
def bands_of(slides: tuple[Slide, ...], lanes: int) -> tuple[Bands, tuple[Array, ...]]:
    """With the tables of a canvas."""
    (outer, *inner), layer_bytes, earlier = slides, layer_bytes_of(slides), _earlier(slides[0])
    starts = -(-(outer.padding + outer.length) // outer.stride)
    tallest = max(SECOND_CACHE_BYTES // (layer_bytes * outer.stride) - 2 * earlier, 6 * earlier, 1)
    height = -(-starts // -(-starts // tallest))
    layers, axis = (height + 2 * earlier) * outer.stride, (outer.length, outer.count, outer.stride, outer.padding)
    sizes = prod(slide.length for slide in inner), prod(counts(inner)), layer_bytes, layers * layer_bytes
    tables = canvas_tables(slides, lanes, height * outer.stride, height + earlier)
    return Bands(-(-starts // height), height, earlier, *axis, *sizes), tables


def fits(slides: Sequence[Slide]) -> bool:
    return (8 * _earlier(slides[0]) + 1) * slides[0].stride * layer_bytes_of(slides) <= MOST_BAND_BYTES


def suits(columns: Tensor, slides: Sequence[Slide]) -> bool:
    is_large = columns.size >= FEWEST_ELEMENTS and 2 * columns.shape[0] >= lanes_of(columns.dtype)
    return columns.dtype in (F32, F64) and is_large and fits(slides)


def run(out: Tensor, columns: Tensor, slides: Sequence[Slide]) -> None:
    """From [planes, taps, windows] to [planes, *lengths]. Both are contiguous, and have one dtype."""
    dtype, planes, (bands, tables) = out.dtype, out.shape[0], bands_of(tuple(slides), lanes_of(out.dtype))
    routines = routine(into_lanes, dtype, False), routine(add_terms, dtype), routine(out_of_lanes, dtype, dtype, True)
    operands = *routines, out.address, columns.address, planes, out.itemsize
    in_parallel(
        _kernel(), -(-planes // lanes_of(dtype)) * bands.bands, columns.size + out.size, bands, operands, *tables
    )
