"""Which of two backends, or runs, is the more accurate."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from opgold.oracle.reports.accuracy import ulp_text
from opgold.oracle.reports.model import ReportData, Result
from opgold.oracle.reports.outline import columns
from opgold.oracle.reports.text import printable

MOST_PAIRS = 10
# The reference computes in float64, so in these dtypes its own error is about as large as a backend's.
UNRANKED = "f64", "complex128"


class _Entrant(NamedTuple):
    max_ulp: float
    result: Result


def _entrants(report: ReportData, results: list[Result]) -> dict[tuple[object, ...], _Entrant]:
    """By what they ran: a failing case has no figure, and a backend that ran fewer cases had fewer chances to err."""
    return {
        (each.op, each.dtype, str(report.settings_of(each).get("seed")), figures.elements): _Entrant(ulp, each)
        for each in results
        if (figures := each.accuracy) and (ulp := figures.max_ulp) is not None
        if not each.counts["fail"] and each.dtype not in UNRANKED
    }


def _sentence(names: tuple[str, str], matches: list[tuple[_Entrant, _Entrant]]) -> str:
    wins = sum(own.max_ulp < other.max_ulp for own, other in matches)
    losses = sum(own.max_ulp > other.max_ulp for own, other in matches)
    if wins < losses:
        return _sentence((names[1], names[0]), [(other, own) for own, other in matches])
    compared = f"{len(matches)} comparable result{'s' * (len(matches) > 1)}"
    if not wins:
        return f"{names[0]} and {names[1]} have the same worst error in {compared}."
    won = (match for match in matches if match[0].max_ulp < match[1].max_ulp)
    (_, own), (_, other) = max(won, key=lambda match: (match[1].max_ulp + 1) / (match[0].max_ulp + 1))
    gap = f"{own.op} {own.dtype}, at {ulp_text(own.accuracy)} ULP against {ulp_text(other.accuracy)}"
    if len(matches) == 1:
        return f"{names[0]} is more accurate than {names[1]} in {gap}."
    less = f", and less in {losses}" * bool(losses)
    return f"{names[0]} is more accurate than {names[1]} in {wins} of {compared}{less}. Its widest lead: {gap}."


def _sentences(report: ReportData) -> Iterator[str]:
    entrants = {heading: _entrants(report, results) for heading, results in columns(report).items()}
    for (name, own), (other_name, other) in combinations(entrants.items(), 2):
        if matches := [(own[key], other[key]) for key in own if key in other]:
            yield printable(_sentence((name, other_name), matches))


def ranking(report: ReportData) -> list[str]:
    """A sentence for each two columns that can be compared."""
    lines = list(_sentences(report))
    more = len(lines) - MOST_PAIRS
    return lines[:MOST_PAIRS] + [f"{more} more pairs can be ranked; --json and --html have every figure."] * (more > 0)
