"""Ops on blocks whose corners are data. Each works out every element's position in the flattened operand."""

from math import prod

from opgold.spec.composite import Core, Value
from opgold.spec.dialects.exec.structure import counting, moved
from opgold.spec.dtypes import Shape

# Past every extent, and exact in f32.
FAR = 2.0**40


def _corners(core: Core, indices: Value, vector_dim: int) -> Value:
    """As i64, with each corner along the last axis."""
    if indices.dtype.kind == "f":
        indices = core.clamp(core.masked_fill(indices, core.isnan(indices), 0), -FAR, FAR)
    whole = core.cast(indices, "i64")
    if vector_dim == whole.ndim:
        return core.unsqueeze(whole, -1)
    return moved(core, whole, [vector_dim], [whole.ndim - 1])


def _positions(core: Core, shape: Shape, corners: Value, axes: Shape, sizes: Shape) -> tuple[Value, Value]:
    """[batch..., block...] for corners that are clamped, and [batch..., 1...] for whether that moved them."""
    each_block, rank = (*corners.shape[:-1], *[1] * len(shape)), corners.ndim - 1 + len(shape)
    positions, clamped = core.zeros(each_block, "i64"), core.zeros(each_block, "bool")
    for axis, (extent, size) in enumerate(zip(shape, sizes, strict=True)):
        along = counting(core, size, corners.ndim - 1 + axis, rank)
        if axis in axes:
            wanted = core.reshape(core.select(corners, -1, axes.index(axis)), each_block)
            start = core.clamp(wanted, 0, extent - size)
            along, clamped = core.add(along, start), core.logical_or(clamped, core.ne(start, wanted))
        positions = core.add(core.mul(positions, extent), along)
    return positions, clamped


def _flat(core: Core, x: Value) -> Value:
    return core.reshape(x, [prod(x.shape)])


def Gather(
    core: Core, operand: Value, indices: Value,
    offset_dims: Shape, collapsed_slice_dims: Shape, start_index_map: Shape, index_vector_dim: int, slice_sizes: Shape,
) -> Value:  # fmt: skip
    corners = _corners(core, indices, index_vector_dim)
    positions, _ = _positions(core, operand.shape, corners, start_index_map, slice_sizes)
    batch, kept = corners.shape[:-1], [n for axis, n in enumerate(slice_sizes) if axis not in collapsed_slice_dims]
    blocks = core.reshape(core.index_select(_flat(core, operand), 0, _flat(core, positions)), [*batch, *kept])
    return moved(core, blocks, range(len(batch), blocks.ndim), offset_dims)


def DynamicSlice(core: Core, x: Value, starts: Value, slice_sizes: Shape) -> Value:
    axes = tuple(range(x.ndim))
    return Gather(core, x, starts, axes, (), axes, 0, slice_sizes)


def Scatter(
    core: Core, operand: Value, indices: Value, updates: Value, update_window_dims: Shape, inserted_window_dims: Shape,
    scatter_dims_to_operand_dims: Shape, index_vector_dim: int, out_of_range: str,
) -> Value:  # fmt: skip
    if not prod(operand.shape):
        return core.clone(operand)
    window = (updates.shape[axis] for axis in update_window_dims)
    sizes = tuple(1 if axis in inserted_window_dims else next(window) for axis in range(operand.ndim))
    corners, count = _corners(core, indices, index_vector_dim), prod(operand.shape)
    positions, clamped = _positions(core, operand.shape, corners, scatter_dims_to_operand_dims, sizes)
    if out_of_range == "drop":  # Into one more element, which is cut off afterwards.
        positions = core.masked_fill(positions, clamped, count)
    blocks = moved(core, updates, list(update_window_dims), range(corners.ndim - 1, updates.ndim))
    roomy = core.constant_pad(_flat(core, operand), [0, 1])
    total = core.index_add(roomy, 0, _flat(core, positions), _flat(core, blocks))
    return core.reshape(core.narrow(total, 0, 0, count), operand.shape)
