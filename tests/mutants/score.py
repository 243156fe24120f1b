"""Draw mutants, and count those that are caught."""

import random
from collections import defaultdict
from itertools import groupby
from typing import NamedTuple

from opgold.spec.registry import all_names

from .equivalents import why_equivalent
from .faults import KINDS, Mutant, mutants_of
from .trials import caught_by_opinfo, failures_on_cases, opinfo_calls


class Score(NamedTuple):
    mutant: Mutant
    by_cases: str | None  # By a wrong "result", or only by its "refusal" of a valid call.
    by_opinfo: bool | None  # None where OpInfo has no sample of the op and dtype.


def ops():
    return [op for name, op in all_names().items() if name == op.name]


def drawn(chosen_ops, count, seed):
    """As many of each kind, and the equivalent mutants that were met on the way."""
    rng, kinds = random.Random(seed), defaultdict(list)
    for mutant in (mutant for op in chosen_ops for mutant in mutants_of(op)):
        kinds[mutant.kind].append(mutant)
    kept, dropped = [], []
    for candidates in kinds.values():
        goal = len(kept) + count // len(KINDS)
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
