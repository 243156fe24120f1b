"""Multiply staged tiles into the warps' patches: with `mma.sync`, or on compute capability 9.0 with `wgmma`."""

from typing import Any, NamedTuple

import numpy as np

from opgold.fast.cuda.access import VECTOR_BYTES, stepped
from opgold.fast.cuda.machine import divided, each, helper, thread_index
from opgold.fast.cuda.runtime import Runtime
from opgold.fast.cuda.tensor_cores import machine
from opgold.fast.cuda.tensor_cores.machine import GROUP, LANES, shared_address
from opgold.fast.cuda.tensor_cores.staging import ROW_BYTES, Tile, swizzled
from opgold.fast.scalar.primitives import scalar
from opgold.spec.dtypes import DType

STEP = 16  # The depth of one instruction, and the lines of a fragment.
GROUP_ROWS = 64


class Tiling(NamedTuple):
    """A block's tile of a result, and each warp's patch of it. In a warpgroup, a patch is 16 whole rows."""

    rows: int
    columns: int
    patch_rows: int
    patch_columns: int
    in_groups: bool = False

    @property
    def threads(self) -> int:
        return self.rows // self.patch_rows * (self.columns // self.patch_columns) * LANES

    @property
    def zeros(self) -> Any:
        return (((np.float32(0),) * 2,) * (self.patch_columns // 8),) * (self.patch_rows // 8)


def by_groups(rows: int, columns: int) -> Tiling:
    return Tiling(rows, columns, STEP, columns, in_groups=True)


def has_groups(runtime: Runtime) -> bool:
    return runtime.capability == (9, 0)


def patch_finder(tiling: Tiling) -> Any:
    """`corner()` gives the row and the column at which this warp's patch starts."""
    across, rows, columns = tiling.columns // tiling.patch_columns, tiling.patch_rows, tiling.patch_columns

    @helper
    def corner() -> Any:
        row, column = divided(thread_index() >> 5, across)
        return row * rows, column * columns

    return corner


@helper
def place_in_patch() -> Any:
    """The row and the column of this lane's first sum."""
    return thread_index() >> 2 & 7, (thread_index() & 3) * 2


@scalar
def _fragment_offset(first: Any, column: Any, rest: Any) -> Any:
    return (first ^ column) + rest


def _fragment_reader(tile: Tile, tiling: Tiling, is_left: bool, step: int) -> Any:
    """`read(offset)` gives the fragments of a warp's lines at a step of depth, from the tile at that offset."""
    load, corner = machine.fragment_loader(tile.transposed), patch_finder(tiling)
    transposed, plane_bytes = tile.transposed, tile.plane_bytes
    side, lines = (0, tiling.patch_rows) if is_left else (1, tiling.patch_columns)
    offsets = [tile.offset(line, step * STEP) for line in range(0, lines, STEP)]
    columns, rests = tuple(at % ROW_BYTES for at in offsets), tuple(at - at % ROW_BYTES for at in offsets)

    @helper
    def read(offset: int) -> Any:
        row, quarter = thread_index() & 7, thread_index() >> 3
        # Both count in eights.
        line, depth = (corner()[side] >> 3) + (quarter >> side & 1), quarter >> (1 - side) & 1
        own = swizzled(depth * 8 + row, line, plane_bytes) if transposed else swizzled(line * 8 + row, depth, 0)
        return load(each(stepped, offset, each(_fragment_offset, own, columns, rests), 1))

    return read


def _by_warps(dtype: DType, tiling: Tiling, left: Tile | None, right: Tile, steps: int) -> Any:
    if not steps:
        return helper(lambda patch, _, __: patch)
    earlier, step, multiply = _by_warps(dtype, tiling, left, right, steps - 1), steps - 1, machine.warp_product(dtype)
    read_left = _fragment_reader(left, tiling, True, step) if left else helper(lambda fragments: fragments[step])
    read_right = _fragment_reader(right, tiling, False, step)
    return helper(lambda patch, a, b: multiply(earlier(patch, a, b), read_left(a), read_right(b)))


def _describer(tile: Tile, group_bytes: int) -> Any:
    """`describe(offset)` gives a descriptor for each step of depth. Each warpgroup's lines lie so much further on."""
    swizzle_128, eight_rows, plane = 1, 8 * ROW_BYTES // VECTOR_BYTES, tile.plane_bytes // VECTOR_BYTES
    layout = swizzle_128 << 62 | eight_rows << 32 | (plane if tile.transposed else 1) << 16
    steps = tuple(layout + tile.offset(0, step) // VECTOR_BYTES for step in range(0, tile.depth, STEP))

    @helper
    def describe(offset: int) -> Any:
        start = shared_address(offset + divided(thread_index(), GROUP)[0] * group_bytes)
        return each(stepped, steps, start >> 4 & 0x3FFF, 1)

    return describe


def multiplier(dtype: DType, tiling: Tiling, left: Tile | None, right: Tile) -> Any:
    """`multiply(patch, a, b)` adds the product of the tiles at two offsets. Without a left tile, `a` is fragments.

    The product may still be running afterwards: see `settler`.
    """
    if not tiling.in_groups:
        return _by_warps(dtype, tiling, left, right, right.depth // STEP)
    multiply = machine.group_product(dtype, bool(left and left.transposed), right.transposed)
    lefts = _describer(left, left.offset(GROUP_ROWS, 0)) if left else helper(lambda fragments: fragments)
    rights = _describer(right, 0)
    return helper(lambda patch, a, b: multiply(patch, lefts(a), rights(b)))


def settler(tiling: Tiling, pending: int = 0) -> Any:
    """`settle(patch)` waits until at most so many calls of `multiply` are running, and gives the patch back."""
    return machine.product_waiter(pending) if tiling.in_groups else helper(lambda patch: patch)
