"""One position of the grid runs through all the tokens of one line of the state."""

from typing import Any

from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.activation import activate
from opgold.fast.scalar.activations import log_one_plus_exp
from opgold.fast.scalar.elementary import exp, sigmoid
from opgold.fast.scalar.primitives import like, scalar
from opgold.spec.call import Call
from opgold.spec.dtypes import I64


@scalar
def _filter(at: Any, y: Any, state: Any, lengths: Any, slots: Any, x: Any, weight: Any, bias: Any) -> None:
    batch, channel = at
    slot, kept = slots[batch], state.shape[2]
    for t in range(lengths[batch]):
        total = bias[channel]
        for j in range(weight.shape[1]):
            place = t + j + 1 - weight.shape[1]
            earlier = state[slot, channel, kept + place] if place < 0 else x[batch, channel, place]
            total += weight[channel, j] * earlier
        y[batch, channel, t] = total
    for j in range(kept):
        source = j + lengths[batch]
        state[slot, channel, j] = state[slot, channel, source] if source < kept else x[batch, channel, source - kept]


@scalar
def _clear_padding(at: Any, y: Any, lengths: Any) -> None:
    if at[2] >= lengths[at[0]]:
        y[at] = 0


@scalar
def _softplus_decay(gate: Any, bias: Any, rate: Any) -> Any:
    return exp(-exp(rate) * log_one_plus_exp(gate + bias))


@scalar
def _bounded_decay(gate: Any, bias: Any, rate: Any, bound: Any) -> Any:
    return exp(bound * sigmoid(exp(rate) * (gate + bias)))


@scalar
def _delta_rule(at: Any, y: Any, state: Any, lengths: Any, slots: Any, tokens: Any, decay: Any, scale: float) -> None:
    (batch, head, column), (query, key, value, beta) = at, tokens
    slot, shared = slots[batch], head // (value.shape[2] // key.shape[2])
    for t in range(lengths[batch]):
        recalled = answer = like(value[batch, t, head, column], 0)
        for i in range(key.shape[3]):
            state[slot, head, i, column] *= decay[batch, t, head, min(i, decay.shape[3] - 1)]
            recalled += key[batch, t, shared, i] * state[slot, head, i, column]
        correction = beta[batch, t, head] * (value[batch, t, head, column] - recalled)
        for i in range(key.shape[3]):
            state[slot, head, i, column] += key[batch, t, shared, i] * correction
            answer += query[batch, t, shared, i] * state[slot, head, i, column]
        y[batch, t, head, column] = answer * like(answer, scale)


@scalar
def _state_space(
    at: Any, y: Any, state: Any, lengths: Any, slots: Any, tokens: Any, dt: Any, heads: Any, skip: Any, gate: Any
) -> None:
    (batch, head, feature), (x, b_mat, c_mat), (rate, bias, softplus) = at, tokens, heads
    slot, group = slots[batch], head // (x.shape[2] // b_mat.shape[2])
    for t in range(lengths[batch]):
        own, step = x[batch, t, head, feature], dt[batch, t, head] + bias[head]
        step = log_one_plus_exp(step) if softplus else step
        decay, total = exp(step * rate[head]), like(own, 0) if skip is None else skip[head] * own
        for i in range(b_mat.shape[3]):
            held = decay * state[slot, head, feature, i] + step * own * b_mat[batch, t, group, i]
            state[slot, head, feature, i] = held
            total += held * c_mat[batch, t, group, i]
        y[batch, t, head, feature] = total if gate is None else total * gate[batch, t, head, feature]


def _prepared(
    device: Device, call: Call, length: int, state: Tensor | None, lengths: Tensor | None, slots: Tensor | None
) -> tuple[list[Tensor], Tensor, Tensor]:
    """The outputs, which start as zeros and as a copy of the state; then the lengths and the slots."""
    (y, new_state), compute = call.outputs, call.dtype.compute
    held = device.copy(state, compute) if state else device.full(new_state.shape, 0, compute)
    lengths = lengths or device.full(y.shape[:1], length, I64)
    return [device.full(y.shape, 0, compute), held], lengths, slots or device.arange(y.shape[0])


def causal_conv_update(
    device: Device,
    call: Call,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    state: Tensor | None,
    seq_lens: Tensor | None,
    slot_ids: Tensor | None,
    activation: str | None,
) -> list[Tensor]:
    (_, channels, length), taps = x.shape, weight.shape[-1]
    (y, state), lengths, slots = _prepared(device, call, length, state, seq_lens, slot_ids)
    weight, bias = device.reshape(weight, (channels, taps)), bias or device.full((channels,), 0, y.dtype)
    device.each(_filter, x.shape[:2], [y, state], lengths, slots, x, weight, bias, work=length * taps)
    y = activate(device, y, activation)
    if activation and seq_lens:
        device.each(_clear_padding, y.shape, [y], seq_lens)
    return [y, state]


def _decay(device: Device, gate: Tensor, bias: Tensor | None, rate: Tensor | None, bound: float | None) -> Tensor:
    gate = device.cast(gate if gate.ndim == 4 else gate.unsqueeze(3), gate.dtype.compute)
    if bias is None and rate is None and bound is None:
        return device.map(exp, gate)
    zero = device.full((1,), 0, gate.dtype)
    bias, rate = (each if each.ndim == 2 else each.unsqueeze(1) for each in (bias or zero, rate or zero))
    if bound is None:
        return device.map(_softplus_decay, gate, bias, rate)
    return device.map(_bounded_decay, gate, bias, rate, bound)


def gated_delta_update(
    device: Device,
    call: Call,
    x: Tensor,
    key: Tensor,
    value: Tensor,
    beta: Tensor,
    gate: Tensor,
    state: Tensor | None,
    seq_lens: Tensor | None,
    slot_ids: Tensor | None,
    scale: float,
    gate_bias: Tensor | None,
    gate_scale: Tensor | None,
    gate_bound: float | None,
) -> list[Tensor]:
    batch, length, heads, columns = value.shape
    outputs, lengths, slots = _prepared(device, call, length, state, seq_lens, slot_ids)
    inputs = lengths, slots, (x, key, value, beta), _decay(device, gate, gate_bias, gate_scale, gate_bound), scale
    device.each(_delta_rule, (batch, heads, columns), outputs, *inputs, work=length * x.shape[3])
    return outputs


def ssd_update(
    device: Device,
    call: Call,
    x: Tensor,
    dt: Tensor,
    a_rate: Tensor,
    b_mat: Tensor,
    c_mat: Tensor,
    d_skip: Tensor | None,
    dt_bias: Tensor | None,
    gate: Tensor | None,
    state: Tensor | None,
    seq_lens: Tensor | None,
    slot_ids: Tensor | None,
    dt_softplus: bool,
) -> list[Tensor]:
    (batch, length, heads, width), compute = x.shape, x.dtype.compute
    outputs, lengths, slots = _prepared(device, call, length, state, seq_lens, slot_ids)
    by_head = a_rate, dt_bias or device.full((heads,), 0, compute), dt_softplus
    gate = gate and activate(device, gate, "silu", compute)
    inputs = lengths, slots, (x, b_mat, c_mat), dt, by_head, d_skip, gate
    device.each(_state_space, (batch, heads, width), outputs, *inputs, work=length * b_mat.shape[3])
    return outputs
