"""Known failures, each with a reason, in a file that lives with the backend.

An entry covers one kind of failure of one op. For a dtype, depth and seed that it has recorded, it covers just the
listed cases, so that a further fault of the same kind still shows. For any other it covers the whole kind.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import msgspec

from opgold.oracle.atomic import write_whole
from opgold.oracle.report import Report, Result, fingerprint
from opgold.oracle.text import printable
from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import UsageError, unknown
from opgold.spec.registry import find_op
from opgold.spec.schema import Strict
from opgold.spec.yamlfile import read_yaml, yaml_text

FORMAT = 1
MAX_BYTES = 32 << 20
KINDS = (
    *("value", "nan", "inf", "zero-sign", "shape", "dtype"),
    *("overwrite", "error", "no-error", "crash", "timeout", "missing"),
)
_HEADER = "# Known failures, for `opgold check --baseline`. Edit each `reason`: an update keeps it, but not comments.\n"


class Entry(Strict, kw_only=True, omit_defaults=True):
    op: str
    kind: str | None = None
    dtypes: list[str] | None = None
    backend: str | None = None
    example: str | None = None
    cases: dict[str, str] | None = None  # Fingerprints, under "dtype depth seed".
    reason: str  # It comes last, so that an entry that is cut short is refused, not taken to cover more.

    def covers(self, result: Result) -> bool:
        return self.backend in (None, result.backend) and (not self.dtypes or result.dtype in self.dtypes)

    def listed(self, key: str) -> set[str] | None:
        return set(self.cases[key].split()) if self.cases and key in self.cases else None


class _File(Strict):
    format: int = FORMAT
    known: list[Entry] | None = None


def _op_name(name: str) -> str:
    with suppress(UsageError):
        find_op(name)
        return name
    find_op(name.lower())
    return name.lower()


def _cleaned(entry: Entry) -> Entry:
    entry.op, entry.kind = _op_name(entry.op.strip()), entry.kind and entry.kind.strip().lower()
    if entry.kind not in (None, *KINDS):
        raise UsageError(unknown("kind", entry.kind, KINDS))
    if not entry.reason.strip():
        raise UsageError(f"the entry for {entry.op} needs a reason")
    entry.dtypes = entry.dtypes and [dtype_of(dtype).name for dtype in entry.dtypes]
    cases = {}
    for key, marks in (entry.cases or {}).items():
        if len(words := key.lower().split()) != 3 or not re.fullmatch(r"(\s*[0-9a-f]{6}\b)*\s*", marks.lower()):
            raise UsageError(f"the cases of {entry.op} under {key!r} are damaged; delete that line, and update")
        cases[" ".join([dtype_of(words[0]).name, *words[1:]])] = marks.lower()
    entry.cases = cases or None
    return entry


def _key(report: Report, result: Result) -> str:
    return f"{result.dtype} {report.settings.get('depth')} {report.settings.get('seed')}"


def _mark(case: str) -> str:
    return f"{fingerprint(case.rpartition('/')[0]):06x}"


def _matched(entry: Entry, key: str, result: Result) -> Iterator[str]:
    listed = entry.listed(key)
    for case, verdict in result.failures.items():
        if entry.kind in (None, verdict.kind) and (listed is None or _mark(case) in listed):
            yield case


def _is_narrowed(report: Report) -> bool:
    return not report.settings.keys().isdisjoint(("shard", "cases", "supports"))


def _now_passing(listed: set[str], report: Report, result: Result) -> set[str]:
    """A report file does not say which cases passed. They can be told only if every case was run and judged."""
    quiet = listed - set(map(_mark, result.failures))
    if result.passed:
        return quiet & {f"{mark:06x}" for mark in result.passed}
    partial = _is_narrowed(report) or report.missing or result.withheld
    return set() if partial or result.counts["pass"] + result.counts["fail"] < max(result.counts.total(), 1) else quiet


def _prune(entry: Entry) -> bool:
    """Drop each dtype whose recorded cases are all gone, and say whether any of the entry is left."""
    if not entry.cases or not entry.dtypes:
        return True
    failing = {key.split()[0] for key, marks in entry.cases.items() if marks.strip()}
    gone = {key.split()[0] for key in entry.cases} - failing
    entry.dtypes = [dtype for dtype in entry.dtypes if dtype not in gone]
    entry.cases = {key: marks for key, marks in entry.cases.items() if key.split()[0] in failing} or None
    return bool(entry.dtypes)


@dataclass
class Baseline:
    path: Path
    entries: list[Entry]
    update: bool

    def _scopes(self, report: Report) -> Iterator[tuple[Entry, list[Result]]]:
        by_op = defaultdict(list)
        for result in report.results:
            by_op[result.op].append(result)
        return ((entry, list(filter(entry.covers, by_op[entry.op]))) for entry in self.entries)

    def _forget_what_is_settled(self, report: Report) -> int:
        """A listed case stays unless it passed, or failed in another way, on every backend that the entry covers."""
        forgotten = 0
        for entry, results in self._scopes(report):
            for key in {_key(report, result) for result in results} & set(entry.cases or ()):
                listed, settled = entry.listed(key) or set(), []
                for result in (result for result in results if _key(report, result) == key):
                    changed = set(map(_mark, result.failures.keys() - _matched(entry, key, result)))
                    settled.append(_now_passing(listed, report, result) | (listed & changed))
                forgotten += len(gone := set.intersection(*settled))
                entry.cases = {**(entry.cases or {}), key: " ".join(sorted(listed - gone))}
        return forgotten

    def _record(self, report: Report) -> int:
        several, recorded = len({result.backend for result in report.results}) > 1, 0
        by_op = defaultdict(list)
        for entry in self.entries:
            by_op[entry.op].append(entry)
        for result in report.results:
            key, entries = _key(report, result), by_op[result.op]
            # An entry with no cases was written by hand to cover them all, and is left as it is.
            held = (e for e in entries if e.covers(result) and (not e.cases or key in e.cases))
            known = {case for entry in held for case in _matched(entry, key, result)}
            by_kind = defaultdict(list)
            for case in sorted(result.failures.keys() - known):
                by_kind[result.failures[case].kind].append(case)
            for kind, cases in by_kind.items():
                fitting = [e for e in entries if e.cases and e.kind == kind and e.backend in (None, result.backend)]
                if not fitting:
                    example = min(cases, key=len)
                    reason = printable(f"not yet explained: {result.failures[example].detail}"[:200])
                    backend = result.backend if several else None
                    fresh = Entry(op=result.op, kind=kind, dtypes=[result.dtype], backend=backend, reason=reason)
                    fresh.example = example
                    for holder in (fitting, entries, self.entries):
                        holder.append(fresh)
                entry = max(fitting, key=lambda each: each.covers(result))
                if not entry.covers(result):
                    entry.dtypes = [*(entry.dtypes or ()), result.dtype]
                marks = (entry.listed(key) or set()) | set(map(_mark, cases))
                entry.cases = {**(entry.cases or {}), key: " ".join(sorted(marks))}
                recorded += len(cases)
        return recorded

    def _rewrite(self, report: Report) -> None:
        forgotten, recorded = self._forget_what_is_settled(report), self._record(report)
        self.entries = sorted(filter(_prune, self.entries), key=lambda entry: entry.op)
        if forgotten or recorded or not self.path.exists():
            document = {"format": FORMAT, "known": msgspec.to_builtins(self.entries)}
            write_whole(self.path, _HEADER + yaml_text(document))
        advice = (
            " Give each new entry its reason." if any("not yet explained" in e.reason for e in self.entries) else ""
        )
        report.notes.append(f"The baseline is updated: {recorded} cases added, {forgotten} removed.{advice}")

    def apply(self, report: Report) -> None:
        """Mark the report's known failures, and count those that now pass. If asked, update the file first."""
        if report.runs:
            raise UsageError("a baseline applies to one run, but these reports are of several")
        report.baseline = str(self.path)
        report.notes = [note for note in report.notes if not note.startswith("The baseline")]
        for result in report.results:
            result.known, result.fixed = {}, 0
        if self.update:
            self._rewrite(report)
        by_kind_alone, idle = 0, []
        for entry, results in self._scopes(report):
            for result in results:
                key = _key(report, result)
                matched, listed = list(_matched(entry, key, result)), entry.listed(key)
                result.known = dict.fromkeys(matched, entry.reason) | result.known
                result.fixed += len(_now_passing(listed, report, result)) if listed else 0
                by_kind_alone += len(matched) if entry.cases and listed is None else 0
            unlisted = all(entry.listed(_key(report, result)) is None for result in results)
            quiet = not any(any(_matched(entry, _key(report, result), result)) for result in results)
            if unlisted and quiet and not _is_narrowed(report) and any(r.counts["pass"] for r in results):
                idle.append(entry.op)
        if by_kind_alone:
            report.notes.append(
                f"The baseline has no cases for this depth and seed, so {by_kind_alone} failures matched by kind alone."
            )
        if idle:
            names = ", ".join(dict.fromkeys(idle))
            report.notes.append(f"The baseline's entry for {names} matched no failure here, and may now pass.")


def load_baseline(path: Path | None, update: bool) -> Baseline | None:
    if path is None:
        if update:
            raise UsageError("there is no baseline to update; name one with --baseline FILE")
        return None
    if not path.exists():
        if not update:
            raise UsageError(f"cannot read {path}: there is no such file; --update-baseline makes it")
        return Baseline(path, [], update)
    file = read_yaml(path, cast(type[_File], _File | None), FORMAT, MAX_BYTES) or _File()  # It may be empty.
    try:
        return Baseline(path, [_cleaned(entry) for entry in file.known or ()], update)
    except UsageError as error:
        raise UsageError(f"cannot use {path}: {error}") from None
