"""Valid calls with one thing broken. Whether that breaks a rule is for the binder to say."""

from collections.abc import Iterator

from opgold.oracle.cases.data.makers import INVALIDS
from opgold.oracle.cases.plan.space import Space
from opgold.oracle.cases.recipe import Recipe
from opgold.spec.binding import with_defaults
from opgold.spec.errors import OpError


def _broken(recipe: Recipe, space: Space) -> Iterator[Recipe]:
    for name, param in recipe.op.params.items():
        if param.of:
            rank = len(next((slot.shape for slot in recipe.slots if slot.param == param.of), ())) + param.new_axes
            yield from (recipe.with_attr(name, (n,) if param.type == "axes" else n) for n in (rank, -rank - 1))
    for index, slot in enumerate(recipe.slots):
        yield from (recipe.with_slot(index, data=invalid) for invalid in INVALIDS)
        for axis, length in enumerate(slot.shape):
            longer = [length + 7, *(limit.rounded_up(length + 7) for _, limit in space.claim.limits)]
            shapes = ((*slot.shape[:axis], n, *slot.shape[axis + 1 :]) for n in longer)
            yield from (recipe.with_slot(index, shape=shape) for shape in shapes)


def _can_be_sent(recipe: Recipe) -> bool:
    """Each argument must have the right type on its own."""
    try:
        with_defaults(recipe.name, recipe.metas())
    except OpError:
        return False
    return True


def invalid_recipes(space: Space) -> Iterator[Recipe]:
    for form in space.sized[:3]:
        for recipe in _broken(space.in_claimed_layouts(form.recipe({"N": 6}, {})[0]), space):
            if _can_be_sent(recipe) and space.claim.covers(recipe):
                yield space.claim.with_claimed_data(recipe)
