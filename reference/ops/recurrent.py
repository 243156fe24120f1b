from collections.abc import Callable
from typing import NamedTuple, cast

import numpy as np

from opgold.reference.algorithms.state_update import overwritten
from opgold.reference.arithmetic.allowances import (
    allow_absolute_tail,
    allow_any_pair_first,
    allow_softplus_threshold,
    delta_step_error,
    without_split_k,
)
from opgold.reference.arithmetic.ball import concatenate, where
from opgold.reference.arithmetic.chunks import ChunkRoundings
from opgold.reference.arithmetic.enclosure import NO_RADIUS
from opgold.reference.arithmetic.functions import exp, sigmoid
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.real import Real
from opgold.reference.ops.activation import activate, log_one_plus_exp
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, dtype_of


class _Batch(NamedTuple):
    state: Real
    slots: Array
    counted: Array  # [batch, length]: the tokens that are not padding.
    stored: Callable[[Real], Real]  # A kernel may keep the state in its own dtype between tokens.

    def finished(self, final: Real) -> Real:
        moved = self.counted.any(1)
        return overwritten(self.state, self.slots[moved], final[moved])

    def advanced(self, token: int, old: Real, new: Real) -> Real:
        counted = self.counted[:, token, None, None, None]
        return new if counted.all() else where(counted, new, old)

    def results(self, like: Real, steps: list[Real]) -> Real:
        """From a row [batch, heads, 1, width] for each token."""
        return concatenate(steps, 2).swapaxes(1, 2) if steps else like


def _batch(
    call: Call, x: Real, length: int, state: Real | None, lengths: Integer | None, slots: Integer | None
) -> _Batch:
    batch, dtype = x.shape[0], dtype_of(call.outputs[1].dtype)
    return _Batch(
        state or Real.of(x.model, np.zeros(call.outputs[1].shape)),
        slots.value if slots else np.arange(batch),
        np.arange(length) < (lengths.value if lengths else np.full(batch, length))[:, None],
        (lambda ball: ball.rounded_to(dtype)) if dtype.is_half else (lambda ball: ball),
    )


def _by_head(x: Real, heads: int) -> Real:
    """From [batch, length, fewer heads, width] to [length, batch, heads, 1, width]."""
    rows = x.move(lambda array: np.repeat(array, heads // (array.shape[2] or 1), 2).swapaxes(0, 1)[..., None, :])
    return without_split_k(rows)


def _softplus(x: Real) -> Real:
    return allow_softplus_threshold(log_one_plus_exp(x), x)


def _written(row: Real, rate: Real, other: Real) -> Real:
    """What a token adds to the state."""
    return allow_any_pair_first(row * rate * other, row, rate, other)


def causal_conv_update(
    call: Call,
    x: Real,
    weight: Real,
    bias: Real | None,
    state: Real | None,
    seq_lens: Integer | None,
    slot_ids: Integer | None,
    activation: str | None,
) -> tuple[Real, Real]:
    (_, channels, length), taps = x.shape, weight.shape[-1]
    batch = _batch(call, x, length, state, seq_lens, slot_ids)
    history = concatenate([batch.state[batch.slots], x], 2)
    held = batch.state.shape[2]
    windows = history[..., np.arange(length)[:, None] + np.arange(held + 1 - taps, held + 1)]
    y = without_split_k(windows).dot(weight.reshape((channels, taps, 1)), running=bias is not None)[..., 0]
    if bias is not None:
        y = y.narrowed() + bias[:, None].carried_through(taps)
    latest = batch.counted.sum(1)[:, None, None] + np.arange(held)
    final = history.move(lambda array: np.take_along_axis(array, latest, 2))
    return where(batch.counted[:, None], cast(Real, activate(y, activation)), 0), batch.finished(final)


def _log_decay(gate: Real, bias: Real | None, rate: Real | None, bound: float | None) -> Real:
    """As [batch, length, heads, width or 1]."""
    gate = gate if gate.ndim == 4 else gate[..., None]
    if bias is None and rate is None and bound is None:
        return gate
    bias, rate = (each[:, None] if each and each.ndim == 1 else each for each in (bias, rate))
    raw, growth = gate + bias if bias else gate, exp(rate) if rate else 1
    return -(_softplus(raw) * growth) if bound is None else allow_absolute_tail(sigmoid(raw * growth)) * bound


def _length(radius: Array, axis: int) -> Array:
    return np.hypot.reduce(radius, axis, keepdims=True, initial=0)


def gated_delta_update(
    call: Call,
    x: Real,
    key: Real,
    value: Real,
    beta: Real,
    gate: Real,
    state: Real | None,
    seq_lens: Integer | None,
    slot_ids: Integer | None,
    scale: float,
    gate_bias: Real | None,
    gate_scale: Real | None,
    gate_bound: float | None,
) -> tuple[Real, Real]:
    """Radii taken element by element would double at every token, though the rule shrinks errors.

    So each step starts from the state's value, and earlier errors are carried as one length for each column.
    """
    (_, length, heads, _), model = value.shape, x.model
    batch = _batch(call, x, length, state, seq_lens, slot_ids)
    decays = exp(_log_decay(gate, gate_bias, gate_scale, gate_bound))
    queries, keys, values, rates, decays = (
        _by_head(each, heads) for each in (x * scale, key, value, beta[..., None], decays)
    )
    # A step multiplies a column by (I − beta·k·kᵀ)·decay, and rounds it.
    pull, rounding = rates.near * _length(keys.near, -1) ** 2, delta_step_error(model, x.shape[-1])
    stretch = np.maximum(np.abs(1 - pull), 1) + rounding * (1 + np.abs(pull))
    gains = stretch * decays.reach.max(-1, keepdims=True, initial=0)
    memory = final = batch.state[batch.slots]
    drift, steps, chunks = np.zeros(()), [], ChunkRoundings(memory, length)
    for t in range(length):
        decayed = memory * decays[t].swapaxes(2, 3)
        recalled = keys[t] @ decayed
        new = batch.stored(decayed + _written(values[t] - recalled, rates[t], keys[t].swapaxes(2, 3)))
        chunks.write(new, decays[t], keys[t], rates[t], values[t], recalled)
        if model.numbers.sources:  # Shadows shrink as real errors do.
            memory, final = new, batch.advanced(t, final, chunks.in_state(new))
            steps.append(chunks.in_output(queries[t] @ new, queries[t]))
            continue
        drift = np.where(drift > 0, np.nan_to_num(gains[t] * drift, nan=np.inf, posinf=np.inf), 0)
        reach = _length(queries[t].reach, -1) * (1 + rounding)
        steps.append(chunks.in_output(queries[t] @ new, queries[t]).widened(np.where(reach > 0, reach * drift, 0)))
        final = batch.advanced(t, final, chunks.in_state(new).widened(drift))
        memory, drift = new.replaced(radius=NO_RADIUS), drift + _length(np.broadcast_to(new.radius, new.shape), 2)
    return where(batch.counted[..., None, None], batch.results(value, steps), 0), batch.finished(final)


def ssd_update(
    call: Call,
    x: Real,
    dt: Real,
    a_rate: Real,
    b_mat: Real,
    c_mat: Real,
    d_skip: Real | None,
    dt_bias: Real | None,
    gate: Real | None,
    state: Real | None,
    seq_lens: Integer | None,
    slot_ids: Integer | None,
    dt_softplus: bool,
) -> tuple[Real, Real]:
    _, length, heads, _ = x.shape
    batch = _batch(call, x, length, state, seq_lens, slot_ids)
    step = dt + dt_bias if dt_bias else dt
    step = _softplus(step) if dt_softplus else step
    decays, inputs, rates, writes, reads = (
        _by_head(each, heads) for each in (exp(step * a_rate)[..., None], x, step[..., None], b_mat, c_mat)
    )
    memory = final = batch.state[batch.slots]
    steps, chunks = [], ChunkRoundings(memory.swapaxes(2, 3), length)
    for t in range(length):
        added = _written(inputs[t].swapaxes(2, 3), rates[t], writes[t])
        memory = batch.advanced(t, memory, batch.stored(memory * decays[t] + added))
        by_feature = memory.swapaxes(2, 3)
        chunks.write(by_feature, decays[t], writes[t], rates[t], inputs[t])
        steps.append(chunks.in_output(reads[t] @ by_feature, reads[t]))
        final = batch.advanced(t, final, chunks.in_state(by_feature).swapaxes(2, 3))
    y = batch.results(x, steps)
    if d_skip is not None:
        y = y.narrowed() + (x * d_skip[:, None]).narrowed().carried_through(b_mat.shape[-1])
    if gate is not None:
        y = y.narrowed() * activate(gate, "silu").narrowed()
    return where(batch.counted[..., None, None], y, 0), batch.finished(final)
