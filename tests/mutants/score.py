"""Draw mutants, and count those that are caught."""

import random
from collections import defaultdict
from itertools import groupby, islice
from typing import NamedTuple

from opgold.spec.gradients.signature import SUFFIX
from opgold.spec.registry import all_names, find_op, why_no_backward
from small_cases import main_dtype

from .equivalents import why_equivalent
from .faults import Mutant, kinds_of, mutants_of
from .sketches import small_sketches
from .trials import caught_by_opinfo, failures_on_cases, opinfo_calls


class Score(NamedTuple):
    mutant: Mutant
    by_cases: str | None  # By a wrong "result", or only by its "refusal" of a valid call.
    by_opinfo: bool | None  # None where OpInfo has no sample of the op and dtype.


def ops():
    return [op for name, op in all_names().items() if name == op.name]


def backward_ops(count, seed):
    """A sample, since planning an op's cases costs more than trying a mutant on them.

    There is no call to make of an op whose data decides its result's shape.
    """
    names = sorted(op.name for op in ops() if not op.dialect and not why_no_backward(op.name))
    shuffled = (find_op(name + SUFFIX) for name in random.Random(seed).sample(names, len(names)))
    return list(islice((op for op in shuffled if small_sketches(op, main_dtype(op.name))), count))


def drawn(chosen_ops, count, seed):
    """As many of each kind, and the equivalent mutants that were met on the way."""
    rng, kinds = random.Random(seed), defaultdict(list)
    for mutant in (mutant for op in chosen_ops for mutant in mutants_of(op)):
        kinds[mutant.kind].append(mutant)
    kept, dropped = [], []
    for candidates in kinds.values():
        goal = len(kept) + count // len(kinds_of(chosen_ops[0]))
        for mutant in rng.sample(candidates, len(candidates)):
            if len(kept) < goal:
                (dropped if why_equivalent(mutant) else kept).append(mutant)
    return kept, dropped


def scores(mutants, seed, with_opinfo=True):
    for (op, dtype), group in groupby(sorted(mutants, key=lambda each: each[:4]), lambda each: each[:2]):
        own = list(group)
        failures = failures_on_cases(own, seed)
        shared = with_opinfo and opinfo_calls(op, dtype)
        yield from (Score(mutant, failures.get(mutant), caught_by_opinfo(mutant) if shared else None) for mutant in own)
