"""Run a row program along any axes of a tensor."""

from collections.abc import Sequence
from math import prod

from opgold.fast.device import Device, Pass, RowProgram, register_type
from opgold.fast.tensor import Tensor
from opgold.spec.dtypes import DType, Shape

# Below this many elements, a second launch costs more than the other cores save.
SEGMENTED_FROM = 1 << 23


def around(shape: Shape, first: int, last: int) -> Shape:
    """As [outer, length, inner], with the axes from first to last in the middle."""
    return prod(shape[:first]), prod(shape[first : last + 1]), prod(shape[last + 1 :])


def _as_rows(device: Device, x: Tensor, axes: Shape) -> Tensor:
    if axes and axes[-1] - axes[0] >= len(axes):
        x = x.permute([axis for axis in range(x.ndim) if axis not in axes] + list(axes))
        axes = tuple(range(x.ndim - len(axes), x.ndim))
    return device.reshape(x, around(x.shape, axes[0], axes[-1]) if axes else (x.size, 1, 1))


def transform(
    device: Device, program: RowProgram, x: Tensor, axes: Shape, weights: Sequence[Tensor] = (), parameter: float = 0
) -> Tensor:
    """A program with a `finish`, along neighbouring axes."""
    rows = _as_rows(device, x, axes[: x.ndim])
    vectors = [device.reshape(device.contiguous(w, register_type(x.dtype)), (w.size,)) for w in weights]
    out = device.produce(rows.shape, x.dtype, device.rows_into, program, rows, vectors, rows.shape[1], parameter)
    return device.reshape(out, x.shape)


def _fold_segments(device: Device, fold: Pass, rows: Tensor) -> Tensor:
    """Fixed segments keep the bits the same however many threads there are."""
    (outer, length, _), (outer_stride, stride, _) = rows.shape, rows.strides
    whole, rest = divmod(length, device.segment)
    totals = device.empty((outer, whole + bool(rest), 1), register_type(rows.dtype))
    program = RowProgram((fold._replace(close=None),))
    for row in range(outer):
        for first, count, size in ((0, whole, device.segment), (whole, bool(rest), rest)):
            if count:
                start = row * outer_stride + first * device.segment * stride
                segments = rows.restrided((count, size, 1), (size * stride, stride, 1), start)
                target = totals.restrided((count, 1, 1), (1, 1, 1), row * totals.shape[1] + first)
                device.rows_into(target, program, segments, (), size, 0)
    return totals


def reduce(
    device: Device, passes: tuple[Pass, ...], x: Tensor, axes: Shape, dtype: DType, parameter: float = 0
) -> Tensor:
    """The last statistic of each row, with the other axes flattened."""
    rows = _as_rows(device, x, axes)
    outer, count, inner = rows.shape
    few_long_rows = rows.size >= SEGMENTED_FROM and inner == 1 and outer * outer < count // device.segment
    if len(passes) == 1 and few_long_rows:
        rows, passes = _fold_segments(device, passes[0], rows), (passes[0]._replace(term=None),)
    return device.produce((outer, 1, inner), dtype, device.rows_into, RowProgram(passes), rows, (), count, parameter)
