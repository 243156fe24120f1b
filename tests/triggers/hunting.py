"""Hunt for a call that a kernel gets wrong though it lies outside the printed pattern.

The calls are random walks from the op's templates, and owe nothing to the planner or to the product's own probes.
"""

import re
from dataclasses import replace

from mutants.conditions import Value
from mutants.sketches import SHORT, small_sketches
from mutants.witnesses import MOST_WORK, _climbed, _with_values

from opgold.oracle.backends.functions import FunctionBackend
from opgold.oracle.cases.recipe import work
from opgold.oracle.running.answer import answer, call_on, memories_of
from opgold.oracle.running.trial import Trial
from opgold.spec.call import Call
from opgold.spec.registry import find_op
from small_cases import STANDARD

from .reading import meets

WALKS, STEPS = 6, 30
MOST_JUDGED = 40
SMALL_WORK = 1 << 12
DATA = ("normal", "normal", "salted", "peppered", "wide", "specials", "huge", "tiny", "infs", "nan")


def _step(sketch, numbers, rng):
    name, number = rng.choice(list(sketch.op.params)), rng.choice(numbers)
    if (chance := rng.random()) < 0.6:
        lengths = [
            *SHORT,
            rng.randint(1, 70),
            number,
            number - 1,
            number + 1,
            number // rng.randint(2, 9),
            2 * number + 1,
        ]
        return sketch.with_length(max(rng.choice(lengths), 1), rng)
    return sketch.with_other_value(name, rng) if chance < 0.8 else sketch.with_other_layout(name, rng)


def _cases(wrong, conditions, numbers, rng):
    """Those that meet the conditions. Their lengths lie around the numbers."""
    sketches, goals = small_sketches(find_op(wrong.op), wrong.dtype), [(each, True) for each in conditions]
    for sketch in filter(None, (_climbed(rng.choice(sketches), goals, rng) for _ in range(WALKS))):
        limit = min(max(2 * work(sketch.outline), 4 * max(numbers), SMALL_WORK), MOST_WORK)
        for _ in range(STEPS):
            other = _step(sketch, numbers, rng)
            if (
                other.outline
                and work(other.outline) <= limit
                and all(each.holds(other.recipe, other.outline) for each in conditions)
            ):
                sketch = other
                recipe = replace(sketch.recipe, seed=rng.randrange(1 << 20), data=rng.choice(DATA))
                if isinstance((case := _with_values(recipe, conditions, rng)).bound(), Call):
                    yield case


def call_of(case):
    """As a backend gets it."""
    return call_on(case, case.bound(), memories_of(case, "numpy"))


def _numbers(wrong, clauses):
    return [int(text) for text in re.findall(r"\b\d{1,5}\b", " ".join([*clauses, wrong.name]))] or [8]


def counterexample(wrong, fault, clauses, counts, rng):
    """Of a kernel with one fault. `fault` has its conditions, if it has any. `counts` tells which verdicts do."""
    backend, judged = FunctionBackend(wrong.backend), 0
    for case in _cases(wrong, fault.conditions if fault else (), _numbers(wrong, clauses), rng):
        call = call_of(case)
        if (
            judged < MOST_JUDGED
            and not all(meets(call, each) for each in clauses)
            and (not fault or fault.is_triggered(call))
        ):
            judged += 1
            if (verdict := Trial(case, STANDARD).verdict(answer(backend, case))).status == "fail" and counts(verdict):
                return str(case.recipe)
    return None


def is_complete(wrong, fault, clauses, rng):
    """Whether it has every condition: where one is left to chance, a call that meets the pattern still has it."""
    for left_out in fault.conditions:
        if isinstance(left_out, Value):
            if not any(" holds " in clause for clause in clauses):
                return False
            continue
        others = [each for each in fault.conditions if each is not left_out]
        calls = map(call_of, _cases(wrong, others, _numbers(wrong, clauses), rng))
        triggered = [fault.is_triggered(call) for call in calls if all(meets(call, each) for each in clauses)]
        if sum(triggered) < 0.9 * len(triggered):
            return False
    return True
