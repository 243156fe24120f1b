"""JUnit XML: a suite for each backend, and a test for each op and dtype."""

from dataclasses import asdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from opgold.oracle.judging.verdict import STATUSES
from opgold.oracle.reports import outline
from opgold.oracle.reports.accuracy import figures_text
from opgold.oracle.reports.groups import groups_of
from opgold.oracle.reports.grouptext import full_rows
from opgold.oracle.reports.model import ReportData, Result
from opgold.oracle.reports.text import labelled, printable

MOST_CASES = 20


def _add_properties(element: Element, facts: list[tuple[str, str]]) -> None:
    properties = SubElement(element, "properties")
    for name, value in facts:
        SubElement(properties, "property", name=name, value=value)


def _fill(test: Element, report: ReportData, result: Result) -> None:
    if (figures := result.accuracy) and figures.elements:
        facts = asdict(figures) | {"share_judged": figures.share_judged}
        _add_properties(test, [(name, printable(str(value))) for name, value in facts.items() if value is not None])
    counts = ", ".join(f"{result.counts[status]} {status}" for status in STATUSES)
    reasons = [printable(f"{count} unsupported: {reason}") for reason, count in result.unsupported.most_common(8)]
    reasons += [printable(f"unjudged: {case}: {reason}") for case, reason in sorted(result.unjudged.items())[:8]]
    if result.new:
        new = [(verdict.kind or "", case) for case, verdict in result.failures.items() if case not in result.known]
        kind = printable(new[0][0]) if new else "fail"
        element = SubElement(test, "failure", message=outline.failure_title(result), type=kind)
        causes = [full_rows(report, group) for group in groups_of([result])]
        element.text = "\n\n".join("\n".join(labelled(rows)) for rows in (*causes, new[:MOST_CASES]))
    elif report.require_all and result.counts["unsupported"]:
        SubElement(test, "failure", message="; ".join(reasons) or counts, type="unsupported")
    elif result.known:
        message = f"known failure: {'; '.join(dict.fromkeys(result.known.values()))}"
        SubElement(test, "skipped", message=printable(message))
    elif not result.counts["pass"]:
        SubElement(test, "skipped", message="; ".join(reasons) or counts)
    fixed = [f"{result.fixed} known failures now pass"] * bool(result.fixed)
    lines = [counts + " (simulated)" * result.simulated, printable(figures_text(figures)), *reasons, *fixed]
    SubElement(test, "system-out").text = "\n".join(filter(None, lines))


def _count(element: Element) -> None:
    for name, tag in {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}.items():
        element.set(name, str(len(element.findall(f".//{tag}"))))
    seconds = sum(float(test.attrib["time"]) for test in element.iter("testcase"))
    element.set("time", f"{seconds:.3f}")


def render(report: ReportData) -> str:
    root = Element("testsuites", name="opgold")
    for heading, results in outline.columns(report).items():
        suite = SubElement(root, "testsuite", name=heading)
        facts = [(printable(name), printable(str(value))) for name, value in report.settings_of(results[0]).items()]
        _add_properties(suite, facts + [row for row in outline.provenance(report) if row[0] in ("baseline", "machine")])
        for result in results:
            name = printable(f"{result.op}[{result.dtype}]")
            test = SubElement(suite, "testcase", classname=heading, name=name, time=f"{result.seconds:.3f}")
            _fill(test, report, result)
    if gaps := outline.gaps(report):
        test = SubElement(
            SubElement(root, "testsuite", name="opgold"),
            "testcase",
            classname="opgold",
            name="shards" if report.missing else "completeness",
            time="0.000",
        )
        SubElement(test, "error", message="; ".join(gaps))
    for element in (root, *root):
        _count(element)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'
