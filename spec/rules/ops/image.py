"""Shapes of resizing, sampling and box selection."""

from math import floor, prod

from opgold.spec.call import UNKNOWN, Call, first_output, is_tensor
from opgold.spec.dtypes import Shape
from opgold.spec.errors import ArgumentError, DataError, DTypeError, ShapeError
from opgold.spec.rules import constraints, mixing, shapes
from opgold.spec.rules.mixing import Mixing
from opgold.spec.windows import MOST_AXES, Slide, per_axis, require_manageable, spatial_shape

# The modes that weigh their neighbours, each with its number of spatial axes.
FILTERING_MODES = {"linear": 1, "bilinear": 2, "trilinear": 3, "bicubic": 2, "lanczos": 2}


def _image_lengths(call: Call, x: str, rank: int | None = None) -> Shape:
    shape = call.shape(x)
    if len(shape) - 2 not in ([rank] if rank else range(1, MOST_AXES + 1)):
        wanted = rank + 2 if rank else "3, 4 or 5"
        raise ShapeError(call.name, x, f"must have rank {wanted}, but has shape {list(shape)}")
    return spatial_shape(call, x, len(shape) - 2)


@shapes.rule
def resized(call: Call, sizes: str, factors: str, rank: int | None = None) -> Shape:
    lengths = _image_lengths(call, "x", rank or FILTERING_MODES.get(call["mode"]))
    if bool(call[sizes]) == bool(call[factors]):
        raise ArgumentError(call.name, sizes, f"or {factors} must be given, and not both")
    call.resolve(factors if call[sizes] else sizes, None)
    if call[sizes]:
        counts = per_axis(call, sizes, len(lengths))
    else:
        pairs = zip(lengths, per_axis(call, factors, len(lengths)), strict=True)
        counts = tuple(floor(min(length * factor, 2**62)) for length, factor in pairs)
        if not all(counts):
            raise ShapeError(call.name, factors, f"must leave every axis an element, but gives {list(counts)}")
    require_manageable(call, [Slide(*axis, 1) for axis in zip(lengths, counts, strict=True)])
    return (*call.shape("x")[:2], *counts)


@constraints.rule
def suits_interpolation(call: Call, mode: str, corners: str, recompute: str, antialias: str) -> None:
    if not call[mode].startswith("nearest") and not call.dtype.inexact:
        raise DTypeError(call.name, "x", f"must be a float tensor in {call[mode]} mode, but is {call.dtype}")
    for name in (corners, antialias):
        if call[name] and call[mode] not in FILTERING_MODES:
            raise ArgumentError(call.name, name, f"has no meaning in {call[mode]} mode")
    if call[mode] == "lanczos" and (call[corners] or not call[antialias]):
        raise ArgumentError(call.name, mode, f"lanczos needs {antialias}, and does not take {corners}")
    if call[recompute] and not call["scale_factors"]:
        raise ArgumentError(call.name, recompute, "has no meaning without scale_factors")


@shapes.rule
def sampled_on_grid(call: Call, x: str, grid: str) -> Shape:
    rank, (batch, channels), points = len(_image_lengths(call, x)), call.shape(x)[:2], call.shape(grid)
    if len(points) != rank + 2 or (points[0], points[-1]) != (batch, rank):
        wanted = f"rank {rank + 2} and shape [{batch}, ..., {rank}]"
        raise ShapeError(call.name, grid, f"must have {wanted}, but has {list(points)}")
    return (batch, channels, *points[1:-1])


@shapes.rule
def depth_in_space(call: Call, x: str, factor: str) -> Shape:
    (*batch, channels, height, width), r = shapes.require_rank(call, x, 3), call[factor]
    if channels % r**2:
        raise ShapeError(call.name, x, f"must have a multiple of {r**2} channels, but has {channels}")
    return (*batch, channels // r**2, height * r, width * r)


@shapes.rule
def space_in_depth(call: Call, x: str, factor: str) -> Shape:
    (*batch, channels, height, width), r = shapes.require_rank(call, x, 3), call[factor]
    if height % r or width % r:
        raise ShapeError(call.name, x, f"must have a height and width that {r} divides, but has {[height, width]}")
    return (*batch, channels * r**2, height // r, width // r)


@shapes.rule
def selected_boxes(call: Call, boxes: str, scores: str, *thresholds: str) -> Shape:
    own, rated = call.shape(boxes), call.shape(scores)
    if len(own) != 3 or own[2] != 4:
        raise ShapeError(call.name, boxes, f"must have shape [batch, boxes, 4], but has {list(own)}")
    if len(rated) != 3 or rated[::2] != own[:2]:
        raise ShapeError(call.name, scores, f"must have shape [{own[0]}, classes, {own[1]}], but has {list(rated)}")
    for name in thresholds:
        if prod(call.shape(name)) != 1:
            raise ShapeError(call.name, name, f"must be one number, but has shape {list(call.shape(name))}")
    return (UNKNOWN, 3)


@constraints.rule
def scalar_is_a_share(call: Call, name: str) -> None:
    """A number needs no data to be checked."""
    if not is_tensor(call[name]):
        is_a_share(call, name)


@constraints.rule
def is_a_share(call: Call, name: str) -> None:
    share = call[name].item() if is_tensor(call[name]) else call[name]
    if not 0 <= share <= 1:
        raise DataError(call.name, name, f"must be in [0, 1], but is {share}")


@mixing.rule
def over_the_image(call: Call, x: str) -> Mixing:
    return Mixing({x: tuple(range(2, len(call.shape(x))))}, separable=False)


@mixing.work
def weighing(call: Call, cost: int) -> int:
    """`cost` is about how many elements are computed for each one that goes in or comes out."""
    return cost * max(prod(call.shape(call.receiver)), prod(first_output(call)))


@mixing.work
def comparing_boxes(call: Call, scores: str) -> int:
    batch, classes, boxes = call.shape(scores)
    return batch * boxes * (24 * boxes + 256 * classes)
