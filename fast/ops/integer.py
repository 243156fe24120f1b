"""Integer inference, on the device's i32 products."""

from typing import Any

import numpy as np

from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops import conv, product
from opgold.fast.scalar.arithmetic import clamp, round_to_even
from opgold.fast.scalar.primitives import like, scalar, select
from opgold.spec.call import Call, first_output
from opgold.spec.dtypes import DTYPES, F32, I64, DType, Shape, dtype_of
from opgold.spec.rules.ops.integer import channel_part_shape, row_part_shape

I32 = DTYPES["i32"]
Part = Tensor | float


@scalar
def _difference(code: Any, zero_point: Any) -> Any:
    return code - zero_point


@scalar
def _rounded_twice(x: Any, multiplier: Any, shift: Any, zero_point: Any, least: Any, most: Any) -> Any:
    first, second = 31 - max(shift, 0), max(-shift, 0)
    high = (x * multiplier + ((1 << first) >> 1)) >> first
    mask = (1 << second) - 1
    return min(max((high >> second) + ((high & mask) > (mask >> 1) + (high < 0)) + zero_point, least), most)


@scalar
def _rounded_once(x: Any, multiplier: Any, shift: Any, zero_point: Any, least: Any, most: Any) -> Any:
    bits = 31 - shift
    return min(max(((x * multiplier + ((1 << bits) >> 1)) >> bits) + zero_point, least), most)


@scalar
def _rounded_to_even(x: Any, multiplier: Any, shift: Any, zero_point: Any, least: Any, most: Any) -> Any:
    bits, whole = 31 - shift, x * multiplier
    nudge = select(bits > 0, ((1 << bits) >> 1) - 1 + ((whole >> bits) & 1), np.int64(0))
    return min(max(((whole + nudge) >> bits) + zero_point, least), most)


_ROUNDINGS = {"double": _rounded_twice, "single": _rounded_once, "float": _rounded_to_even}


@scalar
def _factor(x_scale: Any, scale: Any, y_scale: Any) -> Any:
    return x_scale * scale / y_scale


@scalar
def _code(factor: Any, total: Any, zero_point: Any, least: Any, most: Any) -> Any:
    return clamp(round_to_even(like(factor, total) * factor) + zero_point, least, most)


def _tensor(device: Device, part: Part, dtype: DType, shape: Shape | None = None) -> Tensor:
    if not isinstance(part, Tensor):
        return device.constant(part, dtype)
    return device.reshape(device.cast(part, dtype), part.shape if shape is None else shape)


def _centred(device: Device, codes: Tensor, zero_point: Part, shape: Shape | None = None) -> Tensor:
    return device.map(_difference, codes, _tensor(device, zero_point, I32, shape), dtype=I32)


def matmul_integer(
    device: Device, call: Call, x: Tensor, other: Tensor, x_zero_point: Part, other_zero_point: Part
) -> Tensor:
    rows = _centred(device, x, x_zero_point, row_part_shape(call, "x_zero_point"))
    return product.matmul(device, rows, _centred(device, other, other_zero_point), None, None)


def conv_integer(
    device: Device,
    call: Call,
    x: Tensor,
    weight: Tensor,
    x_zero_point: Part,
    weight_zero_point: Part,
    bias: Tensor | None,
) -> Tensor:
    """[batch, channels, windows]."""
    filters = _centred(
        device, weight, weight_zero_point, channel_part_shape(call, "weight_zero_point", weight.ndim - 1)
    )
    return conv.sums_of(device, call, _centred(device, x, x_zero_point, ()), filters, bias)


def requantize(
    device: Device, x: Tensor, multiplier: Part, shift: Part, zero_point: Part, rounding: str, out_dtype: DType
) -> Tensor:
    parts = (_tensor(device, part, I64) for part in (multiplier, shift, zero_point))
    return device.map(_ROUNDINGS[rounding], x, *parts, *out_dtype.bounds, dtype=out_dtype)


def _rescaled(
    device: Device, sums: Tensor, x_scale: Tensor, scale: Tensor, y_scale: Part, y_zero_point: Tensor
) -> Tensor:
    factor, dtype = device.map(_factor, x_scale, scale, _tensor(device, y_scale, F32, ())), dtype_of(y_zero_point.dtype)
    return device.map(
        _code, factor, sums, _tensor(device, y_zero_point, F32, ()), *map(float, dtype.bounds), dtype=dtype
    )


def qlinear_matmul(
    device: Device, call: Call, x: Tensor, x_scale: Part, x_zero_point: Part,
    other: Tensor, other_scale: Part, other_zero_point: Part, y_scale: Part, y_zero_point: Tensor,
) -> Tensor:  # fmt: skip
    sums = matmul_integer(device, call, x, other, x_zero_point, other_zero_point)
    sums = sums.unsqueeze(-1) if other.ndim == 1 else sums
    sums = sums.unsqueeze(-2) if x.ndim == 1 else sums
    scales = _tensor(device, x_scale, F32, row_part_shape(call, "x_scale")), _tensor(device, other_scale, F32)
    return device.reshape(_rescaled(device, sums, *scales, y_scale, y_zero_point), first_output(call))


def qlinear_conv(
    device: Device, call: Call, x: Tensor, x_scale: Part, x_zero_point: Part,
    weight: Tensor, weight_scale: Part, weight_zero_point: Part,
    y_scale: Part, y_zero_point: Tensor, bias: Tensor | None,
) -> Tensor:  # fmt: skip
    sums = conv_integer(device, call, x, weight, x_zero_point, weight_zero_point, bias)
    by_channel = _tensor(device, weight_scale, F32, channel_part_shape(call, "weight_scale", 1))
    return _rescaled(device, sums, _tensor(device, x_scale, F32, ()), by_channel, y_scale, y_zero_point)
