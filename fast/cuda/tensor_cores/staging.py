"""Bring tiles of an operand into shared memory.

A tile is kept in planes whose rows have 128 bytes, or eight chunks of 16. Chunk c of row r lies at place c ^ (r % 8).
This swizzle spreads each column over the banks, and is a layout that warpgroups' products read as it is.
"""

from typing import Any, NamedTuple

from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.cuda.access import VECTOR_BYTES, below, chosen, has_vectors, stepped
from opgold.fast.cuda.machine import each, flattened, helper, thread_index
from opgold.fast.cuda.tensor_cores.machine import copy_async
from opgold.fast.scalar.primitives import scalar

ITEMSIZE, ROW_BYTES = 2, 128
CHUNK, ROW = VECTOR_BYTES // ITEMSIZE, ROW_BYTES // ITEMSIZE  # In elements.
WHOLE = (VECTOR_BYTES,)  # As the sizes of a copy.


class Tile(NamedTuple):
    """A line is a row of the left matrix, or a column of the right one. Depth is the axis that is summed."""

    lines: int
    depth: int
    transposed: bool = False  # Whether neighbours in memory are on different lines.

    @property
    def rows(self) -> int:
        return self.depth if self.transposed else self.lines

    @property
    def width(self) -> int:
        return self.lines if self.transposed else self.depth

    @property
    def plane_bytes(self) -> int:
        return self.rows * ROW_BYTES

    @property
    def size(self) -> int:
        return self.lines * self.depth * ITEMSIZE

    def offset(self, line: int, step: int) -> int:
        """Of an element, before the swizzle."""
        row, column = (step, line) if self.transposed else (line, step)
        return column // ROW * self.plane_bytes + row * ROW_BYTES + column % ROW * ITEMSIZE


@helper
def swizzled(row: int, chunk: int, plane_bytes: int) -> int:
    return (chunk >> 3) * plane_bytes + row * ROW_BYTES + ((chunk ^ row) & 7) * VECTOR_BYTES


@helper
def own_chunk() -> Any:
    """The first row that this thread copies, and its chunk in each of its rows."""
    return thread_index() >> 3, thread_index() & 7


def own_rows(tile: Tile, threads: int) -> tuple[int, ...]:
    """Those that the first thread copies."""
    return tuple(range(0, tile.rows, threads // 8))


@scalar
def bytes_before(width: Any, column: Any) -> Any:
    """Of the chunk that starts at this column."""
    return min(max(width - column, 0), CHUNK) * ITEMSIZE


def tile_copier(tile: Tile, threads: int) -> Any:
    """`copy(target, address, pitch, rows, width)` starts on the corner of a matrix. Past its edges come zeros."""
    turns, columns, (height, full_width) = own_rows(tile, threads), range(0, tile.width, ROW), (tile.rows, tile.width)
    places = tuple(row * ROW_BYTES + column // ROW * tile.plane_bytes for row in turns for column in columns)
    planes = tuple(columns)

    @helper
    def copy(target: int, address: int, pitch: int, rows: int, width: int) -> None:
        row, chunk = own_chunk()
        targets = each(stepped, target + swizzled(row, chunk, 0), places, 1)
        starts = each(stepped, address + row * pitch + chunk * VECTOR_BYTES, turns, pitch)
        sources = flattened(each(stepped, starts, (planes,), ITEMSIZE))
        if rows >= height and width >= full_width:
            copy_async(targets, sources, WHOLE)
        else:
            sizes = each(bytes_before, width - chunk * CHUNK, planes)
            copy_async(targets, sources, flattened(each(chosen, each(below, turns, rows - row), (sizes,), 0)))

    return copy


def in_chunks(device: Device, x: Tensor) -> Tensor:
    """x if its last axis can be read in aligned chunks, or else a copy that can. What is broadcast stays so."""
    if not x.size or has_vectors(x, x.ndim - 1, CHUNK):
        return x
    outer = [n if stride else 1 for n, stride in zip(x.shape[:-1], x.strides, strict=False)]
    padded = device.empty((*outer, -(-x.shape[-1] // CHUNK) * CHUNK), x.dtype).narrow(-1, 0, x.shape[-1])
    device.assign(padded, x.restrided(padded.shape, x.strides))
    return padded.broadcast_to(x.shape)
