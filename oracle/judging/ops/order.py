"""Orderings, in which equal elements may come in any order."""

from math import prod

import numpy as np

from opgold.oracle.judging.several_answers import InvalidAnswerError, Judging, equivalence
from opgold.reference.algorithms.extremes import slice_keys
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.numbers import FLOAT64
from opgold.reference.operands import ball_of
from opgold.spec.dtypes import Array, dtype_of


def _comparable(array: Array) -> Array:
    return np.atleast_1d(array.astype(np.float64) if dtype_of(array.dtype).inexact else array)


def _differ(a: Array, b: Array) -> Array:
    return (a != b) & ((a == a) | (b == b))


def _require_inside(indices: Array, length: int) -> None:
    if (outside := (indices < 0) | (indices >= length)).any():
        raise InvalidAnswerError(f"index {indices[outside][0]} is outside an axis of length {length}")


def _require_pointing(data: Array, indices: Array, axis: int, values: Array, claim: str = "is given as") -> None:
    _require_inside(indices, data.shape[axis])
    pointed = np.take_along_axis(data, indices, axis)
    if (astray := _differ(pointed, values)).any():
        index, there, returned = (array[astray][0] for array in (indices, pointed, values))
        raise InvalidAnswerError(f"index {index} points at {there}, but its value {claim} {returned}")


def _require_distinct(indices: Array, axis: int) -> None:
    ascending = np.sort(indices, axis)
    if (repeated := np.diff(ascending, axis=axis) == 0).any():
        raise InvalidAnswerError(f"index {np.delete(ascending, 0, axis)[repeated][0]} is chosen twice")


@equivalence
def selection(answer: Judging, x: str, dim: str, largest: str, ordered: str) -> list[Array]:
    """Values with their indices, which must be distinct and point at those values."""
    call, got, reference = answer.call, answer.got, answer.reference
    data, values, indices, axis = _comparable(call[x]), _comparable(got[0]), np.atleast_1d(got[1]), call[dim]
    _require_distinct(indices, axis)
    _require_pointing(data, indices, axis, values)
    if not call[ordered]:
        values = np.flip(np.sort(values, axis), axis) if call[largest] else np.sort(values, axis)
    return [values.astype(got[0].dtype).reshape(got[0].shape), reference[1]]


@equivalence
def sorting(answer: Judging, x: str, dim: str, stable: str | None = None) -> list[Array]:
    """The last output is a permutation. Unless it is stable, it may be any that gives the sorted values."""
    call, got, reference = answer.call, answer.got, answer.reference
    if stable and call[stable]:
        return got
    data, indices, axis = _comparable(call[x]), np.atleast_1d(got[-1]), call[dim]
    _require_distinct(indices, axis)
    in_order = np.take_along_axis(data, np.atleast_1d(reference[-1]), axis)
    _require_pointing(data, indices, axis, in_order, "in sorted order is")
    return [*got[:-1], reference[-1]]


@equivalence
def pointing(answer: Judging, x: str, dim: str) -> list[Array]:
    """One value from each row, with any index that points at it. Without an axis, all elements are one row."""
    call, (values, indices) = answer.call, answer.got
    data = _comparable(call[x])
    rows = data.reshape(-1) if call[dim] is None else np.moveaxis(data, call[dim], -1)
    shape = (*rows.shape[:-1], 1)
    _require_pointing(rows, indices.reshape(shape), -1, _comparable(values).reshape(shape))
    return [values, answer.reference[1]]


@equivalence
def pointing_back(answer: Judging, x: str, dim: str) -> list[Array]:
    """Running values, each with any index up to its own that points at it."""
    call, (values, indices) = answer.call, map(np.atleast_1d, answer.got)
    _require_pointing(_comparable(call[x]), indices, call[dim], _comparable(values))
    rows = np.moveaxis(indices, call[dim], -1)
    if (ahead := rows > np.arange(rows.shape[-1])).any():
        raise InvalidAnswerError(f"index {rows[ahead][0]} is given at the earlier position {np.argwhere(ahead)[0, -1]}")
    return [answer.got[0], answer.reference[1]]


def _require_inverse(slices: Array, values: Array, inverse: Array) -> None:
    _require_inside(inverse, len(values))
    if (astray := _differ(values[inverse], slices).any(-1)).any():
        place = astray.argmax()
        raise InvalidAnswerError(f"the inverse sends element {place} to value {inverse[place]}, which is another")
    # NaN equals nothing, so each has a value of its own.
    if (unused := np.bincount(inverse, minlength=len(values)) == 0).any():
        raise InvalidAnswerError(f"the inverse sends no element to value {unused.argmax()}")


@equivalence
def distinct(answer: Judging, x: str, dim: str, ordered: str) -> list[Array]:
    """Distinct values with their inverse and counts. Unsorted, they may come in any order that all three share."""
    call, axis = answer.call, answer.call[dim] or 0
    got, reference = (dict(zip(call.output_names, each, strict=True)) for each in (answer.got, answer.reference))
    count = got["values"].shape[axis]
    if count != reference["values"].shape[axis] or len(got.get("counts", range(count))) != count:
        return answer.got

    def sliced(array: Array) -> Array:
        moved = np.moveaxis(array.reshape(-1) if call[dim] is None else array, axis, 0)
        return moved.reshape(len(moved), prod(moved.shape[1:]))

    values = sliced(got["values"])
    if "inverse" in got:
        _require_inverse(_comparable(sliced(call[x])), _comparable(values), got["inverse"].reshape(-1))
        got["inverse"] = reference["inverse"]
    if not call[ordered]:
        order = np.argsort(slice_keys(ball_of(Model(FLOAT64, call.dtype, None), values, call.dtype)), kind="stable")
        got["values"] = got["values"].take(order, axis)
        if "counts" in got:
            got["counts"] = got["counts"][order]
    return list(got.values())
