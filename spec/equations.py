"""Read an einsum equation, and plan a contraction as products of two tensors at a time."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from math import prod
from typing import NamedTuple

import numpy as np

from opgold.spec.dtypes import Shape

# A letter, or a number for an axis that has none.
Labels = tuple[str | int, ...]
MOST_LABELS = 52  # As many as numpy.einsum_path takes.
_TERM = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")


class EquationError(ValueError):
    """Its text continues the word "equation"."""


class Step(NamedTuple):
    """[batch, left, inner] times [batch, inner, right]. Tensors are numbered: the operands, then each step's result."""

    first: int
    second: int
    batch: Labels
    left: Labels
    inner: Labels
    right: Labels

    @property
    def labels(self) -> Labels:
        return self.batch + self.left + self.right


class Operand(NamedTuple):
    """Its axes of length 1 are dropped, its diagonals taken, and what no other tensor needs is added up."""

    axes: Labels  # Of its axes that are not of length 1.
    kept: Labels
    summed: Labels


class Contraction(NamedTuple):
    operands: list[Operand]
    steps: list[Step]
    output: Labels  # Of the output's axes that are not of length 1.
    shape: Shape
    extents: dict[str | int, int]

    def size(self, labels: Iterable[str | int]) -> int:
        return prod(self.extents[label] for label in labels)

    def shape_of(self, labels: Labels) -> Shape:
        return tuple(self.extents[label] for label in labels)


def _labels(term: str, unnamed: int | None, rank: int = 0) -> Labels:
    """An ellipsis has `unnamed` axes, or those that the letters leave of `rank`. They count from the last."""
    if not (found := _TERM.fullmatch(term)):
        raise EquationError(f"must have only letters and at most one ellipsis in each term, but has {term[:40]!r}")
    before, ellipsis, after = found.groups()
    count = rank - len(before + after) if unnamed is None else unnamed
    return (*before, *range(-count if ellipsis else 0, 0), *after)


def _extents(operands: tuple[Labels, ...], shapes: tuple[Shape, ...]) -> dict[str | int, int]:
    extents: dict[str | int, int] = {}
    for labels, shape in zip(operands, shapes, strict=True):
        own = dict(zip(labels, shape, strict=True))
        for label, length in zip(labels, shape, strict=True):
            known = extents.get(label, 1)
            if own[label] != length or (known != length and 1 not in (known, length)):
                name = label if isinstance(label, str) else "an axis of the ellipsis"
                rival = known if own[label] == length else own[label]
                raise EquationError(f"gives {name} both the lengths {rival} and {length}")
            extents[label] = known if length == 1 else length
    return extents


def _order(operands: list[Operand], output: Labels, extents: dict[str | int, int]) -> list[tuple[int, ...]]:
    """Groups of places in a list of tensors. Each group leaves the list, and its product joins the end."""
    if len(operands) < 3:
        return [tuple(range(len(operands)))]
    numbers = {label: number for number, label in enumerate(extents)}
    arguments: list[object] = []
    for each in operands:
        arguments += [np.broadcast_to(0, [extents[label] for label in each.kept]), [*map(numbers.get, each.kept)]]
    return np.einsum_path(*arguments, [*map(numbers.get, output)], optimize=("greedy", 2**62))[0][1:]  # type: ignore[arg-type]


def _steps(operands: list[Operand], output: Labels, extents: dict[str | int, int]) -> list[Step]:
    labels, waiting, steps = [each.kept for each in operands], list(range(len(operands))), list[Step]()
    uses = Counter(label for each in (*labels, output) for label in each)
    for places in _order(operands, output, extents):
        first, *others = sorted(waiting.pop(place) for place in sorted(places, reverse=True))
        for second in others:
            a, b = labels[first], labels[second]
            shared = [label for label in a if label in b]
            batch, inner = (tuple(label for label in shared if (uses[label] > 2) == stays) for stays in (True, False))
            left, right = (tuple(label for label in each if label not in shared) for each in (a, b))
            uses.subtract(shared)
            steps.append(Step(first, second, batch, left, inner, right))
            labels.append(steps[-1].labels)
            first = len(labels) - 1
        waiting.append(first)
    return steps


@lru_cache(256)
def planned(operands: tuple[Labels, ...], output: Labels, shapes: tuple[Shape, ...]) -> Contraction:
    extents = _extents(operands, shapes)
    long = {label: length for label, length in extents.items() if length != 1}
    if len(long) > MOST_LABELS and len(operands) > 2:
        raise EquationError(f"must have at most {MOST_LABELS} different axes, but has {len(long)}")
    terms = [
        tuple(label for label, length in zip(labels, shape, strict=True) if length != 1)
        for labels, shape in zip(operands, shapes, strict=True)
    ]
    uses = Counter(label for each in (*terms, output) for label in set(each))
    prepared = [
        Operand(each, *(tuple(dict.fromkeys(n for n in each if (uses[n] > 1) == stays)) for stays in (True, False)))
        for each in terms
    ]
    kept = tuple(label for label in output if label in long)
    return Contraction(prepared, _steps(prepared, kept, long), kept, tuple(extents[label] for label in output), long)


def labelled(equation: str, shapes: tuple[Shape, ...]) -> tuple[tuple[Labels, ...], Labels]:
    """The labels of each operand's axes, and of the output's."""
    inputs, arrow, result = equation.replace(" ", "").partition("->")
    terms = inputs.split(",")
    if len(terms) != len(shapes):
        raise EquationError(f"must have a term for each of the {len(shapes)} tensors, but has {len(terms)}")
    operands = tuple(_labels(term, None, len(shape)) for term, shape in zip(terms, shapes, strict=True))
    for term, labels, shape in zip(terms, operands, shapes, strict=True):
        if len(labels) != len(shape):
            raise EquationError(f"has the term {term[:40]!r} for a tensor of shape {list(shape)}")
    uses = Counter(label for labels in operands for label in labels)
    if not arrow:
        result = "..." + "".join(sorted(label for label in uses if isinstance(label, str) and uses[label] == 1))
    output = _labels(result, sum(isinstance(label, int) for label in uses))
    for label, count in Counter(output).items():
        if label not in uses or count > 1:
            raise EquationError(f"has the output label {label} {'twice' if label in uses else 'in no operand'}")
    return operands, output


@lru_cache(256)
def parsed(equation: str, shapes: tuple[Shape, ...]) -> Contraction:
    return planned(*labelled(equation, shapes), shapes)


def paired_labels(
    first_rank: int, second_rank: int, first_axes: Shape, second_axes: Shape
) -> tuple[tuple[Labels, ...], Labels]:
    """For two tensors that are added up along pairs of axes. The other axes stay, in order."""
    partners = dict(zip(second_axes, first_axes, strict=True))
    a = tuple(range(first_rank))
    b = tuple(partners.get(axis, first_rank + axis) for axis in range(second_rank))
    return (a, b), tuple(label for label in a + b if label not in first_axes)


def paired(first: Shape, second: Shape, first_axes: Shape, second_axes: Shape) -> Contraction:
    return planned(*paired_labels(len(first), len(second), first_axes, second_axes), (first, second))
