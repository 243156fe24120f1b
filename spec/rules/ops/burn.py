"""The checks that burn's `Tensor` makes above the trait."""

from math import prod
from typing import Any

import numpy as np

from opgold.spec.call import Call
from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import ArgumentError, DataError, DTypeError, ShapeError
from opgold.spec.rules.constraints import rule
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
    least, most = call.dtype.bounds
    for name in names:
        if type(call[name]) is not int or not least <= call[name] <= most:
            raise ArgumentError(call.name, name, f"must be an integer that {call.dtype} holds, but is {call[name]}")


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


@rule
def are_ranges_in(call: Call, name: str, x: str, block: str | None = None) -> None:
    given, shape = call[name], call.shape(x)
    ranges = [_bounds(call, name, each) for each in (given if isinstance(given, list | tuple) else [given])]
    if len(ranges) > len(shape) or not all(0 <= a < b <= n for (a, b), n in zip(ranges, shape, strict=False)):
        raise ShapeError(call.name, name, f"must be ranges within {list(shape)}, none empty, but is {ranges}")
    call.resolve(name, ranges)
    wanted = (*(end - start for start, end in ranges), *shape[len(ranges) :])
    if block and call.shape(block) != wanted:
        raise ShapeError(call.name, block, f"must have shape {list(wanted)}, but has {list(call.shape(block))}")


@rule
def is_burn_distribution(call: Call) -> None:
    if not int(call["low"]) < int(call["high"]):
        raise ArgumentError(call.name, "high", "must be above low, once both are truncated")
    if call["probability"] > 1:
        raise ArgumentError(call.name, "probability", f"must be at most 1, but is {call['probability']}")


@rule
def no_negative_exponent(call: Call, name: str) -> None:
    if not call.dtype.inexact and (np.asarray(call[name]) < 0).any():
        raise DataError(call.name, name, "must not be negative in an integer power")
