"""Rules for losses. Their parameters are always called x, target, weight and reduction."""

import numpy as np

from opgold.spec.call import Call
from opgold.spec.dtypes import Shape, dtype_of
from opgold.spec.errors import ArgumentError, DataError, ShapeError
from opgold.spec.rules import constraints, mixing, shapes
from opgold.spec.rules.mixing import Mixing
from opgold.spec.rules.shapes import require_broadcast_to, require_rank


def class_axis(shape: Shape) -> int:
    return int(len(shape) > 1)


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
    classes, named = call.shape("x")[class_axis(call.shape("x"))], call[target].astype(np.int64)
    if (wrong := named[(named != call["ignore_index"]) & ((named < 0) | (named >= classes))]).size:
        raise DataError(call.name, target, f"must be in [0, {classes}) or be ignore_index, but holds {wrong[0]}")


@constraints.rule
@np.errstate(invalid="ignore")
def holds_probabilities(call: Call, name: str) -> None:
    if (wrong := call[name][~((call[name] >= 0) & (call[name] <= 1))]).size:
        raise DataError(call.name, name, f"must be in [0, 1], but holds {wrong[0]}")
