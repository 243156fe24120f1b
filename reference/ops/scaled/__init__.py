from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from opgold.reference.arithmetic.allowances import without_split_k
from opgold.reference.arithmetic.arrays import NOWHERE
from opgold.reference.arithmetic.ball import Ball, concatenate
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.interval import CHOICE, Interval, flag
from opgold.reference.arithmetic.real import Real
from opgold.reference.ops.scaled.blocks import Blocks
from opgold.reference.ops.scaled.conversion import converted
from opgold.reference.ops.scaled.factors import Factor, scaled_product
from opgold.spec.call import Call, first_output
from opgold.spec.dtypes import Array, DType, dtype_of
from opgold.spec.scaling import group_spans, split_axis


def scaled_mm(
    call: Call,
    x: Real,
    other: Real,
    scale_x: Real,
    scale_other: Real,
    bias: Real | None,
    out_dtype: DType,
    global_scale_x: Real | None,
    global_scale_other: Real | None,
) -> Real:
    left = Factor.of(call, "x", x, scale_x, global_scale_x)
    y = scaled_product(left, Factor.of(call, "other", other, scale_other, global_scale_other), bias is not None)
    return y if bias is None else y.rounded_to(out_dtype) + bias.carried_through(left.codes.shape[-1])


@dataclass(eq=False)
class _PartlyWritten(Real):
    """A kernel need not write what lies past the last group. Nothing is there to judge."""

    unwritten: Array = field(default_factory=lambda: NOWHERE)

    def interval(self, dtype: DType) -> Interval:
        found = super().interval(dtype)
        return found._replace(flags=found.flags | flag(self.unwritten, CHOICE))


def _joined(call: Call, x: Real, offs: Integer, product: Callable[[int, slice], Real], axis: int) -> Real:
    """The products of the groups, side by side along an axis of the result."""
    spans, shape = group_spans(call, offs.value.tolist()), first_output(call)
    end = spans[-1].stop if spans else 0
    rest = Real.of(x.model, np.zeros(shape)).move(lambda zeros: np.delete(zeros, slice(end), axis))
    parts = [product(group, span) for group, span in enumerate(spans) if span.start < span.stop]
    y = concatenate([*parts, rest], axis).replaced(model=x.model, signed_zero=False)
    unwritten = np.expand_dims(np.arange(shape[axis]) >= end, 1 - axis)
    y = y.unjudged_where(unwritten)
    return _PartlyWritten(y.model, y.value, y.radius, y.flags, noise=y.noise, unwritten=unwritten)


def scaled_grouped_mm(call: Call, x: Real, other: Real, scale_x: Real, scale_other: Real, offs: Integer) -> Real:
    left, right = Factor.of(call, "x", x, scale_x), Factor.of(call, "other", other, scale_other)
    return _joined(call, x, offs, lambda group, rows: scaled_product(left.part(rows), right.part(group)), 0)


def grouped_mm(call: Call, x: Real, other: Real, offs: Integer) -> Real:
    x = x if dtype_of(call.outputs[0].dtype).is_half else without_split_k(x)
    if split_axis(call) == "M":
        return _joined(call, x, offs, lambda group, rows: x[rows] @ other[group], 0)
    if split_axis(call) == "N":
        return _joined(call, x, offs, lambda group, columns: x[group] @ other[:, columns], 1)
    parts = [(x[:, span] @ other[span])[None] for span in group_spans(call, offs.value.tolist())]
    return concatenate(parts, 0) if parts else Real.of(x.model, np.zeros(first_output(call)))


def matmul_f32(call: Call, x: Real, other: Real, bias: Real | None) -> Real:
    a, b = x.move(np.atleast_2d), other[:, None] if other.ndim == 1 else other
    y = without_split_k(a).dot(b, running=bias is not None).reshape(first_output(call))
    return y if bias is None else y + bias.carried_through(a.shape[-1])


def quantize_blocks(call: Call, x: Real, global_scale: Real | None) -> tuple[Ball, Ball]:
    blocks = Blocks(call, x, global_scale)
    return blocks.all_codes(), blocks.all_scales()


def cast_minifloat(x: Real, target: DType, saturate: bool, round_mode: str) -> Ball:
    return converted(x, target, saturate or not target.has_nan, round_mode)
