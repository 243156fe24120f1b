"""Large cases in which the layouts, data and settings are unusual too. Each is costly, so it tries all at once."""

from collections.abc import Iterator, Sequence
from itertools import combinations, islice, permutations, product

from opgold.oracle.cases.plan.factors import Given, Level, Role
from opgold.oracle.cases.plan.form import Form
from opgold.oracle.cases.plan.large import longest
from opgold.oracle.cases.plan.lengths import RAGGED, WHOLE
from opgold.oracle.cases.plan.stage import Stage, aligned
from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.cases.templates import LONG_LETTER
from opgold.spec.call import first_output
from opgold.spec.dtypes import Shape

_MOST_PAIRS = 9
_SECOND_AXES = ((35, RAGGED), (128, WHOLE), (256, RAGGED))  # With the alignment of the longer one.
_BROADCAST = Given("broadcast")
_PlacedAxis = tuple[str | None, int]  # By tensor, with None for the result, and by place from the end.


def _shapes(recipe: Recipe) -> list[tuple[str | None, Shape]]:
    """The result counts where there is nothing else."""
    if recipe.slots:
        return [(slot.param, slot.shape) for slot in recipe.slots]
    return [(None, first_output(outline))] if (outline := recipe.outline()) else []


def _axes_of(form: Form, recipe: Recipe, letter: str) -> set[_PlacedAxis]:
    """Those that grow with a letter."""
    pairs = zip(_shapes(recipe), _shapes(form.recipe({letter: 999}, {})[0]), strict=False)
    return {(name, i) for (name, shape), (_, other) in pairs for i in range(-len(shape), 0) if shape[i] != other[i]}


def _with_settings(stage: Stage, form: Form, levels: list[Level]) -> list[Level]:
    """With a drawn value for each further parameter that goes with the others."""
    for level in stage.draws.shuffled(
        [level for level in stage.space.options(form) if not isinstance(level.value, Given)]
    ):
        is_new = all(other.factor != level.factor for other in levels)
        if is_new and stage.space.made(form, [*levels, level], {}, stage.draws):
            levels = [*levels, level]
    return levels


def _repeating(stage: Stage, form: Form, *levels: Level) -> list[Level]:
    """All at once, but each tensor of the form that may have a stride of 0 has one."""
    own = (
        level for level in stage.space.options(form) if level.value == _BROADCAST and stage.space.is_plain(form, level)
    )
    return stage.all_at_once(form, *own, *levels)


def _dense(stage: Stage, _: Form, *levels: Level) -> list[Level]:
    return [*levels, stage.any_data(stage.space.patterns)]


def _drawn_levels(stage: Stage, form: Form, *levels: Level) -> list[Level]:
    """Mostly all at once. Tuned code may take only dense tensors, so some cases have those."""
    layouts = stage.draws.pick([*[Stage.all_at_once] * 5, _repeating, _repeating, _dense])
    own = layouts(stage, form, *levels)
    return _with_settings(stage, form, own) if stage.draws.pick((True, True, False)) else own


def longest_at_once(stage: Stage) -> Iterator[Recipe]:
    """Each axis of each tensor is very long while all else is unusual too."""
    space, seen = stage.space, set[_PlacedAxis]()
    most = stage.budget.most(9 << 13, 9 << (17 if space.is_usual_dtype else 15))
    for form in space.forms if space.is_main_dtype else ():
        for letter in form.letters if space.is_usual_dtype else form.capitals:
            if not (axes := _axes_of(form, form.plain, letter)) <= seen:
                seen |= axes
                others = dict.fromkeys([name for name in form.inner_letters if name != letter][:1], 2)
                yield from longest(stage, form, stage.all_at_once(form, aligned(RAGGED)), letter, others, most)
                levels = _with_settings(stage, form, stage.all_at_once(form, aligned(WHOLE)))
                yield from longest(stage, form, levels, letter, others, 9 * most // 8)
                levels = _repeating(stage, form, aligned(stage.draws.pick((WHOLE, RAGGED))))
                yield from longest(stage, form, _with_settings(stage, form, levels), letter, others, 9 << 13)


def _pairs(stage: Stage) -> Iterator[tuple[Form, Sequence[str], int, int]]:
    """A form and two of its letters, with the second one's length and the most work."""
    forms = [form for form in stage.space.sized if len(form.inner_letters) > 1]
    higher = [form for form in forms if len(form.inner_letters) > 2]
    for form in forms[:1]:
        for letters in permutations(form.inner_letters[:2]):
            yield from ((form, letters, *sizes) for sizes in ((68, 9 << 17), (128, 9 << 17)))
    for places in permutations(range(3), 2) if higher else ():
        form = stage.draws.pick(higher)
        yield form, [form.inner_letters[place] for place in places], 264, 9 << 16


def pairs_at_once(stage: Stage) -> Iterator[Recipe]:
    """Two of the axes that kernels tile are long while all else is unusual too."""
    for form, (letter, second), length, most in _pairs(stage) if stage.space.is_usual_dtype else ():
        is_whole = length % 64 == 0 and stage.draws.pick((True, True, False))
        levels = stage.all_at_once(form, aligned(WHOLE if is_whole else RAGGED))
        levels = stage.draws.pick([levels, _with_settings(stage, form, levels)])
        yield from longest(stage, form, levels, letter, {second: length}, stage.budget.most(most, most))


def options_on_long_rows(stage: Stage) -> Iterator[Recipe]:
    """The covering design cannot afford a long row for each value of a parameter that has many."""
    space, seen = stage.space, set[Level]()
    for form in space.sized if space.is_main_dtype else ():
        for level in space.options(form):
            if not level.is_strided and level not in seen and LONG_LETTER in form.capitals:
                seen.add(level)
                levels = stage.all_at_once(form, level, aligned(stage.draws.pick((WHOLE, RAGGED))))
                yield from longest(stage, form, levels, LONG_LETTER, {}, stage.budget.most(9 << 12, 9 << 14))


def result_dtypes(stage: Stage) -> Iterator[Recipe]:
    """An op that only fills or converts has a loop for each dtype that it can give."""
    space = stage.space
    names = [name for name, param in space.op.params.items() if param.type == "dtype" and name != space.typed_by]
    # Libraries differ on a fill value that the dtype cannot hold, which one in a tensor may be.
    forms = [form for form in space.sized if all(slot.shape for slot in form.plain.slots)]
    kinds = (Stage.all_at_once, RAGGED, 2), (_repeating, WHOLE, 2), (_dense, RAGGED, 128)
    for name in names if space.is_main_dtype and not space.mixes else ():
        for level in (Level(Role.PARAMETER, name, dtype) for dtype in space.op.params[name].among):
            own = [form for form in forms if len(form.inner_letters) > 1 and space.allows(form, level)]
            for layouts, alignment, rows in kinds if own else ():
                form = stage.draws.pick(own)
                levels, (letter, second, *_) = layouts(stage, form, level, aligned(alignment)), form.inner_letters
                yield from longest(stage, form, levels, letter, {second: rows}, 9 << (12 if rows > 2 else 13))


def forms_at_once(stage: Stage) -> Iterator[Recipe]:
    """A rare form often has code of its own. Each of its axes gets past a tile, and each window past a vector."""
    space, draws = stage.space, stage.draws
    for form in space.forms if space.is_main_dtype else ():
        if space.is_usual_dtype and form.capitals:
            yield from stage.case(form, *_drawn_levels(stage, form), **dict.fromkeys(form.capitals, 2))
        for letter in (letter for letter in form.letters if _axes_of(form, form.plain, letter)):
            if letter.isupper():
                levels = _drawn_levels(stage, form, aligned(draws.pick((WHOLE, RAGGED))))
                yield from longest(stage, form, levels, letter, {}, stage.budget.most(9 << 11, 9 << 13))
                continue
            for length in (9, 16):
                lengths = {letter: length, draws.pick(form.capitals or ["N"]): 64, LONG_LETTER: 67}
                yield from stage.case(form, *_drawn_levels(stage, form), most_work=9 << 15, **lengths)


def _distinct_pairs(stage: Stage) -> Iterator[tuple[Form, tuple[str, str]]]:
    """Two letters of a form, unless their axes have all met before. The commonest form is first, then higher ranks."""
    space, seen = stage.space, set[frozenset[_PlacedAxis]]()
    commonest = [form for form in space.sized if len(form.capitals) > 1][:1]
    for form in commonest + sorted(space.forms, key=lambda form: -min(len(form.capitals), 4)):
        letters = list(dict.fromkeys(form.inner_letters + form.capitals))[:4]
        axes = {letter: _axes_of(form, form.plain, letter) for letter in letters}
        for one, other in combinations(letters, 2):
            if not (met := set(map(frozenset, product(axes[one], axes[other])))) <= seen:
                seen |= met
                yield form, (one, other)


def every_pair_at_once(stage: Stage) -> Iterator[Recipe]:
    """Any two axes are past a tile together, in whole tiles and with tails, while all else is unusual too."""
    most = stage.budget.most(9 << 14, 9 << 15)
    for form, (one, other) in islice(_distinct_pairs(stage), _MOST_PAIRS if stage.space.is_main_dtype else 0):
        for (letter, second), (length, alignment) in product(permutations((one, other)), _SECOND_AXES):
            yield from longest(
                stage, form, _drawn_levels(stage, form, aligned(alignment)), letter, {second: length}, most
            )
