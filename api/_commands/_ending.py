"""How a run ends: its baseline, its text, its report files and its exit code."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

import typer

from opgold.oracle.atomic import require_apart
from opgold.oracle.reports.baseline import load_baseline
from opgold.oracle.reports.files import reserve_reports, write_each
from opgold.oracle.reports.model import FAILED, NOT_JUDGED, PASSED
from opgold.oracle.reports.report import Report
from opgold.oracle.reports.text import printable
from opgold.oracle.running.runner import Interrupted
from opgold.spec.errors import UsageError


def say(message: str) -> None:
    print(f"opgold: {printable(message)}", file=sys.stderr, flush=True)


def exit_code(counts: dict[str, int], require_all: bool = False) -> int:
    if counts.get("fail") or (require_all and counts.get("unsupported")):
        return FAILED
    return PASSED if counts.get("pass") else NOT_JUDGED


@contextmanager
def interruptible() -> Iterator[None]:
    """For a command that judges, and has nothing to show for part of its work."""
    try:
        yield
    except KeyboardInterrupt:
        say("the run was interrupted")
        raise typer.Exit(NOT_JUDGED) from None


@dataclass
class Ending:
    """Make it first: a bad path or baseline is refused before any work, and older reports no longer claim success."""

    json: Path | None = None
    junit: Path | None = None
    html: Path | None = None
    markdown: Path | None = None
    baseline: Path | None = None
    update_baseline: bool = False
    require_all: bool = False
    inputs: Sequence[Path] = ()

    def __post_init__(self) -> None:
        self._paths = {"json": self.json, "junit": self.junit, "html": self.html, "markdown": self.markdown}
        reserve_reports(self._paths, [*self.inputs, self.baseline])
        require_apart([self.baseline] * self.update_baseline, self.inputs)
        self._baseline = load_baseline(self.baseline, self.update_baseline)
        if self.baseline and not self.baseline.parent.is_dir():
            raise UsageError(f"cannot write {self.baseline}: there is no folder {self.baseline.parent}")

    def finish(self, run: Callable[[], Report], preface: Callable[[Report], str] = lambda _: "") -> NoReturn:
        with interruptible():
            try:
                report = run()
            except Interrupted as interrupt:
                report = interrupt.report
            report.require_all |= self.require_all
            try:
                self._apply_baseline(report)
                print(f"{preface(report)}{report}", flush=True)
            finally:  # Neither a closed pipe nor a baseline that cannot be written may cost a long run its results.
                write_each(report, self._paths)
        raise typer.Exit(report.exit_code)

    def _apply_baseline(self, report: Report) -> None:
        try:
            if self._baseline:
                self._baseline.apply(report)
        except BaseException:
            report.interrupted = True  # The command will not exit with 0, so its reports must not say that it did.
            raise
