"""What each step of a plan works with, and how much it may spend."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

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
        classes = {name: Length(n, True) if isinstance(n, int) else n for name, n in lengths.items()}
        own = [Level(Role.LENGTH, name, length) for name, length in classes.items() if name in form.letters]
        made = sized(self.space, self.budget, form, [*levels, *own], most_work or self.most_work, self.draws)
        # Among several layouts, one may well fall on a tensor that is too small to show it.
        needed = levels if sum(level.is_strided for level in levels) < 2 else [n for n in levels if not n.is_strided]
        return [made.recipe] if made and all(level in made.levels for level in needed) else []

    def in_first(self, forms: Iterable[Form], *levels: Level, **lengths: int | Length) -> list[Recipe]:
        """In the first of these forms that has such a case."""
        allowing = (form for form in forms if all(self.space.allows(form, level) for level in levels))
        return next(filter(None, (self.case(form, *levels, most_work=None, **lengths) for form in allowing)), [])

    def options(self, form: Form) -> list[Level]:
        """The levels of parameters that would change this form."""
        levels = (level for level in self.space.levels if level.role in (Role.PARAMETER, Role.DTYPE))
        allowed = (level for level in levels if self.space.allows(form, level))
        return [level for level in allowed if level.is_strided or not self.space.is_plain(form, level)]

    def all_at_once(self, form: Form, *levels: Level) -> list[Level]:
        """These, with every tensor in the least regular layout that it can have, and with every kind of value."""
        chosen = {level.factor: level for level in levels}
        strided = (level for level in self.options(form) if level.is_strided and self.space.is_plain(form, level))
        layouts = {level.factor: level for level in strided if level.value.layout != "broadcast"}
        return list((layouts | {Role.DATA.value: data(self.space.patterns[-1])} | chosen).values())

    def any_data(self, patterns: Sequence[str]) -> Level:
        return data(self.draws.pick(patterns))


def data(pattern: str) -> Level:
    return Level(Role.DATA, "", pattern)


def aligned(alignment: str) -> Level:
    return Level(Role.ALIGNMENT, "", alignment)


Step = Callable[[Stage], Iterator[Recipe]]
