"""Put reports together: the parts of one run are added up, and separate runs are set side by side."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations
from typing import Any

from opgold.oracle.cases.shards import Shard, shard_of
from opgold.oracle.failures.causes import EVERY_CASE, STORED, Cause, Example, Remedy
from opgold.oracle.reports.accuracy import combined
from opgold.oracle.reports.model import Result, digest
from opgold.oracle.reports.report import Report
from opgold.spec.errors import UsageError

Named = dict[str, Report]
_FIGURES_OF_REMEDY = "tried", "cleared", "unjudged", "cleared_by_profile", "unjudged_by_profile"
_OF_SHARDS = {"selection": "ops or dtypes", "claims": "claims", "cases": "listed cases"}


def _shard(name: str, report: Report) -> Shard:
    try:
        return shard_of(str(report.settings.get("shard", "1/1")))
    except UsageError as error:
        raise UsageError(f"cannot use {name}: {error}") from None


def _identity(report: Report) -> dict[str, Any]:
    return {name: value for name, value in report.settings.items() if name != "shard"}


def _disagreement(reports: Named) -> str | None:
    (first_name, first), *others = ((name, _identity(report)) for name, report in reports.items())
    for name, own in others:
        for key in {**first, **own}:
            if first.get(key) != own.get(key):
                return f"{first_name} has {key} {first.get(key)}, and {name} has {own.get(key)}"
    profiles = {report.digests["profile"]: name for name, report in reports.items() if "profile" in report.digests}
    return "the profile changed between {} and {}".format(*profiles.values()) if len(profiles) > 1 else None


def _chosen(report: Report) -> dict[str, str]:
    """A report that has no digests shows its selection only by its rows."""
    rows = {word for result in report.results for word in (result.op, result.dtype)}
    return {key: report.digests.get(key, "") for key in _OF_SHARDS} if report.digests else {"selection": digest(rows)}


def _mixed_selections(reports: Named) -> str | None:
    """Several sharded runs of a backend can be added up, but the shards of one cannot complete another."""
    groups: dict[str, dict[str, Named]] = defaultdict(lambda: defaultdict(dict))
    for name, report in reports.items():
        if (count := _shard(name, report).count) > 1:
            for backend in dict.fromkeys(result.backend for result in report.results):
                groups[backend][f"{count} {_chosen(report)}"][name] = report
    for runs in groups.values():
        for run, other in permutations(runs.values(), 2):
            name, other_name = next(iter(run)), next(iter(other))
            own, theirs = _chosen(reports[name]), _chosen(reports[other_name])
            differing = [what for key, what in _OF_SHARDS.items() if own.get(key) != theirs.get(key)]
            if differing and len(run) < _shard(name, reports[name]).count:
                return f"{name} and {other_name} have different {differing[-1]}"
    return None


def _mixed_plans(reports: Named) -> str | None:
    """The claims in a backend's own file may have changed, too."""
    first: dict[tuple[str, str, str], tuple[str, str]] = {}
    for name, report in reports.items():
        for result in filter(lambda result: result.plan, report.results):
            other_name, plan = first.setdefault((result.backend, result.op, result.dtype), (name, result.plan))
            if plan != result.plan:
                return f"{other_name} and {name} have different cases or claims for {result.op} {result.dtype}"
    return None


def _overlap(reports: Named) -> str | None:
    holders: dict[tuple[str, str, str], list[tuple[str, Shard]]] = defaultdict(list)
    for name, report in reports.items():
        shard = _shard(name, report)
        for result in report.results:
            held = holders[result.backend, result.op, result.dtype]
            for other_name, other in held:
                if other.count != shard.count or other == shard:
                    what = f"{result.op} {result.dtype} on {result.backend}"
                    return f"{other_name} (shard {other}) and {name} (shard {shard}) overlap in {what}"
            held.append((name, shard))
    return None


def _missing(reports: Named) -> list[str]:
    present: dict[tuple[str, str, int], set[int]] = defaultdict(set)
    for name, report in reports.items():
        shard, chosen = _shard(name, report), str(_chosen(report))
        for result in report.results:
            present[result.backend, chosen, shard.count].add(shard.index)
    gaps = (
        (backend, count, [str(index) for index in range(1, count + 1) if index not in indices])
        for (backend, _, count), indices in present.items()
    )
    sentences = (f"shard {', '.join(gap)} of {count} is missing for {backend}" for backend, count, gap in gaps if gap)
    return list(dict.fromkeys([*sentences, *(gap for report in reports.values() for gap in report.missing)]))


def _size(smallest: Example) -> tuple[int, int]:
    return smallest.plot.elements if smallest.plot else 0, len(smallest.case)


def _sum_of_remedies(remedies: list[Remedy | None], smallest: Remedy | None) -> Remedy | None:
    """Of the lines that clear the most. A shard that found other lines has not tried these."""
    known = [remedy for remedy in remedies if remedy]
    if not known:
        return None
    best = max(known, key=lambda remedy: sum(each.cleared for each in known if each.lines == remedy.lines))
    same = [each for each in known if each.lines == best.lines]
    figures: dict[str, Any] = {name: sum(getattr(each, name) for each in same) for name in _FIGURES_OF_REMEDY}
    return replace(best, **figures, clears_smallest=bool(smallest in same and smallest and smallest.clears_smallest))


def _sum_of_causes(causes: list[Cause], total: Result) -> Cause:
    """A condition stands only if each shard has found it of its own failures."""
    least, worst = min(causes, key=lambda cause: cause.elements), max(causes, key=lambda cause: cause.severity)
    cases = [case for cause in causes for case in cause.cases]
    conditions = [each for each in least.conditions if all(each in cause.conditions for cause in causes)]
    is_void = conditions == [STORED] or (
        conditions == [EVERY_CASE] and (total.counts["pass"] or len(cases) < len(total.failures))
    )
    own, wider = [cause.remedy for cause in causes], [cause.in_16_bits for cause in causes]
    return replace(
        least,
        cases=cases,
        worst=worst.worst,
        severity=worst.severity,
        heat=max((cause.heat for cause in causes), key=lambda heat: len("".join(heat.rows)) if heat else 0),
        conditions=[] if is_void else conditions,
        remedy=_sum_of_remedies(own, least.remedy),
        in_16_bits=_sum_of_remedies(wider, least.in_16_bits) if all(wider) else None,
        is_alone=all(cause.is_alone for cause in causes),
    )


def _causes(parts: list[Result], total: Result) -> Iterator[Cause]:
    by_label = defaultdict(list)
    for cause in (cause for part in parts for cause in part.causes):
        by_label[cause.label].append(cause)
    for causes in by_label.values():
        cause = _sum_of_causes(causes, total)
        cause.is_alone &= len(causes) == sum(bool(part.failures) for part in parts)
        yield cause


def _sum(parts: list[Result]) -> Result:
    total = Result(parts[0].backend, parts[0].op, parts[0].dtype)
    for part in parts:
        total.simulated |= part.simulated
        total.counts += part.counts
        total.withheld += part.withheld
        total.failures |= part.failures
        total.unsupported += part.unsupported
        total.known |= part.known
        total.fixed += part.fixed
        total.required |= part.required
        total.similar = total.similar or part.similar
        total.plan = total.plan or part.plan
        total.passing += part.passing
        total.unjudged |= part.unjudged
    total.accuracy = combined(part.accuracy for part in parts if part.counts["pass"] or part.counts["unjudged"])
    total.smallest = min((part.smallest for part in parts if part.smallest), key=_size, default=None)
    total.set_causes(_causes(parts, total))
    return total


def _joined(reports: Named, settings: dict[str, Any], results: list[Result]) -> Report:
    parts = reports.values()
    machines = {tuple(machine.items()): machine for part in parts for machine in part.machines or ()}
    return Report(
        settings,
        results,
        require_all=any(part.require_all for part in parts),
        baseline=next((part.baseline for part in parts if part.baseline), None),
        notes=list(dict.fromkeys(note for part in parts for note in part.notes)),
        missing=_missing(reports),
        machines=list(machines.values()),
        interrupted=any(part.interrupted for part in parts),
        digests=dict(sorted(set.intersection(*(set(part.digests.items()) for part in parts)))),
    )


def _merged(reports: Named) -> Report:
    by_backend: dict[str, dict[tuple[str, str], list[Result]]] = defaultdict(lambda: defaultdict(list))
    for report in reports.values():
        for result in report.results:
            by_backend[result.backend][result.op, result.dtype].append(result)
    results = [_sum(parts) for pairs in by_backend.values() for parts in pairs.values()]
    return _joined(reports, _identity(next(iter(reports.values()))), results)


def _side_by_side(reports: Named) -> Report:
    results = [replace(result, run=name) for name, report in reports.items() for result in report.results]
    first, *others = (report.settings for report in reports.values())
    shared = {key: value for key, value in first.items() if all(other.get(key) == value for other in others)}
    compared = _joined(reports, shared, results)
    compared.runs = {name: report.settings for name, report in reports.items()}
    compared.machines = [{"run": name, **each} for name, report in reports.items() for each in report.machines or ()]
    if disagreement := _disagreement(reports):
        compared.notes.append(f"These runs are compared, not added up: {disagreement}.")
    return compared


def combine(reports: Named) -> Report:
    """Whole runs that overlap or differ in their settings are compared. Shards that do so are refused."""
    for name, report in reports.items():
        if report.runs:
            if len(reports) > 1:
                raise UsageError(f"cannot combine {name} with others: it is already a comparison")
            return report
    started = {name: report for name, report in reports.items() if report.results or not report.interrupted}
    if 0 < len(started) < len(reports):
        return replace(combine(started), interrupted=True)
    conflict = _disagreement(reports) or _mixed_selections(reports) or _overlap(reports) or _mixed_plans(reports)
    if not conflict:
        return _merged(reports)
    if any(_shard(name, report).count > 1 for name, report in reports.items()):
        raise UsageError(f"these shards are not of one run: {conflict}. To compare runs, merge each with --json first")
    return _side_by_side(reports)
