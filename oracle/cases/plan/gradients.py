"""Steps that only a backward op takes."""

from collections.abc import Iterator

from opgold.oracle.cases.plan.factors import Level, Role
from opgold.oracle.cases.plan.lengths import Length
from opgold.oracle.cases.plan.stage import Stage
from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.cases.templates import LONG_LETTER
from opgold.spec.gradients.signature import GRAD

_LONG_BATCH, _MOST_FORMS = Length(4096), 2


def _incoming_levels(stage: Stage) -> list[Level]:
    return [level for level in stage.space.levels if level.role is Role.INCOMING and level.value]


def each_incoming(stage: Stage) -> Iterator[Recipe]:
    for level in _incoming_levels(stage):
        yield from stage.in_first(stage.space.sized, level, N=Length(16))


def _sums_over(recipe: Recipe, length: int) -> bool:
    """Whether some tensor's gradient adds up the elements along an axis of at least this length."""
    is_long = {slot.param: max(slot.shape, default=0) >= length for slot in recipe.slots}
    return is_long.get(GRAD, False) and not all(is_long.values())


def long_batches(stage: Stage) -> Iterator[Recipe]:
    """A weight's gradient is a sum over the batch. Terms of one sign stall a 16-bit accumulator."""
    positive = [level for level in _incoming_levels(stage) if level.value == "positive"]
    found: list[Recipe] = []
    for form in stage.space.sized if positive else ():
        for letter in [letter for letter in form.capitals if letter != LONG_LETTER][:1]:
            recipes = stage.case(form, *positive, most_work=1 << 18, **{letter: _LONG_BATCH})
            found += [recipe for recipe in recipes if _sums_over(recipe, _LONG_BATCH.least)]
        if len(found) >= _MOST_FORMS:
            break
    return iter(found)
