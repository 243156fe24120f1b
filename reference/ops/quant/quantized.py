"""A quantized tensor as a ball, with the freedom that a kernel has in dequantizing it."""

from dataclasses import replace
from functools import reduce
from math import prod
from operator import mul
from typing import NamedTuple

import numpy as np

from opgold.reference.arithmetic.allowances import allow_late_zero_point, allow_scaling_last, late_zero_point_error
from opgold.reference.arithmetic.enclosure import NO_RADIUS
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rounding import nearest
from opgold.reference.operands import as_operand
from opgold.reference.ops.quant.codes import is_power_of_two
from opgold.reference.ops.quant.gguf_blocks import Q4_ZERO, through_8_bits, unpack
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.quantization import part_name, spread_of, unpacked_shape


def _real(model: Model, call: Call, name: str) -> Real:
    ball = as_operand(model, call, call.op.params[name], call[name])
    return ball if isinstance(ball, Real) else Real.of(model, ball.value.astype(np.float64))


def part_of(model: Model, call: Call, name: str, part: str) -> Real:
    """The scales or zero points of a tensor, ready to broadcast to it. Without any, they change nothing."""
    key = part_name(name, part)
    if call.args.get(key) is None:
        return Real.of(model, np.asarray(float(part == "scale")))
    shape, axis, repeats = spread_of(call, name, key)
    ball = _real(model, call, key).reshape(shape)
    return ball if repeats == 1 else ball.move(lambda a: a.take(np.arange(call.shape(name)[axis]) // repeats, axis))


class Quantized(NamedTuple):
    steps: Real  # The codes less their zero point.
    zero_point: Array
    scales: list[Real]

    @classmethod
    def of(cls, codes: Real, zero_point: Array, scale: Real, are_whole: bool) -> "Quantized":
        if are_whole:
            codes = Real.of(codes.model, np.asarray(codes.near - zero_point))
        elif zero_point.any():
            codes = codes - Real.of(codes.model, zero_point)
        return cls(codes, zero_point, [scale])

    @classmethod
    def in_call(cls, model: Model, call: Call, name: str) -> "Quantized":
        codes, scale = _real(model, call, name), part_of(model, call, name, "scale")
        if not (scheme := call["scheme"]):
            zero_point = part_of(model, call, name, "zero_point").near
            return cls.of(codes, zero_point, scale, not dtype_of(call[name].dtype).inexact)
        pair = np.broadcast_arrays(*unpack(scheme, codes.near.astype(np.uint8)))
        own, steps = (Real.of(model, each.reshape(unpacked_shape(call, name))) for each in pair)
        return cls(steps, np.asarray(Q4_ZERO * (scheme == "q4_0")), [own] if scale.is_one() else [own, scale])

    def product(self) -> Real:
        return replace(reduce(mul, self.scales, self.steps), signed_zero=False)

    def offset_error(self, roundings: int) -> Array:
        offset = np.abs(self.zero_point) * prod(scale.size for scale in self.scales)
        return late_zero_point_error(self.steps.model, offset, roundings)

    def dequantized(self) -> Real:
        return self.product().widened(self.offset_error(1)) if self.zero_point.any() else self.product()

    def as_weights(self, depth: int, on_whole_numbers: bool = False) -> Real:
        """For sums of `depth` products. Weights may be rounded to the data's type, or scaled only after the sum."""
        weights = self.product().narrowed()
        model = weights.model
        least = max(model.flush_limit, model.flushed_below(model.data))
        exact = (nearest(weights.near, model.data) == weights.near) & (weights.size >= least)
        exact = reduce(np.logical_and, map(is_power_of_two, self.scales), exact & (self.steps.radius == 0))
        # Whole numbers times such weights add up exactly, wherever the zero point is taken off.
        radius = np.where(exact, 0, weights.radius)
        if self.zero_point.any():
            exact = exact | (self.steps.near == 0) & reduce(np.logical_and, map(is_power_of_two, self.scales))
            radius = radius + np.where(exact & on_whole_numbers, 0, self.offset_error(depth + 1))
        radius = np.where(np.isfinite(weights.near), radius, weights.radius)
        weights = replace(weights, radius=radius if radius.any() else NO_RADIUS)
        return reduce(
            Real.unjudged_where, (allow_scaling_last(scale).radius == np.inf for scale in self.scales), weights
        )


def as_computed(call: Call, x: Real, axis: int) -> Real:
    """The activations that meet the weights along this axis."""
    return through_8_bits(x, axis) if call.args.get("compute_mode") == "int8" else x


def operands(call: Call, x: Real, name: str, axis: int, taps: int = 1) -> tuple[Real, Real]:
    """The activations and weights of a product, which runs along an axis of x and over so many taps."""
    x, weights = as_computed(call, x, axis), Quantized.in_call(x.model, call, name)
    depth = x.shape[axis] * taps
    scaled = weights.as_weights(depth, bool((x.near == np.rint(x.near)).all()))
    if not weights.zero_point.any() and all(value is None for key, value in call.args.items() if "zero_point" in key):
        return x, scaled
    offsets = np.abs(weights.zero_point) * prod(scale.size for scale in weights.scales)
    return allow_late_zero_point(x, scaled, offsets, depth)
