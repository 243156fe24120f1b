from collections.abc import Callable
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from opgold.reference.algorithms.extremes import largest, smallest
from opgold.reference.arithmetic.ball import Ball, where
from opgold.reference.arithmetic.comparison import Truth, choose
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.products import product
from opgold.reference.arithmetic.real import Real
from opgold.reference.operands import UndecidedError, as_operand, ball_of
from opgold.reference.ops.activation import activate
from opgold.reference.ops.index.flat_positions import (
    accumulated,
    bracket_positions,
    element_positions,
    every_position,
    folded,
    leading_corner,
    overwritten,
    slice_positions,
)
from opgold.spec.call import Call
from opgold.spec.composite import Value
from opgold.spec.dtypes import BOOL, Array, Shape


def _at(x: Ball, positions: Array) -> Ball:
    return x.move(lambda a: a.ravel()[positions.ravel()].reshape(positions.shape))


def _broadcast(x: Ball, shape: Shape) -> Ball:
    return x.move(lambda a: np.broadcast_to(a, shape))


def _plain(entries: list[Any]) -> list[Any]:
    return [entry.value if isinstance(entry, Integer) else entry for entry in entries]


def gather(x: Ball, dim: int, index: Integer) -> Ball:
    return _at(x, element_positions(x.shape, dim, index.value))


def take(x: Ball, index: Integer) -> Ball:
    return _at(x, index.value)


def take_along_dim(call: Call, x: Ball, index: Integer, dim: int | None) -> Ball:
    if dim is None or not x.shape:
        return take(x, index).reshape(call.outputs[0].shape)
    return x.move(lambda a: np.take_along_axis(a, index.value, dim))


def index_select(x: Ball, dim: int, index: Integer) -> Ball:
    return x.move(lambda a: a.take(index.value.ravel(), dim)) if x.shape else x


def _rows(call: Call, model: Model, indices: Array) -> Ball:
    """Of a stored table, only those that are read become a ball. A vocabulary would take gigabytes."""
    table, param = call["weight"], call.op.params["weight"]
    if (data := table.data if isinstance(table, Value) else table) is None:
        return as_operand(model, call, param, table)[indices]
    return as_operand(model, call, param, np.asarray(data)[indices])


def embedding(call: Call, model: Model, x: Integer, bias: Ball | None, activation: str | None) -> Ball:
    rows = _rows(call, model, x.value)
    return activate(rows if bias is None else rows + bias, activation)


def index(x: Ball, indices: list[Any]) -> Ball:
    return _at(x, bracket_positions(x.shape, _plain(indices)))


def index_put(x: Ball, indices: list[Any], value: Ball, accumulate: bool) -> Ball:
    return (accumulated if accumulate else overwritten)(x, bracket_positions(x.shape, _plain(indices)), value)


def put(x: Ball, index: Integer, source: Ball, accumulate: bool) -> Ball:
    positions = every_position(x.shape).ravel()[index.value.ravel()]
    return (accumulated if accumulate else overwritten)(x, positions, source.move(np.ravel))


def _sent(x: Ball, dim: int, index: Integer, src: Ball) -> tuple[Array, Ball]:
    return element_positions(x.shape, dim, index.value), src.move(lambda a: leading_corner(a, index.shape))


def scatter(x: Ball, dim: int, index: Integer, src: Ball) -> Ball:
    return overwritten(x, *_sent(x, dim, index, src))


def scatter_add(x: Ball, dim: int, index: Integer, src: Ball) -> Ball:
    return accumulated(x, *_sent(x, dim, index, src))


def _product(rows: Ball, counted: Array) -> Ball:
    factors = where(counted, rows, 1)
    if not isinstance(factors, Real) or factors.model.ideal or not factors.model.data.is_half:
        return product(factors, 1)
    # Each partial product may be stored in the output, as with atomic operations.
    model = factors.model
    in_output = Model(model.numbers, model.data, replace(model.profile, compute="io", accumulate="io"))
    return product(factors.replaced(model=in_output), 1).replaced(model=model)


_FOLDS: dict[str, Callable[[Ball, Array], Ball]] = {
    "prod": _product,
    "amax": lambda rows, _: largest(rows, 1),
    "amin": lambda rows, _: smallest(rows, 1),
}


def scatter_reduce(
    call: Call, model: Model, x: Ball, dim: int, index: Integer, src: Ball, reduce: str, include_self: bool
) -> Ball:
    positions, values = _sent(x, dim, index, src)
    if reduce in _FOLDS:
        return folded(x, positions, values, _FOLDS[reduce], include_self)
    received = np.bincount(positions.ravel(), minlength=prod(x.shape)).reshape(x.shape)
    counts_self = include_self | (received == 0)
    total, counts = accumulated(where(counts_self, x, 0), positions, values), np.asarray(received + counts_self)
    if reduce == "sum":
        return total
    if isinstance(total, Integer):
        return total.constant(total.value // counts.astype(np.uint64 if total.value.dtype.kind == "u" else np.int64))
    divisor = ball_of(model, counts.astype(np.float64), call.dtype.real.compute)
    return where(counts == 1, total, total.narrowed() / divisor)


def index_add(x: Ball, dim: int, indices: Integer, src: Ball) -> Ball:
    return accumulated(x, slice_positions(x.shape, dim, indices.value), src)


def index_copy(x: Ball, dim: int, indices: Integer, src: Ball) -> Ball:
    return overwritten(x, slice_positions(x.shape, dim, indices.value), src)


def index_fill(x: Ball, dim: int, indices: Integer, value: Ball) -> Ball:
    return index_copy(x, dim, indices, value)


def fill_diagonal(x: Ball, fill_value: Ball, wrap: bool) -> Ball:
    first, *others = np.indices(x.shape, sparse=True)
    row = first % (x.shape[1] + 1) if wrap else first
    return where(np.all(np.broadcast_arrays(*(row == other for other in others)), 0), fill_value, x)


def masked_fill(x: Ball, mask: Integer | Truth, value: Ball) -> Ball:
    return choose(mask, value, x) if isinstance(mask, Truth) else where(mask.value, value, x)


def masked_scatter(call: Call, x: Ball, mask: Integer, source: Ball) -> Ball:
    shape = call.outputs[0].shape
    positions = np.flatnonzero(np.broadcast_to(mask.value, shape))
    return overwritten(_broadcast(x, shape), positions, source.move(np.ravel)[: len(positions)])


def masked_select(x: Ball, mask: Integer) -> Ball:
    shape = np.broadcast_shapes(x.shape, mask.shape)
    return _broadcast(x, shape)[np.broadcast_to(mask.value, shape)]


def nonzero(model: Model, x: Ball) -> Integer:
    if isinstance(x, Real) and not (x.untouched or model.ideal) and x.straddles_zero().any():
        raise UndecidedError  # An earlier op's rounding decides how many there are.
    return Integer(model, np.argwhere(x.interval(BOOL).value))


def one_hot(x: Integer, num_classes: int) -> Integer:
    return x.constant(x.value[..., None] == np.arange(x.value.max() + 1 if num_classes < 0 else num_classes))
