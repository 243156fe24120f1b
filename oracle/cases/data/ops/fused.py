"""Data for a fused function's tensors, which follows from how the core ops inside it use them."""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from opgold.oracle.cases.data.makers import INVALID, Wanted, maker, makers
from opgold.oracle.cases.data.ops.index import indexed_extent
from opgold.oracle.cases.data.patterns import PATTERNS, Rows, normal
from opgold.spec.binding import index_range
from opgold.spec.call import Call
from opgold.spec.composite import Value
from opgold.spec.dtypes import BOOL, Array, dtype_of
from opgold.spec.interpreter import interpret, ops_called
from opgold.spec.rules.ops.loss import class_axis

_CASTS = ("cast", "cast_like")
_SIGNS = {"add": 1, "sub": -1}
# Makers whose values mean something only together, so that no range describes them.
_STRUCTURED = ("sequence_offsets", "cache_starts", "cache_slots", "state_slots", "row_lengths", "token_positions")


class _Origin(NamedTuple):
    """A tensor that holds elements of the followed input, plus a number."""

    shift: int


class Use(NamedTuple):
    call: Call
    name: str
    shape: tuple[int, ...]
    shift: int

    @property
    def data(self) -> str | None:
        return self.call.op.params[self.name].data

    @property
    def valid_range(self) -> tuple[int, int] | None:
        """The least and the greatest index, class or position."""
        call = self.call
        if call.op.params[self.name].indexes:
            least, limit = index_range(call, self.name)
        elif self.data == "index_entries":
            least, limit = -(extent := indexed_extent(call, self.name, self.shape)), extent
        elif self.data == "class_targets":
            least, limit = 0, call.shape("x")[class_axis(call.shape("x"))]
        elif self.data == "class_numbers" and call["num_classes"] > 0:
            least, limit = 0, call["num_classes"]
        elif self.name == "position_ids" and len(table := _table_shape(call)) == 2:
            least, limit = 0, table[0]
        elif self.data in ("class_numbers", "bin_numbers", "repeat_counts"):
            least, limit = 0, 6  # Any count is valid, but it sets the size of the result.
        else:
            return None
        return least - self.shift, limit - 1 - self.shift

    @property
    def divides(self) -> bool:
        return {"no_integer_zero": self.name} in self.call.op.data_constraints


def _table_shape(call: Call) -> tuple[int, ...]:
    return next((call.shape(name) for name in ("cos", "rope_cos") if name in call.args), ())


def _passed_on(use: Use) -> _Origin | None:
    """If the op only moves, picks, converts or shifts the elements."""
    call, op = use.call, use.call.op
    if use.name != call.receiver:
        return None
    if op.name in _SIGNS and isinstance(call["other"], int) and isinstance(call["alpha"], int):
        return _Origin(use.shift + _SIGNS[op.name] * call["alpha"] * call["other"])
    picks = any(param.indexes == use.name or param.type == "index" for param in op.params.values())
    return _Origin(use.shift) if op.view or op.family == "shape" or op.name in _CASTS or picks else None


def uses_of(call: Call, name: str) -> list[Use]:
    """The arguments of core ops that an input becomes."""
    found: list[Use] = []

    def step(inner: Call) -> list[Value]:
        if inner.op.is_composite:
            return interpret(inner, step, lambda _: None)
        own = [Use(inner, key, x.shape, x.held.shift) for key, x in inner.tensors() if isinstance(x.held, _Origin)]
        origins = list(map(_passed_on, own))
        found.extend(use for use, origin in zip(own, origins, strict=True) if origin is None)
        origin = next((each for each in origins if each is not None), None)
        return [Value(*output, origin) for output in inner.outputs]

    interpret(call.on({name: Value(call[name].shape, call[name].dtype, _Origin(0))}), step, lambda _: None)
    return found


def data_for(call: Call, name: str) -> str | None:
    """The maker or pattern that an input needs, whatever the case's own data is."""
    uses, dtype = uses_of(call, name), dtype_of(call[name].dtype)
    if not dtype.inexact and dtype is not BOOL:
        is_limited = any(use.valid_range or use.data in _STRUCTURED or use.divides for use in uses)
        return inner_integers.__name__ if is_limited else None
    makers()
    wanted = {use.data for use in uses}
    return wanted.pop() if len(wanted) == 1 and wanted <= PATTERNS.keys() - {"normal"} else None


def inner_patterns(call: Call) -> list[str]:
    """Those of the core ops inside. A maker is left out, since it needs the op's own call."""
    return [name for op in ops_called(call) for name in op.cases.data if name not in makers()]


def _as_the_core_op_has_them(wanted: Wanted, use: Use) -> Array:
    """The makers of several tensors agree through what they find in x, so each gets the same stand-in."""
    inner: dict[str, Any] = {"call": use.call, "name": use.name, "shape": use.shape}
    values = makers()[str(use.data)](wanted._replace(**inner, earlier={"x": np.array(use.call.shape("x"))}))
    return np.resize(values, wanted.shape) - use.shift


@maker
def inner_integers(wanted: Wanted) -> Array:
    """Over the narrowest range that the uses allow, and at both of its ends."""
    uses, (least, most) = uses_of(wanted.call, wanted.name), wanted.dtype.bounds
    ranges = [each for use in uses if (each := use.valid_range)]
    if not ranges and (structured := [use for use in uses if use.data in _STRUCTURED]):
        return _as_the_core_op_has_them(wanted, structured[0])
    count = prod(wanted.shape)
    if ranges:
        low, high = max(least, *(first for first, _ in ranges)), min(most, *(last for _, last in ranges))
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
