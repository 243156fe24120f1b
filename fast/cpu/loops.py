"""Inner loops over one contiguous tile."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from opgold.fast.core import formats
from opgold.fast.core.device import Scalar, register_type
from opgold.fast.cpu import machine
from opgold.fast.cpu.compiling import loop, pointer_to
from opgold.fast.cpu.counted_loops import counting, smaller, use_widest_vectors
from opgold.fast.cpu.vectors import LONG, VECTORS
from opgold.fast.scalar.arithmetic import unchanged
from opgold.fast.scalar.primitives import like, scalar
from opgold.fast.scalar.shortcuts import Shortcut, shortcut_of
from opgold.spec.dtypes import F16, F32, DType

MOST_OPERANDS = 6
BLOCK = 64  # The elements that a tuned map takes at once.

# Bound by `specialise`.
FUNCTION: Any = None


def _map(n: int, out: Any, a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> None:
    machine.pointers_do_not_overlap()
    FUNCTION(n, out, (a, b, c, d, e, f))


def _load(n: int, tile: Any, memory: Any, stride: int) -> None:
    if stride == 1:
        for i in range(n):
            tile[i] = FUNCTION(memory[i])
    elif stride == -1:
        for i in range(n):
            tile[i] = FUNCTION(memory[-i])
    elif stride == 0:
        value = FUNCTION(memory[0])
        for i in range(n):
            tile[i] = value
    else:
        for i in range(n):
            tile[i] = FUNCTION(memory[i * stride])


def _store(n: int, tile: Any, memory: Any, stride: int) -> None:
    if stride == 1:
        for i in range(n):
            memory[i] = FUNCTION(tile[i])
    else:
        for i in range(n):
            memory[i * stride] = FUNCTION(tile[i])


class _Mapping(NamedTuple):
    function: Scalar
    shortcut: Shortcut | None
    encode: Scalar
    decoders: tuple[Scalar, ...]
    single: tuple[int, ...]
    vectors: int | None  # Side by side, in a tuned loop.


def _called(context: Any, builder: Any, function: Scalar, *arguments: tuple[Any, Any]) -> tuple[Any, Any]:
    """Arguments and the result are pairs of a value and its numba type."""
    typing, kind = context.typing_context, context.typing_context.resolve_value_type(function)
    signature = typing.resolve_function_type(kind, tuple(own for _, own in arguments), {})
    if isinstance(starred := signature.args[-1], types.BaseTuple):  # The function takes `*others`.
        named = len(signature.args) - 1
        others = context.make_tuple(builder, starred, [value for value, _ in arguments[named:]])
        arguments = (*arguments[:named], (others, starred))
    values = [context.cast(builder, *given, wanted) for given, wanted in zip(arguments, signature.args, strict=True)]
    return context.get_function(kind, signature)(builder, values), signature.return_type


def _emit_map(mapping: _Mapping, context: Any, builder: Any, signature: Any, values: Any) -> None:
    (n, out, pointers), (_, out_kind, kinds) = values, signature.args

    def operands(i: Any) -> Iterator[tuple[Any, Any]]:
        for place, decode in enumerate(mapping.decoders):
            at = builder.gep(builder.extract_value(pointers, place), [LONG(0) if place in mapping.single else i])
            yield _called(context, builder, decode, (builder.load(at), kinds[place].dtype))

    def apply(function: Scalar, start: Any, count: Any, vectors: int | None) -> None:
        with counting(builder, LONG(0), count, vectors=vectors) as offset:
            i = builder.add(start, offset)
            code = _called(context, builder, mapping.encode, _called(context, builder, function, *operands(i)))
            builder.store(context.cast(builder, *code, out_kind.dtype), builder.gep(out, [i]))

    def all_meet(condition: Scalar, start: Any) -> Any:
        verdict = cgutils.alloca_once(builder, cgutils.bool_t)
        builder.store(cgutils.true_bit, verdict)
        with counting(builder, LONG(0), LONG(BLOCK), vectors=mapping.vectors) as offset:
            meets, _ = _called(context, builder, condition, *operands(builder.add(start, offset)))
            builder.store(builder.and_(builder.load(verdict), meets), verdict)
        return builder.load(verdict)

    use_widest_vectors(builder)
    with builder.if_then(builder.icmp_signed(">", n, LONG(0))):
        if mapping.vectors is None:
            apply(mapping.function, LONG(0), n, None)
            return
        size = smaller(builder, n, LONG(BLOCK))
        with counting(builder, LONG(0), n, BLOCK) as first:
            start, done = smaller(builder, first, builder.sub(n, size)), builder.append_basic_block()
            with builder.if_then(builder.icmp_signed("==", size, LONG(BLOCK)), likely=True):
                applies, quick = mapping.shortcut or (None, mapping.function)
                with builder.if_then(all_meet(applies, start) if applies else cgutils.true_bit, likely=True):
                    apply(quick, start, LONG(BLOCK), mapping.vectors)
                    builder.branch(done)
            apply(mapping.function, start, size, 0)
            builder.branch(done)
            builder.position_at_end(done)


def _map_loop(mapping: _Mapping) -> Any:
    @intrinsic
    def run(_: Any, n: Any, out: Any, operands: Any) -> Any:
        return types.void(n, out, operands), partial(_emit_map, mapping)

    return run


@cache
def mapper(
    function: Scalar | None,
    result: DType,
    *operands: DType,
    register: DType | None = None,
    single: tuple[int, ...] = (),
    tuned: bool = False,
) -> int:
    """`(n, out, *operands)`. Results are rounded from `register`, if that is not their type. None has the address 0.

    The operands whose places are in `single` have one element, which repeats.

    A tuned loop takes a block at a time, whose vectors hide each other's latency. The last block overlaps the one
    before it, so `out` must be no operand. A block takes the function's shortcut if all of its elements can.
    """
    if function is None:
        return 0
    widest = max(dtype.dtype.itemsize for dtype in (result, *operands))
    mapping = _Mapping(
        function,
        shortcut_of(function, register_type(operands[0]).name) if tuned else None,
        encoder(register or result, result),
        tuple(map(decoder, operands)),
        single,
        min(2 * widest, VECTORS) if tuned else None,  # More would not fit in a block, or in the registers.
    )
    padded = (result, *operands, *[result] * MOST_OPERANDS)[: 1 + MOST_OPERANDS]
    pointers = (pointer_to(formats.storage_type(dtype)) for dtype in padded)
    return loop(_map, types.intp, *pointers, FUNCTION=_map_loop(mapping))


@scalar
def _decode_f16(code: np.uint16) -> Any:
    return machine.f32_of_f16(code)


@scalar
def _encode_f16(x: np.float32) -> Any:
    return machine.f16_of_f32(x)


def decoder(dtype: DType) -> Scalar:
    if dtype is register_type(dtype):
        return unchanged
    return _decode_f16 if dtype is F16 and machine.converts_f16() else formats.decoder(dtype)


@cache
def encoder(register: DType, dtype: DType) -> Scalar:
    if dtype is register:
        return unchanged
    native = (register, dtype) == (F32, F16) and machine.converts_f16()
    encode, held = _encode_f16 if native else formats.encoder(register, dtype), register.dtype.type(0)
    return scalar(lambda x: encode(like(held, x)))


@cache
def loader(dtype: DType) -> int:
    """`(n, tile, memory, stride)`."""
    pointers = pointer_to(register_type(dtype)), pointer_to(formats.storage_type(dtype))
    return loop(_load, types.intp, *pointers, types.intp, FUNCTION=decoder(dtype))


@cache
def storer(register: DType, dtype: DType) -> int:
    """`(n, tile, memory, stride)`."""
    pointers = pointer_to(register), pointer_to(formats.storage_type(dtype))
    return loop(_store, types.intp, *pointers, types.intp, FUNCTION=encoder(register, dtype))
