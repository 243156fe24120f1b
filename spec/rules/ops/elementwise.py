from opgold.spec.call import Call
from opgold.spec.dtypes import COMPLEX64, COMPLEX128, F64, DType, Kind, dtype_of
from opgold.spec.errors import ArgumentError, DTypeError
from opgold.spec.rules import constraints, types


@types.rule
def complex_of(call: Call, x: str) -> DType:
    return COMPLEX128 if dtype_of(call[x].dtype) is F64 else COMPLEX64


@constraints.rule
def either_given(call: Call, first: str, second: str) -> None:
    if call[first] is None and call[second] is None:
        raise ArgumentError(call.name, first, f"or {second} must be given")


@constraints.rule
def no_more_than(call: Call, name: str, limit: float) -> None:
    if call[name] is not None and call[name] > limit:
        raise ArgumentError(call.name, name, f"must be at most {limit}, but is {call[name]}")


@constraints.rule
def scalars_fit(call: Call, *names: str) -> None:
    """As in PyTorch, an unsigned dtype also takes the negative of any of its values."""
    if call.dtype.kind is Kind.INTEGER:
        least, most = call.dtype.bounds
        for name in names:
            if isinstance(call[name], int) and not (least or -most) <= call[name] <= most:
                raise ArgumentError(call.name, name, f"must fit in {call.dtype}, but is {call[name]}")


@constraints.rule
def no_negative_integer_scalar(call: Call, name: str) -> None:
    if not call.dtype.inexact and isinstance(call[name], int) and call[name] < 0:
        raise ArgumentError(call.name, name, f"must not be negative when the op works in {call.dtype}")


@constraints.rule
def real_scalars(call: Call, *names: str) -> None:
    for name in names:
        if isinstance(call[name], complex):
            raise DTypeError(call.name, name, f"must be a real number, but is {call[name]}")


@constraints.rule
def real_if_in_place(call: Call, x: str) -> None:
    if call.in_place and call.dtype.kind is Kind.COMPLEX:
        raise DTypeError(call.name, x, f"is {call.dtype}, and cannot hold the result, which is {call.dtype.real}")
