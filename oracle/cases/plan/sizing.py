"""Give a choice of levels its exact lengths, within the work that the reference may spend on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from opgold.oracle.cases.data.draws import Draws
from opgold.oracle.cases.ids import MAX_ELEMENTS
from opgold.oracle.cases.plan.factors import Level, Role
from opgold.oracle.cases.plan.form import Form
from opgold.oracle.cases.plan.lengths import EQUAL, FEW, MIXED, RAGGED, WHOLE, Length, drawn
from opgold.oracle.cases.plan.space import Least, Made, Space
from opgold.spec.errors import UsageError

_FEWEST_ROWS = 8  # Of the shortest call that a user's claim or shapes allow, which every step has room for.
_MOST_FOR_ROWS = 1 << 24
_USUAL_MINORS = (1, 2, 2, 3, 3, 4)
_TILE = 32


@dataclass(frozen=True)
class Budget:
    """In units of `work`."""

    is_tiled: bool  # Whether the work outgrows the tensors, as a product's or a window's does.
    cheap: int  # Up to this, a case costs little more than an empty one.
    floor: int  # No step's limit is below it.

    def most(self, plain: int, tiled: int) -> int:
        return max(tiled if self.is_tiled else plain, self.floor)

    def room(self, cost: int) -> int:
        """How far a case may grow, once its levels cost this much."""
        return max(self.cheap, min(4 * cost, 2 * cost + 2 * self.cheap))


@lru_cache(1)  # Each step of a plan asks.
def budget_of(space: Space) -> Budget:
    smallest = min((least.work for form in space.sized[:2] if (least := space.least(form, {}))), default=1)
    if smallest > MAX_ELEMENTS:
        raise UsageError(f"with these shapes, {space.name} needs more than {MAX_ELEMENTS:,} elements")
    is_tiled = False
    for form in space.sized[:2]:
        recipe = form.recipe(dict.fromkeys(form.inner_letters, _TILE), {})[0]
        outputs = sum(y.size for y in outline.outputs) if (outline := recipe.outline()) else 0
        is_tiled |= (space.work_of(recipe) or 0) > max(recipe.elements, outputs)
    cheap = 4096 * max(space.op.cases.grain, 4 if is_tiled else 1)
    return Budget(is_tiled, max(cheap, smallest), max(smallest, min(_FEWEST_ROWS * smallest, _MOST_FOR_ROWS)))


def classes_in(levels: Sequence[Level]) -> dict[str, Length]:
    return {level.name: level.value for level in levels if level.is_length}


def exact_lengths(form: Form, levels: Sequence[Level], least: Least, room: int, draws: Draws) -> dict[str, int]:
    """The first letter that no level sets grows first, since patterns need several rows."""
    classes, lengths, cost = classes_in(levels), dict(least.lengths), float(least.work)
    alignment = next((level.value for level in levels if level.role is Role.ALIGNMENT), RAGGED)
    free = [letter for letter in form.letters if letter not in classes]
    shared: dict[Length, int] = {}
    for letter in dict.fromkeys([*[n for n in free if n.isupper()][:1], *draws.shuffled(list(classes)), *free]):
        own = classes.get(letter, FEW)
        if letter.islower() and letter in free:
            lengths[letter] = draws.pick(_USUAL_MINORS)
            continue
        is_whole = alignment == WHOLE or (alignment in (MIXED, EQUAL) and draws.pick((True, False)))
        options = [shared[own]] if alignment == EQUAL and own in shared else []
        options += drawn(own, is_whole, draws) + [2] * (letter in free)
        now = max(form.allowed_length(letter, lengths[letter]), 1)
        for length in options:
            if length >= lengths[letter] and cost * form.allowed_length(letter, length) / now <= room:
                break
        else:
            length = lengths[letter] if own == FEW else options[-1]
        lengths[letter] = length
        cost *= max(form.allowed_length(letter, length), 1) / now
        shared.setdefault(own, length)
    return lengths


def sized(space: Space, budget: Budget, form: Form, levels: Sequence[Level], most: int, draws: Draws) -> Made | None:
    """None where the levels give no valid call, or only one that costs too much."""
    least = space.least(form, classes_in(levels))
    if least is None or least.work > most:
        return None
    for room in (*[min(budget.room(least.work), most)] * 2, 0, 0):
        made = space.made(form, levels, exact_lengths(form, levels, least, room, draws), draws)
        if made and made.work <= most:
            return made
    return None
