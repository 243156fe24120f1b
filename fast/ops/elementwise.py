import builtins
import math
from collections.abc import Callable

from opgold.fast.core.device import Device, Scalar
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.activation import activate
from opgold.fast.scalar import arithmetic, elementary, error_function, parts, special, trigonometric
from opgold.spec.call import Call
from opgold.spec.dtypes import DTYPES, F32, F64, I64, DType, Kind, dtype_of

Number = builtins.complex  # The op of that name hides it here.
Operand = Tensor | Number
_DIVISIONS = {None: arithmetic.divide, "floor": arithmetic.floor_divide, "trunc": arithmetic.trunc_divide}


def unary(function: Scalar, dtype: DType | None = None) -> Callable[[Device, Tensor], Tensor]:
    return lambda device, x: device.map(function, x, dtype=dtype)


def binary(function: Scalar, dtype: DType | None = None) -> Callable[[Device, Tensor, Operand], Tensor]:
    return lambda device, x, other: device.map(function, x, other, dtype=dtype)


def _rounding(function: Scalar) -> Callable[[Device, Tensor], Tensor]:
    return lambda device, x: device.map(function, x) if x.dtype.inexact else device.copy(x)


neg, square, reciprocal = map(unary, (arithmetic.negate, arithmetic.square, arithmetic.reciprocal))
sign, sgn, frac, conj = map(unary, (parts.sign, parts.sign, parts.fractional_part, arithmetic.conj))
floor, ceil, trunc = map(_rounding, (arithmetic.floor, arithmetic.ceil, parts.whole_part))
exp, exp2, expm1 = map(unary, (elementary.exp, elementary.exp2, elementary.expm1))
log, log2, log10, log1p = map(unary, (elementary.log, elementary.log2, elementary.log10, elementary.log1p))
sqrt, rsqrt = map(unary, (elementary.sqrt, elementary.rsqrt))
sin, cos, tan, sinc = map(unary, (elementary.sin, elementary.cos, trigonometric.tan, trigonometric.sinc))
asin, acos, atan = map(unary, (trigonometric.asin, trigonometric.acos, trigonometric.atan))
sinh, cosh, tanh = map(unary, (trigonometric.sinh, trigonometric.cosh, elementary.tanh))
asinh, acosh, atanh = map(unary, (trigonometric.asinh, trigonometric.acosh, trigonometric.atanh))
erf, erfc, erfinv = map(unary, (error_function.erf, error_function.erfc, error_function.erfinv))

remainder, fmod = map(binary, (arithmetic.remainder, arithmetic.truncated_remainder))
floor_divide, copysign = map(binary, (arithmetic.floor_divide, parts.copysign))
maximum, minimum = map(binary, (arithmetic.maximum, arithmetic.minimum))
fmax, fmin = map(binary, (arithmetic.maximum_of_numbers, arithmetic.minimum_of_numbers))
hypot, atan2 = map(binary, (trigonometric.hypot, trigonometric.atan2))
logaddexp, logaddexp2 = map(binary, (special.logaddexp, special.logaddexp2))
xlogy, xlog1py = map(binary, (special.xlogy, special.xlog1py))


def add(device: Device, x: Tensor, other: Operand, alpha: Number, activation: str | None) -> Tensor:
    y = device.map(arithmetic.add, x, other) if alpha == 1 else device.map(arithmetic.add_scaled, x, other, alpha)
    return activate(device, y, activation)


def sub(device: Device, x: Tensor, other: Operand, alpha: Number, activation: str | None) -> Tensor:
    plain = alpha == 1
    y = device.map(arithmetic.subtract, x, other) if plain else device.map(arithmetic.subtract_scaled, x, other, alpha)
    return activate(device, y, activation)


def mul(device: Device, x: Tensor, other: Operand, activation: str | None) -> Tensor:
    return activate(device, device.map(arithmetic.multiply, x, other), activation)


def div(device: Device, x: Tensor, other: Operand, rounding_mode: str | None, activation: str | None) -> Tensor:
    return activate(device, device.map(_DIVISIONS[rounding_mode], x, other), activation)


def mod(device: Device, x: Tensor, other: Operand, mode: str) -> Tensor:
    return (remainder if mode == "floor" else fmod)(device, x, other)


def pow(device: Device, x: Tensor, exponent: Operand) -> Tensor:
    if not isinstance(exponent, Tensor) and exponent == 2:
        return square(device, x)
    if not isinstance(exponent, Tensor) and exponent == 3 and x.dtype.compute is F32:
        return device.map(arithmetic.cube, x)
    if not isinstance(exponent, Tensor) and exponent in (0.5, -1) and x.dtype.kind is Kind.FLOAT:
        return device.map(arithmetic.half_power if exponent == 0.5 else arithmetic.reciprocal, x)
    return device.map(elementary.power, x, exponent)


def clamp(device: Device, x: Tensor, min: Operand | None, max: Operand | None) -> Tensor:
    if min is not None and max is not None:
        return device.map(arithmetic.clamp, x, min, max)
    (bound,) = (each for each in (min, max) if each is not None)
    return (minimum if min is None else maximum)(device, x, bound)


def clamp_min(device: Device, x: Tensor, min: Operand) -> Tensor:
    return maximum(device, x, min)


def clamp_max(device: Device, x: Tensor, max: Operand) -> Tensor:
    return minimum(device, x, max)


def nan_to_num(device: Device, x: Tensor, nan: float | None, posinf: float | None, neginf: float | None) -> Tensor:
    if not x.dtype.inexact:
        return device.copy(x)
    largest = x.dtype.real.largest
    pairs = (nan, 0.0), (posinf, largest), (neginf, -largest)
    return device.map(parts.made_finite, x, *(default if given is None else given for given, default in pairs))


def abs(device: Device, x: Tensor) -> Tensor:
    return device.map(arithmetic.absolute, x, dtype=x.dtype.real)


def real(device: Device, x: Tensor) -> Tensor:
    return device.copy(x, x.dtype.real)


def imag(device: Device, x: Tensor) -> Tensor:
    return device.map(parts.imaginary_part, x, dtype=x.dtype.real)


def complex(device: Device, call: Call, x: Tensor, imag: Tensor) -> Tensor:
    return device.map(parts.joined, x, imag, dtype=dtype_of(call.outputs[0].dtype))


def frexp(device: Device, x: Tensor) -> list[Tensor]:
    return [device.map(parts.mantissa, x), device.map(parts.exponent, x, dtype=DTYPES["i32"])]


def round(device: Device, x: Tensor, decimals: int) -> Tensor:
    if not decimals:
        return _rounding(arithmetic.round_to_even)(device, x)
    scale = device.constant(10.0 ** max(decimals, -decimals), F64)
    return device.map(parts.round_to_places, x, scale, device.constant(decimals > 0, I64))


def logit(device: Device, x: Tensor, eps: float | None) -> Tensor:
    if eps is None:
        return device.map(special.logit, x)
    return device.map(special.limited_logit, x, math.log1p(-eps) - math.log(eps) if eps else math.inf)


def deg2rad(device: Device, x: Tensor) -> Tensor:
    return device.map(arithmetic.multiply, x, math.pi / 180)


def rad2deg(device: Device, x: Tensor) -> Tensor:
    return device.map(arithmetic.multiply, x, 180 / math.pi)


def cast(device: Device, x: Tensor, target: DType, force_copy: bool) -> Tensor:
    return device.copy(x, target) if force_copy else device.cast(x, target)


def cast_like(device: Device, call: Call, x: Tensor) -> Tensor:
    return device.cast(x, dtype_of(call.outputs[0].dtype))
