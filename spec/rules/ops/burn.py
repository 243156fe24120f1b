"""The checks that burn's `Tensor` makes above the trait."""

from math import prod
from typing import Any

import numpy as np

from opgold.spec.call import Call
from opgold.spec.dtypes import BOOL, Shape, dtype_of
from opgold.spec.errors import ArgumentError, DataError, DTypeError, ShapeError
from opgold.spec.rules import mixing
from opgold.spec.rules.constraints import rule
from opgold.spec.rules.mixing import Mixing
from opgold.spec.rules.shapes import require_rank, with_extent


@rule
def same_rank(call: Call, first: str, *others: str) -> None:
    rank = len(require_rank(call, first, 1))
    for name in others:
        if (found := len(call.shape(name))) != rank:
            raise ShapeError(call.name, name, f"must have the rank of {first}, {rank}, but has rank {found}")


@rule
def one_dtype(call: Call, *names: str) -> None:
    """Nothing is promoted."""
    for name in names:
        for tensor in call.operands(name):
            if (found := dtype_of(tensor.dtype)) is not call.dtype:
                raise DTypeError(call.name, name, f"must be {call.dtype} like the rest, but is {found}")


@rule
def burn_tensors(call: Call, *names: str) -> None:
    same_rank(call, *names)
    one_dtype(call, *names)


@rule
def not_empty(call: Call, name: str) -> None:
    if not call[name]:
        raise ArgumentError(call.name, name, "must not be empty")


@rule
def is_element(call: Call, *names: str) -> None:
    for name in names:
        value = call[name]
        if call.dtype.inexact:
            holds, wanted = not isinstance(value, complex), "a real number"
        elif call.dtype is BOOL:
            holds, wanted = value in (0, 1), "true or false"
        else:
            least, most = call.dtype.bounds
            holds, wanted = type(value) is int and least <= value <= most, f"an integer that {call.dtype} holds"
        if not holds:
            raise ArgumentError(call.name, name, f"must be {wanted}, but is {value}")


@rule
def has_elements(call: Call, x: str, dim: str | None = None) -> None:
    if not (call.shape(x)[call[dim]] if dim else prod(call.shape(x))):
        raise ShapeError(call.name, x, f"must not be empty{' along ' + dim if dim else ''}")


@rule
def equal_off_axis(call: Call, name: str, x: str, dim: str | None = None) -> None:
    axis, own, other = call[dim] if dim else -1, call.shape(name), call.shape(x)
    if with_extent(own, axis, 0) != with_extent(other, axis, 0):
        where = f" off axis {axis}" if dim else ""
        raise ShapeError(call.name, name, f"must have the shape of {x}{where}, {list(other)}, but has {list(own)}")


def _bounds(call: Call, name: str, given: Any) -> list[int]:
    ends = (given.start, given.stop) if isinstance(given, range | slice) and given.step in (None, 1) else given
    whole = isinstance(ends, list | tuple) and all(isinstance(end, int | np.integer) for end in ends)
    if not whole or len(ends) != 2 or not all(-(2**63) <= end < 2**63 for end in ends):
        raise ArgumentError(call.name, name, f"must give a start and an end for each range, but has {given!r:.60}")
    return [int(end) for end in ends]


@rule
def is_range(call: Call, name: str) -> None:
    call.resolve(name, _bounds(call, name, call[name]))


def _fields(given: Any) -> Any:
    if isinstance(given, range | slice):
        return given.start, given.stop, given.step
    return (given.get("start"), given.get("end"), given.get("step")) if isinstance(given, dict) else given


def _stepped(call: Call, name: str, given: Any, length: int) -> list[int]:
    """burn finds the range first, and only then walks it from either end."""
    fields = _fields(given)
    is_listed = isinstance(fields, list | tuple) and len(fields) in (2, 3)
    if not is_listed or not all(each is None or isinstance(each, int | np.integer) for each in fields):
        raise ArgumentError(call.name, name, f"must give a start, an end and a step for each, but has {given!r:.60}")
    start, end, step = (*fields, None)[:3]
    if step is not None and not 0 < abs(step) < 2**63:
        raise ArgumentError(call.name, name, f"must have steps of 64 bits that are not 0, but has {step}")
    start, end, _ = slice(start, end).indices(length)
    return [start, max(start, end), int(step or 1)]


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _require_block(call: Call, block: str | None, slices: list[list[int]], shape: Shape) -> None:
    counts = (len(range(start, end, *map(abs, step))) for start, end, *step in slices)
    wanted = (*counts, *shape[len(slices) :])
    if block and call.shape(block) != wanted:
        raise ShapeError(call.name, block, f"must have shape {list(wanted)}, but has {list(call.shape(block))}")


@rule
def are_slices_of(call: Call, name: str, x: str, block: str | None = None) -> None:
    """Backends get each as [start, end, step], with both ends inside the axis."""
    given, shape = _listed(call[name]), call.shape(x)
    if len(given) > len(shape):
        raise ShapeError(call.name, name, f"must be for at most {len(shape)} axes, but are for {len(given)}")
    call.resolve(name, [_stepped(call, name, *each) for each in zip(given, shape, strict=False)])
    _require_block(call, block, call[name], shape)


def _is_slice(given: Any) -> bool:
    """Whether it says more than a start and an end."""
    fields = _fields(given)
    if isinstance(given, range | slice):
        return None in fields[:2] or fields[2] not in (None, 1)
    return isinstance(fields, list | tuple) and len(fields) == 3


@rule
def are_ranges_in(call: Call, name: str, x: str, block: str | None = None) -> None:
    given, shape = _listed(call[name]), call.shape(x)
    if any(map(_is_slice, given)):
        return are_slices_of(call, name, x, block)
    ranges = [_bounds(call, name, each) for each in given]
    if len(ranges) > len(shape) or not all(0 <= a < b <= n for (a, b), n in zip(ranges, shape, strict=False)):
        raise ShapeError(call.name, name, f"must be ranges within {list(shape)}, none empty, but is {ranges}")
    call.resolve(name, ranges)
    return _require_block(call, block, ranges, shape)


@rule
def is_burn_distribution(call: Call) -> None:
    if not call.dtype.inexact and not int(call["low"]) < int(call["high"]):
        raise ArgumentError(call.name, "high", "must be above low, once both are truncated")
    if call["probability"] > 1:
        raise ArgumentError(call.name, "probability", f"must be at most 1, but is {call['probability']}")


@rule
def no_negative_exponent(call: Call, name: str) -> None:
    if not call.dtype.inexact and (np.asarray(call[name]) < 0).any():
        raise DataError(call.name, name, "must not be negative in an integer power")


@rule
def is_shift(call: Call, name: str) -> None:
    counts, bits = np.asarray(call[name]), 8 * call.dtype.dtype.itemsize
    if (outside := (counts < 0) | (counts >= bits)).any():
        raise DataError(call.name, name, f"must be in [0, {bits}), but holds {counts[outside][0]}")


@rule
def address_slices(call: Call, indices: str, x: str, values: str | None = None) -> None:
    """The last axis of `indices` holds coordinates on the first axes of `x`."""
    (*batch, count), shape = require_rank(call, indices, 1), require_rank(call, x, 1)
    if not 1 <= count <= len(shape):
        raise ShapeError(call.name, indices, f"must hold 1 to {len(shape)} coordinates on its last axis, not {count}")
    wanted = (*batch, *shape[count:]) or (1,)
    if values and call.shape(values) != wanted:
        raise ShapeError(call.name, values, f"must have shape {list(wanted)}, but has {list(call.shape(values))}")


@rule
def are_coordinates_in(call: Call, indices: str, x: str, reduction: str | None = None) -> None:
    points = np.asarray(call[indices]).reshape(-1, call.shape(indices)[-1])
    limits = call.shape(x)[: points.shape[1]]
    if (outside := ((points < 0) | (points >= limits)).any(1)).any():
        raise DataError(call.name, indices, f"must lie within {list(limits)}, but holds {points[outside][0].tolist()}")
    if reduction and call[reduction] != "add" and len(np.unique(points, axis=0)) < len(points):
        raise DataError(call.name, indices, f"must not name a slice twice unless {reduction} is add")


@mixing.rule
def every_axis(call: Call, x: str) -> Mixing:
    return Mixing({x: tuple(range(len(call.shape(x))))}, separable=False)
