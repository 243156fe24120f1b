"""Calls of an op at lengths and settings of our own choice. They owe nothing to the planner, which is on trial."""

import random
from dataclasses import dataclass, field, replace
from functools import cached_property

from opgold.oracle.cases.data.layouts import LAYOUTS
from opgold.oracle.cases.recipe import Recipe, writes_to_repeats
from opgold.oracle.cases.templates import extents_from, instantiate, named_parameters, symbols
from opgold.spec.schema import Op

SHORT = (1, 2, 3, 4, 6)
NUMBERS = {
    "int": [0, 1, 2, 3, 5, -1], "ints": [1, 2, 3], "axis": [0, 1, -1, -2], "axes": [[0], [-1], [1], [0, -1]],
    "float": [0.25, 2.5, -0.5], "scalar": [2, -3, 0.25], "scalar_or_tensor": [2, -3, 0.25], "bool": [False, True],
}  # fmt: skip


def dtype_parameter(op):
    """An op that is given no tensor takes a case's dtype through this."""
    first = op.templates[0]
    if any(op.params[name].takes_tensors and isinstance(first[name], list | dict) for name in first):
        return None
    return next((name for name, param in op.params.items() if param.type == "dtype"), None)


def values_of(op, name):
    """What a template may give for a parameter."""
    param = op.params[name]
    borrowed = [template[name] for template in op.templates if name in template]
    return [*borrowed, *param.among, *param.tries, *NUMBERS.get(param.type, [])]


@dataclass(frozen=True)
class Sketch:
    """A template, with a length for each letter and a layout for some tensors."""

    op: Op
    dtype: str
    template: dict
    lengths: dict
    layouts: dict = field(default_factory=dict)

    @cached_property
    def recipe(self):
        extents = dict(self.lengths)
        for name in named_parameters(self.op, self.template):
            extents |= extents_from(name, self.template.get(name, self.op.params[name].default), extents)
        slots, attrs = instantiate(self.op, self.template, extents)
        if name := dtype_parameter(self.op):
            attrs[name] = self.dtype
        slots = tuple(slot.replace(layout=self.layouts.get(slot.param, slot.layout)) for slot in slots)
        return Recipe(self.op.name, self.dtype, "normal", slots, attrs)

    @cached_property
    def outline(self):
        """None if the call is invalid."""
        outline = self.recipe.outline()
        return None if not outline or writes_to_repeats(self.recipe, outline) else outline

    def with_length(self, length, rng):
        letters = symbols(self.op, self.template, "A-Za-z")
        return replace(self, lengths=self.lengths | {rng.choice(letters): length}) if letters else self

    def with_other_value(self, name, rng):
        """The parameter gets another value or shape, or is left out."""
        value = rng.choice([None, *values_of(self.op, name)])
        template = {key: each for key, each in (self.template | {name: value}).items() if each is not None}
        return replace(self, template=template)

    def with_other_layout(self, name, rng):
        others = {key: layout for key, layout in self.layouts.items() if key != name}
        return replace(self, layouts=others | rng.choice([{}, *({name: layout} for layout in LAYOUTS)]))


def _drawn(op, dtype, template, turn, rng):
    """A required attribute that the template leaves out takes each of its values in turn."""
    letters = dict.fromkeys(letter for each in op.templates for letter in symbols(op, each, "A-Za-z"))
    lengths = {letter: rng.choice(SHORT[1:] if letter.isupper() else SHORT[:3]) for letter in letters}
    params = (op.forward or op).params  # A recipe fits its own `grad`.
    missing = {name: values_of(op, name) for name, p in params.items() if p.required and name not in template}
    return Sketch(op, dtype, template | {name: values[turn % len(values)] for name, values in missing.items()}, lengths)


def small_sketches(op, dtype):
    """A valid one of each template that has any in this dtype."""
    rng = random.Random(op.name)
    tries = ((_drawn(op, dtype, each, i + turn, rng) for turn in range(8)) for i, each in enumerate(op.templates))
    return list(filter(None, (next((sketch for sketch in each if sketch.outline), None) for each in tries)))
