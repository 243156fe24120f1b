"""A report as text for a terminal. Its length grows with the number of causes, but not with that of ops."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from opgold.oracle.judging.verdict import STATUSES
from opgold.oracle.reports import outline
from opgold.oracle.reports.accuracy import combined, share_text, ulp_text
from opgold.oracle.reports.comparison import difference_table
from opgold.oracle.reports.grouptext import IN_BRIEF, blocks
from opgold.oracle.reports.model import ReportData, Result
from opgold.oracle.reports.ranking import ranking
from opgold.oracle.reports.text import printable

MOST_ROWS = 48
CAUSE_LINES = 84

# From the finest to the coarsest.
_GROUPINGS: dict[tuple[str, ...], Callable[[Result], tuple[str, ...]]] = {
    ("op", "dtype"): lambda result: (result.op, result.dtype),
    ("op",): lambda result: (result.op,),
    ("family",): lambda result: (outline.family_of(result.op),),
    (): lambda _: (),
}


def _aligned(rows: list[list[str]], names: int) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = enumerate(zip(row, widths, strict=True))
        yield "  ".join(cell.ljust(width) if i < names else cell.rjust(width) for i, (cell, width) in cells).rstrip()


def _figures(results: list[Result]) -> tuple[str, str]:
    ulp = ulp_text(figures := combined(result.accuracy for result in results))
    return f"({ulp})" if ulp and any(result.counts["fail"] for result in results) else ulp, share_text(figures)


def count_table(report: ReportData) -> list[list[str]]:
    """A row for each dtype of a single op. Otherwise for each op, family or backend: the finest that stays short."""
    columns, single = outline.columns(report), len({result.op for result in report.results}) == 1
    for headings, key in list(_GROUPINGS.items())[not single :]:
        groups = defaultdict(list)
        for column, results in columns.items():
            for result in results:
                groups[column, *map(printable, key(result))].append(result)
        if len(groups) <= MOST_ROWS or not headings:
            break
    totals = ((names, outline.total(results)) for names, results in groups.items())
    rows = [[*names, *(str(counts[status]) for status in STATUSES)] for names, counts in totals]
    table = [["backend", *headings, *STATUSES], *rows]
    for heading, *cells in zip(("max ULP", "judged"), *map(_figures, groups.values()), strict=True):
        if any(cells):
            table = [[*row, cell or "-"] for row, cell in zip(table, [heading, *cells], strict=True)]
    return table


def footnote(table: list[list[str]]) -> list[str]:
    is_needed = any(cell.startswith("(") for row in table for cell in row[-2:])
    return ["An error in brackets is the worst among the cases that did not fail."] * is_needed


def comparison_text(report: ReportData) -> str:
    table = difference_table(report)
    if len(table) < 2:
        return "No op and dtype has a different outcome between them.\n\n" * len(table)
    more = [f"{len(table) - MOST_ROWS - 1} more differ; --html shows them all."] * (len(table) > MOST_ROWS + 1)
    return "\n".join(["Outcomes that differ:", *_aligned(table[: MOST_ROWS + 1], len(table[0])), *more, "", ""])


def report_text(report: ReportData) -> str:
    table = count_table(report)
    lines = [*_aligned(table, table[0].index(STATUSES[0])), *footnote(table), ""]
    lines += [*ranked, ""] if (ranked := ranking(report)) else []
    causes = blocks(report, CAUSE_LINES)
    lines += [line for block in causes for line in block.lines]
    lines += [IN_BRIEF, ""] * (not all(block.is_full for block in causes))
    settings = outline.settings_text(report.settings, ("profile", "depth", "seed", "shard"))
    last = outline.counts_text(report) + f" ({settings})" * bool(settings)
    return "\n".join([*lines, *outline.notes(report), last])
