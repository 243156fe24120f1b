"""What the arguments of burn's ModuleOps must satisfy, and how much work they are."""

from dataclasses import replace
from math import prod

import numpy as np

from opgold.spec.call import Call, first_output
from opgold.spec.dtypes import Array, Shape
from opgold.spec.errors import ArgumentError, DataError, ShapeError
from opgold.spec.rules import mixing
from opgold.spec.rules.constraints import rule
from opgold.spec.rules.mixing import Mixing
from opgold.spec.rules.ops.burn import one_dtype
from opgold.spec.rules.ops.pool import pooled
from opgold.spec.rules.ops.reduction import of_rank
from opgold.spec.windows import per_axis, spatial_shape


def require_shape(call: Call, name: str, wanted: Shape) -> None:
    if call[name] is not None and (found := call.shape(name)) != wanted:
        raise ShapeError(call.name, name, f"must have shape {list(wanted)}, but has {list(found)}")


@rule
def has_windows_on(call: Call, rank: int, x: str) -> None:
    """There is always a batch axis, and backends get a value for each spatial one."""
    of_rank(call, rank + 2, x)
    spatial_shape(call, x, rank)
    if "kernel_size" in call.args:
        call.resolve("stride", call["stride"] or call["kernel_size"])
    for name, param in call.op.params.items():
        if param.type == "ints":
            per_axis(call, name, rank)


def with_listed_windows(call: Call) -> Call:
    """A window on one axis is given by plain numbers, where the core's rules expect one for each axis."""
    names = "kernel_size", "stride", "padding", "dilation"
    return replace(
        call, args=call.args | {name: tuple(np.atleast_1d(call[name]).tolist()) for name in names}, written={}
    )


@rule
def one_for_each_window(call: Call, x: str, grad: str, indices: str) -> None:
    one_dtype(call, grad)
    for name in (grad, indices):
        require_shape(call, name, pooled(with_listed_windows(call), "kernel_size", len(call.shape(x)) - 2))


@rule
def are_places_in(call: Call, indices: str, x: str) -> None:
    _require_within(call, indices, call[indices], prod(call.shape(x)[2:]) - 1)


@rule
def one_for_each_column(call: Call, bias: str, weight: str) -> None:
    require_shape(call, bias, call.shape(weight)[1:])


@rule
def is_ctc_batch(call: Call, *gradients: str) -> None:
    of_rank(call, 3, "log_probs")
    of_rank(call, 2, "targets")
    one_dtype(call, *gradients)
    time, batch, classes = call.shape("log_probs")
    if not time:
        raise ShapeError(call.name, "log_probs", "must have at least one step of time")
    require_shape(call, "targets", (batch, call.shape("targets")[1]))
    for name in ("input_lengths", "target_lengths", *gradients):
        require_shape(call, name, (batch,))
    if call["blank"] >= classes:
        raise ArgumentError(call.name, "blank", f"must be one of the {classes} classes, but is {call['blank']}")


def _require_within(call: Call, name: str, values: Array, most: int) -> None:
    if (outside := (values < 0) | (values > most)).any():
        raise DataError(call.name, name, f"must be in [0, {most}], but holds {values[outside][0]}")


@rule
def are_ctc_sequences(call: Call) -> None:
    (time, _, classes), targets = call.shape("log_probs"), call["targets"]
    _require_within(call, "input_lengths", call["input_lengths"], time)
    _require_within(call, "target_lengths", call["target_lengths"], targets.shape[1])
    used = np.arange(targets.shape[1]) < call["target_lengths"][:, None]
    _require_within(call, "targets", targets[used], classes - 1)


@mixing.rule
def leading_axes(call: Call, *tensors: str) -> Mixing:
    return Mixing({name: tuple(range(len(call.shape(name)) - 1)) for name in tensors}, separable=False)


@mixing.work
def under_taps(call: Call, cost: int) -> int:
    """`cost` is about how many elements are computed for each tap of a window."""
    taps = prod(call.shape("weight")[1:]) if "weight" in call.args else int(np.prod(call["kernel_size"]))
    return cost * taps * prod(call.shape("output_grad") if "output_grad" in call.args else first_output(call))


@mixing.work
def scores_of(call: Call, query: str, key: str) -> int:
    *queries, width = call.shape(query)
    return prod(queries) * call.shape(key)[-2] * max(width, 16) // 2
