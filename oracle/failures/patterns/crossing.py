"""Cases that lie just across a clause's boundary from a failing case, and are like it in all else."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import cycle, islice
from math import ceil, floor

import numpy as np

from opgold.oracle.cases.claims.claim import Claim
from opgold.oracle.cases.data.draws import Draws
from opgold.oracle.cases.data.layouts import CONTIGUOUS
from opgold.oracle.cases.recipe import Recipe, work, writes_to_repeats
from opgold.oracle.failures.edits import (
    crosswise,
    handles,
    is_program,
    laid_out_anew,
    neighbours,
    of_higher_rank,
    reshaped,
    with_axis,
)
from opgold.oracle.failures.patterns.clauses import Clause, Seen, Table
from opgold.oracle.failures.patterns.features import sizes_of

MOST_ELEMENTS = 1 << 22
MOST_FORMS = 10
WALKS, STRIDES = 16, 8
FREE_WORK = 1 << 12
# How a size follows from one length of a recipe: the length, the size there, its slope, and the handle's function.
_Lever = tuple[int, int, float, Callable[[int], Recipe]]


def _ranks(recipe: Recipe) -> tuple[tuple[str, int], ...]:
    return tuple((slot.param, len(slot.shape)) for slot in recipe.slots)


class Crossings:
    """It works on shapes alone, and remembers what it has worked out."""

    def __init__(self, claim: Claim | None, donors: Sequence[Recipe]) -> None:
        self._claim, self._donors = claim, donors
        self._ranks = set(map(_ranks, donors))
        self._seen: dict[str, Seen | None] = {}
        self._slopes: dict[Seen, list[tuple[int, int, dict[str, int], Callable[[int], Recipe]]]] = {}
        self._neighbours: dict[Seen, list[Seen]] = {}

    def _may_be_asked(self, recipe: Recipe) -> bool:
        if is_program(recipe) and _ranks(recipe) not in self._ranks:
            return False
        return recipe.elements <= MOST_ELEMENTS and (not self._claim or self._claim.covers(recipe))

    def _outlined(self, recipe: Recipe) -> Seen | None:
        if (text := str(recipe)) not in self._seen:
            call = recipe.outline() if self._may_be_asked(recipe) else None
            self._seen[text] = Seen.of(recipe, call) if call and not writes_to_repeats(recipe, call) else None
        return self._seen[text]

    def _valid(self, recipes: Iterable[Recipe]) -> list[Seen]:
        return list(dict.fromkeys(filter(None, map(self._outlined, recipes))))

    def neighbours(self, base: Seen) -> list[Seen]:
        if base not in self._neighbours:
            self._neighbours[base] = self._valid(neighbours(base.recipe, self._donors))
        return self._neighbours[base]

    def _moves(self, base: Seen) -> list[tuple[int, int, dict[str, int], Callable[[int], Recipe]]]:
        """For each handle that can move: its length, a greater one, the sizes there, and its function."""
        if base not in self._slopes:
            self._slopes[base] = []
            for length, at in handles(base.recipe):
                if call := (longer := at(other := max(3 * length, 6 * (length == 1), 1))).outline():
                    self._slopes[base].append((length, other, sizes_of(longer, call), at))
        return self._slopes[base]

    def _levers(self, base: Seen, subject: str) -> Iterator[_Lever]:
        size = base.sizes.get(subject, 0)
        for length, other, sizes, at in self._moves(base):
            if change := sizes.get(subject, size) - size:
                yield length, size, change / (other - length), at

    def towards(self, base: Seen, subject: str, target: int) -> list[Seen]:
        """Those whose size is the target, or the nearest to it on either side that a change of one length gives."""
        recipes = []
        for length, size, slope, at in self._levers(base, subject):
            exact = length + (target - size) / slope
            lengths = {floor(exact), ceil(exact)}
            for _, limit in self._claim.limits if self._claim else ():
                lengths |= {limit.nearest(max(floor(exact), 1)), limit.rounded_up(max(ceil(exact), 1))}
            recipes += [at(each) for each in sorted(lengths) if each > 0]
        return self._valid(recipes)

    def other_forms(self, base: Seen) -> list[Seen]:
        """The least of the run's cases with each set of tensors and ranks, in the layouts of this one."""
        layouts, forms = {slot.param: slot.layout for slot in base.recipe.slots}, dict[object, Recipe]()
        for donor in sorted(self._donors, key=lambda recipe: recipe.elements):
            if all(all(slot.shape) for slot in donor.slots):
                slots = tuple(slot.replace(layout=layouts.get(slot.param, CONTIGUOUS)) for slot in donor.slots)
                forms.setdefault(_ranks(donor), replace(donor, slots=slots, data=base.recipe.data))
        recipes = list(forms.values())[:MOST_FORMS]
        higher = [each for recipe in recipes[:2] for each in of_higher_rank(recipe)]
        attrs = {
            name: value for name, value in base.recipe.attrs.items() if not base.recipe.op.params[name].takes_tensors
        }
        return self._valid([*(replace(each, attrs=each.attrs | attrs) for each in recipes), *recipes, *higher])

    def rearranged(self, base: Seen) -> list[Seen]:
        """With its lengths on other axes, and then with other attributes too."""
        first = self._valid(reshaped(base.recipe))
        draws, second = Draws(base.recipe), list[Recipe]()
        for seen in draws.shuffled(first)[:4]:
            others = [each for each in neighbours(seen.recipe, self._donors) if each.attrs != seen.recipe.attrs]
            second += draws.shuffled(others)[:12]
        return first + self._valid(second)

    def broadcast(self, base: Seen) -> list[Seen]:
        return self._valid(crosswise(base.recipe))

    def in_every_layout(self, base: Seen) -> list[Seen]:
        """One for each set of layouts."""
        found = self._valid(laid_out_anew(base.recipe))[::-1]
        return list({tuple(slot.layout for slot in each.recipe.slots): each for each in found}.values())

    def _step(self, recipe: Recipe, bound: int, draws: Draws) -> Recipe:
        sort = draws.pick(range(8))
        if sort < 4 and (found := handles(recipe)):
            length, at = draws.pick(found)
            near = [1, 2, 3, length - 1, length + 1, length // 2, 2 * length, bound, bound + 1, bound // 3]
            return at(max(draws.pick([*near, draws.pick(range(4, 40))]), 1))
        if sort < 6:
            return draws.pick([with_axis(recipe, 2), *of_higher_rank(recipe), *crosswise(recipe), *reshaped(recipe)])
        return draws.pick(list(neighbours(recipe, draws.shuffled(list(self._donors))[:8])))

    def wandering(self, starts: Sequence[Seen], bound: int, draws: Draws) -> list[Seen]:
        """Those on random walks, which come upon forms that no single change gives. Some lengths are near the bound."""
        found = []
        for seen in islice(cycle(starts), WALKS):
            limit = max(4 * work(call), FREE_WORK) if (call := seen.recipe.outline()) else 0
            recipe = seen.recipe
            for _ in range(STRIDES):
                step = self._outlined(self._step(recipe, bound, draws))
                if step and (call := step.recipe.outline()) and 0 < work(call) <= limit:
                    found.append(step)
                    recipe = step.recipe
        return found

    def made_up_for(self, crossed: Seen, base: Seen, subject: str) -> list[Seen]:
        """With another axis longer or shorter, in case the fault really goes by a product or a ratio of lengths."""
        size = crossed.sizes.get(subject, 0)
        times = max(ceil(base.sizes.get(subject, 0) / max(size, 1)), 1) + 1
        recipes = [with_axis(crossed.recipe, times)]
        for length, _, sizes, at in self._moves(crossed):
            if sizes.get(subject) == size:
                recipes += [at(each) for each in (times * length, 1, max(length // times, 1)) if each != length]
        return self._valid(recipes)


def most_telling(candidates: Sequence[Seen], rivals: Sequence[tuple[Clause, int]], count: int) -> list[Seen]:
    """Those that still meet the rival clauses, each with its weight. If one of these is the trigger, they will fail."""
    if not candidates:
        return []
    table, chosen = Table(sorted(candidates, key=lambda each: each.recipe.elements)), list[Seen]()
    kept = np.array([table.meeting(clause) for clause, _ in rivals], float).reshape(-1, len(table))
    weights = np.array([weight for _, weight in rivals], float)
    unmet, taken = np.ones(len(rivals)), np.zeros(len(table), bool)
    while len(chosen) < min(count, len(table)):
        best = int(np.argmax(np.where(taken, -1, (weights * (unmet + 0.2)) @ kept)))
        chosen.append(table.rows[best])
        unmet, taken[best] = unmet * (1 - kept[:, best]), True
    return chosen
