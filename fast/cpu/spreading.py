"""Transposed convolutions, with one channel of the result in each lane of a vector.

The microkernel gives a few taps of a run of windows, which go straight onto the canvas of `interleaved_overlaps.py`.
"""

from collections.abc import Sequence
from functools import cache, lru_cache
from math import prod
from typing import Any

import numpy as np
from numba import types

from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.counted_loops import stepping
from opgold.fast.cpu.descriptors import TABLE, offsets
from opgold.fast.cpu.interleaved_overlaps import BANDS, Bands, add_terms, bands_of, fits, store_band, windows_in
from opgold.fast.cpu.interleaved_planes import MOST_BAND_BYTES, fill
from opgold.fast.cpu.machine import at, call
from opgold.fast.cpu.mapping import scratch
from opgold.fast.cpu.microkernel import Factors, multiply_rows
from opgold.fast.cpu.panels import BLOCK
from opgold.fast.cpu.routines import is_converted, lanes_of, moved, pointer, read, routine, write
from opgold.fast.cpu.squares import into_lanes, out_of_lanes
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.cpu.vectors import LONG, PANEL_BYTES, ROWS, VECTOR_BYTES, VECTORS
from opgold.spec.dtypes import Array, DType
from opgold.spec.windows import Slide

FEWEST_PRODUCTS = 1 << 19


def _repeat(builder: Any, dtype: DType, canvas: Any, count: Any, source: Any, lines: Any) -> None:
    """A routine: fill `count` elements with a vector, which has `lines` lanes from the source and then zeros."""
    canvas, vector = pointer(builder, canvas, dtype), read(builder, dtype, pointer(builder, source, dtype), lines)
    with stepping(builder, LONG(0), count, lanes_of(dtype)) as i:
        write(builder, dtype, vector, moved(builder, canvas, i))


def _drive(start: int, stop: int, words: Any, sizes: Any, routines: Any, addresses: Any, *tables: Any) -> None:
    """An item is a band of one image, for one vector of a group's channels. `together` taps share a panel."""
    bands, (images, groups, channels, together, size, out_size, marks) = Bands(*words), sizes
    (load, repeat, add, store, multiply, multiply_tiny), (out, x, weight, bias, tiny) = routines, addresses
    places, origins, taps, slots, depths, counting = tables
    for i in range(marks):
        multiply = multiply_tiny if at(tiny, np.uint8(0))[i] else multiply
    lanes, depth, windows = VECTOR_BYTES // size, len(depths), bands.count * bands.layer_windows
    pitch, packed = together * lanes, -1
    panels_bytes = -(-len(taps) // together) * depth * pitch * size
    memory, terms = scratch(BLOCK * PANEL_BYTES + panels_bytes + bands.canvas_bytes)
    panels, canvas = terms + BLOCK * PANEL_BYTES, terms + BLOCK * PANEL_BYTES + panels_bytes
    fill(panels, panels_bytes if len(taps) % together else 0, 0)
    for item in range(start, stop):
        rest, band = divmod(item, bands.bands)
        block, image = divmod(rest, images)
        group, first = divmod(block, -(-channels // lanes))
        channel, lines = group * channels + first * lanes, min(lanes, channels - first * lanes)
        for d in range(depth if block != packed else 0):
            source = weight + ((group * depth + d) * channels + first * lanes) * len(taps) * size
            ahead = channels * len(taps)
            call(load, (panels + d * pitch * size, slots.ctypes.data, source, len(taps), lines, len(taps), ahead))
        packed, (low, high, skipped) = block, windows_in(bands, band)
        call(repeat, (canvas, bands.canvas_bytes // size, bias + channel * size, lines if bias else 0))
        for window in range(low, high, BLOCK):
            n, corners = min(BLOCK, high - window), np.int64(origins.ctypes.data) + 8 * (window - skipped)
            left = (x + ((image * groups + group) * depth * windows + window) * size, np.int64(counting.ctypes.data), n)
            for tap in range(0, len(taps), together):
                right = (np.int64(depths.ctypes.data), depth, panels + slots[tap] * size, pitch, 0)
                call(multiply, (terms, pitch, 0, 0, 0) + left + right)  # noqa: RUF005
                for j in range(min(together, len(taps) - tap)):
                    call(add, (canvas + taps[tap + j] * size, corners, terms + j * VECTOR_BYTES, pitch, n))
        plane = out + (image * groups * channels + channel) * bands.length * bands.layer * out_size
        store_band(store, canvas, places, plane, out_size, lines, bands, band)
    memory[0] = 0  # numba frees an array after its last use.


@cache
def _kernel() -> Any:
    return kernel(_drive, BANDS, *[types.UniTuple(types.int64, n) for n in (7, 6, 5)], types.StarArgTuple([TABLE] * 6))


@lru_cache(16)
def _slots(taps: int, depth: int, lanes: int) -> tuple[int, Array]:
    """How many taps share a panel, and where each one's first vector lies."""
    panels = -(-taps // VECTORS)
    together = -(-taps // panels)
    return together, offsets((panels, together), (depth * together * lanes, lanes))


def suits(x: Tensor, weight: Tensor, slides: Sequence[Slide]) -> bool:
    if not is_converted(x.dtype) or x.size * prod(weight.shape[1:]) < FEWEST_PRODUCTS:
        return False
    panels_bytes = weight.size // weight.shape[1] * VECTOR_BYTES
    return 2 * weight.shape[1] >= lanes_of(x.dtype) and panels_bytes <= MOST_BAND_BYTES and fits(slides)


def run(
    out: Tensor, x: Tensor, weight: Tensor, bias: Tensor | None, slides: Sequence[Slide], tiny: Tensor | None = None
) -> None:
    """x is [images, groups, depth, ...], and `weight` [groups, depth, channels, ...]. All are contiguous.

    They are in the compute type of `out`, or with `tiny` are pairs, as for `panels.multiply`.
    """
    compute, (images, groups, depth), channels, lanes = x.dtype, x.shape[:3], weight.shape[2], lanes_of(x.dtype)
    (bands, tables), (together, slots) = bands_of(tuple(slides), lanes), _slots(prod(weight.shape[3:]), depth, lanes)
    kinds: tuple[Factors, ...] = ("pairs", "tiny pairs") if tiny else ("plain", "plain")
    routines = (
        routine(into_lanes, compute, True),
        routine(_repeat, compute),
        routine(add_terms, compute),
        routine(out_of_lanes, out.dtype, compute, True),
        *(routine(multiply_rows, compute, kind) for kind in kinds),
    )
    sizes = images, groups, channels, together, x.itemsize, out.itemsize, tiny.size if tiny else 0
    addresses = tuple(y.address if y else 0 for y in (out, x, weight, bias, tiny))
    tables += slots, offsets((depth,), (prod(x.shape[3:]),)), offsets((BLOCK + ROWS,), (1,))
    items, work = (
        groups * -(-channels // lanes) * images * bands.bands,
        out.size + x.size * prod(weight.shape[2:]) // 16,
    )
    in_parallel(_kernel(), items, work, bands, sizes, routines, addresses, *tables)
