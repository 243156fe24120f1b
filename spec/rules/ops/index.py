"""Rules of the ops that follow indices and masks."""

from math import prod

import numpy as np

from opgold.spec.call import UNKNOWN, Call
from opgold.spec.dtypes import BOOL, Kind, Shape
from opgold.spec.errors import DataError, DTypeError, ShapeError
from opgold.spec.memory import require_memory_for
from opgold.spec.rules import constraints, shapes
from opgold.spec.rules.mixing import work
from opgold.spec.rules.ops.create import storable
from opgold.spec.rules.shapes import broadcast_with, require_rank, with_extent


def _require_shape(call: Call, name: str, wanted: Shape) -> None:
    if call.shape(name) != wanted:
        raise ShapeError(call.name, name, f"must have shape {list(wanted)}, but has {list(call.shape(name))}")


@shapes.rule
def taken_along(call: Call, x: str, index: str, dim: str) -> Shape:
    own, positions, axis = call.shape(x), call.shape(index), call[dim]
    if axis is None:
        return (prod(positions),)
    if len(positions) != len(own):
        raise ShapeError(call.name, index, f"must have the rank of {x}, {len(own)}, but has shape {list(positions)}")
    return broadcast_with(call, index, positions, with_extent(own, axis, 1))


@constraints.rule
def at_most_a_vector(call: Call, name: str) -> None:
    if len(call.shape(name)) > 1:
        raise ShapeError(call.name, name, f"must have rank 0 or 1, but has shape {list(call.shape(name))}")


@shapes.rule
def slices_at(call: Call, x: str, dim: str, index: str) -> Shape:
    at_most_a_vector(call, index)
    count = prod(call.shape(index))
    if not call.shape(x) and count != 1:
        raise ShapeError(call.name, index, f"must have one element, since {x} has rank 0, but has {count}")
    return with_extent(call.shape(x), call[dim], count)


@work
def slices_written(call: Call, x: str, dim: str, index: str) -> int:
    """An index may name a slice many times, so the writes can far outnumber the elements."""
    return prod(with_extent(call.shape(x), call[dim], prod(call.shape(index))))


@constraints.rule
def one_slice_each(call: Call, x: str, dim: str, index: str, src: str) -> None:
    _require_shape(call, src, slices_at(call, x, dim, index))


@shapes.rule
def rows_looked_up(call: Call, x: str, weight: str, bias: str) -> Shape:
    table = call.shape(weight)
    if len(table) != 2:
        raise ShapeError(call.name, weight, f"must be a matrix, but has shape {list(table)}")
    if call[bias] is not None:
        _require_shape(call, bias, table[1:])
    return (*call.shape(x), table[1])


@constraints.rule
def value_or_values(call: Call, x: str, name: str) -> None:
    """One value is converted. A tensor of several has the dtype of `x`."""
    if call.shape(name):
        constraints.same_dtype(call, x, name)
    else:
        storable(call, name)


@constraints.rule
def within_source(call: Call, index: str, src: str) -> None:
    if call.shape(src):
        constraints.fits_within(call, index, src)


@constraints.rule
def as_many_as(call: Call, name: str, other: str) -> None:
    found, wanted = prod(call.shape(name)), prod(call.shape(other))
    if found != wanted:
        raise ShapeError(call.name, name, f"must have as many elements as {other}, {wanted}, but has {found}")


@constraints.rule
def reducible_by(call: Call, reduce: str) -> None:
    unordered = call.dtype.kind is Kind.COMPLEX and call[reduce] in ("amax", "amin")
    if unordered or (call.dtype is BOOL and call[reduce] == "mean"):
        raise DTypeError(call.name, reduce, f"cannot be {call[reduce]} for {call.dtype}")


@constraints.rule
def matrix_or_cube(call: Call, x: str) -> None:
    shape = require_rank(call, x, 2)
    if len(shape) > 2 and len(set(shape)) > 1:
        raise ShapeError(call.name, x, f"must be a matrix or have equal extents, but has shape {list(shape)}")


def _masked_count(mask: np.ndarray, shape: Shape) -> int:
    return int(np.count_nonzero(mask)) * (prod(shape) // max(mask.size, 1))


@constraints.rule
def enough_for_mask(call: Call, mask: str, source: str) -> None:
    if call[source].size < (count := _masked_count(call[mask], call.outputs[0].shape)):
        rule = f"must have at least {count} elements, one for each that {mask} selects, but has {call[source].size}"
        raise DataError(call.name, source, rule)


@shapes.rule
def as_many_as_masked(call: Call, x: str, mask: str) -> Shape:
    shapes.broadcast(call, x, mask)
    return (UNKNOWN,)


@constraints.rule
def room_for_masked(call: Call, x: str, mask: str) -> None:
    require_memory_for(call, (_masked_count(call[mask], shapes.broadcast(call, x, mask)),))


@shapes.rule
def coordinates_of(call: Call, x: str) -> Shape:
    return UNKNOWN, len(call.shape(x))


@shapes.rule
def one_per_class(call: Call, x: str, classes: str) -> Shape:
    shape = call.shape(x)
    if call[classes] < 0 and not prod(shape):
        raise ShapeError(call.name, classes, f"must be given, since {x} is empty")
    return (*shape, UNKNOWN if call[classes] < 0 else call[classes])


@constraints.rule
def classes_in_range(call: Call, x: str, classes: str) -> None:
    if not call[x].size:
        return
    least, most = int(call[x].min()), int(call[x].max())
    count = max(most + 1, 1) if call[classes] < 0 else call[classes]
    if least < 0 or most >= count:
        raise DataError(call.name, x, f"must be in [0, {count}), but holds {least if least < 0 else most}")
    require_memory_for(call, (*call.shape(x), count))
