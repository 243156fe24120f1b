import math

from opgold.fast.algorithms import scans
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.elementwise import Operand, binary, unary
from opgold.fast.scalar import logic
from opgold.spec.call import Call
from opgold.spec.dtypes import BOOL, F64, I64

eq, ne = binary(logic.equal, BOOL), binary(logic.unequal, BOOL)
lt, le = binary(logic.less, BOOL), binary(logic.less_equal, BOOL)
gt, ge = binary(logic.greater, BOOL), binary(logic.greater_equal, BOOL)
isnan, isinf, isfinite = unary(logic.is_nan, BOOL), unary(logic.is_infinite, BOOL), unary(logic.is_finite, BOOL)
logical_and, logical_or = binary(logic.both, BOOL), binary(logic.either, BOOL)
logical_xor, logical_not = binary(logic.just_one, BOOL), unary(logic.is_zero, BOOL)
bitwise_and, bitwise_or, bitwise_xor = map(binary, (logic.bits_and, logic.bits_or, logic.bits_xor))
bitwise_left_shift, bitwise_right_shift = map(binary, (logic.shifted_left, logic.shifted_right))


def bitwise_not(device: Device, x: Tensor) -> Tensor:
    return logical_not(device, x) if x.dtype is BOOL else device.map(logic.bits_not, x)


def isposinf(device: Device, x: Tensor) -> Tensor:
    return eq(device, x, math.inf) if x.dtype.inexact else isinf(device, x)


def isneginf(device: Device, x: Tensor) -> Tensor:
    return eq(device, x, -math.inf) if x.dtype.inexact else isinf(device, x)


def isclose(device: Device, x: Tensor, other: Tensor, rtol: float, atol: float, equal_nan: bool) -> Tensor:
    settings = device.constant(rtol, F64), device.constant(atol, F64), device.constant(equal_nan, I64)
    return device.map(logic.close, x, other, *settings, dtype=BOOL)


def allclose(device: Device, x: Tensor, other: Tensor, rtol: float, atol: float, equal_nan: bool) -> Tensor:
    close = isclose(device, x, other, rtol, atol, equal_nan)
    return scans.fold(device, logic.bits_and, close, tuple(range(close.ndim)), empty=1)


def where(device: Device, call: Call, x: Tensor, input: Operand, other: Operand) -> Tensor:
    def tensor(value: Operand) -> Tensor:
        return value if isinstance(value, Tensor) else device.constant(value, call.dtype.compute)

    return device.map(logic.pick, x, tensor(input), tensor(other), dtype=call.dtype)
