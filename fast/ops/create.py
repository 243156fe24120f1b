from typing import Any

from opgold.fast.algorithms.gathering import as_tensor
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.primitives import scalar
from opgold.spec.call import Call
from opgold.spec.dtypes import I64


def empty(device: Device, call: Call) -> Tensor:
    return device.empty(call.outputs[0].shape, call.dtype)


def full(device: Device, call: Call, value: Tensor | complex) -> Tensor:
    return device.copy(as_tensor(device, value, call.dtype).broadcast_to(call.outputs[0].shape))


def full_like(device: Device, call: Call, fill_value: Tensor | complex) -> Tensor:
    return full(device, call, fill_value)


def zeros(device: Device, call: Call) -> Tensor:
    return full(device, call, 0)


def ones(device: Device, call: Call) -> Tensor:
    return full(device, call, 1)


empty_like, fill, ones_like = empty, full, ones
zeros_like = zero_ = zeros


def eye(device: Device, call: Call) -> Tensor:
    out = zeros(device, call)
    device.fill(out.diagonal(0, 0, 1), 1)
    return out


@scalar
def _count(i: int, out: Any, start: Any, step: Any) -> None:
    out[i] = start + i * step


def arange(device: Device, call: Call, start: float, step: float) -> Tensor:
    out = device.empty(call.outputs[0].shape, call.dtype if call.dtype.inexact else I64)
    numbers = (float(n) if call.dtype.inexact else (int(n) + 2**63) % 2**64 - 2**63 for n in (start, step))
    device.each(_count, out.size, [out], *numbers)
    return out


@scalar
def _step_from_nearer_end(i: int, out: Any, start: float, end: float, step: float) -> None:
    left = len(out) - 1 - i
    out[i] = start + i * step if i <= left else end - left * step


def linspace(device: Device, call: Call, start: float, end: float, steps: int) -> Tensor:
    out = empty(device, call)
    step = (end / 2 - start / 2) / (steps - 1) * 2 if steps > 2 else 0.0  # The span itself may overflow.
    device.each(_step_from_nearer_end, steps, [out], start, end, step)
    return out
