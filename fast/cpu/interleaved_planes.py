"""Pooling and depthwise filters, with one plane in each lane of a vector.

A band of the planes is transposed onto a padded canvas that stays in the cache. Every tap of every window is then a
whole vector, however small the planes are, and whatever the stride.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from math import prod
from typing import Any

import numpy as np
from numba import types
from numba.extending import register_jitable

from opgold.fast.core.tensor import Tensor, dense_strides
from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.descriptors import TABLE, offsets
from opgold.fast.cpu.machine import at, call
from opgold.fast.cpu.mapping import scratch
from opgold.fast.cpu.routines import (
    is_converted,
    lanes_of,
    routine,
)
from opgold.fast.cpu.squares import into_lanes, out_of_lanes
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.cpu.vectors import VECTOR_BYTES, VECTORS
from opgold.fast.cpu.window_folds import CHUNK, TOGETHER, Fold, fold_windows, weigh_strips
from opgold.spec.dtypes import I64, Array, DType
from opgold.spec.windows import Slide, counts

FEWEST_ELEMENTS = 1 << 9
MOST_TAPS = 1024  # They are added one by one, in the compute type.
FIRST_CACHE_BYTES, SECOND_CACHE_BYTES, MOST_BAND_BYTES = 1 << 14, 1 << 18, 1 << 22  # What a band may take.
# Filters of up to this width get code of their own, if there are enough products to repay it.
WIDEST_STRIP_FILTER, FEWEST_STRIP_PRODUCTS = 7, 1 << 19
STRIPS = range(TOGETHER if VECTORS == 4 else 6, 3, -1)  # Two must fit the registers.


@register_jitable
def fill(address: int, size: int, word: int) -> None:
    words = at(address, word)
    for i in range(size // 8):
        words[i] = word


def _drive(
    start: int,
    stop: int,
    sizes: Any,
    slide: Any,
    layers: Any,
    routines: Any,
    tensors: Any,
    places: Any,
    origins: Any,
    taps: Any,
    distances: Any,
) -> None:
    """An item is a band of one vector of planes. A layer is what lies at one place along the first axis."""
    (channels, lanes, padding_word, width), (length, count, span, stride, padding) = sizes, slide
    (height, layer, layer_windows, layer_bytes), (load, load_weights, fold, store, store_indices) = layers, routines
    (x, size), (out, out_size), (indices, _), (weight, weight_size), (bias, bias_size), (table, table_size) = tensors
    depth, bands, canvas_bytes = len(taps), -(-count // height), ((height - 1) * stride + span) * layer_bytes
    memory, results = scratch((2 * CHUNK + depth + 1 + TOGETHER) * VECTOR_BYTES + canvas_bytes)
    weights, canvas = results + 2 * CHUNK * VECTOR_BYTES, results + (2 * CHUNK + depth + 1) * VECTOR_BYTES
    by_tap, biases = weights if weight else np.int64(distances.ctypes.data), weights + depth * VECTOR_BYTES
    fill(biases, (1 + TOGETHER) * VECTOR_BYTES + canvas_bytes, padding_word)
    # Small planes are fetched an item ahead, and large ones a few cache lines.
    ahead = lanes * length * layer if length * layer * size <= 1024 else 256 // size
    for item in range(start, stop):
        group, band = divmod(item, bands)
        image, channel = divmod(group, -(-channels // lanes))
        channel *= lanes
        plane, lines = image * channels + channel, min(lanes, channels - channel)
        if weight:
            call(load_weights, (weights, lanes, weight + channel * depth * weight_size, depth, lines, depth, 0))
        for i in range(lines * bias_size // 4):
            at(biases, np.int32(0))[i] = at(bias + channel * bias_size, np.int32(0))[i]
        tall, top = min(height, count - band * height), band * height * stride - padding
        needed = (tall - 1) * stride + span
        low, high = min(max(-top, 0), needed), min(max(length - top, 0), needed)
        if bands > 1:
            fill(canvas, low * layer_bytes, padding_word)
            fill(canvas + high * layer_bytes, (needed - high) * layer_bytes, padding_word)
        source, target = x + (plane * length + top + low) * layer * size, canvas + low * layer_bytes
        call(load, (target, places.ctypes.data, source, length * layer, lines, (high - low) * layer, ahead))
        for first in range(0, tall * layer_windows, CHUNK):
            n, window = min(CHUNK, tall * layer_windows - first), band * height * layer_windows + first
            corners, by_window = np.int64(origins.ctypes.data) + 8 * first, table + window * table_size
            call(fold, (results, canvas, corners, n, taps.ctypes.data, depth, by_tap, by_window, first % width, width))
            windows = count * layer_windows
            place = plane * windows + window
            call(store, (results, lanes, out + place * out_size, windows, lines, n))
            if indices:
                call(store_indices, (results + CHUNK * VECTOR_BYTES, lanes, indices + place * 8, windows, lines, n))
    memory[0] = 0  # numba frees an array after its last use.


@cache
def _kernel() -> Any:
    words = [types.UniTuple(types.int64, n) for n in (4, 5, 4, 5)]
    return kernel(_drive, *words, types.UniTuple(types.UniTuple(types.int64, 2), 6), *[TABLE] * 4)


def _reach(slide: Slide, windows: int) -> int:
    return (windows - 1) * slide.stride + slide.span


def _padded(slides: Sequence[Slide]) -> tuple[int, ...]:
    return tuple(max(slide.padding + slide.length, _reach(slide, slide.count)) for slide in slides)


def layer_bytes_of(slides: Sequence[Slide]) -> int:
    return prod(_padded(slides[1:])) * VECTOR_BYTES


def _tap_offsets(slides: Sequence[Slide], steps: Sequence[int]) -> Array:
    return offsets(tuple(s.size for s in slides), tuple(s.dilation * n for s, n in zip(slides, steps, strict=True)))


def canvas_tables(slides: Sequence[Slide], lanes: int, layers: int, layers_of_windows: int) -> tuple[Array, ...]:
    """Where the elements, the windows and the taps lie on a canvas. Spare windows follow the last."""
    inner, steps = slides[1:], tuple(lanes * step for step in dense_strides((1, *_padded(slides[1:]))))
    margin = sum(slide.padding * step for slide, step in zip(inner, steps[1:], strict=True))
    places = offsets((layers, *(slide.length for slide in inner)), steps) + margin
    origins = offsets(
        (layers_of_windows, *counts(inner)), tuple(s.stride * n for s, n in zip(slides, steps, strict=True))
    )
    return places, np.pad(origins, (0, TOGETHER)), _tap_offsets(slides, steps)


@lru_cache(16)
def _layout(slides: tuple[Slide, ...], lanes: int) -> tuple[tuple[int, ...], tuple[Array, ...]]:
    """The layers of windows in a band, and one layer's elements, windows and bytes. Then the driver's tables."""
    outer, layer_bytes, lengths = slides[0], layer_bytes_of(slides), tuple(slide.length for slide in slides)
    overlap = max(outer.span - outer.stride, 0) * layer_bytes  # It is loaded twice, which a taller band repays.
    wanted = max(min(FIRST_CACHE_BYTES + 16 * overlap, SECOND_CACHE_BYTES), 3 * overlap)
    room = min(wanted, MOST_BAND_BYTES) // layer_bytes
    bands = -(-outer.count // max((room - outer.span) // outer.stride + 1, 1))
    height = -(-outer.count // bands)
    tables = *canvas_tables(slides, lanes, _reach(outer, height), height), _tap_offsets(slides, dense_strides(lengths))
    return (height, prod(lengths[1:]), prod(counts(slides[1:])), layer_bytes), tables


def suits(x: Tensor, slides: Sequence[Slide]) -> bool:
    if not is_converted(x.dtype) or x.size < FEWEST_ELEMENTS or prod(slide.size for slide in slides) > MOST_TAPS:
        return False
    fits = slides[0].span * layer_bytes_of(slides) <= MOST_BAND_BYTES
    return fits and prod(_padded(slides)) < 1 << 31  # An index takes one lane.


def _folder(fold: Fold, dtype: DType, last: Slide, products: int) -> int:
    is_narrow = last.stride == last.dilation == 1 < last.size <= WIDEST_STRIP_FILTER
    if fold != "weigh" or not is_narrow or last.count < STRIPS[-1] or products < FEWEST_STRIP_PRODUCTS:
        return routine(fold_windows, dtype, fold)
    return routine(weigh_strips, dtype, last.size, min(STRIPS, key=lambda strip: -(-last.count // strip) * (strip + 1)))


def run(
    outs: Sequence[Tensor],
    fold: Fold,
    x: Tensor,
    slides: Sequence[Slide],
    table: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
) -> None:
    """All are contiguous. Filters are [channels, ...], and a bias is in the compute type."""
    compute, lanes, outer = x.dtype.compute, lanes_of(x.dtype), slides[0]
    layers, tables = _layout(tuple(slides), lanes)
    planes = prod(x.shape[: -len(slides)])
    channels = weight.shape[0] if weight else planes
    padding = np.full(8 // compute.dtype.itemsize, -np.inf if "max" in fold else 0, compute).view(np.int64).item()
    routines = (
        routine(into_lanes, x.dtype, True),
        routine(into_lanes, weight.dtype, False) if weight else 0,
        _folder(fold, compute, slides[-1], outs[0].size * len(tables[2])),
        routine(out_of_lanes, outs[0].dtype, compute, False),
        routine(out_of_lanes, I64, compute, False) if fold == "argmax" else 0,
    )
    indices = outs[1] if fold == "argmax" else None
    tensors = [(y.address, y.itemsize) if y else (0, 0) for y in (x, outs[0], indices, weight, bias)]
    tensors.append((table.address, table.itemsize * table.size // prod(counts(slides))) if table else (0, 0))
    items = planes // channels * -(-channels // lanes) * -(-outer.count // layers[0])
    slide = outer.length, outer.count, outer.span, outer.stride, outer.padding
    work = x.size + outs[0].size * len(tables[2]) // 8
    in_parallel(
        _kernel(),
        items,
        work,
        (channels, lanes, padding, slides[-1].count),
        slide,
        layers,
        routines,
        tuple(tensors),
        *tables,
    )
