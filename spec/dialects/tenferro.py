"""The methods of tenferro's Tensor that are more than one core op."""

from itertools import groupby
from math import prod

from opgold.spec.composite import Core, Value
from opgold.spec.dtypes import Shape
from opgold.spec.errors import ShapeError


def is_complex(x: Value) -> bool:
    return x.dtype.kind == "c"


def div(core: Core, x: Value, rhs: Value) -> Value:
    return core.div(x, rhs, "trunc" if x.dtype.kind == "i" else None)


def compare(core: Core, x: Value, rhs: Value, dir: str) -> Value:
    return getattr(core, dir)(x, rhs)


def clamp(core: Core, x: Value, lower: Value, upper: Value) -> Value:
    return core.minimum(core.maximum(x, lower), upper)


def sign(core: Core, x: Value) -> Value:
    if x.dtype.kind != "f":
        return core.sgn(x)
    return core.where(core.isnan(x), x, core.add(core.sign(x), 0.0))


def expm1(core: Core, x: Value) -> Value:
    return core.sub(core.exp(x), 1) if is_complex(x) else core.expm1(x)


def log1p(core: Core, x: Value) -> Value:
    return core.log(core.add(x, 1)) if is_complex(x) else core.log1p(x)


def reduce_sum(core: Core, x: Value, axes: Shape) -> Value:
    return core.sum(x, axes, dtype=x.dtype) if axes else core.clone(x)


def reshape(core: Core, x: Value, shape: Shape) -> Value:
    def reversed_axes(tensor: Value) -> Value:
        return core.permute(tensor, range(tensor.ndim)[::-1])

    if prod(shape) != prod(x.shape):
        raise ShapeError(core.call.name, "shape", f"must hold {prod(x.shape)} elements, but is {list(shape)}")
    return reversed_axes(core.reshape(reversed_axes(x), shape[::-1]))


def index_select(core: Core, x: Value, axis: int, positions: Shape) -> Value:
    # Consecutive positions are one slice.
    runs = [list(run) for _, run in groupby(enumerate(positions), lambda pair: pair[1] - pair[0])]
    slices = [core.narrow(x, axis, run[0][1], len(run)) for run in runs]
    return core.concat(slices or [core.narrow(x, axis, 0, 0)], axis)
