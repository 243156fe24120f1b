"""Where backends, or runs, disagree."""

from collections import defaultdict

from opgold.oracle.reports.model import ReportData, Result
from opgold.oracle.reports.outline import columns
from opgold.oracle.reports.text import printable


def differing(report: ReportData) -> dict[tuple[str, str], dict[str, Result]]:
    """The results, by column, of each op and dtype whose outcome is not the same wherever it was run."""
    pairs: dict[tuple[str, str], dict[str, Result]] = defaultdict(dict)
    for heading, results in columns(report).items():
        for result in results:
            pairs[result.op, result.dtype][heading] = result
    # Ids can be compared only between runs of the same cases.
    same_cases = len({(str(own.get("depth")), str(own.get("seed"))) for own in report.runs.values()}) < 2

    def outcome(result: Result) -> tuple[str, frozenset[str]]:
        return result.state, frozenset(result.failures if same_cases else ())

    return {pair: own for pair, own in pairs.items() if len(set(map(outcome, own.values()))) > 1}


def state_text(result: Result | None) -> str:
    if result is None:
        return "not run"
    counts = result.counts
    if counts["fail"]:
        return f"{counts['fail']} {'fail' if result.new else 'known'}"
    if result.state == "partial":
        return f"{counts['pass']} of {counts.total()} pass"
    return "no case" if result.state == "empty" else result.state


def difference_table(report: ReportData) -> list[list[str]]:
    """A heading and its rows, those with a failure first. It is empty where there is nothing to compare."""
    headings = list(columns(report))
    pairs = sorted(differing(report).items(), key=lambda item: not any(r.counts["fail"] for r in item[1].values()))
    rows = [[*map(printable, pair), *(state_text(own.get(heading)) for heading in headings)] for pair, own in pairs]
    return [["op", "dtype", *headings], *rows] if len(headings) > 1 else []
