"""Shadows: a few runs of a formula with made-up errors, kept as their deviations from the true value.

Deviations are small, so they pass through every operation linearly. They are held as a sum of terms that are not yet
multiplied out. An elementwise op or a view then costs one pass for each term, however many shadows there are.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from itertools import repeat
from math import prod
from operator import add
from typing import NamedTuple

import numpy as np

from opgold.reference.arithmetic.arrays import expanded, finite
from opgold.spec.dtypes import Array, Shape

MOST_TERMS = 6
ONLY_COLUMN = np.zeros((), np.intp)
UNWEIGHTED = np.ones(())
# All the shadows of up to so many elements fit the cache together.
MOST_AT_ONCE = 1 << 12


class Term(NamedTuple):
    """Shadow m deviates by `weight * table[m, columns]`. Both `weight` and `columns` broadcast to the ball's shape."""

    table: Array
    columns: Array
    weight: Array
    is_in_order: bool = False  # Whether `columns` just counts up.

    @property
    def is_shared(self) -> bool:
        """Whether all elements deviate together."""
        return self.columns is ONLY_COLUMN

    def deviations(self, rows: slice, rank: int) -> Array:
        """The first axis is that of the shadows, and the others broadcast to a shape of this rank."""
        table, shape = self.table[rows], self.columns.shape
        picked = table if self.is_in_order or self.is_shared else table.take(self.columns, 1)
        picked = picked.reshape(len(table), *(1,) * (rank - len(shape)), *shape)
        return picked if self.weight is UNWEIGHTED else picked * self.weight


Shadows = tuple[Term, ...]
Linear = Callable[[Array], Array]


def _dense(array: Array) -> Array:
    return array if array.flags.c_contiguous else array.copy()


def blocks(shadows: Shadows, shape: Shape) -> Iterator[Array]:
    """The deviations of a ball of this shape, after an axis of shadows. A large one's come one shadow at a time."""
    count = len(shadows[0].table) if shadows else 0
    step = max(count, 1) if prod(shape) <= MOST_AT_ONCE else 1
    if step < count:  # Each shadow would pay again for a strided array.
        shadows = tuple(term._replace(columns=_dense(term.columns), weight=_dense(term.weight)) for term in shadows)
    for start in range(0, count, step):
        block = reduce(add, [term.deviations(slice(start, start + step), len(shape)) for term in shadows])
        yield expanded(block, (step, *shape))


def deviations(shadows: Shadows, shape: Shape) -> Iterator[Array]:
    """Of each shadow in turn."""
    return (block[row, ...] for block in blocks(shadows, shape) for row in range(len(block)))


def sum_of_squares(block: Array) -> Array:
    """Over its shadows."""
    return np.square(block[0]) if len(block) == 1 else np.add.reduce(np.square(block))


def mean_square(shadows: Shadows, shape: Shape) -> Array:
    if not shadows:
        return np.zeros(())
    if len(shadows) == 1 and shadows[0].is_shared:
        return np.square(shadows[0].weight) * np.square(shadows[0].table).mean()
    return np.asarray(reduce(add, map(sum_of_squares, blocks(shadows, shape))) / len(shadows[0].table))


def _tabled(table: Array) -> Shadows:
    columns = np.arange(table[0].size).reshape(table.shape[1:])
    return (Term(table.reshape(len(table), -1), columns, UNWEIGHTED, is_in_order=True),)


def multiplied_out(rows: Iterable[Array]) -> Shadows:
    return _tabled(np.array(list(rows)))


def as_one_term(shadows: Shadows, shape: Shape) -> Shadows:
    """It costs as much as one use of them, and makes every later operation cheaper."""
    return shadows if len(shadows) < 2 else _tabled(np.concatenate(list(blocks(shadows, shape))))


def scaled(shadows: Shadows, slope: Array | float) -> Shadows:
    return tuple([Term(table, columns, weight * slope, in_order) for table, columns, weight, in_order in shadows])


def added(*parts: Shadows) -> Shadows:
    terms: dict[tuple[int, int], Term] = {}
    for part in parts:
        for term in part:
            same = terms.get(source := (id(term.table), id(term.columns)))
            terms[source] = term if same is None else term._replace(weight=term.weight + same.weight)
    total = tuple(terms.values())
    if len(total) <= MOST_TERMS:
        return total
    shape = np.broadcast_shapes(*{array.shape for term in total for array in (term.columns, term.weight)})
    return as_one_term(total, shape)


def moved(move: Callable[..., Array], parts: Sequence[Shadows], shapes: Sequence[Shape]) -> Shadows:
    """Apply a function that only moves or picks elements, given one array for each part."""

    def alone(array: Array, place: int) -> Array:
        zero = np.zeros((), array.dtype)
        arrays = [expanded(array if other == place else zero, shape) for other, shape in enumerate(shapes)]
        return np.asarray(move(*arrays), array.dtype)

    def of_term(term: Term, place: int) -> Term:
        table, old, weight, is_in_order = term
        columns = old if term.is_shared else alone(old, place)
        is_reshaped = columns.size == old.size and columns.flags.c_contiguous and np.may_share_memory(columns, old)
        is_constant = len(parts) == 1 and not weight.ndim and not term.is_shared
        return Term(table, columns, weight if is_constant else alone(weight, place), is_in_order and is_reshaped)

    if sum(map(len, parts)) <= MOST_TERMS:
        return tuple(of_term(term, place) for place, part in enumerate(parts) for term in part)
    count = len(next(filter(None, parts))[0].table)
    each = (
        deviations(part, shape) if part else repeat(expanded(np.zeros(()), shape), count)
        for part, shape in zip(parts, shapes, strict=True)
    )
    return multiplied_out(np.asarray(move(*rows)) for rows in zip(*each, strict=True))


def through(linear: Linear, shadows: Shadows, shape: Shape) -> Shadows:
    """Apply a linear map, such as a sum or a product with a matrix, to the deviations that are finite."""
    if len(shadows) <= len(shadows[0].table) and all(term.is_shared for term in shadows):
        return tuple(Term(table, only, linear(expanded(finite(weight), shape))) for table, only, weight, _ in shadows)
    return multiplied_out(linear(row) for block in blocks(shadows, shape) for row in finite(block))
