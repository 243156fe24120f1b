"""Ops that only move elements, in any kind of tensor."""

from math import prod

from opgold.spec.composite import Core, Value
from opgold.spec.dialects.burn.int_tensor import as_indices, flat
from opgold.spec.dialects.exec.structure import counting, moved

Slices = list[list[int]]
_FOLDS = {"mul": "prod", "min": "amin", "max": "amax"}


def int_repeat_dim(core: Core, tensor: Value, dim: int, times: int) -> Value:
    return core.repeat(tensor, [times if axis == dim else 1 for axis in range(tensor.ndim)])


def _forwards(slices: Slices) -> tuple[list[slice], list[int]]:
    """The same elements in rising order, and the axes along which burn walks them backwards."""
    rising, backwards = [], []
    for axis, bounds in enumerate(slices):
        start, end, step = (*bounds, 1)[:3]
        if step < 0 and start < end:
            start += (end - 1 - start) % -step
            backwards.append(axis)
        rising.append(slice(start, end, min(abs(step), max(end - start, 1))))
    return rising, backwards


def float_slice(core: Core, tensor: Value, slices: Slices) -> Value:
    rising, backwards = _forwards(slices)
    block = core.index(tensor, rising)
    return core.flip(block, backwards) if backwards else block


def float_slice_assign(core: Core, tensor: Value, slices: Slices, value: Value) -> Value:
    rising, backwards = _forwards(slices)
    return core.index_put(tensor, rising, core.flip(value, backwards) if backwards else value)


def int_slice(core: Core, tensor: Value, indices: Slices) -> Value:
    return float_slice(core, tensor, indices)


def int_slice_assign(core: Core, tensor: Value, indices: Slices, value: Value) -> Value:
    return float_slice_assign(core, tensor, indices, value)


def _as_rows(core: Core, data: Value, indices: Value) -> tuple[Value, Value]:
    """Each slice that coordinates can name becomes a row, and each set of coordinates a row's number."""
    count = indices.shape[-1]
    numbers = flat(core, core.zeros(indices.shape[:-1], "i64"))
    for axis, extent in enumerate(data.shape[:count]):
        numbers = core.add(core.mul(numbers, extent), flat(core, core.select(indices, -1, axis)))
    return core.reshape(data, [prod(data.shape[:count]), prod(data.shape[count:])]), numbers


def int_gather_nd(core: Core, data: Value, indices: Value) -> Value:
    rows, numbers = _as_rows(core, data, indices)
    shape = [*indices.shape[:-1], *data.shape[indices.shape[-1] :]]
    return core.reshape(core.index_select(rows, 0, numbers), shape or [1])


def int_scatter_nd(core: Core, data: Value, indices: Value, values: Value, reduction: str) -> Value:
    rows, numbers = _as_rows(core, data, indices)
    values = core.reshape(values, [*numbers.shape, rows.shape[1]])
    if reduction in _FOLDS:
        each = core.broadcast_to(core.unsqueeze(numbers, 1), values.shape)
        rows = core.scatter_reduce(rows, 0, each, values, _FOLDS[reduction])
    else:
        rows = (core.index_add if reduction == "add" else core.index_copy)(rows, 0, numbers, values)
    return core.reshape(rows, data.shape)


def int_unfold(core: Core, tensor: Value, dim: int, size: int, step: int) -> Value:
    windows = max((tensor.shape[dim] - size) // step + 1, 0)
    positions = core.add(core.mul(counting(core, windows, 0, 2), step), counting(core, size * bool(windows), 1, 2))
    taken = core.index_select(tensor, dim, flat(core, positions))
    shape = [*tensor.shape[:dim], windows, size, *tensor.shape[dim + 1 :]]
    return moved(core, core.reshape(taken, shape), [dim + 1], [tensor.ndim])


def bool_argwhere(core: Core, tensor: Value) -> Value:
    return as_indices(core, core.nonzero(tensor))
