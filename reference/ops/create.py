from fractions import Fraction

import numpy as np

from opgold.reference.arithmetic.ball import Ball, where
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.real import Real
from opgold.reference.operands import ball_of
from opgold.spec.call import Call
from opgold.spec.dtypes import F64


def full(call: Call, value: Ball) -> Ball:
    return value.move(lambda a: np.broadcast_to(a, call.outputs[0].shape))


def full_like(call: Call, fill_value: Ball) -> Ball:
    return full(call, fill_value)


def zeros(call: Call, model: Model) -> Ball:
    return full(call, ball_of(model, np.zeros((), call.dtype), call.dtype))


def ones(call: Call, model: Model) -> Ball:
    return full(call, ball_of(model, np.ones((), call.dtype), call.dtype))


fill = full
zeros_like = zero_ = empty = empty_like = zeros
ones_like = ones


def eye(call: Call, model: Model, n: int, m: int) -> Ball:
    return ball_of(model, np.eye(n, m, dtype=call.dtype), call.dtype)


def _counted(model: Model, count: int) -> Real:
    """0, 1, 2 and so on, which a kernel converts to its compute type."""
    counts = Real.of(model, np.arange(count, dtype=np.float64))
    return counts if count <= 2**model.compute.precision else counts.rounded_to(model.compute)


def arange(call: Call, model: Model, start: float, step: float) -> Ball:
    (count,) = call.outputs[0].shape
    if not call.dtype.inexact:
        first, stride = (np.uint64(int(number) % 2**64) for number in (start, step))
        return Integer(model, (first + np.arange(count, dtype=np.uint64) * stride).astype(call.dtype))
    grid = max(Fraction(start).denominator, Fraction(step).denominator)
    farthest = abs(Fraction(start)) + count * abs(Fraction(step))
    if farthest * grid <= 2 ** (F64 if model.ideal else model.compute).precision:  # Nothing needs rounding.
        return Real.of(model, start + np.arange(count, dtype=np.float64) * step).replaced(signed_zero=False)
    return start + _counted(model, count) * step


def linspace(model: Model, start: float, end: float, steps: int) -> Real:
    i, position, last = _counted(model, steps), np.arange(steps), max(steps - 1, 1)
    first, final = i.constant(start), i.constant(end)
    step, share = (final - first) / last, i / last
    forward, backward, blend = first + i * step, final - i[::-1] * step, first * (1 - share) + final * share
    other_ways = np.maximum(blend.radius, np.where(2 * position >= steps - 2, backward.radius, 0))
    # Where the span overflows even float64, only the blend has a value.
    inner = forward if np.isfinite(end - start) else blend
    inner = inner.widened_to(other_ways)
    return where(position == 0, first, where(position == last, final, inner)).replaced(signed_zero=False)
