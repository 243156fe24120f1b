"""Vectors as values in compiled code, for loops whose width, order and ragged end LLVM must not choose.

`lanewise` applies any scalar function to them, so the maths is still written once.
"""

from collections.abc import Callable, Sequence
from functools import cache, reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from opgold.fast.core.device import Scalar
from opgold.fast.cpu.counted_loops import counting
from opgold.fast.cpu.loops import encoder
from opgold.fast.cpu.machine import has_feature
from opgold.fast.cpu.map_code import Typed, called
from opgold.fast.cpu.vectors import BFLOAT, INT, LONG, call_intrinsic, splat
from opgold.fast.scalar.primitives import scalar
from opgold.spec.dtypes import BF16, F32, DType

# LLVM vectorises a loop over so many lanes. Where it cannot do as it is told, it prints a remark.
FEWEST_LANES, MOST_LANES = 4, 64


class Lanes(types.Type):
    """So many numbers of one type. A complex number takes two of the LLVM vector's words."""

    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count, self.word = dtype, count, getattr(dtype, "underlying_float", dtype)
        self.words = dtype.bitwidth // self.word.bitwidth
        super().__init__(f"{dtype}x{count}")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        word = manager.lookup(kind.word).get_value_type()
        super().__init__(manager, kind, ir.VectorType(word, kind.count * kind.words))


def _is_between(builder: Any, kind: Lanes, first: Any, stop: Any) -> Any:
    """A mask of the lanes from `first` to before `stop`."""
    size = kind.count * kind.words
    numbers = ir.VectorType(INT, size)([word // kind.words for word in range(size)])
    low, high = (splat(builder, builder.trunc(each, INT), size) for each in (first, stop))
    return builder.and_(builder.icmp_signed(">=", numbers, low), builder.icmp_signed("<", numbers, high))


def _whole_or_masked(
    builder: Any, kind: Lanes, count: Typed, whole: Callable[[], Any], masked: Callable[[str, Any], Any]
) -> None:
    """`masked` gets the suffix of LLVM's intrinsic, and the mask."""
    if getattr(count[1], "literal_value", 0) >= kind.count:
        whole()
        return
    with builder.if_else(builder.icmp_signed(">=", count[0], LONG(kind.count))) as (enough, short):
        with enough:
            whole()
        with short:
            letter = "f" if isinstance(kind.word, types.Float) else "i"
            suffix = f"v{kind.count * kind.words}{letter}{kind.word.bitwidth}.p0"
            masked(suffix, _is_between(builder, kind, LONG(0), count[0]))


@intrinsic(prefer_literal=True)
def load(_: Any, pointer: Any, index: Any, count: Any, lanes: Any) -> Any:
    """A vector of so many lanes. Those beyond `count` are 0, and their memory is not touched."""
    kind = Lanes(pointer.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector = context.get_value_type(kind)
        place = builder.bitcast(builder.gep(values[0], [values[1]]), vector.as_pointer())
        result = cgutils.alloca_once(builder, vector)
        _whole_or_masked(
            builder,
            kind,
            (values[2], count),
            lambda: builder.store(builder.load(place, align=1), result),
            lambda suffix, mask: builder.store(
                call_intrinsic(builder, f"masked.load.{suffix}", vector, place, INT(1), mask, vector(None)), result
            ),
        )
        return builder.load(result)

    return kind(pointer, index, count, lanes), emit


@intrinsic(prefer_literal=True)
def store(_: Any, pointer: Any, index: Any, count: Any, vector: Any) -> Any:
    """At most `count` lanes."""
    if vector.dtype != pointer.dtype:
        return None

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        value = values[3]
        place = builder.bitcast(builder.gep(values[0], [values[1]]), value.type.as_pointer())
        _whole_or_masked(
            builder,
            vector,
            (values[2], count),
            lambda: builder.store(value, place, align=1),
            lambda suffix, mask: call_intrinsic(
                builder, f"masked.store.{suffix}", ir.VoidType(), value, place, INT(1), mask
            ),
        )
        return context.get_dummy_value()

    return types.void(pointer, index, count, vector), emit


@intrinsic
def misalignment(_: Any, pointer: Any, index: Any) -> Any:
    """How many elements of its cache line come before this one."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        offset = builder.and_(builder.ptrtoint(builder.gep(values[0], [values[1]]), LONG), LONG(63))
        return builder.udiv(offset, LONG(pointer.dtype.bitwidth // 8))

    return types.intp(pointer, index), emit


@intrinsic
def stream(_: Any, pointer: Any, index: Any, vector: Any) -> Any:
    """Store an aligned vector past the cache, which then need not read its line first. A `fence` must follow."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        place = builder.bitcast(builder.gep(values[0], [values[1]]), values[2].type.as_pointer())
        written = builder.store(values[2], place, align=min(vector.count * vector.dtype.bitwidth // 8, 64))
        written.set_metadata("nontemporal", builder.module.add_metadata([INT(1)]))
        return context.get_dummy_value()

    return types.void(pointer, index, vector), emit


@intrinsic(prefer_literal=True)
def filled(_: Any, value: Any, lanes: Any) -> Any:
    kind = Lanes(types.unliteral(value), lanes.literal_value)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        words = cgutils.unpack_tuple(builder, values[0], 2) if kind.words > 1 else values[:1]
        vector = context.get_value_type(kind)(ir.Undefined)
        for place, word in enumerate(words):
            vector = builder.insert_element(vector, word, INT(place))
        order = list(range(kind.words)) * kind.count
        return builder.shuffle_vector(vector, vector, ir.VectorType(INT, len(order))(order))

    return kind(kind.dtype, lanes), emit


@intrinsic(prefer_literal=True)
def lane_numbers(_: Any, lanes: Any) -> Any:
    count = lanes.literal_value
    return Lanes(types.int32, count)(lanes), lambda *_: ir.VectorType(INT, count)(list(range(count)))


@intrinsic
def between(_: Any, first: Any, stop: Any, inside: Any, outside: Any) -> Any:
    """One vector's lanes from `first` to before `stop`, and the other's elsewhere."""
    return inside(first, stop, inside, outside), lambda _, builder, __, values: builder.select(
        _is_between(builder, inside, *values[:2]), *values[2:]
    )


def _result_of(typing: Any, function: Any, kinds: Sequence[Any]) -> Lanes:
    scalars = tuple(kind.dtype if isinstance(kind, Lanes) else kind for kind in kinds)
    count = next(kind.count for kind in kinds if isinstance(kind, Lanes))
    return Lanes(typing.resolve_function_type(function, scalars, {}).return_type, count)


def _apply(context: Any, builder: Any, function: Any, arguments: Sequence[Typed]) -> Typed:
    """A loop over the lanes, by way of the stack. LLVM makes it one turn on vectors, and then drops the stack."""
    kinds = [kind for _, kind in arguments]
    result = _result_of(context.typing_context, function, kinds)
    held = [cgutils.alloca_once_value(builder, x) if isinstance(kind, Lanes) else x for x, kind in arguments]
    out = cgutils.alloca_once(builder, context.get_value_type(result))
    is_real = all(kind.words == 1 for kind in (*kinds, result) if isinstance(kind, Lanes))
    lanes = min(result.count, MOST_LANES)
    hints = (
        {"vectors": result.count // lanes, "lanes": lanes} if is_real and lanes >= FEWEST_LANES else {"vectors": None}
    )
    with counting(builder, LONG(0), LONG(result.count), **hints) as lane:

        def element(slot: Any, kind: Lanes) -> Any:
            return builder.gep(builder.bitcast(slot, context.get_value_type(kind.dtype).as_pointer()), [lane])

        scalars = [
            (builder.load(element(x, kind)), kind.dtype) if isinstance(kind, Lanes) else (x, kind)
            for x, kind in zip(held, kinds, strict=True)
        ]
        builder.store(called(context, builder, function.typing_key, *scalars)[0], element(out, result))
    return builder.load(out), result


@intrinsic
def lanewise(typing: Any, function: Any, arguments: Any) -> Any:
    """A scalar function of a tuple of vectors and numbers. It must not call a library, which would not vectorise."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        typed = list(zip(cgutils.unpack_tuple(builder, values[1], len(arguments)), arguments, strict=True))
        return _apply(context, builder, function, typed)[0]

    return _result_of(typing, function, arguments)(function, arguments), emit


def _joiner(halves: Callable[[range], tuple[range, range]]) -> Any:
    @intrinsic(prefer_literal=True)
    def joined(_: Any, join: Any, vector: Any, lanes: Any) -> Any:
        """Join half of a vector's lanes with the other half, until so many are left."""

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            def part(own: range) -> Typed:
                order = [lane * kind.words + word for lane in own for word in range(kind.words)]
                words = builder.shuffle_vector(value, value, ir.VectorType(INT, len(order))(order))
                return words, Lanes(kind.dtype, len(own))

            value, kind = values[1], vector
            while kind.count > lanes.literal_value:
                value, kind = _apply(context, builder, join, [part(own) for own in halves(range(kind.count))])
            return value

        return Lanes(vector.dtype, lanes.literal_value)(join, vector, lanes), emit

    return joined


halved = _joiner(lambda lanes: (lanes[: len(lanes) // 2], lanes[len(lanes) // 2 :]))
in_pairs = _joiner(lambda lanes: (lanes[::2], lanes[1::2]))


def _pieces(builder: Any, value: Any) -> list[Any]:
    orders = (list(range(first, first + 16)) for first in range(0, value.type.count, 16))
    return [builder.shuffle_vector(value, value, ir.VectorType(INT, 16)(order)) for order in orders]


@intrinsic
def _any_is_subnormal(_: Any, vector: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        flags, subnormal = ir.VectorType(cgutils.bool_t, 16), INT(0x20)
        found = [
            call_intrinsic(builder, "x86.avx512.fpclass.ps.512", flags, x, subnormal) for x in _pieces(builder, *values)
        ]
        return call_intrinsic(builder, "vector.reduce.or.v16i1", cgutils.bool_t, reduce(builder.or_, found))

    return types.boolean(vector), emit


@intrinsic
def _flushed_to_bf16(_: Any, vector: Any) -> Any:
    """Of one of AVX-512's vectors, or four."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        def converted(name: str, *pieces: Any) -> Any:
            count = 16 * len(pieces)
            codes = call_intrinsic(builder, f"x86.avx512bf16.{name}.512", ir.VectorType(BFLOAT, count), *pieces[::-1])
            return builder.bitcast(codes, ir.VectorType(ir.IntType(16), count))

        if vector.count == 16:
            return converted("cvtneps2bf16", *values)
        pieces = _pieces(builder, *values)
        halves = converted("cvtne2ps2bf16", *pieces[:2]), converted("cvtne2ps2bf16", *pieces[2:])
        return builder.shuffle_vector(*halves, ir.VectorType(INT, 64)(list(range(64))))

    return Lanes(types.uint16, vector.count)(vector), emit


@cache
def vector_encoder(register: DType, dtype: DType) -> Scalar:
    """From a whole vector of the register type to the storage type."""
    encode = encoder(register, dtype)
    if dtype is register:
        return encode
    if (register, dtype) == (F32, BF16) and has_feature("avx512bf16"):
        return scalar(lambda x: lanewise(encode, (x,)) if _any_is_subnormal(x) else _flushed_to_bf16(x))
    return scalar(lambda x: lanewise(encode, (x,)))


@intrinsic
def keep_loops_rolled(_: Any) -> Any:
    """In the calling function. To unroll a loop over vectors slows short rows, and takes long to compile."""

    def emit(context: Any, builder: Any, *_: Any) -> Any:
        builder.function.attributes.add("optsize")
        builder.function.attributes.add("noinline")
        return context.get_dummy_value()

    return types.void(), emit
