"""`opgold.Report`."""

from pathlib import Path
from typing import Any

from opgold.oracle.reports.files import write_reports
from opgold.oracle.reports.jsonfile import document_of, read_data
from opgold.oracle.reports.model import PathName, ReportData
from opgold.oracle.reports.terminal import report_text


class Report(ReportData):
    """The results of a run. It prints as the command's text."""

    def __repr__(self) -> str:
        return report_text(self)

    def as_json(self) -> dict[str, Any]:
        return document_of(self)

    def write(
        self,
        *,
        json: PathName | None = None,
        junit: PathName | None = None,
        html: PathName | None = None,
        markdown: PathName | None = None,
    ) -> None:
        """Write the report in each format that is given a path. It replaces only a report of the same format."""
        write_reports(self, {"json": json, "junit": junit, "html": html, "markdown": markdown})


def read_report(path: Path) -> Report:
    return Report(**vars(read_data(path)))
