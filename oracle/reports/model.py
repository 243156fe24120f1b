"""The results of a run, as data."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any

from opgold.oracle.failures.causes import Cause, Example, pattern_text
from opgold.oracle.judging.suggestions import Suggestion
from opgold.oracle.judging.verdict import STATUSES, Verdict
from opgold.oracle.reports.accuracy import Figures, Output, combined, figures_of

PathName = str | PathLike[str]
PASSED, FAILED, BAD_USAGE, NOT_JUDGED = range(4)
GOLDEN_PLAN = "set-"  # How the plan of a golden set begins. It may hold only some of the cases that `check` plans.

# How a host excuses the cases that it no longer sends, and how `golden verify` speaks of an answer that is not there.
_NOT_RUN = re.compile(r"not run(, after|: on a restart)")
_NO_ANSWER = re.compile(r"(there is no )?[0-9]+\.out")


def fingerprint(recipe: str) -> int:
    """Tells a case from the others of its op and dtype, in six hex digits."""
    return int.from_bytes(sha256(recipe.encode(errors="replace")).digest()[:3])


def digest(texts: Iterable[object]) -> str:
    """Of the texts, in any order."""
    return sha256(repr(sorted(map(str, texts))).encode()).hexdigest()[:8]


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
    smallest: Example | None = None  # Of the gravest cause. It is all that a report of an older version has.
    passed: "array[int]" = field(default_factory=lambda: array("I"))  # Fingerprints. No report file keeps them.
    known: dict[str, str] = field(default_factory=dict)  # The baseline's reason for each failure that it knows.
    fixed: int = 0  # Cases in the baseline that passed.
    claim: str | None = None  # What the cases were drawn inside. A report keeps it among its notes.
    run: str = ""  # Which of several compared runs this is from.
    required: bool = False  # The user named this op or defined it, and chose the backend.
    similar: str = ""  # A function of the backend whose name may be a misspelling of the op's.
    plan: str = ""  # A digest of the cases of every shard together.
    passing: list[str] = field(default_factory=list)  # The recipes that passed, kept only if others failed.
    accuracy: Figures | None = field(default_factory=Figures)  # None if an older file does not tell.
    unjudged: dict[str, str] = field(default_factory=dict)  # The reason for each such case.
    # What the backend took to answer, or `golden verify` to judge. JSON leaves it out, and so stays repeatable.
    seconds: float = field(default=0, compare=False)
    causes: list[Cause] = field(default_factory=list)  # The gravest comes first.

    def set_causes(self, causes: Iterable[Cause]) -> None:
        self.causes = sorted(causes, key=lambda cause: (cause.label.gravity, -len(cause.cases), cause.label.title))
        for first in self.causes[:1]:
            remedy = first.remedy if first.remedy and first.remedy.clears_smallest else None
            accepted_by = Suggestion(remedy.profile, remedy.lines) if remedy else Suggestion()
            pattern = pattern_text(first.conditions, first.is_alone)
            self.smallest = replace(first.smallest, pattern=pattern, accepted_by=accepted_by)

    def count(self, case: str, verdict: Verdict, outputs: Sequence[Output], *, has_several_answers: bool) -> None:
        """Add a case to the counts and to the figures of accuracy."""
        self.counts[verdict.status] += 1
        self.accuracy = combined([self.accuracy, figures_of(case, verdict, outputs, has_several_answers)])
        if verdict.status == "unjudged":
            self.unjudged[case] = verdict.detail

    @property
    def source(self) -> str:
        """The backend, and its run where several are compared."""
        return self.backend + f" in {self.run}" * bool(self.run)

    @property
    def not_run(self) -> int:
        """Cases that the backend never answered, because the run was cut short."""
        absent = (each for each in self.failures.values() if each.kind == "missing" and _NO_ANSWER.match(each.detail))
        return sum(count for reason, count in self.unsupported.items() if _NOT_RUN.match(reason)) + len(list(absent))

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
class ReportData:
    """What the formats show. `Report` adds the methods that need them."""

    settings: dict[str, Any]
    results: list[Result]
    require_all: bool = False
    baseline: str | None = None
    notes: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)  # What a merge lacks, in sentences.
    runs: dict[str, dict[str, Any]] = field(default_factory=dict)  # The settings of each run, when some are compared.
    machines: list[dict[str, str]] | None = None  # None stands for this one.
    interrupted: bool = False
    digests: dict[str, str] = field(default_factory=dict)  # Of the selection, profile, claims and listed cases.
    inputs: list[Path] = field(default_factory=list, compare=False)  # Files that `write` must spare.

    @property
    def summary(self) -> dict[str, int]:
        """How many cases got each verdict. A failure counts as one, whether or not the baseline knows it."""
        return {status: sum(result.counts[status] for result in self.results) for status in STATUSES}

    @property
    def new_failures(self) -> list[str]:
        """The ids of the failing cases that the baseline does not know."""
        return [case for result in self.results for case in result.failures if case not in result.known]

    @property
    def accuracy(self) -> dict[tuple[str, str, str], Figures]:
        """The worst error and the share of elements judged, by backend, op and dtype, wherever they are known."""
        return {(r.source, r.op, r.dtype): r.accuracy for r in self.results if r.accuracy and r.accuracy.elements}

    @property
    def untested(self) -> list[Result]:
        """A result of each required op that had cases on a backend, of which none passed or failed in any dtype."""
        by_op = defaultdict(list)
        for result in self.results:
            by_op[result.run, result.backend, result.op].append(result)
        idle = (own for own in by_op.values() if not any(each.counts["pass"] or each.counts["fail"] for each in own))
        firsts = (next((each for each in own if each.required and each.counts.total()), None) for own in idle)
        return list(filter(None, firsts))

    @property
    def exit_code(self) -> int:
        summary = self.summary
        unsupported = summary["unsupported"] - sum(result.not_run for result in self.results) * self.interrupted
        if self.missing or (self.require_all and unsupported) or any(each.new for each in self.results):
            return FAILED
        if self.interrupted or any(result.not_run for result in self.results):
            return NOT_JUDGED
        if not summary["pass"]:
            return FAILED if summary["fail"] else NOT_JUDGED
        return NOT_JUDGED if self.untested else PASSED

    @property
    def ok(self) -> bool:
        """Whether the command would exit with 0: what was asked for was tested, and nothing new failed."""
        return self.exit_code == PASSED

    def __bool__(self) -> bool:
        return self.ok

    def settings_of(self, result: Result) -> dict[str, Any]:
        return self.runs.get(result.run, self.settings)
