"""Rules of the ops that sort, search and count."""

import numpy as np

from opgold.spec.call import UNKNOWN, Call
from opgold.spec.dtypes import F32, F64, I64, Array, DType, Shape, dtype_of
from opgold.spec.errors import ArgumentError, DataError, ShapeError
from opgold.spec.memory import require_memory
from opgold.spec.rules import constraints, shapes, types
from opgold.spec.rules.ops.reduction import of_rank


def _comparable(tensor: Array) -> Array:
    array = np.asarray(tensor)
    return array.astype(np.float64) if dtype_of(array.dtype).inexact else array


def _require_shape(call: Call, name: str, shape: Shape) -> None:
    if call[name] is not None and call.shape(name) != shape:
        raise ShapeError(call.name, name, f"must have shape {list(shape)}, but has {list(call.shape(name))}")


@constraints.rule
def within_axis(call: Call, x: str, dim: str, count: str) -> None:
    shapes.shortened(call, x, dim, count)


@shapes.rule
def for_each_level(call: Call, q: str, x: str, dim: str, keepdim: str) -> Shape:
    if len(call.shape(q)) > 1:
        raise ShapeError(call.name, q, f"must be a number or a vector, but has shape {list(call.shape(q))}")
    return (*call.shape(q), *shapes.reduced(call, x, dim, keepdim))


@constraints.rule
def quantile_levels(call: Call, q: str) -> None:
    levels = _comparable(call[q])
    if (outside := ~((levels >= 0) & (levels <= 1))).any():
        raise DataError(call.name, q, f"must be in [0, 1], but holds {levels[outside][0]}")


@types.rule
def index_width(call: Call, narrow: str) -> DType:
    return dtype_of("i32") if call[narrow] else I64


@shapes.rule
def searched(call: Call, x: str, values: str, sorter: str) -> Shape:
    rows, shape = shapes.require_rank(call, x, 1)[:-1], call.shape(values)
    if rows and shape[:-1] != rows:
        raise ShapeError(call.name, values, f"must have the leading axes of {x}, {list(rows)}, but has {list(shape)}")
    _require_shape(call, sorter, call.shape(x))
    return shape


@constraints.rule
def one_side(call: Call, right: str, side: str) -> None:
    if call[right] and call[side] is False:
        raise ArgumentError(call.name, side, f"must not be false when {right} is true")


@constraints.rule
def sorted_rows(call: Call, x: str, sorter: str | None = None) -> None:
    rows = _comparable(call[x])
    if sorter and call[sorter] is not None:
        order, length = np.asarray(call[sorter]), rows.shape[-1]
        if (outside := (order < 0) | (order >= length)).any():
            raise DataError(call.name, sorter, f"must be in [0, {length}), but holds {order[outside][0]}")
        rows = np.take_along_axis(rows, order, -1)
    earlier, later = rows[..., :-1], rows[..., 1:]
    if (falls := ~(earlier <= later) & (later == later)).any():
        raise DataError(call.name, x, f"must be sorted, but has {earlier[falls][0]} before {later[falls][0]}")


@types.rule
def count_or_weight(call: Call, weights: str) -> DType:
    return I64 if call[weights] is None else F32 if types.first_of(call, weights) is F32 else F64


@shapes.rule
def counted(call: Call, x: str, weights: str) -> Shape:
    of_rank(call, 1, x)
    _require_shape(call, weights, call.shape(x))
    return (UNKNOWN,)


@constraints.rule
def bin_numbers(call: Call, x: str, minlength: str) -> None:
    numbers = np.asarray(call[x])
    if (least := numbers.min(initial=0)) < 0:
        raise DataError(call.name, x, f"must not be negative, but holds {least}")
    for name, length in ((x, int(numbers.max(initial=0)) + 1), (minlength, call[minlength])):
        require_memory(call, length, name)


@shapes.rule
def binned(call: Call, x: str, bins: str, ends: str, weight: str) -> Shape:
    _require_shape(call, ends, (2,))
    _require_shape(call, weight, call.shape(x))
    return (call[bins],)


@shapes.rule
def one_more(call: Call, count: str) -> Shape:
    return (call[count] + 1,)


@constraints.rule
@np.errstate(over="ignore")
def histogram_range(call: Call, x: str, ends: str) -> None:
    name = x if call[ends] is None else ends
    values = np.asarray(call[name]).astype(call.dtype)
    if not np.isfinite(values).all():
        unless = f" unless {ends} is given" if name == x else ""
        raise DataError(call.name, name, f"must be finite{unless}, but holds {values[~np.isfinite(values)][0]}")
    if name == ends and values[0] > values[1]:
        raise DataError(call.name, ends, f"must not fall, but is {values.tolist()}")


@shapes.rule
def distinct_values(call: Call, x: str, dim: str) -> Shape:
    if call[dim] is None:
        return (UNKNOWN,)
    shape = shapes.with_extent(shapes.require_rank(call, x, 1), call[dim], UNKNOWN)
    if 0 in shape:
        raise ShapeError(call.name, x, f"must not be empty off axis {call[dim]}, but has shape {list(call.shape(x))}")
    return shape


@shapes.rule
def distinct_inverse(call: Call, x: str, dim: str, wanted: str) -> Shape | None:
    if not call[wanted]:
        return None
    return call.shape(x) if call[dim] is None else (call.shape(x)[call[dim]],)


@shapes.rule
def distinct_counts(call: Call, wanted: str) -> Shape | None:
    return (UNKNOWN,) if call[wanted] else None
