"""Mutants whose fault is switched on by two or three conditions at once, as one path of a tiled kernel is."""

import random
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from opgold.oracle.cases.case import build
from opgold.oracle.cases.plan.planner import plan
from opgold.oracle.judging.expectation import assembled
from opgold.oracle.running.trial import Trial
from small_cases import STANDARD, main_dtype

from .conditions import Value, drawn_condition
from .sketches import small_sketches
from .witnesses import witness

SHARE_IN_16_BITS = 0.2
DRAWS_FOR_AN_OP = 30


def _zeroed(y, part):
    copy = np.array(y, order="C")
    copy.reshape(-1, *y.shape[-1:] or [1])[part] = 0
    return copy


def _shifted(y):
    return np.concatenate([np.zeros(1, y.dtype), y.reshape(-1)[:-1]]).reshape(y.shape)


DAMAGE = {
    "leaves the last element of each row 0": lambda y: _zeroed(y, np.s_[:, -1]),
    "leaves the last row 0": lambda y: _zeroed(y, -1),
    "leaves the second half of each row 0": lambda y: _zeroed(y, np.s_[:, (y.shape or [1])[-1] // 2 :]),
    "stores each element one place late": _shifted,
    "adds each result twice": lambda y: np.asarray(y + y).astype(y.dtype),
}


class Conjunction(NamedTuple):
    op: str
    dtype: str
    conditions: tuple
    damage: str
    witness: str = ""  # The recipe of a call that catches it, once the values that it asks for are put in.

    def suits(self, recipe):
        """Whether it may be switched on, as far as can be told without data."""
        outline = recipe.outline()
        return bool(outline) and all(condition.holds(recipe, outline) for condition in self.conditions)

    @np.errstate(all="ignore")
    def is_caught_by(self, case):
        """Of a case whose recipe suits it. The right kernel is the reference itself."""
        trial = Trial(case, STANDARD)
        if not trial.call or not all(each.is_in(trial.call) for each in self.conditions if isinstance(each, Value)):
            return False
        right = assembled(trial.call, trial.pieces, "value")
        wrong = [DAMAGE[self.damage](y) if y.size else y for y in right]
        return trial.verdict(wrong).status == "fail" and trial.verdict(right).status != "fail"

    @property
    def switch(self):
        return ", and ".join(map(str, self.conditions))

    def __str__(self):
        return f"{self.op} {self.dtype}: {self.damage} where {self.switch}"


def drawn_of(op, rng, counts=(2, 3)):
    """None if no draw has a witness, as for an op whose results may hold anything."""
    halves = [dtype for dtype in ("f16", "bf16") if dtype in op.cases.dtypes]
    dtype = rng.choice(halves) if halves and rng.random() < SHARE_IN_16_BITS else main_dtype(op.name)
    sketches = small_sketches(op, dtype)
    count = rng.choice(counts)  # Outside the loop, or those of two would be kept more often.
    for _ in range(DRAWS_FOR_AN_OP):
        conditions = tuple(drawn_condition([sketch.outline for sketch in sketches], rng) for _ in range(count))
        mutant = Conjunction(op.name, dtype, conditions, rng.choice(list(DAMAGE)))
        asks_twice = len({condition[:2] for condition in conditions}) < count  # As of two bounds on one magnitude.
        if not asks_twice and (case := witness(mutant, sketches, rng)):
            return mutant._replace(witness=str(case.recipe))
    return None


def drawn_conjunctions(ops, count, seed):
    """Each has a random stream of its own, so that a change to one op changes no other's mutants."""
    for number in range(count):
        rng = random.Random(f"{seed} {number}")
        while not (mutant := drawn_of(rng.choice(ops), rng)):
            pass
        yield mutant


@lru_cache(1)
def _standard_recipes(op, dtype, seed):
    return sorted(plan(op, dtype, "standard", seed), key=lambda recipe: recipe.elements)


def is_caught(mutant, seed):
    recipes = filter(mutant.suits, _standard_recipes(mutant.op, mutant.dtype, seed))
    return any(mutant.is_caught_by(build(recipe)) for recipe in recipes)


def conjunction_scores(mutants, seed):
    """Each mutant, and whether the standard cases catch it."""
    return [(mutant, is_caught(mutant, seed)) for mutant in sorted(mutants, key=str)]
