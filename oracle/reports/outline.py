"""What every format says of a report, as plain text that is safe to print."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from opgold.oracle.reports.machine import machines_of
from opgold.oracle.reports.model import FAILED, ReportData, Result
from opgold.oracle.reports.text import printable
from opgold.spec.dtypes import DTYPES
from opgold.spec.gradients.signature import SUFFIX
from opgold.spec.registry import all_names

MOST_REASONS = 8
MOST_NAMES = 12


def columns(report: ReportData) -> dict[str, list[Result]]:
    """The results of each backend, and of each run of it where runs are compared, under their heading."""
    groups = defaultdict(list)
    for result in report.results:
        groups[result.backend, result.run].append(result)
    return {
        printable(backend + f" in {run}" * bool(run) + " (simulated)" * any(r.simulated for r in results)): results
        for (backend, run), results in groups.items()
    }


def family_of(op: str) -> str:
    op = op if op in all_names() else op.removesuffix(SUFFIX)
    return all_names()[op].family if op in all_names() else "other"


def dtypes_in(results: Iterable[Result]) -> list[str]:
    present = {result.dtype for result in results}
    return [dtype for dtype in DTYPES if dtype in present] + sorted(present - set(DTYPES))


def total(results: Iterable[Result]) -> Counter[str]:
    counts = Counter[str]()
    for result in results:
        counts.update(result.counts)
    return counts


def some_of(names: Iterable[str], most: int = MOST_NAMES) -> str:
    distinct = list(dict.fromkeys(names))
    rest = len(distinct) - most
    return ", ".join(distinct[:most]) + f" and {rest} more" * (rest > 0)


def settings_text(settings: dict[str, Any], names: Iterable[str] | None = None) -> str:
    return printable(", ".join(f"{name} {settings[name]}" for name in names or settings if name in settings))


def provenance(report: ReportData) -> list[tuple[str, str]]:
    """Settings, versions and hardware."""
    rows = [
        (printable(name), settings_text(own)) for name, own in (report.runs or {"settings": report.settings}).items()
    ]
    rows += [("baseline", printable(report.baseline))] if report.baseline else []
    rows += [("machine", settings_text(machine)) for machine in machines_of(report)]
    return [(name, text) for name, text in rows if text]


def gaps(report: ReportData) -> list[str]:
    """Sentences on what was asked for and not tested."""
    lines = [*report.missing, *["the run was interrupted, or ended with an error"] * report.interrupted]
    if cut := [result for result in report.results if result.not_run]:
        count, where = sum(result.not_run for result in cut), some_of(result.op for result in cut)
        lines.append(f"the run was cut short, and {count} cases of {where} were never run")
    untested = defaultdict(list)
    for result in report.untested:
        untested[result.source].append(result)
    for name, results in untested.items():
        lines.append(f"no case of {some_of(result.op for result in results)} was judged on {name}")
        lines += [f"{name} defines {each.similar}; did you mean {each.op}?" for each in results if each.similar]
    return list(map(printable, lines))


def outcome(report: ReportData) -> str:
    summary, code = report.summary, report.exit_code
    if report.ok:
        return "Passed, with known failures" if summary["fail"] else "Passed"
    if code == FAILED and not report.missing:
        return "Failed"
    return (
        "Incomplete"
        if report.missing or report.interrupted or summary["pass"] + summary["fail"]
        else "Nothing was judged"
    )


def counts_text(report: ReportData) -> str:
    counts = {status: f"{count} {status}" for status, count in report.summary.items()}
    if report.baseline and report.summary["fail"]:
        new = sum(result.new for result in report.results)
        counts["fail"] += f" ({new} new, {report.summary['fail'] - new} known)"
    return ", ".join(counts.values())


def failure_title(result: Result) -> str:
    counts, run = result.counts, f" in {result.run}" * bool(result.run)
    known = f", {result.new} of them new" if result.new and result.known else ""
    where = f"{result.op} {result.dtype} on {result.backend}{run}{' (simulated)' * result.simulated}"
    return printable(f"{where}: {counts['fail']} of {counts.total()} cases{known}")


def _unsupported(name: str, results: list[Result]) -> Iterator[str]:
    """Reasons that differ only in the op's name are given once."""
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for result in results:
        names = result.op, result.op.rpartition(".")[2]
        for reason, count in result.unsupported.items():
            words = ("" if word.strip("();:,") in names else word for word in reason.split())
            groups[" ".join(words)][reason] += count
    lines = []
    for reasons in groups.values():
        if len(reasons) > 3 and sum(map(len, groups.values())) > MOST_REASONS:
            lines.append((reasons.total(), f"{next(iter(reasons))} (likewise for {len(reasons) - 1} more ops)"))
        else:
            lines += [(count, reason) for reason, count in reasons.items()]
    lines.sort(key=lambda line: -line[0])
    yield from (f"{name}: {count} unsupported: {reason}" for count, reason in lines[:MOST_REASONS])
    if len(lines) > MOST_REASONS:
        yield f"{name}: {len(lines) - MOST_REASONS} more reasons; --json and --html list them all."


def _backend_notes(results: list[Result]) -> Iterator[str]:
    name = results[0].source
    if withheld := sum(result.withheld for result in results):
        yield f"{name} is slow, so it ran only the small cases; {withheld} larger ones are not counted."
    if any(result.simulated for result in results):
        yield f"{name} ran on the simulator, not on a GPU."
    yield from _unsupported(name, results)
    if unjudged := {case: reason for result in results for case, reason in result.unjudged.items()}:
        case = min(unjudged, key=lambda case: (len(case), case))
        rest = " --json lists them all." * (len(unjudged) > 1)
        yield f"{name}: {len(unjudged)} unjudged, such as {case}: {unjudged[case]}.{rest}"
    if fixed := sum(result.fixed for result in results):
        where = some_of(f"{result.op} {result.dtype}" for result in results if result.fixed)
        yield f"{name}: {fixed} known failures now pass, in {where}; --update-baseline removes them."


def notes(report: ReportData) -> list[str]:
    lines = [line for results in columns(report).values() for line in _backend_notes(results)] + report.notes
    summary = report.summary
    if report.baseline and summary["fail"] and not summary["pass"]:
        lines.append("No case passed, so the run fails whatever the baseline knows.")
    if report.require_all and summary["unsupported"]:
        lines.append("Unsupported cases fail this run, since all are required.")
    return list(map(printable, lines + [f"INCOMPLETE: {gap}{'.' * (gap[-1:] != '?')}" for gap in gaps(report)]))
