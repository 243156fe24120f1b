"""tenferro's rules for dtypes and axes."""

import numpy as np

from opgold.spec.call import Call
from opgold.spec.dtypes import BOOL, Kind, dtype_of
from opgold.spec.errors import ArgumentError, DataError, DTypeError, ShapeError
from opgold.spec.rules.constraints import rule
from opgold.spec.rules.ops.burn import one_dtype
from opgold.spec.rules.shapes import require_rank

# What `convert` allows besides the identity.
WIDER = {
    "bool": ["i32", "i64", "f32", "f64", "complex64", "complex128"],
    "i32": ["i64", "f64", "complex128"],
    "i64": ["f64", "complex128"],
    "f32": ["f64", "complex64", "complex128"],
    "f64": ["complex128"],
    "complex64": ["complex128"],
    "complex128": [],
}


@rule
def one_dtype_or_scalars(call: Call, x: str, other: str) -> None:
    if call.shape(x) or call.shape(other) or dtype_of(call[other].dtype).real is not call.dtype.real:
        one_dtype(call, other)


@rule
def orders_no_complex(call: Call, direction: str) -> None:
    if call.dtype.kind is Kind.COMPLEX and call[direction] != "eq":
        raise DTypeError(call.name, direction, f"must be eq for complex tensors, but is {call[direction]}")


@rule
def sums_no_bool(call: Call, axes: str) -> None:
    if call.dtype is BOOL and call[axes]:
        raise DTypeError(call.name, call.receiver, "must not be bool")


@rule
def is_widening(call: Call, x: str, to: str) -> None:
    if call[to].name not in (allowed := [call.dtype.name, *WIDER[call.dtype.name]]):
        raise DTypeError(
            call.name, to, f"must be one of {', '.join(allowed)} for this {x}, but is {call[to]}; use cast"
        )


@rule
def fits_the_integers(call: Call, x: str, to: str) -> None:
    if call.dtype.inexact and call[to].kind is Kind.INTEGER:
        whole, (least, most) = np.trunc(call[x].real.astype(np.float64)), call[to].bounds
        if not (fits := (whole >= least) & (whole < float(most + 1))).all():
            raise DataError(call.name, x, f"must be finite and fit {call[to]}, but holds {call[x][~fits].flat[0]}")


@rule
def are_real_axes(call: Call, axes: str, x: str) -> None:
    """Unlike PyTorch's, a rank-0 tensor has no axis 0."""
    if not call.shape(x) and call.written[axes] != ():
        raise ShapeError(call.name, axes, f"must name no axis, since {x} has rank 0")


@rule
def are_positions_on(call: Call, positions: str, x: str, axis: str) -> None:
    extent = require_rank(call, x, 1)[call[axis]]
    if (highest := max(call[positions], default=-1)) >= extent:
        raise ArgumentError(call.name, positions, f"must be below {extent}, but holds {highest}")
