"""A small matrix product that lives in vector registers. LLVM does not find this form by itself."""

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


@intrinsic
def multiply_panel(
    _: Any, c: Any, a: Any, rows: Any, row_stride: Any, step: Any, b: Any, depth: Any, scale: Any
) -> Any:
    """c = c·scale + a·b, where c is ROWS × panel, a is rows × depth with any strides, and b is depth × panel.

    c, b and the one-row `scale` are packed and aligned; a scale of None starts from zero. Rows past `rows` repeat the
    last. All strides count elements.
    """
    element = c.dtype
    lanes = VECTOR_BYTES * 8 // element.bitwidth

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        c, a, rows, row_stride, step, b, depth, factors = values
        word, vector = rows.type, ir.VectorType(context.get_value_type(element), lanes)
        name = f"llvm.fmuladd.v{lanes}f{element.bitwidth}"
        fused = cgutils.get_or_insert_function(builder.module, ir.FunctionType(vector, [vector] * 3), name)

        def vector_at(base: Any, index: Any) -> Any:
            return builder.gep(builder.bitcast(base, vector.as_pointer()), [index])

        def splat(value: Any) -> Any:
            first = builder.insert_element(ir.Constant(vector, ir.Undefined), value, ir.IntType(32)(0))
            return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), lanes), None))

        cells = [vector_at(c, word(i)) for i in range(ROWS * VECTORS)]
        totals = [cgutils.alloca_once(builder, vector) for _ in cells]
        for i, (cell, total) in enumerate(zip(cells, totals, strict=True)):
            if scale is types.none:
                builder.store(ir.Constant(vector, None), total)
            else:
                builder.store(
                    builder.fmul(builder.load(cell), builder.load(vector_at(factors, word(i % VECTORS)))), total
                )
        last = builder.sub(rows, word(1))
        clamped = [builder.select(builder.icmp_signed("<", word(i), rows), word(i), last) for i in range(ROWS)]
        starts = [builder.gep(a, [builder.mul(row, row_stride)]) for row in clamped]
        with cgutils.for_range(builder, depth) as k:
            first = builder.mul(k.index, word(VECTORS))
            line = [builder.load(vector_at(b, builder.add(first, word(j)))) for j in range(VECTORS)]
            for i, start in enumerate(starts):
                factor = splat(builder.load(builder.gep(start, [builder.mul(k.index, step)])))
                for total, terms in zip(totals[i * VECTORS :], line, strict=False):
                    builder.store(builder.call(fused, [factor, terms, builder.load(total)]), total)
        for cell, total in zip(cells, totals, strict=True):
            builder.store(builder.load(total), cell)
        return context.get_dummy_value()

    return types.void(c, a, types.intp, types.intp, types.intp, b, types.intp, scale), emit
