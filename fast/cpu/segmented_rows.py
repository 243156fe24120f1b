"""A reduction of few long rows is cut into segments, to have work for every core.

Their length is fixed, which keeps the bits the same however many threads there are.
"""

from opgold.fast.core.device import Device, RowProgram, register_type
from opgold.fast.core.tensor import Tensor

SEGMENT, SHORTEST = 1 << 15, 256  # In elements, and in positions along the row.
# Below this many elements, a second launch costs more than the other cores save.
FEWEST_ELEMENTS = 1 << 17
WIDEST = 1024  # More rows than this, side by side, are shared out by columns.


def _segment(x: Tensor) -> int:
    return max(SEGMENT // x.shape[2], SHORTEST)


def suits(program: RowProgram, x: Tensor) -> bool:
    outer, length, inner = x.shape
    few_long_rows = x.size >= FEWEST_ELEMENTS and inner < WIDEST and outer * outer < length // _segment(x)
    return few_long_rows and len(program.passes) == 1 and not program.finish


def fold_segments(device: Device, program: RowProgram, x: Tensor) -> tuple[RowProgram, Tensor]:
    """The program that remains, and the totals of the segments for it to run on."""
    (outer, length, inner), (fold,), segment = x.shape, program.passes, _segment(x)
    whole, rest = divmod(length, segment)
    totals = device.empty((outer, whole + bool(rest), inner), register_type(x.dtype))
    unclosed = RowProgram((fold._replace(close=None),))
    for row in range(outer):
        for first, count, size in ((0, whole, segment), (whole, bool(rest), rest)):
            if count:
                part = x.select(0, row).narrow(0, first * segment, count * size)
                segments = part.restrided((count, size, inner), (size * part.strides[0], *part.strides))
                device.rows_into(totals.select(0, row).narrow(0, first, count).unsqueeze(1), unclosed, segments, (), 0)
    return RowProgram((fold._replace(term=None),)), totals
