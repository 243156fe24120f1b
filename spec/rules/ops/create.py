"""Rules of the ops that make a tensor."""

from math import ceil, isfinite

import numpy as np

from opgold.spec.call import Call, is_tensor
from opgold.spec.dtypes import BOOL, F32, I64, DType, Kind, Shape, dtype_of
from opgold.spec.errors import ArgumentError, DTypeError, ShapeError
from opgold.spec.promotion import WEAK
from opgold.spec.rules import constraints, shapes, types


@shapes.rule
def extents_given(call: Call, shape: str) -> Shape:
    return tuple(call[shape])


@shapes.rule
def vector_of_length(call: Call, length: str) -> Shape:
    return (call[length],)


@shapes.rule
def square_unless(call: Call, rows: str, columns: str) -> Shape:
    if call[columns] is None:
        call.resolve(columns, call[rows])
    return call[rows], call[columns]


@types.rule
def asked_or_implied(call: Call, dtype: str, value: str) -> DType:
    return call[dtype] or WEAK[type(call[value])]


@constraints.rule
def storable(call: Call, name: str) -> None:
    """One value, which the op's dtype can hold after rounding or truncation."""
    value, dtype = call[name], call.dtype
    if call.shape(name):
        raise ShapeError(call.name, name, f"must be a number or have rank 0, but has shape {list(call.shape(name))}")
    if dtype is BOOL or dtype.kind is Kind.COMPLEX:
        return
    if (dtype_of(value.dtype) if is_tensor(value) else WEAK[type(value)]).kind is Kind.COMPLEX:
        raise DTypeError(call.name, name, f"cannot be complex when the result is {dtype}")
    if is_tensor(value) or (dtype.inexact and not isfinite(value)):
        return
    least, most = (-dtype.largest, dtype.largest) if dtype.inexact else dtype.bounds
    wraps = type(value) is int and not least  # As in PyTorch, −1 is an unsigned type's largest value.
    if not (-most if wraps else least) <= value <= most:
        raise ArgumentError(call.name, name, f"must be within the range of {dtype}, but is {value}")


def _real_number(call: Call, name: str) -> None:
    value = call[name]
    value = value.item() if isinstance(value, np.ndarray | np.generic) and not value.shape else value
    if not (isfinite(value) if type(value) is float else type(value) is int and -(2**64) <= value <= 2**64):
        raise ArgumentError(call.name, name, f"must be a finite number, and an integer at most 2^64, but is {value!r}")
    call.resolve(name, value)


@types.rule
def counting_type(call: Call, dtype: str, start: str, end: str, step: str) -> DType:
    """It also checks the three numbers and spells them out, since the dtype depends on them."""
    if call[end] is None:
        if call[start] is None:
            raise ArgumentError(call.name, end, "is required")
        _real_number(call, start)
        call.resolve(end, call[start])
        call.resolve(start, None)
    if call[start] is None:
        call.resolve(start, 0)
    for name in (start, end, step):
        _real_number(call, name)
    found = call[dtype] or (F32 if any(type(call[name]) is float for name in (start, end, step)) else I64)
    for name in () if found.inexact else (start, end, step):
        if call[name] != int(call[name]):
            raise ArgumentError(call.name, name, f"must be a whole number for {found}, but is {call[name]}")
        call.resolve(name, int(call[name]))
    return found


@shapes.rule
def steps_between(call: Call, start: str, end: str, step: str) -> Shape:
    span, stride = call[end] - call[start], call[step]
    if not stride or (span and (span < 0) != (stride < 0)):
        rule = f"must lead from {call[start]} toward {call[end]}, but is {stride}"
        raise ArgumentError(call.name, step, rule)
    return (-(-span // stride) if type(span) is type(stride) is int else ceil(min(span / stride, 2**64)),)
