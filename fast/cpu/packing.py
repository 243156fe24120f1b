"""Copy the columns of a matrix into a panel for the microkernel."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from opgold.fast.cpu.vectors import INT, LONG, VECTORS, lane_mask, load, load_some, store, vector_of


@intrinsic(prefer_literal=True)
def pack_lanes(_: Any, packed: Any, column: Any, source: Any, depths: Any, depth: Any, count: Any, step: Any) -> Any:
    """packed[d, column + j] = source[depths[d] + j·step], for `count` lanes of one vector and a literal step.

    Earlier lanes are kept, and later ones become 0.
    """
    spacing = step.literal_value

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (packed, column, source, depths, depth, count, _), vector = values, vector_of(context, signature.args[0])
        lane = builder.urem(column, LONG(vector.count))
        packed = builder.gep(packed, [builder.sub(column, lane)])
        source = builder.gep(source, [builder.mul(lane, LONG(-spacing))])
        mask = lane_mask(builder, lane, count, vector.count, spacing)
        earlier = lane_mask(builder, LONG(0), lane, vector.count, 1)
        with builder.if_else(builder.icmp_signed("==", lane, LONG(0))) as branches:
            for keeps, branch in enumerate(branches):
                with branch, cgutils.for_range(builder, depth) as d:
                    target = builder.gep(packed, [builder.mul(d.index, LONG(VECTORS * vector.count))])
                    line = builder.gep(source, [builder.load(builder.gep(depths, [d.index]))])
                    lanes = load_some(builder, vector, line, mask)
                    if keeps:
                        lanes = builder.select(earlier, load(builder, vector, target), lanes)
                    store(builder, lanes, target)
        return context.get_dummy_value()

    return types.void(packed, types.intp, source, depths, types.intp, types.intp, step), emit


@intrinsic
def copy_transposed(
    _: Any, target: Any, target_index: Any, source: Any, source_index: Any, stride: Any, count: Any
) -> Any:
    """A vector from each of `count` lines of the source becomes a column of a square in a packed panel."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        vector, last = vector_of(context, target), builder.sub(values[5], LONG(1))
        lanes, half, lines = vector.count, vector.count // 2, []
        for i in map(LONG, range(lanes)):
            line = builder.select(builder.icmp_signed("<", i, last), i, last)
            first = builder.gep(values[2], [builder.add(values[3], builder.mul(line, values[4]))])
            lines.append(load(builder, vector, first))
        zips = [
            ir.VectorType(INT, lanes)([start + i // 2 + i % 2 * lanes for i in range(lanes)]) for start in (0, half)
        ]
        for _ in range(half.bit_length()):  # Perfect shuffles, which rotate the bits of row and column.
            lines = [builder.shuffle_vector(lines[i], lines[i + half], order) for i in range(half) for order in zips]
        for i, line in enumerate(lines):
            place = builder.gep(values[0], [builder.add(values[1], LONG(i * VECTORS * lanes))])
            builder.store(line, builder.bitcast(place, vector.as_pointer()))
        return context.get_dummy_value()

    return types.void(target, types.intp, source, *[types.intp] * 3), emit
