"""Rules for norms over channels, heads and slices."""

from math import prod

from opgold.spec.call import Call
from opgold.spec.dtypes import Shape
from opgold.spec.errors import ArgumentError, ShapeError
from opgold.spec.rules import constraints, defaults, mixing, shapes
from opgold.spec.rules.mixing import Mixing
from opgold.spec.rules.shapes import require_broadcast_to, require_rank


def in_groups(shape: Shape, groups: int) -> Shape:
    """As [batch, groups, channels in a group, positions]."""
    return shape[0], groups, shape[1] // max(groups, 1), prod(shape[2:])


def in_heads(shape: Shape, head_dim: int) -> Shape:
    return *shape[:-1], shape[-1] // head_dim, head_dim


def other_axes(rank: int, dim: int) -> Shape:
    return tuple(axis for axis in range(rank) if axis != dim)


def _require_vectors(call: Call, length: int, *names: str) -> None:
    for name in names:
        if call[name] is not None and call.shape(name) != (length,):
            raise ShapeError(call.name, name, f"must have shape [{length}], but has {list(call.shape(name))}")


@shapes.rule
def shape_if_given(call: Call, name: str) -> Shape | None:
    return None if call[name] is None else call.shape(name)


@defaults.rule
def head_width(call: Call, x: str, *weights: str) -> int:
    return max(prod(defaults.weight_or_last_axis(call, x, *weights)), 1)


@mixing.rule
def off_axis(call: Call, x: str, dim: str) -> Mixing:
    return Mixing({x: other_axes(len(call.shape(x)), call[dim])}, separable=True)


@mixing.rule
def off_axes(call: Call, x: str, *kept: int) -> Mixing:
    """For weights that do not broadcast from the end, so that the op is not cut into slabs."""
    return Mixing({x: tuple(axis for axis in range(len(call.shape(x))) if axis not in kept)}, separable=False)


@constraints.rule
def least_rank(call: Call, x: str, rank: int) -> None:
    require_rank(call, x, rank)


@constraints.rule
def added_to(call: Call, x: str, *names: str) -> None:
    for name in names:
        require_broadcast_to(call, name, call.shape(x))


@constraints.rule
def channel_statistics(call: Call, rank: int) -> None:
    """Weights are for each channel, and statistics for each group. Without num_groups, a channel is a group."""
    channels = require_rank(call, "x", rank)[1]
    groups = call.args.get("num_groups", channels)
    if groups and channels % groups:
        raise ShapeError(call.name, "num_groups", f"must divide the {channels} channels, but is {groups}")
    _require_vectors(call, channels, "weight", "bias")
    _require_vectors(call, groups, "running_mean", "running_var")
    if (call["running_mean"] is None) != (call["running_var"] is None):
        raise ArgumentError(call.name, "running_mean", "and running_var must be given together")


@constraints.rule
def packed_heads(call: Call, name: str, *weights: str) -> None:
    head_dim = call["head_dim"]
    _require_vectors(call, head_dim, *(weight for weight in weights if call.op.params[weight].takes_tensors))
    if call[name] is None:
        if given := [weight for weight in weights if weight in call.chosen]:
            raise ArgumentError(call.name, given[0], f"has no meaning without {name}")
    elif (width := require_rank(call, name, 1)[-1]) % head_dim:
        raise ShapeError(call.name, "head_dim", f"must divide the last axis of {name}, {width}, but is {head_dim}")
