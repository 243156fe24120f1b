"""Quantization. An op on quantized weights dequantizes them to the compute type, and runs its float op's kernel."""

from typing import Any

from opgold.fast.algorithms import gguf_blocks, gguf_readers, quantized_products, scans
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops import conv, moe, product
from opgold.fast.ops.activation import activate
from opgold.fast.scalar.arithmetic import add, clamp, divide, maximum, minimum, multiply, round_to_even
from opgold.fast.scalar.primitives import like, scalar, select
from opgold.spec.call import Call
from opgold.spec.dtypes import DType, dtype_of
from opgold.spec.quantization import ACTIVATION_BLOCKS, part_name, spread_of
from opgold.spec.rules.ops.quant import code_type

Scale = Tensor | float | None


@scalar
def _whole_code(x: Any, scale: Any, zero_point: Any, least: Any, most: Any) -> Any:
    return clamp(round_to_even(x / scale) + zero_point, least, most)


@scalar
def _float_code(x: Any, scale: Any, zero_point: Any, least: Any, most: Any) -> Any:
    return clamp(x / scale - (like(x, 0) - zero_point), least, most)


@scalar
def _dequantize(code: Any, scale: Any, zero_point: Any) -> Any:
    return (like(scale, code) - zero_point) * scale


@scalar
def _range_scale(low: Any, high: Any) -> Any:
    span = maximum(high, like(high, 0)) - minimum(low, like(low, 0))
    return select(span == 0, like(span, 1), span / like(span, 255))


@scalar
def _range_zero(low: Any, scale: Any) -> Any:
    return clamp(round_to_even(-low / scale), 0, 255)


def _spread(device: Device, call: Call, name: str, part: str, given: Scale, grain: int = 1) -> Tensor:
    """Scales or zero points in the compute type, ready to broadcast to the tensor, or to its runs of `grain`."""
    if not isinstance(given, Tensor):
        return device.constant(float(part == "scale") if given is None else given, call.dtype.compute)
    shape, axis, repeats = spread_of(call, name, part_name(name, part))
    values = device.reshape(device.cast(given, call.dtype.compute), shape)
    repeats = -(-repeats // grain)
    if repeats == 1:
        return values
    before, after = shape[:axis], shape[axis + 1 :]
    repeated = values.unsqueeze(axis + 1).broadcast_to((*before, shape[axis], repeats, *after))
    return device.reshape(repeated, (*before, shape[axis] * repeats, *after)).narrow(
        axis, 0, call.shape(name)[axis] // grain
    )


def _parts(device: Device, call: Call, name: str, scale: Scale, zero_point: Tensor | None) -> tuple[Tensor, Tensor]:
    return _spread(device, call, name, "scale", scale), _spread(device, call, name, "zero_point", zero_point)


def _codes(device: Device, x: Tensor, scale: Tensor, zero_point: Tensor, dtype: DType) -> Tensor:
    if dtype.inexact:
        return device.map(_float_code, x, scale, zero_point, -dtype.largest, dtype.largest, dtype=dtype)
    return device.map(_whole_code, x, scale, zero_point, *map(float, dtype.bounds), dtype=dtype)


def quantize_to_scheme(device: Device, call: Call, x: Tensor, scale: Scale) -> Tensor:
    if scale is not None:
        x = device.map(divide, x, _spread(device, call, "x", "scale", scale), dtype=x.dtype.compute)
    return gguf_blocks.pack(device, call["scheme"], x)


def quantize(device: Device, call: Call, x: Tensor, scale: Scale, zero_point: Tensor | None) -> Tensor:
    if call.args.get("scheme"):
        return quantize_to_scheme(device, call, x, scale)
    return _codes(device, x, *_parts(device, call, "x", scale, zero_point), dtype_of(call.outputs[0].dtype))


quantize_inplace_to_dense = quantize_inplace_to_quantized = quantize


def dequantized(
    device: Device, call: Call, name: str, codes: Tensor, scale: Scale, zero_point: Tensor | None
) -> Tensor:
    """The quantized parameter `name`, in the compute type."""
    compute = call.dtype.compute
    if not call["scheme"]:
        return device.map(_dequantize, codes, *_parts(device, call, name, scale, zero_point), dtype=compute)
    read = gguf_readers.read if call["scheme"] in gguf_readers.KINDS else gguf_blocks.unpack
    values = read(device, call["scheme"], codes, compute)
    return values if scale is None else device.map(multiply, values, _spread(device, call, name, "scale", scale))


def dequantize(device: Device, call: Call, x: Tensor, scale: Scale, zero_point: Tensor | None) -> Tensor:
    return dequantized(device, call, "x", x, scale, zero_point)


def quantize_dequantize(device: Device, call: Call, x: Tensor, scale: Scale, zero_point: Tensor | None) -> Tensor:
    parts = _parts(device, call, "x", scale, zero_point)
    codes = _codes(device, x, *parts, code_type(call, "code_dtype", "zero_point"))
    return device.map(_dequantize, codes, *parts, dtype=dtype_of(call.outputs[0].dtype))


def dynamic_quantize(device: Device, call: Call, x: Tensor) -> list[Tensor]:
    flat = device.reshape(x, (x.size,))
    low, high = (device.reshape(scans.fold(device, end, flat, (0,)), ()) for end in (minimum, maximum))
    scale = device.map(_range_scale, low, high, dtype=x.dtype.compute)
    zero_point = device.map(_range_zero, low, scale, dtype=scale.dtype)
    return [_codes(device, x, scale, zero_point, dtype_of(call.outputs[0].dtype)), scale, zero_point]


def _as_computed(device: Device, call: Call, x: Tensor, axis: int) -> Tensor:
    if call.args.get("compute_mode") in ACTIVATION_BLOCKS:
        return gguf_blocks.through_8_bits(device, x, axis, call["compute_mode"])
    return device.cast(x, x.dtype.compute)


def _is_by_block(call: Call, name: str, part: str, given: Scale) -> bool:
    """Whether these scales or zero points are the same throughout each block of a matrix's rows."""
    if not isinstance(given, Tensor):
        return True
    shape, axis, repeats = spread_of(call, name, part_name(name, part))
    return (axis == 1 and repeats % quantized_products.BLOCK == 0) or (repeats == 1 and shape[-1:] in ((), (1,)))


def _decoding_product(
    device: Device, call: Call, x: Tensor, name: str, codes: Tensor, scale: Scale, zero_point: Tensor | None
) -> Tensor | None:
    """x times the transposed weights, if they need not be dequantized first."""
    kind = call["scheme"] or codes.dtype.name
    if not quantized_products.suits(device, x, kind, codes):
        return None
    if call["scheme"]:
        known = kind in quantized_products.READERS and scale is None
        return quantized_products.product(device, x, kind, codes) if known else None
    parts = ("scale", scale), ("zero_point", zero_point)
    if not all(_is_by_block(call, name, *part) for part in parts):
        return None
    spread = (_spread(device, call, name, *part, quantized_products.BLOCK) for part in parts)
    return quantized_products.product(device, x, kind, codes, *spread)


def _times(
    device: Device,
    call: Call,
    x: Tensor,
    weights: tuple[str, Tensor, Scale, Tensor | None],
    bias: Tensor | None,
    transpose_a: bool,
    transpose_b: bool,
) -> Tensor:
    x, activation = _as_computed(device, call, x, -1 - transpose_a), call["activation"]
    if transpose_b and not transpose_a and (y := _decoding_product(device, call, x, *weights)):
        return activate(device, y if bias is None else device.map(add, y, bias), activation)
    return product.matmul(device, x, dequantized(device, call, *weights), bias, activation, transpose_a, transpose_b)


def qmatmul_woq(
    device: Device, call: Call, x: Tensor, other: Tensor, scale: Scale, zero_point: Tensor | None, bias: Tensor | None
) -> Tensor:
    return _times(device, call, x, ("other", other, scale, zero_point), bias, call["transpose_a"], call["transpose_b"])


def qlinear_woq(
    device: Device, call: Call, x: Tensor, weight: Tensor, scale: Scale, zero_point: Tensor | None, bias: Tensor | None
) -> Tensor:
    return _times(device, call, x, ("weight", weight, scale, zero_point), bias, False, weight.ndim == 2)


qmatmul_woq_, qlinear_woq_ = qmatmul_woq, qlinear_woq


def _filtering(
    device: Device, call: Call, x: Tensor, weight: Tensor, scale: Scale, zero_point: Tensor | None
) -> tuple[Tensor, Tensor]:
    filters = dequantized(device, call, "weight", weight, scale, zero_point)
    return _as_computed(device, call, x, 1 - weight.ndim), filters


def qconv_woq(
    device: Device, call: Call, x: Tensor, weight: Tensor, scale: Scale, zero_point: Tensor | None, bias: Tensor | None
) -> Tensor:
    operands = _filtering(device, call, x, weight, scale, zero_point)
    return conv.conv(device, call, *operands, bias, call["activation"], call.args.get("value", 0))


def qconv_transpose_woq(
    device: Device, call: Call, x: Tensor, weight: Tensor, scale: Scale, zero_point: Tensor | None, bias: Tensor | None
) -> Tensor:
    operands = _filtering(device, call, x, weight, scale, zero_point)
    return conv.conv_transpose(device, call, *operands, bias, call["activation"])


qconv1d_woq = qconv2d_woq = qconv3d_woq = qconv_woq
qconv_transpose1d_woq = qconv_transpose2d_woq = qconv_transpose3d_woq = qconv_transpose_woq


def qdeform_conv_woq(
    device: Device,
    call: Call,
    x: Tensor,
    weight: Tensor,
    scale: Scale,
    zero_point: Tensor | None,
    offset: Tensor,
    mask: Tensor | None,
    bias: Tensor | None,
) -> Tensor:
    operands = _filtering(device, call, x, weight, scale, zero_point)
    return conv.deform_conv(device, call, *operands, offset, mask, bias, call["offset_groups"], call["activation"])


def qmoe_woq(
    device: Device, call: Call, x: Tensor, router_logits: Tensor,
    fc1_experts: Tensor, fc1_scale: Scale, fc1_zero_point: Tensor | None, fc1_bias: Tensor | None,
    fc2_experts: Tensor, fc2_scale: Scale, fc2_zero_point: Tensor | None, fc2_bias: Tensor | None,
    fc3_experts: Tensor | None, fc3_scale: Scale, fc3_zero_point: Tensor | None, fc3_bias: Tensor | None,
    e_score_correction_bias: Tensor | None, router_weights: Tensor | None, shared_output: Tensor | None,
) -> Tensor:  # fmt: skip
    layers = [
        (dequantized(device, call, "fc1_experts", fc1_experts, fc1_scale, fc1_zero_point), fc1_bias),
        (dequantized(device, call, "fc2_experts", fc2_experts, fc2_scale, fc2_zero_point), fc2_bias),
        (fc3_experts and dequantized(device, call, "fc3_experts", fc3_experts, fc3_scale, fc3_zero_point), fc3_bias),
    ]
    router = router_logits, e_score_correction_bias, router_weights
    return moe.mixture(
        device, call, x, router, layers, shared_output, lambda rows: _as_computed(device, call, rows, -1)
    )
