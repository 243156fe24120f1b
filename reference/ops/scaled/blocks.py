"""The scales and codes that a quantizer of blocks may choose."""

from dataclasses import dataclass, replace

import numpy as np

from opgold.reference.arithmetic.interval import CHOICE, INFINITIES, Interval, flag
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rounding import nearest
from opgold.reference.ops.quant.codes import Codes, code_range, to_codes
from opgold.reference.ops.quant.gguf_blocks import Choice
from opgold.reference.ops.scaled.factors import swizzled_places
from opgold.spec.call import Call
from opgold.spec.dtypes import F4E2M1, F8E8M0, F32, U8, Array, DType, dtype_of
from opgold.spec.rules.ops.scaled import largest_code
from opgold.spec.scaling import block_counts, block_lengths, element_type

# Two reciprocals or quotients, and two products, lie between a maximum and its scale, or an element and its code.
_UNITS = 10


@dataclass(eq=False)
class Chosen(Codes):
    """Where these span several values, the op's judge tests that the codes and their scale go together."""

    def interval(self, dtype: DType) -> Interval:
        value, lo, hi, flags = super().interval(dtype)
        unknown = self.unknown(dtype)
        flags = flags | flag(unknown & dtype.has_infinity, INFINITIES) | flag((lo < hi) & ~unknown, CHOICE)
        return Interval(value, np.maximum(lo, dtype.smallest) if dtype is F8E8M0 else lo, hi, flags)


def power_below(x: Array) -> Array:
    return np.where((x > 0) & (x < np.inf), np.ldexp(0.5, np.frexp(x)[1]), x)


def power_above(x: Array) -> Array:
    below = power_below(x)
    return np.where(below < x, 2 * below, below)


class Blocks:
    """The elements of a matrix, in the blocks that share a scale."""

    def __init__(self, call: Call, x: Real, global_scale: Real | None) -> None:
        self.call, self.model, self.dtype = call, x.model, element_type(call["out_dtype"])
        self.lengths, self.counts = block_lengths(x.shape, call["block"]), block_counts(x.shape, call["block"])
        unusable = ~np.isfinite(x.near) | x.lost() | (x.flags != 0)
        self.x, self.radius = np.where(unusable, 0, x.near), np.where(unusable, 0, x.radius)
        self.second_level = 1.0 if global_scale is None else global_scale.near.item()
        # How far a kernel's quotients may be from ours, relative to them.
        self.doubt = 0.0 if self.model.ideal else _UNITS * self.model.unit
        self.doubt += 0 if global_scale is None else float(global_scale.radius.max()) / self.second_level
        size = np.abs(self.x)
        self.top, least, most = map(self._largest, (size, size - self.radius, size + self.radius))
        self.scales = self._scales(*(np.minimum(top, call["max_amax"] or np.inf) for top in (self.top, least, most)))
        self.has_nan = self._largest(np.isnan(x.near) | np.isinf(x.near)) > 0
        is_tiny = (self.top > 0) & (self.scales.low * min(self.second_level, 1) < F32.smallest_normal)
        # A zero scale of f8e4m3 is no accident: its codes stand for zeros, whatever they are.
        self.unjudged = (self._largest(unusable) > 0) | is_tiny & (
            (self.scales.high > 0) | (call["scale_rule"] != "nvfp4")
        )

    def _largest(self, x: Array) -> Array:
        (down, across), (height, width) = self.counts, self.lengths
        padded = np.pad(x, [(0, down * height - x.shape[0]), (0, across * width - x.shape[1])])
        return padded.reshape(down, height, across, width).max((1, 3), initial=0).astype(np.float64)

    def spread(self, per_block: Array) -> Array:
        rows, columns = (np.arange(n) // length for n, length in zip(self.x.shape, self.lengths, strict=True))
        return per_block.take(rows, 0).take(columns, 1)

    def _scales(self, top: Array, least: Array, most: Array) -> Choice:
        rule, floor, largest = self.call["scale_rule"], self.call["min_scale"], largest_code(self.call)
        dtype = dtype_of(self.call.outputs[1].dtype)
        if dtype is not F8E8M0:
            pairs = zip((top, least, most), (1, 1 - self.doubt, 1 + self.doubt), strict=True)
            ends = (np.maximum(a / largest / self.second_level, floor) * error for a, error in pairs)
            return Choice(*(nearest(np.minimum(end, dtype.largest), dtype) for end in ends))
        # A logarithm that is close to a whole number rounds to it.
        slack, unit = self.doubt * (1 + np.abs(np.frexp(top)[1])), power_below(np.asarray(largest))
        if rule == "floor":
            powers = [power_below(a) / unit for a in (top, least, most * (1 + slack))]
        elif rule == "even":
            powers = [power_below(a + power_below(a) * self.dtype.unit) / unit for a in (top, least, most)]
        else:
            powers = [power_above(a / (unit if rule == "ceil" else largest)) for a in (top, least * (1 - slack), most)]
        lowest = max(float(power_above(np.asarray(floor))), dtype.smallest)
        return Choice(*(np.minimum(np.maximum(power, lowest), dtype.largest) for power in powers))

    def codes(self, scales: Array) -> Codes:
        """Those that go with these scales."""
        is_exact = (power_below(scales) == scales) & (power_below(np.asarray(self.second_level)) == self.second_level)
        if self.call["scale_rule"] == "amax":  # A kernel may multiply by L / amax, which has roundings of its own.
            is_exact &= scales * largest_code(self.call) == self.top
        divisor = self.spread(np.where(scales == 0, np.inf, scales * self.second_level))
        steps = self.x / divisor
        slack = self.radius / divisor + np.abs(steps) * self.spread(np.where(is_exact, 0, self.doubt))
        return to_codes(Real.of(self.model, steps, slack), 0, self.dtype)

    def _open_where(self, codes: Codes, dtype: DType, unjudged: Array, has_nan: Array) -> Chosen:
        least, most = code_range(dtype)
        value = np.where(has_nan & dtype.has_nan, np.nan, codes.value)
        return Chosen(self.model, value, np.where(unjudged, least, codes.low), np.where(unjudged, most, codes.high))

    def all_codes(self) -> Codes:
        """For any of the scales."""
        codes, (value, low, high) = self.codes(self.scales.value), self.scales
        for end in (end for end in (low, high) if (end != value).any()):
            own = self.codes(end)
            codes = replace(codes, low=np.minimum(codes.low, own.low), high=np.maximum(codes.high, own.high))
        codes = self._open_where(codes, self.dtype, self.spread(self.unjudged), self.spread(self.has_nan))
        return _in_pairs(codes) if self.call["out_dtype"] is U8 else codes

    def all_scales(self) -> Codes:
        dtype = dtype_of(self.call.outputs[1].dtype)
        value, low, high = self.scales
        least = dtype.smallest if dtype is F8E8M0 else 0.0
        low, high = np.where(self.top > 0, low, least), np.where(self.top > 0, high, dtype.largest)
        scales = self._open_where(Codes(self.model, value, low, high), dtype, self.unjudged, self.has_nan)
        if self.call["scale_layout"] == "plain":
            return scales

        def swizzled(plain: Array) -> Array:
            flat = np.full(self.call.outputs[1].shape, least)
            flat[self.places()] = plain
            return flat

        return scales.move(swizzled)

    def places(self) -> Array:
        return swizzled_places(np.arange(self.counts[0]), self.counts[1])


def _in_pairs(codes: Codes) -> Codes:
    """The bounds of a byte hold every byte whose two halves are right. A zero may have either sign."""
    value, low, high = (each.astype(F4E2M1).view(np.uint8) for each in (codes.value, codes.low, codes.high))
    meets_zero, unknown = (codes.low <= 0) & (codes.high >= 0), codes.unknown(F4E2M1)
    least, most = np.where(meets_zero, 0, np.minimum(low, high)), np.maximum(np.maximum(low, high), 8 * meets_zero)
    halves = value, least, np.where(unknown, 15, most)
    return Codes(codes.model, *((half[:, ::2] + 16 * half[:, 1::2]).astype(np.float64) for half in halves))
