"""Operators that make, move or pick elements."""

from collections.abc import Sequence
from functools import reduce
from math import ceil, prod
from typing import Any

import numpy as np

from opgold.oracle.programs.building import constant
from opgold.oracle.programs.importers.onnx.builder import Ops, Translation, refuse
from opgold.oracle.programs.importers.onnx.files import dtype_of_code
from opgold.oracle.programs.tracing import Symbol
from opgold.spec.call import UNKNOWN
from opgold.spec.dtypes import Array

_SCATTERS = {"add": "sum", "mul": "prod", "max": "amax", "min": "amin", "mean": "mean"}
_PADS = {"edge": "replicate", "wrap": "circular"}
_CONSTANTS = {"value_float": np.float32, "value_floats": np.float32, "value_int": np.int64, "value_ints": np.int64}


def _constant(_: Ops, **attributes: Any) -> Symbol:
    ((key, value),) = attributes.items()
    refuse(key not in ("value", "sparse_value", *_CONSTANTS), key)
    return constant(value, _CONSTANTS.get(key))


def _filled(g: Ops, shape: Symbol, *, value: Array | None = None) -> Symbol:
    value = np.zeros((), np.float32) if value is None else value.reshape(())
    return g.full(g.numbers(shape, "shape"), value.item(), value.dtype)


def _range(g: Ops, start: Symbol, end: Symbol, step: Symbol, *, stash_type: int = 1) -> Symbol:
    refuse(stash_type != 1, "another stash_type")
    first, last, stride = (g.number(each, "range") for each in (start, end, step))
    return g.arange(first, last, stride, start.dtype) if (last - first) * stride > 0 else constant([], start.dtype)


def _eye(_: Ops, x: Symbol, *, dtype: int | None = None, k: int = 0) -> Symbol:
    return constant(np.eye(x.shape[0], x.shape[1], k, bool), x.dtype if dtype is None else dtype_of_code(dtype))


def _shape(g: Ops, x: Symbol, *, start: int = 0, end: int | None = None) -> Symbol:
    lengths = x.shape[start:end]
    return g.shape_range(x, start, end) if UNKNOWN in lengths else constant(lengths, np.int64)


def _reshape(g: Ops, x: Symbol, shape: Any, *, allowzero: int = 0) -> Symbol:
    lengths = g.numbers(shape, "shape")
    return g.reshape(x, [n or (0 if allowzero else x.shape[axis]) for axis, n in enumerate(lengths)])


def _flatten(g: Ops, x: Symbol, *, axis: int = 1) -> Symbol:
    return g.reshape(x, [prod(x.shape[:axis]), prod(x.shape[axis:])])


def _squeeze(g: Ops, x: Symbol, axes: Any = None) -> Symbol:
    axes = g.numbers(axes, "list of axes") or []
    if any(x.shape[axis] not in (1, UNKNOWN) for axis in axes):
        raise ValueError(f"the axes {axes} of {list(x.shape)} are not all of length 1")
    return g.squeeze(x, axes)


def _unsqueeze(g: Ops, x: Symbol, axes: Any) -> Symbol:
    axes = g.numbers(axes, "list of axes")
    y = reduce(g.unsqueeze, sorted(axis + (axis < 0) * (x.ndim + len(axes)) for axis in axes), x)
    return g.reshape(x, y.shape) if len(axes) > 1 and UNKNOWN not in y.shape else y


def _slice(g: Ops, x: Symbol, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Symbol:
    starts, ends = g.numbers(starts, "start"), g.numbers(ends, "end")
    axes, steps = g.numbers(axes, "list of axes") or range(len(starts)), g.numbers(steps, "step") or [1] * len(starts)
    cuts = []
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        length = x.shape[axis]
        if step < 0:
            refuse(length == UNKNOWN, "a negative step along an axis whose length depends on the data")
            start, end, _ = slice(max(start, -length), end, step).indices(length)
            x, start, end, step = g.flip(x, [axis]), length - 1 - start, length - 1 - end, -step
        elif length != UNKNOWN:
            start, end, _ = slice(start, end, step).indices(length)
        cuts.append((axis, start, end, step))
    return g.slice(x, *zip(*cuts, strict=True)) if cuts else x


def _split(g: Ops, x: Symbol, split: Any = None, *, axis: int = 0, num_outputs: int | None = None) -> Any:
    parts, length = num_outputs or len(g.wanted), x.shape[axis]
    size = ceil(length / parts)
    even = [min(size, max(length - part * size, 0)) for part in range(parts)]
    return tuple(g.split_with_sizes(x, g.numbers(split, "list of sizes") or even, axis))


def padded(
    g: Ops, x: Symbol, before: Sequence[int], after: Sequence[int], mode: str = "constant", value: Any = 0
) -> Symbol:
    """Along the last axes."""
    amounts = [int(n) for pair in zip(before[::-1], after[::-1], strict=True) for n in pair]
    while amounts[-2:] == [0, 0]:
        del amounts[-2:]
    return g.pad(x, amounts, mode, value if mode == "constant" else None) if amounts else x


def _pad(g: Ops, x: Symbol, pads: Any, value: Any = None, axes: Any = None, *, mode: str = "constant") -> Symbol:
    amounts = np.zeros((2, x.ndim), int)
    amounts[:, g.numbers(axes, "list of axes") or slice(None)] = np.reshape(g.numbers(pads, "padding"), (2, -1))
    value = g.shaped(value, ()) if isinstance(value, Symbol) else value
    return padded(g, x, amounts[0].tolist(), amounts[1].tolist(), _PADS.get(mode, mode), value)


def _from_front(g: Ops, index: Symbol, length: int) -> Symbol:
    """opgold refuses a negative index here, and ONNX counts it from the end."""
    g.indexes(index, length)
    if (known := g.folded(index)) is not None and (known >= 0).all():
        return index
    return g.where(g.lt(index, 0), g.add(index, length), index)


def _gather(g: Ops, x: Symbol, index: Symbol, *, axis: int = 0) -> Symbol:
    g.indexes(index, x.shape[axis])
    return g.index(x, [slice(None)] * (axis % x.ndim) + [index])


def _coordinates(g: Ops, index: Symbol) -> list[Symbol]:
    return [g.select(index, -1, position) for position in range(index.shape[-1])]


def _gather_nd(g: Ops, x: Symbol, index: Symbol, *, batch_dims: int = 0) -> Symbol:
    batches = np.indices(x.shape[:batch_dims] + (1,) * (index.ndim - 1 - batch_dims), sparse=True)[:batch_dims]
    return g.index(x, [*map(constant, batches), *_coordinates(g, index)])


def _scatter(g: Ops, x: Symbol, index: Symbol, src: Symbol, *, axis: int = 0, reduction: str = "none") -> Symbol:
    arguments = x, axis, _from_front(g, index, x.shape[axis]), src
    return g.scatter(*arguments) if reduction == "none" else g.scatter_reduce(*arguments, _SCATTERS[reduction])


def _scatter_nd(g: Ops, x: Symbol, index: Symbol, src: Symbol, *, reduction: str = "none") -> Symbol:
    if reduction in ("none", "add"):
        return g.index_put(x, _coordinates(g, index), src, reduction == "add")
    refuse(UNKNOWN in x.shape + index.shape, f"{reduction} over a shape that depends on the data")
    places = g.index(constant(np.arange(prod(x.shape)).reshape(x.shape)), _coordinates(g, index))
    return g.reshape(
        g.scatter_reduce(g.flatten(x), 0, g.flatten(places), g.flatten(src), _SCATTERS[reduction]), x.shape
    )


def _one_hot(g: Ops, x: Symbol, depth: Symbol, values: Symbol, *, axis: int = -1) -> Symbol:
    count, index = int(g.number(depth, "depth")), g.unsqueeze(g.as_type(x, np.int64), axis)
    classes = np.arange(count).reshape(-1, *[1] * (x.ndim - axis % index.ndim))
    is_hot = g.logical_or(g.eq(index, constant(classes)), g.eq(index, constant(classes - count)))
    return g.where(is_hot, g.select(values, 0, 1), g.select(values, 0, 0))


def _compress(g: Ops, x: Symbol, condition: Symbol, *, axis: int | None = None) -> Symbol:
    kept = g.select(g.nonzero(condition), 1, 0)
    return g.index_select(g.flatten(x), 0, kept) if axis is None else g.index_select(x, axis, kept)


def _nonzero(g: Ops, x: Symbol) -> Symbol:
    """Exporters use it on constants too, to count."""
    known = g.folded(x)
    return g.transpose(g.nonzero(x), 0, 1) if known is None else constant(np.argwhere(known).T, np.int64)


NODES: dict[str, Translation] = {
    "Constant": _constant,
    "ConstantOfShape": _filled,
    "Range": _range,
    "EyeLike": _eye,
    "Shape": _shape,
    "Size": lambda g, x: g.numel(x) if UNKNOWN in x.shape else constant(prod(x.shape), np.int64),
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Expand": lambda g, x, shape: g.expand(x, g.numbers(shape, "shape"), True),
    "Tile": lambda g, x, repeats: g.tile(x, g.numbers(repeats, "list of repeats")),
    "Transpose": lambda g, x, *, perm=None: g.permute(x, perm or list(reversed(range(x.ndim)))),
    "Concat": lambda g, *tensors, axis=1: g.concat(list(tensors), axis),
    "Split": _split,
    "Slice": _slice,
    "Pad": _pad,
    "Trilu": lambda g, x, k=0, *, upper=1: g.call("triu" if upper else "tril", x, g.number(k, "diagonal")),
    "Gather": _gather,
    "GatherElements": lambda g, x, index, *, axis=0: g.gather(x, axis, _from_front(g, index, x.shape[axis])),
    "GatherND": _gather_nd,
    "Scatter": _scatter,
    "ScatterElements": _scatter,
    "ScatterND": _scatter_nd,
    "OneHot": _one_hot,
    "Compress": _compress,
    "NonZero": _nonzero,
}
ANY_LENGTH = "Shape Size Reshape Squeeze Unsqueeze Transpose Concat Slice Gather GatherND ScatterND NonZero".split()  # noqa: SIM905
