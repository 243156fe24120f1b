"""Convolutions on the device's matrix product. The weight may be in the compute type, as a dequantized one is."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np

from opgold.fast.algorithms.resampling import LINEAR, sample
from opgold.fast.algorithms.windows import overlap_add, windows_of
from opgold.fast.core.device import Device, sum_type
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.activation import activate
from opgold.fast.scalar.arithmetic import add, multiply
from opgold.fast.scalar.primitives import scalar
from opgold.spec.call import Call, first_output
from opgold.spec.dtypes import BOOL, F32, DType
from opgold.spec.windows import Slide, counts, kernel_slides, sliding, spreading


@scalar
def _unless_bare(total: Any, covered: Any, value: Any) -> Any:
    return total if covered else value


def _factor_type(device: Device, x: Tensor, weight: Tensor) -> DType:
    return x.dtype if x.dtype is weight.dtype and device.multiplies_narrow(x.dtype) else sum_type(x.dtype)


def as_batch(device: Device, x: Tensor, rank: int, dtype: DType) -> Tensor:
    return device.cast(x if x.ndim == rank else x.unsqueeze(0), dtype)


def filtered(
    device: Device, filters: Tensor, taps: Tensor, rank: int, bias: Tensor | None = None, rounded: bool = False
) -> Tensor:
    """If nothing follows, the sums may be `rounded` to the factors' type at once."""
    shape = (taps.shape[0], prod(filters.shape[:2]), prod(taps.shape[-rank:]))
    dtype = taps.dtype if rounded else sum_type(taps.dtype)
    return device.produce(shape, dtype, device.correlate_into, filters, taps, rank, bias)


def as_filters(device: Device, weight: Tensor, groups: int, dtype: DType) -> Tensor:
    shape = (groups, weight.shape[0] // groups, prod(weight.shape[1:]))
    return device.reshape(device.cast(weight, dtype), shape)


def sums_of(
    device: Device, call: Call, x: Tensor, weight: Tensor, bias: Tensor | None, value: Any = 0, rounded: bool = True
) -> Tensor:
    """[batch, channels, windows]."""
    slides = sliding(call, x.shape[2 - weight.ndim :], weight.shape[2:])
    dtype, mode = _factor_type(device, x, weight), call.args.get("mode", "constant")
    if mode == "constant" and not value:
        images = as_batch(device, x, weight.ndim, x.dtype)
        if tuned := device.convolved(images, weight, bias, slides, x.dtype if rounded else sum_type(x.dtype)):
            return tuned
    # With one tap, the image is already the right factor of a matrix product.
    channels_last = prod(weight.shape[2:]) > 1 and device.gathers_channels(dtype, weight.shape[1])
    taps = windows_of(device, as_batch(device, x, weight.ndim, dtype), slides, mode, value, channels_last)
    filters = as_filters(device, weight, call["groups"], dtype)
    return filtered(device, filters, taps, len(slides), bias, rounded)


def conv(
    device: Device, call: Call, x: Tensor, weight: Tensor, bias: Tensor | None, activation: str | None, value: Any = 0
) -> Tensor:
    y = sums_of(device, call, x, weight, bias, value, rounded=not activation)
    return activate(device, y, activation, call.dtype)


def conv1d(
    device: Device, call: Call, x: Tensor, weight: Tensor, bias: Tensor | None, activation: str | None
) -> Tensor:
    return conv(device, call, x, weight, bias, activation)


def spread_windows(
    device: Device, x: Tensor, weight: Tensor, slides: Sequence[Slide], groups: int, mode: str = "constant"
) -> Tensor:
    """Each position of x scales the filters, which are added onto its window: [batch, channels, positions]."""
    channels, windows = weight.shape[1] * groups, prod(counts(slides))
    columns = filtered(device, as_filters(device, weight, groups, x.dtype).swapaxes(1, 2), x, len(slides))
    columns = device.reshape(columns, (x.shape[0] * channels, prod(weight.shape[2:]), windows))
    y = overlap_add(device, columns, slides, mode)
    return device.reshape(y, (x.shape[0], channels, prod(y.shape[1:])))


def conv_transpose(
    device: Device, call: Call, x: Tensor, weight: Tensor, bias: Tensor | None, activation: str | None
) -> Tensor:
    slides = spreading(call, x.shape[2 - weight.ndim :], weight.shape[2:])
    x, dtype = as_batch(device, x, weight.ndim, x.dtype), sum_type(x.dtype) if activation else x.dtype
    if tuned := device.spread(x, weight, bias, slides, call["groups"], dtype):
        return activate(device, tuned, activation, call.dtype)
    y = spread_windows(device, device.cast(x, _factor_type(device, x, weight)), weight, slides, call["groups"])
    return activate(device, y if bias is None else device.map(add, y, bias.unsqueeze(1)), activation, call.dtype)


conv2d = conv3d = conv1d
conv_transpose1d = conv_transpose2d = conv_transpose3d = conv_transpose


def deform_conv(
    device: Device,
    call: Call,
    x: Tensor,
    weight: Tensor,
    offset: Tensor,
    mask: Tensor | None,
    bias: Tensor | None,
    offset_groups: int,
    activation: str | None,
) -> Tensor:
    x, sizes = as_batch(device, x, weight.ndim, sum_type(x.dtype)), weight.shape[2:]
    slides, rank = sliding(call, x.shape[2:], sizes), len(sizes)
    (batch, channels), windows = x.shape[:2], prod(counts(slides))
    images, points = batch * offset_groups, prod(sizes) * windows
    shifts = device.reshape(offset, (images, *sizes, rank, *counts(slides)))
    grid, coordinates = np.indices((*sizes, *counts(slides)), sparse=True), []
    for axis, slide in enumerate(slides):
        regular = grid[axis] * slide.dilation + grid[rank + axis] * slide.stride - slide.padding
        moved = device.map(add, device.upload(regular.astype(x.dtype)), shifts.select(1 + rank, axis))
        coordinates.append(device.reshape(moved, (images, points)))
    taps = sample(device, device.reshape(x, (images, channels // offset_groups, *x.shape[2:])), coordinates, LINEAR)
    if mask is not None:
        taps = device.map(multiply, taps, device.reshape(mask, (images, 1, points)))
    taps = device.reshape(taps, (batch, channels, prod(sizes), windows))
    y = filtered(device, as_filters(device, weight, call["groups"], x.dtype), taps, 1, bias)
    return activate(device, y, activation, call.dtype)


def unfold(device: Device, call: Call, x: Tensor, mode: str, value: Any) -> Tensor:
    return device.copy(windows_of(device, x, kernel_slides(call), mode, value))


def fold(device: Device, call: Call, x: Tensor, output_size: tuple[int, ...], mode: str, value: Any) -> Tensor:
    slides = kernel_slides(call, output_size)
    block = prod(call["kernel_size"]), x.shape[-1]
    y = overlap_add(device, device.reshape(x, (prod(first_output(call)) // prod(output_size), *block)), slides, mode)
    if not value:
        return y
    covered = device.cast(overlap_add(device, device.full((1, *block), 1, F32), slides, mode), BOOL)
    return device.map(_unless_bare, y, covered, device.constant(value, y.dtype))
