import numpy as np
from scipy.special import expit


def softplus(x):
    return np.logaddexp(x, np.float32(0))


def consecutive(x, heads):
    return np.repeat(x, heads // x.shape[2], 2)


def sequences(x, axis, seq_lens, slot_ids):
    """The row, slot and length of each."""
    rows = range(len(x))
    return zip(
        rows,
        rows if slot_ids is None else slot_ids,
        [x.shape[axis]] * len(x) if seq_lens is None else seq_lens,
        strict=True,
    )


def latest(history, kept, _length):
    return history[:, history.shape[1] - kept :]


def causal_conv_update(x, weight, bias, state, seq_lens, slot_ids, *, keep=latest, taps=lambda w: w, read=latest):
    weight, kept = taps(weight.reshape(x.shape[1], weight.shape[-1])), weight.shape[-1] - 1
    state = np.zeros((*x.shape[:2], kept), x.dtype) if state is None else state
    y = np.zeros(x.shape, x.dtype)
    for row, slot, length in sequences(x, 2, seq_lens, slot_ids):
        history = np.hstack([state[slot], x[row, :, :length]])
        inputs = np.hstack([read(state[slot], kept, length), x[row, :, :length]])
        y[row, :, :length] = sum(weight[:, j, None] * inputs[:, j : j + length] for j in range(kept + 1))
        y[row, :, :length] += 0 if bias is None else bias[:, None]
        state[slot] = keep(history, state.shape[2], length)
    return y, state


def without_old_inputs(history, kept, length):
    return np.where(np.arange(kept) < kept - length, 0, latest(history, kept, length))


def ssd_update(
    x, dt, a_rate, b_mat, c_mat, d_skip, dt_bias, gate, state, seq_lens, slot_ids, dt_softplus,
    *, share=consecutive, softplus=softplus, idle=lambda held: held,
):  # fmt: skip
    heads = x.shape[2]
    state = np.zeros((len(x), *x.shape[2:], b_mat.shape[3]), x.dtype) if state is None else state
    dt = dt if dt_bias is None else dt + dt_bias
    dt, b_mat, c_mat = softplus(dt) if dt_softplus else dt, share(b_mat, heads), share(c_mat, heads)
    y, unused = np.zeros(x.shape, x.dtype), np.ones(len(state), bool)
    for row, slot, length in sequences(x, 1, seq_lens, slot_ids):
        for t in range(length):
            step, own = dt[row, t, :, None, None], x[row, t]
            state[slot] = state[slot] * np.exp(step * a_rate[:, None, None]) + own[..., None] * (
                step * b_mat[row, t, :, None]
            )
            y[row, t] = (state[slot] * c_mat[row, t, :, None]).sum(-1) + (
                0 if d_skip is None else d_skip[:, None] * own
            )
            y[row, t] *= 1 if gate is None else gate[row, t] * expit(gate[row, t])
        unused[slot] = False
    state[unused] = idle(state[unused])
    return y, state


def gated_delta_update(
    x, key, value, beta, gate, state, seq_lens, slot_ids, scale, gate_bias, gate_scale, gate_bound,
    *, recalls_decayed=True, held=lambda memory, _: memory,
):  # fmt: skip
    heads = value.shape[2]
    state = np.zeros((len(x), heads, x.shape[3], value.shape[3]), x.dtype) if state is None else state
    x, key, gate = consecutive(x, heads), consecutive(key, heads), gate if gate.ndim == 4 else gate[..., None]
    if any(each is not None for each in (gate_bias, gate_scale, gate_bound)):
        bias, rate = (np.float32(0) if each is None else np.atleast_2d(each.T).T for each in (gate_bias, gate_scale))
        raw, growth = gate + bias, np.exp(rate)
        gate = -growth * softplus(raw) if gate_bound is None else gate_bound * expit(growth * raw)
    y = np.zeros(value.shape, x.dtype)
    for row, slot, length in sequences(x, 1, seq_lens, slot_ids):
        for t in range(length):
            k, before = key[row, t, :, :, None], held(state[slot], t)
            decayed = before * np.exp(gate[row, t, :, :, None])
            recalled = ((decayed if recalls_decayed else before) * k).sum(1)
            state[slot] = decayed + (beta[row, t, :, None, None] * k) * (value[row, t] - recalled)[:, None]
            y[row, t] = (state[slot] * x[row, t, :, :, None]).sum(1) * scale
    return y, state


def ignoring(kernel, name):
    return lambda *tensors, **attrs: kernel(*tensors, **attrs | {name: None})


FAULTS = {
    (causal_conv_update, "f32"): {
        "taps reversed": ("value", {"taps": lambda w: w[:, ::-1]}),
        "a short step loses the old inputs": ("value", {"keep": without_old_inputs}),
        "state never written": ("value", {"keep": lambda history, kept, _: history[:, :kept]}),
        "a long state read from its start": ("value", {"read": lambda state, kept, _: state[:, :kept]}),
    },
    (ssd_update, "f32"): {
        "head h mod groups": ("value", {"share": lambda x, heads: x.take(np.arange(heads) % x.shape[2], 2)}),
        "softplus overflows": ("inf", {"softplus": lambda x: np.log1p(np.exp(x))}),
        "idle slots decay too": ("value", {"idle": lambda held: held * np.float32(0.999)}),
        "slot_ids ignored": ("nan", ignoring(ssd_update, "slot_ids")),
        "padding runs on": ("value", ignoring(ssd_update, "seq_lens")),
    },
    (gated_delta_update, "f32"): {
        "recalls before the decay": ("value", {"recalls_decayed": False}),
        "state rounded to bf16": ("value", {"held": lambda memory, _: memory.astype("bfloat16").astype("f4")}),
        "state lost between chunks of 64": ("value", {"held": lambda memory, t: memory * (t != 64)}),
    },
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)
