"""Refuse a tensor whose axes are not the ones that an op names, such as [batch, heads, length, width]."""

from opgold.spec.call import Call
from opgold.spec.dtypes import Shape
from opgold.spec.errors import ArgumentError, ShapeError

# An axis is an extent, or a word for one that is free.
Axes = tuple[int | str, ...]


def _fits(shape: Shape, axes: Axes) -> bool:
    if len(axes) != len(shape):
        return False
    for place, axis in enumerate(axes):  # noqa: SIM110 - `all` takes three times as long.
        if axis != shape[place] and type(axis) is not str:
            return False
    return True


def require_axes(call: Call, name: str, *layouts: Axes) -> Shape:
    """The tensor's shape, which must fit one of these layouts. A tensor that is left out passes, with shape ()."""
    if call[name] is None:
        return ()
    shape = call.shape(name)
    for axes in layouts:
        if _fits(shape, axes):
            return shape
    wanted = " or ".join(dict.fromkeys(f"[{', '.join(map(str, axes))}]" for axes in layouts))
    raise ShapeError(call.name, name, f"must have shape {wanted}, but has {list(shape)}")


def require_divisor(call: Call, name: str, what: str, count: int, total: int) -> None:
    if count < 1 or total % count:
        raise ShapeError(call.name, name, f"must have a number of {what} that divides {total}, but has {count}")


def refuse_given(call: Call, reason: str, *names: str) -> None:
    """None of these may leave its default. An op need not have them all."""
    for name in names:
        if name in call.chosen:
            raise ArgumentError(call.name, name, f"has no meaning {reason}")
