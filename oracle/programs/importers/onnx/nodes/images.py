"""Resizing, sampling and other operators on images."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from math import ceil, floor
from typing import Any

import numpy as np

from opgold.oracle.programs.building import constant
from opgold.oracle.programs.importers.onnx.builder import Ops, Translation, refuse
from opgold.oracle.programs.tracing import Symbol
from opgold.spec.dtypes import dtype_of

_HALF = Fraction(1, 2)
_ROUNDINGS: dict[str, Callable[[Fraction], int]] = {
    "floor": floor,
    "ceil": ceil,
    "round_prefer_floor": lambda at: ceil(at - _HALF),
    "round_prefer_ceil": lambda at: floor(at + _HALF),
}
_LINEAR = {1: "linear", 2: "bilinear", 3: "trilinear"}
# A scale in f32 stands for the simple fraction that it was rounded from.
_LARGEST_DENOMINATOR = 4096


def _fraction(scale: float) -> Fraction:
    simple = Fraction(scale).limit_denominator(_LARGEST_DENOMINATOR)
    return simple if np.float32(float(simple)) == np.float32(scale) else Fraction(scale)


def _source(rule: str, position: int, length: int, size: int, scale: Fraction) -> Fraction:
    """Where in the input an element of the output lies."""
    if rule == "align_corners":
        return Fraction(position * (length - 1), max(size - 1, 1))
    if rule in ("asymmetric", "tf_half_pixel_for_nn"):
        return (position + _HALF * (rule != "asymmetric")) / scale
    refuse(rule not in ("half_pixel", "pytorch_half_pixel", "half_pixel_symmetric"), f"the coordinate rule {rule}")
    if rule == "pytorch_half_pixel" and size == 1:
        return Fraction(0)
    offset = (length - size / scale) / 2 if rule == "half_pixel_symmetric" else 0
    return offset + (position + _HALF) / scale - _HALF


def _nearest(g: Ops, x: Symbol, sizes: list[int], scales: list[Fraction], rule: str, rounding: str) -> Symbol:
    for axis, (length, size, scale) in enumerate(zip(x.shape, sizes, scales, strict=True)):
        sources = [_ROUNDINGS[rounding](_source(rule, position, length, size, scale)) for position in range(size)]
        if (index := np.clip(sources, 0, length - 1)).tolist() != list(range(length)):
            x = g.index_select(x, axis, constant(index, np.int64))
    return x


def _smooth(g: Ops, x: Symbol, sizes: list[int], scales: list[Fraction], rule: str, mode: str) -> Symbol:
    refuse(rule not in ("half_pixel", "pytorch_half_pixel", "align_corners"), f"{mode} with the coordinate rule {rule}")
    refuse(tuple(sizes[:2]) != x.shape[:2] or not 3 <= x.ndim <= 5, f"{mode} along the batch or the channels")
    for axis in range(2, x.ndim):
        refuse(sizes[axis] == x.shape[axis] and scales[axis] != 1, "a scale that leaves a length as it is")
        if rule == "pytorch_half_pixel" and sizes[axis] == 1:
            x, scales[axis] = g.narrow(x, axis, 0, 1), Fraction(1)
    is_whole = all(length * scale == size for length, scale, size in zip(x.shape, scales, sizes, strict=True))
    target = {"sizes": sizes[2:]} if is_whole else {"scale_factors": list(map(float, scales[2:]))}
    mode = "bicubic" if mode == "cubic" else _LINEAR[x.ndim - 2]
    return g.interpolate(x, mode=mode, align_corners=rule == "align_corners", **target)


def _sizes(
    g: Ops, x: Symbol, scales: Any, sizes: Any, axes: Sequence[int], policy: str
) -> tuple[list[int], list[Fraction]]:
    factors, axes = [Fraction(1)] * x.ndim, axes or range(x.ndim)
    if wanted := g.numbers(sizes, "list of sizes"):
        ratios = [Fraction(size, x.shape[axis]) for axis, size in zip(axes, wanted, strict=True)]
        if policy != "stretch":
            ratios = [{"not_larger": min, "not_smaller": max}[policy](ratios)] * len(ratios)
    else:
        ratios = list(map(_fraction, g.numbers(scales, "list of scales")))
    for axis, ratio in zip(axes, ratios, strict=True):
        factors[axis] = ratio
    return [floor(length * each + _HALF * bool(wanted)) for length, each in zip(x.shape, factors, strict=True)], factors


def _resize(
    g: Ops, x: Symbol, roi: Any = None, scales: Any = None, sizes: Any = None, *, mode: str = "nearest",
    coordinate_transformation_mode: str = "half_pixel", nearest_mode: str = "round_prefer_floor",
    cubic_coeff_a: float = -0.75, exclude_outside: int = 0, extrapolation_value: float = 0.0, antialias: int = 0,  # noqa: ARG001
    axes: Sequence[int] = (), keep_aspect_ratio_policy: str = "stretch",
) -> Symbol:  # fmt: skip
    """Only the rule that crops, which is refused, reads a region or extrapolates."""
    if g.opset < 11:
        return _upsample(g, x, roi, mode=mode)
    lengths, factors = _sizes(g, x, scales, sizes, axes, keep_aspect_ratio_policy)
    if mode == "nearest":
        return _nearest(g, x, lengths, factors, coordinate_transformation_mode, nearest_mode)
    refuse(not dtype_of(x.dtype).inexact, f"{mode} on integers, whose rounding differs between runtimes,")
    refuse(antialias and min(factors) < 1, "antialiasing")
    refuse(mode == "cubic" and (cubic_coeff_a != -0.75 or exclude_outside), "another cubic filter than PyTorch's")
    return _smooth(g, x, lengths, factors, coordinate_transformation_mode, mode)


def _upsample(g: Ops, x: Symbol, scales: Any, *, mode: str = "nearest") -> Symbol:
    lengths, factors = _sizes(g, x, scales, None, (), "stretch")
    refuse(mode != "nearest" or min(factors) < 1, "before opset 11, anything but enlarging by the nearest element")
    return _nearest(g, x, lengths, factors, "asymmetric", "floor")


def _grid_sample(
    g: Ops, x: Symbol, grid: Symbol, *, mode: str = "linear", padding_mode: str = "zeros", align_corners: int = 0
) -> Symbol:
    return g.grid_sample(
        x, grid, f"bi{mode}" if mode in ("linear", "cubic") else mode, padding_mode, bool(align_corners)
    )


def _nms(g: Ops, x: Symbol, scores: Symbol, *limits: Symbol | None, center_point_box: int = 0) -> Symbol:
    return g.nms(x, scores, *(g.number(each, "limit") for each in limits), center_point_box=bool(center_point_box))


NODES: dict[str, Translation] = {
    "Resize": _resize,
    "Upsample": _upsample,
    "GridSample": _grid_sample,
    "DepthToSpace": lambda g, x, *, blocksize, mode="DCR": g.pixel_shuffle(x, blocksize, mode),
    "SpaceToDepth": lambda g, x, *, blocksize, mode="DCR": g.pixel_unshuffle(x, blocksize, mode),
    "NonMaxSuppression": _nms,
}
