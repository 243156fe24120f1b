"""Large cases in which the layouts, data and settings are unusual too. Each is costly, so it tries all at once."""

from collections.abc import Iterator, Sequence
from itertools import permutations, product

from opgold.oracle.cases.plan.factors import Given, Level
from opgold.oracle.cases.plan.form import Form
from opgold.oracle.cases.plan.large import longest
from opgold.oracle.cases.plan.lengths import RAGGED, WHOLE
from opgold.oracle.cases.plan.stage import Stage, aligned, data
from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.cases.templates import LONG_LETTER

_SECOND_LENGTHS = (17, 32, 33, 64, 67, 128, 131, 256, 259, 512)
_DRAWN_CASES = 28


def _axes_of(form: Form, recipe: Recipe, letter: str) -> set[tuple[str, int]]:
    """Those that grow with a letter, by tensor and by place from the end."""
    grown = form.recipe({letter: 999}, {})[0]
    pairs = ((slot.param, slot.shape, other.shape) for slot, other in zip(recipe.slots, grown.slots, strict=True))
    return {
        (name, axis) for name, shape, other in pairs for axis in range(-len(shape), 0) if shape[axis] != other[axis]
    }


def _with_settings(stage: Stage, form: Form, levels: list[Level]) -> list[Level]:
    """With a drawn value for each further parameter that goes with the others."""
    for level in stage.draws.shuffled([level for level in stage.options(form) if not isinstance(level.value, Given)]):
        is_new = all(other.factor != level.factor for other in levels)
        if is_new and stage.space.made(form, [*levels, level], {}, stage.draws):
            levels = [*levels, level]
    return levels


def longest_at_once(stage: Stage) -> Iterator[Recipe]:
    """Each axis of each tensor is very long while all else is unusual too."""
    space, seen = stage.space, set[tuple[str, int]]()
    most = stage.budget.most(9 << 13, 9 << (17 if space.is_usual_dtype else 15))
    for form in space.forms if space.is_main_dtype else ():
        for letter in form.letters if space.is_usual_dtype else form.capitals:
            if not (axes := _axes_of(form, space.plain[form], letter)) <= seen:
                seen |= axes
                others = dict.fromkeys([name for name in form.inner_letters if name != letter][:1], 2)
                yield from longest(stage, form, stage.all_at_once(form, aligned(RAGGED)), letter, others, most)
                levels = _with_settings(stage, form, stage.all_at_once(form, aligned(WHOLE)))
                yield from longest(stage, form, levels, letter, others, 9 * most // 8)


def _pairs(stage: Stage) -> Iterator[tuple[Form, Sequence[str], int, int]]:
    """A form and two of its letters, with the second one's length and the most work."""
    forms = [form for form in stage.space.sized if len(form.inner_letters) > 1]
    higher = [form for form in forms if len(form.inner_letters) > 2]
    for form in forms[:1]:
        for letters in permutations(form.inner_letters[:2]):
            yield from ((form, letters, *sizes) for sizes in ((68, 9 << 17), (128, 9 << 17)))
    for places, length in product(permutations(range(3), 2), (68, 264) if higher else ()):
        form = stage.draws.pick(higher)
        yield form, [form.inner_letters[place] for place in places], length, 9 << 16
    for form in sorted(higher, key=lambda form: -min(len(form.capitals), 4))[:1]:
        yield from ((form, letters, 64, 9 << 14) for letters in permutations(form.capitals[:4], 2))


def pairs_at_once(stage: Stage) -> Iterator[Recipe]:
    """Two axes are long while all else is unusual too."""
    for form, (letter, second), length, most in _pairs(stage) if stage.space.is_usual_dtype else ():
        is_whole = length % 64 == 0 and stage.draws.pick((True, True, False))
        levels = stage.all_at_once(form, aligned(WHOLE if is_whole else RAGGED))
        levels = stage.draws.pick([levels, _with_settings(stage, form, levels)])
        yield from longest(stage, form, levels, letter, {second: length}, stage.budget.most(most, most))


def options_on_long_rows(stage: Stage) -> Iterator[Recipe]:
    """The covering design cannot afford a long row for each value of a parameter that has many."""
    space, seen = stage.space, set[Level]()
    for form in space.sized if space.is_main_dtype else ():
        for level in stage.options(form):
            if not level.is_strided and level not in seen and LONG_LETTER in form.capitals:
                seen.add(level)
                levels = stage.all_at_once(form, level, aligned(stage.draws.pick((WHOLE, RAGGED))))
                yield from longest(stage, form, levels, LONG_LETTER, {}, stage.budget.most(9 << 12, 9 << 14))


def _drawn_levels(stage: Stage, form: Form) -> list[Level]:
    space, draws = stage.space, stage.draws
    pattern = draws.pick([*space.patterns[-1:] * len(space.patterns), *space.patterns])
    levels = [data(pattern), aligned(draws.pick((WHOLE, RAGGED)))]
    repeating = [level for level in stage.options(form) if level.value == Given("broadcast")]
    broadcast = stage.all_at_once(form, *levels, *draws.shuffled(repeating)[:1])
    levels = draws.pick([levels, stage.all_at_once(form, *levels), broadcast])
    return _with_settings(stage, form, levels) if draws.pick((True, False)) else levels


def drawn_at_once(stage: Stage) -> Iterator[Recipe]:
    """Between the corners that the other steps aim at, any two axes of any form are long."""
    space, draws = stage.space, stage.draws
    forms = [form for form in space.forms if len(form.capitals) > 1 and space.is_main_dtype]
    for _ in range(_DRAWN_CASES if forms else 0):
        form = draws.pick(forms)
        letter, second, *others = draws.shuffled(form.capitals)
        lengths = {name: draws.pick((1, 2)) for name in others} | {second: draws.pick(_SECOND_LENGTHS)}
        most = draws.pick((9 << 13, 9 << 14, 9 << 15))
        yield from longest(stage, form, _drawn_levels(stage, form), letter, lengths, stage.budget.most(most, 2 * most))
