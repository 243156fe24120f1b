"""One HTML page that needs nothing else. The script draws the matrix from the data that is made here."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import jinja2

from opgold.oracle.judging.verdict import STATUSES
from opgold.oracle.reports import outline
from opgold.oracle.reports.accuracy import figures_text, share_text, ulp_text
from opgold.oracle.reports.comparison import differing
from opgold.oracle.reports.model import ReportData, Result
from opgold.oracle.reports.ranking import ranking
from opgold.oracle.reports.text import printable

MOST_CASES = 10


def _cell(report: ReportData, result: Result, differs: bool) -> dict[str, Any]:
    cases = sorted(result.failures, key=result.known.__contains__)[:MOST_CASES]
    plot = result.smallest and result.smallest.plot
    optional = {
        "differs": differs,
        "simulated": result.simulated,
        "withheld": result.withheld,
        "known": len(result.known),
        "fixed": result.fixed,
        "reasons": [(printable(reason), count) for reason, count in result.unsupported.most_common()],
        "unjudged": [list(map(printable, each)) for each in sorted(result.unjudged.items())[:MOST_CASES]],
        "ulp": ulp_text(result.accuracy),
        "judged": share_text(result.accuracy),
        "accuracy": printable(figures_text(result.accuracy)),
        "rows": outline.failure_rows(report, result),
        "cases": [(printable(case), result.failures[case].kind, case in result.known) for case in cases],
        "plot": plot and not (result.new and result.known) and asdict(plot),
    }
    counts = [result.counts[status] for status in STATUSES]
    return {"state": result.state, "counts": counts, **{name: value for name, value in optional.items() if value}}


def render(report: ReportData) -> str:
    columns, differences = outline.columns(report), differing(report)
    ops = {op: position for position, op in enumerate(dict.fromkeys(result.op for result in report.results))}
    dtypes = outline.dtypes_in(report.results)
    data = {
        "ops": [(printable(op), outline.family_of(op)) for op in ops],
        "dtypes": list(map(printable, dtypes)),
        "columns": [
            {
                "name": heading,
                "cells": [
                    (ops[r.op], dtypes.index(r.dtype), _cell(report, r, (r.op, r.dtype) in differences))
                    for r in results
                ],
            }
            for heading, results in columns.items()
        ],
    }
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template("page.html").render(
        ok=report.ok,
        outcome=outline.outcome(report),
        counts=outline.counts_text(report),
        settings=outline.settings_text(report.settings, ("profile", "depth", "seed", "shard")),
        simulated=any(result.simulated for result in report.results),
        missing=outline.gaps(report),
        totals={heading: outline.total(results) for heading, results in columns.items()},
        statuses=STATUSES,
        ranking=ranking(report),
        notes=outline.notes(report),
        provenance=outline.provenance(report),
        data=data,
    )
