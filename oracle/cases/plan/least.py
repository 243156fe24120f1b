"""The smallest valid call of a form, from which a case's lengths grow.

Finding it takes about half of a plan's binding, and its answer is the same in most dtypes, so they share it.
A case itself is always bound in its own dtype.
"""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import NamedTuple

from opgold.oracle.cases.plan.form import Form
from opgold.oracle.cases.plan.geometry import Geometry, key_of
from opgold.oracle.cases.plan.lengths import Length
from opgold.oracle.cases.recipe import Recipe
from opgold.spec.caching import once_for_each
from opgold.spec.dtypes import DTYPES, U8

# What a letter gets where no level sets it: the first of these that gives a valid call.
_FLOORS = (1, 2, 5, 8)


class Least(NamedTuple):
    """The smallest call of a form with lengths of some classes."""

    lengths: dict[str, int]
    work: int


class LeastCalls:
    def __init__(self, geometry: Geometry, blank: Recipe, work_of: Callable[[Recipe], int | None]) -> None:
        """`work_of` gives None for a call that will not do."""
        self._geometry, self._blank, self._work_of = geometry, blank, work_of
        self._known: dict[Hashable, Least | None] = {}

    def __call__(self, classes: dict[str, Length]) -> Least | None:
        key = frozenset(classes.items())
        try:
            return self._known[key]
        except KeyError:
            return self._known.setdefault(key, self._search(classes))

    def _search(self, classes: dict[str, Length]) -> Least | None:
        for floor in _FLOORS:
            lengths = {letter: floor if letter.isupper() else min(floor, 2) for letter in self._geometry.letters}
            for letter, length in classes.items():
                lengths[letter] = length.least if length.is_exact else max(length.least, floor)
            recipe = self._geometry.recipe(self._blank, lengths, {}, key_of(lengths, {}))[0]
            if (cost := self._work_of(recipe)) is not None:
                return Least(lengths, max(cost, 1))
        return None


def _work_if_valid(recipe: Recipe) -> int | None:
    return recipe.work if recipe.outline() else None


def _sizes(recipe: Recipe) -> Hashable:
    """What tells apart the dtypes that cannot share. Among small floats, a u8 may hold two of them."""
    is_packed = recipe.dtype == U8 and any(DTYPES[name].is_minifloat for name in recipe.op.cases.dtypes)
    outline = recipe.outline()
    return outline and (is_packed, recipe.work, len(recipe.slots), *[y.shape for y in outline.outputs])


@once_for_each
def _by_sizes(_: Geometry) -> dict[Hashable, LeastCalls]:
    return {}


def shared_least_calls(form: Form) -> LeastCalls | None:
    """Those of the op's first dtype in which the form has the same sizes, whichever dtype was planned first."""
    known, sizes = _by_sizes(form.geometry), _sizes(form.plain)
    if sizes and sizes not in known:
        plains = (replace(form, blank=replace(form.blank, dtype=dtype)).plain for dtype in form.op.cases.dtypes)
        if alike := next((plain for plain in plains if _sizes(plain) == sizes), None):
            known[sizes] = LeastCalls(form.geometry, alike, _work_if_valid)
    return known.get(sizes)
