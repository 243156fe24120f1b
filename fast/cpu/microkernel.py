"""Small products that live in vector registers. LLVM does not find these forms by itself."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from opgold.fast.cpu.vectors import (
    LONG,
    ROWS,
    VECTORS,
    call_intrinsic,
    lane_mask,
    load,
    load_some,
    splat,
    store_some,
    suffix_of,
    vector_of,
)

FEW_ROWS = 4  # What is left of a power of two after whole tiles. It still hides the latency of a multiply-add.


class _Bfloat(ir.HalfType):
    """llvmlite lacks this type."""

    def __new__(cls) -> "_Bfloat":
        return object.__new__(cls)

    def __str__(self) -> str:
        return "bfloat"


def multiply_add(builder: Any, a: Any, b: Any, total: Any) -> Any:
    return call_intrinsic(builder, f"fmuladd.{suffix_of(total.type)}", total.type, a, b, total)


def _multiply_add_pairs(builder: Any, a: Any, b: Any, total: Any) -> Any:
    """Each f32 lane of the factors holds two bf16 numbers. Subnormals are flushed, in and out."""
    a, b = (builder.bitcast(x, ir.VectorType(_Bfloat(), 32)) for x in (a, b))
    return call_intrinsic(builder, "x86.avx512bf16.dpbf16ps.512", total.type, total, a, b)


def _panel_multiplier(accumulate: Callable[..., Any]) -> Any:
    @intrinsic
    def multiply(
        _: Any, c: Any, a: Any, rows: Any, row_stride: Any, step: Any, b: Any, depth: Any, columns: Any, scale: Any
    ) -> Any:
        """c = c·scale + a·b, where c is ROWS × panel, a is rows × depth with any strides, and b is depth × panel.

        c, b and the one-row `scale` are packed and aligned; a scale of None starts from zero. Rows past `rows` may
        repeat the last, and vectors past `columns` are left alone. All strides count elements.
        """

        def emit_vectors(builder: Any, vector: Any, height: int, count: int, values: Any) -> None:
            c, a, rows, row_stride, step, b, depth, _, factors = values

            def vector_at(base: Any, index: Any) -> Any:
                return builder.gep(builder.bitcast(base, vector.as_pointer()), [index])

            cells = {(i, j): vector_at(c, LONG(i * VECTORS + j)) for i in range(height) for j in range(count)}
            totals = {place: cgutils.alloca_once_value(builder, vector(None)) for place in cells}
            for (i, j), cell in cells.items() if scale is not types.none else ():
                builder.store(builder.fmul(builder.load(cell), builder.load(vector_at(factors, LONG(j)))), totals[i, j])
            last = builder.sub(rows, LONG(1))
            clamped = [builder.select(builder.icmp_signed("<", LONG(i), rows), LONG(i), last) for i in range(height)]
            starts = [builder.gep(a, [builder.mul(row, row_stride)]) for row in clamped]
            with cgutils.for_range(builder, depth) as k:
                first = builder.mul(k.index, LONG(VECTORS))
                line = [builder.load(vector_at(b, builder.add(first, LONG(j)))) for j in range(count)]
                for i, start in enumerate(starts):
                    factor = splat(
                        builder, builder.load(builder.gep(start, [builder.mul(k.index, step)])), vector.count
                    )
                    for j, terms in enumerate(line):
                        builder.store(accumulate(builder, factor, terms, builder.load(totals[i, j])), totals[i, j])
            for place, cell in cells.items():
                builder.store(builder.load(totals[place]), cell)

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            vector = vector_of(context, c)
            needed = builder.udiv(builder.add(values[7], LONG(vector.count - 1)), LONG(vector.count))
            is_full = builder.icmp_signed("==", needed, LONG(VECTORS))
            is_low = builder.icmp_signed("<=", values[2], LONG(FEW_ROWS))
            with builder.if_else(builder.and_(is_full, is_low)) as (low, usual):
                with low:
                    emit_vectors(builder, vector, FEW_ROWS, VECTORS, values)
                with usual:
                    for count in range(1, VECTORS + 1):
                        with builder.if_then(builder.icmp_signed("==", needed, LONG(count))):
                            emit_vectors(builder, vector, ROWS, count, values)
            return context.get_dummy_value()

        return types.void(c, a, *[types.intp] * 3, b, types.intp, types.intp, scale), emit

    return multiply


multiply_panel, multiply_panel_of_pairs = _panel_multiplier(multiply_add), _panel_multiplier(_multiply_add_pairs)


@intrinsic
def store_sums(_: Any, target: Any, terms: Any, added: Any, count: Any) -> Any:
    """target[j] = terms[j] + added, for at most a panel of j. With None for `added`, it is the old target[j]."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (target, terms, value, count), vector = values, vector_of(context, signature.args[0])
        for first in map(LONG, range(0, VECTORS * vector.count, vector.count)):
            place, left = builder.gep(target, [first]), builder.sub(count, first)
            with builder.if_then(builder.icmp_signed(">", left, LONG(0)), likely=True):
                if added is types.none:
                    other = load_some(builder, vector, place, lane_mask(builder, LONG(0), left, vector.count, 1))
                else:
                    other = splat(builder, value, vector.count)
                total = builder.fadd(load(builder, vector, builder.gep(terms, [first])), other)
                store_some(builder, total, place, left)
        return context.get_dummy_value()

    return types.void(target, terms, added, types.intp), emit


def _tap_weigher(is_roomy: bool) -> Any:
    @intrinsic(prefer_literal=True)
    def weigh(_: Any, out: Any, start: Any, weights: Any, x: Any, taps: Any, depth: Any, pieces: Any, step: Any) -> Any:
        """out[to + j] = start + Σ weights[d] · x[origin + taps[d] + j·step], for a literal step.

        Each piece is (to, origin, count), for at most a vector of j. Given room, whole vectors are read and written.
        """
        spacing = step.literal_value

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            (out, start, weights, x, taps, depth, given, _), vector = values, vector_of(context, signature.args[0])
            pieces = [cgutils.unpack_tuple(builder, piece) for piece in cgutils.unpack_tuple(builder, given)]
            # One more than fits, so that the gap after the last lane is read too.
            counts = [LONG(vector.count + 1) if is_roomy else count for _, _, count in pieces]
            masks = [lane_mask(builder, LONG(0), count, vector.count, spacing) for count in counts]
            origins = [builder.gep(x, [origin]) for _, origin, _ in pieces]
            totals = [cgutils.alloca_once_value(builder, splat(builder, start, vector.count)) for _ in pieces]
            with cgutils.for_range(builder, depth) as d:
                tap = builder.load(builder.gep(taps, [d.index]))
                weight = splat(builder, builder.load(builder.gep(weights, [d.index])), vector.count)
                for origin, mask, total in zip(origins, masks, totals, strict=True):
                    terms = load_some(builder, vector, builder.gep(origin, [tap]), mask)
                    builder.store(multiply_add(builder, weight, terms, builder.load(total)), total)
            for (to, _, _), count, total in zip(pieces, counts, totals, strict=True):
                store_some(builder, builder.load(total), builder.gep(out, [to]), count)
            return context.get_dummy_value()

        return types.void(out, start, weights, x, taps, types.intp, pieces, step), emit

    return weigh


weigh_taps, weigh_taps_with_room = _tap_weigher(False), _tap_weigher(True)
