"""Check each wrong kernel as a user would, and judge what is printed."""

import random
from functools import partial
from itertools import count, islice
from typing import NamedTuple

import opgold
from opgold.oracle.backends.functions import FunctionBackend
from opgold.oracle.cases.case import case_from_id
from opgold.oracle.reports.groups import groups_of
from opgold.oracle.reports.grouptext import examples, full_rows
from opgold.oracle.running.answer import answer

from .hunting import call_of, counterexample, is_complete
from .kernels import Wrong, with_one_fault, with_two_faults
from .reading import clauses_in, meets


class Patterns(NamedTuple):
    wrong: Wrong
    groups: int
    printed: list[str]
    refuted_by: list[str]  # A recipe for each false pattern.
    is_complete: bool | None  # None where there is no pattern, or the trigger is not given as conditions.


class Shown(NamedTuple):
    wrong: Wrong
    both: bool


def _checked(wrong, seed, depth):
    return opgold.check(wrong.backend, dtypes=wrong.dtype, depth=depth, seed=seed)


def _sort(verdict):
    return "wrong values" if verdict.kind in ("value", "imprecise", "nan", "inf", "zero-sign") else verdict.kind


def _refutation(wrong, result, pattern, sort, rng):
    """One that sets other causes aside is still held to every wrong value, or to every failure of its kind."""

    def counts(verdict):
        return "aside" not in pattern or _sort(verdict) == sort

    clauses = clauses_in(pattern)
    for case in (case for case, verdict in result.failures.items() if counts(verdict)):
        call = call_of(case_from_id(case))
        if not all(meets(call, clause) for clause in clauses):
            return case
    return counterexample(wrong, next(iter(wrong.faults), None), clauses, counts, rng)


def patterns_of(wrong, seed, depth="quick"):
    """None if the cases miss its fault, or all fail."""
    report, rng = _checked(wrong, seed, depth), random.Random(str(wrong))
    if not (report.summary["fail"] and report.summary["pass"]):
        return None
    groups, printed = groups_of(report.results), {}
    for group in groups:
        for label, text in full_rows(report, group):
            printed |= {text: _sort(group.smallest.cause.smallest.verdict)} if label == "pattern" else {}
    refuted = [_refutation(wrong, report.results[0], *each, rng) for each in printed.items()]
    complete = (
        is_complete(wrong, wrong.faults[0], clauses_in(next(iter(printed))), rng) if wrong.faults and printed else None
    )
    return Patterns(wrong, len(groups), list(printed), list(filter(None, refuted)), complete)


def _triggered(wrong, case):
    """As the kernel sees it. A default that depends on the dtype reaches it as a value that was given."""
    seen = []

    def record(_, call):
        seen.append(tuple(fault.is_triggered(call) for fault in wrong.faults))
        raise NotImplementedError

    answer(FunctionBackend(wrong._replace(kernel=record).backend), case_from_id(case))
    return seen[0]


def shown_of(wrong, seed, depth="quick"):
    """None unless some case fails for each fault alone.

    A fault's group is the one with most of those cases. The two must differ, and have examples that trigger them.
    """
    report, own = _checked(wrong, seed, depth), []
    triggered, groups = {case: _triggered(wrong, case) for case in report.new_failures}, groups_of(report.results)
    for alone in ((True, False), (False, True)):
        counts = [sum(triggered[case] == alone for case in group.members[0].cause.cases) for group in groups]
        if not any(counts):
            return None
        own.append(groups[counts.index(max(counts))])
    shown = (any(_triggered(wrong, each.case)[fault] for *_, each in examples(own[fault])) for fault in (0, 1))
    return Shown(wrong, own[0] is not own[1] and all(shown))


def _first(wanted, draw, judge, seed, depth):
    """And how many were drawn to find so many."""
    numbers = count()
    found = list(islice(filter(None, (judge(draw(number, seed), seed, depth) for number in numbers)), wanted))
    return found, next(numbers)


pattern_scores = partial(_first, draw=with_one_fault, judge=patterns_of)
two_fault_scores = partial(_first, draw=with_two_faults, judge=shown_of)
