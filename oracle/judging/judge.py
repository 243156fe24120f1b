"""The one function that judges an answer. Checks, single calls, programs, golden sets and sweeps all come here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from opgold.oracle.judging.criteria import Criteria, Slab, criteria_for
from opgold.oracle.judging.imprecision import imprecise
from opgold.oracle.judging.noise import measured, shares_of_limits
from opgold.oracle.judging.profiles import Profiles
from opgold.oracle.judging.several_answers import InvalidAnswerError, UndecidableError
from opgold.oracle.judging.sharpness import Sharpness
from opgold.oracle.judging.suggestions import Suggestion, suggestion
from opgold.oracle.judging.truncation import described, direction, is_tested
from opgold.oracle.judging.verdict import (
    PASS,
    Answer,
    Verdict,
    allowed_elements,
    comparable,
    components,
    failure,
    misfit_of,
    verdict_outside,
)
from opgold.reference.arithmetic.model import Profile
from opgold.spec.dtypes import Array, dtype_of

_NUMERIC = ("value", "nan", "inf", "zero-sign", "imprecise")


class Fault(NamedTuple):
    """What a test found in one slab."""

    verdict: Verdict
    output: int = 0
    wrong: Array | None = None  # Which elements of that output, if the test can tell.
    reason: str = ""  # Why they are wrong, if they are inside their intervals.


@dataclass
class Judgement:
    criteria: Criteria
    answer: Answer
    verdict: Verdict
    faults: Sequence[Fault] = ()

    @property
    def has_wrong_values(self) -> bool:
        return self.verdict.kind in _NUMERIC and not isinstance(self.answer, Verdict)

    def accepted_by(self) -> Suggestion:
        """What would pass the answer. Each profile that is tried costs a run of the reference."""
        if not (self.has_wrong_values and (origin := self.criteria.origin())):
            return Suggestion()

        def accepts(profile: Profile) -> bool:
            sharpness = Sharpness(origin[0], own=self.criteria.own)
            return judge(criteria_for(origin[0], Profiles("", profile), None, sharpness), self.answer).verdict == PASS

        return suggestion(*origin, self.verdict.kind, accepts)


def _outside_intervals(names: Sequence[str], slab: Slab, parts: list[Array], outputs: list[Array]) -> Iterator[Fault]:
    for output, (got, interval, region) in enumerate(zip(parts, slab.intervals, slab.regions, strict=True)):
        if not (allowed := allowed_elements(components(got), interval)).all():
            label, shape = names[output] if len(parts) > 1 else "", outputs[output].shape if region else None
            yield Fault(verdict_outside(got, interval, allowed, region, label, shape), output, ~allowed)


def _truncated(names: Sequence[str], slab: Slab, parts: list[Array]) -> Iterator[Fault]:
    for output, (got, interval) in enumerate(zip(parts, slab.intervals, strict=True)):
        for among, marks in slab.marked(output, got) if is_tested(dtype_of(got.dtype), got.size) else ():
            if side := direction(got[among], interval.value[among], marks):
                wrong = np.zeros(got.shape, bool)
                wrong[among] = np.sign(np.abs(got[among].astype(np.float32)) - np.abs(interval.value[among])) == side
                reason = f"{described(names[output], side)}, not to the nearest"
                yield Fault(
                    failure("value", f"every element is inside its interval, but {reason}"), output, wrong, reason
                )
                break


def _imprecise(names: Sequence[str], slab: Slab, parts: list[Array], outputs: list[Array]) -> Iterator[Fault]:
    for output, got in enumerate(parts):
        for part, noise in slab.noises(output, got):
            found = measured(components(np.asarray(got[part])), noise, dtype_of(got.dtype).real)
            if max(shares_of_limits(found, noise.limits)) > 1:
                # A slab is a region of the output, or else it is whole and has parts.
                region, label = part or slab.regions[output], names[output] if len(parts) > 1 else ""
                shape = outputs[output].shape if region else None
                yield Fault(imprecise(np.asarray(got[part]), noise, found, region, label, shape), output)
                break


def _faults(names: Sequence[str], slab: Slab, outputs: list[Array]) -> Iterator[Fault]:
    """Every test of a slab, in order."""
    try:
        parts = slab.equivalent([np.asarray(y[region]) for y, region in zip(outputs, slab.regions, strict=True)])
    except InvalidAnswerError as error:
        yield Fault(failure("value", str(error)))
        return
    if verdict := misfit_of(names, slab.outputs, parts):
        yield Fault(verdict)
        return
    faults = chain(
        _outside_intervals(names, slab, parts, outputs),
        _truncated(names, slab, parts),
        _imprecise(names, slab, parts, outputs),
    )
    if first := next(faults, None):
        yield from chain([first], faults)
    else:
        slab.cleared(parts)


@np.errstate(all="ignore")
def judge(criteria: Criteria, answer: Answer, *, every_fault: bool = False) -> Judgement:
    """It ends with the first slab that fails, and there with the first fault, unless `every_fault` is wanted."""
    if isinstance(answer, Verdict):
        return Judgement(criteria, answer, answer)
    if verdict := misfit_of(criteria.names, criteria.outputs, answer):
        return Judgement(criteria, answer, verdict)
    undecided = None
    for slab in criteria.slabs:
        try:
            if faults := list(islice(_faults(criteria.names, slab, answer), None if every_fault else 1)):
                return Judgement(criteria, answer, faults[0].verdict, faults)
        except UndecidableError as error:
            undecided = undecided or Verdict("unjudged", detail=str(error))
    return Judgement(criteria, answer, undecided or criteria.conclusion())


@np.errstate(all="ignore")
def tried_resolution(criteria: Callable[[], Criteria], answer: list[Array], least: float) -> float:
    """For an op with tests of its own, such as a factorization's residual. It is 1 if no scale would fail."""

    def passes(error: float) -> bool:
        scaled = [(comparable(y) * (1 + error)).astype(y.dtype) if dtype_of(y.dtype).inexact else y for y in answer]
        return judge(criteria(), list(map(np.asarray, scaled))).verdict.status != "fail"

    while 0 < least < 1 and passes(2 * least):
        least *= 4
    return min(least, 1.0)
