"""Group the causes of a report's failures across ops and dtypes, gravest first."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from opgold.oracle.failures.causes import Cause, Example, Gravity, Label
from opgold.oracle.failures.remedies import SIXTEEN_BITS, label_for
from opgold.oracle.failures.signs import GRADES, signs_in_verdict
from opgold.oracle.reports.model import Result
from opgold.spec.registry import all_names

Part = Literal["all", "new", "known"]  # Of the failures, as a baseline sees them.


class Member(NamedTuple):
    result: Result
    cause: Cause


@dataclass
class Group:
    """The failures of one backend that look alike."""

    label: Label
    members: list[Member]
    is_mixed: bool = False  # Its ops have no more in common than the gravity of their failures.

    @property
    def count(self) -> int:
        return sum(len(cause.cases) for _, cause in self.members)

    @property
    def smallest(self) -> Member:
        return min(self.members, key=lambda member: member.cause.elements)

    @property
    def worst(self) -> Member:
        return max(self.members, key=lambda member: member.cause.severity)


def _bare(result: Result, label: Label, cases: list[str]) -> Cause:
    """From verdicts alone."""
    severities = {case: signs_in_verdict(result.failures[case], result.op).severity for case in cases}
    least, worst = min(cases, key=len), max(cases, key=severities.__getitem__)
    examples = [Example(case, "", result.failures[case]) for case in (least, worst)]
    return Cause(
        label, cases, examples[0], worst=examples[1] if severities[worst] else None, severity=severities[worst]
    )


def causes_in(result: Result) -> list[Cause]:
    """Every failure is in one. A report of an older version has no causes, and only one shrunk case."""
    explained, rest = {case for cause in result.causes for case in cause.cases}, defaultdict(list)
    for case in (case for case in result.failures if case not in explained):
        rest[signs_in_verdict(result.failures[case], result.op).label].append(case)
    bare = [_bare(result, label, cases) for label, cases in rest.items()]
    if bare and result.smallest and not result.causes:
        label = signs_in_verdict(result.smallest.verdict, result.op).label
        next((cause for cause in bare if cause.label == label), bare[0]).smallest = result.smallest
    return [*result.causes, *bare]


def _part(result: Result, cause: Cause, part: Part) -> Cause | None:
    """A shrunk case may show a known fault or a new one, so where there are both, a case of the run stands in."""
    cases = [case for case in cause.cases if part in ("all", "known" if case in result.known else "new")]
    if len(cases) == len(cause.cases) or not cases:
        return cause if cases else None
    bare = _bare(result, cause.label, cases)
    if cause.worst and cause.worst.case in cases:
        bare.worst, bare.severity = cause.worst, cause.severity
    return replace(bare, conditions=cause.conditions, is_alone=cause.is_alone)


def _in_16_bits(members: list[Member]) -> Iterator[Member]:
    """Where a backend plainly has 16-bit intermediates, they also explain errors that a narrower key would clear."""
    narrow = {result.source for result, cause in members if SIXTEEN_BITS in cause.label.title}
    for result, cause in members:
        wider = cause.in_16_bits if result.source in narrow else None
        label = wider and wider.lines and label_for(wider.lines, cause.label.gravity)
        yield Member(result, replace(cause, label=label, remedy=wider) if label else cause)


def _in_order(groups: Iterable[Group]) -> list[Group]:
    """Among those that are as grave, a wrong value that nothing excuses comes first."""
    return sorted(groups, key=lambda group: (group.label.gravity, ", as from " in group.label.title, -group.count))


def groups_of(results: Iterable[Result], part: Part = "new") -> list[Group]:
    """Failures of different ops are put together only under a name that says what they have in common."""
    causes = ((result, cause) for result in results for cause in causes_in(result))
    kept = ((result, _part(result, cause, part)) for result, cause in causes)
    groups: dict[object, Group] = {}
    for member in _in_16_bits([Member(result, cause) for result, cause in kept if cause]):
        label, op = member.cause.label, all_names().get(member.result.op)
        key = member.result.source, label, label.is_general or (op.name if op else member.result.op)
        groups.setdefault(key, Group(label, [])).members.append(member)
    return _in_order(groups.values())


def mixed(groups: list[Group], gravity: Gravity) -> list[Group]:
    """With one group for all the ops whose wrong values are of no known cause, from this gravity down."""
    titles, joined = {grade.title for grade in GRADES}, dict[object, Group]()
    for number, group in enumerate(groups):
        label = group.label
        is_open = label.title in titles and not label.is_general and label.gravity >= gravity
        key = (group.members[0].result.source, label.title) if is_open else number
        joined[key] = Group(label, joined[key].members + group.members, is_mixed=True) if key in joined else group
    return _in_order(joined.values())
