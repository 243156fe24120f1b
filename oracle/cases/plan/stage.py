"""What each step of a plan works with, and how much it may spend."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, lru_cache

from opgold.oracle.cases.data.draws import Draws
from opgold.oracle.cases.plan.factors import Level, Role
from opgold.oracle.cases.plan.form import Form
from opgold.oracle.cases.plan.lengths import Length
from opgold.oracle.cases.plan.sizing import Budget, sized
from opgold.oracle.cases.plan.space import Space
from opgold.oracle.cases.recipe import Recipe


class Effort(IntEnum):
    """Each has the steps of those before it."""

    FEW = 0  # For a name that is known to run on another's kernels, outside its usual dtype.
    QUICK = 1
    BRIEF = 2  # What `standard` gives to a name and dtype that seldom have a kernel of their own.
    STANDARD = 3
    DEEP = 4


DEPTHS = {"quick": Effort.QUICK, "standard": Effort.STANDARD, "deep": Effort.DEEP}
MOST_WORK = {
    Effort.FEW: 1 << 16,
    Effort.QUICK: 1 << 16,
    Effort.BRIEF: 1 << 18,
    Effort.STANDARD: 9 << 18,
    Effort.DEEP: 1 << 23,
}


@dataclass
class Stage:
    """What a step works with."""

    space: Space
    budget: Budget
    draws: Draws
    most_work: int

    def case(self, form: Form, *levels: Level, most_work: int | None = None, **lengths: int | Length) -> list[Recipe]:
        """One case, or none if the form has no such call within the budget. Letters that it lacks are passed over."""
        own = [_length(name, length) for name, length in lengths.items() if name in form.letters]
        made = sized(self.space, self.budget, form, [*levels, *own], most_work or self.most_work, self.draws)
        if not made or len(made.levels) == len(levels) + len(own):
            return [made.recipe] if made else []
        # Among several layouts, one may well fall on a tensor that is too small to show it.
        idle = [level for level in levels if level not in made.levels]
        is_excused = idle and all(level.is_strided for level in idle) and sum(level.is_strided for level in levels) > 1
        return [made.recipe] if not idle or is_excused else []

    def in_first(self, forms: Iterable[Form], *levels: Level, **lengths: int | Length) -> list[Recipe]:
        """In the first of these forms that has such a case."""
        allowing = (form for form in forms if all(self.space.allows(form, level) for level in levels))
        return next(filter(None, (self.case(form, *levels, most_work=None, **lengths) for form in allowing)), [])

    def all_at_once(self, form: Form, *levels: Level) -> list[Level]:
        """These, with every tensor in the least regular layout that it can have, and with every kind of value."""
        chosen, every_kind = {level.factor: level for level in levels}, data(self.space.patterns[-1])
        strided = (level for level in self.space.options(form) if level.is_strided and self.space.is_plain(form, level))
        layouts = {level.factor: level for level in strided if level.value.layout != "broadcast"}
        return list((layouts | {every_kind.factor: every_kind} | chosen).values())

    def any_data(self, patterns: Sequence[str]) -> Level:
        return data(self.draws.pick(patterns))


@lru_cache(4096)
def _length(letter: str, length: int | Length) -> Level:
    return Level(Role.LENGTH, letter, Length(length, is_exact=True) if isinstance(length, int) else length)


@cache
def data(pattern: str) -> Level:
    return Level(Role.DATA, "", pattern)


@cache
def aligned(alignment: str) -> Level:
    return Level(Role.ALIGNMENT, "", alignment)


Step = Callable[[Stage], Iterator[Recipe]]
