"""Inner loops that are written as LLVM code on whole vectors, and the pieces that they share.

A routine is a C function of integers and addresses. Drivers call it through `call`, so one driver serves every dtype.
"""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from opgold.fast.cpu.compiling import loop
from opgold.fast.cpu.machine import converts_f16
from opgold.fast.cpu.vectors import INT, LONG, VECTOR_BYTES, call_intrinsic, splat
from opgold.spec.dtypes import BF16, F16, F32, F64, I64, DType

_SHORT = ir.IntType(16)
_ELEMENTS = {"f32": ir.FloatType(), "f64": ir.DoubleType(), "f16": _SHORT, "bf16": _SHORT, "i64": LONG}

BODY: Any = None  # Bound by `specialise`.


def _run(*words: int) -> None:
    BODY(words)


@cache
def routine(emit: Callable[..., None], *settings: Any) -> int:
    """The address of the code that `emit(builder, *settings, *words)` writes."""
    count = len(inspect.signature(emit).parameters) - 1 - len(settings)

    @intrinsic
    def body(_: Any, words: Any) -> Any:
        def write_body(context: Any, builder: Any, _: Any, values: Any) -> Any:
            emit(builder, *settings, *cgutils.unpack_tuple(builder, values[0]))
            return context.get_dummy_value()

        return types.void(words), write_body

    return loop(_run, types.StarArgTuple([types.intp] * count), BODY=body)


def is_converted(dtype: DType) -> bool:
    """Whether `read` and `write` take this float dtype."""
    return dtype in (F32, F64, BF16) or (dtype is F16 and converts_f16())


def lanes_of(dtype: DType) -> int:
    return VECTOR_BYTES // dtype.compute.dtype.itemsize


def vector_type(dtype: DType) -> Any:
    return ir.VectorType(_ELEMENTS[dtype.compute.name], lanes_of(dtype))


def pointer(builder: Any, address: Any, dtype: DType) -> Any:
    return builder.inttoptr(address, _ELEMENTS[dtype.name].as_pointer())


def moved(builder: Any, place: Any, *steps: Any) -> Any:
    """A pointer, after steps that are numbers or values."""
    for step in steps:
        place = builder.gep(place, [LONG(step) if isinstance(step, int) else step])
    return place


def entry(builder: Any, table: Any, index: Any) -> Any:
    """Of a table of i64, given its address."""
    return builder.load(moved(builder, pointer(builder, table, I64), index))


def _masked(builder: Any, vector: Any, count: Any) -> tuple[str, Any]:
    """The name that LLVM's intrinsics give a type, and the mask of its first lanes."""
    element = {"float": "f32", "double": "f64"}.get(str(vector.element), vector.element)
    places = ir.VectorType(INT, vector.count)(list(range(vector.count)))
    mask = builder.icmp_signed("<", places, splat(builder, builder.trunc(count, INT), vector.count))
    return f"v{vector.count}{element}", mask


def read_stored(builder: Any, place: Any, lanes: int, count: Any = None) -> Any:
    """A vector, or only its first `count` lanes, with zeros after them."""
    vector = ir.VectorType(place.type.pointee, lanes)
    if count is None:
        return builder.load(builder.bitcast(place, vector.as_pointer()), align=1)
    name, mask = _masked(builder, vector, count)
    return call_intrinsic(builder, f"masked.load.{name}.p0", vector, place, INT(1), mask, vector(None))


def read(builder: Any, dtype: DType, place: Any, count: Any = None) -> Any:
    """As `read_stored`, in the compute type."""
    lanes = lanes_of(dtype)
    stored, words = read_stored(builder, place, lanes, count), ir.VectorType(INT, lanes)
    if dtype is BF16:
        return builder.bitcast(builder.shl(builder.zext(stored, words), words(16)), vector_type(F32))
    if dtype is F16:
        return builder.fpext(builder.bitcast(stored, ir.VectorType(ir.HalfType(), lanes)), vector_type(F32))
    return stored


def _encoded(builder: Any, dtype: DType, value: Any) -> Any:
    words, codes = ir.VectorType(INT, value.type.count), ir.VectorType(_SHORT, value.type.count)
    if dtype is F16:
        return builder.bitcast(builder.fptrunc(value, ir.VectorType(ir.HalfType(), codes.count)), codes)
    if dtype is BF16:  # The instruction for this would flush subnormals.
        bits = builder.bitcast(value, words)
        nearest = builder.add(builder.add(bits, words(0x7FFF)), builder.and_(builder.lshr(bits, words(16)), words(1)))
        kept = builder.select(builder.fcmp_unordered("uno", value, value), builder.or_(bits, words(1 << 22)), nearest)
        return builder.trunc(builder.lshr(kept, words(16)), codes)
    if dtype is I64:
        indices = builder.bitcast(value, ir.VectorType(ir.IntType(8 * VECTOR_BYTES // words.count), words.count))
        return builder.sext(indices, ir.VectorType(LONG, words.count))
    return value


def write(builder: Any, dtype: DType, value: Any, place: Any, count: Any = None) -> None:
    """Round a vector and store it, or only its first `count` lanes. For i64, its bits are taken as integers."""
    write_stored(builder, _encoded(builder, dtype, value), place, count)


def write_stored(builder: Any, stored: Any, place: Any, count: Any = None) -> None:
    if count is None:
        builder.store(stored, builder.bitcast(place, stored.type.as_pointer()), align=1)
    else:
        name, mask = _masked(builder, stored.type, count)
        call_intrinsic(builder, f"masked.store.{name}.p0", ir.VoidType(), stored, place, INT(1), mask)


def fetch(builder: Any, place: Any, closeness: int = 3) -> None:
    """Start to fetch a cache line: into the first cache, or at a closeness of 2 into the second."""
    line = builder.bitcast(place, cgutils.voidptr_t)
    call_intrinsic(builder, "prefetch.p0", ir.VoidType(), line, INT(0), INT(closeness), INT(1))
