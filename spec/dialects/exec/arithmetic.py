"""Elementwise ops, reductions and contractions."""

from math import prod

import numpy as np

from opgold.spec.composite import Core, Value
from opgold.spec.dialects.exec.structure import EmbedDiag
from opgold.spec.dialects.tenferro import div, is_complex
from opgold.spec.dtypes import DType, Shape
from opgold.spec.errors import ArgumentError


def _holds(core: Core, x: Value, direction: str, other: Value) -> Value:
    if is_complex(x) and direction != "eq":
        x, other = core.abs(x), core.abs(other)
    return getattr(core, direction)(x, other)


def Divide(core: Core, x: Value, other: Value) -> Value:
    return div(core, x, other)


def _chosen(core: Core, x: Value, direction: str, other: Value) -> Value:
    """Of two complex numbers. A NaN in either fails the comparison."""
    return core.where(_holds(core, x, direction, other), x, core.where(core.isnan(x), x, other))


def Maximum(core: Core, x: Value, other: Value) -> Value:
    return _chosen(core, x, "ge", other) if is_complex(x) else core.maximum(x, other)


def Minimum(core: Core, x: Value, other: Value) -> Value:
    return _chosen(core, x, "le", other) if is_complex(x) else core.minimum(x, other)


def Compare(core: Core, x: Value, other: Value, dir: str) -> Value:
    return core.where(_holds(core, x, dir, other), core.ones_like(x), core.zeros_like(x))


def Select(core: Core, pred: Value, on_true: Value, on_false: Value) -> Value:
    return core.where(core.ne(pred, 0), on_true, on_false)


def Clamp(core: Core, x: Value, lower: Value, upper: Value) -> Value:
    return Maximum(core, lower, Minimum(core, upper, x))


def Abs(core: Core, x: Value) -> Value:
    return core.cast(core.abs(x), x.dtype) if is_complex(x) else core.abs(x)


def Constant(core: Core, dtype: DType, bytes: list[int]) -> Value:
    return core.full([], np.array(bytes, np.uint8).view(dtype.dtype.newbyteorder("<")).item(), dtype)


def ReduceProd(core: Core, x: Value, axes: Shape) -> Value:
    return core.prod(x, axes, dtype=x.dtype) if axes else core.clone(x)


def ReduceMax(core: Core, x: Value, axes: Shape) -> Value:
    return core.amax(x, axes) if axes else core.clone(x)


def ReduceMin(core: Core, x: Value, axes: Shape) -> Value:
    return core.amin(x, axes) if axes else core.clone(x)


def DotGeneral(
    core: Core, lhs: Value, rhs: Value,
    lhs_contracting_dims: Shape, rhs_contracting_dims: Shape, lhs_batch_dims: Shape, rhs_batch_dims: Shape,
) -> Value:  # fmt: skip
    def matrices(x: Value, batch: Shape, contracting: Shape) -> tuple[Value, list[int]]:
        """As [batch, free, contracted], with the free extents."""
        groups = batch, [axis for axis in range(x.ndim) if axis not in batch + contracting], contracting
        extents = [[x.shape[axis] for axis in group] for group in groups]
        ordered = core.permute(x, [axis for group in groups for axis in group])
        return core.reshape(ordered, list(map(prod, extents))), extents[1]

    left, rows = matrices(lhs, lhs_batch_dims, lhs_contracting_dims)
    right, columns = matrices(rhs, rhs_batch_dims, rhs_contracting_dims)
    product = core.permute(core.matmul(left, right, transpose_b=True), [1, 2, 0])
    return core.reshape(product, [*rows, *columns, *(lhs.shape[axis] for axis in lhs_batch_dims)])


def NaryEinsum(core: Core, inputs: list[Value], subscripts: str) -> Value:
    operands, _, output = subscripts.replace(" ", "").partition("->")
    if subscripts.count("->") != 1:
        raise ArgumentError(core.call.name, "subscripts", f"must have one arrow, but is {subscripts!r:.60}")
    labels = list(output.replace("...", "."))
    distinct = "".join(dict.fromkeys(labels)).replace(".", "...") if labels.count(".") < 2 else output
    y = core.einsum(equation=f"{operands}->{distinct}" if distinct != output else subscripts, tensors=inputs)
    if "." in labels:
        at = labels.index(".")
        labels[at : at + 1] = map(str, range(y.ndim - len(set(labels)) + 1))
    for position, label in enumerate(labels):
        if (first := labels.index(label)) < position:
            y = EmbedDiag(core, y, first, position)
    return y
