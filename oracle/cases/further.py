"""Cases for what the main plan leaves to chance. Each kind catches mutants that would otherwise survive."""

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from opgold.oracle.cases.recipe import Recipe, Slot
from opgold.oracle.cases.templates import lettered_axes, shape_in, symbols
from opgold.spec.dtypes import BOOL

if TYPE_CHECKING:
    from opgold.oracle.cases.plan import Planner

# In f16 and in bf16, the first of these rounds towards zero where the second rounds away, or the other way about.
INEXACT_SCALARS = (-0.1, 0.7)


def _takes_any_data(planner: "Planner", recipe: Recipe, slot: Slot) -> bool:
    param = planner.op.params[slot.param]
    return (
        not param.indexes and (slot.data or param.data) in (None, "normal") and recipe.dtype_in(slot) == planner.dtype
    )


def _data(planner: "Planner") -> Iterator[Recipe]:
    """A tensor that the op's own patterns do not reach meets a NaN, or integers too wide for a float."""
    pattern, first = "nan" if planner.dtype.inexact else "bits", planner.sized[0]
    if planner.dtype.inexact and not {"nan", "specials"} & set(planner.patterns):
        return
    reached = planner.dtype.inexact or pattern in planner.patterns
    seen = {name for name in first if reached and shape_in(planner.op, first, name) is not None}
    for template in planner.templates:
        recipe = planner.make(template, N=21)
        for index, slot in enumerate(recipe.slots):
            if slot.param not in seen and _takes_any_data(planner, recipe, slot):
                seen.add(slot.param)
                yield recipe.with_slot(index, data=pattern)


def _extents(planner: "Planner") -> Iterator[Recipe]:
    """An axis of a tensor that the first two forms hold fixed, or lack, grows in the first form that lets it."""
    op, main = planner.op, planner.sized[:2]
    seen = {(name, axis) for template in main for name, axis, _ in lettered_axes(op, template)}
    ranks = [(name, len(shape_in(op, template, name) or ())) for template in main for name in template]
    free = {name for name, rank in ranks if rank and all((name, axis) in seen for axis in range(rank))}
    for template in planner.templates:
        fresh = [each for each in lettered_axes(op, template) if each[:2] not in seen and each[0] not in free]
        seen.update(each[:2] for each in fresh)
        for letter in dict.fromkeys(letter for _, _, letter in fresh):
            small = dict.fromkeys(symbols(op, template), 2)
            yield planner.make(template, **{**small, letter: 133})
            if planner.dtype == "f32" or planner.level > 1:
                long = (planner.make(template, **{**small, letter: extent}) for extent in (65539, 4101))
                yield from islice((recipe for recipe in long if planner.belongs(recipe, planner.depth.most_work)), 1)


def _scalars(planner: "Planner") -> Iterator[Recipe]:
    """A number that is stored in 16 bits must be rounded to the nearest, on whichever side that lies."""
    for name, param in planner.op.params.items():
        if planner.dtype.is_half and param.type in ("scalar", "scalar_or_tensor") and not param.inert:
            yield from (planner.make(planner.sized[0], N=35).with_attr(name, value) for value in INEXACT_SCALARS)


def _strided_truths(planner: "Planner") -> Iterator[Recipe]:
    """On ordinary data, `eq` or `any` gives the same answer whichever elements it reads."""
    if any(call.outputs[0].dtype == BOOL.dtype for call in islice(planner.outlines(), 1)):
        for template in planner.sized[:2]:
            for pattern in planner.telling:
                recipe = planner.make(template, pattern, N=67)
                yield from (planner.laid_out(recipe, "strided", index) for index in range(len(recipe.slots)))


def further(planner: "Planner") -> Iterator[Recipe]:
    for step in (_data, _extents, _scalars, _strided_truths) if planner.level else ():
        yield from step(planner)
