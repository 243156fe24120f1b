"""Cases for what the main plan leaves to chance. Each kind catches mutants that would otherwise survive."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from opgold.oracle.cases.recipe import Recipe, Slot
from opgold.spec.dtypes import BOOL
from opgold.spec.schema import ONLY_IN
from opgold.spec.vocabulary import expand

if TYPE_CHECKING:
    from opgold.oracle.cases.plan import Planner

# In f16 and in bf16, the first of these rounds towards zero where the second rounds away, or the other way about.
INEXACT_SCALARS = (-0.1, 0.7)


def _takes_any_data(planner: "Planner", recipe: Recipe, slot: Slot) -> bool:
    param = planner.op.params[slot.param]
    if param.indexes or recipe.dtype_in(slot) != planner.dtype:
        return False
    is_operand = planner.dtype.inexact and param.promoted and not planner.op.data_constraints
    return is_operand or (slot.data or param.data) in (None, "normal")


def _data(planner: "Planner") -> Iterator[Recipe]:
    """Each tensor meets a NaN and an infinity, or integers too wide for a float."""
    if planner.dtype.inexact and not {"nan", "specials"} & set(planner.patterns):
        return
    patterns, seen = ("nan", "inf") if planner.dtype.inexact else ("bits",), set()
    for template in planner.templates:
        recipe = planner.make(template, N=21)
        for index, slot in enumerate(recipe.slots):
            if slot.param not in seen and _takes_any_data(planner, recipe, slot):
                seen.add(slot.param)
                yield from (recipe.with_slot(index, data=pattern) for pattern in patterns)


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


def corners(planner: "Planner") -> Iterator[Recipe]:
    for corner in planner.op.corners:
        template = {name: value for name, value in corner.items() if name != ONLY_IN}
        if planner.dtype.name in expand(corner.get(ONLY_IN, ["all"])):
            recipe, fixed = planner.make(template, N=67), [name for name in planner.cycled if name in template]
            yield replace(recipe, attrs=recipe.attrs | {name: template[name] for name in fixed})


def further(planner: "Planner") -> Iterator[Recipe]:
    for step in (_data, _scalars, _strided_truths, corners) if planner.level else ():
        yield from step(planner)
