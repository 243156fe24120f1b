"""Choose cases so that every pair of levels meets in one, and then as many triples as a budget allows.

It is greedy. A case starts from a pair that is still open, and each further factor takes the level that closes most.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import cycle, islice
from math import prod
from typing import NamedTuple

import numpy as np

from opgold.oracle.cases.data.draws import Draws
from opgold.oracle.cases.plan.factors import Given, Level, Role
from opgold.oracle.cases.plan.form import Form
from opgold.oracle.cases.plan.kinship import Kinship
from opgold.oracle.cases.plan.lengths import Length
from opgold.oracle.cases.plan.sizing import Budget, exact_lengths
from opgold.oracle.cases.plan.space import Made, Space
from opgold.oracle.cases.plan.unmet import PAIR, TRIPLE, Unmet, set_of
from opgold.oracle.cases.recipe import Recipe
from opgold.spec.dtypes import Array

_TRIES = 3


class Phase(NamedTuple):
    varies: Callable[[Form, Level], bool]  # The other levels are left out, and so a factor with none stays plain.
    most_work: int  # Of one case.
    allowance: int  # For all the cases of about one size together.


def _any(_: Level) -> bool:
    return True


def _removes(level: Level, other: Level) -> bool:
    """Whether it leaves out the tensor whose dtype the other sets."""
    is_absent = level.role is Role.PARAMETER and not isinstance(level.value, Given)
    return is_absent and other.role is Role.DTYPE and other.name == level.name


class Cover:
    def __init__(self, space: Space, budget: Budget, draws: Draws) -> None:
        self.space, self.budget, self.draws, self.levels = space, budget, draws, space.levels
        self._places = {level: place for place, level in enumerate(self.levels)}
        self._factors: dict[str, list[int]] = {}
        for place, level in enumerate(self.levels):
            self._factors.setdefault(level.factor, []).append(place)
        self._form_places = [self._places[level] for level in space.form_levels.values()]
        self._kin = Kinship(space, budget.is_tiled)
        self._allowed = [[self._places[n] for n in self.levels if space.allows(form, n)] for form in space.forms]
        self.possible = self._sharing_a_form(self._allowed)
        for places in self._factors.values():
            self.possible[np.ix_(places, places)] = False
        self._excluded = [set[int]() for _ in self.levels]  # By each level, among those of other factors.
        for place, level in enumerate(self.levels):
            for other in range(len(self.levels)) if level.role is Role.DTYPE else ():
                if _removes(self.levels[other], level):
                    self.possible[place, other] = self.possible[other, place] = False
                    self._excluded[place].add(other)
                    self._excluded[other].add(place)
        # Tuned code seldom takes mixed dtypes, so they do not get the share of cases that triples would give them.
        is_mixed = np.array([level.role is Role.PARTNER and level.value is not None for level in self.levels])
        self._biases = -TRIPLE * is_mixed, self._kin.richness * (PAIR // 2) - TRIPLE * is_mixed
        in_triples = np.array([level.role is not Role.PARTNER for level in self.levels])
        self.unmet = Unmet(self.possible, self.possible & in_triples & in_triples[:, None])
        self._sizes = [level.value.least if level.is_length else 1 for level in self.levels]
        self._is_capital = [level.is_length and level.name.isupper() for level in self.levels]
        # The factors of lengths and settings.
        self._further = {
            level.factor
            for level in self.levels
            if level.is_length or (level.is_parameter and not space.op.params[level.name].takes_tensors)
        }
        self.too_costly, self._tried = np.zeros_like(self.possible), np.zeros_like(self.possible)

    def _sharing_a_form(self, places_by_form: Sequence[Collection[int]]) -> Array:
        has = np.zeros((len(places_by_form), len(self.levels)), np.float32)
        for row, places in zip(has, places_by_form, strict=True):
            row[list(places)] = 1
        return has.T @ has > 0

    def _start(self, phase: Phase) -> None:
        self._phase, self._spent, self._usable = phase, Counter[int](), list[set[int]]()
        for form, own, places in zip(self.space.forms, self._form_places, self._allowed, strict=True):
            is_varied = phase.varies(form, self.levels[own])
            self._usable.append({place for place in places if is_varied and phase.varies(form, self.levels[place])})
        self._choices = [
            [(factor, [place for place in places if place in usable]) for factor, places in self._factors.items()]
            for usable in self._usable
        ]

    def _affords(self, cost: int) -> bool:
        is_allowed = (
            cost <= 2 * self.budget.cheap or self._spent[cost.bit_length() // 2] + cost <= self._phase.allowance
        )
        return is_allowed and cost <= self._phase.most_work

    def _cost(self, form: Form, classes: dict[str, Length]) -> int | None:
        least = self.space.least(form, classes)
        return least and least.work

    def _classes(self, places: list[int]) -> dict[str, Length]:
        """Of the capital letters."""
        return {self.levels[place].name: self.levels[place].value for place in places if self._is_capital[place]}

    def _leanings(self, room: int) -> list[int]:
        drawn = self.draws.integers(0, TRIPLE - 1, (len(self.levels),))
        is_rich = room > self.budget.cheap or self.draws.pick((True, False, False))
        return (drawn + self._biases[is_rich]).tolist()

    def _completed(self, number: int, start: list[int], room: int, in_full: bool) -> list[int]:
        form, chosen, among, classes = self.space.forms[number], list(start), set_of(start), self._classes(start)
        leanings, settled = self._leanings(room), {self.levels[place].factor for place in start}
        excluded, size = set[int]().union(*[self._excluded[n] for n in start]), prod([self._sizes[n] for n in start])
        needs_axes = any(self.levels[place].is_strided for place in start)  # No layout shows on an axis of 1.
        for factor, options in self.draws.shuffled(self._choices[number]):
            if not options or factor in settled or (not in_full and factor in self._further):
                continue
            if not excluded.isdisjoint(options):
                options = [place for place in options if place not in excluded]
            if must_fit := options and self._is_capital[options[0]]:
                longest = 4 * room / size
                options = [place for place in options if needs_axes < self._sizes[place] <= longest]
            for place in self.unmet.best_first(options, chosen, among, leanings) if len(options) > 1 else options:
                if must_fit:
                    grown = classes | {self.levels[place].name: self.levels[place].value}
                    if (self._cost(form, grown) or room + 1) > room:
                        continue
                    classes = grown
                chosen.append(place)
                among, size = among | 1 << place, size * self._sizes[place]
                excluded |= self._excluded[place]
                break
        return chosen

    def _valid_part(self, form: Form, chosen: list[int], kept: int, room: int) -> Made | None:
        """Where the levels do not all go together, those after the first few join one at a time."""
        levels = [self.levels[place] for place in chosen]
        if not (least := self.space.least(form, self._classes(chosen))):
            return None
        lengths = exact_lengths(form, levels, least, room, self.draws)
        if made := self.space.made(form, levels, lengths, self.draws):
            return made
        doubtful = [level for level in levels[kept:] if level.is_option]
        levels = [level for level in levels if level not in doubtful]
        made = self.space.made(form, levels, lengths, self.draws)
        for level in doubtful if made else ():
            if further := self.space.made(form, [*levels, level], lengths, self.draws):
                made, levels = further, [*levels, level]
        return made

    def _affordable_forms(self, pair: list[int]) -> Iterator[tuple[int, int]]:
        """By number and with their cost, in the order of what they would close."""
        numbers = {self._form_places[n]: n for n, usable in enumerate(self._usable) if usable.issuperset(pair)}
        leanings = dict(zip(numbers, self.draws.integers(0, TRIPLE - 1, (len(numbers),)).tolist(), strict=True))
        for number in map(numbers.__getitem__, self.unmet.best_first(list(numbers), pair, set_of(pair), leanings)):
            if (cost := self._cost(self.space.forms[number], self._classes(pair))) and self._affords(cost):
                yield number, cost
            elif cost:
                self.too_costly[pair, pair[::-1]] = True

    def _case_with(self, pair: list[int]) -> Made | None:
        """A further length or setting may be what spoils the pair, so later tries leave those plain."""
        for attempt, (number, cost) in enumerate(islice(cycle(self._affordable_forms(pair)), _TRIES)):
            start = list(dict.fromkeys([*pair, self._form_places[number]]))
            room = min(self.budget.room(cost), self._phase.most_work)
            chosen = self._completed(number, start, max(room // 2, cost), in_full=not attempt)
            made = self._valid_part(self.space.forms[number], chosen, len(start), room * (attempt + 1 < _TRIES))
            if made and made.work <= 2 * self._phase.most_work and all(self.levels[p] in made.levels for p in pair):
                self._spent[cost.bit_length() // 2] += made.work
                return made
        return None

    def _close(self, made: Made) -> Recipe:
        places = [self._places[level] for level in made.levels]
        for own, others in self._kin.pairs_met(places):
            self.unmet.close_pairs(own, others)
        self.unmet.close_triples(self._kin.stood_for(places))
        return made.recipe

    def _startable(self) -> Array:
        """The pairs that this phase can have, and that no earlier one failed to make."""
        sizes = np.outer(self._sizes, self._sizes)
        is_far_over = sizes > 4 * self._phase.most_work
        self.too_costly |= is_far_over & self.possible
        return np.triu(self._sharing_a_form(self._usable) & self.possible & ~is_far_over & ~self._tried)

    def pairs(
        self, phase: Phase, one: Callable[[Level], bool] = _any, other: Callable[[Level], bool] = _any
    ) -> Iterator[Recipe]:
        """Those of `one` level and an `other`. The costly ones go first, since each closes cheap ones on the way."""
        self._start(phase)
        wanted = np.outer(list(map(one, self.levels)), list(map(other, self.levels)))
        pairs = np.argwhere(self._startable() & self.unmet.pairs() & (wanted | wanted.T))
        sizes = np.take(self._sizes, pairs).prod(1)
        ranks = -self._kin.richness[pairs].sum(1), self._kin.is_outer[pairs].sum(1), -sizes
        order = np.lexsort((self.draws.bits((len(pairs),)), *ranks))
        for pair in pairs[order].tolist():
            if not self.unmet.has_pair(*pair):
                continue
            if made := self._case_with(pair):
                yield self._close(made)
            elif one is _any:
                self._tried[pair[0], pair[1]] = True

    def triples(self, phase: Phase, count: int) -> Iterator[Recipe]:
        """Each case starts from a pair that many open triples hold."""
        self._start(phase)
        startable = self._startable() & ~self.unmet.pairs()
        while count > 0:
            worth = self.unmet.triples() * startable
            pairs = np.argwhere(worth)
            if not len(pairs):
                return
            chances = worth[*pairs.T] * self.draws.integers(1, 1 << 10, (len(pairs),))
            for pair in pairs[np.argsort(-chances, kind="stable")[: min(count, 32)]].tolist():
                if made := self._case_with(pair):
                    count -= 1
                    yield self._close(made)
                else:
                    startable[pair[0], pair[1]] = False
