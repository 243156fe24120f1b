"""A quantized tensor as a ball, with the freedom that a kernel has in dequantizing it."""

from functools import reduce
from math import prod
from operator import mul
from typing import NamedTuple

import numpy as np

from opgold.reference.arithmetic.allowances import (
    allow_16_bit_block_sums,
    allow_late_zero_point,
    allow_scaling_last,
    late_zero_point_error,
)
from opgold.reference.arithmetic.enclosure import NO_RADIUS
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rounding import nearest
from opgold.reference.operands import as_operand
from opgold.reference.ops.quant.codes import is_power_of_two
from opgold.reference.ops.quant.gguf_blocks import Q4_ZERO, through_8_bits, unpack
from opgold.reference.ops.quant.gguf_readers import LAYOUTS, decode
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.quantization import ACTIVATION_BLOCKS, part_name, spread_of, unpacked_shape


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
    minimums: Real | None = None  # They are subtracted once the first scale is applied.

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
        data, further = codes.near.astype(np.uint8), [] if scale.is_one() else [scale]

        def ball(values: Array) -> Real:
            return Real.of(model, values.reshape(unpacked_shape(call, name)).astype(np.float64, copy=False))

        if scheme not in LAYOUTS:
            own, steps = map(ball, np.broadcast_arrays(*unpack(scheme, data)))
            return cls(steps, np.asarray(Q4_ZERO * (scheme == "q4_0")), [own, *further])
        scales, whole, zero, minimums = decode(scheme, data)
        subtracted = None if minimums is None else ball(minimums)
        if subtracted and scheme in ("q4_1", "q5_1") and call.args.get("compute_mode") == "int8":
            subtracted = allow_16_bit_block_sums(subtracted)
        return cls(ball(whole - zero), np.asarray(zero), [ball(scales), *further], subtracted)

    def product(self) -> Real:
        first = self.steps * self.scales[0]
        return reduce(mul, self.scales[1:], first - self.minimums if self.minimums else first).replaced(
            signed_zero=False
        )

    @property
    def has_offsets(self) -> bool:
        return self.minimums is not None or bool(self.zero_point.any())

    def offsets(self) -> Array:
        """The size of what a zero point or a minimum takes off each element."""
        first = self.minimums.size if self.minimums else np.abs(self.zero_point) * self.scales[0].size
        return first * prod(scale.size for scale in self.scales[1:])

    def offset_error(self, roundings: int) -> Array:
        return late_zero_point_error(self.steps.model, self.offsets(), roundings)

    def dequantized(self) -> Real:
        return self.product().widened(self.offset_error(1)) if self.has_offsets else self.product()

    def as_weights(self, depth: int, on_whole_numbers: bool = False) -> Real:
        """For sums of `depth` products. Weights may be rounded to the data's type, or scaled only after the sum."""
        weights = self.product().narrowed()
        model = weights.model
        least = max(model.flush_limit, model.flushed_below(model.data))
        exact = (nearest(weights.near, model.data) == weights.near) & (weights.size >= least)
        exact = reduce(np.logical_and, map(is_power_of_two, self.scales), exact & (self.steps.radius == 0))
        if self.minimums:
            exact = exact & (self.minimums.near % self.scales[0].near == 0) & (self.minimums.radius == 0)
        # Whole numbers times such weights add up exactly, wherever the zero point is taken off.
        radius = np.where(exact, 0, weights.radius)
        if self.has_offsets:
            is_zero = (self.steps.near == 0) & (self.minimums is None)
            exact = exact | is_zero & reduce(np.logical_and, map(is_power_of_two, self.scales))
            radius = radius + np.where(exact & on_whole_numbers, 0, self.offset_error(depth + 1))
        radius = np.where(np.isfinite(weights.near), radius, weights.radius)
        weights = weights.replaced(radius=radius if radius.any() else NO_RADIUS)
        return reduce(
            Real.unjudged_where, (allow_scaling_last(scale).radius == np.inf for scale in self.scales), weights
        )


def as_computed(call: Call, x: Real, axis: int) -> Real:
    """The activations that meet the weights along this axis."""
    mode = call.args.get("compute_mode")
    return through_8_bits(x, axis, mode) if mode in ACTIVATION_BLOCKS else x


def operands(call: Call, x: Real, name: str, axis: int, taps: int = 1) -> tuple[Real, Real]:
    """The activations and weights of a product, which runs along an axis of x and over so many taps."""
    x, weights = as_computed(call, x, axis), Quantized.in_call(x.model, call, name)
    depth = x.shape[axis] * taps
    scaled = weights.as_weights(depth, bool((x.near == np.rint(x.near)).all()))
    if not weights.has_offsets and all(value is None for key, value in call.args.items() if "zero_point" in key):
        return x, scaled
    return allow_late_zero_point(x, scaled, weights.offsets(), depth)
