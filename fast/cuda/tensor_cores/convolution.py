"""A convolution as a matrix product whose right operand is gathered from the image, and never written out."""

from functools import cache
from typing import Any

from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.cuda.access import VECTOR_BYTES, below, chosen, clamped, stepped
from opgold.fast.cuda.machine import each, helper
from opgold.fast.cuda.runtime import Runtime
from opgold.fast.cuda.strided_offsets import locate, locate_small, walk_of
from opgold.fast.cuda.tensor_cores import products
from opgold.fast.cuda.tensor_cores.machine import copy_async
from opgold.fast.cuda.tensor_cores.products import DEPTH, Source
from opgold.fast.cuda.tensor_cores.staging import CHUNK, ROW_BYTES, Tile, own_chunk, own_rows, swizzled


@cache
def _window_source(tile: Tile, threads: int) -> Source:
    """A line is a window. Its layout is two walks, which give the offsets of the windows and of the chunks in one."""
    turns = own_rows(tile, threads)

    @helper
    def open_windows(address: int, walks: Any, line: int, lines: int) -> Any:
        own = each(stepped, own_chunk()[0], turns, 1)
        starts = locate(each(stepped, line, each(clamped, own, lines), 1), walks[0])[0]
        return each(stepped, address, starts, 1), walks[1], lines

    @helper
    def copy(target: int, opened: Any, step: int, depth: int) -> None:
        (starts, chunks, lines), (row, chunk) = opened, own_chunk()
        offset = locate_small(((step >> 3) + chunk,), chunks)[0][0]
        sizes = each(chosen, each(below, turns, lines - row if step + chunk * CHUNK < depth else 0), VECTOR_BYTES, 0)
        targets = each(stepped, target + swizzled(row, chunk, 0), turns, ROW_BYTES)
        copy_async(targets, each(stepped, starts, offset, 1), sizes)

    return Source(tile, open_windows, copy)


def run_convolution(device: Device, runtime: Runtime, out: Tensor, filters: Tensor, taps: Tensor, rank: int) -> None:
    """As `Device.filter_into`. The channels of each group are whole chunks, side by side."""
    (groups, rows, depth), (batch, _, windows) = filters.shape, out.shape
    out, channels = device.reshape(out, (batch, groups, rows, windows)), taps.shape[1] // groups
    by_tap = device.reshape(filters, (groups, rows, channels, depth // channels)).swapaxes(2, 3)
    plan = products.plan_for(runtime, out)
    rows_in_tile, columns, threads = plan.tiling.rows, plan.tiling.columns, plan.tiling.threads
    filters, left, pitch = products.as_operand(device, device.reshape(by_tap, filters.shape), rows_in_tile, threads)
    origin = taps._replace(address=0)
    starts = origin.restrided(taps.shape[-rank:], taps.strides[-rank:])
    chunks = origin.restrided((*taps.shape[2:-rank], channels // CHUNK), (*taps.strides[2:-rank], CHUNK))
    images = taps.restrided((batch, groups, 1, 1), (taps.strides[0], channels, 0, 0))
    tensors = [out, filters.broadcast_to((batch, *filters.shape)), images]
    sources = left, _window_source(Tile(columns, DEPTH), threads)
    products.launch(runtime, plan, tensors, sources, (pitch, (walk_of([starts]), walk_of([chunks]))))
