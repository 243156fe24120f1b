"""Make a case from its recipe."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from math import prod
from typing import Any

import numpy as np

from opgold.oracle.cases.data.draws import Draws
from opgold.oracle.cases.data.filling import filled, stored
from opgold.oracle.cases.data.layouts import OVERLAPS, View, lay_out, overlapping, stored_shape
from opgold.oracle.cases.data.makers import INVALID, INVALID_NEGATIVE, INVALIDS, Wanted, makers, repair
from opgold.oracle.cases.data.patterns import PEPPERED, SALTED
from opgold.oracle.cases.ids import parse_id
from opgold.oracle.cases.recipe import Recipe, Slot
from opgold.oracle.cases.seasoning import seasoned
from opgold.spec.binding import bind, forward_call, index_limit, infer
from opgold.spec.call import Call
from opgold.spec.dtypes import DTYPES, Array, Kind, dtype_of
from opgold.spec.errors import DataError, OpError, UsageError
from opgold.spec.rules import CONSTRAINTS
from opgold.spec.rules.mixing import mixing_of
from opgold.spec.rules.table import parts

_ROOM_FOR_SALT = 4


@dataclass
class Case:
    """An op, its inputs with their memory layout, and its attributes."""

    recipe: Recipe
    views: list[View]
    refills: bool = False  # Its data goes into the buffers of the case before it, which has the same layout.
    adds_saved: bool = False  # A backward call also gets what its forward pass would have saved.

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


def _indices(draws: Draws, pattern: str, limit: int, slot: Slot, wraps: bool) -> Array:
    last, first, shape = max(limit - 1, 0), -limit * wraps, slot.shape
    if slot.bounds:
        first, last = np.clip([first, last], *slot.bounds).tolist()
    indices = draws.integers(last if pattern == "collisions" else first, last, shape).reshape(-1)
    if wraps and pattern != "collisions":
        indices[0] = first
    indices[-1] = {INVALID: limit, INVALID_NEGATIVE: -limit - 1}.get(pattern, last)
    return indices.reshape(shape)


def _made(wanted: Wanted, name: str) -> Array:
    values = np.broadcast_to(makers()[name](wanted), wanted.shape)
    if values.dtype == wanted.dtype.dtype or wanted.dtype.kind is Kind.COMPLEX:
        return values.astype(wanted.dtype)
    return np.asarray(stored(values, wanted.dtype))


def _values(recipe: Recipe, outline: Call | None, slot: Slot, earlier: list[Array]) -> Array:
    params, dtype, position = recipe.op.params, DTYPES[recipe.dtype_in(slot)], len(earlier)
    param = params[slot.param]
    pattern = slot.data or param.data or recipe.data
    draws = Draws(recipe.seed, recipe.dtype, pattern, position, slot.shape)
    if not prod(slot.shape):
        return np.zeros(slot.shape, dtype)
    invalid = pattern if pattern in INVALIDS else None
    if outline and (name := param.data if invalid else pattern) in makers():
        before = {other.param: values for other, values in zip(recipe.slots, earlier, strict=False)}
        return _made(Wanted(draws, outline, slot.param, slot.shape, dtype, recipe.data, invalid, before), str(name))
    if param.indexes:
        limit = index_limit(outline, slot.param) if outline else 1
        return _indices(draws, pattern, limit, slot, param.wraps).astype(dtype)
    if invalid or pattern in makers():
        return np.full(slot.shape, -(pattern == INVALID_NEGATIVE)).astype(dtype)
    role = sum(not (params[other.param].data or params[other.param].indexes) for other in recipe.slots[:position])
    mixed = mixing_of(outline).axes.get(slot.param, ()) if outline else ()
    # A few special values would be lost among the elements that a layout does not store.
    kept = stored_shape(slot.layout, slot.shape) if pattern in (PEPPERED, SALTED) else slot.shape
    if kept != slot.shape and prod(kept) >= _ROOM_FOR_SALT:
        return np.broadcast_to(filled(draws, pattern, dtype, kept, role, mixed), slot.shape)
    return filled(draws, pattern, dtype, slot.shape, role, mixed)


def _made_finite(values: Array) -> Array:
    if not (dtype := dtype_of(values.dtype)).inexact:
        return values
    wide = values.astype(np.complex128 if dtype.kind is Kind.COMPLEX else np.float64)
    return np.asarray(np.nan_to_num(wide, nan=0.75, posinf=dtype.real.largest, neginf=-dtype.real.largest)).astype(
        dtype
    )


def _bounded(values: Array, least: int, most: int) -> Array:
    """What is too high starts again from the least, so that the values stay spread. The highest becomes the most."""
    wide = np.maximum(values.astype(np.int64), least)
    wide = np.where(wide == wide.max(initial=least), np.minimum(wide, most), wide)
    return np.asarray(np.where(wide > most, least + (wide - least) % min(most - least + 1, 2**62), wide), values.dtype)


def _laid_out(recipe: Recipe, values: list[Array]) -> Case:
    views: list[View] = []
    for array, slot in zip(values, recipe.slots, strict=True):
        views.append(overlapping(views[0], slot.layout) if slot.layout in OVERLAPS else lay_out(array, slot.layout))
    return Case(recipe, views)


def _repaired(case: Case, values: list[Array]) -> Case:
    """Ordinary data may break a data constraint by chance, as a zero does among integer divisors."""
    recipe = case.recipe
    for constraint in recipe.op.data_constraints:
        if mend := repair.get(parts(constraint)[0]):
            try:
                call = infer(recipe.name, case.arguments())
                CONSTRAINTS.apply(constraint, forward_call(call) if call.forward else call)
            except DataError as refusal:
                for position, slot in enumerate(recipe.slots):
                    if slot.param == refusal.argument and (slot.data or recipe.data) not in INVALIDS:
                        values[position] = np.asarray(mend(values[position])).astype(values[position].dtype)
                case = _laid_out(recipe, values)
    return case


@np.errstate(all="ignore")
def build(recipe: Recipe) -> Case:
    makers()  # A family's file may hold patterns and repairs too.
    outline, values = recipe.outline(), list[Array]()
    outline = outline and (outline.forward or outline)
    for slot in recipe.slots:
        own = seasoned(recipe, slot, _values(recipe, outline, slot, values))
        own = _bounded(own, *slot.bounds) if slot.bounds and slot.data not in INVALIDS else own
        values.append(_made_finite(own) if recipe.finite else own)
    case = _laid_out(recipe, values)
    return _repaired(case, values) if outline else case


def case_from_id(case_id: str) -> Case:
    recipe, digest = parse_id(case_id)
    case = build(recipe)
    if not case.id.endswith(f"/{digest}"):
        raise UsageError(
            f"the inputs of {case_id} do not have that hash, so the id is mistyped or comes from another version of "
            f"opgold; this version's case of that description is {case.id}"
        )
    return case
