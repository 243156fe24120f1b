"""What the fields of an ExecOp must satisfy."""

from collections.abc import Collection, Sequence
from math import prod

import numpy as np

from opgold.spec.call import Call
from opgold.spec.dimexpr import extent
from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import ArgumentError, DataError, ShapeError
from opgold.spec.rules import mixing
from opgold.spec.rules.constraints import rule
from opgold.spec.rules.ops.burn import equal_off_axis, one_dtype
from opgold.spec.rules.shapes import require_rank


def _require(call: Call, holds: object, name: str, wanted: str) -> None:
    if not holds:
        found = call.shape(name) if call.op.params[name].takes_tensors else call[name]
        raise ShapeError(call.name, name, f"must {wanted}, but is {list(found) if isinstance(found, tuple) else found}")


def _require_axes(call: Call, name: str, rank: int, taken: Collection[int] = (), *, ascending: bool = False) -> None:
    axes = call[name]
    distinct = len({*axes, *taken}) == len(axes) + len(taken)
    _require(call, distinct and max(axes, default=-1) < rank, name, f"name distinct axes below {rank}")
    _require(call, not ascending or list(axes) == sorted(axes), name, "ascend")


def _extents(shape: Sequence[int], axes: Sequence[int]) -> list[int]:
    return [shape[axis] for axis in axes]


@rule
def one_shape(call: Call, x: str, *others: str) -> None:
    one_dtype(call, *others)
    for name in others:
        equal_off_axis(call, name, x)


@rule
def one_shape_or_scalar(call: Call, x: str, other: str) -> None:
    if call.shape(x) and call.shape(other):
        equal_off_axis(call, other, x)
    one_dtype(call, other)


@rule
def one_shape_or_factor(call: Call, x: str, other: str) -> None:
    pairs = (call[x], call[other]), (call[other], call[x])
    if not any(not a.shape and dtype_of(a.dtype) is dtype_of(b.dtype).real for a, b in pairs):
        one_shape_or_scalar(call, x, other)


@rule
def is_mask_for(call: Call, mask: str, x: str) -> None:
    equal_off_axis(call, x, mask)
    if call[mask].dtype != bool:
        one_dtype(call, mask)


@rule
def one_batch(call: Call, a: str, b: str) -> None:
    first, second = require_rank(call, a, 2), require_rank(call, b, 2)
    _require(call, first[0] == first[1], a, "hold square matrices")
    _require(call, second[not call["left_side"]] == first[0], b, f"have {first[0]} entries on the side that meets {a}")
    _require(call, first[2:] == second[2:], b, f"have the batch axes of {a}, {list(first[2:])}")


@rule
def are_bytes_of(call: Call, name: str, dtype: str) -> None:
    given, size = call[name], call[dtype].dtype.itemsize
    listed = isinstance(given, bytes | bytearray | list | tuple)
    if not listed or len(given) != size or not all(type(byte) is int and 0 <= byte < 256 for byte in given):
        raise ArgumentError(
            call.name, name, f"must be {size} numbers from 0 to 255 for {call[dtype]}, but is {given!r:.60}"
        )
    call.resolve(name, list(given))


@rule
def are_dim_expressions(call: Call, name: str) -> None:
    """Backends get the extents as numbers."""
    if not isinstance(call[name], list | tuple):
        raise ArgumentError(call.name, name, f"must be a list of extents, but is {call[name]!r:.60}")
    try:
        call.resolve(name, [extent(each, [x.shape for _, x in call.tensors()]) for each in call[name]])
    except ValueError as error:
        raise ArgumentError(call.name, name, f"has {error}") from None


@rule
def lands_on(call: Call, dims: str, x: str, shape: str) -> None:
    _require_axes(call, dims, len(call[shape]))
    own, targets = call.shape(x), _extents(call[shape], call[dims])
    fits = len(own) == len(targets) and all(n in (1, target) for n, target in zip(own, targets, strict=True))
    _require(call, fits, dims, f"give each axis of {x}, {list(own)}, one of {call[shape]} that it broadcasts to")


@rule
def one_for_each_axis(call: Call, x: str, *names: str) -> None:
    for name in names:
        _require(
            call, len(call[name]) == len(call.shape(x)), name, f"have {len(call.shape(x))} entries, one for each axis"
        )


@rule
def fit_in(call: Call, sizes: str, x: str) -> None:
    _require(call, np.less_equal(call[sizes], call.shape(x)).all(), sizes, f"be at most {list(call.shape(x))}")


@rule
def is_block(call: Call, x: str, starts: str, limits: str) -> None:
    fit_in(call, limits, x)
    _require(call, np.less_equal(call[starts], call[limits]).all(), starts, f"be at most {list(call[limits])}")


@rule
def is_corner_of(call: Call, starts: str, x: str) -> None:
    _require(call, call.shape(starts) == (len(call.shape(x)),), starts, f"have shape [{len(call.shape(x))}]")


@rule
def is_one_number(call: Call, name: str) -> None:
    _require(call, prod(call.shape(name)) == 1, name, "have one element")


@rule
def has_axis(call: Call, x: str, axis: str) -> None:
    require_rank(call, x, call[axis] + 1)


@rule
def is_dot_general(call: Call) -> None:
    for side in ("lhs", "rhs"):
        _require_axes(call, f"{side}_contracting_dims", len(call.shape(side)))
        _require_axes(call, f"{side}_batch_dims", len(call.shape(side)), call[f"{side}_contracting_dims"])
    for kind in ("contracting", "batch"):
        left, right = (_extents(call.shape(side), call[f"{side}_{kind}_dims"]) for side in ("lhs", "rhs"))
        _require(call, left == right, f"rhs_{kind}_dims", f"name axes of extents {left}, as on the left")


def _batch_of(call: Call, corner_axes: str) -> list[int]:
    """The extents of `indices` apart from the axis along which a corner lies."""
    shape, along = call.shape("indices"), call["index_vector_dim"]
    _require(call, along <= len(shape), "index_vector_dim", f"be at most the rank of indices, {len(shape)}")
    _require_axes(call, corner_axes, len(call.shape("operand")))
    width = (*shape, 1)[along]
    _require(call, len(call[corner_axes]) == width, corner_axes, f"name {width} axes, one for each number in a corner")
    return [n for axis, n in enumerate(shape) if axis != along]


def _require_window(call: Call, window_axes: str, dropped_axes: str, batch_rank: int) -> None:
    rank = len(call.shape("operand"))
    _require_axes(call, dropped_axes, rank)
    kept = rank - len(call[dropped_axes])
    _require(call, len(call[window_axes]) == kept, window_axes, f"name {kept} axes")
    _require_axes(call, window_axes, batch_rank + kept, ascending=True)


@rule
def is_gather(call: Call) -> None:
    _require_window(call, "offset_dims", "collapsed_slice_dims", len(_batch_of(call, "start_index_map")))
    collapsed = _extents(call["slice_sizes"], call["collapsed_slice_dims"])
    _require(call, set(collapsed) <= {1}, "slice_sizes", "be 1 on each collapsed axis")


@rule
def is_scatter(call: Call) -> None:
    batch, updates = _batch_of(call, "scatter_dims_to_operand_dims"), call.shape("updates")
    _require_window(call, "update_window_dims", "inserted_window_dims", len(batch))
    window, inserted = call["update_window_dims"], call["inserted_window_dims"]
    others = [n for axis, n in enumerate(updates) if axis not in window]
    fits = others == batch and len(updates) == len(batch) + len(window)
    _require(call, fits, "updates", f"have the extents {batch} apart from its {len(window)} window axes")
    room = [n for axis, n in enumerate(call.shape("operand")) if axis not in inserted]
    _require(call, np.less_equal(_extents(updates, window), room).all(), "updates", f"have a window within {room}")


@rule
def has_sound_diagonal(call: Call, x: str) -> None:
    diagonal = np.diagonal(call[x], 0, 0, 1)
    if (unsound := ~np.isfinite(diagonal) | (diagonal == 0)).any():
        raise DataError(call.name, x, f"is singular: its diagonal holds {diagonal[unsound][0]}")


@mixing.work
def all_products(call: Call, tensors: str) -> int:
    """A generous bound for a contraction of these."""
    sizes = sorted(prod(x.shape) for x in call[tensors])
    return sizes[-1] * max(prod(sizes[:-1]) // max(*call.shape(tensors), 1), 1)
