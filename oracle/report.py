"""The results of a run, as data."""

from array import array
from collections import Counter
from dataclasses import dataclass, field
from hashlib import sha256
from os import PathLike
from typing import Any

from opgold.oracle.plot import Plot
from opgold.oracle.verdict import STATUSES, Verdict

PathName = str | PathLike[str]


def fingerprint(recipe: str) -> int:
    """Tells a case from the others of its op and dtype, in six hex digits."""
    return int.from_bytes(sha256(recipe.encode(errors="replace")).digest()[:3])


@dataclass
class Smallest:
    """A smallest failing case, and what the failures share."""

    case: str
    inputs: str
    verdict: Verdict
    pattern: str = ""
    accepted_by: str | None = None
    plot: Plot | None = None
    replay: list[str] | None = None  # The command's words, where `opgold replay` would not do.


@dataclass
class Result:
    """One op in one dtype on one backend."""

    backend: str
    op: str
    dtype: str
    simulated: bool = False
    counts: Counter[str] = field(default_factory=Counter)
    withheld: int = 0  # Cases too large for a slow backend. They were not run, and count as nothing.
    failures: dict[str, Verdict] = field(default_factory=dict)
    unsupported: Counter[str] = field(default_factory=Counter)
    smallest: Smallest | None = None
    passed: "array[int]" = field(default_factory=lambda: array("I"))  # Fingerprints. No report file keeps them.
    known: dict[str, str] = field(default_factory=dict)  # The baseline's reason for each failure that it knows.
    fixed: int = 0  # Cases in the baseline that passed.
    claim: str | None = None  # What the cases were drawn inside. A report keeps it among its notes.
    run: str = ""  # Which of several compared runs this is from.

    @property
    def new(self) -> int:
        """Failures outside the baseline."""
        return self.counts["fail"] - len(self.known)

    @property
    def state(self) -> str:
        """One word for all the cases."""
        if self.counts["fail"]:
            return "fail" if self.new else "known"
        if self.counts["pass"]:
            return "pass" if self.counts["pass"] == self.counts.total() else "partial"
        return next((status for status in ("unjudged", "unsupported") if self.counts[status]), "empty")


@dataclass(repr=False)
class Report:
    settings: dict[str, Any]
    results: list[Result]
    require_all: bool = False
    baseline: str | None = None
    notes: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # What a merge lacks, in sentences.
    runs: dict[str, dict[str, Any]] = field(default_factory=dict)  # The settings of each run, when some are compared.
    machines: list[dict[str, str]] | None = None  # None stands for this one.

    @property
    def summary(self) -> dict[str, int]:
        """How many cases got each verdict. A failure counts as one, whether or not the baseline knows it."""
        return {status: sum(result.counts[status] for result in self.results) for status in STATUSES}

    @property
    def new_failures(self) -> list[str]:
        """The ids of the failing cases that the baseline does not know."""
        return [case for result in self.results for case in result.failures if case not in result.known]

    @property
    def ok(self) -> bool:
        """Whether the command would exit with 0: at least one case passed, and none failed outside the baseline."""
        summary = self.summary
        lacking = self.missing or (self.require_all and summary["unsupported"])
        return summary["pass"] > 0 and not lacking and not any(result.new for result in self.results)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        from opgold.oracle.reports.terminal import report_text

        return report_text(self)

    def settings_of(self, result: Result) -> dict[str, Any]:
        return self.runs.get(result.run, self.settings)

    def as_json(self) -> dict[str, Any]:
        from opgold.oracle.reports.jsonfile import document_of

        return document_of(self)

    def write(
        self,
        *,
        json: PathName | None = None,
        junit: PathName | None = None,
        html: PathName | None = None,
        markdown: PathName | None = None,
    ) -> None:
        """Write the report in each format that is given a path."""
        from opgold.oracle.reports.files import write_reports

        write_reports(self, {"json": json, "junit": junit, "html": html, "markdown": markdown})
