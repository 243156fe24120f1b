from functools import partial
from math import prod

import numpy as np
import pytest
from backward_kernels import fitted, total, wide

import opgold


def axes_of(x, dims):
    return tuple(dim % x.ndim for dim in dims or range(x.ndim)) if x.ndim else ()


def kept(reduced, x, axes):
    return wide(reduced).reshape([1 if axis in axes else n for axis, n in enumerate(x.shape)])


def var_backward(grad, x, dims, correction, keepdim, *, degrees=lambda n, c: max(n - c, 0), held_in="f4"):
    del keepdim
    axes = axes_of(x, dims)
    count = prod(x.shape[axis] for axis in axes)
    mean = wide((total(x, axes) / np.float32(count)).astype(held_in))
    return fitted(kept(grad, x, axes) * (np.float32(2) / degrees(count, correction)) * (x - mean), x)


def evenly(wins, axes):
    return wins / total(wide(wins), axes)


def to_the_last(wins, axes):
    places = np.where(wins, np.arange(wins.size).reshape(wins.shape), -1)
    return places == places.max(axes, keepdims=True, initial=0)


def amax_backward(grad, x, dims, keepdim, saved_y, *, equal=np.equal, split=evenly):
    del keepdim
    axes = axes_of(x, dims)
    return fitted(kept(grad, x, axes) * split(equal(wide(x), kept(saved_y, x, axes)), axes), x)


def unshifted(x, _y, axes):
    return np.exp(x) / total(np.exp(x), axes)


def shifted(x, _y, axes):
    return unshifted(x - x.max(axes, keepdims=True, initial=-np.inf), None, axes)


def logsumexp_backward(grad, x, dims, keepdim, saved_y, *, weights=lambda x, y, _: np.exp(x - y)):
    del keepdim
    axes = axes_of(x, dims)
    return fitted(kept(grad, x, axes) * weights(x, kept(saved_y, x, axes), axes), x)


def from_the_end(rows, dtype="f4"):
    return np.cumsum(rows[..., ::-1], -1, dtype)[..., ::-1]


def along(dim, function, *tensors):
    rows = (np.moveaxis(np.atleast_1d(wide(each)), dim, -1) for each in tensors)
    return np.moveaxis(function(*rows), -1, dim).reshape(tensors[0].shape).astype(tensors[0].dtype)


def cumsum_backward(grad, x, dim, *, scan=from_the_end):
    return along(dim, lambda _, g: scan(g), x, grad)


def without_a_carry(rows, block=1024):
    return np.concatenate([from_the_end(part) for part in np.split(rows, range(block, rows.shape[-1], block), -1)], -1)


@np.errstate(all="ignore")
def divided(x, g):
    return from_the_end(g * x.cumprod(-1)) / x


def around_the_first_zero(x, g, is_first=lambda zeros: zeros == 1):
    zeros = (x == 0).cumsum(-1)
    at_zero = divided(np.where((x == 0) & is_first(zeros), 1, x), g)
    return np.where(zeros == 0, divided(x, g), np.where((x == 0) & is_first(zeros), at_zero, 0))


def cumprod_backward(grad, x, dim, *, of_rows=around_the_first_zero):
    return along(dim, of_rows, x, grad)


def before(x):
    return np.concatenate([np.ones_like(x[..., :1]), x[..., :-1]], -1).cumprod(-1)


def by_recurrence(x, g):
    """With no division: s[i] = g[i] + x[i + 1] * s[i + 1]."""
    if x.shape[-1] > 300:
        raise NotImplementedError
    sums = g.copy()
    for i in reversed(range(x.shape[-1] - 1)):
        sums[..., i] += x[..., i + 1] * sums[..., i + 1]
    return before(x) * sums


SHARE = pytest.mark.one_in(16)
FAULTS = {
    (var_backward, "f32"): {
        "correction ignored": ("value", {"degrees": lambda n, _: n}),
        "always unbiased": ("value", {"degrees": lambda n, _: max(n - 1, 0)}),
        "mean saved in bf16": ("value", {"held_in": "bfloat16"}),
    },
    (amax_backward, "bf16"): {
        "every tied element gets all": ("value", {"split": lambda wins, _: wins}),
        "ties counted in 8 bits": ("value", {"split": lambda wins, axes: wins / (total(wins, axes) % 256).clip(1)}),
        "maxima found with a tolerance": ("value", {"equal": partial(np.isclose, rtol=1e-2)}),
    },
    (logsumexp_backward, "f32"): {
        "no shift by the maximum": ("nan", {"weights": unshifted}),
        "shifted by the maximum and not normalized": (
            "value",
            {"weights": lambda x, _, axes: np.exp(x - x.max(axes, keepdims=True, initial=-np.inf))},
        ),
    },
    (cumsum_backward, "f16"): {
        "scanned forwards": ("value", {"scan": lambda g: g.cumsum(-1)}),
        "exclusive scan": ("value", {"scan": lambda g: from_the_end(g) - g}),
        "running f16 sum": ("value", {"scan": partial(from_the_end, dtype="f2")}),
        "no carry between blocks": ("value", {"scan": without_a_carry}),
    },
    (cumprod_backward, "f32"): {
        "divided by the input": ("nan", {"of_rows": divided}),
        "a zero gets nothing": ("value", {"of_rows": lambda x, g: np.where(x == 0, 0, divided(x, g))}),
        "every zero taken for the first": (
            "value",
            {"of_rows": partial(around_the_first_zero, is_first=lambda zeros: zeros > 0)},
        ),
    },
}

STYLES = {
    ("amax_backward", "bf16"): {"a tie to the last": partial(amax_backward, split=to_the_last)},
    ("logsumexp_backward", "f32"): {"a softmax of its own": partial(logsumexp_backward, weights=shifted)},
    ("cumprod_backward", "f32"): {"a recurrence": partial(cumprod_backward, of_rows=by_recurrence)},
}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_another_style_passes(cases, style):
    cases.assert_pass(style)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)


def test_dividing_by_a_zero_input_fails_on_the_reported_row():
    grad, x = np.ones(4, "f4"), np.float32([3, 5, 0, 2])
    opgold.assert_conforms("cumprod_backward", cumprod_backward(grad, x, 0), grad, x)
    with pytest.raises(opgold.ConformanceError, match=r"got nan, expected 45"):
        opgold.assert_conforms("cumprod_backward", cumprod_backward(grad, x, 0, of_rows=divided), grad, x)
