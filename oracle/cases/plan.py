"""Choose the cases of an op from its spec entry."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, combinations, cycle, product
from typing import Any

from opgold.oracle.cases.depths import BRIEF, DEPTHS, VOCABULARY
from opgold.oracle.cases.draws import Draws, T
from opgold.oracle.cases.further import further
from opgold.oracle.cases.growth import growth
from opgold.oracle.cases.ids import MAX_ELEMENTS
from opgold.oracle.cases.layouts import LAYOUTS, OVERLAPS, changes_anything
from opgold.oracle.cases.makers import makers
from opgold.oracle.cases.patterns import FOR_INTEGERS, PLANTED
from opgold.oracle.cases.recipe import INVALIDS, Recipe, Slot, mixed_length, work, writes_to_repeats
from opgold.oracle.cases.templates import attribute, instantiate, symbols
from opgold.spec.binding import with_defaults
from opgold.spec.caching import cached_property
from opgold.spec.call import Call, first_output
from opgold.spec.composite import MadeOp
from opgold.spec.dtypes import DTYPES, Kind
from opgold.spec.errors import OpError, UsageError
from opgold.spec.registry import find_op
from opgold.spec.rules.mixing import mixing_of
from opgold.spec.schema import Template

SMALL = (2, 3, 4, 5, 7)
MINOR = (1, 2, 2, 3, 3, 4)  # For lower-case letters, which stand for strides, kernel sizes and the like.
SECONDARY = ("i16", "u16", "u32", "u64", "complex128")
WHOLE_BLOCKS = 17 * 1024  # Long, with no tail, and not a power of two.
VERY_LONG = 65543  # Past a 16-bit index and f16's range, with a tail.
TILE_ELEMENTS = 1 << 17  # More than this means that many axes grew at once, which tests nothing further.
# The partners that a dtype meets at every depth. NumPy and PyTorch agree on these; `deep` tries all the others.
PARTNERS = {
    "f16": ["i8", "bool", "f32"], "bf16": ["f32"], "f32": ["f16", "i16", "bool", "f64"], "f64": ["f32", "i64"],
    "i8": ["u8"], "u8": ["i8"], "i16": ["u8"], "i32": ["i8", "i64"], "i64": ["i32", "bool", "f64"], "bool": ["i8"],
    "complex64": ["f32"], "complex128": ["f64", "complex64"],
}  # fmt: skip
SCALARS: dict[Kind, list[complex]] = {
    Kind.BOOL: [True],
    Kind.INTEGER: [3, -7],
    Kind.FLOAT: [3, -0.1],
    Kind.COMPLEX: [-0.1, 1.5 - 2j],
}

Choice = Callable[[Recipe], Recipe]


class Planner:
    def __init__(self, name: str, dtype: str, depth: str, seed: int) -> None:
        self.name, self.op, self.dtype, self.seed = name, find_op(name), DTYPES[dtype], seed
        self.level, self.depth = list(DEPTHS).index(depth), DEPTHS[depth]
        self.draws = Draws(name, dtype, seed)
        self.use(self.op.templates)
        suits_integers = {*makers(), *FOR_INTEGERS}
        self.patterns = [p for p in self.op.cases.data if self.dtype.inexact or p in suits_integers]
        # The first pattern that an op lists is the one that still tells on long axes.
        self.telling = self.patterns[:2] or ["normal"]
        # A required attribute that no template gives takes each of its values in turn.
        first = self.templates[0]
        makes = not any(self.op.params[name].takes_tensors and isinstance(first[name], list | dict) for name in first)
        # An op without tensors gets the case's dtype through a parameter.
        self.typed_by = next((n for n, param in self.op.params.items() if makes and param.type == "dtype"), None)
        self.cycled = [n for n, param in self.op.params.items() if param.required and n not in (*first, self.typed_by)]
        self.required = cycle([choice for name in self.cycled for choice in self._settings(name)] or [replace])

    def use(self, templates: list[Template]) -> None:
        self.templates = templates
        self.sized = [template for template in templates if "N" in symbols(self.op, template)] or templates
        self.with_rows = max(self.sized[:2], key=lambda template: len(symbols(self.op, template)))

    def instantiate(self, template: Template, extents: dict[str, int]) -> tuple[tuple[Slot, ...], dict[str, Any]]:
        return instantiate(self.op, template, extents)

    def outlines(self) -> Iterator[Call]:
        return filter(None, (self.make(template).outline() for template in self.templates))

    @property
    def usual_dtype(self) -> str:
        return next((name for name in ("f32", "f64", "i64") if name in self.op.cases.dtypes), self.op.cases.dtypes[0])

    def is_secondary(self) -> bool:
        """Whether this name and dtype most likely run on the kernel of another."""
        if self.name != self.op.name:
            return self.dtype != ("f32" if "f32" in self.op.cases.dtypes else self.op.cases.dtypes[0])
        plain = self.make(self.templates[0])
        calls = filter(None, (choice(plain).outline() for choice in [replace, *self.choices()]))
        converted = not self.dtype.inexact and all(call.dtype.inexact for call in chain(self.outlines(), calls))
        return converted or self.dtype.name in SECONDARY

    def make(self, template: Template, data: str = "normal", /, **extents: int) -> Recipe:
        """The symbols that are not given get small, distinct lengths. The first gets enough rows for a pattern."""
        names = symbols(self.op, template)
        longest = max(extents.values(), default=0)
        roomy = [self.draws.pick(SMALL[3:]), *self.draws.shuffled(SMALL[:3])]
        small = cycle((2, 1) if longest > 8192 else (3, 2, 1) if longest > 2048 else roomy)
        minor = {letter: self.draws.pick(MINOR) for letter in symbols(self.op, template, "a-z")}
        extents = {**dict(zip(names, small, strict=False)), **minor, **extents}
        slots, attrs = self.instantiate(template, extents)
        # An axis such as N+2 must itself have the length asked for, or it would miss every multiple of a vector.
        length = extents.get("N", 0)
        excess = min((n - length for slot in slots for n in slot.shape if n >= length), default=0)
        if length >= 8 and 0 < excess < length:
            slots, attrs = self.instantiate(template, {**extents, "N": length - excess})
        if self.typed_by:
            attrs[self.typed_by] = self.dtype.name
        return next(self.required)(Recipe(self.name, self.dtype.name, data, slots, attrs, self.seed))

    def sized_as(self, template: Template, length: int, others: int, data: str = "normal") -> Recipe:
        """With one length for the long axis, and another for all the rest."""
        return self.make(template, data, **{**dict.fromkeys(symbols(self.op, template), others), "N": length})

    def some(self, options: Sequence[T], *counts: int) -> Sequence[T]:
        """A sample, whose size is given for the quick and standard depths. The deep one takes everything."""
        return self.draws.shuffled(options)[: (*counts, None)[self.level]]

    def laid_out(self, recipe: Recipe, layout: str, only: int | None = None) -> Recipe:
        written = outline.targets.values() if layout == "broadcast" and (outline := recipe.outline()) else ()
        for index, slot in enumerate(recipe.slots):
            overwritten = slot.param in written
            if only in (None, index) and changes_anything(layout, slot.shape) and not overwritten:
                recipe = recipe.with_slot(index, layout=layout)
        return recipe

    def with_data(self, recipe: Recipe, pattern: str) -> Iterator[Recipe]:
        if pattern not in PLANTED or len(recipe.slots) == 1:
            yield replace(recipe, data=pattern)
            return
        if pattern == "neginf":
            recipe = replace(recipe, data="sparse")
        for index, slot in enumerate(recipe.slots):
            param = self.op.params[slot.param]
            if not (param.indexes or param.data or slot.data):
                yield recipe.with_slot(index, data=pattern)

    def one_with_data(self, recipe: Recipe, pattern: str) -> Recipe:
        return self.draws.pick(list(self.with_data(recipe, pattern)) or [recipe])

    def forms(self) -> Iterator[Recipe]:
        """Every template, at small and at tile-crossing sizes, and in every layout."""
        for template in self.templates:
            yield (plain := self.make(template))
            yield self.make(template, N=self.draws.pick((19, 37, 70)))
            yield self.sized_as(template, 1, 1)
            if self.level:
                yield self.sized_as(template, 3, 3)  # Where axes are equal, no shape check catches mixing them up.
            for layout in self.some(LAYOUTS, 1, 4):
                recipe = self.make(template, N=self.draws.pick((5, 9, 35)))
                yield self.laid_out(recipe, layout, self.draws.pick([None, *range(len(recipe.slots))]))
            if self.level and len(plain.slots) > 1:  # No weight or mask is left to the draw.
                yield from (self.laid_out(plain, layout) for layout in ("strided", "reversed_axes"))
        for template, layout in product(self.sized[: 1 + self.level], LAYOUTS):
            recipe = self.make(template, N=self.draws.pick((67, 300, 1030)))
            if (outline := recipe.outline()) and work(outline) > TILE_ELEMENTS:
                recipe = self.make(template, N=150)  # Its cost grows with the square of the length.
            yield from (self.laid_out(recipe, layout, index) for index in range(len(recipe.slots)))
        for layout in LAYOUTS if self.level else []:
            yield self.laid_out(self.sized_as(self.with_rows, 128, 16), layout)

    def lengths(self) -> Iterator[Recipe]:
        others = cycle(self.sized[2:] or self.sized)
        for length in self.depth.lengths:
            # Ordinary data says least on long axes, where it also costs most.
            patterns = ["normal", *self.telling] if length < 250 or self.level > 1 else self.telling
            yield from (self.make(self.sized[0], pattern, N=length) for pattern in patterns)
            if length != VOCABULARY or self.level > 1:
                yield self.make(
                    self.sized[:2][-1], self.draws.pick(patterns) if length < 1000 else patterns[-2:][0], N=length
                )
        for length in self.some([n for n in self.depth.lengths if n < 2048 or self.level > 1], 4, 16):
            yield self.make(next(others), self.draws.pick(["normal", *self.telling]), N=length)
        if self.level:
            for template in self.sized:
                yield from (self.make(template, self.telling[0], N=length) for length in (261, 4101))
                yield self.make(template, self.telling[0], N=WHOLE_BLOCKS)
                if len(template) > 2:  # A bias makes summable data inexact, and its interval wide.
                    yield self.make(template, N=2051)
            yield self.sized_as(self.with_rows, 4101, 9, self.telling[0])

    def extents(self) -> Iterator[Recipe]:
        """The other axes grow: one at a time, then together, then past a 16-bit index and to a million elements."""
        for place, template in enumerate(self.sized):
            names = symbols(self.op, template)
            for name in names:
                if name != "N":
                    tried = self.depth.extents if place < 2 else [self.draws.pick(self.depth.extents[1:])]
                    yield from (self.make(template, N=9, **{name: extent}) for extent in tried)
            if self.level:
                # Whole tiles and ragged ones, of the sizes that CPUs use and then of those that GPUs do.
                for sizes in [(64, 32, 16), (131, 37, 70), (128, 128, 128), (133, 131, 135)][: 2 if place else 4]:
                    recipe = self.make(
                        template, **dict(zip(["N", *(n for n in names if n != "N")], sizes, strict=False))
                    )
                    if recipe.elements < TILE_ELEMENTS or self.level > 1:
                        yield recipe
        if self.level:
            for template in self.sized[:2]:
                for name in symbols(self.op, template):
                    if name != "N":
                        yield self.make(template, self.telling[0], N=2051, **{name: 1})  # As in decoding one token.
                        yield self.make(template, N=2, **{name: 65539})
                        if self.level > 1 or (self.dtype == "f32" and template is self.with_rows):
                            yield self.make(template, N=1027, **{name: 1031})

    def empties(self) -> Iterator[Recipe]:
        for template in self.sized[: 1 + 3 * self.level]:
            for name in symbols(self.op, template):
                recipe = self.make(template, **{name: 0})
                outline = recipe.outline()
                if outline and (self.level > 1 or _is_plainly_empty(outline)):
                    yield recipe

    def data(self) -> Iterator[Recipe]:
        for pattern in self.patterns:
            for length in self.depth.pattern_lengths:
                yield from self.with_data(self.make(self.sized[0], N=length), pattern)
            for length in self.some([n for n in self.depth.pattern_lengths if n < 1024], 0, 1):
                recipe = self.make(self.draws.pick(self.sized), N=length)
                yield from self.with_data(self.laid_out(recipe, self.draws.pick(LAYOUTS)), pattern)
            # The second form, such as an axis that is not the last, often has a kernel of its own.
            for template in [*self.templates[1 : 1 + self.level], *self.some(self.templates[2:], 0, 2)]:
                yield self.one_with_data(self.make(template, N=self.draws.pick((6, 21))), pattern)
        yield from self.one_long_row()
        yield from self.every_value()

    def one_long_row(self) -> Iterator[Recipe]:
        """Kernels that combine elements split a very long row among threads, by code of its own."""
        recipe = self.sized_as(self.sized[0], VERY_LONG, 1)
        if self.level and (outline := recipe.outline()) and mixing_of(outline).axes:
            for pattern in self.patterns:
                if pattern not in self.telling and (pattern == "nan" or pattern not in PLANTED):
                    yield next(self.with_data(recipe, pattern), recipe)

    def every_value(self) -> Iterator[Recipe]:
        recipe = self.make(self.sized[0], "every", N=1 << 8 * min(self.dtype.dtype.itemsize, 2))
        outline = recipe.outline()
        narrow = self.dtype.inexact and self.dtype.dtype.itemsize <= 2
        if narrow and self.level and len(recipe.slots) == 1 and outline and mixing_of(outline) == ({}, True):
            yield recipe
            yield from (choice(recipe) for choice in self.choices())

    def values(self, name: str) -> list[Any]:
        param = self.op.params[name]
        if param.type == "bool":
            return [True, False] if param.required else [not param.default]
        if param.type in ("scalar", "scalar_or_tensor") and not param.tries:
            return SCALARS[self.dtype.kind] + [0.5] * (self.level > 1)
        return [attribute(param, value) for value in param.among + param.tries if value != param.default]

    def _settings(self, name: str) -> list[Choice]:
        param = self.op.params[name]
        values = self.values(name)
        if name == self.typed_by:
            values = [] if param.required else [None]
        elif param.type == "dtype" and not param.required and self.level < 2:
            values = [value for value in values if DTYPES[value].kind is self.dtype.kind]
        return [partial(Recipe.with_attr, name=name, value=value) for value in values]

    def choices(self) -> list[Choice]:
        """Each other value of each attribute, and each other dtype of a mask, weight or index."""
        found: list[Choice] = []
        for name, param in self.op.params.items():
            found += self._settings(name)
            if param.type in ("tensor", "index") and not param.promoted:
                found += [partial(_retyped, name=name, dtype=dtype) for dtype in param.dtypes]
        return found

    def _applying(self, choice: Choice) -> list[Template]:
        """The templates that a choice changes and leaves valid."""
        pairs = ((template, self.make(template)) for template in self.sized)
        return [template for template, plain in pairs if self._changes(choice, plain) and choice(plain).outline()]

    def _changes(self, choice: Choice, plain: Recipe) -> bool:
        """A required attribute may happen to have that value already."""
        return choice(plain) != plain or choice(replace(plain, attrs={})).attrs != {}

    def attributes(self) -> Iterator[Recipe]:
        usable = [(choice, templates) for choice in self.choices() if (templates := self._applying(choice))]
        for choice, templates in usable:
            for template in [templates[0], *self.some(templates[1:], 0, 3)]:
                yield choice(self.make(template, N=self.draws.pick((6, 21))))
            if self.level:
                yield choice(self.make(templates[0], self.telling[0], N=1030))
                # The paths for whole vectors, and for long rows, must each honour it too.
                yield choice(self.sized_as(templates[0], 128, 8))
                yield choice(self.make(templates[0], N=5120))
                yield choice(self.laid_out(self.make(self.draws.pick(templates), N=261), self.draws.pick(LAYOUTS)))
            if self.level or self.depth is BRIEF:
                # An optional dtype only casts, where an enum may choose another algorithm.
                casts = choice(self.make(templates[0])).attrs.get("dtype")
                for pattern in self.some(self.patterns, 0, 4) if casts else self.patterns:
                    recipe = self.make(templates[0], N=400 if pattern == "specials" else 35)
                    yield choice(self.one_with_data(recipe, pattern))
        for (first, templates), (second, _) in self.some(list(combinations(usable, 2)), 4, 40):
            yield second(first(self.make(self.draws.pick(templates), N=21)))

    def mixed_dtypes(self) -> Iterator[Recipe]:
        partners = list(DTYPES) if self.level > 1 else PARTNERS.get(self.dtype.name, [])
        for partner, template in product(partners, self.sized[: 1 + self.level]):
            recipe = self.make(template, N=21)
            for index, slot in enumerate(recipe.slots):
                if index and self.op.params[slot.param].promoted and partner != self.dtype:
                    yield recipe.with_slot(index, dtype=partner)
        if self.level > 1:
            for partner, template in product(partners, self.templates):
                recipe = self.make(template)
                if len(recipe.slots) > 1 and not all(slot.shape for slot in recipe.slots):
                    yield recipe.with_slot(1, dtype=partner)

    def overlaps(self) -> Iterator[Recipe]:
        """An operand is a view of the tensor that an in-place op writes."""
        for length in (5, 70) if self.name == self.op.in_place else ():
            for template in self.sized[:2]:
                recipe = self.sized_as(template, length, length).with_slot(0, layout="offset")
                first, *others = recipe.slots
                for index, slot in enumerate(others, 1):
                    if self.op.params[slot.param].promoted and slot.shape == first.shape and not slot.dtype:
                        layouts = OVERLAPS if slot.shape[-2:] == (length, length) else OVERLAPS[:2]
                        yield from (recipe.with_slot(index, layout=layout) for layout in layouts)

    def _work_at(self, length: int) -> int:
        """Of the first template, with this length for every letter."""
        template = self.templates[0]
        slots, attrs = self.instantiate(template, dict.fromkeys(symbols(self.op, template), length))
        outline = Recipe(self.name, self.dtype.name, "normal", slots, attrs).outline()
        return work(outline) if outline else 0

    @cached_property
    def _asked_work(self) -> int:
        """The lengths that a user gives for a function are tried at every depth."""
        works = list(filter(None, map(self._work_at, (1, *SMALL, 8)))) if isinstance(self.op, MadeOp) else []
        if min(works, default=0) > MAX_ELEMENTS:
            raise UsageError(f"with these shapes, {self.name} needs more than {MAX_ELEMENTS:,} elements")
        return max((each for each in works if each <= MAX_ELEMENTS), default=0)

    def belongs(self, recipe: Recipe, most_work: int) -> bool:
        if not (outline := recipe.outline()) or writes_to_repeats(recipe, outline):
            return False
        is_typed = not self.typed_by or outline.outputs[0].dtype == self.dtype.dtype
        return is_typed and work(outline) <= max(most_work, self._asked_work)

    def candidates(self) -> Iterator[Recipe]:
        steps = (self.forms, self.lengths, self.extents, self.empties, self.data, self.attributes, self.mixed_dtypes)
        for _ in range(self.depth.rounds):
            for step in (*steps, self.overlaps):
                yield from step()
            yield from further(self)

    def valid(self) -> Iterator[Recipe]:
        yield from (recipe for recipe in self.candidates() if self.belongs(recipe, self.depth.most_work))
        yield from growth(self)

    def invalid(self) -> Iterator[Recipe]:
        """Valid calls with one thing broken. Whether that breaks a rule is for the binder to say."""
        for template in self.sized[:3]:
            recipe = self.make(template, N=6)
            for name, param in self.op.params.items():
                if param.of:
                    rank = len(next((s.shape for s in recipe.slots if s.param == param.of), ())) + param.new_axes
                    for axis in (rank, -rank - 1):
                        yield recipe.with_attr(name, (axis,) if param.type == "axes" else axis)
            for index, slot in enumerate(recipe.slots):
                yield from (recipe.with_slot(index, data=invalid) for invalid in INVALIDS)
                for axis in range(len(slot.shape)):
                    yield recipe.with_slot(index, shape=tuple(n + 7 * (i == axis) for i, n in enumerate(slot.shape)))


def _is_plainly_empty(call: Call) -> bool:
    """Either the rows are empty, or there are none.

    Correct kernels differ on the rest: NumPy's own max refuses no rows of no elements, and 1/√width has no value at 0.
    """
    return not mixing_of(call).axes or bool(mixed_length(call)) != all(first_output(call))


def _retyped(recipe: Recipe, name: str, dtype: str) -> Recipe:
    def retype(slot: Slot) -> Slot:
        return replace(slot, dtype=dtype) if slot.param == name and recipe.dtype_in(slot) != dtype else slot

    return replace(recipe, slots=tuple(map(retype, recipe.slots)))


def _can_be_sent(recipe: Recipe) -> bool:
    """Each argument must have the right type on its own."""
    try:
        with_defaults(recipe.name, recipe.metas())
    except OpError:
        return False
    return True


def distinct(recipes: Iterable[Recipe]) -> list[Recipe]:
    return list({str(recipe): recipe for recipe in recipes}.values())


def plan(name: str, dtype: str, depth: str, seed: int) -> list[Recipe]:
    planner = Planner(name, dtype, depth, seed)
    if depth == "standard" and Planner(name, dtype, depth, seed).is_secondary():
        planner.level, planner.depth = 0, BRIEF
    return distinct(planner.valid())


def typical_call(name: str) -> Call:
    return next(Planner(name, find_op(name).cases.dtypes[0], "quick", 0).outlines())


def checked_dtypes(name: str) -> list[str]:
    """Those in which a name has valid cases. An in-place op that gives floats has none in an integer type."""
    dtypes = find_op(name).cases.dtypes
    in_place = name == find_op(name).in_place
    return [dtype for dtype in dtypes if not in_place or any(Planner(name, dtype, "quick", 0).outlines())]


def plan_invalid(name: str, dtype: str, seed: int) -> list[Recipe]:
    """Candidates for calls that must be refused."""
    return [recipe for recipe in distinct(Planner(name, dtype, "quick", seed).invalid()) if _can_be_sent(recipe)]
