"""Steps that only a backward op takes."""

from collections.abc import Iterator
from functools import cache
from itertools import product

from opgold.oracle.cases.plan.factors import Given, Level, Role
from opgold.oracle.cases.plan.form import Form
from opgold.oracle.cases.plan.lengths import Length
from opgold.oracle.cases.plan.stage import Stage
from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.cases.templates import LONG_LETTER
from opgold.spec.gradients.signature import GRAD, differentiable_params

_LONG_BATCH, _MOST_FORMS = Length(4096), 2
# Each is a little past a block of terms. The first that the budget allows is taken.
_LONG_SUMS, _MOST_WORK = (4101, 1029, 261), 1 << 18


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
            recipes = stage.case(form, *positive, most_work=_MOST_WORK, **{letter: _LONG_BATCH})
            found += [recipe for recipe in recipes if _sums_over(recipe, _LONG_BATCH.least)]
        if len(found) >= _MOST_FORMS:
            break
    return iter(found)


def _long_axes(recipe: Recipe, length: int) -> set[int]:
    """Of the incoming gradient. Its last axis is -1 at any rank."""
    shape = next((slot.shape for slot in recipe.slots if slot.param == GRAD), ())
    return {axis if axis < len(shape) - 1 else -1 for axis, n in enumerate(shape) if n >= length and n % 4}


def _giving(stage: Stage, form: Form, name: str) -> list[Level] | None:
    """What makes a form have this tensor, if anything does."""
    if any(slot.param == name for slot in form.plain.slots):
        return []
    own = (level for level in stage.space.options(form) if level.name == name and isinstance(level.value, Given))
    return next(([level] for level in own if not level.is_strided), None)


def long_sums(stage: Stage) -> Iterator[Recipe]:
    """Each further tensor, such as a bias, meets each axis of the incoming gradient at a long length with a tail."""
    space, covered = stage.space, set[tuple[str, int]]()
    if not (space.op.forward and space.is_usual_dtype):
        return

    @cache
    def grown(number: int, letter: str, length: int) -> tuple[dict[str, int], set[int]]:
        lengths = dict.fromkeys(space.forms[number].letters, 2) | {letter: length}
        return lengths, _long_axes(space.forms[number].recipe(lengths, {})[0], length - 4)

    giving = cache(lambda number, name: _giving(stage, space.forms[number], name))
    names = differentiable_params(space.op.forward)[1:]
    for length, name, (number, form) in product(_LONG_SUMS, names, enumerate(space.forms)):
        for lengths, axes in (grown(number, letter, length) for letter in form.letters):
            if any((name, axis) not in covered for axis in axes) and (levels := giving(number, name)) is not None:
                for recipe in stage.case(form, *levels, most_work=_MOST_WORK, **lengths):
                    covered.update(product((slot.param for slot in recipe.slots), _long_axes(recipe, length - 4)))
                    covered.update(product([name], axes))
                    yield recipe
