"""Run a row program along any axes of a tensor."""

from collections.abc import Sequence
from math import prod

from opgold.fast.core.device import Device, Pass, RowProgram, register_type
from opgold.fast.core.tensor import Tensor
from opgold.spec.dtypes import DType, Shape

# From this size, axes that lie apart are folded one run after another, and not copied together first.
IN_STAGES_FROM = 1 << 16


def around(shape: Shape, first: int, last: int) -> Shape:
    """As [outer, length, inner], with the axes from first to last in the middle."""
    return prod(shape[:first]), prod(shape[first : last + 1]), prod(shape[last + 1 :])


def _are_apart(x: Tensor, axes: Shape) -> bool:
    return bool(axes) and any(x.shape[axis] != 1 for axis in range(axes[0], axes[-1]) if axis not in axes)


def _without_ones(x: Tensor, axes: Shape) -> Shape:
    return tuple(axis for axis in axes if x.shape[axis] != 1) if len(axes) > 1 else axes


def as_rows(device: Device, x: Tensor, axes: Shape) -> Tensor:
    if _are_apart(x, axes := _without_ones(x, axes)):
        x = x.permute([axis for axis in range(x.ndim) if axis not in axes] + list(axes))
        axes = tuple(range(x.ndim - len(axes), x.ndim))
    return device.reshape(x, around(x.shape, axes[0], axes[-1]) if axes else (x.size, 1, 1))


def transform(
    device: Device, program: RowProgram, x: Tensor, axes: Shape, weights: Sequence[Tensor] = (), parameter: float = 0
) -> Tensor:
    """A program with a `finish`, along neighbouring axes."""
    rows = as_rows(device, x, axes[: x.ndim])
    are_stored = all(w.dtype is x.dtype for w in weights) and device.takes_stored_weights(rows)
    dtype = x.dtype if are_stored else register_type(x.dtype)
    vectors = [device.reshape(device.contiguous(w, dtype), (w.size,)) for w in weights]
    out = device.produce(rows.shape, x.dtype, device.rows_into, program, rows, vectors, parameter)
    return device.reshape(out, x.shape)


def transform_groups(
    device: Device, program: RowProgram, x: Tensor, weights: Sequence[Tensor], parameter: float
) -> Tensor:
    """Along the last two axes of [batch, groups, channels, positions], with a weight for each channel of each group."""
    rows = as_rows(device, x, (2, 3))
    matrices = [device.reshape(device.contiguous(w, register_type(x.dtype)), x.shape[1:3]) for w in weights]
    return device.produce(rows.shape, x.dtype, device.rows_into, program, rows, matrices, parameter)


def reduce(
    device: Device, passes: tuple[Pass, ...], x: Tensor, axes: Shape, dtype: DType, parameter: float = 0
) -> Tensor:
    """The last statistic of each row, with the other axes flattened."""
    if x.size >= IN_STAGES_FROM and len(passes) == 1 and not passes[0].close and _are_apart(x, axes):
        first = max(i for i, axis in enumerate(axes) if axis - 1 not in axes)
        totals = reduce(device, passes, x, axes[first:], register_type(x.dtype))
        x = device.reshape(totals, [1 if axis in axes[first:] else n for axis, n in enumerate(x.shape)])
        return reduce(device, (passes[0]._replace(term=None),), x, axes[:first], dtype)
    rows = as_rows(device, x, axes)
    return device.produce(
        (rows.shape[0], 1, rows.shape[2]), dtype, device.rows_into, RowProgram(passes), rows, (), parameter
    )


def total(device: Device, x: Tensor, axes: Shape) -> Tensor:
    """Sums in the compute type, with the other axes flattened."""
    return reduce(device, (Pass("sum"),), x, axes, x.dtype.compute)


def summed_to(device: Device, x: Tensor, shape: Shape) -> Tensor:
    """Over the axes along which a tensor of this shape broadcasts to x's."""
    own = (1,) * (x.ndim - len(shape)) + shape
    axes = tuple(axis for axis, n in enumerate(x.shape) if n != own[axis])
    return device.reshape(total(device, x, axes) if axes else x, shape)


def statistics(
    device: Device, passes: tuple[Pass, ...], x: Tensor, axes: Shape, dtype: DType, parameter: float = 0
) -> list[Tensor]:
    """Those of every pass, with the other axes flattened."""
    rows = as_rows(device, x, axes)
    out = device.empty((len(passes), rows.shape[0], rows.shape[2]), dtype)
    if out.size:
        device.statistics_into(out.swapaxes(0, 1), passes, rows, parameter)
    return [out.select(0, place) for place in range(len(passes))]
