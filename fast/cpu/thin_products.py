"""Products of a few rows with a large matrix, which is read once, in its own dtype and layout."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.counted_loops import advancing, smaller, stepping
from opgold.fast.cpu.descriptors import TABLE, offsets
from opgold.fast.cpu.machine import call
from opgold.fast.cpu.microkernel import cases, clamped, multiply_add, zeros
from opgold.fast.cpu.routines import fetch, is_converted, lanes_of, moved, pointer, read, routine, vector_type, write
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.cpu.vectors import INT, LONG, VECTORS, splat
from opgold.spec.dtypes import DType

# With more rows, panels are quicker. They would need a 16-bit matrix converted first.
MOST_SUM_ROWS, MOST_DOT_ROWS, MOST_HALF_DOT_ROWS = 16, 12, 32
HEIGHTS, WIDE = (1, 2, 4, 6) if VECTORS == 4 else (1, 2, 3), 4  # A tile's rows, and its columns or vectors of them.
DOT_COLUMNS, SUM_COLUMNS = 64, 1024  # In one item of work.
LINES_AT_ONCE, BYTES_AT_ONCE = 8, 1 << 14  # A sum takes this much of the matrix before it goes back to memory.


def row_tiles(builder: Any, rows: Any, heights: tuple[int, ...]) -> Iterator[list[Any]]:
    """A loop over this writes its body for each height of tile, and gives it the tile's rows."""
    done = cgutils.alloca_once_value(builder, LONG(0))
    with advancing(builder, done, rows) as first:
        height = LONG(heights[-1])
        for lower in heights[-2::-1]:
            suffices = builder.icmp_signed("<=", builder.sub(rows, first), LONG(lower))
            height = builder.select(suffices, LONG(lower), height)
        for own in cases(builder, height, heights):
            yield clamped(builder, first, own, rows)
        builder.store(builder.add(first, height), done)


def totals_of(builder: Any, vectors: list[Any]) -> list[Any]:
    """The sum of each vector's lanes. Neighbours are added until each vector has shrunk to one lane."""
    lanes, count = vectors[0].type.count, len(vectors)
    evens, odds = (ir.VectorType(INT, lanes)(list(range(first, 2 * lanes, 2))) for first in (0, 1))
    for _ in range(lanes.bit_length() - 1):
        pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
        vectors = [
            builder.fadd(builder.shuffle_vector(a, b, evens), builder.shuffle_vector(a, b, odds)) for a, b in pairs
        ]
    return [builder.extract_element(vectors[i // lanes], INT(i % lanes)) for i in range(count)]


def _by_dots(
    builder: Any,
    dtype: DType,
    out: Any,
    pitch: Any,
    left: Any,
    left_pitch: Any,
    rows: Any,
    depth: Any,
    right: Any,
    stride: Any,
    count: Any,
) -> None:
    """A routine for `count` columns of a matrix that is dense along its depth."""
    compute, vector = dtype.compute, vector_type(dtype)
    out, left, right = pointer(builder, out, compute), pointer(builder, left, compute), pointer(builder, right, dtype)
    whole, ahead = builder.and_(depth, LONG(-vector.count)), builder.mul(stride, LONG(WIDE))

    def emit_tile(own: list[Any], columns: list[Any]) -> None:
        tile = zeros(builder, vector, len(own), WIDE)
        starts = [moved(builder, left, builder.mul(row, left_pitch)) for row in own]
        lines = [moved(builder, right, builder.mul(column, stride)) for column in columns]

        def step(k: Any, width: Any) -> None:
            factors = [read(builder, compute, moved(builder, start, k), width) for start in starts]
            for j, line in enumerate(lines):
                terms = read(builder, dtype, moved(builder, line, k), width)
                fetch(builder, moved(builder, line, builder.add(k, ahead)), 2)
                for factor, cells in zip(factors, tile, strict=True):
                    builder.store(multiply_add(builder, factor, terms, builder.load(cells[j])), cells[j])

        with stepping(builder, LONG(0), whole, vector.count) as k:
            step(k, None)
        with builder.if_then(builder.icmp_signed("<", whole, depth)):
            step(whole, builder.sub(depth, whole))
        places = [moved(builder, out, builder.mul(row, pitch), column) for row in own for column in columns]
        totals = totals_of(builder, [builder.load(cell) for cells in tile for cell in cells])
        for total, place in zip(totals, places, strict=True):
            builder.store(total, place)

    with stepping(builder, LONG(0), count, WIDE) as first:
        columns = clamped(builder, first, WIDE, count)
        for own in row_tiles(builder, rows, HEIGHTS):
            emit_tile(own, columns)


def _by_sums(
    builder: Any,
    dtype: DType,
    out: Any,
    pitch: Any,
    left: Any,
    left_pitch: Any,
    rows: Any,
    depth: Any,
    right: Any,
    stride: Any,
    count: Any,
) -> None:
    """A routine for `count` columns of a matrix that is dense along them."""
    compute, vector = dtype.compute, vector_type(dtype)
    out, left, right = pointer(builder, out, compute), pointer(builder, left, compute), pointer(builder, right, dtype)
    lanes, fitting = vector.count, builder.udiv(LONG(BYTES_AT_ONCE // dtype.dtype.itemsize), count)
    deep = builder.select(builder.icmp_signed(">", fitting, LONG(4 * LINES_AT_ONCE)), fitting, LONG(LINES_AT_ONCE))
    whole, ahead = builder.and_(count, LONG(-WIDE * lanes)), builder.mul(stride, deep)

    def emit_tile(own: list[Any], top: Any, first: Any, vectors: int, width: Any) -> None:
        tile = zeros(builder, vector, len(own), vectors)
        starts = [moved(builder, left, builder.mul(row, left_pitch)) for row in own]
        with stepping(builder, top, smaller(builder, builder.add(top, deep), depth), 1) as k:
            factors = [splat(builder, builder.load(moved(builder, start, k)), lanes) for start in starts]
            for j in range(vectors):
                place = moved(builder, right, builder.mul(k, stride), first, j * lanes)
                terms = read(builder, dtype, place, width)
                fetch(builder, moved(builder, place, ahead))
                for factor, cells in zip(factors, tile, strict=True):
                    builder.store(multiply_add(builder, factor, terms, builder.load(cells[j])), cells[j])
        homes = [
            (cell, moved(builder, out, builder.mul(row, pitch), first, j * lanes))
            for row, cells in zip(own, tile, strict=True)
            for j, cell in enumerate(cells)
        ]
        with builder.if_then(builder.icmp_signed(">", top, LONG(0))):
            for cell, home in homes:
                builder.store(builder.fadd(builder.load(cell), read(builder, compute, home, width)), cell)
        for cell, home in homes:
            write(builder, compute, builder.load(cell), home, width)

    done = cgutils.alloca_once_value(builder, LONG(0))
    with advancing(builder, done, depth) as top:
        builder.store(builder.add(top, deep), done)
        for own in row_tiles(builder, rows, HEIGHTS):
            with stepping(builder, LONG(0), whole, WIDE * lanes) as first:
                emit_tile(own, top, first, WIDE, None)
            with stepping(builder, whole, count, lanes) as first:
                emit_tile(own, top, first, 1, builder.sub(count, first))


def _drive(start: int, stop: int, multiply_block: int, sizes: Any, strides: Any, addresses: Any, rights: Any) -> None:
    (rows, depth, columns, block, size, stored_size), (out, left, right) = sizes, addresses
    pitch, stride, column_stride = strides
    for item in range(start, stop):
        batch, first = divmod(item, -(-columns // block))
        first *= block
        target, factors = out + (batch * rows * columns + first) * size, left + batch * rows * pitch * size
        source, count = right + (rights[batch] + first * column_stride) * stored_size, min(block, columns - first)
        call(multiply_block, (target, columns, factors, pitch, rows, depth, source, stride, count))


@cache
def _kernel() -> Any:
    return kernel(_drive, types.int64, *[types.UniTuple(types.int64, n) for n in (6, 3, 3)], TABLE)


def suits(rows: int, right: Tensor) -> bool:
    has_long_lines = any(n >= 32 and s == 1 for n, s in zip(right.shape[-2:], right.strides[-2:], strict=True))
    most = MOST_SUM_ROWS if right.strides[-2] != 1 else MOST_HALF_DOT_ROWS if right.dtype.is_half else MOST_DOT_ROWS
    return rows <= most and has_long_lines and is_converted(right.dtype)


def _aligned(device: Device, left: Tensor) -> Tensor:
    """A copy in the compute type whose rows start at whole vectors, so that no load straddles two cache lines."""
    lanes, depth = lanes_of(left.dtype), left.shape[-1]
    copy = device.empty((*left.shape[:-1], -(-depth // lanes) * lanes), left.dtype.compute).narrow(-1, 0, depth)
    device.assign(copy, left)
    return copy


def multiply(out: Tensor, device: Device, left: Tensor, right: Tensor) -> None:
    """`out` is contiguous, and in the compute type of `right`."""
    (rows, depth), columns, dots = left.shape[-2:], right.shape[-1], right.strides[-2] == 1
    rights, block = offsets(right.shape[:-2], right.strides[:-2]), DOT_COLUMNS if dots else SUM_COLUMNS
    is_aligned = dots and rows > 1 and columns >= DOT_COLUMNS
    left = _aligned(device, left) if is_aligned else device.contiguous(left, out.dtype)
    sizes = rows, depth, columns, block, out.itemsize, right.itemsize
    strides = left.strides[-2] if is_aligned else depth, right.strides[-1 if dots else -2], right.strides[-1]
    items, addresses = len(rights) * -(-columns // block), (out.address, left.address, right.address)
    multiply_block = routine(_by_dots if dots else _by_sums, right.dtype)
    in_parallel(_kernel(), items, right.size * (rows + 3) // 4, multiply_block, sizes, strides, addresses, rights)
