"""Make a case from its recipe."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from math import prod
from typing import Any

import numpy as np

from opgold.oracle.cases.draws import Draws
from opgold.oracle.cases.layouts import View, lay_out
from opgold.oracle.cases.patterns import FOR_INTEGERS, PATTERNS, Rows
from opgold.oracle.cases.recipe import INVALID, Recipe, Slot, parse_id
from opgold.reference.numbers import to_complex
from opgold.reference.rounding import nearest
from opgold.spec.binding import bind, index_limit
from opgold.spec.call import Call
from opgold.spec.dtypes import BOOL, DTYPES, Array, DType, Kind, Shape
from opgold.spec.errors import DataError, OpError, UsageError
from opgold.spec.rules.mixing import mixing_of


@dataclass
class Case:
    """An op, its inputs with their memory layout, and its attributes."""

    recipe: Recipe
    views: list[View]

    @cached_property
    def id(self) -> str:
        digest = sha256(str(self.recipe).encode())
        for view in self.views:
            digest.update(repr(view[1:]).encode())
            digest.update(view.buffer)
        return f"{self.recipe}/{digest.hexdigest()[:6]}"

    def arguments(self) -> dict[str, Any]:
        return self.recipe.arguments([view.over(view.buffer) for view in self.views])

    def bound(self) -> Call | OpError:
        """The call, or for an invalid case the reason to refuse it."""
        try:
            return bind(self.recipe.name, self.arguments())
        except OpError as error:
            return error


def _stored(values: Array, dtype: DType) -> Array:
    if dtype is BOOL:
        return values % 2 >= 1
    if not dtype.inexact:
        return (np.rint(values).astype(np.int64) if values.dtype.kind == "f" else values).astype(dtype)
    rounded = nearest(values.astype(np.float64), dtype)
    return (rounded if dtype.has_infinity else np.clip(rounded, -dtype.largest, dtype.largest)).astype(dtype)


def _filled(draws: Draws, pattern: str, dtype: DType, shape: Shape, role: int, mixed: Shape) -> Array:
    along = mixed or tuple(range(len(shape)))[-1:]
    order = [axis for axis in range(len(shape)) if axis not in along] + list(along)
    length = prod(shape[axis] for axis in along)
    rows = Rows(draws, dtype.real, (prod(shape) // length, length), role, bool(mixed))
    fill = PATTERNS[pattern if dtype.inexact or pattern in FOR_INTEGERS else "normal"]
    values = _stored(fill(rows), dtype.real)
    if dtype.kind is Kind.COMPLEX:
        rows.role += pattern == "specials"
        values = to_complex(values, _stored(fill(rows), dtype.real)).astype(dtype)
    return values.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))


def _indices(draws: Draws, pattern: str, limit: int, shape: Shape) -> Array:
    last = max(limit - 1, 0)
    indices = draws.integers(last if pattern == "collisions" else 0, last, shape).reshape(-1)
    indices[-1] = limit if pattern == INVALID else last
    return indices.reshape(shape)


def _values(recipe: Recipe, outline: Call | None, position: int, slot: Slot) -> Array:
    params, dtype = recipe.op.params, DTYPES[recipe.dtype_in(slot)]
    param = params[slot.param]
    pattern = slot.data or param.data or recipe.data
    draws = Draws(recipe.seed, recipe.dtype, pattern, position, slot.shape)
    if not prod(slot.shape):
        return np.zeros(slot.shape, dtype)
    if param.indexes:
        limit = index_limit(outline, slot.param) if outline else 1
        return _indices(draws, pattern, limit, slot.shape).astype(dtype)
    if pattern == INVALID:
        return np.zeros(slot.shape, dtype)
    role = sum(not (params[other.param].data or params[other.param].indexes) for other in recipe.slots[:position])
    mixed = mixing_of(outline).axes.get(slot.param, ()) if outline else ()
    return _filled(draws, pattern, dtype, slot.shape, role, mixed)


@np.errstate(all="ignore")
def build(recipe: Recipe) -> Case:
    outline = recipe.outline()
    values = [_values(recipe, outline, position, slot) for position, slot in enumerate(recipe.slots)]
    case = Case(recipe, [lay_out(array, slot.layout) for array, slot in zip(values, recipe.slots, strict=True)])
    if recipe.op.data_constraints and isinstance(refusal := case.bound(), DataError):
        for position, slot in enumerate(recipe.slots):
            if slot.param == refusal.argument and INVALID not in (slot.data, recipe.data):
                nonzero = np.where(values[position] == 0, np.ones_like(values[position]), values[position])
                case.views[position] = lay_out(nonzero, slot.layout)
    return case


def case_from_id(case_id: str) -> Case:
    recipe, digest = parse_id(case_id)
    case = build(recipe)
    if not case.id.endswith(f"/{digest}"):
        raise UsageError(
            f"the inputs of {case_id} do not have that hash, so the id is mistyped or comes from another version of "
            f"opgold; this version's case of that description is {case.id}"
        )
    return case
