"""Cases of the user's own shapes, with opgold's data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from opgold.oracle.cases.claims.claim import Claim
from opgold.oracle.cases.claims.reading import attribute_value, op_name
from opgold.oracle.cases.data.layouts import CONTIGUOUS, NAMED_LAYOUTS
from opgold.oracle.cases.ids import MAX_ELEMENTS
from opgold.oracle.cases.plan.factors import patterns_of, with_data
from opgold.oracle.cases.plan.planner import checked_dtypes
from opgold.oracle.cases.plan.space import typed_by
from opgold.oracle.cases.recipe import Recipe, Slot, work, writes_to_repeats
from opgold.spec.binding import infer
from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import OpError, UsageError, unknown
from opgold.spec.registry import find_op
from opgold.spec.schema import Op, Strict
from opgold.spec.spellings import respelled
from opgold.spec.yamlfile import read_yaml

Listing = Sequence[dict[str, Any]] | str | PathLike[str]


class _Tensor(Strict):
    shape: list[int]
    dtype: str | None = None
    layout: str = CONTIGUOUS


class _Entry(Strict):
    op: str
    dtype: Any = None
    shapes: list[Any] | dict[str, Any] = []  # noqa: RUF012
    attrs: dict[str, Any] | None = None


def _slot(name: str, given: Any) -> Slot:
    tensor = msgspec.convert(given if isinstance(given, dict) else {"shape": given}, _Tensor, strict=False)
    if min(tensor.shape, default=0) < 0:
        raise UsageError(f"{name} cannot have the shape {tensor.shape}")
    if (layout := tensor.layout.lower()) not in NAMED_LAYOUTS:
        raise UsageError(unknown("layout", layout, NAMED_LAYOUTS))
    return Slot(name, tuple(tensor.shape), layout, tensor.dtype and dtype_of(tensor.dtype).name)


def _by_name(op: Op, entry: _Entry) -> dict[str, Any]:
    names = [name for name, param in op.params.items() if param.takes_tensors and name not in (entry.attrs or ())]
    if isinstance(entry.shapes, dict):
        for name in set(entry.shapes) - set(names):
            raise UsageError(unknown("tensor", name, names))
        return entry.shapes
    shapes, left = {}, list(entry.shapes)
    for name in names:
        if left:
            shapes[name], left = (left, []) if op.params[name].type == "tensors" else (left[0], left[1:])
    if left:
        raise UsageError(f"it has {len(entry.shapes)} shapes, but the tensors are {', '.join(names) or 'none'}")
    return shapes


def _slots(op: Op, shapes: dict[str, Any]) -> Iterator[Slot]:
    for name, param in op.params.items():
        if shapes.get(name) is not None:
            several = msgspec.convert(shapes[name], list) if param.type == "tensors" else [shapes[name]]
            yield from (_slot(name, given) for given in several)


def _recipes(given: Any) -> list[Recipe]:
    entry = msgspec.convert(given, _Entry)
    entry.op = op_name(entry.op)
    op, checked = find_op(entry.op), checked_dtypes(entry.op)
    entry.attrs = respelled(op, entry.attrs or {})
    entry.shapes = respelled(op, entry.shapes) if isinstance(entry.shapes, dict) else entry.shapes
    attrs = {name: attribute_value(op, name, value) for name, value in (entry.attrs or {}).items()}
    plain = Recipe(entry.op, "", "normal", tuple(_slots(op, _by_name(op, entry))))
    for name, value in attrs.items():
        plain = plain.with_attr(name, value)
    named = entry.dtype if isinstance(entry.dtype, list) else [entry.dtype] * (entry.dtype is not None)
    recipes = []
    for dtype in [dtype_of(name).name for name in named] or checked:
        if dtype not in checked:
            raise UsageError(f"{entry.op} is checked in {', '.join(checked)}, but not in {dtype}")
        setting = typed_by(entry.op)
        recipes.append(replace(plain.with_attr(setting, dtype) if setting else plain, dtype=dtype))
    recipes = recipes if named else [recipe for recipe in recipes if recipe.outline()] or recipes[:1]
    for recipe in recipes:
        if writes_to_repeats(recipe, outline := infer(recipe.name, recipe.metas())):
            raise UsageError(f"a tensor that {entry.op} writes to cannot have the layout broadcast")
        if max(recipe.elements, work(outline)) > MAX_ELEMENTS:
            raise UsageError(f"it needs more than {MAX_ELEMENTS:,} elements")
    return recipes


def load_listed(listing: Listing) -> list[Recipe]:
    """One recipe with ordinary data for each entry and dtype."""
    is_file = isinstance(listing, str | PathLike)
    entries: Any = read_yaml(Path(str(listing)), list[Any]) if is_file else listing
    source, recipes = listing if is_file else "the cases", []
    for number, entry in enumerate(entries, 1):
        try:
            recipes += _recipes(entry)
        except (UsageError, OpError, msgspec.ValidationError) as error:
            raise UsageError(f"cannot use {source}: entry {number}: {error}") from None
    if not recipes:
        raise UsageError(f"cannot use {source}: it lists no case")
    return recipes


def with_every_pattern(recipe: Recipe, depth: str, seed: int) -> Iterator[Recipe]:
    """Its lengths, layouts and parameters are given, so the data is the one factor left."""
    patterns = patterns_of(recipe.op, dtype_of(recipe.dtype), Claim(recipe.op.name, finite=recipe.finite))
    for pattern in patterns[:3] if depth == "quick" else patterns:
        yield from with_data(replace(recipe, seed=seed), pattern)
