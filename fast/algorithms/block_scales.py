"""Block scales: spread over their elements, swizzled, and chosen from the largest magnitudes."""

import math
from typing import Any

import numpy as np

from opgold.fast.core.device import Device
from opgold.fast.core.formats import decoder, encoder
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.primitives import from_bits, scalar, select, to_bits
from opgold.spec.dtypes import F8E4M3, F32, F64, Shape
from opgold.spec.scaling import TILE_BLOCKS, TILE_ROWS, block_counts, block_lengths, tile_counts

RULES = ("amax", "nvfp4", "floor", "even", "ceil", "rceil")
_AMAX, _NVFP4, _FLOOR, _EVEN, _CEIL, _RCEIL = range(len(RULES))
# A tile's rows come in four quarters. In memory the axes go: tile row, tile column, row in quarter, quarter, block.
_QUARTER = TILE_ROWS // 4
_SWIZZLE = (0, 3, 2, 1, 4)
_FRACTION = (1 << 52) - 1
_LEAST_POWER, _LARGEST_POWER = 2.0**-127, 2.0**127
_from_fp8, _to_fp8 = decoder(F8E4M3), encoder(F64, F8E4M3)


def spread(device: Device, scale: Tensor, shape: Shape, block: Shape) -> Tensor:
    """[..., blocks down, blocks across] to the shape of the matrices."""
    (*stack, down, across), (height, width) = scale.shape, block_lengths(shape[-2:], block)
    repeated = scale.unsqueeze(-1).unsqueeze(-3).broadcast_to((*stack, down, height, across, width))
    whole = device.reshape(repeated, (*stack, down * height, across * width))
    return whole.narrow(-2, 0, shape[-2]).narrow(-1, 0, shape[-1])


def unswizzled(device: Device, scale: Tensor, counts: Shape) -> Tensor:
    down, across = tile_counts(counts)
    tiles = device.reshape(scale, (down, across, _QUARTER, 4, TILE_BLOCKS)).permute(_SWIZZLE)
    padded = device.reshape(tiles, (down * TILE_ROWS, across * TILE_BLOCKS))
    return padded.narrow(0, 0, counts[0]).narrow(1, 0, counts[1])


def swizzled(device: Device, scale: Tensor) -> Tensor:
    down, across = tile_counts(scale.shape)
    padded = device.full((down * TILE_ROWS, across * TILE_BLOCKS), 0, scale.dtype)
    device.assign(padded.narrow(0, 0, scale.shape[0]).narrow(1, 0, scale.shape[1]), scale)
    return device.copy(device.reshape(padded, (down, 4, _QUARTER, across, TILE_BLOCKS)).permute(_SWIZZLE))


@scalar
def _power(x: Any, nudge: int) -> Any:
    """The power of two below an f64, once so much is added to its fraction."""
    return from_bits(x, (to_bits(x) + nudge) & ~_FRACTION)


@scalar
def _block_scale(at: Any, out: Any, x: Any, lengths: Any, rule: int, half: int, limits: Any, second_level: Any) -> None:
    largest, least, cap = limits
    top = np.float64(0)
    for row in range(at[0] * lengths[0], min((at[0] + 1) * lengths[0], x.shape[0])):
        for column in range(at[1] * lengths[1], min((at[1] + 1) * lengths[1], x.shape[1])):
            size = np.float64(abs(x[row, column]))
            top = select((size > top) | (size != size), size, top)
    top = select(top > cap, np.float64(cap), top)
    if not math.isfinite(top):
        out[at] = np.nan
    elif rule <= _NVFP4:
        scale = np.float64(max(top / largest / second_level[0], least))
        out[at] = _from_fp8(np.int64(_to_fp8(scale))) if rule == _NVFP4 else np.float32(scale)
    else:
        quotient = top / (largest if rule == _RCEIL else _power(np.float64(largest), 0))
        scale = _power(quotient, 0 if rule == _FLOOR else half if rule == _EVEN else _FRACTION)
        out[at] = min(max(max(scale, _power(np.float64(least), _FRACTION)), _LEAST_POWER), _LARGEST_POWER)


def chosen(
    device: Device, x: Tensor, block: Shape, rule: str, precision: int, limits: tuple[float, ...], second_level: Tensor
) -> Tensor:
    """In f32. The limits are the largest code, the least scale and the largest magnitude that counts."""
    out, lengths = device.empty(block_counts(x.shape, block), F32), block_lengths(x.shape, block)
    arguments = x, lengths, RULES.index(rule), 1 << 52 - precision, limits, device.reshape(second_level, (1,))
    device.each(_block_scale, out.shape, [out], *arguments, work=math.prod(lengths))
    return out
