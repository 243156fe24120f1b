"""Scaled products dequantize their factors to f32, and grouped ones run one product for each group."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from opgold.fast.algorithms import block_scales
from opgold.fast.core.device import Device
from opgold.fast.core.formats import decoder, encoder
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops import product
from opgold.fast.scalar.arithmetic import add, clamp, multiply, round_to_even
from opgold.fast.scalar.primitives import from_bits, like, scalar, select, to_bits
from opgold.spec.call import Call, first_output
from opgold.spec.dtypes import F4E2M1, F8E8M0, F32, F64, U8, DType, dtype_of
from opgold.spec.rules.ops.scaled import largest_code
from opgold.spec.scaling import block_counts, element_type, factor_shape, group_spans, split_axis

Scale = Tensor | float
_from_fp4, _to_fp4 = decoder(F4E2M1), encoder(F32, F4E2M1)
_FRACTION = (1 << 52) - 1
_NUDGES = {"down": 0, "nearest": 1 << 51, "up": _FRACTION}


@scalar
def _half_of_pair(pair: Any, place: Any) -> Any:
    return _from_fp4((np.int64(pair) >> 4 * place) & 15)


@scalar
def _pair(low: Any, high: Any) -> Any:
    return np.int64(_to_fp4(low)) | np.int64(_to_fp4(high)) << 4


@scalar
def _steps(x: Any, scale: Any, second_level: Any, least: Any, most: Any) -> Any:
    return clamp(select(scale == 0, like(x, 0), x / (scale * second_level)), least, most)


@scalar
def _whole_steps(x: Any, scale: Any, second_level: Any, least: Any, most: Any) -> Any:
    return round_to_even(_steps(x, scale, second_level, least, most))


@scalar
def _or_nan(x: Any, limit: Any) -> Any:
    return select(abs(x) > limit, like(x, np.nan), x)


@scalar
def _power_of_two(x: Any, nudge: Any, under: Any, over: Any) -> Any:
    power = from_bits(x, (to_bits(abs(x)) + nudge) & ~_FRACTION)
    return select(x != x, x, select(abs(x) < 2.0**-127, under, select(power > 2.0**127, over, power)))


def _in_f32(device: Device, scale: Scale) -> Tensor:
    return device.cast(scale, F32) if isinstance(scale, Tensor) else device.constant(scale, F32)


def _dequantized(device: Device, call: Call, name: str, codes: Tensor, scale: Scale, second: Scale | None) -> Tensor:
    shape, block, scale = factor_shape(call, name), call[f"block_{name}"], _in_f32(device, scale)
    if dtype_of(call[name].dtype) is U8:
        places = device.arange(2) if name == "x" else device.arange(2).unsqueeze(1)
        codes = device.reshape(device.map(_half_of_pair, codes.unsqueeze(-places.ndim), places), shape)
    if call.args.get("scale_layout") == "swizzled":
        counts = block_counts(shape, block)
        scale = block_scales.unswizzled(device, scale, counts if name == "x" else counts[::-1])
        scale = scale if name == "x" else scale.swapaxes(0, 1)
    y = device.map(multiply, codes, block_scales.spread(device, scale, shape, block) if block else scale, dtype=F32)
    return y if second is None else device.map(multiply, y, _in_f32(device, second))


def scaled_mm(
    device: Device,
    call: Call,
    x: Tensor,
    other: Tensor,
    scale_x: Scale,
    scale_other: Scale,
    bias: Tensor | None,
    global_scale_x: Scale | None,
    global_scale_other: Scale | None,
) -> Tensor:
    left = _dequantized(device, call, "x", x, scale_x, global_scale_x)
    right = _dequantized(device, call, "other", other, scale_other, global_scale_other)
    return product.matmul(device, left, right, bias, None)


def _by_groups(device: Device, call: Call, x: Tensor, other: Tensor, offs: Tensor, dtype: DType) -> Tensor:
    out, axis = device.full(first_output(call), 0, dtype), split_axis(call)
    for group, span in enumerate(group_spans(call, device.download(offs).tolist())):
        start, length = span.start, span.stop - span.start
        if axis == "M":
            part, a, b = out.narrow(0, start, length), x.narrow(0, start, length), other.select(0, group)
        elif axis == "N":
            part, a, b = out.narrow(1, start, length), x.select(0, group), other.narrow(1, start, length)
        else:
            part, a, b = out.select(0, group), x.narrow(1, start, length), other.narrow(0, start, length)
        if length:
            device.assign(part, device.produce(part.shape, dtype, device.matmul_into, a, b))
    return out


def scaled_grouped_mm(
    device: Device, call: Call, x: Tensor, other: Tensor, scale_x: Scale, scale_other: Scale, offs: Tensor
) -> Tensor:
    left, right = (
        _dequantized(device, call, "x", x, scale_x, None),
        _dequantized(device, call, "other", other, scale_other, None),
    )
    return _by_groups(device, call, left, right, offs, F32)


def grouped_mm(device: Device, call: Call, x: Tensor, other: Tensor, offs: Tensor) -> Tensor:
    return _by_groups(device, call, x, other, offs, dtype_of(call.outputs[0].dtype))


def matmul_f32(device: Device, x: Tensor, other: Tensor, bias: Tensor | None) -> Tensor:
    y = product.multiplied(device, x, other, F32)
    return y if bias is None else device.map(add, y, bias)


def quantize_blocks(
    device: Device, call: Call, x: Tensor, block: tuple[int, ...], out_dtype: DType, global_scale: Scale | None
) -> list[Tensor]:
    dtype, largest = element_type(out_dtype), float(largest_code(call))
    second_level = _in_f32(device, 1.0 if global_scale is None else global_scale)
    limits, precision = (
        (largest, call["min_scale"], call["max_amax"] or math.inf),
        dtype.precision if dtype.inexact else 1,
    )
    scale = block_scales.chosen(device, x, block, call["scale_rule"], precision, limits, second_level)
    code: Callable[..., Any] = _steps if dtype.inexact else _whole_steps
    operands = (
        x,
        block_scales.spread(device, scale, x.shape, block),
        second_level,
        -largest - (not dtype.inexact),
        largest,
    )
    codes = device.map(code, *operands, dtype=F32 if out_dtype is U8 else dtype)
    if out_dtype is U8:
        pairs = device.reshape(codes, (*first_output(call), 2))
        codes = device.map(_pair, pairs.select(2, 0), pairs.select(2, 1), dtype=U8)
    return [codes, block_scales.swizzled(device, scale) if call["scale_layout"] == "swizzled" else scale]


def cast_minifloat(device: Device, x: Tensor, target: DType, saturate: bool, round_mode: str) -> Tensor:
    if target is F8E8M0:
        ends = (target.smallest, target.largest) if saturate else (math.nan, math.nan)
        return device.map(_power_of_two, device.cast(x, F64), device.upload(np.array(_NUDGES[round_mode])), *ends)
    if saturate:
        return device.map(clamp, x, -target.largest, target.largest, dtype=target)
    if target.has_infinity or not target.has_nan:
        return device.copy(x, target)
    # From the tie above the largest value on, a number overflows. An even value keeps that tie.
    tie = target.largest + 2.0 ** (math.frexp(target.largest)[1] - 1 - target.precision)
    is_even = target.has_negative_zero
    return device.map(_or_nan, x, tie if is_even else tie * (1 - x.dtype.compute.unit), dtype=target)
