"""Emulations of what accelerators compute, from their published descriptions. None of it has run on one."""

import ml_dtypes
import numpy as np


def chopped(x, last_place):
    return np.trunc(x / last_place) * last_place


def binade(x, least_normal):
    """The power of two in a number's exponent field, and 0 for zero."""
    return np.where(x == 0, 0, 2.0 ** (np.frexp(np.maximum(np.abs(x), least_normal))[1] - 1.0))


def tensor_core(a, b, block, fraction_bits, start=0.0, sum_bits=23):
    """start + a @ b in f32, `block` products at a time. They are aligned to the largest, and truncated twice."""
    least, least_f32 = (float(ml_dtypes.finfo(each).smallest_normal) for each in (a.dtype, np.float32))
    left, right = a.astype(float)[:, None], b.astype(float).T[None]
    total = np.zeros((len(a), b.shape[1])) + np.asarray(start, float)
    for first in range(0, len(b), block):
        x, y = left[..., first : first + block], right[..., first : first + block]
        top = np.maximum((binade(x, least) * binade(y, least)).max(-1), binade(total, least_f32))
        place = np.where(top > 0, top, 1) * 2.0**-fraction_bits
        total = chopped(x * y, place[..., None]).sum(-1) + chopped(total, place)
        total = chopped(total, np.maximum(binade(total, least_f32), least_f32) * 2.0**-sum_bits)
    return total.astype(np.float32)


def split_k(a, b, parts, *, in_place):
    """Parts that are stored in the data's type. They are added in f32, or `in_place` in the output."""
    total = np.float32(0)
    for x, y in zip(np.array_split(a, parts, 1), np.array_split(b, parts), strict=True):
        total = total + (x.astype(np.float32) @ y.astype(np.float32)).astype(a.dtype).astype(np.float32)
        total = total.astype(a.dtype).astype(np.float32) if in_place else total
    return total.astype(a.dtype)


def flushed(x):
    return np.where(np.abs(x) < 2.0**-14, 0 * x, x)


def directed(x, dtype, direction):
    """Round float64 values towards `direction`, which is 0 or an infinity."""
    near = x.astype(dtype)
    overshot = np.abs(near) > np.abs(x) if direction == 0 else np.sign(near - x) == -np.sign(direction)
    return np.where(overshot, np.nextafter(near, dtype(direction)), near)


def off_by(function, absolute=0.0, relative=0.0):
    """An f32 function with an error that swings between these limits."""

    def approximate(x):
        true = function(x.astype(float))
        return (true + 0.95 * np.cos(12345.0 * x.astype(float)) * (absolute + relative * np.abs(true))).astype(x.dtype)

    return approximate


def _decays(logs):
    """From each token of a chunk to each later one."""
    return np.tril(np.exp(np.tril(logs[:, None] - logs)))


def chunked_delta_rule(q, k, v, beta, g, chunk=64):
    """One head in the WY form, with f32 sums and every factor of a product in the data's type."""

    def narrow(x):
        return x.astype(q.dtype).astype(np.float32)

    state, outputs = np.zeros((k.shape[1], v.shape[1]), np.float32), []
    for first in range(0, len(q), chunk):
        qs, ks, vs, rates, logs = (x[first : first + chunk].astype(np.float32) for x in (q, k, v, beta[:, None], g))
        logs = np.cumsum(logs)
        since_start, between, held = np.exp(logs)[:, None], _decays(logs), narrow(state)
        mixing = narrow(np.linalg.inv(np.eye(len(ks)) + np.tril(narrow(ks * rates) @ ks.T * between, -1)))
        w, u = narrow(mixing @ narrow(ks * rates * since_start)), narrow(mixing @ narrow(vs * rates))
        written = u - w @ held
        outputs.append(qs @ held * since_start + narrow(qs @ ks.T * between) @ narrow(written))
        state = state * since_start[-1] + ks.T @ narrow(written * between[-1, :, None])
    return (np.concatenate(outputs) * k.shape[1] ** -0.5).astype(q.dtype), state


def chunked_state_space(c, b, x, dt, rate, chunk=64):
    """One head of Mamba-2, likewise."""

    def narrow(y):
        return y.astype(x.dtype).astype(np.float32)

    state, outputs = np.zeros((b.shape[1], x.shape[1]), np.float32), []
    for first in range(0, len(x), chunk):
        cs, bs, xs, steps = (y[first : first + chunk].astype(np.float32) for y in (c, b, x, dt))
        logs = np.cumsum(steps * rate)
        weights = _decays(logs) * steps
        outputs.append(cs @ narrow(state) * np.exp(logs)[:, None] + narrow(cs @ bs.T * weights) @ xs)
        state = state * np.exp(logs[-1]) + narrow(bs * weights[-1, :, None]).T @ xs
    return np.concatenate(outputs).astype(x.dtype), state.T
