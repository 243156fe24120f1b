"""Where indices point, as positions in a flattened tensor, and what becomes of values that are sent there."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from opgold.reference.arithmetic.ball import B, concatenate
from opgold.reference.arithmetic.grouping import IntoBins
from opgold.spec.dtypes import Array, Shape
from opgold.spec.rules.ops.brackets import axes_taken, is_position, spelled_out


def every_position(shape: Shape) -> Array:
    return np.arange(prod(shape)).reshape(shape)


def element_positions(shape: Shape, dim: int, index: Array) -> Array:
    """Each index points at its own coordinates, except along `dim`."""
    coordinates: list[Array] = list(np.indices(index.shape or (1,), sparse=True))
    coordinates[dim] = index
    return np.asarray(np.ravel_multi_index(coordinates, [max(n, 1) for n in shape or (1,)])).reshape(index.shape)


def slice_positions(shape: Shape, dim: int, index: Array) -> Array:
    return every_position(shape or (1,)).take(index.ravel(), dim)


def bracket_positions(shape: Shape, entries: list[Any]) -> Array:
    """Integers drop their axes first. NumPy would count them among the index tensors."""
    entries = spelled_out(entries, len(shape))
    first = [cut for e in entries for cut in ([int(e)] if is_position(e) else [slice(None)] * axes_taken(e))]
    return np.asarray(np.asarray(every_position(shape)[tuple(first)])[tuple(e for e in entries if not is_position(e))])


def leading_corner(values: Array, shape: Shape) -> Array:
    """The part of a source that an index of this shape reads. One value serves for all."""
    return values[tuple(map(slice, shape or (1,)))].reshape(shape) if values.shape else values


def spread(values: Array, shape: Shape) -> Array:
    """Broadcast and flatten. Further leading axes of length 1 do not count."""
    return np.broadcast_to(values, (1,) * (values.ndim - len(shape)) + shape).ravel()


def _after(x: B, positions: Array, values: B) -> B:
    return concatenate([x.move(np.ravel), values.move(lambda a: spread(a, positions.shape))], 0)


def overwritten(x: B, positions: Array, values: B) -> B:
    """Of several values for one position, the last stays."""
    sources = np.arange(size := prod(x.shape))
    np.maximum.at(sources, positions.ravel(), size + np.arange(positions.size))
    return _after(x, positions, values)[sources].reshape(x.shape)


def accumulated(x: B, positions: Array, values: B) -> B:
    bins = np.concatenate([np.arange(prod(x.shape)), positions.ravel()])
    return _after(x, positions, values).total(IntoBins(bins, x.shape), in_data_type=True)


def folded(x: B, positions: Array, values: B, fold: Callable[[B, Array], B], include_self: bool) -> B:
    """Replace each element that values are sent to with a fold of them.

    `fold` takes a matrix with a row for each, and a mask that is false where a short row repeats its last term.
    """
    terms, size = _after(x, positions, values), prod(x.shape)
    own = np.unique(positions) if include_self else np.zeros(0, np.int64)
    bins, sources = np.concatenate([own, positions.ravel()]), np.concatenate([own, size + np.arange(positions.size)])
    order = np.argsort(bins, kind="stable")
    targets, starts, counts = np.unique(bins[order], return_index=True, return_counts=True)
    _, classes = np.frexp(counts)  # Rows of about one length go together, so that padding at most doubles them.
    for members in (classes == each for each in np.unique(classes)):
        step, last = np.arange(counts[members].max()), counts[members, None] - 1
        rows = terms[sources[order[starts[members, None] + np.minimum(step, last)]]]
        x = overwritten(x, targets[members], fold(rows, step <= last))
    return x
