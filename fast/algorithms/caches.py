"""What the kernels for caches of keys and values share."""

from typing import Any

from opgold.fast.algorithms.attention import Scale
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.arithmetic import clamp, divide, round_to_even
from opgold.fast.scalar.primitives import like, scalar
from opgold.spec.dtypes import DType


@scalar
def _as_byte(x: Any) -> Any:
    return round_to_even(clamp(x, like(x, -128), like(x, 127)))


def for_cache(device: Device, x: Tensor, scale: Scale | None, dtype: DType) -> Tensor:
    x = x if scale is None else device.map(divide, x, scale, dtype=x.dtype.compute)
    if not dtype.inexact:
        return device.cast(device.map(_as_byte, x), dtype)
    return device.cast(device.map(clamp, x, -dtype.largest, dtype.largest) if dtype.dtype.itemsize == 1 else x, dtype)


def side_by_side(device: Device, left: Tensor, right: Tensor) -> Tensor:
    out = device.empty((*left.shape[:-1], left.shape[-1] + right.shape[-1]), left.dtype)
    device.assign(out.sliced(-1, 0, left.shape[-1]), left)
    device.assign(out.sliced(-1, left.shape[-1]), right)
    return out
