"""The block schemes of GGUF: their bytes, and the scales and codes that a quantizer may choose.

Quantizers disagree on ties, even within llama.cpp, so both neighbours are right. The value is that of its plain C.
"""

from typing import NamedTuple

import numpy as np

from opgold.reference.arithmetic.ball import concatenate
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rounding import nearest
from opgold.spec.dtypes import F4E2M1, F8E4M3, F16, F32, Array
from opgold.spec.quantization import ACTIVATION_BLOCKS, SCHEMES

# What each 4-bit code stands for.
_FP4 = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, 0, -0.5, -1, -1.5, -2, -3, -4, -6])
Q4_ZERO = 8
# A division, a reciprocal, a product and a sum lie between an element and its code.
_UNITS = 10
# Of the schemes with whole codes. q8_k, which only activations take, is q8_0 with longer groups and an f32 scale.
_LARGEST_STEPS = {"q4_0": Q4_ZERO, "q8_0": 127, "q8_k": 127}


class Choice(NamedTuple):
    value: Array
    low: Array
    high: Array

    def admits(self, got: Array) -> Array:
        return (self.low <= got) & (got <= self.high)

    @property
    def radius(self) -> Array:
        return np.maximum(self.high - self.value, self.value - self.low)


def unpack(name: str, data: Array) -> tuple[Array, Array]:
    """Each group's scale [groups, 1], and the numbers [groups, size] that it multiplies."""
    scheme = SCHEMES[name]
    blocks = data.reshape(-1, scheme.nbytes)
    header, body = blocks[:, : scheme.header].copy(), blocks[:, scheme.header :].copy()
    if name == "mxfp4":
        scales = np.ldexp(1.0, header.astype(np.int64) - 127)
    elif name == "nvfp4":
        exponent, fraction = header.astype(np.int64) >> 3 & 15, header & 7
        scales = np.ldexp(fraction + 8.0 * (exponent > 0), np.maximum(exponent, 1) - 10) * (header != 0x7F)
    else:
        scales = header.view("<f2").astype(np.float64)
    if name == "q8_0":
        return scales, body.view(np.int8).astype(np.float64)
    pairs = body.reshape(-1, scheme.group_size // 2)
    codes = np.hstack([pairs & 15, pairs >> 4])
    return scales.reshape(-1, 1), codes - float(Q4_ZERO) if name == "q4_0" else _FP4[codes]


def pack(name: str, scales: Array, steps: Array) -> Array:
    scheme = SCHEMES[name]
    body: Array
    if name == "mxfp4":
        header = (np.frexp(scales)[1] + 126).astype(np.uint8)
    else:
        header = scales.astype(F8E4M3 if name == "nvfp4" else F16).view(np.uint8)
    if name == "q8_0":
        body = steps.astype(np.int8).view(np.uint8)
    else:
        codes = steps + Q4_ZERO if name == "q4_0" else np.searchsorted(_FP4[:8], np.abs(steps)) + 8 * (steps < 0)
        low, high = np.hsplit(codes.astype(np.uint8), 2)
        body = low | high << 4
    return np.hstack([header.reshape(-1, scheme.header), body.reshape(-1, scheme.nbytes - scheme.header)])


class Groups:
    """The elements of a tensor, in the groups that share a scale."""

    def __init__(self, name: str, x: Real, size: int | None = None) -> None:
        model, x = x.model, x.reshape((-1, size or SCHEMES[name].group_size))
        unusable = ~np.isfinite(x.near) | x.lost() | (x.flags != 0)
        self.name, self.x, self.radius = name, np.where(unusable, 0, x.near), np.where(unusable, 0, x.radius)
        self.extreme = np.take_along_axis(self.x, np.abs(self.x).argmax(1, keepdims=True), 1)
        self.top, self.unit = np.abs(self.extreme), 0 if model.ideal else _UNITS * model.unit
        # How far a kernel's largest magnitude may be from ours, relative to it.
        widest, largest_step = self.radius.max(1, keepdims=True), _LARGEST_STEPS.get(name, 6)
        self.doubt = self.unit + widest / np.where(self.top > 0, self.top, 1)
        self.unrounded = (-self.extreme if name == "q4_0" else self.top) / largest_step
        self.scale_error = (self.unit * self.top + widest) / largest_step
        self.scales = self._scales()
        # Quantizers do as they like with these.
        self.unjudged = unusable.any(1, keepdims=True) | np.isinf(self.scales.low) | np.isinf(self.scales.high)
        if name == "mxfp4":
            self.unjudged |= (self.top > 0) & (self.top < 4 * F32.smallest_normal) | (self.top > F32.largest)
        if name == "q8_k":  # The reciprocal of its scale overflows.
            self.unjudged |= (self.top > 0) & (self.top < 128 * F32.smallest_normal)

    def _scales(self) -> Choice:
        if self.name == "mxfp4":
            # A logarithm that is just short of a whole number rounds up to it.
            slack = self.doubt + self.unit * np.abs(np.frexp(self.top)[1])
            tops = self.top, self.top * (1 - (self.doubt - self.unit)), self.top * (1 + slack)
            powers = (np.where(top > 0, np.frexp(top)[1] - 3, -127) for top in tops)
            return Choice(*(np.ldexp(1.0, np.clip(power, -127, 127)) for power in powers))
        ends = [self.unrounded + sign * self.scale_error for sign in (-1, 1)]
        if self.name == "nvfp4":
            return Choice(*(nearest(np.minimum(end, F8E4M3.largest), F8E4M3) for end in (self.unrounded, *ends)))
        return Choice(*(nearest(end, F32 if self.name == "q8_k" else F16) for end in (self.unrounded, *ends)))

    def steps(self, scales: Array) -> Choice:
        """The numbers that go with these stored scales. Q4_0 and Q8_0 divide by the scale before it is rounded."""
        is_whole = self.name in _LARGEST_STEPS
        divisor = self.unrounded if is_whole else scales
        divisor = np.where(divisor == 0, np.inf, divisor)
        steps = self.x / divisor
        slack = self.radius / np.abs(divisor) + np.abs(steps) * (self.doubt if is_whole else self.unit)
        if is_whole:
            # A kernel's divisor may be smaller than ours. Where ours is 0, its own errors set its scale.
            least_share = np.where(self.top > 0, np.maximum(1 - self.doubt, 0), 0)
            slack = np.where((slack > 0) | (self.radius > 0), np.where(least_share > 0, slack / least_share, np.inf), 0)
        ends = steps - slack, steps + slack
        if self.name == "q4_0":
            return Choice(*(np.clip(np.floor(end + 0.5), -8, 7) for end in (steps, *ends)))
        if is_whole:
            return Choice(*(np.clip(np.trunc(end + np.copysign(0.5, end)), -127, 127) for end in (steps, *ends)))
        toward_zero = np.nextafter(steps, 0)
        return Choice(*(nearest(np.clip(end, -6, 6), F4E2M1) for end in (toward_zero, *ends)))


def through_8_bits(x: Real, axis: int, mode: str) -> Real:
    """Activations as they are once quantized to Q8_0 or Q8_K along an axis. The last block may be short."""
    model, rows = x.model, x.swapaxes(axis, -1)
    length = rows.shape[-1]
    size = min(ACTIVATION_BLOCKS[mode], max(length, 1))
    padded = concatenate([rows, Real.of(model, np.zeros((*rows.shape[:-1], -length % size)))], -1)
    groups = Groups("q8_0" if mode == "int8" else mode, padded, size)
    scales, steps = groups.scales, groups.steps(groups.scales.value)
    value = steps.value * scales.value
    radius = steps.radius * scales.high + np.abs(steps.value) * scales.radius + 2 * model.unit * np.abs(value)
    value = np.where(groups.unjudged, np.nan, value)
    y = Real(model, model.numbers.lift(value), np.where(groups.unjudged, np.inf, radius))
    return y.reshape(padded.shape)[..., :length].swapaxes(axis, -1)
