"""Steps with few cases, each of them large."""

from collections.abc import Callable, Iterator, Sequence
from itertools import permutations, product
from math import prod

from opgold.oracle.cases.plan.factors import Given, Level
from opgold.oracle.cases.plan.form import Form
from opgold.oracle.cases.plan.lengths import RAGGED, TILES, WHOLE, Length
from opgold.oracle.cases.plan.stage import MOST_WORK, Effort, Stage, aligned, data
from opgold.oracle.cases.recipe import Recipe
from opgold.spec.call import first_output
from opgold.spec.dtypes import Shape

_LADDER = (133, 325, 645, 1285, 2565, 5125, 10245, 20485, 40965, 81925)
_PAST_16_BITS = 80_000
_POWERS = tuple(1 << power for power in range(15, 4, -1))


def _shape(recipe: Recipe, tensor: str | None) -> Shape:
    """Of a parameter's first tensor, or without a name of the first output."""
    if tensor:
        return next((slot.shape for slot in recipe.slots if slot.param == tensor), ())
    return first_output(outline) if (outline := recipe.outline()) else ()


def _reaching(stage: Stage, tensor: str | None, size_of: Callable[[Shape], int], sizes: list[int]) -> Iterator[Recipe]:
    """One letter grows until the tensor has the first of these sizes that the budget allows."""
    space, most = stage.space, max(stage.most_work, MOST_WORK[Effort.DEEP])
    for size, small, form in product(sizes, (2, 1), space.forms):
        others = dict.fromkeys(form.letters, small)
        # The last letter comes first, since a table's further rows may never be read.
        for letter in reversed(form.letters) if _shape(space.plain[form], tensor) else ():
            recipes = [form.recipe(others | {letter: length}, {})[0] for length in (_LADDER[-1], 1)]
            if size_of(_shape(recipes[0], tensor)) >= size > size_of(_shape(recipes[1], tensor)):
                lengths = (others | {letter: length} for length in _LADDER)
                enough = next(n for n in lengths if size_of(_shape(form.recipe(n, {})[0], tensor)) >= size)
                if found := stage.case(form, most_work=most, **enough):
                    yield from found
                    return


def _tensors(stage: Stage) -> dict[str | None, int]:
    """With the highest rank of each."""
    names = dict.fromkeys([*(slot.param for recipe in stage.space.plain.values() for slot in recipe.slots), None])
    return {name: max(len(_shape(recipe, name)) for recipe in stage.space.plain.values()) for name in names}


def long_axes(stage: Stage) -> Iterator[Recipe]:
    """Each axis of each tensor gets long with a tail, even a bias's, a table's or a kernel's."""
    for tensor, rank in _tensors(stage).items():
        for axis in [*range(rank - 1), -1] if rank else ():

            def with_tail(shape: Shape, axis: int = axis) -> int:
                return shape[axis] if -len(shape) <= axis < len(shape) and shape[axis] % 4 else 0

            yield from _reaching(stage, tensor, with_tail, [129])


def large_tensors(stage: Stage) -> Iterator[Recipe]:
    """Each tensor outgrows a 16-bit offset, and the rows outgrow a GPU's 65,535 blocks."""
    space = stage.space
    for tensor, rank in _tensors(stage).items() if space.is_usual_dtype else ():
        yield from _reaching(stage, tensor, prod, [_PAST_16_BITS, 5120, 1280] * bool(rank))
    for form in space.sized[:2]:
        for letter in form.capitals if space.is_usual_dtype else form.inner_letters[1:2]:
            yield from stage.case(form, most_work=None, **dict.fromkeys(form.capitals, 1) | {"N": 2, letter: 65539})


def _longest(
    stage: Stage, form: Form, levels: Sequence[Level], letter: str, others: dict[str, int], most: int
) -> list[Recipe]:
    """With one letter as long as the budget allows. It is at least as long as the others."""
    is_whole = any(level.value == WHOLE for level in levels)
    for power in (power for power in _POWERS if power >= max(others.values(), default=0) - 1):
        lengths = others | {letter: power + (power // 8 if is_whole else 3)}
        least = stage.space.least(form, {name: Length(length, True) for name, length in lengths.items()})
        if least and least.work <= most and (found := stage.case(form, *levels, most_work=most, **lengths)):
            return found
    return []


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
                others = {name: 2 for name in form.inner_letters if name != letter}
                others = dict(list(others.items())[:1])
                yield from _longest(stage, form, stage.all_at_once(form, aligned(RAGGED)), letter, others, most)
                levels = _with_settings(stage, form, stage.all_at_once(form, aligned(WHOLE)))
                yield from _longest(stage, form, levels, letter, others, 9 * most // 8)


def large_together(stage: Stage) -> Iterator[Recipe]:
    """A kernel chooses how to split its work from all of its lengths at once."""
    space, budget = stage.space, stage.budget
    form = next((form for form in space.sized if len(form.inner_letters) > 1), None)
    if not form or not (space.is_usual_dtype or (budget.is_tiled and space.is_main_dtype)):
        return
    plain, most = [data(space.telling[0])], budget.most(9 << 15, stage.most_work)
    for letter, tile in product(form.inner_letters, TILES[:3] if budget.is_tiled else TILES[:2]):
        others = {name: tile + 1 for name in form.inner_letters if name != letter}
        yield from _longest(
            stage, form, plain, letter, others, most if tile == TILES[0] or space.is_usual_dtype else most // 4
        )
    if space.is_usual_dtype:
        first, second = form.inner_letters[:2]
        yield from stage.case(form, data("normal"), most_work=None, **{first: 1027, second: 1031})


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
        yield from _longest(stage, form, levels, letter, {second: length}, stage.budget.most(most, most))
