"""Routines that copy the columns of a matrix into a panel for the microkernel.

In each, panel[d · pitch + column + j] = source[depths[d] + j · step], for `count` columns j.
The rest of the last vector is cleared, since it is multiplied too, and a stray subnormal would be slow.
"""

from typing import Any

from llvmlite import ir

from opgold.fast.cpu.counted_loops import stepping
from opgold.fast.cpu.microkernel import cases
from opgold.fast.cpu.routines import entry, fetch, lanes_of, moved, pointer, read, read_stored, vector_type, write
from opgold.fast.cpu.vectors import INT, LONG, VECTORS, lane_mask, load_some
from opgold.spec.dtypes import BF16, F32, DType


def paired_lanes(builder: Any, low: Any, high: Any) -> Any:
    """Two vectors of bf16 codes as one that passes for f32."""
    words = ir.VectorType(INT, low.type.count)
    joined = builder.or_(builder.zext(low, words), builder.shl(builder.zext(high, words), words(16)))
    return builder.bitcast(joined, vector_type(F32))


def pack_lines(
    builder: Any,
    dtype: DType,
    panel: Any,
    pitch: Any,
    source: Any,
    depths: Any,
    depth: Any,
    count: Any,
    ahead: Any,
    gap: Any,
) -> None:
    """A whole panel whose columns lie side by side. What lies `ahead` of the source is fetched meanwhile.

    A line of bf16 is paired with the one that lies a `gap` further on.
    """
    lanes, panel, source = lanes_of(dtype), pointer(builder, panel, dtype.compute), pointer(builder, source, dtype)
    for vectors in cases(builder, builder.udiv(pitch, LONG(lanes)), range(1, VECTORS + 1)):
        rest = builder.sub(count, LONG((vectors - 1) * lanes))
        with stepping(builder, LONG(0), depth, 1) as d:
            line, target = (
                moved(builder, source, entry(builder, depths, d)),
                moved(builder, panel, builder.mul(d, pitch)),
            )
            for j in range(vectors):
                places = [moved(builder, line, skip, j * lanes) for skip in ([0, gap] if dtype is BF16 else [0])]
                terms = [read_stored(builder, place, lanes, rest if j == vectors - 1 else None) for place in places]
                packed = paired_lanes(builder, *terms) if dtype is BF16 else terms[0]
                write(builder, dtype.compute, packed, moved(builder, target, j * lanes))
                for place in places:
                    fetch(builder, moved(builder, place, ahead))


def pack_lanes(
    builder: Any,
    dtype: DType,
    panel: Any,
    pitch: Any,
    source: Any,
    depths: Any,
    depth: Any,
    count: Any,
    step: Any,
    lane: Any,
) -> None:
    """Some lanes of the vector that `panel` points to, from the given one on. Earlier lanes are kept."""
    vector, panel, source = vector_type(dtype), pointer(builder, panel, dtype), pointer(builder, source, dtype)
    earlier, is_first = lane_mask(builder, LONG(0), lane, vector.count, 1), builder.icmp_signed("==", lane, LONG(0))
    is_near = builder.icmp_unsigned("<", builder.sub(step, LONG(1)), LONG(2))
    for spacing in cases(builder, builder.select(is_near, step, LONG(0)), range(3)):
        for keeps in cases(builder, builder.select(is_first, LONG(0), LONG(1)), range(2)):
            with stepping(builder, LONG(0), depth, 1) as d:
                line, target = (
                    moved(builder, source, entry(builder, depths, d)),
                    moved(builder, panel, builder.mul(d, pitch)),
                )
                if spacing:
                    mask = lane_mask(builder, lane, count, vector.count, spacing)
                    terms = load_some(builder, vector, moved(builder, line, builder.mul(lane, LONG(-spacing))), mask)
                    write(
                        builder,
                        dtype,
                        builder.select(earlier, read(builder, dtype, target), terms) if keeps else terms,
                        target,
                    )
                    continue
                if not keeps:
                    write(builder, dtype, vector(None), target)
                with stepping(builder, LONG(0), count, 1) as j:
                    builder.store(
                        builder.load(moved(builder, line, builder.mul(j, step))), moved(builder, target, lane, j)
                    )
