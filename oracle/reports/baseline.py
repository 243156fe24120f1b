"""Known failures, each with a reason, in a file that lives with the backend.

A recorded entry excuses the failures that are like those it recorded (faults.py). In a run of the very cases that it
recorded, they must also be the ones that it lists.
"""

from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

from opgold.oracle.atomic import is_same_file
from opgold.oracle.reports.baselinefile import Entry, read_entries, write_entries
from opgold.oracle.reports.faults import Failures, as_value, by_kind, fault_of, is_measured, kind_of
from opgold.oracle.reports.locking import locked
from opgold.oracle.reports.model import GOLDEN_PLAN, ReportData, Result, fingerprint
from opgold.oracle.reports.text import printable
from opgold.spec.errors import UsageError

UNEXPLAINED = "not yet explained"
UNKNOWN_PLAN = "-"


def _mark(case: str) -> str:
    return f"{fingerprint(case.rpartition('/')[0]):06x}"


def _is_same_backend(name: str | None, other: str) -> bool:
    if name is None or not name.lower().endswith(".py"):
        return name == other
    return name == other or is_same_file(Path(name), Path(other))


def _of_kind(entry: Entry, result: Result) -> Failures:
    return {
        case: each
        for case, verdict in result.failures.items()
        for each in [as_value(verdict) if entry.kind == "value" else verdict]
        if entry.kind in (None, each.kind) or (entry.is_recorded and entry.kind == kind_of(each))
    }


class _Run:
    """A report beside a baseline's entries."""

    def __init__(self, report: ReportData, entries: list[Entry]) -> None:
        self.report, self.entries = report, entries
        self.backends = {result.backend for result in report.results}
        self.is_narrowed = not report.settings.keys().isdisjoint(("shard", "cases", "supports"))
        owners = {entry.owner for entry in entries if entry.is_recorded}
        self._owned = {(one, other) for one in owners for other in self.backends if _is_same_backend(one, other)}
        self.by_op: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            self.by_op[entry.op].append(entry)

    def keys(self, result: Result) -> tuple[str, str]:
        """What the result's cases are listed under: as in format 1, and with the digest of its plan."""
        key = f"{result.dtype} {self.report.settings.get('depth')} {self.report.settings.get('seed')}"
        return key, f"{key} {result.plan or UNKNOWN_PLAN}"

    def _covers(self, entry: Entry, result: Result) -> bool:
        if entry.dtypes and result.dtype not in entry.dtypes:
            return False
        if entry.owner is None or _is_same_backend(entry.owner, result.backend):
            return True
        # A backend that has no entries of its own may be the same one, under another name or by another route.
        return not entry.backend and not any(own == result.backend or one == entry.owner for one, own in self._owned)

    def covering(self, result: Result) -> list[Entry]:
        return [entry for entry in self.by_op[result.op] if self._covers(entry, result)]

    def excused(self, entry: Entry, result: Result) -> list[str]:
        failures, lists = _of_kind(entry, result), entry.lists(result.dtype)
        if not entry.is_recorded:
            return list(failures)
        fault = (entry.faults or {}).get(result.dtype)
        exact = lists.get(self.keys(result)[1]) if result.plan else None
        listed = {mark for marks in lists.values() for mark in marks}
        if fault is None:
            return [case for case in failures if _mark(case) in listed]
        candidates = {case: each for case, each in failures.items() if exact is None or _mark(case) in exact}
        alike = fault.excused(candidates, result, exact is None and "cases" not in self.report.settings)
        # Where the entry or the report is of format 1, there is only the list to go by.
        old = {mark for key, marks in lists.items() if len(key.split()) == 3 for mark in marks}
        # So too where an error is now inside its interval: other elements count as wrong, so its symptom is another.
        milder = {case for case in failures if entry.kind == "value" and result.failures[case].kind == "imprecise"}
        return [
            case
            for case, verdict in failures.items()
            if case in alike or _mark(case) in (old if is_measured(verdict) and case not in milder else listed)
        ]

    def now_passing(self, entry: Entry, result: Result) -> set[str]:
        """A report file does not say which cases passed. They can be told only if every case was run and judged."""
        lists, failing = entry.lists(result.dtype), set(map(_mark, result.failures))
        if result.passed:
            return ({mark for marks in lists.values() for mark in marks} - failing) & {
                f"{n:06x}" for n in result.passed
            }
        judged = result.counts["pass"] + result.counts["fail"]
        if self.is_narrowed or self.report.missing or result.withheld or judged < max(result.counts.total(), 1):
            return set()
        return {mark for key in self.keys(result) for mark in lists.get(key, ())} - failing


class _Update(_Run):
    """It changes only the entries of the run's own backends."""

    added = removed = 0

    def _own(self, result: Result) -> list[Entry]:
        recorded = (entry for entry in self.by_op[result.op] if entry.is_recorded)
        return [entry for entry in recorded if _is_same_backend(entry.owner, result.backend)]

    def _adopt(self) -> None:
        """Format 1 did not say whose its entries are. One is this backend's if it still fails in that way."""
        for result in self.report.results if len(self.backends) == 1 else ():
            for entry in self.covering(result):
                if entry.is_recorded and not entry.owner and _of_kind(entry, result):
                    entry.recorded_on = result.backend

    def _is_superseded(self, key: str, entry: Entry, result: Result) -> bool:
        """Whether the key is of an earlier plan for this dtype, depth and seed, whose cases will never be run again."""
        old_key, own_key = self.keys(result)
        if key == own_key or key.split()[:3] != old_key.split() or not result.plan or GOLDEN_PLAN in key + own_key:
            return False
        if self.is_narrowed or self.report.missing or result.withheld or result.not_run:
            return False
        return bool(_of_kind(entry, result) or (result.counts["pass"] and not result.counts["unsupported"]))

    def _forget(self, entry: Entry, result: Result) -> None:
        """A listed case stays unless it passed, failed in another way, or is no longer planned."""
        same = set(map(_mark, by_kind(result.failures).get(entry.kind, ()) if entry.kind else result.failures))
        settled = self.now_passing(entry, result) | (set(map(_mark, result.failures)) - same)
        for key, marks in entry.lists(result.dtype).items():
            gone = marks - same if self._is_superseded(key, entry, result) else settled
            if marks & gone:
                self.removed += len(marks & gone)
                entry.cases = {**(entry.cases or {}), key: " ".join(sorted(marks - gone))}

    def _entry_for(self, result: Result, kind: str | None, failures: Failures) -> Entry:
        if own := [entry for entry in self._own(result) if entry.kind in (None, kind)]:
            return max(own, key=lambda entry: result.dtype in (entry.dtypes or [result.dtype]))
        example = min(failures, key=lambda case: (len(case), case))
        alike = (each for each in self.covering(result) if failures.keys() & self._explained_by(each, result))
        reason = next((each.reason for each in alike), printable(f"{UNEXPLAINED}: {failures[example].detail}"[:200]))
        entry = Entry(op=result.op, kind=kind, dtypes=[result.dtype], example=example, reason=reason)
        entry.backend, entry.recorded_on = (result.backend, None) if len(self.backends) > 1 else (None, result.backend)
        self.entries.append(entry)
        self.by_op[result.op].append(entry)
        return entry

    def _explained_by(self, entry: Entry, result: Result) -> list[str]:
        return self.excused(entry, result) if entry.faults else list(_of_kind(entry, result))

    def _record(self, entry: Entry, result: Result, failures: Failures) -> None:
        (old_key, key), lists, marks = self.keys(result), entry.lists(result.dtype), set(map(_mark, failures))
        listed = {mark for each in lists.values() for mark in each}
        self.added += len(marks - listed)
        if entry.dtypes and result.dtype not in entry.dtypes:
            entry.dtypes = [*entry.dtypes, result.dtype]
        if measured := {case: verdict for case, verdict in failures.items() if is_measured(verdict)}:
            fault = (entry.faults or {}).get(result.dtype)
            if fault is None or listed <= marks:  # This run shows all that is known of it.
                fault = fault_of(measured, result)
            elif len(fault.excused(measured, result, True)) < len(measured):
                fault = fault.widened(measured, result)
            entry.faults = {**(entry.faults or {}), result.dtype: fault}
        earlier = (name for name in lists if name == old_key or self._is_superseded(name, entry, result))
        changed = {name: lists[name] - marks for name in earlier}
        changed[key] = lists.get(key, set()) | marks
        entry.cases = (entry.cases or {}) | {name: " ".join(sorted(own)) for name, own in changed.items()}

    def entries_after(self) -> Iterator[Entry | None]:
        self._adopt()
        for result in self.report.results:
            by_hand = {
                case for each in self.covering(result) if not each.is_recorded for case in _of_kind(each, result)
            }
            # Entries are chosen first, so that a failure whose kind has changed can keep its reason.
            chosen = [
                (self._entry_for(result, kind, failures), failures)
                for kind, group in by_kind(result.failures).items()
                if (failures := {case: verdict for case, verdict in group.items() if case not in by_hand})
            ]
            for entry in self._own(result):
                self._forget(entry, result)
            for entry, failures in chosen:
                self._record(entry, result, failures)
        return map(_pruned, self.entries)


def _pruned(entry: Entry) -> Entry | None:
    """Without each dtype whose recorded cases are all gone."""
    if not entry.cases:
        return entry
    cases = {key: marks for key, marks in entry.cases.items() if marks.strip()}
    gone = {key.split()[0] for key in entry.cases} - {key.split()[0] for key in cases}
    entry.dtypes = entry.dtypes and [dtype for dtype in entry.dtypes if dtype not in gone]
    entry.faults = {dtype: fault for dtype, fault in (entry.faults or {}).items() if dtype not in gone} or None
    entry.cases = cases or None
    return entry if entry.cases or entry.faults else None


@dataclass
class Baseline:
    path: Path
    entries: list[Entry]
    update: bool

    def _rewrite(self, report: ReportData) -> None:
        with locked(self.path):
            old = read_entries(self.path) if self.path.exists() else []  # Another update may have ended meanwhile.
            update = _Update(report, deepcopy(old))
            new = list(update.entries_after())
            if new != old or not self.path.exists():
                write_entries(self.path, old, new)
        self.entries = list(filter(None, new))
        advice = " Give each new entry its reason." * any(UNEXPLAINED in entry.reason for entry in self.entries)
        report.notes.append(f"The baseline is updated: {update.added} cases added, {update.removed} removed.{advice}")

    def apply(self, report: ReportData) -> None:
        """Mark the report's known failures, and count those that now pass. If asked, update the file first."""
        if report.runs:
            raise UsageError("a baseline applies to one run, but these reports are of several")
        report.baseline = str(self.path)
        report.notes = [note for note in report.notes if not note.startswith("The baseline")]
        if self.update and not report.interrupted:
            self._rewrite(report)
        run, tried, matched, outdated = _Run(report, self.entries), {}, set(), []
        for result in report.results:
            result.known, result.fixed = {}, 0
            for entry in run.covering(result):
                result.known = dict.fromkeys(run.excused(entry, result), entry.reason) | result.known
                fixed = len(run.now_passing(entry, result)) * _is_same_backend(entry.owner, result.backend)
                result.fixed += fixed
                if fixed or _of_kind(entry, result):
                    matched.add(id(entry))
                elif result.counts["pass"] and not run.is_narrowed:
                    tried[id(entry)] = entry.op
            unmeasured = (
                each for each in run.covering(result) if each.is_recorded and result.dtype not in (each.faults or {})
            )
            if any(_of_kind(entry, result).keys() - result.known.keys() for entry in unmeasured):
                outdated.append(result.op)
        if outdated:
            names = ", ".join(dict.fromkeys(outdated))
            report.notes.append(f"The baseline's entry for {names} knows only its listed cases, until it is updated.")
        if idle := dict.fromkeys(op for number, op in tried.items() if number not in matched):
            report.notes.append(
                f"The baseline's entry for {', '.join(idle)} matched no failure here, and may now pass."
            )


def load_baseline(path: Path | None, update: bool) -> Baseline | None:
    if path is None:
        if update:
            raise UsageError("there is no baseline to update; name one with --baseline FILE")
        return None
    if not path.exists():
        if not update:
            raise UsageError(f"cannot read {path}: there is no such file; --update-baseline makes it")
        return Baseline(path, [], update)
    return Baseline(path, read_entries(path), update)
