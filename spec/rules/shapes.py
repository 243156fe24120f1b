"""Rules that give an output's shape, and refuse shapes that do not fit together.

A rule returns None for an output that this call lacks, and a list of shapes for one that is several tensors. An extent
that depends on the data is `UNKNOWN`.
"""

from itertools import zip_longest

from opgold.spec.call import Call
from opgold.spec.dtypes import Shape
from opgold.spec.errors import ShapeError
from opgold.spec.rules.table import Rules

rule = Rules()


def joint_shape(a: Shape, b: Shape) -> Shape | None:
    """What two shapes broadcast to, if anything."""
    if not a or not b or a == b:
        return tuple(a or b)
    joint = []
    for m, n in zip_longest(reversed(a), reversed(b), fillvalue=1):
        if m != n and m != 1 and n != 1:
            return None
        joint.append(n if m == 1 else m)
    return tuple(joint[::-1])


def broadcast_with(call: Call, name: str, own: Shape, other: Shape) -> Shape:
    shape = joint_shape(own, other)
    if shape is None:
        raise ShapeError(call.name, name, f"must broadcast with {list(other)}, but has {list(own)} there")
    return shape


def require_broadcast_to(call: Call, name: str, shape: Shape) -> None:
    if joint_shape(call.shape(name), shape) != shape:
        raise ShapeError(call.name, name, f"must broadcast to {list(shape)}, but has shape {list(call.shape(name))}")


def require_rank(call: Call, name: str, least: int) -> Shape:
    shape = call.shape(name)
    if len(shape) < least:
        raise ShapeError(call.name, name, f"must have rank {least} or more, but has shape {list(shape)}")
    return shape


def with_extent(shape: Shape, axis: int, extent: int) -> Shape:
    return (*shape[:axis], extent, *shape[axis + 1 :]) if 0 <= axis < len(shape) else tuple(shape)


@rule
def same_as(call: Call, x: str) -> Shape:
    return call.shape(x)


@rule
def broadcast(call: Call, *names: str) -> Shape:
    shape: Shape = ()
    for name in names:
        shape = broadcast_with(call, name, call.shape(name), shape)
    return shape


@rule
def reduced(call: Call, x: str, dims: str, keepdim: str) -> Shape:
    """`x` without the axes in `dims`, which may be one axis, several, or left out for all."""
    chosen = tuple(range(len(call.shape(x)))) if call[dims] is None else call[dims]
    axes = chosen if isinstance(chosen, tuple) else (chosen,)
    return tuple(1 if i in axes else n for i, n in enumerate(call.shape(x)) if call[keepdim] or i not in axes)


@rule
def swapped(call: Call, x: str, dim0: str, dim1: str) -> Shape:
    shape, swap = call.shape(x), {call[dim0]: call[dim1], call[dim1]: call[dim0]}
    return tuple(shape[swap.get(i, i)] for i in range(len(shape)))


@rule
def shortened(call: Call, x: str, dim: str, count: str) -> Shape:
    extent = (call.shape(x) or (1,))[call[dim]]
    if call[count] > extent:
        raise ShapeError(call.name, count, f"must be at most the axis's length {extent}, but is {call[count]}")
    return with_extent(call.shape(x), call[dim], call[count])


@rule
def joined(call: Call, tensors: str, dim: str) -> Shape:
    first, axis = require_rank(call, tensors, 1), call[dim]
    for tensor in call[tensors]:
        if len(tensor.shape) != len(first) or with_extent(tensor.shape, axis, 0) != with_extent(first, axis, 0):
            found = f"{list(first)} and {list(tensor.shape)}"
            raise ShapeError(call.name, tensors, f"must agree in shape off axis {axis}, but have {found}")
    return with_extent(first, axis, sum(tensor.shape[axis] for tensor in call[tensors]))


def _as_multiplied(call: Call, name: str, transposed: str) -> Shape:
    if not call[transposed]:
        return require_rank(call, name, 1)
    *batch, rows, columns = require_rank(call, name, 2)
    return (*batch, columns, rows)


def product_shape(call: Call, x: str, a: Shape, other: str, b: Shape) -> Shape:
    """Of two factors that are multiplied in these shapes."""
    rows = b[-2:][0]
    if rows != a[-1]:
        raise ShapeError(call.name, other, f"must have {a[-1]} rows to match the columns of {x}, but has {rows}")
    return (*broadcast_with(call, other, b[:-2], a[:-2]), *a[-2:-1], *b[1:][-1:])


@rule
def matrix_product(call: Call, x: str, other: str, x_flag: str, other_flag: str, bias: str, activation: str) -> Shape:
    shape = product_shape(call, x, _as_multiplied(call, x, x_flag), other, _as_multiplied(call, other, other_flag))
    require_broadcast_to(call, bias, shape)
    if call[activation] != "situ":
        return shape
    if not shape or shape[-1] % 2:
        raise ShapeError(call.name, activation, f"situ needs an even last axis, but the product is {list(shape)}")
    return (*shape[:-1], shape[-1] // 2)


@rule
def attended(call: Call, query: str, key: str, value: str, mask: str) -> Shape:
    """Tensors are [..., heads, length, width], and the heads axis is optional."""
    q, k, v = (require_rank(call, name, 2) for name in (query, key, value))
    for name, shape in ((key, k), (value, v)):
        if len(shape) != len(q):
            raise ShapeError(call.name, name, f"must have the rank of {query}, {len(q)}, but has rank {len(shape)}")
    if k[-1] != q[-1]:
        raise ShapeError(call.name, key, f"must have the width of {query}, {q[-1]}, but has width {k[-1]}")
    if v[-3:-1] != k[-3:-1]:
        raise ShapeError(call.name, value, f"must have the heads and length of {key}, {list(k)}, but has {list(v)}")
    if len(q) > 2 and q[-3] != k[-3] and (k[-3] == 0 or q[-3] % k[-3]):
        raise ShapeError(call.name, key, f"must have a number of heads that divides {q[-3]}, but has {k[-3]}")
    batch = broadcast_with(call, value, v[:-3], broadcast_with(call, key, k[:-3], q[:-3]))
    require_broadcast_to(call, mask, (*batch, *q[-3:-1], k[-2]))
    return (*batch, *q[-3:-1], v[-1])
