"""Rules of the ops that rearrange a tensor."""

from math import prod
from typing import Any

import numpy as np

from opgold.spec.call import UNKNOWN, Call, is_tensor
from opgold.spec.dtypes import Shape
from opgold.spec.errors import ArgumentError, DataError, ShapeError
from opgold.spec.memory import require_memory_for
from opgold.spec.rules import constraints, shapes
from opgold.spec.rules.shapes import joint_shape, require_rank, with_extent

MOST_PARTS = 1 << 20


def _extents(call: Call, name: str) -> Shape:
    """Given outright, or by a tensor."""
    return call.shape(name) if is_tensor(call[name]) else call[name]


def _holding(call: Call, name: str, count: int) -> Shape:
    wanted = _extents(call, name)
    if min(wanted, default=0) < -1 or wanted.count(-1) > 1:
        raise ShapeError(call.name, name, f"may have one -1 and no other negative extent, but is {list(wanted)}")
    known = abs(prod(wanted))
    if -1 in wanted and not known:
        raise ShapeError(call.name, name, f"cannot have -1 beside an extent of 0, but is {list(wanted)}")
    shape = tuple(count // known if n == -1 else n for n in wanted)
    if prod(shape) != count:
        raise ShapeError(call.name, name, f"must hold {count} elements, but is {list(wanted)}")
    return shape


@shapes.rule
def reshaped_to(call: Call, x: str, shape: str) -> Shape:
    return _holding(call, shape, prod(call.shape(x)))


@shapes.rule
def axes_merged(call: Call, x: str, first: str, last: str) -> Shape:
    shape, start, stop = call.shape(x), call[first], call[last] + 1
    if start >= stop:
        raise ShapeError(call.name, first, f"must not come after {last}, axis {stop - 1}, but is axis {start}")
    return (*shape[:start], prod(shape[start:stop]), *shape[stop:])


@shapes.rule
def axis_unflattened(call: Call, x: str, dim: str, sizes: str) -> Shape:
    shape, axis = require_rank(call, x, 1), call[dim]
    if not call[sizes]:
        raise ShapeError(call.name, sizes, "must not be empty")
    return (*shape[:axis], *_holding(call, sizes, shape[axis]), *shape[axis + 1 :])


@shapes.rule
def unit_axes_dropped(call: Call, x: str, dims: str) -> Shape:
    return tuple(n for axis, n in enumerate(call.shape(x)) if n != 1 or axis not in call[dims])


@shapes.rule
def unit_axis_added(call: Call, x: str, dim: str) -> Shape:
    shape = call.shape(x)
    return (*shape[: call[dim]], 1, *shape[call[dim] :])


@shapes.rule
def raised_to_rank(call: Call, x: str, rank: int) -> Shape:
    shape = call.shape(x)
    shape = (1,) * (min(rank, 2) - len(shape)) + shape
    return shape + (1,) * (rank - len(shape))


@shapes.rule
def expanded_to(call: Call, x: str, target: str, bidirectional: str | None = None) -> Shape:
    own, wanted = call.shape(x), _extents(call, target)
    kept = (own[i] if n == -1 and -i <= len(own) else n for i, n in enumerate(wanted, -len(wanted)))
    shape = tuple(kept)
    joint = joint_shape(own, shape) if min(shape, default=0) >= 0 else None
    if joint is None or (joint != shape and not (bidirectional and call[bidirectional])):
        raise ShapeError(call.name, target, f"must be one that {x} can expand to from {list(own)}, not {list(wanted)}")
    return joint


@shapes.rule
def axes_permuted(call: Call, x: str, dims: str) -> Shape:
    shape, listed = call.shape(x), call.written[dims]
    if len(listed) != len(shape):
        raise ShapeError(call.name, dims, f"must list each of the {len(shape)} axes of {x}, but is {list(listed)}")
    return tuple(shape[axis] for axis in call[dims])


@shapes.rule
def quarter_turned(call: Call, x: str, k: str, dims: str) -> Shape:
    shape = require_rank(call, x, 2)
    if len(call[dims]) != 2:
        raise ShapeError(call.name, dims, f"must be two axes, but is {list(call.written[dims])}")
    first, second = call[dims]
    return with_extent(with_extent(shape, first, shape[second]), second, shape[first]) if call[k] % 2 else shape


@constraints.rule
def rank_from(call: Call, x: str, least: int) -> None:
    require_rank(call, x, least)


def _require_length(call: Call, name: str, length: int, reason: str) -> None:
    if len(call[name]) != length:
        raise ArgumentError(call.name, name, f"must have length {length} to match {reason}, but is {list(call[name])}")


@constraints.rule
def one_shift_per_axis(call: Call, x: str, shifts: str, dims: str) -> None:
    rank = len(call.shape(x))
    if not all(-rank <= axis < rank for axis in call[dims]):
        raise ShapeError(call.name, dims, f"must be axes of {x}, which has rank {rank}, but is {list(call[dims])}")
    _require_length(call, shifts, len(call[dims]) or 1, dims)
    call.args[dims] = tuple(axis % rank for axis in call[dims])


@shapes.rule
def one_position_of(call: Call, x: str, dim: str, index: str) -> Shape:
    shape = list(require_rank(call, x, 1))
    n = shape.pop(call[dim])
    if not -n <= call[index] < n:
        raise ShapeError(call.name, index, f"must be in [{-n}, {n}), but is {call[index]}")
    return tuple(shape)


@shapes.rule
def run_of_positions(call: Call, x: str, dim: str, start: str, length: str) -> Shape:
    shape = require_rank(call, x, 1)
    n = shape[call[dim]]
    if not -n <= call[start] <= n:
        raise ShapeError(call.name, start, f"must be in [{-n}, {n}], but is {call[start]}")
    call.args[start] += n * (call[start] < 0)
    if call[length] > (left := n - call[start]):
        raise ShapeError(call.name, length, f"must be at most {left} from that {start}, but is {call[length]}")
    return with_extent(shape, call[dim], call[length])


@shapes.rule
def axes_sliced(call: Call, x: str, dim: str, start: str, end: str, step: str) -> Shape:
    """The arguments are numbers, or lists with an entry for each axis. Bounds that are left out are spelled out."""
    several = isinstance(call[dim], tuple)
    shape = list(require_rank(call, x, 0 if call.written[dim] == () else 1))
    axes = call[dim] if several else (call[dim],)
    for name, whole in ((start, [0] * len(axes)), (end, [shape[axis] for axis in axes]), (step, [1] * len(axes))):
        if call[name] is None:
            call.resolve(name, tuple(whole) if several else whole[0])
        elif several:
            _require_length(call, name, len(axes), dim)
    bounds = (call[name] if several else [call[name]] for name in (start, end, step))
    for axis, *cut in zip(axes, *bounds, strict=True):
        shape[axis] = len(range(shape[axis])[slice(*cut)])
    return tuple(shape)


def _parts(call: Call, x: str, dim: str, culprit: str, size: int, count: int) -> list[Shape]:
    if count > MOST_PARTS:
        raise ShapeError(call.name, culprit, f"would give {count} parts, which is over {MOST_PARTS}")
    shape, axis = call.shape(x), call[dim]
    last = with_extent(shape, axis, min(size, shape[axis] - (count - 1) * size))
    return [with_extent(shape, axis, size)] * (count - 1) + [last]


@shapes.rule
def cut_into_chunks(call: Call, x: str, count: str, dim: str) -> list[Shape]:
    n = require_rank(call, x, 1)[call[dim]]
    size = -(-n // call[count])
    return _parts(call, x, dim, count, size, -(-n // size) if n else call[count])


@shapes.rule
def cut_by_size(call: Call, x: str, size: str, dim: str) -> list[Shape]:
    if n := require_rank(call, x, 1)[call[dim]]:
        constraints.positive(call, size)
    return _parts(call, x, dim, size, call[size], -(-n // call[size]) if n else 1)


@shapes.rule
def cut_with_sizes(call: Call, x: str, sizes: str, dim: str) -> list[Shape]:
    shape, axis = require_rank(call, x, 1), call[dim]
    if sum(call[sizes]) != shape[axis]:
        raise ShapeError(call.name, sizes, f"must add up to {shape[axis]}, but add up to {sum(call[sizes])}")
    return [with_extent(shape, axis, size) for size in call[sizes]]


@shapes.rule
def stacked_along(call: Call, tensors: str, dim: str) -> Shape:
    first = call.shape(tensors)
    for tensor in call[tensors]:
        if tensor.shape != first:
            raise ShapeError(
                call.name, tensors, f"must have one shape, but have {list(first)} and {list(tensor.shape)}"
            )
    return with_extent(unit_axis_added(call, tensors, dim), call[dim], len(call[tensors]))


@constraints.rule
def covers_every_axis(call: Call, counts: str, x: str) -> None:
    if len(call[counts]) < (rank := len(call.shape(x))):
        rule = f"must have an entry for each of the {rank} axes of {x}, but is {list(call[counts])}"
        raise ShapeError(call.name, counts, rule)


@shapes.rule
def tiled_by(call: Call, x: str, name: str) -> Shape:
    shape, counts = call.shape(x), call[name]
    extra = len(counts) - len(shape)
    call.args[name] = (1,) * -extra + counts
    return tuple(n * count for n, count in zip((1,) * extra + shape, call[name], strict=True))


def _before_repeating(call: Call, x: str, dim: str) -> tuple[Shape, int]:
    return ((prod(call.shape(x)),), 0) if call[dim] is None else (require_rank(call, x, 1), call[dim])


def _require_output_size(call: Call, name: str, total: int) -> None:
    if call[name] not in (None, total):
        raise ShapeError(call.name, name, f"must be {total}, the sum of the repeats, but is {call[name]}")


@shapes.rule
def positions_repeated(call: Call, x: str, repeats: str, dim: str, output_size: str) -> Shape:
    (shape, axis), counts = _before_repeating(call, x, dim), call[repeats]
    if is_tensor(counts):
        if counts.shape not in ((), (1,), (shape[axis],)):
            rule = f"must hold one count or {shape[axis]}, but has shape {list(counts.shape)}"
            raise ShapeError(call.name, repeats, rule)
        return with_extent(shape, axis, UNKNOWN if call[output_size] is None else call[output_size])
    if type(counts) is not int or not 0 <= counts < 2**63:
        raise ArgumentError(call.name, repeats, f"must be a whole number that is not negative, but is {counts}")
    _require_output_size(call, output_size, counts * shape[axis])
    return with_extent(shape, axis, counts * shape[axis])


@constraints.rule
def repeats_add_up(call: Call, x: str, repeats: str, dim: str, output_size: str) -> None:
    if not is_tensor(counts := call[repeats]):
        return
    if (least := counts.min(initial=0)) < 0:
        raise DataError(call.name, repeats, f"must not be negative, but holds {least}")
    shape, axis = _before_repeating(call, x, dim)
    total: Any = np.broadcast_to(counts, shape[axis]).sum(dtype=object)  # An i64 sum could wrap.
    _require_output_size(call, output_size, total)
    require_memory_for(call, with_extent(shape, axis, total))


def _diagonal_axes(call: Call, dim1: str, dim2: str) -> tuple[int, int]:
    if call[dim1] == call[dim2]:
        raise ShapeError(call.name, dim2, f"must differ from {dim1}, but both are axis {call[dim1]}")
    return call[dim1], call[dim2]


def _diagonal_length(rows: int, columns: int, offset: int) -> int:
    return max(min(rows + min(offset, 0), columns - max(offset, 0)), 0)


@shapes.rule
def diagonal_taken(call: Call, x: str, offset: str, dim1: str, dim2: str) -> Shape:
    shape, axes = require_rank(call, x, 2), _diagonal_axes(call, dim1, dim2)
    others = (n for axis, n in enumerate(shape) if axis not in axes)
    return (*others, _diagonal_length(shape[axes[0]], shape[axes[1]], call[offset]))


@shapes.rule
def diagonal_embedded(call: Call, x: str, offset: str, dim1: str, dim2: str) -> Shape:
    *shape, n = require_rank(call, x, 1)
    for axis in sorted(_diagonal_axes(call, dim1, dim2)):
        shape.insert(axis, n + abs(call[offset]))
    return tuple(shape)


@shapes.rule
def diagonal_either_way(call: Call, x: str, offset: str) -> Shape:
    shape = call.shape(x)
    if len(shape) not in (1, 2):
        raise ShapeError(call.name, x, f"must be a vector or a matrix, but has shape {list(shape)}")
    if len(shape) == 1:
        return (shape[0] + abs(call[offset]),) * 2
    return (_diagonal_length(shape[0], shape[1], call[offset]),)


@shapes.rule
def without_axes(_: Call) -> Shape:
    return ()


@shapes.rule
def extents_listed(call: Call, x: str, start: str | None = None, end: str | None = None) -> Shape:
    shape = call.shape(x)
    return (len(shape[call[start] : call[end]] if start and end else shape),)


@shapes.rule
def extent_or_extents(call: Call, x: str, dim: str) -> Shape:
    if call[dim] is None:
        return extents_listed(call, x)
    require_rank(call, x, 1)
    return ()
