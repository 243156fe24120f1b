"""Quantized operators: the standard's, and those into which ONNX Runtime fuses them."""

from collections.abc import Sequence
from functools import partial
from math import ceil, prod
from typing import Any

import numpy as np

from opgold.oracle.programs.building import constant
from opgold.oracle.programs.importers.onnx.builder import Ops, Translation, refuse
from opgold.oracle.programs.importers.onnx.files import dtype_of_code
from opgold.oracle.programs.importers.onnx.nodes import elementwise, reductions, windows
from opgold.oracle.programs.tracing import Symbol
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.quantization import SCHEMES


def _single(g: Ops, part: Symbol | None) -> Symbol | None:
    """A scale or zero point of one element is the whole tensor's, whatever its rank."""
    return g.shaped(part, ()) if part and prod(part.shape) == 1 else part


def _parts(g: Ops, scale: Symbol, zero_point: Symbol | None, axis: int, block_size: int) -> tuple[Any, ...]:
    if block_size or prod(scale.shape) != 1:
        return scale, zero_point, axis
    return _single(g, scale), _single(g, zero_point), None


def _quantize(
    g: Ops, x: Symbol, scale: Symbol, zero_point: Symbol | None = None, *, axis: int = 1, block_size: int = 0,
    output_dtype: int = 0, precision: int = 0, saturate: int = 1,
) -> Symbol:  # fmt: skip
    refuse(not saturate, "quantizing without saturation")
    if precision or not dtype_of(x.dtype).inexact:
        x, scale = (g.as_type(each, dtype_of_code(precision) if precision else scale.dtype) for each in (x, scale))
    dtype = dtype_of_code(output_dtype) if output_dtype else None
    return g.quantize(x, *_parts(g, scale, zero_point, axis, block_size), dtype, block_size)


def _dequantize(
    g: Ops, x: Symbol, scale: Symbol, zero_point: Symbol | None = None, *, axis: int = 1, block_size: int = 0,
    output_dtype: int = 0,
) -> Symbol:  # fmt: skip
    dtype = dtype_of_code(output_dtype) if output_dtype else scale.dtype
    scale, zero_point, own_axis = _parts(g, scale, zero_point, axis, block_size)
    if x.dtype != np.int32:
        return g.dequantize(x, scale, zero_point, own_axis, dtype, block_size)
    refuse(block_size or (zero_point and g.known(zero_point, "zero point").any()), "i32 with blocks or a zero point")
    scale = scale if own_axis is None else g.shaped(scale, scale.shape + (1,) * (x.ndim - 1 - axis % x.ndim))
    return g.as_type(g.mul(g.cast(x, "f32"), g.as_type(scale, np.float32)), dtype)


def _dequantize_packed(g: Ops, x: Symbol, *, format: str, shape: Sequence[int], output_dtype: int = 1) -> Symbol:
    refuse((scheme := format.removeprefix("gguf:")) not in SCHEMES, f"the format {format}")
    rows = g.reshape(x, [*shape[:-1], shape[-1] // SCHEMES[scheme].size * SCHEMES[scheme].nbytes])
    return g.dequantize(rows, out_dtype=dtype_of_code(output_dtype), scheme=scheme)


def _conv_integer(
    g: Ops, x: Symbol, weight: Symbol, x_zero: Any = None, weight_zero: Any = None, **options: Any
) -> Symbol:
    x, arguments = windows.filtering(g, x, weight, _single(g, x_zero), **options)
    return g.conv_integer(x, weight, x_zero, weight_zero, **arguments)


def _channels_first(
    translation: Translation, g: Ops, x: Symbol, *others: Any, channels_last: int = 0, **options: Any
) -> Symbol:
    if not channels_last:
        return translation(g, x, *others, **options)
    y = translation(g, g.permute(x, [0, x.ndim - 1, *range(1, x.ndim - 1)]), *others, **options)
    return g.permute(y, [0, *range(2, x.ndim), 1])


def _qlinear_conv(
    g: Ops, x: Symbol, x_scale: Symbol, x_zero: Symbol, weight: Symbol, *rest: Any, **options: Any
) -> Symbol:
    x, arguments = windows.filtering(g, x, weight, _single(g, x_zero), **options)
    return g.qlinear_conv(x, x_scale, x_zero, weight, *rest, **arguments)


def _scaled_sums(g: Ops, sums: Symbol, a_scale: Symbol, b_scale: Symbol) -> Symbol:
    return g.mul(g.cast(sums, "f32"), g.mul(g.as_type(a_scale, np.float32), g.as_type(b_scale, np.float32)))


def _matmul_to_float(
    g: Ops,
    a: Symbol,
    b: Symbol,
    a_scale: Symbol,
    b_scale: Symbol,
    a_zero: Any = None,
    b_zero: Any = None,
    bias: Any = None,
) -> Symbol:
    return g.plus(
        g.as_type(_scaled_sums(g, g.matmul_integer(a, b, a_zero, b_zero), a_scale, b_scale), a_scale.dtype), bias
    )


def _dynamic_matmul(g: Ops, a: Symbol, b: Symbol, b_scale: Symbol, b_zero: Any = None, bias: Any = None) -> Symbol:
    codes, scale, zero_point = g.dynamic_quantize(a)
    return _matmul_to_float(g, codes, b, scale, b_scale, zero_point, b_zero, bias)


def _gemm(
    g: Ops, a: Symbol, a_scale: Symbol, a_zero: Any, b: Symbol, b_scale: Symbol, b_zero: Any = None, bias: Any = None,
    y_scale: Any = None, y_zero: Any = None, *, alpha: float = 1.0, transA: int = 0, transB: int = 0,
) -> Symbol:  # fmt: skip
    a, b = g.transpose(a, 0, 1) if transA else a, g.transpose(b, 0, 1) if transB else b
    y = g.times(_scaled_sums(g, g.plus(g.matmul_integer(a, b, a_zero, b_zero), bias), a_scale, b_scale), alpha)
    return _quantize(g, y, y_scale, y_zero) if y_scale else y


def _between_codes(translation: Translation, operands: int, g: Ops, *inputs: Any, **options: Any) -> Symbol:
    """Each operand comes with its scale and zero point, and those of the result come last."""
    scale, zero_point, *_ = *inputs[3 * operands :], None
    floats = (_dequantize(g, *inputs[3 * operand : 3 * operand + 3]) for operand in range(operands))
    return _quantize(g, translation(g, *floats, **options), scale, zero_point or constant(0, inputs[0].dtype))


def _concat(g: Ops, scale: Symbol, zero_point: Symbol, *inputs: Symbol, axis: int) -> Symbol:
    return _between_codes(lambda _, *xs: g.concat(list(xs), axis), len(inputs) // 3, g, *inputs, scale, zero_point)


def _softmax(g: Ops, x: Symbol, *, opset: int, axis: int = -1) -> Symbol:
    g.opset = opset
    return reductions.NODES["Softmax"](g, x, axis=axis)


def _unpacked(packed: Array, bits: int, count: int) -> Array:
    """Each row's first codes. A byte holds its first one in its low bits."""
    codes = packed[..., None] >> np.arange(0, 8, bits, dtype=np.uint8) & np.uint8(2**bits - 1)
    return np.ascontiguousarray(codes.reshape(len(packed), -1)[:, :count])


def _in_int8(g: Ops, x: Symbol, block_size: int) -> Symbol:
    """At accuracy level 4, ONNX Runtime rounds each block of activations to int8."""
    blocks = g.unflatten(g.pad(x, [0, -x.shape[-1] % block_size]), -1, [-1, block_size])
    scales = g.clamp_min(g.div(g.amax(g.abs(blocks), [-1]), 127), dtype_of(x.dtype).smallest_normal)
    return g.quantize_dequantize(x, scales, quant_axis=-1, code_dtype="i8", block_size=block_size)


def _matmul_n_bits(
    g: Ops, x: Symbol, packed: Symbol, scales: Symbol, zero_points: Symbol | None = None, groups: Symbol | None = None,
    bias: Symbol | None = None, *, K: int, N: int, block_size: int, bits: int = 4, accuracy_level: int = 0,
) -> Symbol:  # fmt: skip
    refuse(groups or bits not in (2, 4, 8), f"g_idx, or {bits} bits,")
    refuse(zero_points and zero_points.dtype != np.uint8, "a zero point that is a float")
    codes, blocks = _unpacked(g.known(packed, "weight").reshape(N, -1), bits, K), ceil(K / block_size)
    if zero_points:
        zeros = _unpacked(g.known(zero_points, "zero point").reshape(N, -1), bits, blocks)
    else:
        zeros = np.full((N, blocks), 2 ** (bits - 1), np.uint8)
    parts = {"scale": g.shaped(scales, (N, blocks)), "zero_point": constant(zeros), "quant_axis": 1}
    x = _in_int8(g, x, block_size) if accuracy_level == 4 else x
    return g.qlinear_woq(x, constant(codes), bias, block_size=block_size, **parts)


_STANDARD: dict[str, Translation] = {
    "QuantizeLinear": _quantize,
    "DequantizeLinear": _dequantize,
    "DequantizePacked": _dequantize_packed,
    "DynamicQuantizeLinear": lambda g, x: tuple(g.dynamic_quantize(x)),
    "MatMulInteger": lambda g, *inputs: g.matmul_integer(*inputs),
    "ConvInteger": _conv_integer,
    "QLinearMatMul": lambda g, *inputs: g.qlinear_matmul(*inputs),
    "QLinearConv": _qlinear_conv,
}
_RUNTIME: dict[str, Translation] = {
    "QuantizeLinear": _quantize,
    "DequantizeLinear": _dequantize,
    "MatMulIntegerToFloat": _matmul_to_float,
    "DynamicQuantizeMatMul": _dynamic_matmul,
    "MatMulNBits": _matmul_n_bits,
    "QGemm": _gemm,
    "QLinearConv": partial(_channels_first, _qlinear_conv),
    "QLinearConcat": _concat,
    "QLinearSoftmax": partial(_between_codes, _softmax, 1),
    **{f"QLinear{kind}": partial(_between_codes, elementwise.NODES[kind], 2) for kind in ("Add", "Mul")},
    **{f"QLinear{kind}": partial(_between_codes, elementwise.NODES[kind], 1) for kind in ("Sigmoid", "LeakyRelu")},
    **{
        f"QLinear{kind}": partial(_channels_first, partial(_between_codes, windows.NODES[kind], 1))
        for kind in ("AveragePool", "GlobalAveragePool")
    },
}
NODES = _STANDARD | {f"com.microsoft.{kind}": translation for kind, translation in _RUNTIME.items()}
