"""A reduction of few long rows is cut into segments, to have work for every core.

Their length is fixed, which keeps the bits the same however many threads there are.
"""

from opgold.fast.device import Device, RowProgram, register_type
from opgold.fast.tensor import Tensor

SEGMENT = 1 << 16
# Below this many elements, a second launch costs more than the other cores save.
FEWEST_ELEMENTS = 1 << 19


def suits(program: RowProgram, x: Tensor) -> bool:
    outer, length, inner = x.shape
    few_long_rows = x.size >= FEWEST_ELEMENTS and inner == 1 and outer * outer < length // SEGMENT
    return few_long_rows and len(program.passes) == 1 and not program.finish


def fold_segments(device: Device, program: RowProgram, x: Tensor) -> tuple[RowProgram, Tensor]:
    """The program that remains, and the totals of the segments for it to run on."""
    (outer, length, _), (outer_stride, stride, _), (fold,) = x.shape, x.strides, program.passes
    whole, rest = divmod(length, SEGMENT)
    totals = device.empty((outer, whole + bool(rest), 1), register_type(x.dtype))
    unclosed = RowProgram((fold._replace(close=None),))
    for row in range(outer):
        for first, count, size in ((0, whole, SEGMENT), (whole, bool(rest), rest)):
            if count:
                start = row * outer_stride + first * SEGMENT * stride
                segments = x.restrided((count, size, 1), (size * stride, stride, 1), start)
                target = totals.restrided((count, 1, 1), (1, 1, 1), row * totals.shape[1] + first)
                device.rows_into(target, unclosed, segments, (), 0)
    return RowProgram((fold._replace(term=None),)), totals
