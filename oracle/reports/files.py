"""Write a report in the formats that were asked for."""

from importlib import import_module
from pathlib import Path

from opgold.oracle.atomic import write_whole
from opgold.oracle.report import PathName, Report
from opgold.spec.errors import UsageError

# Each is imported only when it is wanted, and has a `render`.
_MODULES = {"json": "jsonfile", "junit": "junit", "html": "page", "markdown": "markdown"}


def write_reports(report: Report, paths: dict[str, PathName | None]) -> None:
    """One file that cannot be written does not cost the others."""
    faults = []
    for kind, path in paths.items():
        if path is not None:
            try:
                write_whole(Path(path), import_module(f"{__package__}.{_MODULES[kind]}").render(report))
            except UsageError as error:
                faults.append(str(error))
    if faults:
        raise UsageError("; ".join(faults))
