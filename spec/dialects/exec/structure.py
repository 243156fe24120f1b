"""Ops that move elements by their shapes and fields."""

from collections.abc import Callable
from math import floor, isfinite

from opgold.spec.call import UNKNOWN
from opgold.spec.composite import Core, Value
from opgold.spec.dialects import tenferro
from opgold.spec.dtypes import Shape
from opgold.spec.errors import ShapeError
from opgold.spec.rules.shapes import with_extent


def moved(core: Core, x: Value, sources: range | list[int], destinations: range | Shape | list[int]) -> Value:
    """As `numpy.moveaxis`."""
    placed = dict(zip(destinations, sources, strict=True))
    others = (axis for axis in range(x.ndim) if axis not in sources)
    return core.permute(x, [placed[axis] if axis in placed else next(others) for axis in range(x.ndim)])


def counting(core: Core, length: int, axis: int, rank: int) -> Value:
    """0, 1, 2... along one axis of a tensor whose other extents are 1."""
    return core.reshape(core.arange(0, length, 1, "i64"), with_extent((1,) * rank, axis, length))


def Reshape(core: Core, x: Value, shape: list[int]) -> Value:
    return tenferro.reshape(core, x, tuple(shape))


def BroadcastInDim(core: Core, x: Value, shape: list[int], dims: Shape) -> Value:
    lengthened = core.reshape(x, [*x.shape, *[1] * (len(shape) - x.ndim)])
    return core.broadcast_to(moved(core, lengthened, range(x.ndim), dims), shape)


def ExtractDiag(core: Core, x: Value, axis_a: int, axis_b: int) -> Value:
    if axis_a == axis_b:
        raise ShapeError(core.call.name, "axis_b", f"must differ from axis_a, but both are {axis_a}")
    return moved(core, core.diagonal(x, 0, axis_a, axis_b), [x.ndim - 2], [min(axis_a, axis_b)])


def EmbedDiag(core: Core, x: Value, axis_a: int, axis_b: int) -> Value:
    return core.diag_embed(moved(core, x, [axis_a], [x.ndim - 1]), 0, axis_a + (axis_b <= axis_a), axis_b)


def on_matrices(core: Core, function: Callable[..., Value | list[Value]], *operands: Value) -> list[Value]:
    """Apply a core op, whose batch axes come first, to tensors whose batch axes come last."""
    batch = operands[0].ndim - 2
    results = function(*(moved(core, x, range(2, x.ndim), range(batch)) for x in operands))
    listed = results if isinstance(results, list) else [results]
    return [moved(core, y, range(batch), range(y.ndim - batch, y.ndim)) for y in listed]


def Tril(core: Core, x: Value, k: int) -> list[Value]:
    return on_matrices(core, lambda a: core.tril(a, k), x)


def Triu(core: Core, x: Value, k: int) -> list[Value]:
    return on_matrices(core, lambda a: core.triu(a, k), x)


def Slice(core: Core, x: Value, starts: Shape, limits: Shape, strides: Shape) -> Value:
    return core.index(x, list(map(slice, starts, limits, strides))) if starts else core.clone(x)


def _padded(core: Core, x: Value, axis: int, before: int, after: int) -> Value:
    return core.constant_pad(x, [0, 0] * (x.ndim - 1 - axis) + [before, after])


def Pad(core: Core, x: Value, edge_padding_low: Shape, edge_padding_high: Shape, interior_padding: Shape) -> Value:
    for axis, (low, high, gap) in enumerate(zip(edge_padding_low, edge_padding_high, interior_padding, strict=True)):
        count = x.shape[axis]
        if (length := low + high + count + max(count - 1, 0) * gap) < 0:
            raise ShapeError(
                core.call.name, "edge_padding_low", f"and edge_padding_high leave axis {axis} {length} long"
            )
        if gap and count > 1:
            spread = _padded(core, core.unsqueeze(x, axis + 1), axis + 1, 0, gap)
            x, high = core.reshape(spread, with_extent(x.shape, axis, count * (gap + 1))), high - gap
        x = core.narrow(_padded(core, x, axis, max(low, 0), max(high, 0)), axis, max(-low, 0), length)
    return core.clone(x)


def Reverse(core: Core, x: Value, axes: Shape) -> Value:
    if max(axes, default=-1) >= x.ndim:
        raise ShapeError(core.call.name, "axes", f"must be below the rank of x, {x.ndim}, but is {list(axes)}")
    return core.flip(x, sorted(set(axes)))


def ShapeOf(core: Core, x: Value, axis: int) -> Value:
    return core.full([], x.shape[axis], "f64")


def DynamicTruncate(core: Core, x: Value, size: Value, axis: int) -> Value:
    if (data := core.read(size)) is None:
        return Value(with_extent(x.shape, axis, UNKNOWN), x.dtype)
    wanted = data.item() if isfinite(data.item()) else 0
    rounded = floor(wanted) + (wanted - floor(wanted) >= 0.5)
    return core.narrow(x, axis, 0, min(max(rounded, 0), x.shape[axis]))


def PadToMatch(core: Core, x: Value, reference: Value, axis: int) -> Value:
    return _padded(core, x, axis, 0, max(reference.shape[axis] - x.shape[axis], 0))
