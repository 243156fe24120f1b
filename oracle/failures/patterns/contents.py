"""What a case's tensors hold, and ways to put such values in or to take them out."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from opgold.oracle.cases.case import Case
from opgold.oracle.cases.data.draws import Draws
from opgold.oracle.cases.data.layouts import OVERLAPS, lay_out, stored_shape
from opgold.spec.dtypes import Array, DType, Kind

ANY_INPUT = "an input"
HOLDS = " holds "


class Special(NamedTuple):
    """A sort of value that a tensor holds or lacks."""

    mask: Callable[[Array, DType], Array]
    example: Callable[[DType], float]


class Reach(NamedTuple):
    """How far a tensor's values go in some direction. Further is a greater measure."""

    measure: Callable[[Array], Array]
    value: Callable[[Array, Array], Array]  # That has a given measure, with the sign of another if it is free.
    sign: int = 1  # Of the measures that are worth a pattern.


def _repeats(x: Array, dtype: DType) -> Array:
    repeated = np.full(x.shape, dtype.kind is Kind.INTEGER and dtype.dtype.itemsize >= 4)
    repeated.flat[np.unique(x, return_index=True)[1] if repeated.any() else []] = False
    return repeated


def _is_subnormal(x: Array, dtype: DType) -> Array:
    return (x != 0) & (np.abs(x) < (dtype.real.smallest_normal if dtype.inexact else 0))


REPEATED = "a repeated value"
SPECIALS = {
    "a NaN": Special(lambda x, _: np.isnan(x), lambda _: np.nan),
    "an infinity": Special(lambda x, _: np.isinf(x), lambda _: np.inf),
    "+inf": Special(lambda x, _: x == np.inf, lambda _: np.inf),
    "-inf": Special(lambda x, _: x == -np.inf, lambda _: -np.inf),
    "a NaN or an infinity": Special(lambda x, _: ~np.isfinite(x), lambda _: np.nan),
    "a zero": Special(lambda x, _: x == 0, lambda _: 0.0),
    "-0.0": Special(lambda x, _: (x == 0) & np.signbit(x), lambda _: -0.0),
    "a subnormal number": Special(_is_subnormal, lambda dtype: 3 * dtype.real.smallest),
    "a negative number": Special(lambda x, _: x < 0, lambda _: -1.0),
    "a positive number": Special(lambda x, _: x > 0, lambda _: 1.0),
    REPEATED: Special(_repeats, lambda _: 0.0),
}
REACHES = {
    "a magnitude above ": Reach(np.abs, np.copysign),
    "a finite magnitude above ": Reach(lambda x: np.where(np.isinf(x), 0, np.abs(x)), np.copysign),
    "a value above ": Reach(lambda x: x, lambda measure, _: measure),
    "a value below -": Reach(np.negative, lambda measure, _: -measure),
    "a nonzero magnitude below ": Reach(lambda x: np.where(x == 0, -np.inf, -np.abs(x)), np.copysign, -1),
}


def _tensors(case: Case, tensor: str = ANY_INPUT) -> Iterator[tuple[int, Array]]:
    """The stored elements of each slot, as float64. Complex ones and views of another slot are left out."""
    for position, (slot, view) in enumerate(zip(case.recipe.slots, case.views, strict=True)):
        is_chosen = slot.param == tensor or (tensor == ANY_INPUT and case.recipe.op.params[slot.param].promoted)
        if is_chosen and all(view.shape) and view.dtype.kind is not Kind.COMPLEX and slot.layout not in OVERLAPS:
            stored = tuple(map(slice, stored_shape(slot.layout, slot.shape)))
            yield position, np.array(view.over(view.buffer)[stored], np.float64)


@np.errstate(all="ignore")
def contents_of(case: Case) -> dict[str, float]:
    """1 for each special value that a tensor holds, and the measure of each of its reaches."""
    found: dict[str, float] = {}
    for name in dict.fromkeys(slot.param for slot in case.recipe.slots):
        for position, x in _tensors(case, name):
            dtype = case.views[position].dtype
            own = {sort: 1.0 for sort, each in SPECIALS.items() if each.mask(x, dtype).any()}
            own |= {
                sort: float(np.fmax.reduce(each.measure(x), None, initial=-np.inf)) for sort, each in REACHES.items()
            }
            for tensor in [name, *[ANY_INPUT] * case.recipe.op.params[name].promoted]:
                for sort, number in own.items():
                    found[tensor + HOLDS + sort] = max(found.get(tensor + HOLDS + sort, number), number)
    return dict(sorted(found.items(), key=lambda item: item[0].startswith(ANY_INPUT)))


def _rewritten(case: Case, changes: dict[int, tuple[Array, Array]]) -> Case:
    """Each slot's stored elements get new values where a mask says so. The others keep their very bits."""
    views = list(case.views)
    for position, (mask, values) in changes.items():
        view = views[position]
        if not view.dtype.inexact:  # A claim may narrow the range, and float64 would round past the type's own.
            least, most = case.recipe.slots[position].bounds or view.dtype.bounds
            values = np.clip(np.nan_to_num(values), max(least, -(2**53)), min(most, 2**53))
        array = np.where(mask, np.asarray(values).astype(view.dtype), view.over(view.buffer))
        views[position] = lay_out(array.astype(view.dtype), case.recipe.slots[position].layout)
    return Case(case.recipe, views)


class Holding(NamedTuple):
    """That a tensor holds a sort of value."""

    tensor: str
    sort: str
    bound: float = 0.0  # Of a reach's measure.

    def _mask(self, x: Array, dtype: DType) -> Array:
        if self.sort in SPECIALS:
            return np.asarray(SPECIALS[self.sort].mask(x, dtype))
        return np.asarray(REACHES[self.sort].measure(x) > self.bound)

    def _masks(self, case: Case) -> Iterator[tuple[int, Array, Array]]:
        return ((place, x, self._mask(x, case.views[place].dtype)) for place, x in _tensors(case, self.tensor))

    @np.errstate(all="ignore")
    def is_in(self, case: Case) -> bool:
        return any(mask.any() for *_, mask in self._masks(case))

    @np.errstate(all="ignore")
    def planted(self, case: Case, measure: float) -> Case:
        """With one such value, if it had none. That of a reach has this measure."""
        found = list(self._masks(case))
        if not found or any(mask.any() for *_, mask in found):
            return case
        place, x, mask = found[0]
        mask.flat[Draws(case.recipe, self.sort).pick(range(x.size))] = True
        if self.sort in REACHES:
            value = REACHES[self.sort].value(np.asarray(measure), x)
        else:
            value = np.asarray(
                x.flat[0] if self.sort == REPEATED else SPECIALS[self.sort].example(case.views[place].dtype)
            )
        return _rewritten(case, {place: (mask, value)})

    @np.errstate(all="ignore")
    def negated(self, case: Case) -> Case:
        return _rewritten(case, {at: (mask, -x) for at, x, mask in self._masks(case)})

    @np.errstate(all="ignore")
    def replaced(self, case: Case, value: float) -> Case:
        """With another value in the place of each such one. Repeats give way to 0, 1, 2 and so on."""
        if self.sort == REPEATED:
            return _rewritten(
                case, {at: (x == x, np.arange(x.size).reshape(x.shape)) for at, x, _ in self._masks(case)}
            )
        return _rewritten(case, {place: (mask, np.asarray(value)) for place, _, mask in self._masks(case)})

    @np.errstate(all="ignore")
    def clamped(self, case: Case, spread: float = 0.0) -> Case:
        """Of a reach. With a `spread`, every element is drawn anew from so many binades just short of the bound."""
        reach, changes = REACHES[self.sort], {}
        for place, x, mask in self._masks(case):
            dtype, draws = case.views[place].dtype, Draws(case.recipe, place, spread)
            bound = np.asarray(self.bound)
            if dtype.inexact and bound.astype(dtype).astype(np.float64) > bound:  # Rounding would take it past itself.
                bound = np.minimum(bound - np.abs(bound) * 2 * dtype.unit - dtype.smallest, dtype.largest)
            measures = bound * 2.0 ** (-reach.sign * draws.uniform(0, spread, x.shape))
            changes[place] = mask | bool(spread), reach.value(measures, draws.signs(x.shape) if spread else x)
        return _rewritten(case, changes)
