"""Run a row program along any axes of a tensor."""

from collections.abc import Sequence
from math import prod

from opgold.fast.device import Device, Pass, RowProgram, register_type
from opgold.fast.tensor import Tensor
from opgold.spec.dtypes import DType, Shape


def around(shape: Shape, first: int, last: int) -> Shape:
    """As [outer, length, inner], with the axes from first to last in the middle."""
    return prod(shape[:first]), prod(shape[first : last + 1]), prod(shape[last + 1 :])


def as_rows(device: Device, x: Tensor, axes: Shape) -> Tensor:
    if axes and axes[-1] - axes[0] >= len(axes):
        x = x.permute([axis for axis in range(x.ndim) if axis not in axes] + list(axes))
        axes = tuple(range(x.ndim - len(axes), x.ndim))
    return device.reshape(x, around(x.shape, axes[0], axes[-1]) if axes else (x.size, 1, 1))


def transform(
    device: Device, program: RowProgram, x: Tensor, axes: Shape, weights: Sequence[Tensor] = (), parameter: float = 0
) -> Tensor:
    """A program with a `finish`, along neighbouring axes."""
    rows = as_rows(device, x, axes[: x.ndim])
    vectors = [device.reshape(device.contiguous(w, register_type(x.dtype)), (w.size,)) for w in weights]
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
    rows = as_rows(device, x, axes)
    return device.produce(
        (rows.shape[0], 1, rows.shape[2]), dtype, device.rows_into, RowProgram(passes), rows, (), parameter
    )
