"""Correct kernels in the styles that real ones are written in. No interval may be too narrow for them."""

from functools import partial
from math import prod

import numpy as np
from numba import njit
from scipy.special import erf

LOG2_E = 1.4426950408889634


def blocks(length, size):
    return [slice(start, start + size) for start in range(0, max(length, 1), size)]


def padded(rows, multiple):
    return np.concatenate([rows, np.zeros((*rows.shape[:-1], multiple - rows.shape[-1] % multiple), rows.dtype)], -1)


def sequential(rows):
    return np.cumsum(padded(rows, 1), -1)[..., -1]


def pairwise(rows):
    while rows.shape[-1] != 1:
        rows = padded(rows, 2) if rows.shape[-1] % 2 or not rows.shape[-1] else rows
        rows = rows[..., 0::2] + rows[..., 1::2]
    return rows[..., 0]


def blocked(rows):
    """32 lanes each keep a running total, and a tree joins them."""
    rows = padded(rows, 32)
    return pairwise(np.cumsum(rows.reshape(*rows.shape[:-1], rows.shape[-1] // 32, 32), -2)[..., -1, :])


def reduced_rows(x, dims, keepdim):
    axes = sorted(dim % x.ndim for dim in dims or range(x.ndim)) if x.ndim else []
    shape = [1 if axis in axes else n for axis, n in enumerate(x.shape) if keepdim or axis not in axes]
    return np.moveaxis(x, axes, range(-len(axes), 0)).reshape(*shape, prod(x.shape[axis] for axis in axes)).astype("f4")


def sum(x, dims, keepdim, *, total):
    return total(reduced_rows(x, dims, keepdim)).astype(x.dtype)


def mean_by_reciprocal(x, dims, keepdim):
    rows = reduced_rows(x, dims, keepdim)
    return (blocked(rows) * (1 / np.float32(rows.shape[-1]))).astype(x.dtype)


def three_line_softmax(x, dim):
    e = np.exp(x - x.max(dim, keepdims=True))
    return e / e.sum(dim, keepdims=True)


def softmax(x, dim, *, style):
    rows = np.moveaxis(np.atleast_1d(x.astype("f4")), dim, -1)
    return np.moveaxis(style(rows), -1, dim).reshape(x.shape).astype(x.dtype)


def row_max(x):
    return x.max(-1, keepdims=True, initial=-np.inf)


def by_reciprocal(x):
    e = np.exp(x - row_max(x))
    return e * (1 / sequential(e)[..., None])


def by_exp2(x):
    e = np.exp2((x - row_max(x)) * LOG2_E)
    return e / blocked(e)[..., None]


def online_step(previous, part):
    """The new maximum, the part's exponentials, and the factor that brings earlier sums up to date."""
    peak = np.maximum(previous, row_max(part))
    shift = np.where(peak == -np.inf, 0, peak)
    return peak, np.exp(part - shift), np.exp(previous - shift)


def online(x):
    peak, total = -np.inf, 0
    for block in blocks(x.shape[-1], 4 if x.shape[-1] < 100 else 128):
        peak, e, decay = online_step(peak, x[..., block])
        total = total * decay + e.sum(-1, keepdims=True)
    return np.exp(x - peak) / total


@njit(error_model="numpy")
def _welford(rows, chunk):
    moments = np.zeros((2, len(rows)), np.float32)
    for row in range(len(rows)):
        count = mean = squares = np.float32(0)
        for start in range(0, rows.shape[1], chunk):
            own_count = own_mean = own_squares = np.float32(0)
            for x in rows[row, start : start + chunk]:
                own_count += np.float32(1)
                step = x - own_mean
                own_mean += step / own_count
                own_squares += step * (x - own_mean)
            step, share = own_mean - mean, own_count / (count + own_count)
            mean += step * share
            squares += own_squares + (step * step * count * share if start else np.float32(0))
            count += own_count
        moments[0, row], moments[1, row] = mean, squares
    return moments


def welford(rows, chunk):
    """Each row's mean and sum of squared deviations: a running update within chunks, and Chan's merge between them."""
    flat = np.ascontiguousarray(rows).reshape(prod(rows.shape[:-1]), rows.shape[-1])
    return _welford(flat, chunk).reshape(2, *rows.shape[:-1])


def var(x, dims, correction, keepdim, *, chunk):
    rows = reduced_rows(x, dims, keepdim)
    return (welford(rows, chunk)[1] / max(rows.shape[-1] - correction, 0)).astype(x.dtype)


def layer_norm(x, normalized_shape, weight, bias, eps, *, chunk, distributed=False):
    rows = reduced_rows(x, range(-len(normalized_shape), 0), False)
    mean, squares = welford(rows, chunk)[..., None]
    rstd = 1 / np.sqrt(squares / rows.shape[-1] + eps)
    y = (rows * rstd - mean * rstd if distributed else (rows - mean) * rstd).reshape(x.shape)
    y = y if weight is None else y * weight.astype("f4")
    return (y if bias is None else y + bias.astype("f4")).astype(x.dtype)


def llama_rms_norm(x, normalized_shape, weight, eps):
    rows = reduced_rows(x, range(-len(normalized_shape), 0), False)
    y = rows * (1 / np.sqrt((rows * rows).sum(-1, keepdims=True) / rows.shape[-1] + eps))
    y = y.reshape(x.shape).astype(x.dtype)
    return y if weight is None else (weight * y).astype(x.dtype)


def matmul(x, other, bias, transpose_a, transpose_b, *, style):
    a, b = x.astype("f4"), other.astype("f4")
    a, b = a.mT if transpose_a else np.atleast_2d(a), b.mT if transpose_b else b[:, None] if b.ndim == 1 else b
    vector_axes = (-2,) * (x.ndim == 1) + (-1,) * (other.ndim == 1)

    def part(block):
        return (a[..., block] @ b[..., block, :]).squeeze(vector_axes)

    return np.asarray(style(part, a.shape[-1], 0 if bias is None else bias.astype("f4"))).astype(x.dtype)


def split_k(part, terms, bias):
    return pairwise(np.stack([part(block) for block in blocks(terms, terms // 8 + 1)], -1)) + bias


def from_the_bias(part, terms, bias):
    y = bias
    for block in blocks(terms, 1 if terms < 100 else 64):
        y = y + part(block)
    return y


def flash_attention(x, key, value, attn_mask, is_causal, q_scale):
    query, key, value = (tensor.astype("f4") for tensor in (x, key, value))
    if x.ndim > 2 and key.shape[-3] != x.shape[-3]:
        key, value = (np.repeat(tensor, x.shape[-3] // tensor.shape[-3], -3) for tensor in (key, value))
    scores = query @ key.mT * np.asarray(q_scale).astype("f4")
    if attn_mask is not None:
        scores = np.where(attn_mask, scores, -np.inf) if attn_mask.dtype == bool else scores + attn_mask.astype("f4")
    if is_causal:
        scores = np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)
    peak, total, y = -np.inf, 0, 0
    for block in blocks(scores.shape[-1], 16 if scores.shape[-1] < 300 else 128):
        peak, p, decay = online_step(peak, scores[..., block])
        total = total * decay + p.sum(-1, keepdims=True)
        y = y * decay + p.astype(x.dtype).astype("f4") @ value[..., block, :]
    return np.where(peak == -np.inf, 0, y * (1 / total)).astype(x.dtype)


def textbook_gelu(x, approximate):
    z = x.astype("f4")
    odd = np.tanh((2 / np.pi) ** 0.5 * (z + 0.044715 * z**3)) if approximate == "tanh" else erf(z * 0.5**0.5)
    return (0.5 * z * (1 + odd)).astype(x.dtype)


ONE_CHUNK = 1 << 30
STYLES = {
    ("sum", "f32 f16"): {total.__name__: partial(sum, total=total) for total in (sequential, pairwise, blocked)},
    ("mean", "f32 f16"): {"by reciprocal": mean_by_reciprocal},
    ("softmax", "f32 f16"): {
        style.__name__: partial(softmax, style=style) for style in (online, by_reciprocal, by_exp2)
    },
    ("softmax", "f32 f64"): {"three lines": three_line_softmax},
    ("var", "f32"): {"Welford": partial(var, chunk=ONE_CHUNK), "Welford in chunks": partial(var, chunk=16)},
    ("layer_norm", "f32 bf16"): {
        "Welford": partial(layer_norm, chunk=ONE_CHUNK),
        "Welford in chunks": partial(layer_norm, chunk=16),
        "x*rstd - mean*rstd": partial(layer_norm, chunk=16, distributed=True),
    },
    ("rms_norm", "bf16"): {"Llama": llama_rms_norm},
    ("matmul", "f32 bf16"): {style.__name__: partial(matmul, style=style) for style in (split_k, from_the_bias)},
    ("scaled_dot_product_attention", "f32 f16 bf16"): {"flash": flash_attention},
    ("gelu", "f32 f16"): {"1 + erf and 1 + tanh": textbook_gelu},
}


def test_style_passes(cases, style):
    cases.assert_pass(style)
