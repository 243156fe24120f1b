"""Data for a fused function's tensors, which follows from how the core ops inside it use them."""

from math import ceil, floor, prod

import numpy as np

from opgold.oracle.cases.data.makers import INVALID, Wanted, maker, makers
from opgold.oracle.cases.data.ops.uses import Use, narrowest_range, uses_of
from opgold.oracle.cases.data.patterns import PATTERNS, Rows, normal
from opgold.spec.call import Call
from opgold.spec.composite import MadeOp
from opgold.spec.dtypes import BOOL, Array, dtype_of
from opgold.spec.interpreter import ops_called

# The makers of integers that no range describes, and that need nothing but the shapes of their call.
_STRUCTURED = (
    "sequence_offsets", "cache_starts", "cache_slots", "state_slots", "row_lengths", "token_positions", "class_numbers",
    "bin_numbers", "repeat_counts", "shift_counts",
)  # fmt: skip


def data_for(call: Call, name: str) -> str | None:
    """The maker or pattern that an input needs, whatever the case's own data is."""
    uses, dtype = uses_of(call, name), dtype_of(call[name].dtype)
    if not dtype.inexact and dtype is not BOOL:
        is_limited = narrowest_range(uses) or any(use.data in _STRUCTURED or use.divides for use in uses)
        return inner_integers.__name__ if is_limited else None
    makers()
    wanted = {use.data for use in uses}
    return wanted.pop() if len(wanted) == 1 and wanted <= PATTERNS.keys() - {"normal"} else None


def inner_patterns(call: Call) -> list[str]:
    """Those of the core ops inside. A maker is left out, since it needs the op's own call."""
    return [name for op in ops_called(call) for name in op.cases.data if name not in makers()]


def _as_the_core_op_has_them(wanted: Wanted, use: Use) -> Array:
    """The makers of several tensors agree through what they find in x, so each gets the same stand-in."""
    inner = wanted._replace(call=use.call, name=use.name, shape=use.shape, earlier={"x": np.array(use.call.shape("x"))})
    return np.resize(makers()[str(use.data)](inner), wanted.shape) - use.shift


@maker
def inner_integers(wanted: Wanted) -> Array:
    """Over the narrowest range that the uses allow, and at both of its ends."""
    uses, (least, most) = uses_of(wanted.call, wanted.name), wanted.dtype.bounds
    valid = narrowest_range(uses)
    if not valid and (structured := [use for use in uses if use.data in _STRUCTURED]):
        return _as_the_core_op_has_them(wanted, structured[0])
    count = prod(wanted.shape)
    if valid:
        low, high = max(least, valid[0]), min(most, valid[1])
        values = wanted.draws.integers(high if wanted.pattern == "collisions" else min(low, high), high, (count,))
        ignored = {use.call["ignore_index"] - use.shift if use.data == "class_targets" else None for use in uses}
        if len(ignored) == 1 and (index := ignored.pop()) is not None and least <= index <= most:
            values[1::4] = index
        values[0] = low
        values[-1] = high if not wanted.invalid else high + 1 if wanted.invalid == INVALID else low - 1
    else:
        values = normal(Rows(wanted.draws, wanted.dtype, (1, count), 0, False))
    for use in (use for use in uses if use.divides and not wanted.invalid):
        values[values == -use.shift] += 1
    return values.reshape(wanted.shape)


@maker
def declared_range(wanted: Wanted) -> Array:
    """What a program's `between` allows, with both of its ends."""
    op = wanted.call.op.forward or wanted.call.op
    assert isinstance(op, MadeOp)
    (low, high), count = op.ranges[wanted.name], (prod(wanted.shape),)
    if wanted.dtype.inexact:
        values = wanted.draws.uniform(low, high, count)
    else:
        values = wanted.draws.integers(low := floor(low), high := ceil(high), count)
    if wanted.pattern == "wide":
        values[0], values[-1] = low, high
    return values.reshape(wanted.shape)
