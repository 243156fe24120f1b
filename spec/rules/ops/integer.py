"""Rules of integer inference. The zero point and scale of a tensor NAME are NAME_zero_point and NAME_scale."""

from math import prod
from typing import cast

import numpy as np

from opgold.spec.call import Call, is_tensor
from opgold.spec.dtypes import DTYPES, Shape, dtype_of
from opgold.spec.errors import ArgumentError, DataError, DTypeError, ShapeError
from opgold.spec.regions import Region, broadcast_from
from opgold.spec.rules import constraints, mixing, shapes
from opgold.spec.rules.mixing import Mixing, Part
from opgold.spec.rules.ops.conv import convolved, under_filters
from opgold.spec.rules.ops.product import product_along

MOST_SHIFT = 31
_I32_BOUNDS = DTYPES["i32"].bounds


def _parts_of(call: Call, name: str) -> list[str]:
    return [part for part in (f"{name}_zero_point", f"{name}_scale") if part in call.args]


def row_part_shape(call: Call, part: str) -> Shape:
    """The shape in which a zero point or scale of the left factor broadcasts. ONNX gives the rows' as a vector."""
    shape = call.shape(part)
    return (*shape, 1) if len(shape) == 1 < len(call.shape("x")) else shape


def channel_part_shape(call: Call, part: str, spatial_axes: int) -> Shape:
    """The shape in which a zero point or scale of the filters broadcasts along the axis before so many others."""
    return (prod(call.shape(part)),) + (1,) * spatial_axes


def _require_one_each(call: Call, part: str, own: Shape, full: Shape, what: str) -> None:
    if shapes.joint_shape(own, full) != full:
        found = f"as in {list(full)}, but has shape {list(call.shape(part))}"
        raise ShapeError(call.name, part, f"must have one element, or one for each {what}, {found}")


@constraints.rule
def one_element(call: Call, *names: str) -> None:
    for name in names:
        if call.shape(name) not in ((), (1,)):
            raise ShapeError(call.name, name, f"must have one element, but has shape {list(call.shape(name))}")


@shapes.rule
def integer_product(call: Call, x: str, other: str) -> Shape:
    a, b = shapes.require_rank(call, x, 1), shapes.require_rank(call, other, 1)
    shape = shapes.product_shape(call, x, a, other, b)
    for part in _parts_of(call, x):
        _require_one_each(call, part, row_part_shape(call, part), (*a[:-1], 1), f"row of {x}")
    for part in _parts_of(call, other):
        _require_one_each(call, part, call.shape(part), (*b[:-2], 1, *b[1:][-1:]), f"column of {other}")
    return shape


@shapes.rule
def integer_convolution(call: Call, weight: str) -> Shape:
    shape = convolved(call, weight)
    one_element(call, *_parts_of(call, "x"))
    for part in _parts_of(call, weight):
        _require_one_each(call, part, call.shape(part), call.shape(weight)[:1], "output channel")
    return shape


@shapes.rule
def requantized(call: Call, x: str) -> Shape:
    for name in ("multiplier", "shift", "zero_point"):
        shapes.require_broadcast_to(call, name, call.shape(x))
    return call.shape(x)


def _require_number_within(call: Call, name: str, bounds: tuple[int, int]) -> None:
    value = call[name]
    if is_tensor(value):
        return
    if not isinstance(value, int):
        raise DTypeError(call.name, name, f"must be an integer, but is {value}")
    if not bounds[0] <= value <= bounds[1]:
        raise ArgumentError(call.name, name, f"must be in {list(bounds)}, but is {value}")


def _require_values_within(call: Call, name: str, bounds: tuple[int, int]) -> None:
    values = np.asarray(call[name])
    for extreme in (int(values.min()), int(values.max())) if values.size else ():
        if not bounds[0] <= extreme <= bounds[1]:
            raise DataError(call.name, name, f"must be in {list(bounds)}, but holds {extreme}")


@constraints.rule
def zero_points_fit(call: Call, *names: str) -> None:
    for name in names:
        zero_point, codes = f"{name}_zero_point", dtype_of(call[name].dtype)
        _require_number_within(call, zero_point, codes.bounds)
        if is_tensor(call[zero_point]) and (found := dtype_of(call[zero_point].dtype)) not in (codes, "i32", "i64"):
            raise DTypeError(call.name, zero_point, f"must have the dtype of {name}, {codes}, but is {found}")


@constraints.rule
def zero_points_are_codes(call: Call, *names: str) -> None:
    for name in names:
        _require_values_within(call, f"{name}_zero_point", dtype_of(call[name].dtype).bounds)


@constraints.rule
def scales_are_positive(call: Call, *names: str) -> None:
    for name in names:
        values = np.asarray(call.operands(name), np.float64)
        if len(wrong := values[~(np.isfinite(values) & (values > 0))]):
            raise DataError(call.name, name, f"must be positive and finite, but holds {wrong[0]}")


def _fixed_point_bounds(call: Call) -> dict[str, tuple[int, int]]:
    return {
        "x": _I32_BOUNDS,
        "multiplier": (0, _I32_BOUNDS[1]),
        "shift": (-MOST_SHIFT, MOST_SHIFT),
        "zero_point": call["out_dtype"].bounds,
    }


@constraints.rule
def fixed_point_fits(call: Call) -> None:
    for name, bounds in _fixed_point_bounds(call).items():
        _require_number_within(call, name, bounds)


@constraints.rule
def fixed_point_in_range(call: Call) -> None:
    for name, bounds in _fixed_point_bounds(call).items():
        _require_values_within(call, name, bounds)


def _with_parts(call: Call, plain: Mixing, axes: dict[str, slice]) -> Mixing:
    """Zero points and scales are cut with their tensors. `axes` has those of a tensor that a vector of them follows."""

    def cut(wanted: Region) -> Part:
        assert plain.cut
        part = plain.cut(wanted)
        reads = dict(part.reads)
        for name, of_vector in axes.items():
            region = cast(Region, part.reads[name])
            for own in _parts_of(call, name):
                shape = call.shape(own)
                reads[own] = broadcast_from(shape, region[of_vector] or region if len(shape) == 1 else region)
        return part._replace(reads=reads)

    return plain._replace(cut=cut)


@mixing.rule
def with_row_and_column_parts(call: Call, x: str, other: str) -> Mixing:
    inner = len(call.shape(x)) - 1, max(len(call.shape(other)) - 2, 0)
    return _with_parts(call, product_along(call, x, other, inner), {x: slice(-2, -1), other: slice(-1, None)})


@mixing.rule
def with_channel_parts(call: Call, x: str, weight: str) -> Mixing:
    return _with_parts(call, under_filters(call, x, weight), {weight: slice(1)})
