"""Rules for activations, and where their weights and gates lie."""

from math import inf, prod

from opgold.spec.call import Call, is_tensor
from opgold.spec.dtypes import Shape
from opgold.spec.errors import ArgumentError, ShapeError
from opgold.spec.rules import constraints, shapes
from opgold.spec.rules.shapes import require_broadcast_to, require_rank, with_extent


def along_channels(shape: Shape, rank: int) -> Shape:
    """The shape in which a weight broadcasts to a tensor of some rank. A vector runs along axis 1."""
    if len(shape) != 1:
        return shape
    return (*shape, *[1] * (rank - 2)) if rank else ()


def gate_and_value(gate: str, length: int) -> tuple[slice, slice]:
    first, second = slice(0, length // 2, 1), slice(length // 2, length, 1)
    even, odd = slice(0, length, 2), slice(1, length, 2)
    return {"first": (first, second), "second": (second, first), "even": (even, odd), "odd": (odd, even)}[gate]


@shapes.rule
def halved_axis(call: Call, x: str, dim: str | None = None) -> Shape:
    shape = require_rank(call, x, 1)
    axis = call[dim] if dim else len(shape) - 1
    if shape[axis] % 2:
        raise ShapeError(call.name, x, f"must have an even length on axis {axis}, but has shape {list(shape)}")
    return with_extent(shape, axis, shape[axis] // 2)


@constraints.rule
def channel_weights(call: Call, x: str, *names: str) -> None:
    channels = prod(call.shape(x)[1:2])
    for name in names:
        shape = call.shape(name)
        if len(shape) != 1:
            require_broadcast_to(call, name, call.shape(x))
        elif shape[0] not in (1, channels):
            wanted = f"one element or one for each of the {channels} channels"
            raise ShapeError(call.name, name, f"must have {wanted}, but has {shape[0]}")


@constraints.rule
def real_settings(call: Call, *names: str) -> None:
    for name in names:
        if isinstance(call[name], complex) or call[name] != call[name]:
            raise ArgumentError(call.name, name, f"must be a real number, but is {call[name]}")


@constraints.rule
def nonzero_setting(call: Call, name: str) -> None:
    if call[name] == 0:
        raise ArgumentError(call.name, name, "must not be zero")


@constraints.rule
def nonnegative_setting(call: Call, name: str) -> None:
    if call[name] < 0:
        raise ArgumentError(call.name, name, f"must not be negative, but is {call[name]}")


@constraints.rule
def ascending_settings(call: Call, low: str, high: str) -> None:
    if not call[low] <= call[high]:
        raise ArgumentError(call.name, low, f"must be at most {high}, {call[high]}, but is {call[low]}")


@constraints.rule
def usable_cap(call: Call, cap: str, x: str) -> None:
    require_broadcast_to(call, cap, call.shape(x))
    if not is_tensor(call[cap]) and not 0 < call[cap] < inf:
        raise ArgumentError(call.name, cap, f"must be positive and finite, but is {call[cap]}")
