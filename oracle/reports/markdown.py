"""Markdown, short enough for a pull request or a CI's summary page."""

import html
import re
from collections import defaultdict
from collections.abc import Iterator

from opgold.oracle.reports import outline
from opgold.oracle.reports.accuracy import share_text, ulp_text
from opgold.oracle.reports.comparison import difference_table, state_text
from opgold.oracle.reports.grouptext import IN_BRIEF, Block, blocks
from opgold.oracle.reports.model import ReportData, Result
from opgold.oracle.reports.ranking import ranking
from opgold.oracle.reports.terminal import count_table, footnote
from opgold.oracle.reports.text import printable

MOST_ROWS = 60
CAUSE_LINES = 240
MOST_ERRORS = 5

# An underscore inside a word is plain text. The last three would start a link or a mention.
_MARKUP = re.compile(r"[\\`*\[\]|~$#]|(?<![a-z0-9])_|_(?![a-z0-9])|:(?=//)|(?<=www)\.|@|^[-+]|(?<=^\d)[.)]", re.I)


def _text(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", html.escape(printable(text), quote=False))


def _table(rows: list[list[str]]) -> Iterator[str]:
    heading, *body = (f"| {' | '.join(map(_text, row))} |" for row in rows[: MOST_ROWS + 1])
    yield from [heading, "|---" * len(rows[0]) + "|", *body, ""]
    if len(rows) > MOST_ROWS + 1:
        yield from [f"{len(rows) - MOST_ROWS - 1} more rows are in the HTML and JSON reports.", ""]


def _with_figures(result: Result) -> str:
    ulp, share = ulp_text(result.accuracy), share_text(result.accuracy)
    figures = [f"{'the rest ' * bool(result.counts['fail'])}{ulp} ULP"] * bool(ulp)
    figures += [f"{share} judged"] * (share not in ("", "100%"))
    return ", ".join([state_text(result), *figures])


def _largest_errors(results: list[Result]) -> Iterator[str]:
    """Each op is there once, in its worst dtype."""
    inexact = [(result, figures) for result in results if (figures := result.accuracy) and figures.worst_case]
    rows: dict[str, list[str]] = {}
    for result, figures in sorted(inexact, key=lambda pair: -(pair[1].max_ulp or 0)):
        rows.setdefault(result.op, [result.op, result.dtype, ulp_text(figures), figures.worst_case or ""])
    if rows:
        yield from ["The largest errors in cases that did not fail:", ""]
        yield from _table([["op", "dtype", "max ULP", "case"], *list(rows.values())[:MOST_ERRORS]])


def _matrix(heading: str, results: list[Result]) -> Iterator[str]:
    ops: dict[str, dict[str, Result]] = defaultdict(dict)
    for result in results:
        ops[result.op][result.dtype] = result
    yield from [f"## {_text(heading)}", ""]
    cell = _with_figures
    if len(ops) > MOST_ROWS:
        failing = {op: own for op, own in ops.items() if any(result.counts["fail"] for result in own.values())}
        passing = sum(all(result.state == "pass" for result in own.values()) for own in ops.values())
        yield f"Of {len(ops)} ops, {passing} pass every case and {len(failing)} have failures."
        measured = any(result.accuracy and result.accuracy.elements for result in results)
        yield from [*["The HTML and JSON reports have the accuracy of each."] * measured, ""]
        ops, cell = failing, state_text
    if ops:
        dtypes = outline.dtypes_in(result for own in ops.values() for result in own.values())
        rows = [[op, *(cell(own[dtype]) if dtype in own else "" for dtype in dtypes)] for op, own in ops.items()]
        yield from _table([["op", *dtypes], *rows])
    yield from _largest_errors(results)


def _cause(block: Block) -> Iterator[str]:
    yield from [f"### {_text(block.heading)}", ""]
    yield from (f"- {_text(label)}: {_text(text)}" for label, text in block.rows if label != "replay")
    # Each is one line with our words first, so it cannot end the fence.
    if commands := [text for label, text in block.rows if label == "replay"]:
        yield from ["", "```sh", *commands, "```"]
    yield ""


def render(report: ReportData) -> str:
    table = count_table(report)
    lines = [f"# opgold: {outline.outcome(report)}", "", outline.counts_text(report), "", *_table(table)]
    lines += [*(f"- {_text(note)}" for note in (*footnote(table), *ranking(report), *outline.notes(report))), ""]
    if causes := blocks(report, CAUSE_LINES):
        lines += ["## Failures, by cause", "", *(line for block in causes for line in _cause(block))]
        lines += [_text(IN_BRIEF), ""] * (not all(block.is_full for block in causes))
    if len(differences := difference_table(report)) > 1:
        lines += ["## Outcomes that differ", "", *_table(differences)]
    for heading, results in outline.columns(report).items():
        lines += _matrix(heading, results)
    if known := {(r.op, reason): None for r in report.results for reason in r.known.values()}:
        lines += ["## Known failures", "", *_table([["op", "reason"], *map(list, known)])]
    lines += ["## Run", "", *(f"- {_text(name)}: {_text(text)}" for name, text in outline.provenance(report))]
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)) + "\n"
