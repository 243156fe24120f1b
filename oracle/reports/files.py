"""Write a report in the formats that were asked for. It replaces only a report of its format, or an empty file."""

import codecs
import re
from collections.abc import Iterable, Mapping
from importlib import import_module
from pathlib import Path

from opgold.oracle.atomic import is_stream, require_apart, write_whole
from opgold.oracle.reports.model import PathName, ReportData
from opgold.spec.errors import UsageError

Paths = Mapping[str, PathName | None]

# Each is imported only when it is wanted, and has a `render`.
_MODULES = {"json": "jsonfile", "junit": "junit", "html": "page", "markdown": "markdown"}
_OUTCOME = "(Passed(, with known failures)?|Failed|Incomplete|Nothing was judged)"
# What each format is called, and how its files begin.
_OPENINGS = {
    "json": ("JSON report", r'\{\s*"format":\s*\d+,\s*("ok":\s*\w+,\s*)?"settings":\s*\{.*"summary":\s*\{'),
    "junit": ("JUnit report", r'<\?xml[^>]*>\s*<testsuites name="opgold"'),
    "html": ("HTML report", rf"<!doctype html>.*<title>opgold: {_OUTCOME}</title>"),
    "markdown": ("Markdown report", rf"# opgold: {_OUTCOME}\r?\n"),
    "sweep": ("sweep report", r'\{\s*"format":\s*\d+,\s*"opgold":\s*"[^"]*",\s*"op":'),
}
OPENING_BYTES = 1 << 20


def holds_report(path: Path, kind: str) -> bool:
    """Whether an older report is there. A file that holds anything else is refused."""
    if not path.parent.is_dir():
        raise UsageError(f"cannot write {path}: there is no folder {path.parent}")
    if is_stream(path):
        return False
    try:
        with path.open("rb") as file:
            opening = file.read(OPENING_BYTES)
    except FileNotFoundError:
        return False
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}") from None
    name, pattern = _OPENINGS[kind]
    text = opening.decode("utf-16" if opening.startswith(codecs.BOM_UTF16) else "utf-8-sig", "replace").lstrip()
    if text and not re.match(pattern, text, re.DOTALL):
        raise UsageError(f"{path} is not a {name} of opgold, so it is not overwritten; remove it, or name another file")
    return bool(text)


def _given(paths: Paths) -> dict[str, Path]:
    return {kind: Path(path) for kind, path in paths.items() if path is not None}


def _raise_all(faults: list[str]) -> None:
    if faults:
        raise UsageError("; ".join(dict.fromkeys(faults)))


def _write(report: ReportData, kind: str, path: Path) -> None:
    write_whole(path, import_module(f"{__package__}.{_MODULES[kind]}").render(report))


def reserve_reports(paths: Paths, inputs: Iterable[Path | None]) -> None:
    """Before a run. Until it has ended, each older report gives way to one that says so, however the run ends."""
    given, sources, faults = _given(paths), list(inputs), []
    for kind, path in given.items():
        try:
            require_apart([path], sources)
            if holds_report(path, kind):
                _write(ReportData({}, [], machines=[], interrupted=True), kind, path)
        except UsageError as error:
            faults.append(str(error))
    require_apart(given.values(), ())
    _raise_all(faults)


def write_each(report: ReportData, paths: Paths) -> None:
    """To paths that have been checked. One file that cannot be written does not cost the others."""
    faults = []
    for kind, path in _given(paths).items():
        try:
            _write(report, kind, path)
        except UsageError as error:
            faults.append(str(error))
    _raise_all(faults)


def write_reports(report: ReportData, paths: Paths) -> None:
    given = _given(paths)
    require_apart(given.values(), report.inputs)
    for kind, path in given.items():
        if path.exists():
            holds_report(path, kind)
    write_each(report, paths)
