"""Search for a valid call on which the oracle fails a conjunction mutant, which shows that it is not equivalent."""

from dataclasses import replace

from opgold.oracle.cases.case import Case, build
from opgold.oracle.cases.data.layouts import lay_out
from opgold.oracle.cases.recipe import work

from .conditions import Value
from .sketches import SHORT

MOST_WORK = 1 << 21
# A step that meets no further condition may not take the work past this, which keeps a witness small.
IDLE_WORK = 1 << 12
STARTS, STEPS = 4, 60
DRAWS_OF_DATA = 3


def _unmet(sketch, goals):
    return [condition for condition, wanted in goals if condition.holds(sketch.recipe, sketch.outline) != wanted]


def _step(sketch, unmet, rng):
    """Mostly towards a condition. The other steps make room for it."""
    if (chance := rng.random()) < 0.75:
        return rng.choice(unmet).step(sketch, rng)
    if chance < 0.9:
        return sketch.with_length(rng.choice(SHORT), rng)
    return sketch.with_other_value(rng.choice(list(sketch.op.params)), rng)


def _climbed(sketch, goals, rng):
    """A sketch on which each condition is true or false, as its goal says."""
    unmet = _unmet(sketch, goals)
    for _ in range(STEPS):
        if not unmet:
            break
        if (other := _step(sketch, unmet, rng)).outline and len(left := _unmet(other, goals)) <= len(unmet):
            limit = MOST_WORK if len(left) < len(unmet) else max(work(sketch.outline), IDLE_WORK)
            if work(other.outline) <= limit:
                sketch, unmet = other, left
    return None if unmet else sketch


def _found(starts, goals, rng):
    return next(filter(None, (_climbed(start, goals, rng) for start in starts)), None)


def _each_matters(conditions, sketch, sketches, rng):
    """A condition that the others imply would make the conjunction a shorter one."""
    starts = [sketch, *rng.choices(sketches, k=STARTS)]
    negated = (each for each in conditions if not isinstance(each, Value))
    return all(_found(starts, [(each, each is not false) for each in conditions], rng) for false in negated)


def _with_values(recipe, conditions, rng):
    views = build(recipe).views
    for condition in (each for each in conditions if isinstance(each, Value)):
        index, slot = next((i, s) for i, s in enumerate(recipe.slots) if s.param == condition.name and all(s.shape))
        views[index] = lay_out(condition.planted_in(views[index].over(views[index].buffer), rng), slot.layout)
    return Case(recipe, views)


def witness(mutant, sketches, rng):
    """A case that catches the mutant, or None."""
    goals = [(condition, True) for condition in mutant.conditions]
    for seed in range(DRAWS_OF_DATA):
        sketch = _found(rng.choices(sketches, k=STARTS), goals, rng)
        if not sketch or not (seed or _each_matters(mutant.conditions, sketch, sketches, rng)):
            return None
        if mutant.is_caught_by(case := _with_values(replace(sketch.recipe, seed=seed), mutant.conditions, rng)):
            return case
    return None
