"""Results as text for a terminal."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby

from opgold.oracle.report import Report, Result
from opgold.oracle.verdict import STATUSES, Verdict
from opgold.spec.call import describe, is_tensor

MOST_REASONS = 8


def printable(text: str) -> str:
    """A backend's words must not move the cursor, or forge a line."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def inputs_text(arguments: dict[str, object]) -> str:
    def one(name: str, value: object) -> str:
        if isinstance(value, list) and value and is_tensor(value[0]):
            return f"{name}: [{', '.join(map(describe, value))}]"
        return (
            f"{name}: {describe(value)}"
            if is_tensor(value)
            else f"{name}={list(value) if isinstance(value, tuple) else value}"
        )

    return ", ".join(one(name, value) for name, value in arguments.items())


def labelled(rows: Iterable[tuple[str, str]]) -> Iterator[str]:
    return (f"  {label:<9}  {printable(text)}" for label, text in rows if text)


def verdict_rows(verdict: Verdict, accepted_by: str | None) -> list[tuple[str, str]]:
    label = f"at {verdict.where}" if verdict.where else verdict.kind or verdict.status
    return [(label, verdict.detail), ("profile", f"the {accepted_by} profile would accept it" if accepted_by else "")]


def _failure_lines(result: Result, profile: str) -> Iterator[str]:
    assert result.smallest
    smallest, counts = result.smallest, result.counts
    yield printable(f"FAIL {result.op} {result.dtype} on {result.backend}: {counts['fail']} of {counts.total()} cases")
    kinds = Counter(verdict.kind for verdict in result.failures.values())
    replay = ["opgold", "replay", smallest.case, "--backend", result.backend]
    yield from labelled(
        [
            ("smallest", smallest.inputs),
            *verdict_rows(smallest.verdict, smallest.accepted_by),
            ("pattern", smallest.pattern),
            ("kinds", ", ".join(f"{count} {kind}" for kind, count in kinds.most_common()) if len(kinds) > 1 else ""),
            ("replay", shlex.join(replay + ["--profile", profile] * (profile != "standard"))),
        ]
    )
    yield ""


def _table(results: list[Result]) -> Iterator[str]:
    """A row for each dtype of a single op, and otherwise for each op."""
    by_dtype = len({result.op for result in results}) == 1
    rows = [["backend", "op", *["dtype"] * by_dtype, *STATUSES]]
    for key, group in groupby(
        results, lambda r: [r.backend + " (simulated)" * r.simulated, r.op, *[r.dtype] * by_dtype]
    ):
        counts = sum((result.counts for result in group), Counter[str]())
        rows.append([*map(printable, key), *(str(counts[status]) for status in STATUSES)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = enumerate(zip(row, widths, strict=True))
        yield "  ".join(cell.ljust(width) if i < 2 + by_dtype else cell.rjust(width) for i, (cell, width) in cells)


def _notes(results: list[Result]) -> Iterator[str]:
    for backend, group in groupby(results, lambda result: printable(result.backend)):
        own = list(group)
        if withheld := sum(result.withheld for result in own):
            yield f"{backend} is slow, so it ran only the small cases; {withheld} larger ones are not counted."
        if any(result.simulated for result in own):
            yield f"{backend} ran on the simulator, not on a GPU."
        reasons = sum((result.unsupported for result in own), Counter[str]())
        for reason, count in reasons.most_common(MOST_REASONS):
            yield f"{backend}: {count} unsupported: {printable(reason)}"
        if len(reasons) > MOST_REASONS:
            yield f"{backend}: {len(reasons) - MOST_REASONS} more reasons; --json lists them all."


def report_text(report: Report) -> str:
    failures = [line for r in report.results if r.smallest for line in _failure_lines(r, report.settings["profile"])]
    counts = ", ".join(f"{count} {status}" for status, count in report.summary.items())
    settings = ", ".join(f"{name} {printable(str(report.settings[name]))}" for name in ("profile", "depth", "seed"))
    return "\n".join([*_table(report.results), "", *failures, *_notes(report.results), f"{counts} ({settings})"])
