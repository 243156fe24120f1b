"""Shadows: a few runs of a formula with made-up errors, kept as their deviations from the true value.

Deviations are small, so they pass through every operation linearly. They are held as a sum of terms that are not yet
multiplied out. An elementwise op or a view then costs one pass for each term, however many shadows there are.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from operator import add
from typing import NamedTuple

import numpy as np

from opgold.spec.dtypes import Array, Shape

MOST_TERMS = 6
ONLY_COLUMN = np.zeros((), np.intp)


class Term(NamedTuple):
    """Shadow m deviates by `weight * table[m, columns]`. Both `weight` and `columns` broadcast to the ball's shape."""

    table: Array
    columns: Array
    weight: Array

    @property
    def is_shared(self) -> bool:
        """Whether all elements deviate together."""
        return self.columns is ONLY_COLUMN


Shadows = tuple[Term, ...]
Linear = Callable[[Array], Array]


def deviations(shadows: Shadows) -> Iterator[Array]:
    """One shadow at a time, so that memory does not grow with their number."""
    for row in range(len(shadows[0].table) if shadows else 0):
        yield np.asarray(reduce(add, (term.table[row].take(term.columns) * term.weight for term in shadows)))


def mean_square(shadows: Shadows) -> Array:
    if all(term.is_shared for term in shadows) and len(shadows) == 1:
        return np.square(shadows[0].weight) * np.square(shadows[0].table).mean()
    return np.asarray(sum(map(np.square, deviations(shadows))) / len(shadows[0].table) if shadows else 0.0)


def multiplied_out(rows: Iterable[Array]) -> Shadows:
    table = np.stack(list(rows))
    return (Term(table.reshape(len(table), -1), np.arange(table[0].size).reshape(table.shape[1:]), np.ones(())),)


def scaled(shadows: Shadows, slope: Array) -> Shadows:
    return tuple(term._replace(weight=term.weight * slope) for term in shadows)


def added(*parts: Shadows) -> Shadows:
    terms: dict[tuple[int, int], Term] = {}
    for term in (term for part in parts for term in part):
        same = terms.get(source := (id(term.table), id(term.columns)))
        terms[source] = term if same is None else term._replace(weight=term.weight + same.weight)
    total = tuple(terms.values())
    return total if len(total) <= MOST_TERMS else multiplied_out(deviations(total))


def moved(move: Callable[..., Array], parts: Sequence[Shadows], shapes: Sequence[Shape]) -> Shadows:
    """Apply a function that only moves or picks elements, given one array for each part."""

    def apply(arrays: Iterable[Array]) -> Array:
        return np.asarray(move(*map(np.broadcast_to, arrays, shapes)))

    def alone(array: Array, place: int) -> Array:
        zero = np.zeros((), array.dtype)
        return apply(array if other == place else zero for other in range(len(parts))).astype(array.dtype, copy=False)

    if sum(map(len, parts)) <= MOST_TERMS:
        return tuple(
            Term(term.table, term.columns if term.is_shared else alone(term.columns, at), alone(term.weight, at))
            for at, part in enumerate(parts)
            for term in part
        )
    rows = range(len(next(filter(None, parts))[0].table))
    each = [deviations(part) if part else (np.zeros(()) for _ in rows) for part in parts]
    return multiplied_out(map(apply, zip(*each, strict=True)))


def through(linear: Linear, shadows: Shadows, shape: Shape) -> Shadows:
    """Apply a linear map, such as a sum or a product with a matrix."""
    if all(term.is_shared for term in shadows) and len(shadows) <= (len(shadows[0].table) if shadows else 0):
        return tuple(term._replace(weight=linear(np.broadcast_to(term.weight, shape))) for term in shadows)
    return multiplied_out(linear(np.broadcast_to(row, shape)) for row in deviations(shadows))
