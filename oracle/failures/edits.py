"""Small changes to a recipe. Many give an invalid call, which the caller leaves out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any

from opgold.oracle.cases.data.layouts import CONTIGUOUS, LAYOUTS, ROWS_SWAPPED, changes_anything
from opgold.oracle.cases.recipe import Recipe, resized
from opgold.spec.made import MAKERS

Place = tuple[int, int]  # A slot, and an axis of it.
# A length in a recipe, and what the recipe is with another length there.
Handle = tuple[int, Callable[[int], Recipe]]
MOST_PAIRS = 12


def is_program(recipe: Recipe) -> bool:
    """Its instructions may broadcast, or take any rank, where the kernel that stands for it was never meant to."""
    return (recipe.op.forward or recipe.op).name in MAKERS


def axes_resized(recipe: Recipe, places: Sequence[Place], new: int) -> Recipe:
    for index, axis in places:
        shape = recipe.slots[index].shape
        recipe = recipe.with_slot(index, shape=(*shape[:axis], new, *shape[axis + 1 :]))
    return recipe


def _rank(recipe: Recipe) -> int:
    return len(recipe.slots[0].shape) if recipe.slots else 0


def _with_axes(recipe: Recipe, rank: int, shape_of: Callable[[Any], Any], renumbered: Callable[[Any], Any]) -> Recipe:
    attrs = {name: renumbered(value) if recipe.op.params[name].of else value for name, value in recipe.attrs.items()}
    slots = (slot.replace(shape=shape_of(slot.shape)) if len(slot.shape) == rank else slot for slot in recipe.slots)
    return replace(recipe, slots=tuple(slots), attrs=attrs)


def without_axis(recipe: Recipe, gone: int, rank: int) -> Recipe:
    def renumbered(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(renumbered(axis) for axis in value if axis % rank != gone)
        return value - (value > gone) if value >= 0 else value + (value + rank < gone)

    return _with_axes(recipe, rank, lambda shape: shape[:gone] + shape[gone + 1 :], renumbered)


def with_axis(recipe: Recipe, length: int, place: int = 0) -> Recipe:
    rank = _rank(recipe)

    def renumbered(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(renumbered, value))
        return value + (value >= place) if value >= 0 else value - (value + rank < place)

    return _with_axes(recipe, rank, lambda shape: (*shape[:place], length, *shape[place:]), renumbered)


def _swapped(recipe: Recipe, one: int, other: int) -> Iterator[Recipe]:
    """Two axes change places. The attributes that name them follow, or stay."""
    rank, partner = _rank(recipe), {one: other, other: one}

    def renumbered(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(renumbered, value))
        return partner.get(value % rank, value % rank) - rank * (value < 0)

    def shape_of(shape: Any) -> Any:
        return tuple(shape[partner.get(axis, axis)] for axis in range(rank))

    return (_with_axes(recipe, rank, shape_of, each) for each in (renumbered, lambda value: value))


def of_higher_rank(recipe: Recipe) -> Iterator[Recipe]:
    """Each required tensor gains an axis, whatever its rank."""
    for before, after in (((2,), ()), ((), (2,))):
        grown = (
            slot.replace(shape=(*before, *slot.shape, *after)) if recipe.op.params[slot.param].required else slot
            for slot in recipe.slots
        )
        yield replace(recipe, slots=tuple(grown))


def reshaped(recipe: Recipe) -> Iterator[Recipe]:
    """With the same lengths on other axes."""
    rank = _rank(recipe)
    if is_program(recipe):
        return
    yield from (with_axis(recipe, 1, place) for place in range(rank + 1))
    yield from (each for pair in combinations(range(rank), 2) for each in _swapped(recipe, *pair))


def crosswise(recipe: Recipe) -> Iterator[Recipe]:
    """One tensor alone gains an axis or is broadcast, so that the result may be larger than any input."""
    for index, slot in enumerate(recipe.slots if len(recipe.slots) > 1 and not is_program(recipe) else ()):
        ones = (1,) * max(len(each.shape) for each in recipe.slots)
        shapes = [(3, *ones), (2, *slot.shape), slot.shape[1:], (*slot.shape[:-1], 1), (1, *slot.shape[1:])]
        yield from (recipe.with_slot(index, shape=shape) for shape in shapes)


def plainer(recipe: Recipe) -> Iterator[Recipe]:
    """Each without one attribute, tensor, layout, dtype or data of its own."""
    for name in recipe.attrs:
        yield replace(recipe, attrs={key: value for key, value in recipe.attrs.items() if key != name})
    for index in range(len(recipe.slots)):
        yield replace(recipe, slots=recipe.slots[:index] + recipe.slots[index + 1 :])
        for plain in ({"layout": CONTIGUOUS}, {"dtype": None}, {"data": None}):
            yield recipe.with_slot(index, **plain)


def handles(recipe: Recipe) -> list[Handle]:
    """Axes of one length may be one axis or several, so they change alone, in pairs, by position and all at once."""
    places: dict[int, list[Place]] = {}
    for index, slot in enumerate(recipe.slots):
        for axis, length in enumerate(slot.shape):
            places.setdefault(length, []).append((index, axis))
    given = (value for name, value in recipe.attrs.items() if recipe.op.params[name].type in ("shape", "int"))
    lengths = [n for value in given for n in (value if isinstance(value, tuple) else [value]) if n > 0]
    found: list[Handle] = [(length, partial(resized, recipe, length)) for length in dict.fromkeys([*places, *lengths])]
    for length, own in () if is_program(recipe) else places.items():
        from_end = {place: len(recipe.slots[place[0]].shape) - place[1] for place in own}
        groups = [tuple(place for place in own if from_end[place] == end) for end in sorted(set(from_end.values()))]
        pairs = [pair for pair in combinations(own, 2) if pair[0][0] != pair[1][0]][:MOST_PAIRS]
        groups = list(dict.fromkeys([*groups, *((place,) for place in own), *pairs]))
        found += [(length, partial(axes_resized, recipe, group)) for group in groups]
    return list({str(at(2 * length + 1)): (length, at) for length, at in found}.values())


def _with_layouts(recipe: Recipe) -> Iterator[Recipe]:
    yield replace(recipe, slots=tuple(slot.replace(layout=CONTIGUOUS) for slot in recipe.slots))
    for index, slot in enumerate(recipe.slots):
        yield from (recipe.with_slot(index, layout=each) for each in LAYOUTS if changes_anything(each, slot.shape))


def laid_out_anew(recipe: Recipe) -> Iterator[Recipe]:
    """In every layout, at ranks that tell them apart. Axes of length 1 would make several layouts alike."""
    grown = resized(recipe, 1, 2)
    for form in (with_axis(with_axis(grown, 3), 2), with_axis(grown, 3), grown):
        plain = next(_with_layouts(form))
        swappable = (index for index, slot in enumerate(plain.slots) if changes_anything(ROWS_SWAPPED, slot.shape))
        yield from (*(plain.with_slot(index, layout=ROWS_SWAPPED) for index in swappable), *_with_layouts(plain))


def _borrowing(recipe: Recipe, donors: Sequence[Recipe]) -> Iterator[Recipe]:
    """With an attribute or an optional tensor that another case has."""
    own = {slot.param: slot.shape for slot in recipe.slots}
    for name, value in {(name, repr(v)): (name, v) for donor in donors for name, v in donor.attrs.items()}.values():
        yield from [recipe.with_attr(name, value)] * (recipe.op.params[name].type != "index")
    order = list(recipe.op.params)
    for donor in {tuple((slot.param, len(slot.shape)) for slot in each.slots): each for each in donors}.values():
        pairs = (zip(slot.shape[::-1], own.get(slot.param, ())[::-1], strict=False) for slot in donor.slots[::-1])
        lengths = {theirs: ours for each in pairs for theirs, ours in each}
        for slot in (
            slot for slot in donor.slots if slot.param not in own and recipe.op.params[slot.param].type != "index"
        ):
            added = slot.replace(shape=tuple(lengths.get(n, n) for n in slot.shape), layout=CONTIGUOUS)
            slots = sorted((*recipe.slots, added), key=lambda each: order.index(each.param))
            yield replace(recipe.with_attr(slot.param, None), slots=tuple(slots))


def neighbours(recipe: Recipe, donors: Sequence[Recipe]) -> Iterator[Recipe]:
    """Those that differ in something other than a length."""
    yield from (*plainer(recipe), *_with_layouts(recipe), *_borrowing(recipe, donors))
    yield from (*reshaped(recipe), with_axis(recipe, 2))
    rank = _rank(recipe)
    yield from (without_axis(recipe, axis, rank) for axis in range(rank))
    for name, value in recipe.attrs.items():
        if recipe.op.params[name].type == "axis":
            yield from (recipe.with_attr(name, axis) for axis in range(-rank, rank))
        elif recipe.op.params[name].type == "axes" and isinstance(value, tuple):
            yield from (recipe.with_attr(name, (*kept, axis)) for kept in ((), value) for axis in range(-rank, rank))
        elif type(value) in (int, float):
            yield from (recipe.with_attr(name, other) for other in (value + 1, value - 1, 2 * value, -value))
        elif isinstance(value, tuple) and all(type(each) in (int, float) for each in value):
            yield from (recipe.with_attr(name, other) for other in (value[::-1], *((n,) * len(value) for n in value)))
    if any(0 in slot.shape for slot in recipe.slots):
        yield from (resized(recipe, 0, length) for length in (1, 2, 5))
