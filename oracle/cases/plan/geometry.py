"""What a form is in every dtype: its letters, and the shapes and attributes that their lengths give.

The dtypes of a name are planned one after another, and ask for much the same, so they share these objects.
"""

from collections.abc import Collection, Hashable, Iterator, Mapping
from functools import lru_cache
from itertools import cycle
from typing import Any, NamedTuple

from opgold.oracle.cases.claims.limits import Axis, Limit
from opgold.oracle.cases.recipe import Recipe, Slot
from opgold.oracle.cases.templates import (
    LONG_LETTER,
    evaluated,
    extents_from,
    instantiate,
    letters_in,
    named_parameters,
    shape_in,
    solved,
    symbols,
)
from opgold.spec.caching import cached_property, once_for_each
from opgold.spec.call import first_output
from opgold.spec.schema import Op, Template

_PROBE = 960  # A whole number of every block that a template rounds to.
_SHORTEST_AIMED = 8
_MOST_REMEMBERED = 1024


class Symbolic(NamedTuple):
    """A parameter's value as a template writes it. Any other value is as a recipe holds it, and None leaves it out."""

    value: Any

    def __str__(self) -> str:
        return str(self.value).replace("'", "")


Settings = Mapping[str, Any]
# A recipe's tensors and attributes, and the letters whose lengths the settings overruled.
_Filling = tuple[tuple[Slot, ...], dict[str, Any], Collection[str]]


def written(value: Any) -> Any:
    return value.value if isinstance(value, Symbolic) else value


def key_of(lengths: Mapping[str, int], settings: Settings) -> Hashable:
    """Settings go by their text, since 1, 1.0 and True are equal."""
    return repr(settings) if settings else "", *lengths.items()


@once_for_each
def _named_in_any_template(op: Op) -> list[str]:
    return list(dict.fromkeys(name for template in op.templates for name in named_parameters(op, template)))


class Geometry:
    def __init__(self, blank: Recipe, template: Template, limits: list[tuple[Axis, Limit]], settings: Settings) -> None:
        """The dtype of `blank` matters only where a claim limits the result's axes."""
        self._blank, self.op, self.template, self._limits, self.settings = blank, blank.op, template, limits, settings
        self.capitals, self.letters = symbols(self.op, template), symbols(self.op, template, "A-Za-z")
        self._fillings: dict[Hashable, _Filling] = {}

    @cached_property
    def _shapes(self) -> dict[str, list[Any]]:
        return {name: shape for name in self.template if (shape := shape_in(self.op, self.template, name)) is not None}

    @cached_property
    def inner_letters(self) -> list[str]:
        """The three capitals that lie nearest the end of a shape, which are those that a kernel tiles."""
        shapes = self._shapes.values()
        ends = (shape[-depth] for depth in range(1, 6) for shape in shapes if len(shape) >= depth)
        ordered = dict.fromkeys([LONG_LETTER, *letters_in(list(ends)), *self.capitals])
        return [letter for letter in ordered if letter in self.capitals][:3]

    @cached_property
    def usual_lengths(self) -> dict[str, int]:
        """They are small and differ, so that a call which is valid with them is not so by chance."""
        return dict(zip(self.letters, cycle((5, 3, 7, 4, 6, 2)), strict=False)) | {
            letter: 2 for letter in self.letters if letter.islower()
        }

    def _value(self, name: str, settings: Settings) -> Any:
        value = written(settings.get(name, self.template.get(name)))
        return self.op.params[name].default if value is None else value

    @cached_property
    def _named(self) -> list[str]:
        """A tensor may be borrowed from any of the op's templates."""
        return list(dict.fromkeys(named_parameters(self.op, self.template) + _named_in_any_template(self.op)))

    def _with_parameters(self, extents: dict[str, int], settings: Settings) -> dict[str, int]:
        for name in self._named:
            extents = extents | extents_from(name, self._value(name, settings), extents)
        return extents

    def _length(self, axis: Axis, extents: dict[str, int], settings: Settings) -> int:
        if axis.tensor is None:
            name, dtype = self._blank.name, self._blank.dtype
            outline = Recipe(name, dtype, "normal", *self._instantiated(extents, settings)).outline()
            return first_output(outline)[-1] if outline and first_output(outline) else 0
        shape, extents = self._shapes.get(axis.tensor, []), self._with_parameters(extents, settings)
        return evaluated(shape[axis.place], extents) if len(shape) >= -axis.place else 0

    def growth(self, axis: Axis, letter: str, extents: dict[str, int] | None = None) -> float:
        """By how much an axis grows with a letter."""
        extents = extents or self.usual_lengths | self.pinned
        longer = extents | {letter: extents[letter] + _PROBE}
        return (self._length(axis, longer, self.settings) - self._length(axis, extents, self.settings)) / _PROBE

    def _written(self, axis: Axis) -> str:
        shape = self._shapes.get(str(axis.tensor), [])
        return str(shape[axis.place]) if len(shape) >= -axis.place else ""

    def _letter_of(self, axis: Axis, taken: Mapping[str, Axis]) -> str | None:
        """Where H sets the keys' heads, G is left to set the H*G of the queries."""

        def is_anothers(letter: str) -> bool:
            return letter in taken and self._written(taken[letter]) != self._written(axis)

        free = (letter for letter in self.letters if letter not in self.pinned)
        by_preference = sorted(free, key=lambda letter: (is_anothers(letter), letter != LONG_LETTER, letter.islower()))
        return next((letter for letter in by_preference if self.growth(axis, letter) > 0), None)

    def _padded_axes(self) -> Iterator[tuple[str, Axis]]:
        """An axis such as N+2 must itself have the length asked for, or it would miss every multiple of a vector."""
        lengths = {Axis(name, i): n for name, shape in self._shapes.items() for i, n in enumerate(shape, -len(shape))}
        for letter in set(self.capitals) - set(map(str, lengths.values())):
            own = (axis for axis, n in lengths.items() if list(filter(str.isupper, letters_in([n]))) == [letter])
            if (axis := next(own, None)) and self.growth(axis, letter) == 1:
                yield letter, axis

    @cached_property
    def aims(self) -> dict[str, tuple[Axis, list[Limit]]]:
        """For these letters, the length that a case asks for is that of an axis, within the claim's limits on it."""
        limited: dict[str, tuple[Axis, list[Limit]]] = {}
        for axis, limit in sorted(self._limits, key=lambda each: len(letters_in([self._written(each[0])]))):
            if letter := self._letter_of(axis, {letter: own for letter, (own, _) in limited.items()}):
                limited.setdefault(letter, (axis, []))[1].append(limit)
        padded = {
            letter: (axis, list[Limit]()) for letter, axis in sorted(self._padded_axes()) if letter not in limited
        }
        return {**padded, **limited}

    def allowed_length(self, letter: str, length: int) -> int:
        if not self._limits or letter not in self.aims:
            return length
        for limit in self.aims[letter][1]:
            length = limit.nearest(length)
        return length

    @cached_property
    def _integers(self) -> set[str]:
        """The parameters for which the template writes one or more integers."""
        written = (name for name, value in self.template.items() if value is not None)
        return {name for name in written if self.op.params[name].type in ("int", "ints")}

    def _equations(self, settings: Settings) -> Iterator[tuple[str, int]]:
        """What the template writes for an integer, and the number that is set in its place."""
        for name in settings:
            if name in self._integers:
                own, value = self.template[name], self._value(name, settings)
                numbers = cycle(value if isinstance(value, tuple | list) else [value])
                pairs = zip(own if isinstance(own, list) else [own], numbers, strict=False)
                yield from ((text, n) for text, n in pairs if isinstance(text, str) and isinstance(n, int))

    def _pinned(self, settings: Settings) -> dict[str, int]:
        """Setting `groups` also sets the letters that the template writes for it, and so the channels."""
        found: dict[str, int] = {}
        for text, number in sorted(self._equations(settings), key=lambda equation: len(equation[0])):
            free = sorted((letter for letter in letters_in([text]) if letter not in found), key=str.isupper)
            usual = {letter: self.usual_lengths[letter] for letter in free[:-1]}
            for others in (usual, dict.fromkeys(usual, 1)) if free and LONG_LETTER not in free else ():
                if length := solved(text, free[-1], number, tuple((found | others).items())):
                    found |= others | {free[-1]: length}
                    break
        return found

    @cached_property
    def pinned(self) -> dict[str, int]:
        return self._pinned(self.settings)

    def _instantiated(self, extents: dict[str, int], settings: Settings) -> tuple[tuple[Slot, ...], dict[str, Any]]:
        if self._named:
            extents = self._with_parameters(extents, settings)
        if not settings:
            return instantiate(self.op, self.template, extents)
        template, set_attrs = self.template.copy(), {}
        for name, value in settings.items():
            if isinstance(value, Symbolic):
                template[name] = value.value
            else:
                template.pop(name, None)
                if value is not None:
                    set_attrs[name] = value
        slots, attrs = instantiate(self.op, template, extents)
        return slots, attrs | set_attrs

    def recipe(
        self, blank: Recipe, lengths: Mapping[str, int], further: Settings, key: Hashable
    ) -> tuple[Recipe, Collection[str]]:
        """With the name, dtype and seed of `blank`. `key` is `key_of(lengths, further)`."""
        if not (found := self._fillings.get(key)):
            if len(self._fillings) > _MOST_REMEMBERED:
                self._fillings.clear()
            found = self._fillings[key] = self._filling(lengths, further)
        slots, attrs, pinned = found
        return Recipe(blank.name, blank.dtype, "normal", slots, attrs, blank.seed), pinned

    def _filling(self, lengths: Mapping[str, int], further: Settings) -> _Filling:
        settings = {**self.settings, **further}
        pinned = self.pinned if self._integers.isdisjoint(further) else self._pinned(settings)
        extents = {**self.usual_lengths, **lengths, **pinned}
        for letter, (axis, limits) in self.aims.items():
            wanted = self.allowed_length(letter, extents[letter])
            if letter not in pinned and (limits or wanted >= _SHORTEST_AIMED):
                growth = (self.growth(axis, letter, extents) if limits else 0) or 1
                length = extents[letter] + round((wanted - self._length(axis, extents, settings)) / growth)
                extents[letter] = length if length > 0 or not wanted else extents[letter]
        return *self._instantiated(extents, settings), pinned


@lru_cache(2)  # A name, and one that is looked at on the side.
def _geometries(_name: str, _op_identity: int) -> dict[str, Geometry]:
    """Ops that are made at run time may share a name. A geometry keeps its op alive, so no other gets that identity."""
    return {}


def geometry_of(blank: Recipe, template: Template, limits: list[tuple[Axis, Limit]], settings: Settings) -> Geometry:
    if limits:
        return Geometry(blank, template, limits, settings)
    known, key = _geometries(blank.name, id(blank.op)), f"{template} {settings}"
    return known.get(key) or known.setdefault(key, Geometry(blank, template, limits, settings))
