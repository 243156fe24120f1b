"""Rules of quantization. An op on quantized weights takes the rules of its float op, through `as_floats`."""

from math import prod
from typing import Any

from opgold.spec.call import Call, Meta, first_output, is_tensor
from opgold.spec.dtypes import DTYPES, F32, F64, DType, Shape, dtype_of
from opgold.spec.errors import ArgumentError, DTypeError
from opgold.spec.quantization import packed_shape, part_name, quantized_params, spread_of, unpacked_shape
from opgold.spec.rules import constraints, defaults, mixing, shapes, types
from opgold.spec.rules.named_axes import refuse_given
from opgold.spec.rules.table import Rules
from opgold.spec.schema import Rule


@defaults.rule
def second_axis(call: Call, x: str) -> int:
    return int(len(call.shape(x)) > 1)


@types.rule
def code_type(call: Call, *names: str) -> DType:
    return types.first_of(call, *names) if call.operands(*names) else DTYPES["u8"]


@types.rule
def scaled_type(call: Call, out_dtype: str, scale: str) -> DType:
    own = dtype_of(call[scale].dtype) if is_tensor(call[scale]) else F32
    return call[out_dtype] or (F32 if own.is_minifloat else own)


@types.rule
def compute_type_of(call: Call, x: str) -> DType:
    return types.first_of(call, x).compute


def _check_parts(call: Call, name: str, codes: DType) -> None:
    scale, zero_point = part_name(name, "scale"), part_name(name, "zero_point")
    if call.args.get("scheme"):
        refuse_given(call, "with a scheme", zero_point, "block_size")
    elif call[scale] is None:
        raise ArgumentError(call.name, scale, f"is required, unless {name} has a scheme")
    if is_tensor(call[scale]) and call[scale].dtype == F64.dtype and call.dtype is not F64:
        raise DTypeError(call.name, scale, f"cannot be f64 when the op works in {call.dtype}")
    spread_of(call, name, scale)
    if call.args.get(zero_point) is not None:
        if (found := dtype_of(call[zero_point].dtype)) is not codes:
            raise DTypeError(call.name, zero_point, f"must have the dtype of the codes, {codes}, but is {found}")
        spread_of(call, name, zero_point)


@constraints.rule
def scales_fit(call: Call, x: str, *typed: str) -> None:
    """For a float tensor, whose codes will have the dtype of the first of `typed` that is given."""
    _check_parts(call, x, code_type(call, *typed))


@constraints.rule
def hold_codes(call: Call, *names: str) -> None:
    """These parameters are quantized tensors, so each also takes a QTensor."""
    for name in names:
        if call[name] is None:
            refuse_given(call, f"without {name}", part_name(name, "scale"), part_name(name, "zero_point"))
            continue
        codes = dtype_of(call[name].dtype)
        if call["scheme"] and codes != "u8":
            raise DTypeError(call.name, name, f"must be the u8 bytes of {call['scheme']} blocks, but is {codes}")
        _check_parts(call, name, codes)


@shapes.rule
def packed(call: Call, x: str) -> Shape:
    return packed_shape(call, x)


@shapes.rule
def unpacked(call: Call, x: str) -> Shape:
    return unpacked_shape(call, x)


@shapes.rule
def one_number(_: Call) -> Shape:
    return ()


def _on_floats(table: Rules) -> None:
    @table
    def as_floats(call: Call, rule: Rule) -> Any:
        given = [name for name in quantized_params(call.op) if call[name] is not None]
        floats = call.on({name: Meta(unpacked_shape(call, name), call.dtype.dtype) for name in given})
        result = table.apply(rule, floats)
        for name, param in call.op.params.items():
            if not param.takes_tensors and floats[name] is not call[name]:
                call.resolve(name, floats[name])
        return result


for _table in (shapes.rule, constraints.rule, mixing.work):
    _on_floats(_table)


@mixing.work
def quantized_product(call: Call, weight: str) -> int:
    """Each weight takes several steps to dequantize."""
    weights = prod(unpacked_shape(call, weight))
    return 4 * weights + prod(call.shape("x")) * max(8, *first_output(call)[-1:], 0) // 8


@mixing.work
def quantizing(call: Call) -> int:
    return 4 * max(prod(call.shape("x")), prod(first_output(call)))
