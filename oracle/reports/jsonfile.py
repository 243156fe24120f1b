"""The JSON report, written and read. Format 1 only ever gains fields, so each added one has a default here."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec

from opgold.oracle.backends.loading import backend_name
from opgold.oracle.failures.causes import Cause, Example, Gravity, Label, Remedy
from opgold.oracle.failures.heat import HeatMap
from opgold.oracle.failures.plot import Plot
from opgold.oracle.judging.suggestions import Suggestion
from opgold.oracle.judging.symptom import LARGEST, Symptom
from opgold.oracle.judging.verdict import STATUSES, Verdict
from opgold.oracle.reports.accuracy import Figures
from opgold.oracle.reports.groups import Group, groups_of
from opgold.oracle.reports.machine import machines_of
from opgold.oracle.reports.model import ReportData, Result
from opgold.oracle.reports.outline import dtypes_in
from opgold.spec.errors import UsageError
from opgold.spec.yamlfile import MAX_DEPTH, check_format, read_limited

FORMAT = 1
MAX_BYTES = 256 << 20

_Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 53)]
# The fields that a file holds just as a Result, an Example, a Cause or a report does.
_OF_RESULT = "simulated", "withheld", "fixed", "required", "similar", "plan", "passing"
_OF_EXAMPLE = "case", "inputs", "pattern", "plot", "replay", "values", "shape"
_OF_CAUSE = "cases", "elements", "severity", "conditions", "is_alone", "remedy", "in_16_bits", "heat"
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


class _Example(_Failure, kw_only=True):
    inputs: str = ""
    pattern: str = ""
    accepted_by: str | None = None
    accepted_with: tuple[str, ...] = ()
    plot: Plot | None = None
    replay: list[str] | None = None
    values: str = ""
    shape: str = ""

    @property
    def example(self) -> Example:
        own = {name: getattr(self, name) for name in _OF_EXAMPLE}
        return Example(verdict=self.verdict, accepted_by=Suggestion(self.accepted_by, self.accepted_with), **own)


class _Cause(_Key, kw_only=True):
    gravity: Literal["crash", "gross", "exception", "lost_nan", "imprecise", "convention"]
    title: str
    general: bool
    variant: str
    cases: Annotated[list[str], msgspec.Meta(min_length=1)]
    smallest: _Example
    worst: _Example | None
    elements: _Count
    severity: float
    conditions: list[str]
    is_alone: bool
    remedy: Remedy | None
    in_16_bits: Remedy | None
    heat: HeatMap | None

    @property
    def cause(self) -> Cause:
        label = Label(Gravity[self.gravity.upper()], self.title, self.general, self.variant)
        own = {name: getattr(self, name) for name in _OF_CAUSE}
        return Cause(label, smallest=self.smallest.example, worst=self.worst.example if self.worst else None, **own)


class _Document(msgspec.Struct):
    format: int
    summary: dict[str, _Count]
    results: list[_Row]
    failures: list[_Failure]
    smallest: list[_Example] = msgspec.field(default_factory=list)
    causes: list[_Cause] = msgspec.field(default_factory=list)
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


def _plain(holder: object, names: Iterable[str]) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if is_dataclass(value):
            return {name: plain(item) for name, item in vars(value).items()}
        return list(map(plain, value)) if isinstance(value, list | tuple) else value

    return {name: plain(getattr(holder, name)) for name in names}


def _example_fields(key: dict[str, str], example: Example) -> dict[str, Any]:
    accepted = {"accepted_by": example.accepted_by.profile, "accepted_with": list(example.accepted_by.lines)}
    return {**key, **_plain(example, _OF_EXAMPLE), **accepted, **_failure_fields(example.verdict)}


def _cause_fields(key: dict[str, str], cause: Cause, group: int) -> dict[str, Any]:
    label, worst = cause.label, cause.worst and _example_fields(key, cause.worst)
    named = {"gravity": label.gravity.name.lower(), "title": label.title, "general": label.is_general}
    examples = {"smallest": _example_fields(key, cause.smallest), "worst": worst}
    return {**key, "group": group, **named, "variant": label.key, **_plain(cause, _OF_CAUSE), **examples}


def _group_fields(group: Group) -> dict[str, Any]:
    results = [result for result, _ in group.members]
    where = {"ops": list(dict.fromkeys(result.op for result in results)), "dtypes": dtypes_in(results)}
    named = {"gravity": group.label.gravity.name.lower(), "title": group.label.title}
    return {"backend": results[0].backend, **named, "count": group.count, **where}


def document_of(report: ReportData) -> dict[str, Any]:
    rows, failures, smallest, causes = [], [], [], []
    groups = groups_of(report.results, "all")
    numbers = {
        (id(result), case): number
        for number, group in enumerate(groups)
        for result, cause in group.members
        for case in cause.cases
    }
    for result in report.results:
        key = {"backend": result.backend, "op": result.op, "dtype": result.dtype}
        key |= {"run": result.run} if result.run else {}
        counts: dict[str, int] = {status: result.counts[status] for status in STATUSES}
        extras = {name: getattr(result, name) for name in _OF_RESULT}
        extras |= {"accuracy": result.accuracy and asdict(result.accuracy), "unjudged_cases": result.unjudged}
        rows.append({**key, **counts, **extras, "reasons": dict(result.unsupported), "known": len(result.known)})
        for case, verdict in result.failures.items():
            marks = {"known": result.known.get(case), "group": numbers[id(result), case]}
            failures.append({**key, "case": case, **_failure_fields(verdict), **marks})
        smallest += [_example_fields(key, result.smallest)] if result.smallest else []
        causes += [_cause_fields(key, cause, numbers[id(result), cause.cases[0]]) for cause in result.causes]
    return {
        "format": FORMAT,
        "ok": report.ok,
        "settings": report.settings,
        "machines": machines_of(report),
        **{name: getattr(report, name) for name in (*_OF_REPORT, "summary")},
        "results": rows,
        "failures": failures,
        "smallest": smallest,
        "groups": list(map(_group_fields, groups)),
        "causes": causes,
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
        if isinstance(each, _Example):
            result.smallest = each.example
        else:
            result.failures[each.case] = each.verdict
            result.known |= {} if each.known is None else {each.case: each.known}
        if len(result.failures) > result.counts["fail"]:
            raise ValueError(f"it lists more failures of {each.op} {each.dtype} than it counts")
    for listed in document.causes:
        if listed.key not in results or not results[listed.key].failures.keys() >= set(listed.cases):
            raise ValueError(f"a cause of {listed.op} {listed.dtype} has cases that are not among its failures")
        results[listed.key].causes.append(listed.cause)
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
