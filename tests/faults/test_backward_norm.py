from functools import partial
from math import prod

import numpy as np
import pytest
from backward_kernels import as_if_contiguous, first, fitted, running, total, wide


def row_mean(x):
    return x.sum(-1, keepdims=True) / np.float32(x.shape[-1])


def as_rows(x, normalized_shape):
    return wide(x).reshape(prod(x.shape[: -len(normalized_shape)]), prod(normalized_shape))


def gradients(grad, x, normalized_shape, weight, bias, normed, of_x, add_up):
    """`of_x` takes the incoming gradient and the weight."""
    g = as_rows(grad, normalized_shape)
    dx = of_x(g, np.float32(1) if weight is None else wide(weight).ravel())
    dweight, dbias = (add_up(terms, 0).reshape(normalized_shape) for terms in (g * normed, g))
    return fitted(dx.reshape(x.shape), x), fitted(dweight, weight), fitted(dbias, bias)


def projected(g, w, normed):
    return g * w - normed * row_mean(g * w * normed)


def rms_norm_backward(
    grad, x, normalized_shape, weight, bias, eps, saved_rstd,
    *, scale=lambda saved, _rows, _eps: saved, project=projected, weighed=lambda normed, _: normed, add_up=total,
):  # fmt: skip
    rows = as_rows(x, normalized_shape)
    rstd = scale(saved_rstd.reshape(-1, 1), rows, np.float32(eps))
    normed = rows * rstd

    def of_x(g, w):
        return rstd * project(g, w, normed)

    return gradients(grad, x, normalized_shape, weight, bias, weighed(normed, rows), of_x, add_up)


def recomputed(_saved, rows, eps):
    return 1 / np.sqrt(row_mean(rows * rows) + eps)


def in_blocks(block, held_in):
    """Each block of rows is added up in f32, and stored. A second pass adds the blocks."""

    def add_up(terms, axis):
        parts = np.add.reduceat(terms, range(0, len(terms), block), axis) if len(terms) else terms
        return total(wide(parts.astype(held_in)), axis)

    return add_up


def centred(g, w, normed):
    return projected(g, w, normed) - row_mean(g * w)


def layer_norm_backward(
    grad, x, normalized_shape, weight, bias, eps, saved_mean, saved_rstd,
    *, read=np.asarray, statistic=np.asarray, project=centred, add_up=total,
):  # fmt: skip
    del eps
    mean, rstd = (statistic(each.reshape(-1, 1)) for each in (saved_mean, saved_rstd))
    normed = (as_rows(x, normalized_shape) - mean) * rstd

    def of_x(g, w):
        return rstd * project(g, w, normed)

    return gradients(read(grad), x, normalized_shape, weight, bias, normed, of_x, add_up)


def layer_norm_from_the_inputs(grad, x, normalized_shape, weight, bias, eps):
    mean = row_mean(rows := as_rows(x, normalized_shape))
    rstd = recomputed(None, rows - mean, np.float32(eps))
    return layer_norm_backward(grad, x, normalized_shape, weight, bias, eps, mean, rstd, add_up=in_blocks(32, "f4"))


SHARE = pytest.mark.one_in(16)
FAULTS = {
    (rms_norm_backward, "bf16"): {
        "running bf16 sum over the rows": ("value", {"add_up": running("bfloat16")}),
        "rows past the last whole block lost": ("value", {"add_up": first(lambda n: max(n // 32 * 32, 32))}),
        "only 1024 rows summed": ("value", {"add_up": first(lambda _: 1024)}),
        "the weight's gradient from the raw input": ("value", {"weighed": lambda _, rows: rows}),
        "weight left out of the mean": ("value", {"project": lambda g, w, n: g * w - n * row_mean(g * n)}),
        "rstd taken for a constant": ("value", {"project": lambda g, w, _: g * w}),
        "rstd recomputed without eps": ("value", {"scale": lambda _, rows, _eps: recomputed(None, rows, 0)}),
    },
    (layer_norm_backward, "f32"): {
        "the mean taken for a constant": ("value", {"project": projected}),
        "weight applied last": ("value", {"project": lambda g, w, n: centred(g, 1, n) * w}),
        "statistics saved in f16": ("value", {"statistic": lambda each: wide(each.astype("f2"))}),
        "rows past 4096 read the first statistics": ("value", {"statistic": lambda s: np.resize(s[:4096], s.shape)}),
        "partial sums stored in bf16": ("value", {"add_up": in_blocks(32, "bfloat16")}),
        "grad taken as contiguous": ("value", {"read": as_if_contiguous}),
    },
}

STYLES = {
    ("rms_norm_backward", "bf16"): {
        "recomputed, and summed in blocks": partial(rms_norm_backward, scale=recomputed, add_up=in_blocks(64, "f4")),
        "rounded where Llama rounds": partial(
            rms_norm_backward,
            project=lambda g, w, normed: projected(wide((g * w).astype("bfloat16")), 1, normed),
            weighed=lambda normed, _: wide(normed.astype("bfloat16")),
        ),
    },
    ("layer_norm_backward", "f32"): {"recomputed, and summed in blocks": layer_norm_from_the_inputs},
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_another_style_passes(cases, style):
    cases.assert_pass(style)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)
