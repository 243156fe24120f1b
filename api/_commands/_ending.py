"""How a run ends: its baseline, its text, its report files and its exit code."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import typer

from opgold.oracle.atomic import write_whole
from opgold.oracle.report import Report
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
        if self.json and not self.json.parent.is_dir():
            raise UsageError(f"cannot write {self.json}: there is no folder {self.json.parent}")

    def finish(self, report: Report) -> NoReturn:
        print(report)
        if self.json:
            write_whole(self.json, json.dumps(report.as_json(), indent=1) + "\n")
        raise typer.Exit(exit_code(report.summary, self.require_all))
