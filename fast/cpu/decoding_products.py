"""Products with quantized weights, which are decoded in registers, once for each tile of rows, and never stored."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from opgold.fast.core.device import CodedWeights, Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.counted_loops import counting
from opgold.fast.cpu.machine import call
from opgold.fast.cpu.microkernel import clamped, multiply_add, zeros
from opgold.fast.cpu.routines import fetch, lanes_of, moved, pointer, read, read_stored, routine, vector_type
from opgold.fast.cpu.thin_products import row_tiles, totals_of
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.cpu.vectors import INT, LONG, VECTORS, call_intrinsic, splat
from opgold.spec.dtypes import F32
from opgold.spec.quantization import SCHEMES

BLOCK, LANES = 32, lanes_of(F32)
HEIGHTS, WIDE = (1, 2, 3, 4), VECTORS  # A tile's rows, and its columns.
MOST_ROWS = 144  # With more, it is quicker to dequantize once and multiply in panels.
COLUMNS = 48  # A tile of rows meets so many while it is in the first cache.
KINDS = "q4_0", "q8_0", "i8", "u8", "i4", "u4"

_VECTOR, _WORDS = vector_type(F32), ir.VectorType(INT, LANES)


def _bytes_in_block(kind: str) -> int:
    return SCHEMES[kind].nbytes if kind in SCHEMES else BLOCK


def _weights(builder: Any, kind: str, place: Any, scale: Any, zero_point: Any) -> Iterator[tuple[int, Any]]:
    """The vectors of a block's weights, each with its offset in the block. `place` points to the codes."""
    is_narrow = kind in ("q4_0", "i4", "u4")

    def scaled(steps: Any) -> Any:
        steps = builder.sitofp(steps, _VECTOR)
        return builder.fmul(builder.fsub(steps, zero_point) if zero_point else steps, scale)

    def steps_of(codes: Any) -> Any:
        if not is_narrow:
            return codes
        if kind == "i4":
            return builder.ashr(builder.shl(codes, _WORDS(28)), _WORDS(28))
        return builder.sub(builder.and_(codes, _WORDS(15)), _WORDS(8 * (kind == "q4_0")))

    # One of AVX-512's vectors holds the weight of every 4-bit code, and its permutation reads only those bits.
    levels = scaled(steps_of(_WORDS(list(range(16))))) if is_narrow and LANES == 16 else None

    def decoded(codes: Any) -> Any:
        if levels is None:
            return scaled(steps_of(codes))
        return call_intrinsic(builder, "x86.avx512.permvar.sf.512", _VECTOR, levels, codes)

    widen = builder.sext if kind in ("q8_0", "i8") else builder.zext
    for offset in range(0, BLOCK // 2 if kind == "q4_0" else BLOCK, LANES):
        codes = widen(read_stored(builder, moved(builder, place, offset), LANES), _WORDS)
        yield offset, decoded(codes)
        if kind == "q4_0":
            yield offset + BLOCK // 2, decoded(builder.lshr(codes, _WORDS(4)))


def _multiply_columns(
    builder: Any,
    kind: str,
    out: Any,
    pitch: Any,
    left: Any,
    rows: Any,
    blocks: Any,
    codes: Any,
    count: Any,
    scales: Any,
    scale_stride: Any,
    scale_step: Any,
    zero_points: Any,
    zero_stride: Any,
    zero_step: Any,
) -> None:
    """A routine for `count` columns. Scales and zero points have a stride for columns, and a step for blocks.

    For a scheme, `scales` has the value of each f16 code. To look one up leaves the vector units to the weights.
    """
    out, left, scales, zero_points = (pointer(builder, x, F32) for x in (out, left, scales, zero_points))
    codes, size = builder.inttoptr(codes, cgutils.voidptr_t), _bytes_in_block(kind)
    parts = (scales, scale_stride, scale_step), (zero_points, zero_stride, zero_step)

    def line_of(column: Any) -> Any:
        return moved(builder, codes, builder.mul(column, builder.mul(blocks, LONG(size))))

    def weights_of(column: Any, block: Any) -> Iterator[tuple[int, Any]]:
        place = moved(builder, line_of(column), builder.mul(block, LONG(size)))
        if kind in SCHEMES:
            code = builder.load(builder.bitcast(place, ir.IntType(16).as_pointer()), align=1)
            scale = splat(builder, builder.load(moved(builder, scales, builder.zext(code, LONG))), LANES)
            return _weights(builder, kind, moved(builder, place, SCHEMES[kind].header), scale, None)
        own = (moved(builder, x, builder.mul(column, stride), builder.mul(block, step)) for x, stride, step in parts)
        return _weights(builder, kind, place, *(splat(builder, builder.load(x), LANES) for x in own))

    def emit_tile(own: list[Any], columns: list[Any], coming: Any) -> None:
        # A single row has two sets of sums, or each multiply-add would wait for the last.
        tiles = [zeros(builder, _VECTOR, len(own), WIDE) for _ in range(1 + (len(own) == 1))]
        starts = [moved(builder, left, builder.mul(row, builder.mul(blocks, LONG(BLOCK)))) for row in own]
        with counting(builder, LONG(0), blocks) as block:
            for byte in range(0, WIDE * size, 64):
                fetch(builder, moved(builder, coming, builder.mul(block, LONG(WIDE * size)), byte))
            for turn, pieces in enumerate(zip(*(weights_of(column, block) for column in columns), strict=True)):
                for start, cells in zip(starts, tiles[turn % len(tiles)], strict=True):
                    factor = read(builder, F32, moved(builder, start, builder.mul(block, LONG(BLOCK)), pieces[0][0]))
                    for cell, (_, terms) in zip(cells, pieces, strict=True):
                        builder.store(multiply_add(builder, factor, terms, builder.load(cell)), cell)
        sums = [[builder.load(cell) for cells in tile for cell in cells] for tile in tiles]
        joined = sums[0] if len(sums) == 1 else list(map(builder.fadd, *sums))
        places = [moved(builder, out, builder.mul(row, pitch), column) for row in own for column in columns]
        for total, place in zip(totals_of(builder, joined), places, strict=True):
            builder.store(total, place)

    for own in row_tiles(builder, rows, HEIGHTS):
        with counting(builder, LONG(0), count, WIDE) as first:
            emit_tile(own, clamped(builder, first, WIDE, count), line_of(builder.add(first, LONG(WIDE))))


def _drive(start: int, stop: int, multiply_columns: int, sizes: Any, addresses: Any, scale: Any, zero: Any) -> None:
    """An item is one tile's columns."""
    (rows, blocks, columns, size), (out, left, codes) = sizes, addresses
    end = min(stop * WIDE, columns)
    for first in range(start * WIDE, end, COLUMNS):
        own = codes + first * blocks * size, min(COLUMNS, end - first)
        scales, zero_points = scale[0] + 4 * first * scale[1], zero[0] + 4 * first * zero[1]
        parts = scales, scale[1], scale[2], zero_points, zero[1], zero[2]
        call(multiply_columns, (out + 4 * first, columns, left, rows, blocks) + own + parts)  # noqa: RUF005


@cache
def _kernel() -> Any:
    return kernel(_drive, types.int64, *[types.UniTuple(types.int64, n) for n in (4, 3, 3, 3)])


def suits(rows: int, kind: str) -> bool:
    return rows <= MOST_ROWS and kind in KINDS


def multiply(device: Device, out: Tensor, x: Tensor, weights: CodedWeights) -> None:
    left, codes = device.contiguous(x), device.contiguous(weights.codes)
    (rows, columns), addresses = out.shape, (out.address, left.address, codes.address)
    is_scheme = weights.kind in SCHEMES
    parts = [(weights.parts[0].address, 0, 0)] * 2 if is_scheme else [(t.address, *t.strides) for t in weights.parts]
    sizes, work = (rows, codes.shape[1], columns, codes.shape[2]), columns * x.shape[1] * (rows + 1) // 16
    own = routine(_multiply_columns, weights.kind)
    in_parallel(_kernel(), -(-columns // WIDE), work, own, sizes, addresses, *parts)
