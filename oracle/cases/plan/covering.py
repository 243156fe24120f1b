"""Choose cases so that every pair of levels meets in one, and then as many triples as a budget allows.

It is greedy. A case starts from a pair that is still open, and each further factor takes the level that closes most.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

from opgold.oracle.cases.data.draws import Draws
from opgold.oracle.cases.plan.factors import OPTIONS, Given, Level, Role
from opgold.oracle.cases.plan.form import Form
from opgold.oracle.cases.plan.kinship import Kinship
from opgold.oracle.cases.plan.sizing import Budget, classes_in, exact_lengths
from opgold.oracle.cases.plan.space import Made, Space
from opgold.oracle.cases.recipe import Recipe
from opgold.spec.dtypes import Array

_PAIR, _TRIPLE = 1 << 16, 1 << 4  # What closing one is worth. Chance decides below that.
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
        factors: dict[str, list[int]] = {}
        for place, level in enumerate(self.levels):
            factors.setdefault(level.factor, []).append(place)
        self._factors = [np.array(places) for places in factors.values()]
        self._form_places = [self._places[level] for level in space.form_levels.values()]
        self._kin = Kinship(space, budget.is_tiled)
        self._allowed = np.array([[space.allows(form, level) for level in self.levels] for form in space.forms])
        self.possible = self._allowed.T @ self._allowed
        for places in self._factors:
            self.possible[np.ix_(places, places)] = False
        for place, level in enumerate(self.levels):
            if level.role is Role.DTYPE:
                removing = [_removes(other, level) for other in self.levels]
                self.possible[place, removing] = self.possible[removing, place] = False
        self.open_pairs = self.possible.copy()
        # Tuned code seldom takes mixed dtypes, so they do not get the share of cases that triples would give them.
        self._is_mixed = np.array([level.role is Role.PARTNER and level.value is not None for level in self.levels])
        in_triples = np.array([level.role is not Role.PARTNER for level in self.levels])
        pairs = self.possible & in_triples & in_triples[:, None]
        self.open_triples = pairs[:, :, None] & pairs[:, None] & pairs
        self._sizes = np.array([level.value.least if level.role is Role.LENGTH else 1 for level in self.levels])
        self.too_costly, self._tried = np.zeros_like(self.possible), np.zeros_like(self.possible)

    def _start(self, phase: Phase) -> None:
        varied = [[phase.varies(form, level) for level in self.levels] for form in self.space.forms]
        self._phase, self._usable, self._spent = phase, self._allowed & varied, Counter[int]()
        self._usable &= self._usable[range(len(varied)), self._form_places][:, None]

    def _affords(self, cost: int) -> bool:
        is_allowed = (
            cost <= 2 * self.budget.cheap or self._spent[cost.bit_length() // 2] + cost <= self._phase.allowance
        )
        return is_allowed and cost <= self._phase.most_work

    def _gains(self, chosen: list[int], place: int) -> Array:
        """What each level would close together with this one, beside those chosen before."""
        return self.open_pairs[place] * _PAIR + self.open_triples[place, chosen].sum(0) * _TRIPLE

    def _cost(self, form: Form, places: Sequence[int]) -> int | None:
        least = self.space.least(form, classes_in([self.levels[p] for p in places if self.levels[p].name.isupper()]))
        return least and least.work

    def _completed(self, number: int, start: list[int], room: int, in_full: bool) -> list[int]:
        form, chosen, free = self.space.forms[number], list[int](), self._usable[number].copy()
        gains = self.draws.integers(0, _TRIPLE - 1, free.shape) - self._is_mixed * _TRIPLE

        def choose(place: int) -> None:
            nonlocal gains, free
            gains, free = gains + self._gains(chosen, place), free & self.possible[place]
            chosen.append(place)

        for place in start:
            choose(place)
        if room > self.budget.cheap or self.draws.pick((True, False, False)):
            gains += self._kin.richness * _PAIR // 2
        needs_axes = any(self.levels[place].is_strided for place in start)  # No layout shows on an axis of 1.
        for places in self.draws.shuffled(self._factors):
            options, level = places[free[places]], self.levels[places[0]]
            is_setting = level.role is Role.PARAMETER and not self.space.op.params[level.name].takes_tensors
            if not len(options) or (not in_full and (is_setting or level.role is Role.LENGTH)):
                continue
            best: Iterator[int] = iter(options[np.argsort(-gains[options], kind="stable")].tolist())
            if level.role is Role.LENGTH and level.name.isupper():
                size = self._sizes[chosen].prod(dtype=float)
                near = (place for place in best if needs_axes < self._sizes[place] <= 4 * room / size)
                best = (place for place in near if (self._cost(form, [*chosen, place]) or room + 1) <= room)
            if (taken := next(best, None)) is not None:
                choose(taken)
        return chosen

    def _valid_part(self, form: Form, chosen: list[int], kept: int, room: int) -> Made | None:
        """Where the levels do not all go together, those after the first few join one at a time."""
        levels = [self.levels[place] for place in chosen]
        if not (least := self.space.least(form, classes_in([level for level in levels if level.name.isupper()]))):
            return None
        lengths = exact_lengths(form, levels, least, room, self.draws)
        if made := self.space.made(form, levels, lengths, self.draws):
            return made
        doubtful = [level for level in levels[kept:] if level.role in OPTIONS]
        levels = [level for level in levels if level not in doubtful]
        made = self.space.made(form, levels, lengths, self.draws)
        for level in doubtful if made else ():
            if further := self.space.made(form, [*levels, level], lengths, self.draws):
                made, levels = further, [*levels, level]
        return made

    def _affordable_forms(self, pair: list[int]) -> Iterator[tuple[int, int]]:
        """By number and with their cost, in the order of what they would close."""
        numbers = np.flatnonzero(self._usable[:, pair].all(1))
        gains = self._gains([], pair[0]) + self._gains(pair[:1], pair[1])
        gains = gains[self._form_places][numbers] + self.draws.integers(0, _TRIPLE - 1, numbers.shape)
        for number in numbers[np.argsort(-gains, kind="stable")].tolist():
            if (cost := self._cost(self.space.forms[number], pair)) and self._affords(cost):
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
            self.open_pairs[own[:, None], others] = self.open_pairs[others[:, None], own] = False
        met = self._kin.stood_for(places)
        self.open_triples[met[:, None, None], met[:, None], met] = False
        return made.recipe

    def _startable(self) -> Array:
        """The pairs that this phase can have, and that no earlier one failed to make."""
        sizes = np.outer(self._sizes, self._sizes)
        is_far_over = sizes > 4 * self._phase.most_work
        self.too_costly |= is_far_over & self.possible
        return np.triu((self._usable.T @ self._usable) & self.possible & ~is_far_over & ~self._tried)

    def pairs(
        self, phase: Phase, one: Callable[[Level], bool] = _any, other: Callable[[Level], bool] = _any
    ) -> Iterator[Recipe]:
        """Those of `one` level and an `other`. The costly ones go first, since each closes cheap ones on the way."""
        self._start(phase)
        wanted = np.outer(list(map(one, self.levels)), list(map(other, self.levels)))
        pairs = np.argwhere(self._startable() & self.open_pairs & (wanted | wanted.T))
        ranks = -self._kin.richness[pairs].sum(1), self._kin.is_outer[pairs].sum(1), -self._sizes[pairs].prod(1)
        order = np.lexsort((self.draws.bits((len(pairs),)), *ranks))
        for pair in pairs[order].tolist():
            if not self.open_pairs[pair[0], pair[1]]:
                continue
            if made := self._case_with(pair):
                yield self._close(made)
            elif one is _any:
                self._tried[pair[0], pair[1]] = True

    def triples(self, phase: Phase, count: int) -> Iterator[Recipe]:
        """Each case starts from a pair that many open triples hold."""
        self._start(phase)
        startable = self._startable() & ~self.open_pairs
        while count > 0:
            worth = self.open_triples.sum(2) * startable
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
