from opgold.fast.device import Device
from opgold.fast.ops.activation import activate
from opgold.fast.scalar import arithmetic, elementary
from opgold.fast.tensor import Tensor
from opgold.spec.dtypes import DType

Operand = Tensor | complex
_DIVISIONS = {None: arithmetic.divide, "floor": arithmetic.floor_divide, "trunc": arithmetic.trunc_divide}


def add(device: Device, x: Tensor, other: Operand, alpha: complex, activation: str | None) -> Tensor:
    y = device.map(arithmetic.add, x, other) if alpha == 1 else device.map(arithmetic.add_scaled, x, other, alpha)
    return activate(device, y, activation)


def sub(device: Device, x: Tensor, other: Operand, alpha: complex, activation: str | None) -> Tensor:
    plain = alpha == 1
    y = device.map(arithmetic.subtract, x, other) if plain else device.map(arithmetic.subtract_scaled, x, other, alpha)
    return activate(device, y, activation)


def mul(device: Device, x: Tensor, other: Operand, activation: str | None) -> Tensor:
    return activate(device, device.map(arithmetic.multiply, x, other), activation)


def div(device: Device, x: Tensor, other: Operand, rounding_mode: str | None, activation: str | None) -> Tensor:
    return activate(device, device.map(_DIVISIONS[rounding_mode], x, other), activation)


def remainder(device: Device, x: Tensor, other: Operand) -> Tensor:
    return device.map(arithmetic.remainder, x, other)


def maximum(device: Device, x: Tensor, other: Tensor) -> Tensor:
    return device.map(arithmetic.maximum, x, other)


def exp(device: Device, x: Tensor) -> Tensor:
    return device.map(elementary.exp, x)


def log(device: Device, x: Tensor) -> Tensor:
    return device.map(elementary.log, x)


def tanh(device: Device, x: Tensor) -> Tensor:
    return device.map(elementary.tanh, x)


def cast(device: Device, x: Tensor, target: DType, force_copy: bool) -> Tensor:
    return device.copy(x, target) if force_copy else device.cast(x, target)
