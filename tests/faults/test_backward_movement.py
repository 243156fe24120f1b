"""Ops that pick, copy or reorder elements."""

from functools import partial

import numpy as np
import pytest
from backward_kernels import fitted, overwriting, wide


def index_select_backward(grad, x, dim, index, *, add_at=np.add.at, held_in="f4", start=np.zeros, place=np.ravel):
    dx = start(x.shape or 1, held_in)
    add_at(np.moveaxis(dx, dim, 0), place(index), np.moveaxis(np.atleast_1d(grad).astype(held_in), dim, 0))
    return fitted(dx.reshape(x.shape), x)


def runs_only(target, places, values):
    """A segmented sum that takes the indices for sorted, so the last run of each one wins."""
    if len(places):
        starts = np.flatnonzero(np.diff(places, prepend=places[0] - 1))
        target[places[starts]] = np.add.reduceat(values, starts)


def reflect_pad_backward(grad, x, pad, *, mirror="reflect", add_at=np.add.at, ends=tuple):
    dx = wide(grad)
    for axis, margins in zip(range(-1, -x.ndim - 1, -1), np.reshape(pad, (-1, 2)), strict=False):
        before, after = ends(margins)
        sources = np.pad(np.arange(x.shape[axis]), (max(before, 0), max(after, 0)), mirror)
        lines = np.moveaxis(dx, axis, 0)
        folded = np.zeros((x.shape[axis], *lines.shape[1:]), dx.dtype)
        add_at(folded, sources[max(-before, 0) :][: len(lines)], lines)
        dx = np.moveaxis(folded, 0, axis)
    return fitted(dx, x)


def scattered(grad, indices, dim):
    np.put_along_axis(dx := np.zeros_like(grad), indices, grad, dim)
    return dx


def sort_backward(grad, x, dim, saved_indices, *, undo=scattered, **_):
    return fitted(undo(np.atleast_1d(grad), np.atleast_1d(saved_indices), dim).reshape(x.shape), x)


SHARE = pytest.mark.one_in(16)
FAULTS = {
    (index_select_backward, "f16"): {
        "a repeated index overwrites": ("value", {"add_at": overwriting}),
        "only neighbouring repeats are added": ("value", {"add_at": runs_only}),
        "the gradient is not cleared": ("value", {"start": lambda shape, dtype: np.full(shape, 1e-3, dtype)}),
        "indices kept in 8 bits": ("value", {"place": lambda index: np.where(index < 0, index, index % 256).ravel()}),
    },
    (reflect_pad_backward, "f32"): {
        "the edge is mirrored too": ("value", {"mirror": "symmetric"}),
        "the margins overwrite": ("value", {"add_at": overwriting}),
        "the two ends swapped": ("value", {"ends": reversed}),
    },
    (sort_backward, "f32"): {"the permutation applied and not undone": ("value", {"undo": np.take_along_axis})},
}

STYLES = {("index_select_backward", "f16"): {"atomic additions in f16": partial(index_select_backward, held_in="f2")}}


def test_twin_passes(cases, twin):
    cases.assert_pass(twin)


def test_another_style_passes(cases, style):
    cases.assert_pass(style)


def test_fault_is_caught(cases, fault, kind):
    cases.assert_catch(fault, kind)
