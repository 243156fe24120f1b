"""Angles are taken in f64, since f32 is a hundredth of a radian off at position 100,000."""

import math
from typing import Any

import numpy as np

from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar import elementary
from opgold.fast.scalar.arithmetic import divide
from opgold.fast.scalar.primitives import scalar
from opgold.spec.call import Call
from opgold.spec.dtypes import I64, Array
from opgold.spec.rules.ops.rotary import token_axis

Tables = tuple[Tensor, Tensor]  # The cosines and sines, as [batch or 1, length, pairs].


@scalar
def _evaluate(at: Any, cos: Any, sin: Any, positions: Any, streams: Any, frequencies: Any, gain: float) -> None:
    batch, token, pair = at
    angle = positions[streams[pair], batch, token] * frequencies[pair]
    cos[at], sin[at] = gain * elementary.cos(angle), gain * elementary.sin(angle)


@scalar
def _look_up(at: Any, out: Any, table: Any, positions: Any) -> None:
    out[at] = table[positions[at[0], at[1]], at[2]]


@scalar
def _place_sequence(sequence: int, out: Any, offsets: Any, starts: Any) -> None:
    for i in range(offsets[sequence + 1] - offsets[sequence]):
        out[offsets[sequence] + i] = starts[sequence] + i


@scalar
def _first(a: Any, b: Any, cos: Any, sin: Any) -> Any:
    return a * cos - b * sin


@scalar
def _second(a: Any, b: Any, cos: Any, sin: Any) -> Any:
    return a * sin + b * cos


@np.errstate(all="ignore")
def _frequencies(call: Call) -> Array:
    width, theta, context, scaling = call["rotary_dim"], call["theta"], call["original_max_pos"], call["scaling"]
    pairs = np.arange(width // 2, dtype=np.float64)
    plain, kept = theta ** (-2 * pairs / width), np.zeros(1)
    if scaling == "llama3":
        kept = np.interp(context * plain / math.tau, [call["low_freq_factor"], call["high_freq_factor"]], [0, 1])
    elif scaling == "yarn":
        logs = math.log(context / math.tau) - np.log([call["beta_fast"], call["beta_slow"]])
        fast, slow = logs / math.log(theta) * width / 2
        low, high = max(np.floor(fast), 0), min(np.ceil(slow), width - 1)
        kept = 1 - np.clip((pairs - low) / (high - low or 0.001), 0, 1)
    return plain * (kept + (1 - kept) / call["scale"])


def _computed(device: Device, call: Call, positions: Tensor, streams: Array, factors: Tensor | None = None) -> Tables:
    """`positions` is [streams, batch or 1, length], and `streams` says which of them each pair reads."""
    frequencies = device.upload(_frequencies(call))
    if factors is not None:
        frequencies = device.map(divide, frequencies, device.cast(factors, frequencies.dtype))
    gain = 1 + 0.1 * math.log(max(call["scale"], 1)) * (call["scaling"] == "yarn")
    cos, sin = (device.empty((*positions.shape[1:], len(streams)), call.dtype.compute) for _ in range(2))
    device.each(_evaluate, cos.shape, [cos, sin], positions, device.upload(streams), frequencies, gain, work=32)
    return cos, sin


def looked_up(device: Device, table: Tensor, positions: Tensor) -> Tensor:
    """`positions` is [batch or 1, length]."""
    out = device.empty((*positions.shape, table.shape[1]), table.dtype.compute)
    device.each(_look_up, out.shape, [out], table, positions)
    return out


def rotate(device: Device, x: Tensor, cos: Tensor, sin: Tensor, mode: str) -> Tensor:
    """The tables broadcast against the pairs of x."""
    pairs = cos.shape[-1]

    def sides(tensor: Tensor) -> list[Tensor]:
        if mode == "interleaved":
            return [tensor.sliced(-1, first, 2 * pairs, 2) for first in (0, 1)]
        return [tensor.narrow(-1, first, pairs) for first in (0, pairs)]

    out = device.empty(x.shape, x.dtype)
    device.assign(out.sliced(-1, 2 * pairs), x.sliced(-1, 2 * pairs))
    for side, function in zip(sides(out), (_first, _second), strict=True):
        if side.size:
            device.map_into(side, function, [*sides(x), cos.broadcast_to(side.shape), sin.broadcast_to(side.shape)])
    return out


def _turned(device: Device, call: Call, tables: Tables, *tensors: Tensor) -> list[Tensor]:
    batch, length, pairs = tables[0].shape
    shape = [length if axis == token_axis(call) else 1 if axis else batch for axis in range(tensors[0].ndim - 1)]
    cos, sin = (device.reshape(table, (*shape, pairs)) for table in tables)
    return [rotate(device, x, cos, sin, call["mode"]) for x in tensors]


def _tables(
    device: Device, call: Call, positions: Tensor | None, cos: Tensor | None, sin: Tensor | None, factors: Tensor | None
) -> Tables:
    positions = positions or device.arange(call.shape("x")[token_axis(call)])
    positions = positions if positions.ndim == 2 else positions.unsqueeze(0)
    if cos is None or sin is None:
        return _computed(device, call, positions.unsqueeze(0), np.zeros(call["rotary_dim"] // 2, np.int64), factors)
    return (cos, sin) if cos.ndim == 3 else (looked_up(device, cos, positions), looked_up(device, sin, positions))


def _packed_positions(device: Device, tokens: int, offsets: Tensor, starts: Tensor | None) -> Tensor:
    out, sequences = device.empty((tokens,), I64), offsets.size - 1
    starts = starts or device.full((sequences,), 0, I64)
    device.each(_place_sequence, sequences, [out], offsets, starts, work=tokens // max(sequences, 1))
    return out


def _streamed_tables(device: Device, call: Call, positions: Tensor) -> Tables:
    sections = call["mrope_sections"]
    streams = np.zeros(sum(sections), np.int64)
    for stream, count in enumerate(sections):
        if call["interleaved_sections"]:
            streams[stream : count * len(sections) : len(sections)] = stream
        else:
            streams[sum(sections[:stream]) :] = stream
    return _computed(device, call, positions if positions.ndim == 3 else positions.unsqueeze(1), streams)


def rotary_embedding(
    device: Device,
    call: Call,
    x: Tensor,
    position_ids: Tensor | None,
    cos: Tensor | None,
    sin: Tensor | None,
    freq_factors: Tensor | None,
) -> list[Tensor]:
    return _turned(device, call, _tables(device, call, position_ids, cos, sin, freq_factors), x)


def rotary_embedding_qk(
    device: Device,
    call: Call,
    x: Tensor,
    key: Tensor,
    position_ids: Tensor | None,
    cos: Tensor | None,
    sin: Tensor | None,
    freq_factors: Tensor | None,
) -> list[Tensor]:
    return _turned(device, call, _tables(device, call, position_ids, cos, sin, freq_factors), x, key)


def rotary_embedding_varlen(
    device: Device,
    call: Call,
    x: Tensor,
    cu_seqlens: Tensor,
    seqlens: Tensor | None,
    position_ids: Tensor | None,
    cos: Tensor | None,
    sin: Tensor | None,
    freq_factors: Tensor | None,
) -> list[Tensor]:
    positions = position_ids or _packed_positions(device, x.shape[0], cu_seqlens, seqlens)
    return rotary_embedding(device, call, x, positions, cos, sin, freq_factors)


def rotary_embedding_qk_varlen(
    device: Device,
    call: Call,
    x: Tensor,
    key: Tensor,
    cu_seqlens: Tensor,
    seqlens: Tensor | None,
    position_ids: Tensor | None,
    cos: Tensor | None,
    sin: Tensor | None,
    freq_factors: Tensor | None,
) -> list[Tensor]:
    positions = position_ids or _packed_positions(device, x.shape[0], cu_seqlens, seqlens)
    return rotary_embedding_qk(device, call, x, key, positions, cos, sin, freq_factors)


def mrope_rotary_embedding(device: Device, call: Call, x: Tensor, position_ids: Tensor) -> list[Tensor]:
    return _turned(device, call, _streamed_tables(device, call, position_ids), x)


mrope_rotary_embedding_varlen = mrope_rotary_embedding


def mrope_rotary_embedding_qk_varlen(
    device: Device, call: Call, x: Tensor, key: Tensor, position_ids: Tensor
) -> list[Tensor]:
    return _turned(device, call, _streamed_tables(device, call, position_ids), x, key)
