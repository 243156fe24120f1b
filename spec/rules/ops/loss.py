"""Rules for losses. Their parameters are always called x, target, weight and reduction."""

from math import prod

import numpy as np

from opgold.spec.call import Call
from opgold.spec.dtypes import Shape, dtype_of
from opgold.spec.errors import ArgumentError, DataError, DTypeError, ShapeError
from opgold.spec.rules import constraints, mixing, shapes
from opgold.spec.rules.mixing import Mixing
from opgold.spec.rules.named_axes import require_axes
from opgold.spec.rules.shapes import require_broadcast_to, require_rank


def class_axis(shape: Shape) -> int:
    return int(len(shape) > 1)


def class_count(call: Call) -> int:
    shape = call.shape("x")
    return call.shape("linear_weight")[0] if "linear_weight" in call.args else shape[class_axis(shape)]


def _positions(call: Call) -> Shape:
    shape = require_rank(call, "x", 1)
    return tuple(n for axis, n in enumerate(shape) if axis != class_axis(shape))


def _require_shape(call: Call, name: str, shape: Shape) -> None:
    if call[name] is not None and call.shape(name) != shape:
        raise ShapeError(call.name, name, f"must have shape {list(shape)}, but has {list(call.shape(name))}")


@shapes.rule
def element_losses(call: Call) -> Shape:
    shape = shapes.broadcast(call, "x", "target")
    return shape if call["reduction"] == "none" else ()


@shapes.rule
def position_losses(call: Call) -> Shape:
    return _positions(call) if call["reduction"] == "none" else ()


@shapes.rule
def token_losses(call: Call) -> Shape:
    *tokens, features = require_rank(call, "x", 1)
    classes, _ = require_axes(call, "linear_weight", ("classes", features))
    if not classes:
        raise ShapeError(call.name, "linear_weight", "must have at least one class")
    for name, shape in (("target", tuple(tokens)), ("linear_bias", (classes,)), ("weight", (classes,))):
        _require_shape(call, name, shape)
    if call["label_smoothing"] > 1:
        raise ArgumentError(call.name, "label_smoothing", f"must be at most 1, but is {call['label_smoothing']}")
    if call["out_dtype"] not in (None, call.dtype, call.dtype.compute):
        raise DTypeError(call.name, "out_dtype", f"cannot be {call['out_dtype']} when the op works in {call.dtype}")
    return tuple(tokens) if call["reduction"] == "none" else ()


@mixing.work
def logits_of_tokens(call: Call) -> int:
    *tokens, features = call.shape("x")
    return prod(tokens) * class_count(call) * max(features, 16) // 8


@mixing.rule
def loss_terms(call: Call) -> Mixing:
    if call["reduction"] == "none":
        return Mixing({}, separable=True)
    return Mixing({name: tuple(range(len(call.shape(name)))) for name in ("x", "target")}, separable=False)


@mixing.rule
def among_classes(call: Call) -> Mixing:
    return Mixing({"x": (class_axis(call.shape("x")),)}, separable=False)


@constraints.rule
def target_for_each_element(call: Call, *weights: str) -> None:
    _require_shape(call, "target", call.shape("x"))
    for name in weights:
        require_broadcast_to(call, name, call.shape("x"))


@constraints.rule
def target_for_each_position(call: Call) -> None:
    """It is a class for each position, or a probability for each class there."""
    positions, shape = _positions(call), call.shape("x")
    if not shape[class_axis(shape)]:
        raise ShapeError(call.name, "x", f"must have at least one class, but has shape {list(shape)}")
    _require_shape(call, "weight", (shape[class_axis(shape)],))
    if not dtype_of(call["target"].dtype).inexact:
        _require_shape(call, "target", positions)
        return
    _require_shape(call, "target", shape)
    constraints.same_or_compute_dtype(call, "target")
    if call["ignore_index"] >= 0:
        raise ArgumentError(call.name, "ignore_index", "cannot name a class when the target holds probabilities")


@constraints.rule
def known_classes(call: Call, target: str) -> None:
    if dtype_of(call[target].dtype).inexact:
        return
    classes, named = class_count(call), call[target].astype(np.int64)
    if (wrong := named[(named != call["ignore_index"]) & ((named < 0) | (named >= classes))]).size:
        raise DataError(call.name, target, f"must be in [0, {classes}) or be ignore_index, but holds {wrong[0]}")


@constraints.rule
@np.errstate(invalid="ignore")
def holds_probabilities(call: Call, name: str) -> None:
    if (wrong := call[name][~((call[name] >= 0) & (call[name] <= 1))]).size:
        raise DataError(call.name, name, f"must be in [0, 1], but holds {wrong[0]}")
