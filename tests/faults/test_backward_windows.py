"""Pooling, convolution and resampling."""

from functools import partial
from math import prod

import numpy as np
import pytest
from backward_kernels import first, fitted, overwriting, total, wide

import opgold

F4 = np.float32


def taps_of(count, size, step, margin, gap=1):
    return (np.arange(count) * step - margin)[:, None] + np.arange(size) * gap


def spread(values, positions, length, add_at=np.add.at):
    """Each value is added at its position along the last axis, unless that lies outside."""
    inside = (positions >= 0) & (positions < length)
    values = np.broadcast_to(values, values.shape[:-2] + positions.shape)[..., inside]
    lines = values.reshape(prod(values.shape[:-1]), values.shape[-1])
    dx = np.zeros(len(lines) * length, values.dtype)
    add_at(dx, (np.arange(len(lines))[:, None] * length + positions[inside]).ravel(), lines.ravel())
    return dx.reshape(*values.shape[:-1], length)


def avg_pool2d_backward(
    grad, x, kernel_size, stride, padding, ceil_mode, count_include_pad, divisor_override,
    *, padded_count=lambda within: within.sum(1), flag=bool, override=lambda n: n, add_at=np.add.at,
):  # fmt: skip
    del ceil_mode  # The shape of grad tells.
    taps, counts = list(map(taps_of, grad.shape[-2:], kernel_size, stride, padding)), []
    for own, length, margin in zip(taps, x.shape[-2:], padding, strict=True):
        inside = (own >= 0) & (own < length)
        counts.append(padded_count(own < length + margin) if flag(count_include_pad) else inside.sum(1))
    dx = wide(grad) / F4(override(divisor_override) or np.outer(*counts))
    for axis in (-1, -2):
        dx = spread(dx[..., None], taps[axis], x.shape[axis], add_at).swapaxes(-1, -2)
    return fitted(dx, x)


def max_pool1d_backward(grad, x, saved_indices, *, index=np.asarray, add_at=np.add.at, **_):
    lines = prod(x.shape[:-1])
    places = np.arange(lines).reshape(*x.shape[:-1], 1) * x.shape[-1] + index(saved_indices)
    add_at(dx := np.zeros(x.size, F4), places.ravel(), wide(grad).ravel())
    return fitted(dx.reshape(x.shape), x)


def by_comparison(split):
    """It saves no indices, and looks for each window's maximum again."""

    def kernel(grad, x, kernel_size, stride, padding, dilation, **_):
        positions = taps_of(grad.shape[-1], *kernel_size, *stride, *padding, *dilation)
        inside = (positions >= 0) & (positions < x.shape[-1])
        taps = np.where(inside, x.take(positions, -1, mode="clip"), -np.inf)
        wins = inside & ((taps == taps.max(-1, keepdims=True)) | np.isnan(taps))
        return fitted(spread(np.where(wins, grad[..., None] * split(wide(wins)), 0), positions, x.shape[-1]), x)

    return kernel


def conv1d_backward(
    grad, x, weight, bias, stride, padding, dilation, groups,
    *, filters=wide, spacing=int, add_at=np.add.at, add_up=total, of_bias=total,
):  # fmt: skip
    lines, g = (wide(each if x.ndim == 3 else each[None]) for each in (x, grad))
    (outputs, inputs, size), (batch, channels, length), count = weight.shape, lines.shape, g.shape[-1]
    by_group = g.reshape(batch, groups, outputs // groups, count)
    columns = by_group.mT[:, :, None] @ filters(weight).reshape(groups, outputs // groups, inputs, size).swapaxes(1, 2)
    dx = spread(columns, taps_of(count, size, *stride, *padding, spacing(*dilation)), length, add_at)
    taps = np.pad(lines, [(0, 0), (0, 0), padding * 2])[..., taps_of(count, size, *stride, 0, *dilation)]
    dweight = add_up(by_group[:, :, None] @ taps.reshape(batch, groups, channels // groups, count, size), 0)[0]
    dbias = of_bias(g, (0, 2)).ravel()
    return (
        fitted(dx.reshape(x.shape), x),
        fitted(dweight.swapaxes(1, 2).reshape(weight.shape), weight),
        fitted(dbias, bias),
    )


def upsample_linear1d_backward(grad, x, sizes, align_corners, *, half=0.5, corners=bool, edge=np.minimum):
    (count,), length = sizes, x.shape[-1]
    if corners(align_corners):
        coordinate = np.arange(count, dtype=F4) * F4((length - 1) / max(count - 1, 1))
    else:
        coordinate = ((np.arange(count, dtype=F4) + F4(half)) * F4(length / count) - F4(half)).clip(0)
    left = np.floor(coordinate)
    positions = edge(left.astype(int)[:, None] + [0, 1], length - 1)
    weights = np.stack([1 - (coordinate - left), coordinate - left], -1)
    return fitted(spread(grad[..., None] * weights, positions, length), x)


WHOLE_KERNEL = {"padded_count": lambda within: np.full(len(within), within.shape[1])}

SHARE = pytest.mark.one_in(16)
FAULTS = {
    (avg_pool2d_backward, "f32"): {
        "an overhanging window divided by the whole kernel": ("value", WHOLE_KERNEL),
        "count_include_pad ignored": ("value", {"flag": lambda _: True}),
        "divisor_override ignored": ("value", {"override": lambda _: None}),
        "overlapping windows overwrite": ("value", {"add_at": overwriting}),
    },
    (max_pool1d_backward, "f32"): {
        "overlapping windows overwrite": ("value", {"add_at": overwriting}),
        "indices kept in 16 bits": ("value", {"index": lambda indices: indices.astype("u2")}),
        "every tied element gets all": ("value", by_comparison(lambda wins: wins)),
    },
    (conv1d_backward, "f32"): {
        "filters flipped": ("value", {"filters": lambda weight: wide(weight)[..., ::-1]}),
        "dilation ignored for the input": ("value", {"spacing": lambda _: 1}),
        "col2im overwrites": ("value", {"add_at": overwriting}),
        "the weight's gradient from one sample": ("value", {"add_up": first(lambda _: 1)}),
        "the bias's gradient from 1024 positions": ("value", {"of_bias": first(lambda _: 1024)}),
    },
    (upsample_linear1d_backward, "f32"): {
        "no half-pixel shift": ("value", {"half": 0}),
        "align_corners ignored": ("value", {"corners": lambda _: False}),
        "the share past the edge is dropped": ("value", {"edge": lambda positions, _: positions}),
    },
}

STYLES = {("max_pool1d_backward", "f32"): {"ties split evenly": by_comparison(lambda wins: wins / total(wins, -1))}}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_another_style_passes(cases, style):
    cases.assert_pass(style)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)


def test_an_overhanging_window_is_divided_by_what_it_holds():
    grad, x = np.ones((1, 2, 2), "f4"), np.zeros((1, 3, 3), "f4")
    expectation = opgold.expect("avg_pool2d_backward", grad, x, 2, 2, ceil_mode=True)
    kernel = partial(avg_pool2d_backward, grad, x, (2, 2), (2, 2), (0, 0), True, True, None)
    assert kernel()[0, 2].tolist() == [0.5, 0.5, 1]
    expectation.assert_conforms(kernel())
    with pytest.raises(opgold.ConformanceError, match=r"got 0\.25"):
        expectation.assert_conforms(kernel(**WHOLE_KERNEL))
