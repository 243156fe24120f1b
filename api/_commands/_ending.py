"""How a run ends: its baseline, its text, its report files and its exit code."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import typer

from opgold.oracle.report import Report
from opgold.oracle.reports.baseline import load_baseline
from opgold.oracle.text import printable
from opgold.spec.errors import UsageError

PASSED, FAILED, BAD_USAGE, NOTHING_JUDGED = range(4)


def say(message: str) -> None:
    print(f"opgold: {printable(message)}", file=sys.stderr, flush=True)


def exit_code(counts: dict[str, int], require_all: bool = False) -> int:
    if counts.get("fail") or (require_all and counts.get("unsupported")):
        return FAILED
    return PASSED if counts.get("pass") else NOTHING_JUDGED


@dataclass
class Ending:
    """Make it before the run, so that a bad path or baseline is refused before any work is done."""

    json: Path | None = None
    junit: Path | None = None
    html: Path | None = None
    markdown: Path | None = None
    baseline: Path | None = None
    update_baseline: bool = False
    require_all: bool = False

    def __post_init__(self) -> None:
        self._baseline = load_baseline(self.baseline, self.update_baseline)
        paths = [path for path in (self.json, self.junit, self.html, self.markdown, self.baseline) if path]
        for position, path in enumerate(paths):
            if not path.parent.is_dir():
                raise UsageError(f"cannot write {path}: there is no folder {path.parent}")
            if path.resolve() in map(Path.resolve, paths[:position]):
                raise UsageError(f"{path} is named by two flags, and one would overwrite the other")

    def finish(self, report: Report, preface: Callable[[Report], str] = lambda _: "") -> NoReturn:
        report.require_all |= self.require_all
        try:
            if self._baseline:
                self._baseline.apply(report)
            print(f"{preface(report)}{report}", flush=True)
        finally:  # Neither a closed pipe nor a baseline that cannot be written may cost a long run its results.
            report.write(json=self.json, junit=self.junit, html=self.html, markdown=self.markdown)
        if report.ok or report.missing:
            raise typer.Exit(PASSED if report.ok else FAILED)
        raise typer.Exit(exit_code(report.summary, report.require_all))
