"""Steps for calls that no factor reaches."""

from collections.abc import Iterator
from dataclasses import replace

from opgold.oracle.cases.data.layouts import OVERLAPS
from opgold.oracle.cases.data.patterns import PEPPERED
from opgold.oracle.cases.plan.factors import Level, Role, takes_any_data
from opgold.oracle.cases.plan.form import Form
from opgold.oracle.cases.plan.stage import Stage, data
from opgold.oracle.cases.recipe import Recipe, mixed_length
from opgold.spec.call import Call, first_output
from opgold.spec.rules.mixing import mixing_of
from opgold.spec.schema import ONLY_IN
from opgold.spec.vocabulary import expand


def _is_plainly_empty(call: Call) -> bool:
    """Either the rows are empty, or there are none.

    Correct kernels differ on the rest: NumPy's own max refuses no rows of no elements, and 1/√width has no value at 0.
    """
    return not mixing_of(call).axes or bool(mixed_length(call)) != all(first_output(call))


def _empties(stage: Stage, forms: list[Form], only_plain: bool) -> Iterator[Recipe]:
    for form in forms:
        for letter in form.capitals:
            recipe = form.recipe({letter: 0}, {})[0]
            if stage.space.work_of(recipe) is not None and (outline := recipe.outline()):
                yield from [recipe] * (_is_plainly_empty(outline) or not only_plain)


def an_empty_axis(stage: Stage) -> Iterator[Recipe]:
    return _empties(stage, stage.space.sized[:1], only_plain=True)


def empty_axes(stage: Stage) -> Iterator[Recipe]:
    return _empties(stage, stage.space.sized[1:4], only_plain=True)


def every_empty_axis(stage: Stage) -> Iterator[Recipe]:
    return _empties(stage, stage.space.sized, only_plain=False)


def overlaps(stage: Stage) -> Iterator[Recipe]:
    """An operand is a view of the tensor that an in-place op writes."""
    space = stage.space
    for length in (5, 70) if space.name == space.op.in_place and not space.claim.layouts else ():
        for form in space.sized[:2]:
            for recipe in stage.case(form, **dict.fromkeys(form.capitals, length)):
                first, *others = recipe.slots
                for index, slot in enumerate(others, 1):
                    if space.op.params[slot.param].promoted and slot.shape == first.shape and not slot.dtype:
                        layouts = OVERLAPS if slot.shape[-2:] == (length, length) else OVERLAPS[:2]
                        written = recipe.with_slot(0, layout="offset")
                        yield from (written.with_slot(index, layout=layout) for layout in layouts)


def every_value(stage: Stage) -> Iterator[Recipe]:
    """Of a type of 16 bits or fewer, for a function of one argument."""
    space, form = stage.space, stage.space.sized[0]
    outline, size = form.plain.outline(), space.dtype.dtype.itemsize
    is_unary = len(form.plain.slots) == 1 and outline and mixing_of(outline).is_elementwise
    if is_unary and space.dtype.inexact and size <= 2:
        settings = (level for level in space.levels if level.role is Role.PARAMETER and space.allows(form, level))
        others = [[level] for level in settings if not level.is_strided and not space.is_plain(form, level)]
        lengths = dict.fromkeys(form.capitals, 1) | {"N": 1 << 8 * size}
        for levels in [list[Level](), *others]:
            yield from stage.case(form, *levels, data("every"), most_work=None, **lengths)


def extremes_in_each_tensor(stage: Stage) -> Iterator[Recipe]:
    """Even a bias meets a NaN and an infinity, or integers too wide for a float."""
    space, seen = stage.space, set[str]()
    if space.dtype.inexact and (space.claim.finite or not {"nan", "specials"} & set(space.patterns)):
        return
    others = PEPPERED if PEPPERED in space.patterns else "normal"
    for recipe in (recipe for form in space.forms for recipe in stage.case(form, data(others), N=21)):
        for index, slot in enumerate(recipe.slots):
            if slot.param not in seen and takes_any_data(recipe, slot):
                seen.add(slot.param)
                patterns = ("nan", "inf") if space.dtype.inexact else ("bits",)
                yield from (recipe.with_slot(index, data=pattern) for pattern in patterns)


def corners(stage: Stage) -> Iterator[Recipe]:
    """Those that the op's entry lists."""
    space = stage.space
    for corner in space.op.corners:
        if space.dtype.name in expand(corner.get(ONLY_IN, ["all"])):
            template = {name: value for name, value in corner.items() if name != ONLY_IN}
            required = {n: value for n, value in space.forms[0].settings.items() if n not in template}
            recipe = replace(space.forms[0], template=template, settings=required).recipe({"N": 67}, {})[0]
            yield from [recipe] * (space.work_of(recipe) is not None)
