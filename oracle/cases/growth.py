"""Every tensor gets large, and each of its axes gets long with a tail, even a bias, a table or a kernel's width."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice, product
from math import prod
from typing import TYPE_CHECKING

from opgold.oracle.cases.depths import DEPTHS
from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.cases.templates import letters_in, shape_in, symbols
from opgold.spec.call import first_output
from opgold.spec.dtypes import Shape
from opgold.spec.schema import Template

if TYPE_CHECKING:
    from opgold.oracle.cases.plan import Planner

LONG = 128
SIZES = (1 << 10, 1 << 12, 1 << 16)
LADDER = (37, 67, 133, 325, 645, 1285, 2565, 5125, 10245, 20485, 40965, 81925)
# There are few of these cases, so each may cost more than the others do.
MOST_WORK = DEPTHS["deep"].most_work

Need = Callable[[Shape], bool]


def _has_tail(axis: int, shape: Shape) -> bool:
    return -len(shape) <= axis < len(shape) and shape[axis] > LONG and shape[axis] % 4 > 0 and all(shape)


def _exceeds(size: int, shape: Shape) -> bool:
    return prod(shape) >= size * 5 // 4


def _shape(recipe: Recipe, name: str | None) -> Shape:
    """Of a parameter's first tensor, or without a name of the first output."""
    if name:
        return next((slot.shape for slot in recipe.slots if slot.param == name), ())
    return first_output(outline) if (outline := recipe.outline()) else ()


def _letters(planner: "Planner", template: Template, name: str | None, axes: slice) -> list[str]:
    """The last comes first, since a table's further rows may never be read."""
    if name:
        return letters_in((shape_in(planner.op, template, name) or [])[axes])[::-1]
    return symbols(planner.op, template, "A-Za-z")


def _grown(planner: "Planner", name: str | None, axes: slice, need: Need) -> Iterator[Recipe]:
    """One letter at a time is just long enough."""
    for small, template in product((2, 1), planner.templates):
        others = dict.fromkeys(symbols(planner.op, template, "A-Za-z"), small)
        for letter in _letters(planner, template, name, axes):
            if need(_shape(planner.make(template, **{**others, letter: LADDER[-1]}), name)):
                recipes = (planner.make(template, **{**others, letter: extent}) for extent in LADDER)
                recipe = next((recipe for recipe in recipes if need(_shape(recipe, name))), None)
                if recipe and planner.belongs(recipe, MOST_WORK):
                    yield recipe


def _needs(planner: "Planner") -> Iterator[tuple[str | None, slice, Need]]:
    is_usual = planner.level > 1 or planner.dtype == planner.usual_dtype
    for name in planner.op.params:
        rank = max(len(shape_in(planner.op, template, name) or ()) for template in planner.templates)
        for axis in [*range(rank - 1), -1] if rank else ():
            yield name, slice(axis, axis + 1 or None), partial(_has_tail, axis)
        yield from ((name, slice(None), partial(_exceeds, size)) for size in SIZES if rank and is_usual)
    if is_usual:
        for need in (partial(_has_tail, 0), partial(_has_tail, -1), partial(_exceeds, SIZES[-1])):
            yield None, slice(None), need


def growth(planner: "Planner") -> Iterator[Recipe]:
    for name, axes, need in _needs(planner) if planner.level else ():
        yield from islice(_grown(planner, name, axes, need), 1)
