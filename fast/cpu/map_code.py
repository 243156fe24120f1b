"""The LLVM code of a map's inner loop."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from opgold.fast.core.device import Scalar
from opgold.fast.cpu.counted_loops import counting, larger, smaller, use_widest_vectors
from opgold.fast.cpu.vectors import LONG
from opgold.fast.scalar.shortcuts import Shortcut

Typed = tuple[Any, Any]  # A value, and its numba type.
ALIGNED_FROM = 256  # Elements in a row. A store that straddles two cache lines costs double.


class Mapping(NamedTuple):
    function: Scalar
    shortcut: Shortcut | None
    encode: Scalar
    decoders: tuple[Scalar, ...]
    single: tuple[int, ...]
    reused: tuple[int, ...]
    block: int  # With 0, it is a plain loop over one row.
    vectors: int  # Of a block, which go side by side to hide each other's latency.
    lanes: int  # Of a vector, or 0 for LLVM's choice.


def called(context: Any, builder: Any, function: Scalar, *arguments: Typed) -> Typed:
    typing, kind = context.typing_context, context.typing_context.resolve_value_type(function)
    signature = typing.resolve_function_type(kind, tuple(own for _, own in arguments), {})
    if isinstance(starred := signature.args[-1], types.BaseTuple):  # The function takes `*others`.
        named = len(signature.args) - 1
        others = context.make_tuple(builder, starred, [value for value, _ in arguments[named:]])
        arguments = (*arguments[:named], (others, starred))
    values = [context.cast(builder, *given, wanted) for given, wanted in zip(arguments, signature.args, strict=True)]
    return context.get_function(kind, signature)(builder, values), signature.return_type


def _emit_row(mapping: Mapping, context: Any, builder: Any, n: Any, pointers: list[Any], kinds: Any) -> None:
    """The output comes first among the pointers."""
    call, block = partial(called, context, builder), LONG(mapping.block)

    def operands(i: Any) -> Iterator[Typed]:
        for place, decode in enumerate(mapping.decoders):
            row = pointers[0 if place in mapping.reused else 1 + place]
            at = builder.gep(row, [LONG(0) if place in mapping.single else i])
            yield call(decode, (builder.load(at), kinds[1 + place].dtype))

    def apply(function: Scalar, start: Any, count: Any, vectors: int | None, lanes: int) -> None:
        with counting(builder, LONG(0), count, vectors=vectors, lanes=lanes) as offset:
            i = builder.add(start, offset)
            code = call(mapping.encode, call(function, *operands(i)))
            builder.store(context.cast(builder, *code, kinds[0].dtype), builder.gep(pointers[0], [i]))

    def all_meet(condition: Scalar, start: Any) -> Any:
        verdict = cgutils.alloca_once(builder, cgutils.bool_t)
        builder.store(cgutils.true_bit, verdict)
        with counting(builder, LONG(0), block, vectors=mapping.vectors, lanes=mapping.lanes) as offset:
            meets, _ = call(condition, *operands(builder.add(start, offset)))
            builder.store(builder.and_(builder.load(verdict), meets), verdict)
        return builder.load(verdict)

    if not mapping.block:
        apply(mapping.function, LONG(0), n, None, 0)
        return
    # Blocks at either end overlap their neighbours. Only a shorter row, or a block that cannot take the shortcut,
    # goes one element at a time. Where results replace an operand, the blocks at the ends are cut short instead.
    itemsize = context.get_abi_sizeof(context.get_data_type(kinds[0].dtype))
    past_line = builder.udiv(builder.and_(builder.ptrtoint(pointers[0], LONG), LONG(63)), LONG(itemsize))
    early = builder.select(builder.icmp_signed(">", n, LONG(ALIGNED_FROM)), builder.neg(past_line), LONG(0))
    size, (applies, quick) = smaller(builder, n, block), mapping.shortcut or (None, mapping.function)
    with counting(builder, early, n, mapping.block) as first:
        start = larger(builder, first, LONG(0))
        if mapping.reused:
            size = builder.sub(smaller(builder, builder.add(first, block), n), start)
        else:
            start = smaller(builder, start, builder.sub(n, size))
        done = builder.append_basic_block()
        with (
            builder.if_then(builder.icmp_signed("==", size, block), likely=True),
            builder.if_then(all_meet(applies, start) if applies else cgutils.true_bit, likely=True),
        ):
            apply(quick, start, block, mapping.vectors, mapping.lanes)
            builder.branch(done)
        apply(mapping.function, start, size, 1, 0 if mapping.reused else 1)
        builder.branch(done)
        builder.position_at_end(done)


def _emit(mapping: Mapping, context: Any, builder: Any, signature: Any, values: Any) -> None:
    (n, tensors, rows, steps), kinds = values, signature.args[1]
    pointers = cgutils.unpack_tuple(builder, tensors)[: 1 + len(mapping.decoders)]
    use_widest_vectors(builder)
    with builder.if_then(builder.icmp_signed(">", n, LONG(0))):
        if not mapping.block:
            _emit_row(mapping, context, builder, n, pointers, kinds)
            return
        strides = [builder.load(builder.gep(steps, [LONG(t)])) for t in range(len(pointers))]
        with counting(builder, LONG(0), rows) as row:
            own = [builder.gep(at, [builder.mul(row, stride)]) for at, stride in zip(pointers, strides, strict=True)]
            _emit_row(mapping, context, builder, n, own, kinds)


def loop_for(mapping: Mapping) -> Any:
    @intrinsic
    def run(_: Any, n: Any, tensors: Any, rows: Any, steps: Any) -> Any:
        return types.void(n, tensors, rows, steps), partial(_emit, mapping)

    return run
