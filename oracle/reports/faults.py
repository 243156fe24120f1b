"""What the failures of one op, kind and dtype have in common, and how large they are."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from math import inf, sqrt
from statistics import mean, median
from typing import Annotated, Any

from msgspec import Meta

from opgold.oracle.failures.signs import words_of
from opgold.oracle.judging.symptom import MEASURES, Measure
from opgold.oracle.judging.verdict import Verdict
from opgold.oracle.reports.conditions import case_facts, conditions_of, failure_facts, holds
from opgold.oracle.reports.model import Result
from opgold.spec.schema import Strict

Failures = dict[str, Verdict]

# About the square root of ten, and so as far from the same error as from a tenfold one.
MARGIN = 3.0
WIDEST_TAIL = 100  # Where the largest errors are further apart than this, another seed's may be any size.
# How much steadier a measure must be to be chosen. The intervals may change with the profile and the version.
HANDICAPS = {"relative": 1.0, "normwise": 1.05, "absolute": 1.1, "intervals": 2.0}
FEWEST_FOR_MEDIAN = 6
MOST_WORDS = 16
SLIGHT_OVERFLOW = 0.1


def kind_of(verdict: Verdict) -> str | None:
    """An error of a few percent is the same fault where it happens to carry a result past the largest number."""
    error = verdict.symptom.errors.get("relative", inf) if verdict.symptom else inf
    return "value" if verdict.kind == "inf" and 0 < error < SLIGHT_OVERFLOW else verdict.kind


def as_value(verdict: Verdict) -> Verdict:
    """One fault is `value` where the interval is narrow and `imprecise` where it is wide, as in a longer sum.

    The second measures `intervals` in widths of the noise limit, which cannot be set beside the first's.
    """
    if verdict.kind != "imprecise":
        return verdict
    if symptom := verdict.symptom:
        symptom = replace(symptom, errors={name: size for name, size in symptom.errors.items() if name != "intervals"})
    return replace(verdict, kind="value", symptom=symptom)


def by_kind(failures: Failures) -> dict[str | None, Failures]:
    """As they are recorded. `imprecise` is a kind of its own only where no failure is a `value`."""
    has_value = any(kind_of(verdict) == "value" for verdict in failures.values())
    groups: dict[str | None, Failures] = defaultdict(dict)
    for case, verdict in failures.items():
        seen = as_value(verdict) if has_value else verdict
        groups[kind_of(seen)][case] = seen
    return groups


def is_measured(verdict: Verdict) -> bool:
    """An older report does not say how large an error is."""
    return bool(verdict.symptom or not verdict.where)


def _message(verdict: Verdict) -> str:
    """Its words, without what differs from case to case."""
    if verdict.symptom:
        got = re.match(r"got -?(nan|inf)", verdict.detail) if kind_of(verdict) != "value" else None
        return f"got {got[1] if got else 'a number'}"
    return " ".join(words_of(verdict.detail)[:MOST_WORDS]) or "no words"


def _messages(failures: Failures) -> list[str]:
    """A message that was seen just once suggests others that were not seen. Its first word then stands for them."""
    counts = Counter(map(_message, failures.values()))
    openings = Counter(message.partition(" ")[0] for message in counts)
    varied = {opening for message, n in counts.items() if n == 1 and openings[opening := message.partition(" ")[0]] > 1}
    return sorted(varied | {message for message in counts if message.partition(" ")[0] not in varied})


def _errors(failures: Failures, measure: str) -> list[float]:
    return sorted(error for each in failures.values() if each.symptom and (error := each.symptom.errors.get(measure)))


def _rounded(number: float) -> float:
    return float(f"{number:.2g}")


def _spread(errors: list[float]) -> float:
    """Between the quartiles."""
    return errors[-1 - len(errors) // 4] / errors[len(errors) // 4]


def _steadiest(limits: dict[Measure, tuple[float, float]]) -> dict[Measure, float]:
    """Of each measure's variation and limit. A factor has a steady relative error, and an offset an absolute one."""
    ranked = sorted(limits, key=lambda measure: limits[measure][0] * HANDICAPS[measure])
    return {measure: _rounded(limits[measure][1]) for measure in ranked[:1] if limits[measure][1] < inf}


def _largest(failures: Failures) -> dict[Measure, float]:
    """A limit on any one error. It has a wider margin where the largest errors are few, or far apart."""
    limits = {}
    for measure in MEASURES:
        if errors := _errors(failures, measure):
            tail = errors[-1] / errors[-min(max(len(errors) // 4, 4), len(errors))]
            margin = MARGIN * max(min(tail, WIDEST_TAIL) / 1.5, 1) ** 2 * max(4 / len(errors), 1)
            if tail <= WIDEST_TAIL:
                limits[measure] = tail * sqrt(_spread(errors)), errors[-1] * margin
    return _steadiest(limits)


def _typical(failures: Failures) -> dict[Measure, float]:
    """A limit on the median, which stays steady where extreme data makes a few errors huge."""
    limits = {}
    for measure in MEASURES:
        errors = _errors(failures, measure)
        if len(errors) >= FEWEST_FOR_MEDIAN and (spread := _spread(errors)) <= WIDEST_TAIL:
            limits[measure] = spread, median(errors) * MARGIN * spread ** (1 / sqrt(len(errors)))
    return _steadiest(limits)


class Fault(Strict, kw_only=True, omit_defaults=True):
    messages: list[str]
    where: list[str] = []  # noqa: RUF012
    largest_error: dict[Measure, float] = {}  # noqa: RUF012
    median_error: dict[Measure, float] = {}  # noqa: RUF012
    share: Annotated[float, Meta(ge=0, le=1)] = 1.0  # Of the judged cases in which `where` holds, how many failed.

    def _says(self, verdict: Verdict) -> bool:
        return not {message := _message(verdict), message.partition(" ")[0]}.isdisjoint(self.messages)

    def _fits(self, case: str, verdict: Verdict) -> bool:
        facts, errors = failure_facts(case, verdict), verdict.symptom.errors if verdict.symptom else {}
        is_no_worse = all(errors.get(measure, 0) <= limit for measure, limit in self.largest_error.items())
        return is_no_worse and self._says(verdict) and all(holds(condition, facts) for condition in self.where)

    def _passing(self, result: Result) -> float:
        """How many cases passed where it could show. A shard without failures does not say which its cases were."""
        on_cases = [condition for condition in self.where if " wrong" not in condition]
        inside = [all(holds(each, case_facts(recipe)) for each in on_cases) for recipe in result.passing]
        return result.counts["pass"] * (mean(inside) if inside else 1)

    def excused(self, failures: Failures, result: Result, compare_shares: bool) -> Failures:
        """The failures that are like those recorded. None is, if together they are far larger or more frequent."""
        alike = {case: each for case, each in failures.items() if is_measured(each) and self._fits(case, each)}
        for measure, limit in self.median_error.items():
            errors = _errors(alike, measure)
            # The fewer they are, the more of them must be past the limit.
            if sum(error > limit for error in errors) > len(errors) / 2 + sqrt(len(errors)):
                return {}
        return {} if compare_shares and self._is_too_often(len(alike), self._passing(result)) else alike

    def _is_too_often(self, failing: int, passing: float) -> bool:
        """Another depth has another mix of cases, so the odds may grow by MARGIN. Three deviations allow for chance."""
        share, cases = min(MARGIN * self.share / (1 + (MARGIN - 1) * self.share), 2 * self.share), failing + passing
        return failing > share * cases + 3 * sqrt(share * (1 - share) * cases) + 2

    def widened(self, failures: Failures, result: Result) -> "Fault":
        """So that it covers these failures too."""
        own, facts = fault_of(failures, result), [failure_facts(*each) for each in failures.items()]
        limits: dict[str, Any] = {}
        for name, summary in (("largest_error", max), ("median_error", median)):
            limits[name] = {
                measure: max(limit, _rounded(MARGIN * summary(errors)) if errors and summary(errors) > limit else 0)
                for measure, limit in getattr(self, name).items()
                for errors in [_errors(failures, measure)]
            }
        where = [condition for condition in self.where if all(holds(condition, each) for each in facts)]
        wider = Fault(messages=sorted({*self.messages, *own.messages}), where=where, **limits)
        wider.share = max(self.share, wider.share_in(failures, result))
        return wider

    def share_in(self, failures: Failures, result: Result) -> float:
        return _rounded(min((len(failures) + 1) / (len(failures) + self._passing(result)), 1))


def fault_of(failures: Failures, result: Result) -> Fault:
    """From measured failures of one kind."""
    fault = Fault(messages=_messages(failures), where=conditions_of(failures, result.passing))
    if all(kind_of(verdict) in ("value", "imprecise") for verdict in failures.values()):
        fault.largest_error, fault.median_error = _largest(failures), _typical(failures)
    fault.share = fault.share_in(failures, result)
    return fault
