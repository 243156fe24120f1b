"""Give a choice of levels its exact lengths, within the work that the reference may spend on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from opgold.oracle.cases.data.draws import Draws
from opgold.oracle.cases.ids import MAX_ELEMENTS
from opgold.oracle.cases.plan.factors import Level, Role
from opgold.oracle.cases.plan.form import Form
from opgold.oracle.cases.plan.least import Least
from opgold.oracle.cases.plan.lengths import EQUAL, FEW, MIXED, RAGGED, WHOLE, Length, drawn
from opgold.oracle.cases.plan.space import Made, Space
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


@lru_cache(1024)
def _free_letters(letters: str, *taken: str) -> tuple[list[str], list[str]]:
    """The first capital that is not taken, and then the rest."""
    first = [letter for letter in letters if letter not in taken and letter.isupper()][:1]
    return first, [letter for letter in letters if letter not in (*taken, *first)]


def exact_lengths(form: Form, levels: Sequence[Level], least: Least, room: int, draws: Draws) -> dict[str, int]:
    """The first letter that no level sets grows first, since patterns need several rows."""
    classes, alignment, lengths, cost = {}, RAGGED, least.lengths.copy(), float(least.work)
    for level in levels:
        if level.is_length:
            classes[level.name] = level.value
        elif level.role is Role.ALIGNMENT:
            alignment = level.value
    allowed = form.allowed_length if form.claim.limits else None
    first, free = _free_letters("".join(form.letters), *classes)
    shared: dict[Length, int] = {}
    for letter in (*first, *draws.shuffled(list(classes)), *free):
        own, is_free = classes.get(letter, FEW), letter not in classes
        if is_free and letter.islower():
            lengths[letter] = draws.pick(_USUAL_MINORS)
            continue
        is_whole = alignment == WHOLE or (alignment in (MIXED, EQUAL) and draws.pick((True, False)))
        options = drawn(own, is_whole, draws)
        if is_free:
            options.append(2)
        if alignment == EQUAL and own in shared:
            options.insert(0, shared[own])
        now = (allowed(letter, lengths[letter]) if allowed else lengths[letter]) or 1
        for length in options:
            if length >= lengths[letter] and cost * (allowed(letter, length) if allowed else length) / now <= room:
                break
        else:
            length = lengths[letter] if own == FEW else options[-1]
        lengths[letter] = length
        cost *= ((allowed(letter, length) if allowed else length) or 1) / now
        shared.setdefault(own, length)
    return lengths


def sized(space: Space, budget: Budget, form: Form, levels: Sequence[Level], most: int, draws: Draws) -> Made | None:
    """None where the levels give no valid call, or only one that costs too much."""
    least = space.least(form, classes_in(levels))
    if least is None or least.work > most:
        return None
    ample = min(budget.room(least.work), most)
    for room in (ample, ample, 0, 0):
        made = space.made(form, levels, exact_lengths(form, levels, least, room, draws), draws)
        if made and made.work <= most:
            return made
    return None
