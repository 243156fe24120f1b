"""Rules of the reductions."""

from math import inf

from opgold.spec.call import Call
from opgold.spec.dtypes import BOOL, I64, DType, Shape
from opgold.spec.errors import ArgumentError, ShapeError
from opgold.spec.rules import constraints, shapes, types
from opgold.spec.rules.mixing import along


@types.rule
def summed(call: Call, x: str) -> DType:
    """That of `x`, with integers and bool widened to i64."""
    dtype = types.first_of(call, x)
    return dtype if dtype.inexact else I64


@types.rule
def bool_or_u8(call: Call, x: str) -> DType:
    dtype = types.first_of(call, x)
    return dtype if dtype == "u8" else BOOL


@constraints.rule
def of_rank(call: Call, rank: int, *names: str) -> None:
    for name in names:
        if len(call.shape(name)) != rank:
            raise ShapeError(call.name, name, f"must have rank {rank}, but has shape {list(call.shape(name))}")


@constraints.rule
def not_empty_along(call: Call, x: str, dims: str) -> None:
    shape = call.shape(x)
    for axis in along(call, x, dims).axes[x]:
        if not shape[axis]:
            raise ShapeError(call.name, x, f"must not be empty along axis {axis}, but has shape {list(shape)}")


def require_real_order(call: Call, p: str) -> None:
    if isinstance(call[p], complex) or call[p] != call[p]:
        raise ArgumentError(call.name, p, f"must be a real number, but is {call[p]}")


@constraints.rule
def norm_of_something(call: Call, p: str, x: str, dims: str) -> None:
    """The norms that pick or invert their elements have no value for none."""
    require_real_order(call, p)
    if not 0 <= call[p] < inf:
        not_empty_along(call, x, dims)


@shapes.rule
def reduced_away(call: Call, x: str, dims: str) -> Shape:
    return tuple(n for axis, n in enumerate(call.shape(x)) if axis not in call[dims])


@shapes.rule
def matrix_to_number(call: Call, x: str) -> Shape:
    of_rank(call, 2, x)
    return ()


@types.rule
def promote_if_joined(call: Call, x: str, n: str, *ends: str) -> DType:
    return types.promote(call, x, *ends) if call[n] else types.first_of(call, x)


@shapes.rule
def differenced(call: Call, x: str, n: str, dim: str, *ends: str) -> Shape:
    shape, axis = shapes.require_rank(call, x, 1), call[dim]
    given = [name for name in ends if call[name] is not None]
    for name in given:
        if shapes.with_extent(call.shape(name), axis, 0) != shapes.with_extent(shape, axis, 0):
            found = f"{list(shape)}, but has shape {list(call.shape(name))}"
            raise ShapeError(call.name, name, f"must match {x} off axis {axis}, {found}")
    length = sum(call.shape(name)[axis] for name in (x, *given))
    return shapes.with_extent(shape, axis, max(length - call[n], 0)) if call[n] else shape
