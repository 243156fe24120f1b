from dataclasses import replace
from math import prod

import numpy as np

from opgold.reference.arithmetic.ball import Ball
from opgold.reference.arithmetic.enclosure import distance
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.real import Real
from opgold.reference.ops import conv, moe, product
from opgold.reference.ops.quant.codes import Codes, quotient, to_codes
from opgold.reference.ops.quant.gguf_blocks import Groups, pack
from opgold.reference.ops.quant.quantized import Quantized, as_computed, operands, part_of
from opgold.spec.call import Call, first_output, is_tensor
from opgold.spec.dtypes import U8, Array, DType, dtype_of
from opgold.spec.quantization import unpacked_shape
from opgold.spec.rules.ops.quant import code_type


def _codes(call: Call, x: Real, dtype: DType) -> Codes:
    scale, zero_point = (part_of(x.model, call, "x", part) for part in ("scale", "zero_point"))
    # ONNX divides in the scale's type.
    narrow = is_tensor(call["scale"]) and dtype_of(call["scale"].dtype) is call.dtype
    return to_codes(quotient(x, scale, narrow), zero_point.near, dtype)


def groups_of(call: Call, x: Real) -> Groups:
    return Groups(call["scheme"], x if call["scale"] is None else quotient(x, part_of(x.model, call, "x", "scale")))


def quantize(call: Call, x: Real) -> Ball:
    if not call.args.get("scheme"):
        return _codes(call, x, dtype_of(call.outputs[0].dtype))
    groups = groups_of(call, x)
    scales = groups.scales.value
    return Integer(x.model, pack(groups.name, scales, groups.steps(scales).value).reshape(first_output(call)))


quantize_to_scheme = quantize_inplace_to_dense = quantize_inplace_to_quantized = quantize


def dequantize(call: Call, model: Model) -> Real:
    weights = Quantized.in_call(model, call, "x")
    return weights.product() if call["scheme"] else weights.dequantized()


def quantize_dequantize(call: Call, x: Real) -> Real:
    dtype = code_type(call, "code_dtype", "zero_point")
    scale, zero_point = (part_of(x.model, call, "x", part) for part in ("scale", "zero_point"))
    codes = _codes(call, x, dtype)

    def restored(values: Array) -> Real:
        return Quantized.of(Real.of(x.model, values), zero_point.near, scale, not dtype.inexact).dequantized()

    y = restored(codes.value)
    if (codes.low < codes.high).any():
        ends = restored(codes.low), restored(codes.high)
        low, high = np.fmin(*(end.near - end.radius for end in ends)), np.fmax(*(end.near + end.radius for end in ends))
        y = y.widened(np.fmax(distance(y.near, low), distance(y.near, high)))
        y = y if codes.unknown(dtype).any() else y.replaced(limits=(low, high))
    return y.unjudged_where(codes.unknown(dtype))


def range_of(x: Real) -> tuple[Real, Codes]:
    """The scale and zero point with which u8 spans the elements and zero."""
    model, radius = x.model, np.asarray(np.max(x.radius, initial=0))
    ends = (np.asarray(end(x.near, initial=0)) for end in (np.min, np.max))
    low, high = (Real.of(model, end, radius) for end in ends)
    scale = Real.of(model, np.ones(())) if low.reach == high.reach == 0 else (high - low) / 255
    scale = scale.unjudged_where(~np.isfinite(scale.near))
    return scale, to_codes(-low / scale, 0, U8)


def dynamic_quantize(x: Real) -> tuple[Codes, Real, Codes]:
    scale, zero_point = range_of(x)
    steps = x / scale
    low, high = to_codes(steps, zero_point.low, U8).low, to_codes(steps, zero_point.high, U8).high
    return replace(to_codes(steps, zero_point.value, U8), low=low, high=high), scale, zero_point


def qmatmul_woq(
    call: Call, x: Real, bias: Real | None, activation: str | None, transpose_a: bool, transpose_b: bool
) -> Ball:
    return product.matmul(*operands(call, x, "other", -1 - transpose_a), bias, activation, transpose_a, transpose_b)


def qlinear_woq(call: Call, x: Real, bias: Real | None, activation: str | None) -> Ball:
    return product.linear(*operands(call, x, "weight", -1), bias, activation, 1, None)


qmatmul_woq_, qlinear_woq_ = qmatmul_woq, qlinear_woq


def _filtering(call: Call, x: Real) -> tuple[Real, Real]:
    sizes = unpacked_shape(call, "weight")[2:]
    return operands(call, x, "weight", -1 - len(sizes), prod(sizes))


def qconv_woq(call: Call, x: Real, bias: Real | None, activation: str | None, value: Real) -> Ball:
    return conv.conv(call, *_filtering(call, x), bias, activation, value)


def qconv1d_woq(call: Call, x: Real, bias: Real | None, activation: str | None) -> Ball:
    return conv.conv(call, *_filtering(call, x), bias, activation)


def qconv_transpose_woq(call: Call, x: Real, bias: Real | None, activation: str | None) -> Ball:
    return conv.conv_transpose(call, *_filtering(call, x), bias, activation)


qconv2d_woq = qconv3d_woq = qconv1d_woq
qconv_transpose1d_woq = qconv_transpose2d_woq = qconv_transpose3d_woq = qconv_transpose_woq


def qdeform_conv_woq(
    call: Call, x: Real, offset: Real, mask: Real | None, bias: Real | None, offset_groups: int, activation: str | None
) -> Ball:
    return conv.deform_conv(call, *_filtering(call, x), offset, mask, bias, offset_groups, activation)


def qmoe_woq(
    call: Call,
    x: Real,
    router_logits: Real,
    fc1_bias: Real | None,
    fc2_bias: Real | None,
    fc3_bias: Real | None,
    e_score_correction_bias: Real | None,
    router_weights: Real | None,
    shared_output: Real | None,
) -> Real:
    def experts(name: str) -> Real | None:
        if call[name] is None:
            return None
        return Quantized.in_call(x.model, call, name).as_weights(unpacked_shape(call, name)[-1])

    layers = [(experts(f"fc{n}_experts"), bias) for n, bias in enumerate((fc1_bias, fc2_bias, fc3_bias), 1)]
    router = router_logits, e_score_correction_bias, router_weights
    return moe.mixture(call, x, router, layers, shared_output, lambda rows: as_computed(call, rows, -1))
