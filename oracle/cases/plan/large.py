"""Steps with few cases, each of them large."""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from math import prod

from opgold.oracle.cases.plan.factors import Level
from opgold.oracle.cases.plan.form import Form
from opgold.oracle.cases.plan.lengths import TILES, WHOLE, Length
from opgold.oracle.cases.plan.stage import MOST_WORK, Effort, Stage, data
from opgold.oracle.cases.recipe import Recipe
from opgold.spec.call import first_output
from opgold.spec.dtypes import Shape

_LADDER = (133, 325, 645, 1285, 2565, 5125, 10245, 20485, 40965, 81925)
_PAST_16_BITS = 80_000
# Most gradients depend on these only through a fused activation.
_ADDENDS = ("bias", "running_mean")
_POWERS = tuple(1 << power for power in range(15, 4, -1))


def _shape(recipe: Recipe, tensor: str | None) -> Shape:
    """Of a parameter's first tensor, or without a name of the first output."""
    if tensor:
        return next((slot.shape for slot in recipe.slots if slot.param == tensor), ())
    return first_output(outline) if (outline := recipe.outline()) else ()


def _reaching(
    stage: Stage, tensor: str | None, size_of: Callable[[Shape], int], sizes: list[int], *levels: Level
) -> Iterator[Recipe]:
    """One letter grows until the tensor has the first of these sizes that the budget allows."""
    space, most = stage.space, max(stage.most_work, MOST_WORK[Effort.DEEP])
    for size, small, form in product(sizes, (2, 1), space.forms):
        others = dict.fromkeys(form.letters, small)
        # The last letter comes first, since a table's further rows may never be read.
        for letter in reversed(form.letters) if _shape(form.plain, tensor) else ():
            recipes = [form.recipe(others | {letter: length}, {})[0] for length in (_LADDER[-1], 1)]
            if size_of(_shape(recipes[0], tensor)) >= size > size_of(_shape(recipes[1], tensor)):
                lengths = (others | {letter: length} for length in _LADDER)
                enough = next(n for n in lengths if size_of(_shape(form.recipe(n, {})[0], tensor)) >= size)
                if found := stage.case(form, *levels, most_work=most, **enough):
                    yield from found
                    return


def _tensors(stage: Stage) -> dict[str | None, int]:
    """With the highest rank of each."""
    names = dict.fromkeys([*(slot.param for form in stage.space.forms for slot in form.plain.slots), None])
    return {name: max(len(_shape(form.plain, name)) for form in stage.space.forms) for name in names}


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
    smooth = [
        level for level in space.levels if space.op.forward and (level.name, level.value) == ("activation", "silu")
    ]
    for tensor, rank in _tensors(stage).items() if space.is_usual_dtype else ():
        sizes = [_PAST_16_BITS, 5120, 1280] * bool(rank)
        yield from _reaching(stage, tensor, prod, sizes)
        if smooth and tensor in _ADDENDS:  # Behind a product, the largest would take many seconds to judge.
            yield from _reaching(stage, tensor, prod, sizes[stage.budget.is_tiled :], *smooth)
    for form in space.sized[:2]:
        for letter in form.capitals if space.is_usual_dtype else form.inner_letters[1:2]:
            yield from stage.case(form, most_work=None, **dict.fromkeys(form.capitals, 1) | {"N": 2, letter: 65539})


def longest(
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


def large_together(stage: Stage) -> Iterator[Recipe]:
    """A kernel chooses how to split its work from all of its lengths at once."""
    space, budget = stage.space, stage.budget
    form = next((form for form in space.sized if len(form.inner_letters) > 1), None)
    if not form or not (space.is_usual_dtype or (budget.is_tiled and space.is_main_dtype)):
        return
    plain, most = [data(space.telling[0])], budget.most(9 << 15, stage.most_work)
    for letter, tile in product(form.inner_letters, TILES[:3] if budget.is_tiled else TILES[:2]):
        others = {name: tile + 1 for name in form.inner_letters if name != letter}
        yield from longest(
            stage, form, plain, letter, others, most if tile == TILES[0] or space.is_usual_dtype else most // 4
        )
    for letter in form.inner_letters if budget.is_tiled and space.is_usual_dtype else ():  # Tiles with no tail at all.
        yield from stage.case(form, *plain, most_work=most, **dict.fromkeys(form.inner_letters, 128) | {letter: 256})
    if space.is_usual_dtype:
        first, second = form.inner_letters[:2]
        yield from stage.case(form, data("normal"), most_work=None, **{first: 1027, second: 1031})
