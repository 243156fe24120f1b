"""Cases in which a 32-bit offset wraps, or a grid of 65,535 blocks ends. They are run apart from the others."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from math import prod
from typing import NamedTuple

from opgold.oracle.cases.plan.form import Form
from opgold.oracle.cases.plan.space import Space
from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.cases.tiling import Tiling, expanded, may_repeat, tiling_of
from opgold.spec.binding import index_limit
from opgold.spec.dtypes import DTYPES

ELEMENTS = 1 << 31
ROWS = 65_535 * 256  # A block may take as many as 256 rows.
TILE_ELEMENTS = 1 << 16
WIDE = 1024

# A tile's leading axis is a multiple of one of these primes. None divides 2³² or 65,535, so an offset that is wrong
# by a multiple of either lands on another element of the tile.
_PERIODS = (65521, 16381, 4093, 1021, 251, 61, 13, 7)
_MULTIPLES = (1, 16, 256, 3 * 256, 4096)  # For a claim that allows only multiples.
_SHORT = 3
_LEAST_ROW = 4  # A block may also take 1,024 elements, whatever the rows.
_INDICES = 32
_TILES_BEYOND = 2


class _Way(NamedTuple):
    """A tile, and the tensors in it that can repeat."""

    recipe: Recipe
    places: list[int]
    tiling: Tiling

    @property
    def sizes(self) -> dict[str | None, int]:
        """Of what repeats. None stands for the first output."""
        sizes: dict[str | None, int] = {
            slot.param: prod(slot.shape) for slot in map(self.recipe.slots.__getitem__, self.places)
        }
        return sizes | ({} if self.tiling.axis is None else {None: self.tiling.tile.outputs[0].size})

    def repeated(self, repeats: int) -> Recipe:
        return _repeated(self.recipe, self.places, repeats)


def _repeated(recipe: Recipe, places: list[int], repeats: int) -> Recipe:
    slots = (slot.replace(repeats=repeats) if i in places else slot for i, slot in enumerate(recipe.slots))
    return replace(recipe, slots=tuple(slots))


def _way(space: Space, form: Form, letter: str, lengths: dict[str, int], period: int) -> _Way | None:
    """The letter must be the leading axis of some tensors, and nothing else."""
    length = next((period * n for n in _MULTIPLES if form.allowed_length(letter, period * n) == period * n), 0)
    once, twice = (space.in_claimed_layouts(form.recipe(lengths | {letter: n * length}, {})[0]) for n in (1, 2))
    places = [i for i, (one, other) in enumerate(zip(once.slots, twice.slots, strict=True)) if one != other]
    doubled = _repeated(once, places, 2)
    if not length or not all(once.slots[i].shape[:1] == (length,) for i in places) or expanded(doubled) != twice:
        return None
    tiling = tiling_of(doubled) if space.is_valid(once) else None
    return tiling and _Way(once, places, tiling)


def _ways(space: Space, width: int) -> Iterator[_Way]:
    """With one further axis of this width, and the longest period that keeps the tile small."""
    for form in space.forms:
        for letter, wide in product(form.capitals, reversed(form.capitals)):
            lengths = dict.fromkeys(form.capitals, _SHORT) | {wide: width}
            if (wide == letter and len(form.capitals) > 1) or not (
                way := _way(space, form, letter, lengths, _PERIODS[-1])
            ):
                continue
            if way.tiling.periods:
                lengths = dict.fromkeys(form.capitals, _INDICES) | {wide: max(width, _INDICES)}
                way = _way(space, form, letter, lengths, _PERIODS[-1]) or way
            room = TILE_ELEMENTS * _PERIODS[-1] // max(*way.sizes.values(), 1)
            longer = (_way(space, form, letter, lengths, period) for period in _PERIODS if period <= room)
            yield next(filter(None, longer), way)


def _is_claimed(space: Space, recipe: Recipe) -> bool:
    """Indices must also be able to reach the end of their table."""
    if not (tiling := tiling_of(recipe)) or not space.is_valid(expanded(recipe)):
        return False
    indices = (slot for slot in recipe.slots if slot.param in tiling.periods)
    return all(
        index_limit(tiling.whole, slot.param) - 1 <= (slot.bounds or DTYPES[recipe.dtype_in(slot)].bounds)[1]
        for slot in indices
    )


def _past(space: Space, way: _Way, limit: int, in_a_tile: int) -> list[Recipe]:
    recipe = space.claim.with_claimed_data(way.repeated(limit // in_a_tile + 1 + _TILES_BEYOND))
    return [recipe] if _is_claimed(space, recipe) else []


def _past_an_offset(space: Space) -> Iterator[Recipe]:
    """Each required tensor and the output get there, in a call where the others take the least memory."""
    ways, reached = [way for way in _ways(space, WIDE) if all(way.sizes.values())], set[str | None]()
    tables = {param.indexes for param in space.op.params.values() if param.indexes}
    required = [name for name, param in space.op.params.items() if param.required and not param.indexes]
    for name in (*required, None):
        own = [way for way in ways if name in way.sizes and name not in reached]
        own = [way for way in own if way.tiling.periods and name in tables] or own
        # To the nearest power of two, so that among like ways the commonest form stays first.
        own.sort(key=lambda way: (max(way.sizes.values()) // way.sizes[name]).bit_length())
        for way in own:
            if max(way.sizes.values()) <= 2 * way.sizes[name] and (
                found := _past(space, way, ELEMENTS, way.sizes[name])
            ):
                reached |= {other for other, size in way.sizes.items() if size >= way.sizes[name]}
                yield from found
                break


def _past_a_grid(space: Space) -> Iterator[Recipe]:
    """Very many short rows, which need far less memory."""
    for way in _ways(space, _SHORT + 2):
        size = max(way.sizes.values())
        rows = min(way.recipe.slots[way.places[0]].shape[0], size // _LEAST_ROW)
        is_smaller = way.tiling.axis is not None and size * ROWS < ELEMENTS * rows
        if is_smaller and (found := _past(space, way, ROWS, rows)):
            yield from found
            return


def huge_recipes(space: Space) -> list[Recipe]:
    return [*_past_a_grid(space), *_past_an_offset(space)] if may_repeat(space.op) else []
