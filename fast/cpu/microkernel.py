"""Small products that live in vector registers. LLVM does not find these forms by itself."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from opgold.fast.cpu.machine import has_feature

ROWS = 6
# 6 × 4 accumulators fill most of AVX-512's 32 registers, and 6 × 2 most of the 16 that others have.
VECTOR_BYTES, VECTORS = (64, 4) if has_feature("avx512f") else (32 if has_feature("avx") else 16, 2)
PANEL_BYTES = VECTOR_BYTES * VECTORS

_INT, _LONG = ir.IntType(32), ir.IntType(64)


class _Bfloat(ir.HalfType):
    """llvmlite lacks this type."""

    def __new__(cls) -> "_Bfloat":
        return object.__new__(cls)

    def __str__(self) -> str:
        return "bfloat"


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), values)


def _bytes(element: Any) -> int:
    return 4 if isinstance(element, ir.FloatType) else 8


def _suffix(vector: Any) -> str:
    return f"v{vector.count}f{8 * _bytes(vector.element)}"


def _vector(context: Any, pointer: Any) -> Any:
    return ir.VectorType(context.get_value_type(pointer.dtype), VECTOR_BYTES * 8 // pointer.dtype.bitwidth)


def _splat(builder: Any, value: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, lanes)(None))


def _multiply_add(builder: Any, a: Any, b: Any, total: Any) -> Any:
    return _call(builder, f"fmuladd.{_suffix(total.type)}", total.type, a, b, total)


def _multiply_add_pairs(builder: Any, a: Any, b: Any, total: Any) -> Any:
    """Each f32 lane of the factors holds two bf16 numbers. Subnormals are flushed, in and out."""
    a, b = (builder.bitcast(x, ir.VectorType(_Bfloat(), 32)) for x in (a, b))
    return _call(builder, "x86.avx512bf16.dpbf16ps.512", total.type, total, a, b)


def _panel_multiplier(multiply_add: Callable[..., Any]) -> Any:
    @intrinsic
    def multiply(
        _: Any, c: Any, a: Any, rows: Any, row_stride: Any, step: Any, b: Any, depth: Any, columns: Any, scale: Any
    ) -> Any:
        """c = c·scale + a·b, where c is ROWS × panel, a is rows × depth with any strides, and b is depth × panel.

        c, b and the one-row `scale` are packed and aligned; a scale of None starts from zero. Rows past `rows` repeat
        the last, and vectors past `columns` are left alone. All strides count elements.
        """

        def emit_vectors(builder: Any, vector: Any, count: int, values: Any) -> None:
            c, a, rows, row_stride, step, b, depth, _, factors = values

            def vector_at(base: Any, index: Any) -> Any:
                return builder.gep(builder.bitcast(base, vector.as_pointer()), [index])

            cells = {(i, j): vector_at(c, _LONG(i * VECTORS + j)) for i in range(ROWS) for j in range(count)}
            totals = {place: cgutils.alloca_once_value(builder, vector(None)) for place in cells}
            for (i, j), cell in cells.items() if scale is not types.none else ():
                builder.store(
                    builder.fmul(builder.load(cell), builder.load(vector_at(factors, _LONG(j)))), totals[i, j]
                )
            last = builder.sub(rows, _LONG(1))
            clamped = [builder.select(builder.icmp_signed("<", _LONG(i), rows), _LONG(i), last) for i in range(ROWS)]
            starts = [builder.gep(a, [builder.mul(row, row_stride)]) for row in clamped]
            with cgutils.for_range(builder, depth) as k:
                first = builder.mul(k.index, _LONG(VECTORS))
                line = [builder.load(vector_at(b, builder.add(first, _LONG(j)))) for j in range(count)]
                for i, start in enumerate(starts):
                    factor = _splat(
                        builder, builder.load(builder.gep(start, [builder.mul(k.index, step)])), vector.count
                    )
                    for j, terms in enumerate(line):
                        builder.store(multiply_add(builder, factor, terms, builder.load(totals[i, j])), totals[i, j])
            for place, cell in cells.items():
                builder.store(builder.load(totals[place]), cell)

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            vector = _vector(context, c)
            needed = builder.udiv(builder.add(values[7], _LONG(vector.count - 1)), _LONG(vector.count))
            for count in range(1, VECTORS + 1):
                with builder.if_then(builder.icmp_signed("==", needed, _LONG(count))):
                    emit_vectors(builder, vector, count, values)
            return context.get_dummy_value()

        return types.void(c, a, *[types.intp] * 3, b, types.intp, types.intp, scale), emit

    return multiply


multiply_panel, multiply_panel_of_pairs = _panel_multiplier(_multiply_add), _panel_multiplier(_multiply_add_pairs)


def _mask(builder: Any, count: Any, lanes: int, step: int) -> Any:
    last = builder.mul(builder.sub(builder.trunc(count, _INT), _INT(1)), _INT(step))
    places = ir.VectorType(_INT, lanes * step)(list(range(lanes * step)))
    return builder.icmp_signed("<=", places, _splat(builder, last, lanes * step))


def _load_some(builder: Any, vector: Any, pointer: Any, count: Any, step: int) -> Any:
    """`count` elements, a step apart, with zeros after them. No memory past the last is touched."""
    span, mask = ir.VectorType(vector.element, vector.count * step), _mask(builder, count, vector.count, step)
    loaded = _call(
        builder, f"masked.load.{_suffix(span)}.p0", span, pointer, _INT(_bytes(span.element)), mask, span(None)
    )
    return builder.shuffle_vector(loaded, loaded, ir.VectorType(_INT, vector.count)(list(range(0, span.count, step))))


@intrinsic(prefer_literal=True)
def copy_vector(_: Any, target: Any, target_index: Any, source: Any, source_index: Any, count: Any, step: Any) -> Any:
    """Read `count` elements, a literal step apart, and write a whole vector."""
    spacing = step.literal_value

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector = _vector(context, target)
        loaded = _load_some(builder, vector, builder.gep(values[2], [values[3]]), values[4], spacing)
        place = builder.bitcast(builder.gep(values[0], [values[1]]), vector.as_pointer())
        builder.store(loaded, place, _bytes(vector.element))
        return context.get_dummy_value()

    return types.void(target, types.intp, source, types.intp, types.intp, step), emit


@intrinsic(prefer_literal=True)
def weigh_taps(
    _: Any, target: Any, start: Any, weights: Any, source: Any, taps: Any, depth: Any, count: Any, step: Any
) -> Any:
    """target[j] = start + Σ weights[d] · source[taps[d] + j·step], for at most a panel of j and a literal step."""
    spacing = step.literal_value

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (target, start, weights, source, taps, depth, count, _), vector = values, _vector(context, signature.args[0])
        totals = {
            first: cgutils.alloca_once_value(builder, _splat(builder, start, vector.count))
            for first in range(0, VECTORS * vector.count, vector.count)
        }
        with cgutils.for_range(builder, depth) as d:
            line = builder.gep(source, [builder.load(builder.gep(taps, [d.index]))])
            weight = _splat(builder, builder.load(builder.gep(weights, [d.index])), vector.count)
            for first, total in totals.items():
                place, left = builder.gep(line, [_LONG(first * spacing)]), builder.sub(count, _LONG(first))
                terms = _load_some(builder, vector, place, left, spacing)
                builder.store(_multiply_add(builder, weight, terms, builder.load(total)), total)
        for first, total in totals.items():
            mask = _mask(builder, builder.sub(count, _LONG(first)), vector.count, 1)
            stored = builder.load(total), builder.gep(target, [_LONG(first)]), _INT(_bytes(vector.element)), mask
            _call(builder, f"masked.store.{_suffix(vector)}.p0", ir.VoidType(), *stored)
        return context.get_dummy_value()

    return types.void(target, start, weights, source, taps, types.intp, types.intp, step), emit


@intrinsic
def copy_transposed(
    _: Any, target: Any, target_index: Any, source: Any, source_index: Any, stride: Any, count: Any
) -> Any:
    """A vector from each of `count` lines of the source becomes a column of a square in a packed panel."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector, last = _vector(context, target), builder.sub(values[5], _LONG(1))
        lanes, half, lines = vector.count, vector.count // 2, []
        for i in map(_LONG, range(lanes)):
            line = builder.select(builder.icmp_signed("<", i, last), i, last)
            first = builder.gep(values[2], [builder.add(values[3], builder.mul(line, values[4]))])
            lines.append(builder.load(builder.bitcast(first, vector.as_pointer()), align=_bytes(vector.element)))
        zips = [
            ir.VectorType(_INT, lanes)([start + i // 2 + i % 2 * lanes for i in range(lanes)]) for start in (0, half)
        ]
        for _ in range(half.bit_length()):  # Perfect shuffles, which rotate the bits of row and column.
            lines = [builder.shuffle_vector(lines[i], lines[i + half], order) for i in range(half) for order in zips]
        for i, line in enumerate(lines):
            place = builder.gep(values[0], [builder.add(values[1], _LONG(i * VECTORS * lanes))])
            builder.store(line, builder.bitcast(place, vector.as_pointer()))
        return context.get_dummy_value()

    return types.void(target, types.intp, source, *[types.intp] * 3), emit
