"""`opgold report`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from opgold._commands import _options as options
from opgold._commands import app
from opgold._commands._ending import Ending
from opgold.spec.errors import UsageError


@app.command()
def report(
    paths: Annotated[list[Path], typer.Argument(metavar="RUN.json...", help="Reports that --json wrote.")],
    require_all: options.RequireAll = False,
    json: options.Json = None,
    junit: options.Junit = None,
    html: options.Html = None,
    markdown: options.Markdown = None,
    baseline: options.Baseline = None,
    update_baseline: options.UpdateBaseline = False,
) -> None:
    """Merge shards, compare backends or runs, and write the result in any format."""
    from opgold.oracle.reports.merging import combine
    from opgold.oracle.reports.report import read_report
    from opgold.oracle.reports.terminal import comparison_text

    ending = Ending(json, junit, html, markdown, baseline, update_baseline, require_all, paths)
    sources = [os.path.realpath(path) for path in paths]
    for position, path in enumerate(paths):
        if sources[position] in sources[:position]:
            raise UsageError(f"{path} is given twice")
    ending.finish(lambda: combine({str(path): read_report(path) for path in paths}), preface=comparison_text)
