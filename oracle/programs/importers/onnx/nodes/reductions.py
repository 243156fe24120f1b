"""Reductions, scans and orderings."""

from collections.abc import Callable
from functools import partial
from math import inf, prod
from typing import Any

import numpy as np

from opgold.oracle.programs.building import constant
from opgold.oracle.programs.importers.onnx.builder import Ops, Translation, refuse
from opgold.oracle.programs.tracing import Symbol
from opgold.spec.dtypes import dtype_of


def _extreme(op: str, g: Ops, x: Symbol, axes: list[int], keepdim: bool) -> Symbol:
    """The extreme of nothing is the other end of the dtype."""
    if 0 not in x.shape:
        return g.call(op, x, axes, keepdim)
    dtype = dtype_of(x.dtype)
    ends = (-inf, inf) if dtype.inexact else dtype.bounds
    return g.full(g.sum(x, axes, keepdim).shape, ends[op == "amin"], x.dtype)


def _mean(g: Ops, x: Symbol, axes: list[int], keepdim: bool) -> Symbol:
    return g.mean(x if dtype_of(x.dtype).inexact else g.cast(x, "f64"), axes, keepdim)


def _norm(p: int, g: Ops, x: Symbol, axes: list[int], keepdim: bool) -> Symbol:
    return g.norm(x if dtype_of(x.dtype).inexact else g.cast(x, "f64"), p, axes, keepdim)


_REDUCTIONS: dict[str, Translation] = {
    "Sum": lambda g, x, *along: g.sum(x, *along, x.dtype),
    "Prod": lambda g, x, *along: g.prod(x, *along, x.dtype),
    "Mean": _mean,
    "Max": partial(_extreme, "amax"),
    "Min": partial(_extreme, "amin"),
    "L1": partial(_norm, 1),
    "L2": partial(_norm, 2),
    "LogSumExp": lambda g, x, *along: g.logsumexp(x, *along),
    "LogSum": lambda g, x, *along: g.log(g.sum(x, *along)),
    "SumSquare": lambda g, x, *along: g.sum(g.square(x), *along),
}


def _reduce(
    reduction: Translation, g: Ops, x: Symbol, axes: Any = None, *, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Symbol:
    axes = g.numbers(axes, "list of axes") or []
    if noop_with_empty_axes and not axes:
        return g.as_type(reduction(g, g.unsqueeze(x, 0), [0], False), x.dtype)
    return g.as_type(reduction(g, x, axes, bool(keepdims)), x.dtype)


def _position(op: str, g: Ops, x: Symbol, *, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Symbol:
    if not select_last_index:
        return g.call(op, x, [axis], bool(keepdims))
    return g.sub(constant(x.shape[axis] - 1, np.int64), g.call(op, g.flip(x, [axis]), [axis], bool(keepdims)))


def _scan(op: str, start: int, g: Ops, x: Symbol, axis: Any, *, exclusive: int = 0, reverse: int = 0) -> Symbol:
    axis = g.number(axis, "axis") % x.ndim
    x = g.flip(x, [axis]) if reverse else x
    if exclusive and x.shape[axis]:
        x = g.pad(x, [0, 0] * (x.ndim - 1 - axis) + [1, -1], "constant", start)
    y = g.call(op, x, axis, x.dtype)
    return g.flip(y, [axis]) if reverse else y


def _along_axis(g: Ops, function: Callable[[Symbol, int], Symbol], x: Symbol, axis: int | None) -> Symbol:
    """Before opset 13, all the axes from `axis` on count as one."""
    if g.opset >= 13:
        return function(x, -1 if axis is None else axis)
    axis = 1 if axis is None else axis
    if axis in (-1, x.ndim - 1):
        return function(x, -1)
    return g.reshape(function(g.reshape(x, [prod(x.shape[:axis]), prod(x.shape[axis:])]), -1), x.shape)


def _hardmax(g: Ops, x: Symbol, axis: int) -> Symbol:
    places = np.arange(x.shape[axis]).reshape(-1, *[1] * (x.ndim - 1 - axis % x.ndim))
    return g.cast(g.eq(g.argmax(x, [axis], True), constant(places)), x.dtype)


def _top(g: Ops, x: Symbol, k: Any, *, axis: int = -1, largest: int = 1, sorted: int = 1) -> tuple[Symbol, ...]:
    return tuple(g.topk(x, g.number(k, "k"), axis, bool(largest), bool(sorted)))


def _unique(g: Ops, x: Symbol, *, axis: int | None = None, sorted: int = 1) -> Any:
    refuse(not sorted, "the order of first occurrence")
    if not g.wants(1, 2, 3):
        return g.unique(x, dim=axis)
    values, inverse, counts = g.unique(x if axis is not None else g.flatten(x), True, True, True, axis)
    places = constant(np.arange(inverse.shape[0]))
    return values, g.scatter_reduce(counts, 0, inverse, places, "amin", False), inverse, counts


NODES: dict[str, Translation] = {
    **{f"Reduce{kind}": partial(_reduce, reduction) for kind, reduction in _REDUCTIONS.items()},
    "ArgMax": partial(_position, "argmax"),
    "ArgMin": partial(_position, "argmin"),
    "CumSum": partial(_scan, "cumsum", 0),
    "CumProd": partial(_scan, "cumprod", 1),
    "Softmax": lambda g, x, *, axis=None: _along_axis(g, g.softmax, x, axis),
    "LogSoftmax": lambda g, x, *, axis=None: _along_axis(g, g.log_softmax, x, axis),
    "Hardmax": lambda g, x, *, axis=None: _along_axis(g, partial(_hardmax, g), x, axis),
    "TopK": _top,
    "Unique": _unique,
}
ANY_LENGTH = [f"Reduce{kind}" for kind in _REDUCTIONS]
