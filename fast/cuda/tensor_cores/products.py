"""Matrix products: a block for each tile of the result, with the next tiles of both operands on their way."""

from functools import cache
from math import prod
from typing import Any, NamedTuple

from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.cuda.access import has_vectors
from opgold.fast.cuda.machine import barrier, block_count, block_index, divided, helper
from opgold.fast.cuda.runtime import Kernel, Runtime, kernel
from opgold.fast.cuda.strided_offsets import collapsed, in_bands, locate, walk_of
from opgold.fast.cuda.tensor_cores import epilogue
from opgold.fast.cuda.tensor_cores.machine import commit_copies, copy_waiter
from opgold.fast.cuda.tensor_cores.multiplying import Tiling, by_groups, has_groups, multiplier, settler
from opgold.fast.cuda.tensor_cores.staging import CHUNK, ITEMSIZE, ROW, Tile, in_chunks, tile_copier
from opgold.spec.dtypes import DType

DEPTH = ROW  # Of a stage.
BAND = 16  # Rows of tiles that run together, and so share their columns in the cache.


class Plan(NamedTuple):
    tiling: Tiling
    stages: int
    resident: int  # Blocks on a processor.


# From the largest tiles to the smallest. Those for `mma.sync` fit the 99 KiB of shared memory that every GPU gives.
GROUP_PLANS = [Plan(by_groups(128, 256), 4, 1), Plan(by_groups(128, 128), 3, 2)]
WARP_PLANS = [Plan(Tiling(128, 128, 64, 64), 3, 2), Plan(Tiling(64, 64, 32, 32), 4, 3)]


class Source(NamedTuple):
    """How a kernel finds an operand's tiles.

    `opened = open(address, layout, first line, lines left)`, and then `copy(target, opened, first step, depth)`.
    """

    tile: Tile
    open: Any
    copy: Any


# Bound by `specialise`.
OPEN_LEFT: Any = None
OPEN_RIGHT: Any = None
PRODUCT: Any = None
WRITE: Any = None
TILE: Any = None


def _multiply(items: int, sizes: Any, batches: Any, out: Any, a: Any, b: Any) -> None:
    m, n, k = sizes
    down, across = divided(m + TILE[0] - 1, TILE[0])[0], divided(n + TILE[1] - 1, TILE[1])[0]
    item = block_index()
    while item < items:
        batch, tile = divided(item, down * across)
        row, column = in_bands(tile, down, across, BAND)
        row, column = row * TILE[0], column * TILE[1]
        (out_start,), (a_start,), (b_start,) = locate((batch,), batches)
        patch = PRODUCT(OPEN_LEFT(a_start, a, row, m - row), OPEN_RIGHT(b_start, b, column, n - column), k)
        WRITE(patch, out_start + row * out[0] + column * out[1], out[0], m - row, n - column)
        item += block_count()


@cache
def matrix_source(tile: Tile, threads: int) -> Source:
    """Its layout is the pitch of its rows in memory."""
    copy_tile, transposed = tile_copier(tile, threads), tile.transposed

    @helper
    def open_matrix(address: int, pitch: int, line: int, lines: int) -> Any:
        return address + line * (ITEMSIZE if transposed else pitch), pitch, lines

    @helper
    def copy(target: int, opened: Any, step: int, depth: int) -> None:
        address, pitch, lines = opened
        rows, width = (depth - step, lines) if transposed else (lines, depth - step)
        copy_tile(target, address + step * (pitch if transposed else ITEMSIZE), pitch, rows, width)

    return Source(tile, open_matrix, copy)


def _pipeline(dtype: DType, plan: Plan, left: Source, right: Source) -> Any:
    """`run(a, b, depth)` gives this thread's patch. Stages of shared memory are filled and multiplied in a ring."""
    tiling, copy_left, copy_right, left_size = plan.tiling, left.copy, right.copy, left.tile.size
    # With stages to spare, a warpgroup's product runs on through the next barrier, and so keeps its stage for longer.
    running = int(tiling.in_groups and plan.stages > 3)
    ahead, stage_size, zeros = plan.stages - 1 - running, left_size + right.tile.size, tiling.zeros
    multiply, await_copies = multiplier(dtype, tiling, left.tile, right.tile), copy_waiter(ahead - 1, tiling.in_groups)
    keep_pace, settle, last = settler(tiling, running), settler(tiling), (plan.stages - 1) * stage_size

    @helper
    def fetch(stage: int, a: Any, b: Any, step: int, depth: int) -> int:
        if step < depth:
            copy_left(stage, a, step, depth)
            copy_right(stage + left_size, b, step, depth)
        commit_copies()
        return 0 if stage == last else stage + stage_size

    @helper
    def run(a: Any, b: Any, depth: int) -> Any:
        patch, step, reading, filling = zeros, 0, 0, 0
        for early in range(ahead):
            filling = fetch(filling, a, b, early * DEPTH, depth)
        while step < depth:
            await_copies()
            barrier()
            patch = multiply(patch, reading, reading + left_size)
            filling = fetch(filling, a, b, step + ahead * DEPTH, depth)
            patch = keep_pace(patch)
            step, reading = step + DEPTH, 0 if reading == last else reading + stage_size
        return settle(patch)

    return run


@cache
def _kernel(out: DType, dtype: DType, plan: Plan, left: Source, right: Source) -> tuple[Kernel, int]:
    tiling = plan.tiling
    names = {"OPEN_LEFT": left.open, "OPEN_RIGHT": right.open, "TILE": (tiling.rows, tiling.columns)}
    names |= {"PRODUCT": _pipeline(dtype, plan, left, right), "WRITE": epilogue.patch_writer(tiling, out)}
    compiled = kernel(_multiply, tiling.threads, plan.resident, **names)
    shared = max(plan.stages * (left.tile.size + right.tile.size), epilogue.staged_size(tiling, out))
    return compiled._replace(architecture_specific=tiling.in_groups), shared


def _tile_count(out: Tensor, tiling: Tiling) -> int:
    return prod(out.shape[:-2]) * -(-out.shape[-2] // tiling.rows) * -(-out.shape[-1] // tiling.columns)


def plan_for(runtime: Runtime, out: Tensor) -> Plan:
    """The largest tiles that are over half full, and that leave most processors some work."""
    *larger, smallest = [*GROUP_PLANS, WARP_PLANS[-1]] if has_groups(runtime) else WARP_PLANS
    for plan in larger:
        count = _tile_count(out, plan.tiling)
        if 2 * out.size > count * plan.tiling.rows * plan.tiling.columns and 4 * count >= 3 * runtime.processors:
            return plan
    return smallest


def launch(
    runtime: Runtime, plan: Plan, tensors: list[Tensor], sources: tuple[Source, Source], layouts: tuple[Any, Any]
) -> None:
    """The tensors are the result and both operands. Of the right one's axes, only those of the batch matter."""
    out, a, _ = tensors
    compiled, shared = _kernel(out.dtype, a.dtype, plan, *sources)
    sizes, strides = (*out.shape[-2:], a.shape[-1]), (out.strides[-2] * out.itemsize, out.itemsize)
    for own in collapsed(tensors, kept=2):
        items, threads = _tile_count(own[0], plan.tiling), plan.tiling.threads
        runtime.launch(compiled, items, threads, shared, items, sizes, walk_of(own, kept=2), strides, *layouts)


def as_operand(device: Device, x: Tensor, lines: int, threads: int) -> tuple[Tensor, Source, int]:
    """A [batch..., lines, depth] that can be read in chunks along one of its last two axes, with source and layout."""
    transposed = x.strides[-2] == 1 and x.shape[-2] > 1 and not has_vectors(x, x.ndim - 1, CHUNK)
    rows = in_chunks(device, x.swapaxes(-1, -2) if transposed else x)
    pitch = rows.strides[-2] * ITEMSIZE * (rows.shape[-2] > 1)
    return rows.swapaxes(-1, -2) if transposed else rows, matrix_source(Tile(lines, DEPTH, transposed), threads), pitch


def run_matmul(device: Device, runtime: Runtime, out: Tensor, a: Tensor, b: Tensor) -> None:
    plan = plan_for(runtime, out)
    a, left, left_pitch = as_operand(device, a, plan.tiling.rows, plan.tiling.threads)
    b, right, right_pitch = as_operand(device, b.swapaxes(-1, -2), plan.tiling.columns, plan.tiling.threads)
    launch(runtime, plan, [out, a, b], (left, right), (left_pitch, right_pitch))
