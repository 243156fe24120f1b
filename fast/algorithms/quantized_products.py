"""A few rows times quantized weights, which are decoded in registers and never stored.

Where the device has no tiles for them, each result is one dot product.
A reader is `(parts, column, block, lane)`. Of a block of 32 weights, it gives those at the lane and 16 further on.
"""

from functools import cache
from typing import Any

import numpy as np

from opgold.fast.core.arguments import Stored
from opgold.fast.core.device import CodedWeights, Device, Scalar
from opgold.fast.core.formats import ZERO_32, decoder
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.primitives import fma, on_stack, scalar
from opgold.spec.dtypes import DTYPES, F16, F32, DType

BLOCK, HALF = 32, 16
MOST_ROWS = 8
# Fewer bytes of weights do not repay a kernel of their own.
FEWEST_FOR_TILES, FEWEST_FOR_DOTS = 1 << 12, 1 << 16


def _all_halves(device: Device) -> Tensor:
    """The value of each f16 code. Decoding a block's scale would take as long as the rest of the block."""
    return device.cast(device.cast(device.arange(1 << 16), DTYPES["u16"])._replace(dtype=F16), F32)


@scalar
def _block_scale(parts: Any, column: int, block: int) -> Any:
    raw, halves = parts
    return halves[np.int64(raw[column, block, 0]) | np.int64(raw[column, block, 1]) << 8]


@scalar
def _read_q4_0(parts: Any, column: int, block: int, lane: int) -> Any:
    scale, byte = _block_scale(parts, column, block), np.int32(parts[0][column, block, 2 + lane])
    return np.float32(np.int32((byte & 15) - 8)) * scale, np.float32(np.int32((byte >> 4) - 8)) * scale


@scalar
def _read_q8_0(parts: Any, column: int, block: int, lane: int) -> Any:
    raw, scale = parts[0], _block_scale(parts, column, block)
    low, high = raw[column, block, 2 + lane], raw[column, block, 2 + HALF + lane]
    return np.float32(np.int8(low)) * scale, np.float32(np.int8(high)) * scale


READERS = {"q4_0": _read_q4_0, "q8_0": _read_q8_0}


@cache
def _affine_reader(dtype: DType) -> Scalar:
    decode = decoder(dtype)

    @scalar
    def read(parts: Any, column: int, block: int, lane: int) -> Any:
        codes, scale, zero_point = parts[0], parts[1][column, block], parts[2][column, block]
        low, high = decode(codes[column, block, lane]), decode(codes[column, block, HALF + lane])
        return (np.float32(low) - zero_point) * scale, (np.float32(high) - zero_point) * scale

    return read


@cache
def _dot(read: Scalar) -> Scalar:
    @scalar
    def dot(at: Any, out: Any, x: Any, parts: Any) -> None:
        (column, row), totals, total = at, on_stack(ZERO_32, BLOCK), ZERO_32
        for lane in range(BLOCK):
            totals[lane] = ZERO_32
        for block in range(x.shape[1]):
            for lane in range(HALF):
                low, high = read(parts, column, block, lane)
                totals[lane] = fma(x[row, block, lane], low, totals[lane])
                totals[HALF + lane] = fma(x[row, block, HALF + lane], high, totals[HALF + lane])
        for lane in range(HALF):
            total += totals[lane] + totals[HALF + lane]
        out[row, column] = total

    return dot


def suits(device: Device, x: Tensor, kind: str, codes: Tensor) -> bool:
    """For x [..., depth] and codes [columns, ...]."""
    if not (codes.ndim == 2 and codes.itemsize == 1 and x.dtype is F32 and x.size and x.shape[-1] % BLOCK == 0):
        return False
    rows = x.size // x.shape[-1]
    if device.decodes_weights(rows, kind):
        return codes.size >= FEWEST_FOR_TILES
    return rows <= MOST_ROWS and codes.size >= FEWEST_FOR_DOTS


def _by_dots(device: Device, out: Tensor, x: Tensor, weights: CodedWeights) -> None:
    kind, codes, parts = weights
    read = READERS.get(kind) or _affine_reader(codes.dtype)
    blocks = device.reshape(x, (x.shape[0], codes.shape[1], BLOCK))
    device.each(_dot(read), out.shape[::-1], [out], blocks, (Stored(codes), *parts), work=x.shape[1])


def product(device: Device, x: Tensor, kind: str, codes: Tensor, *parts: Tensor) -> Tensor:
    """Without a scheme, the parts are the scales and zero points, which broadcast to one for each block."""
    matrix, shape = device.reshape(x, (x.size // x.shape[-1], x.shape[-1])), (codes.shape[0], x.shape[-1] // BLOCK)
    blocks = device.reshape(codes, (*shape, codes.shape[1] // shape[1]))
    weights = CodedWeights(kind, blocks, [part.broadcast_to(shape) for part in parts] or [device.kept(_all_halves)])
    out = device.empty((matrix.shape[0], shape[0]), F32)
    if device.decodes_weights(matrix.shape[0], kind):
        device.decoding_product_into(out, matrix, weights)
    else:
        _by_dots(device, out, matrix, weights)
    return device.reshape(out, (*x.shape[:-1], shape[0]))
