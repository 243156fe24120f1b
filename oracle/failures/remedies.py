"""Find the profile keys that clear a set of failures, and count how many they clear.

A few failures nominate the keys. Only the best of those are then tried on all, so the search costs a few runs of the
reference for each failure.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from opgold.oracle.failures.causes import Gravity, Label, Remedy
from opgold.oracle.failures.readings import status_under
from opgold.oracle.failures.signs import IMPRECISE, ZERO_SIGN, Failure
from opgold.oracle.judging.profiles import BUILT_IN, Changes, changed
from opgold.oracle.judging.suggestions import built_in_with, candidates_for, lines_of
from opgold.oracle.judging.verdict import Status

SIXTEEN_BITS = "16-bit intermediates"
MOST_TRIED_ON_ALL = 3
LEAST_SHARE = 0.3  # Of the sample, that a key must clear to be tried on all.
_APPROXIMATE = "approximate functions"
_FLUSHED = "subnormal numbers are flushed to zero"
_CONVENTIONS = {
    "masked_row": "a fully masked row follows another convention",
    "nan_in_max": "a maximum or minimum treats NaN by another convention",
    "signed_zero": ZERO_SIGN.title,
    "flush": _FLUSHED,
    "flush_f16": _FLUSHED,
}
# `finite_math` is in neither table. It excuses whatever happens to a NaN, and so explains nothing.
_SOURCES = {
    "absolute_tails": "tails that have only absolute accuracy",
    "overflow": "an intermediate that overflows",
    "tensor_cores": "sums that are truncated",
    "split_k": "16-bit partial sums",
    "rounding": "rounding that is not to the nearest",
    "fp8_accumulator": "a short fp8 accumulator",
    "tf32": "TF32 products",
    **dict.fromkeys(("compute", "accumulate"), SIXTEEN_BITS),
    **dict.fromkeys(("ulps", "absolute_error", "relative_error"), _APPROXIMATE),
    "formulas": "a formula that overflows or cancels",
}

Lines = tuple[str, ...]


def _key(lines: Lines) -> str:
    return lines[0].partition(":")[0]


def label_for(lines: Lines, gravity: Gravity) -> Label | None:
    """Of failures of this gravity, which these lines clear."""
    if convention := _CONVENTIONS.get(_key(lines)):
        return Label(Gravity.CONVENTION, convention, is_general=True)
    if not (source := _SOURCES.get(_key(lines))):
        return None
    if gravity >= Gravity.IMPRECISE:
        return Label(Gravity.IMPRECISE, f"{IMPRECISE.title}, as from {source}", is_general=True)
    return Label(Gravity.GROSS, f"gross errors, as from {source}", is_general=True)


class Found(NamedTuple):
    changes: Changes
    statuses: dict[Failure, Status]

    @property
    def lines(self) -> Lines:
        return lines_of(self.changes)

    @property
    def cleared(self) -> list[Failure]:
        return [failure for failure, status in self.statuses.items() if status != "fail"]


def _status(failure: Failure, *changes: Changes) -> Status:
    if not (evidence := failure.evidence()) or evidence.outputs is None:
        return "fail"
    return status_under(evidence, evidence.call, reduce(changed, changes, evidence.profile))


def clears(changes: Changes, failure: Failure) -> bool:
    return _status(failure, changes) != "fail"


def _sample(failures: Sequence[Failure]) -> list[Failure]:
    by_size = sorted(failures, key=lambda failure: (failure.elements, failure.case))
    smaller = by_size[: -(-3 * len(by_size) // 4)]
    worst = max(smaller, key=lambda failure: failure.signs.severity)
    return list(dict.fromkeys([smaller[0], smaller[len(smaller) // 2], smaller[-1], worst]))


def _nominated(failures: Sequence[Failure], trusted: Collection[Lines]) -> list[Changes]:
    """The best comes first, and the narrowest among equals. Only a trusted key gains by leaving a case unjudged."""
    scores: dict[Lines, tuple[float, int, Changes]] = {}
    for failure in (sample := _sample(failures)):
        if not (evidence := failure.evidence()) or evidence.outputs is None:
            continue
        candidates = candidates_for(evidence.call, evidence.profile, failure.verdict.kind)
        if not candidates or (len(candidates) > 2 and _status(failure, *candidates) == "fail"):
            continue
        for place, changes in enumerate(candidates):
            status, lines = _status(failure, changes), lines_of(changes)
            if gain := 1.0 if status == "pass" else 0.9 * (status == "unjudged" and lines in trusted):
                scores[lines] = scores.get(lines, (0.0,))[0] + gain, place - len(candidates), changes
    ranked = sorted(scores.items(), key=lambda item: (not label_for(item[0], Gravity.GROSS), -item[1][0], item[1][1]))
    return [changes for _, (score, _, changes) in ranked if score > LEAST_SHARE * len(sample)]


def _tried(changes: Changes, failures: Sequence[Failure]) -> Found:
    return Found(changes, {failure: _status(failure, changes) for failure in failures})


@np.errstate(all="ignore")
def search(failures: Sequence[Failure], trusted: Collection[Lines]) -> tuple[Found | None, Found | None]:
    """What clears the most of them. If that is not 16-bit intermediates, then also those, if they do as well."""
    found: list[Found] = []
    nominated = first_nominated = _nominated(failures, trusted)
    while nominated and len(found) < MOST_TRIED_ON_ALL:
        found.append(latest := _tried(nominated[0], failures))
        left = [failure for failure, status in latest.statuses.items() if status == "fail"]
        done = [each.changes for each in found]
        nominated = [each for each in _nominated(left, trusted) if each not in done] if left else []
    if not found:
        return None, None
    named = [each for each in found if label_for(each.lines, Gravity.GROSS)]
    best = max(named or found, key=lambda each: len(each.cleared))
    in_16_bits = next((each for each in first_nominated if _SOURCES.get(_key(lines_of(each))) == SIXTEEN_BITS), None)
    # A failure without a place is one of the truncation test, which leaves no doubt about its cause.
    is_settled = _key(best.lines) in _CONVENTIONS or not all(failure.verdict.where for failure in failures)
    if not in_16_bits or is_settled or _SOURCES.get(_key(best.lines)) == SIXTEEN_BITS:
        return best, None
    wider = _tried(in_16_bits, best.cleared)
    return best, wider if len(wider.cleared) == len(best.cleared) else None


def _status_by(name: str, failure: Failure) -> Status:
    evidence = failure.evidence()
    return status_under(evidence, evidence.call, BUILT_IN[name]) if evidence and evidence.outputs else "fail"


@np.errstate(all="ignore")
def remedy_of(found: Found, failures: Sequence[Failure], smallest: Failure) -> Remedy | None:
    """Its figures on these failures. The search may not have met them all."""
    statuses = [found.statuses.get(failure) or _status(failure, found.changes) for failure in failures]
    if not (cleared := [failure for failure, status in zip(failures, statuses, strict=True) if status != "fail"]):
        return None
    evidence = cleared[0].evidence()
    name = built_in_with(evidence.call, evidence.profile, found.changes) if evidence else None
    own, built_in = Counter(statuses), Counter(_status_by(name, failure) for failure in failures if name)
    name = name if built_in["pass"] or built_in["unjudged"] else None
    clears_smallest = _status(smallest, found.changes) == "pass" and (not name or _status_by(name, smallest) == "pass")
    by_profile = built_in["pass"], built_in["unjudged"]
    return Remedy(found.lines, len(failures), own["pass"], own["unjudged"], name, *by_profile, clears_smallest)
