"""Orderings, in which equal elements may come in any order."""

import numpy as np

from opgold.oracle.validity import InvalidAnswerError, Judging, judge
from opgold.spec.dtypes import Array, dtype_of


def _comparable(array: Array) -> Array:
    return np.atleast_1d(array.astype(np.float64) if dtype_of(array.dtype).inexact else array)


@judge
def selection(answer: Judging, x: str, dim: str, largest: str, ordered: str) -> list[Array]:
    """Values with their indices, which must be distinct and point at those values."""
    call, got, reference = answer.call, answer.got, answer.reference
    data, values, indices, axis = _comparable(call[x]), _comparable(got[0]), np.atleast_1d(got[1]), call[dim]
    if (outside := (indices < 0) | (indices >= data.shape[axis])).any():
        raise InvalidAnswerError(f"index {indices[outside][0]} is outside an axis of length {data.shape[axis]}")
    ascending = np.sort(indices, axis)
    if (repeated := np.diff(ascending, axis=axis) == 0).any():
        raise InvalidAnswerError(f"index {np.delete(ascending, 0, axis)[repeated][0]} is chosen twice")
    pointed = np.take_along_axis(data, indices, axis)
    if (astray := (pointed != values) & ((pointed == pointed) | (values == values))).any():
        index, there, returned = (array[astray][0] for array in (indices, pointed, values))
        raise InvalidAnswerError(f"index {index} points at {there}, but its value is given as {returned}")
    if not call[ordered]:
        values = np.flip(np.sort(values, axis), axis) if call[largest] else np.sort(values, axis)
    return [values.astype(got[0].dtype).reshape(got[0].shape), reference[1]]
