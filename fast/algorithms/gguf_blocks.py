"""The block schemes of GGUF, to and from their bytes."""

import math
from functools import cache
from typing import Any

import numpy as np

from opgold.fast.algorithms.rows import around
from opgold.fast.core.arguments import Stored
from opgold.fast.core.device import Device, Scalar
from opgold.fast.core.formats import ZERO_32, decoder, encoder
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.arithmetic import clamp, floor, round_to_even
from opgold.fast.scalar.primitives import from_bits, like, scalar, select, to_bits
from opgold.spec.dtypes import DTYPES, F4E2M1, F8E4M3, F16, F64, DType
from opgold.spec.quantization import ACTIVATION_BLOCKS, SCHEMES

_Q4_0, _Q8_0, _MXFP4, _NVFP4 = map(list(SCHEMES).index, ("q4_0", "q8_0", "mxfp4", "nvfp4"))
_from_f16, _from_fp8, _from_fp4 = map(decoder, (F16, F8E4M3, F4E2M1))
_to_f16, _to_fp8, _to_fp4 = (encoder(F64, dtype) for dtype in (F16, F8E4M3, F4E2M1))


@scalar
def _stored_scale(raw: Any, block: int, group: int, kind: int) -> Any:
    """Halved for the 4-bit floats, whose codes are doubled to match: f32 has no 2^128."""
    byte = np.int64(raw[block, group])
    if kind == _MXFP4:
        return from_bits(ZERO_32, 0x20_0000 << byte if byte < 2 else (byte - 1) << 23)
    if kind == _NVFP4:
        size = select(byte == 0xFF, np.float32(480), _from_fp8(byte & 0x7F))
        return select(byte == 0x7F, ZERO_32, size * np.float32(0.5))
    return _from_f16(byte | np.int64(raw[block, 1]) << 8)


@scalar
def _step(code: int, kind: int) -> Any:
    return np.float32(np.int32(code - 8)) if kind == _Q4_0 else _from_fp4(code) * np.float32(2)


@cache
def _unpacker(kind: int, header: int, size: int) -> Scalar:
    """With the layout known as it compiles, a group is a few vector instructions."""

    @scalar
    def unpack_group(at: Any, out: Any, raw: Any) -> None:
        block, group = at
        own = out[block, group, 0]
        scale = like(own, _stored_scale(raw, block, group, kind))
        if kind == _Q8_0:
            for i in range(size):
                out[block, group, i] = like(own, np.int8(raw[block, header + i])) * scale
            return
        half = size // 2
        for i in range(half):
            byte = np.int64(raw[block, header + group * half + i])
            out[block, group, i] = like(own, _step(byte & 15, kind)) * scale
            out[block, group, half + i] = like(own, _step(byte >> 4, kind)) * scale

    return unpack_group


@scalar
def _inverse(scale: Any) -> Any:
    return select(scale == 0, like(scale, 0), like(scale, 1) / scale)


@scalar
def _whole(steps: Any, least: int, most: int) -> Any:
    return np.int64(clamp(select(steps == steps, steps, like(steps, 0)), least, most))


@scalar
def _nibble(steps: Any, kind: int) -> Any:
    if kind == _Q4_0:
        return _whole(floor(steps + like(steps, 0.5)), -8, 7) + 8
    code = np.int64(_to_fp4(np.float64(steps))) & 15
    return select(code == 8, np.int64(0), code)


@scalar
def _pack(at: Any, raw: Any, x: Any, kind: int, header: int) -> None:
    block, group = at
    size, extreme = x.shape[2], x[block, group, 0]
    for i in range(size):
        extreme = select(abs(x[block, group, i]) > abs(extreme), x[block, group, i], extreme)
    if kind in (_MXFP4, _NVFP4):
        if kind == _MXFP4:
            raw[block, 0] = min(max((to_bits(np.float64(abs(extreme))) >> 52) - 1023 + 125, 0), 254)
        else:
            raw[block, group] = _to_fp8(np.float64(abs(extreme)) / 6) & 0x7F
        scale = like(extreme, _stored_scale(raw, block, group, kind)) * like(extreme, 2)
    else:
        scale = extreme / like(extreme, -8) if kind == _Q4_0 else abs(extreme) / like(extreme, 127)
        bits = np.int64(_to_f16(np.float64(scale)))
        raw[block, 0], raw[block, 1] = bits & 255, bits >> 8 & 255
    inverse, half = _inverse(scale), size // 2
    if kind == _Q8_0:
        for i in range(size):
            steps = x[block, group, i] * inverse
            away = math.copysign(floor(abs(steps) + like(steps, 0.5)), steps)
            raw[block, header + i] = _whole(away, -127, 127) & 255
        return
    for i in range(half):
        low, high = _nibble(x[block, group, i] * inverse, kind), _nibble(x[block, group, half + i] * inverse, kind)
        raw[block, header + group * half + i] = low | high << 4


@scalar
def _through_8_bits(at: Any, out: Any, x: Any, size: int, has_f16_scale: int) -> None:
    outer, block, inner = at
    first, top = block * size, like(x[outer, 0, inner], 0)
    end = min(first + size, x.shape[1])
    for i in range(first, end):
        top = select(abs(x[outer, i, inner]) > top, abs(x[outer, i, inner]), top)
    scale = top / like(top, 127)
    inverse = _inverse(scale)
    stored = like(top, _from_f16(np.int64(_to_f16(np.float64(scale)))) if has_f16_scale else np.float32(scale))
    for i in range(first, end):
        out[outer, i, inner] = round_to_even(x[outer, i, inner] * inverse) * stored if stored != 0 else stored


def unpack(device: Device, name: str, data: Tensor, dtype: DType) -> Tensor:
    """In a compute type."""
    scheme = SCHEMES[name]
    raw = device.reshape(data, (data.size // scheme.nbytes, scheme.nbytes))
    out = device.empty((raw.shape[0], scheme.groups, scheme.group_size), dtype)
    function = _unpacker(list(SCHEMES).index(name), scheme.header, scheme.group_size)
    device.each(function, out.shape[:2], [out], Stored(raw), work=scheme.group_size)
    return device.reshape(out, (*data.shape[:-1], data.shape[-1] // scheme.nbytes * scheme.size))


def pack(device: Device, name: str, x: Tensor) -> Tensor:
    """One row for each block."""
    scheme = SCHEMES[name]
    groups = device.reshape(x, (x.size // scheme.size, scheme.groups, scheme.group_size))
    raw, kind = device.empty((groups.shape[0], scheme.nbytes), DTYPES["u8"]), list(SCHEMES).index(name)
    device.each(_pack, groups.shape[:2], [Stored(raw)], groups, kind, scheme.header, work=4 * scheme.group_size)
    return raw


def through_8_bits(device: Device, x: Tensor, axis: int, mode: str) -> Tensor:
    """Activations as they are once quantized to Q8_0 or Q8_K along an axis, in the compute type."""
    size = ACTIVATION_BLOCKS[mode]
    outer, length, inner = shape = around(x.shape, axis % x.ndim, axis % x.ndim)
    out, grid = device.empty(shape, x.dtype.compute), (outer, -(-length // size), inner)
    device.each(_through_8_bits, grid, [out], device.reshape(x, shape), size, mode == "int8", work=2 * size)
    return device.reshape(out, x.shape)
