"""Steps with few cases, each of them large."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from math import prod

from opgold.oracle.cases.plan.form import Form
from opgold.oracle.cases.plan.lengths import TILES, Length
from opgold.oracle.cases.plan.stage import MOST_WORK, Effort, Stage, data
from opgold.oracle.cases.recipe import Recipe
from opgold.spec.call import first_output
from opgold.spec.dtypes import Shape

_LADDER = (133, 325, 645, 1285, 2565, 5125, 10245, 20485, 40965, 81925)
_PAST_16_BITS = 80_000
_POWERS = tuple(1 << power for power in range(16, 4, -1))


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


def _longest(stage: Stage, form: Form, letters: Sequence[str], tile: int, most: int) -> dict[str, int]:
    """The first letter is as long as the budget allows, while the others are past a tile."""
    for length in (length for length in _POWERS if length >= tile):
        classes = dict.fromkeys(letters, Length(tile + 1, True)) | {letters[0]: Length(length + 3, True)}
        if (least := stage.space.least(form, classes)) and least.work <= most:
            return least.lengths
    return {}


def large_together(stage: Stage) -> Iterator[Recipe]:
    """A kernel chooses how to split its work from all of its lengths at once."""
    space, budget = stage.space, stage.budget
    if not (space.is_usual_dtype or (budget.is_tiled and space.is_main_dtype)):
        return
    for form in [form for form in space.sized if len(form.inner_letters) > 1][:1]:
        for letter, tile in product(form.inner_letters, TILES[:3] if budget.is_tiled else TILES[:2]):
            letters = [letter, *(other for other in form.inner_letters if other != letter)]
            if lengths := _longest(stage, form, letters, tile, budget.most(9 << 15, stage.most_work)):
                yield from stage.case(form, data(space.telling[0]), most_work=budget.most(9 << 15, stage.most_work), **lengths)
        if space.is_usual_dtype:
            yield from stage.case(form, data("normal"), most_work=None, **{"N": 1027, form.inner_letters[1]: 1031})
