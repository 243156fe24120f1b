"""Integer inference. Sums are exact, and so is their rescaling, except where it is done in floats."""

import numpy as np

from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rounding import nearest
from opgold.reference.ops import conv, product
from opgold.reference.ops.quant.codes import Codes, is_power_of_two, to_codes
from opgold.spec.call import Call
from opgold.spec.dtypes import F32, Array, Shape, dtype_of
from opgold.spec.rules.ops.integer import channel_part_shape, row_part_shape

ZeroPoint = Integer | Real  # A plain number has the op's type, which may be a float.


def _centred(codes: Integer, zero_point: ZeroPoint, shape: Shape) -> Integer:
    offset = zero_point.near if isinstance(zero_point, Real) else zero_point.value
    return Integer(codes.model, codes.value.astype(np.int32) - offset.astype(np.int32).reshape(shape))


def matmul_integer(
    call: Call, x: Integer, other: Integer, x_zero_point: ZeroPoint, other_zero_point: ZeroPoint
) -> Integer:
    rows = _centred(x, x_zero_point, row_part_shape(call, "x_zero_point"))
    sums = product.matmul(rows, _centred(other, other_zero_point, other_zero_point.shape), None, None)
    assert isinstance(sums, Integer)
    return sums


def conv_integer(
    call: Call, x: Integer, weight: Integer, x_zero_point: ZeroPoint, weight_zero_point: ZeroPoint, bias: Integer | None
) -> Integer:
    filters = _centred(weight, weight_zero_point, channel_part_shape(call, "weight_zero_point", weight.ndim - 1))
    sums = conv.conv(call, _centred(x, x_zero_point, ()), filters, bias, None)
    assert isinstance(sums, Integer)
    return sums


def _halves_up(n: Array, bits: Array) -> Array:
    """n / 2^bits, rounded."""
    return n + (1 << bits >> 1) >> bits


def _halves_away(n: Array, bits: Array) -> Array:
    return np.sign(n) * _halves_up(np.abs(n), bits)


def _halves_to_even(n: Array, bits: Array) -> Array:
    up = _halves_up(n, bits)
    was_tie = (bits > 0) & ((up << bits) - n == 1 << bits >> 1)
    return up - was_tie * (up & 1)


def requantize(
    call: Call, model: Model, x: Integer, multiplier: Integer, shift: Integer, zero_point: Integer, rounding: str
) -> Codes:
    n, m, s = (each.value.astype(np.int64) for each in (x, multiplier, shift))
    dtype = call["out_dtype"]
    if rounding == "double":
        exact = _halves_away(_halves_up(n * m, 31 - np.maximum(s, 0)), np.maximum(-s, 0))
    else:
        exact = (_halves_up if rounding == "single" else _halves_to_even)(n * m, 31 - s)
    other = exact
    if rounding == "float" and dtype.dtype.itemsize < 4 and not model.ideal:
        other = np.rint(n.astype(np.float32) * np.ldexp(m.astype(np.float64), s - 31).astype(np.float32))
    exact, other = (np.clip(np.asarray(y, np.float64) + zero_point.value, *dtype.bounds) for y in (exact, other))
    return Codes(model, *map(np.asarray, (exact, np.minimum(exact, other), np.maximum(exact, other))))


def _rescaled(call: Call, sums: Integer, scales: tuple[Real, Real], y_scale: Real, y_zero_point: Integer) -> Codes:
    """Each step has a relative error, so the order in which a kernel takes them makes no difference."""
    whole, y_scale = sums.value.astype(np.float64), y_scale.reshape(())
    lost = np.abs(whole - nearest(whole, F32)) * (not sums.model.ideal)
    steps = Real.of(sums.model, np.asarray(whole), np.asarray(lost)) * (scales[0] * scales[1] / y_scale)
    is_exact = (lost == 0) & is_power_of_two(scales[0]) & is_power_of_two(scales[1]) & is_power_of_two(y_scale)
    steps.radius = np.where(is_exact & (steps.radius < np.inf), 0, steps.radius)
    return to_codes(steps, float(y_zero_point.value.reshape(())), dtype_of(call.outputs[0].dtype))


def qlinear_matmul(
    call: Call, x: Integer, x_scale: Real, x_zero_point: ZeroPoint,
    other: Integer, other_scale: Real, other_zero_point: ZeroPoint, y_scale: Real, y_zero_point: Integer,
) -> Codes:  # fmt: skip
    sums = matmul_integer(call, x, other, x_zero_point, other_zero_point)
    # The scales follow the axes of a matrix, of which a vector lacks one.
    lacking = (-2,) * (x.ndim == 1) + (-1,) * (other.ndim == 1)
    sums = sums.move(lambda array: np.expand_dims(array, lacking))
    scales = x_scale.reshape(row_part_shape(call, "x_scale")), other_scale
    return _rescaled(call, sums, scales, y_scale, y_zero_point).move(lambda array: array.squeeze(lacking))


def qlinear_conv(
    call: Call, x: Integer, x_scale: Real, x_zero_point: ZeroPoint,
    weight: Integer, weight_scale: Real, weight_zero_point: ZeroPoint,
    y_scale: Real, y_zero_point: Integer, bias: Integer | None,
) -> Codes:  # fmt: skip
    sums = conv_integer(call, x, weight, x_zero_point, weight_zero_point, bias)
    scales = x_scale.reshape(()), weight_scale.reshape(channel_part_shape(call, "weight_scale", weight.ndim - 2))
    return _rescaled(call, sums, scales, y_scale, y_zero_point)
