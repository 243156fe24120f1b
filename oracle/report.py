"""The results of a run, as data."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any

from opgold.oracle.verdict import STATUSES, Verdict

FORMAT = 1


@dataclass
class Smallest:
    """A smallest failing case, and what the failures share."""

    case: str
    inputs: str
    verdict: Verdict
    pattern: str = ""
    accepted_by: str | None = None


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


@dataclass(repr=False)
class Report:
    settings: dict[str, Any]
    results: list[Result]

    @property
    def summary(self) -> dict[str, int]:
        return {status: sum(result.counts[status] for result in self.results) for status in STATUSES}

    @property
    def ok(self) -> bool:
        """At least one case passed, and none failed."""
        return self.summary["pass"] > 0 and not self.summary["fail"]

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        from opgold.oracle.text import report_text

        return report_text(self)

    def as_json(self) -> dict[str, Any]:
        rows, failures, smallest = [], [], []
        for result in self.results:
            key = {"backend": result.backend, "op": result.op, "dtype": result.dtype}
            counts: dict[str, int] = {status: result.counts[status] for status in STATUSES}
            extras = {"simulated": result.simulated, "withheld": result.withheld, "reasons": dict(result.unsupported)}
            rows.append({**key, **counts, **extras})
            failures += [{**key, "case": case, **_failure(verdict)} for case, verdict in result.failures.items()]
            if result.smallest:
                own = {name: value for name, value in asdict(result.smallest).items() if name != "verdict"}
                smallest.append({**key, **own, **_failure(result.smallest.verdict)})
        body = {"summary": self.summary, "results": rows, "failures": failures, "smallest": smallest}
        return {"format": FORMAT, "settings": self.settings, **body}


def _failure(verdict: Verdict) -> dict[str, Any]:
    return {"kind": verdict.kind, "where": verdict.where, "detail": verdict.detail}
