"""Rules that refuse a call. Those listed under `data_constraints` may read a tensor's values."""

import numpy as np

from opgold.spec.call import Call
from opgold.spec.dtypes import BOOL, Kind, dtype_of
from opgold.spec.errors import ArgumentError, DataError, DTypeError, ShapeError
from opgold.spec.promotion import WEAK
from opgold.spec.rules.shapes import require_broadcast_to
from opgold.spec.rules.table import Rules
from opgold.spec.vocabulary import expand

rule = Rules()


@rule
def only_for(call: Call, name: str, *dtypes: str) -> None:
    """A parameter may leave its default only when the op works in one of these dtypes."""
    if name in call.chosen and call.dtype.name not in expand(dtypes):
        raise DTypeError(call.name, name, f"needs {' or '.join(dtypes)}, but the op works in {call.dtype} here")


@rule
def ends_up_in(call: Call, x: str, *dtypes: str) -> None:
    """For an op that takes any tensor, provided that its `dtype` parameter casts it to one of these."""
    if call.dtype.name not in expand(dtypes):
        raise DTypeError(call.name, x, f"must be among the {' or '.join(dtypes)}, or cast to them, but is {call.dtype}")


@rule
def only_with(call: Call, switch: str, value: str, *names: str) -> None:
    for name in names:
        if name in call.chosen and call[switch] != value:
            raise ArgumentError(call.name, name, f"has no meaning unless {switch} is {value}")


@rule
def same_dtype(call: Call, x: str, *names: str) -> None:
    wanted = dtype_of(call[x].dtype)
    for name in names:
        if call[name] is not None and (found := dtype_of(call[name].dtype)) is not wanted:
            raise DTypeError(call.name, name, f"must have the dtype of {x}, {wanted}, but is {found}")


@rule
def same_shape(call: Call, x: str, name: str) -> None:
    if call[name] is not None and (found := call.shape(name)) != call.shape(x):
        raise ShapeError(call.name, name, f"must have the shape of {x}, {list(call.shape(x))}, but is {list(found)}")


@rule
def same_or_compute_dtype(call: Call, *names: str) -> None:
    """A weight or additive mask has the op's dtype, or f32 beside 16-bit data. Bool passes where it is listed."""
    for name in names:
        allowed = (call.dtype, call.dtype.compute, BOOL)
        if hasattr(call[name], "dtype") and (found := dtype_of(call[name].dtype)) not in allowed:
            raise DTypeError(call.name, name, f"cannot be {found} when the op works in {call.dtype}")


@rule
def no_higher_kind(call: Call, scalar: str) -> None:
    """A factor must not change the result's dtype. Any whole number will do, since some APIs pass only floats."""
    whole = isinstance(call[scalar], float) and call[scalar].is_integer() and abs(call[scalar]) < 2**53
    if whole and not call.dtype.inexact:
        call.args[scalar] = int(call[scalar])
    if WEAK[type(call[scalar])].kind > max(call.dtype.kind, Kind.INTEGER):
        raise DTypeError(call.name, scalar, f"cannot be {call[scalar]} when the op works in {call.dtype}")


@rule
def positive(call: Call, *names: str) -> None:
    for name in names:
        if call[name] is not None and not call[name] > 0:
            raise ArgumentError(call.name, name, f"must be positive, but is {call[name]}")


@rule
def trailing_shape(call: Call, shape: str, x: str, *weights: str) -> None:
    """`shape` is the end of the shape of `x`, and the whole shape of each weight."""
    wanted = call[shape]
    if not wanted or call.shape(x)[-len(wanted) :] != wanted:
        found = f"{list(call.shape(x))}, but is {list(wanted)}"
        raise ShapeError(call.name, shape, f"must be one or more trailing axes of {x}, {found}")
    for name in weights:
        if call[name] is not None and call.shape(name) != wanted:
            raise ShapeError(call.name, name, f"must have shape {list(wanted)}, but has {list(call.shape(name))}")


@rule
def one_per_head(call: Call, scale: str, x: str) -> None:
    shape = call.shape(x)
    require_broadcast_to(call, scale, (*shape[:-2], 1, 1))


@rule
def fits_within(call: Call, index: str, x: str, except_along: str | None = None) -> None:
    """`index` has the rank of `x`, and is no longer on any axis. Rank 0 counts as one element."""
    inner, outer = call.shape(index) or (1,), call.shape(x) or (1,)
    free = call[except_along] if except_along else None
    if len(inner) != len(outer) or any(m > n and i != free for i, (m, n) in enumerate(zip(inner, outer, strict=True))):
        where = "" if free is None else f" off axis {free}"
        found = f"{list(call.shape(x))}{where}, but has shape {list(call.shape(index))}"
        raise ShapeError(call.name, index, f"must have the rank of {x} and fit within its shape {found}")


@rule
def no_integer_zero(call: Call, divisor: str) -> None:
    if not call.dtype.inexact and call.outputs[0].size and not np.asarray(call[divisor]).astype(call.dtype).all():
        raise DataError(call.name, divisor, "must not be zero in an integer division")
