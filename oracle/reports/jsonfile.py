"""The JSON report, written and read. Format 1 only ever gains fields, so each added one has a default here."""

import json
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import msgspec

from opgold.oracle.backends.loading import backend_name
from opgold.oracle.failures.plot import Plot
from opgold.oracle.judging.suggestions import Suggestion
from opgold.oracle.judging.symptom import LARGEST, Symptom
from opgold.oracle.judging.verdict import STATUSES, Verdict
from opgold.oracle.reports.accuracy import Figures
from opgold.oracle.reports.machine import machines_of
from opgold.oracle.reports.model import ReportData, Result, Smallest
from opgold.spec.errors import UsageError
from opgold.spec.yamlfile import MAX_DEPTH, check_format, read_limited

FORMAT = 1
MAX_BYTES = 256 << 20

_Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 53)]
# The fields that a file holds just as a Result or a report does.
_OF_RESULT = "simulated", "withheld", "fixed", "required", "similar", "plan", "passing"
_OF_REPORT = "require_all", "baseline", "notes", "missing", "interrupted", "digests", "runs"


class _Key(msgspec.Struct, kw_only=True):
    backend: str
    op: str
    dtype: str
    run: str = ""

    @property
    def key(self) -> tuple[str, str, str, str]:
        return self.run, self.backend, self.op, self.dtype


class _Accuracy(msgspec.Struct):
    max_ulp: Annotated[float, msgspec.Meta(ge=0, le=LARGEST)] | None
    worst_case: str | None
    judged: _Count
    elements: _Count

    def __post_init__(self) -> None:
        if self.judged > self.elements:
            raise ValueError("more elements are judged than there are")


class _Row(_Key, kw_only=True):
    passes: _Count = msgspec.field(name="pass")
    fail: _Count
    unsupported: _Count
    unjudged: _Count
    simulated: bool = False
    withheld: _Count = 0
    reasons: dict[str, _Count] = msgspec.field(default_factory=dict)
    fixed: _Count = 0
    required: bool = False
    similar: str = ""
    plan: str = ""
    passing: list[str] = msgspec.field(default_factory=list)
    accuracy: _Accuracy | None = None
    unjudged_cases: dict[str, str] = msgspec.field(default_factory=dict)


class _Failure(_Key, kw_only=True):
    case: str
    kind: str
    where: str = ""
    detail: str = ""
    known: str | None = None
    symptom: Symptom | None = None

    @property
    def verdict(self) -> Verdict:
        return Verdict("fail", self.kind, self.detail, self.where, self.symptom)


class _Smallest(_Failure, kw_only=True):
    inputs: str = ""
    pattern: str = ""
    accepted_by: str | None = None
    accepted_with: tuple[str, ...] = ()
    plot: Plot | None = None
    replay: list[str] | None = None


class _Document(msgspec.Struct):
    format: int
    summary: dict[str, _Count]
    results: list[_Row]
    failures: list[_Failure]
    smallest: list[_Smallest] = msgspec.field(default_factory=list)
    settings: dict[str, Any] = msgspec.field(default_factory=dict)
    runs: dict[str, dict[str, Any]] = msgspec.field(default_factory=dict)
    machines: list[dict[str, str]] = msgspec.field(default_factory=list)
    require_all: bool = False
    baseline: str | None = None
    notes: list[str] = msgspec.field(default_factory=list)
    missing: list[str] = msgspec.field(default_factory=list)
    interrupted: bool = False
    digests: dict[str, str] = msgspec.field(default_factory=dict)


def _failure_fields(verdict: Verdict) -> dict[str, Any]:
    symptom = verdict.symptom and {**asdict(verdict.symptom), "leans": list(verdict.symptom.leans)}
    return {"kind": verdict.kind, "where": verdict.where, "detail": verdict.detail, "symptom": symptom}


def document_of(report: ReportData) -> dict[str, Any]:
    rows, failures, smallest = [], [], []
    for result in report.results:
        key = {"backend": result.backend, "op": result.op, "dtype": result.dtype}
        key |= {"run": result.run} if result.run else {}
        counts: dict[str, int] = {status: result.counts[status] for status in STATUSES}
        extras = {name: getattr(result, name) for name in _OF_RESULT}
        extras |= {"accuracy": result.accuracy and asdict(result.accuracy), "unjudged_cases": result.unjudged}
        rows.append({**key, **counts, **extras, "reasons": dict(result.unsupported), "known": len(result.known)})
        for case, verdict in result.failures.items():
            failures.append({**key, "case": case, **_failure_fields(verdict), "known": result.known.get(case)})
        if result.smallest:
            own = {name: value for name, value in asdict(result.smallest).items() if name != "verdict"}
            accepted_by = result.smallest.accepted_by
            own |= {"accepted_by": accepted_by.profile, "accepted_with": list(accepted_by.lines)}
            smallest.append({**key, **own, **_failure_fields(result.smallest.verdict)})
    return {
        "format": FORMAT,
        "ok": report.ok,
        "settings": report.settings,
        "machines": machines_of(report),
        **{name: getattr(report, name) for name in (*_OF_REPORT, "summary")},
        "results": rows,
        "failures": failures,
        "smallest": smallest,
    }


def render(report: ReportData) -> str:
    return json.dumps(document_of(report), indent=1) + "\n"


def _results(document: _Document) -> list[Result]:
    results = {}
    for row in document.results:
        counts = +Counter[str](dict(zip(STATUSES, (row.passes, row.fail, row.unsupported, row.unjudged), strict=True)))
        if row.key in results:
            raise ValueError(f"it lists {row.op} {row.dtype} on {row.backend} twice")
        own = {name: getattr(row, name) for name in _OF_RESULT}
        own |= {"counts": counts, "unsupported": Counter(row.reasons), "run": row.run, "unjudged": row.unjudged_cases}
        own["accuracy"] = row.accuracy and Figures(**msgspec.structs.asdict(row.accuracy))
        results[row.key] = Result(backend_name(row.backend), row.op, row.dtype, **own)
    for each in (*document.failures, *document.smallest):
        if each.key not in results:
            raise ValueError(f"the failure {each.case} belongs to none of its results")
        result = results[each.key]
        if isinstance(each, _Smallest):
            explanation = each.pattern, Suggestion(each.accepted_by, each.accepted_with), each.plot, each.replay
            result.smallest = Smallest(each.case, each.inputs, each.verdict, *explanation)
        else:
            result.failures[each.case] = each.verdict
            result.known |= {} if each.known is None else {each.case: each.known}
        if len(result.failures) > result.counts["fail"]:
            raise ValueError(f"it lists more failures of {each.op} {each.dtype} than it counts")
    return list(results.values())


def _check_depth(value: Any, levels: int) -> None:
    if isinstance(value, dict | list):
        if not levels:
            raise RecursionError
        for item in value.values() if isinstance(value, dict) else value:
            _check_depth(item, levels - 1)


def _refuse_constant(word: str) -> None:
    raise ValueError(f"{word} is not a number in JSON")


def read_data(path: Path) -> ReportData:
    """Any fault is a UsageError that names the file."""
    try:
        raw = json.loads(read_limited(path, MAX_BYTES), parse_constant=_refuse_constant)
        check_format(raw, FORMAT)
        document = msgspec.convert(raw, _Document)
        _check_depth([document.settings, document.runs], MAX_DEPTH)
        names = (*_OF_REPORT, "machines")
        report = ReportData(document.settings, _results(document), **{name: getattr(document, name) for name in names})
        if any(document.summary.get(status) != count for status, count in report.summary.items()):
            raise ValueError("its summary is not the sum of its results")
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except RecursionError:
        raise UsageError(f"cannot read {path}: it nests deeper than {MAX_DEPTH} levels") from None
    except json.JSONDecodeError as error:
        raise UsageError(f"cannot read {path}: it is cut short, or is not JSON: {error}") from None
    except msgspec.ValidationError as error:
        raise UsageError(f"cannot read {path}: it is not a report of opgold: {error}") from None
    except (ValueError, OverflowError) as error:
        raise UsageError(f"cannot read {path}: {error}") from None
    return report
