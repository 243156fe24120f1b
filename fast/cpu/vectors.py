"""The machine's vectors, and pieces of LLVM code that work on them."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils

from opgold.fast.cpu.machine import has_feature

# 6 × 4 accumulators fill most of AVX-512's 32 registers, and 6 × 2 most of the 16 that others have.
ROWS = 6
VECTOR_BYTES, VECTORS = (64, 4) if has_feature("avx512f") else (32 if has_feature("avx") else 16, 2)
PANEL_BYTES = VECTOR_BYTES * VECTORS


class _Bfloat(ir.Type):
    """llvmlite lacks this type."""

    def _to_string(self) -> str:
        return "bfloat"


INT, LONG, BFLOAT = ir.IntType(32), ir.IntType(64), _Bfloat()


def call_intrinsic(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values)


def bytes_of(element: Any) -> int:
    return 4 if isinstance(element, ir.FloatType) else 8


def suffix_of(vector: Any) -> str:
    return f"v{vector.count}f{8 * bytes_of(vector.element)}"


def vector_of(context: Any, pointer: Any) -> Any:
    return ir.VectorType(context.get_value_type(pointer.dtype), VECTOR_BYTES * 8 // pointer.dtype.bitwidth)


def splat(builder: Any, value: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(INT, lanes)(None))


def lane_mask(builder: Any, first: Any, count: Any, lanes: int, step: int) -> Any:
    """For the memory that lanes span when they are a step apart. It is true from the first to the last of `count`."""
    low, span = (builder.mul(builder.trunc(n, INT), INT(step)) for n in (first, builder.sub(count, LONG(1))))
    places = builder.sub(ir.VectorType(INT, lanes * step)(list(range(lanes * step))), splat(builder, low, lanes * step))
    return builder.icmp_unsigned("<=", places, splat(builder, span, lanes * step))


def load(builder: Any, vector: Any, pointer: Any) -> Any:
    return builder.load(builder.bitcast(pointer, vector.as_pointer()), align=bytes_of(vector.element))


def store(builder: Any, value: Any, pointer: Any) -> None:
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), bytes_of(value.type.element))


def load_some(builder: Any, vector: Any, pointer: Any, mask: Any) -> Any:
    """Lanes outside the mask are 0, and their memory is not touched."""
    span = ir.VectorType(vector.element, mask.type.count)
    loaded = call_intrinsic(
        builder, f"masked.load.{suffix_of(span)}.p0", span, pointer, INT(bytes_of(span.element)), mask, span(None)
    )
    lanes = list(range(0, span.count, span.count // vector.count))
    return builder.shuffle_vector(loaded, loaded, ir.VectorType(INT, vector.count)(lanes))


def store_some(builder: Any, value: Any, pointer: Any, count: Any) -> None:
    """At most `count` lanes. A mask is the last resort, since AMD's masked stores are slow."""
    vector = value.type
    with builder.if_else(builder.icmp_signed(">=", count, LONG(vector.count)), likely=True) as (whole, part):
        with whole:
            store(builder, value, pointer)
        with part:
            stored = value, pointer, INT(bytes_of(vector.element)), lane_mask(builder, LONG(0), count, vector.count, 1)
            call_intrinsic(builder, f"masked.store.{suffix_of(vector)}.p0", ir.VoidType(), *stored)
