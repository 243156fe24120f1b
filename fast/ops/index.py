from typing import Any

import numpy as np

from opgold.fast.algorithms.compaction import chosen_elements, spread_into, true_coordinates
from opgold.fast.algorithms.gathering import as_tensor, flattened, picked, replaced_where
from opgold.fast.algorithms.rows import around
from opgold.fast.algorithms.subscripts import Addressed, addressed, from_front
from opgold.fast.core.device import Device, Scalar, register_type
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.activation import activate
from opgold.fast.ops.reduction import amax
from opgold.fast.scalar.arithmetic import add, divide, floor_divide, maximum, minimum, multiply
from opgold.fast.scalar.primitives import by_type, like, scalar
from opgold.spec.call import Call
from opgold.spec.dtypes import BOOL, I64, DType, Shape
from opgold.spec.rules.shapes import with_extent


def _corner(x: Tensor, shape: Shape, whole_axis: int | None = None) -> Tensor:
    """The part of x that an index of this shape reaches."""
    extents = [own if axis == whole_axis else n for axis, (own, n) in enumerate(zip(x.shape, shape, strict=False))]
    return x.restrided(extents or x.shape, x.strides)


def _packed(device: Device, x: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    return device.reshape(device.contiguous(x, dtype), around(x.shape, dim, dim))


def gather(device: Device, x: Tensor, dim: int, index: Tensor) -> Tensor:
    positions = _packed(device, index, dim, I64)
    source = _packed(device, _corner(x, index.shape, dim), dim)
    return device.produce(positions.shape, x.dtype, device.gather_into, source, positions)


def take(device: Device, x: Tensor, index: Tensor) -> Tensor:
    return picked(device, flattened(device, x), 0, index)


def take_along_dim(device: Device, call: Call, x: Tensor, index: Tensor, dim: int | None) -> Tensor:
    if dim is None or not x.ndim:
        return take(device, x, index)
    shape, length = call.outputs[0].shape, x.shape[dim]
    positions = from_front(device, index.broadcast_to(shape), length)
    return gather(device, x.broadcast_to(with_extent(shape, dim, length)), dim, positions)


def index_select(device: Device, x: Tensor, dim: int, index: Tensor) -> Tensor:
    return picked(device, x, dim, index)


def embedding(device: Device, x: Tensor, weight: Tensor, bias: Tensor | None, activation: str | None) -> Tensor:
    rows = picked(device, weight, 0, x)
    if bias is not None:
        rows = device.map(add, rows, bias, dtype=weight.dtype.compute if activation else weight.dtype)
    return activate(device, rows, activation, weight.dtype)


def _lone_mask(indices: list[Any]) -> Tensor | None:
    """Its positions need not be listed, which would take their number to the host."""
    is_one = len(indices) == 1 and isinstance(indices[0], Tensor) and indices[0].dtype is BOOL
    return indices[0] if is_one else None


def index(device: Device, x: Tensor, indices: list[Any]) -> Tensor:
    if (mask := _lone_mask(indices)) and mask.ndim == x.ndim:
        return chosen_elements(device, x, mask)
    found = addressed(device, x, indices)
    if isinstance(found, Tensor):
        return found
    lines = device.reshape(found.view, around(found.view.shape, found.first, found.last))
    return device.reshape(picked(device, lines, 1, found.positions), found.shape_with(found.positions.shape))


def _send(device: Device, to: Addressed, src: Tensor, combine: Scalar | None, deterministic: bool = False) -> None:
    """Combine values into a view, or else overwrite its elements. Positions and values are [outer, length, inner]."""
    if not src.size:
        return
    wide = register_type(to.view.dtype)
    lines = device.reshape(device.contiguous(to.view, wide), around(to.view.shape, to.first, to.last))
    index, src = to.positions, device.contiguous(src, wide)
    if combine is add:
        device.scatter_add_into(lines, index, src, deterministic)
    else:
        device.scatter_into(lines, index, src, *filter(None, [combine]))
    if lines.address != to.view.address:
        device.assign(to.view, device.reshape(lines, to.view.shape))


def _spread(values: Tensor, shape: Shape) -> Tensor:
    """Further leading axes of length 1 do not count."""
    extra = max(values.ndim - len(shape), 0)
    return values.restrided(values.shape[extra:], values.strides[extra:]).broadcast_to(shape)


def _send_slices(device: Device, to: Addressed, values: Tensor, accumulate: bool) -> None:
    outer, _, inner = around(to.view.shape, to.first, to.last)
    shape = outer, to.positions.size, inner
    index = device.reshape(to.positions, (1, shape[1], 1)).broadcast_to(shape)
    src = device.reshape(_spread(values, to.shape_with(to.positions.shape)), shape)
    _send(device, to._replace(positions=index), src, add if accumulate else None)


def index_put(device: Device, x: Tensor, indices: list[Any], value: Tensor | complex, accumulate: bool) -> Tensor:
    values = as_tensor(device, value, x.dtype.compute if accumulate else x.dtype)
    if (mask := _lone_mask(indices)) and values.size == 1 and not accumulate:
        mask = mask.restrided(x.shape, (*mask.strides, *[0] * (x.ndim - mask.ndim)))
        return replaced_where(device, x, mask, device.cast(values.restrided((), ()), x.dtype))
    out = device.copy(x)
    found = addressed(device, out, indices)
    if isinstance(found, Addressed):
        _send_slices(device, found, values, accumulate)
    else:
        values = _spread(values, found.shape)
        device.assign(found, device.map(add, found, values) if accumulate else values)
    return out


def _with_slices(device: Device, x: Tensor, dim: int, index: Tensor, values: Tensor, accumulate: bool) -> Tensor:
    out = device.copy(x if x.ndim else x.unsqueeze(0))
    positions = from_front(device, flattened(device, index), out.shape[dim])
    _send_slices(device, Addressed(out, dim, dim, positions), values, accumulate)
    return out


def put(device: Device, x: Tensor, index: Tensor, source: Tensor, accumulate: bool) -> Tensor:
    return _with_slices(device, flattened(device, x), 0, index, flattened(device, source), accumulate)


def index_add(device: Device, x: Tensor, dim: int, indices: Tensor, src: Tensor) -> Tensor:
    return _with_slices(device, x, dim, indices, src, accumulate=True)


def index_copy(device: Device, x: Tensor, dim: int, indices: Tensor, src: Tensor) -> Tensor:
    return _with_slices(device, x, dim, indices, src, accumulate=False)


def index_fill(device: Device, x: Tensor, dim: int, indices: Tensor, value: Tensor | complex) -> Tensor:
    return index_copy(device, x, dim, indices, as_tensor(device, value, x.dtype))


def _send_elements(
    device: Device,
    out: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor | complex,
    combine: Scalar | None = None,
    deterministic: bool = False,
) -> None:
    values, shape = as_tensor(device, src, out.dtype), index.shape or (1,)
    values = _corner(values, shape) if values.ndim else values.broadcast_to(shape)
    lines = around(shape, dim, dim)
    to = Addressed(_corner(out, index.shape, dim), dim, dim, device.reshape(index, lines))
    _send(device, to, device.reshape(values, lines), combine, deterministic)


def scatter(device: Device, x: Tensor, dim: int, index: Tensor, src: Tensor | complex) -> Tensor:
    out = device.copy(x)
    _send_elements(device, out, dim, index, src)
    return out


def scatter_add(device: Device, x: Tensor, dim: int, index: Tensor, src: Tensor, deterministic: bool) -> Tensor:
    out = device.copy(x, register_type(x.dtype))
    _send_elements(device, out, dim, index, src, add, deterministic)
    return out


_COMBINE = {"sum": add, "mean": add, "prod": multiply, "amax": maximum, "amin": minimum}
_quotient = scalar(lambda a, b: divide(a, b))
_share = by_type("share", integer=scalar(lambda a, b: floor_divide(a, b)), float=_quotient, complex=_quotient)


@scalar
def _mean(total: Any, count: Any) -> Any:
    return _share(total, like(total, count)) if count > 1 else total


def scatter_reduce(
    device: Device,
    x: Tensor,
    dim: int,
    index: Tensor,
    src: Tensor,
    reduce: str,
    include_self: bool,
    deterministic: bool,
) -> Tensor:
    out = device.copy(x, register_type(x.dtype))
    if not include_self:  # An extreme may start from any of its own terms.
        _send_elements(device, out, dim, index, src if reduce in ("amax", "amin") else int(reduce == "prod"))
    _send_elements(device, out, dim, index, src, _COMBINE[reduce], deterministic)
    if reduce != "mean":
        return out
    counts = device.full(x.shape, int(include_self), I64)
    _send_elements(device, counts, dim, index, 1, add)
    return device.map(_mean, out if x.dtype.inexact else device.cast(out, x.dtype), counts, dtype=x.dtype)


def fill_diagonal(device: Device, x: Tensor, fill_value: complex, wrap: bool) -> Tensor:
    out = device.copy(x)
    if out.size:
        step = sum(out.strides)
        device.fill(flattened(device, out).sliced(0, 0, None if wrap else min(x.shape) * step, step), fill_value)
    return out


def masked_fill(device: Device, x: Tensor, mask: Tensor, value: Tensor | complex) -> Tensor:
    return replaced_where(device, x, mask, value)


def masked_scatter(device: Device, call: Call, x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    shape = call.outputs[0].shape
    out = device.copy(x.broadcast_to(shape))
    spread_into(device, out, mask.broadcast_to(shape), source)
    return out


def masked_select(device: Device, x: Tensor, mask: Tensor) -> Tensor:
    shape = np.broadcast_shapes(x.shape, mask.shape)
    return chosen_elements(device, x.broadcast_to(shape), mask.broadcast_to(shape))


def nonzero(device: Device, x: Tensor) -> Tensor:
    return true_coordinates(device, device.cast(x, BOOL))


def one_hot(device: Device, x: Tensor, num_classes: int) -> Tensor:
    if num_classes < 0:
        num_classes = device.extent_from(amax(device, flattened(device, x), (0,))) + 1
    out = device.full((*x.shape, num_classes), 0, I64)
    _send_elements(device, out, x.ndim, x.unsqueeze(-1), 1)
    return out
