"""One HTML page that needs nothing else. The script draws the causes and the matrix from the data that is made here."""

from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jinja2

from opgold.oracle.failures.causes import Gravity
from opgold.oracle.judging.verdict import STATUSES
from opgold.oracle.reports import grouptext, outline
from opgold.oracle.reports.accuracy import combined, figures_text, share_text, ulp_text
from opgold.oracle.reports.comparison import differing
from opgold.oracle.reports.groups import Group, groups_of
from opgold.oracle.reports.model import ReportData, Result
from opgold.oracle.reports.ranking import ranking
from opgold.oracle.reports.text import printable

MOST_CASES = 10
_GRAVITIES = {
    Gravity.CRASH: "crash",
    Gravity.GROSS: "gross",
    Gravity.EXCEPTION: "exception",
    Gravity.LOST_NAN: "lost NaN",
    Gravity.IMPRECISE: "imprecise",
    Gravity.CONVENTION: "convention",
}


def _group(report: ReportData, group: Group) -> dict[str, Any]:
    examples = [
        {
            "rows": grouptext.safe(grouptext.example_rows(group, name, result, example)),
            "replay": printable(grouptext.replay_command(report, result, example)),
            "plot": example.plot and asdict(example.plot),
        }
        for name, result, example in grouptext.examples(group)
    ]
    heat = group.worst.cause.heat or next((cause.heat for _, cause in group.members if cause.heat), None)
    members = [
        [printable(result.op), printable(result.dtype), len(cause.cases), result.counts.total(), *_figures(result)]
        for result, cause in group.members
    ]
    is_known = all(case in result.known for result, cause in group.members for case in cause.cases)
    return {
        "gravity": "known" if is_known else _GRAVITIES[group.label.gravity],
        "cause": grouptext.cause_text(group),
        "title": grouptext.title(group),
        "count": group.count,
        "findings": grouptext.safe(grouptext.finding_rows(group)),
        "examples": examples,
        "heat": heat and asdict(heat) | {"case": printable(heat.case)},
        "members": members,
    }


def _figures(*results: Result) -> tuple[str, str]:
    return ulp_text(figures := combined(result.accuracy for result in results)), share_text(figures)


def _cell(result: Result, differs: bool, groups: list[tuple[int, int]]) -> dict[str, Any]:
    cases = sorted(result.failures, key=result.known.__contains__)[:MOST_CASES]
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
        "groups": groups,
        "cases": [(printable(case), result.failures[case].kind, case in result.known) for case in cases],
    }
    counts = [result.counts[status] for status in STATUSES]
    return {"state": result.state, "counts": counts, **{name: value for name, value in optional.items() if value}}


def _data(report: ReportData) -> dict[str, Any]:
    """The causes of new failures come first. Each op and dtype then has its own part of them, unless that is all."""
    listed = groups_of(report.results) + groups_of(report.results, part="known")
    groups, of_result = [_group(report, group) for group in listed], defaultdict(list)
    for number, group in enumerate(listed):
        for member in group.members:
            groups += [_group(report, Group(group.label, [member]))] if len(group.members) > 1 else []
            of_result[id(member.result)].append((len(groups) - 1 if len(group.members) > 1 else number, number))
    differences, dtypes = differing(report), outline.dtypes_in(report.results)
    ops = {op: position for position, op in enumerate(dict.fromkeys(result.op for result in report.results))}
    return {
        "ops": [(printable(op), outline.family_of(op)) for op in ops],
        "dtypes": list(map(printable, dtypes)),
        "groups": groups,
        "listed": len(listed),
        "columns": [
            {
                "name": heading,
                "cells": [
                    (ops[r.op], dtypes.index(r.dtype), _cell(r, (r.op, r.dtype) in differences, of_result[id(r)]))
                    for r in results
                ],
            }
            for heading, results in outline.columns(report).items()
        ],
    }


def render(report: ReportData) -> str:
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
        totals={heading: (outline.total(own), _figures(*own)) for heading, own in outline.columns(report).items()},
        statuses=STATUSES,
        ranking=ranking(report),
        notes=outline.notes(report),
        provenance=outline.provenance(report),
        data=_data(report),
    )
