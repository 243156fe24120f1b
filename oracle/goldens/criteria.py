"""What a golden set stores of a case, as the criteria that an answer is judged against."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from msgspec import UNSET

from opgold.oracle.goldens.manifest import UNMEASURED
from opgold.oracle.goldens.recomputing import StoredCase, within
from opgold.oracle.judging.accuracy import worst_ulp
from opgold.oracle.judging.criteria import Criteria, Marked, criteria_for
from opgold.oracle.judging.noise import ExpectedNoise
from opgold.oracle.judging.profiles import BUILT_IN, Profiles
from opgold.oracle.judging.several_answers import UndecidableError
from opgold.oracle.judging.truncation import lean, marks_of
from opgold.oracle.judging.verdict import PASS, TOO_WIDE, Accuracy, Verdict
from opgold.reference.arithmetic.model import Profile
from opgold.spec.call import Call, Meta
from opgold.spec.dtypes import DTYPES, Array, dtype_of
from opgold.spec.regions import Region

UNTOLD = "its errors lean to one side, and the set does not say whether its profile allows that"


class _StoredSlab:
    """Of a case with one right answer. It needs no call, so this version need not know the op.

    A set that says nothing of a test has whole cases for slabs, and what the test needs is worked out again.
    """

    def __init__(self, case: StoredCase, number: int) -> None:
        self._case, self._number, self.max_ulp = case, number, 0.0
        self.regions = [output.region(number) for output in case.entry.outputs]
        self.intervals = list(map(within, case.intervals, self.regions))
        self.outputs: Sequence[Meta] = [
            Meta(y.numbers(number)[: len(y.shape)], DTYPES[y.dtype].dtype) for y in case.entry.outputs
        ]

    def equivalent(self, parts: list[Array]) -> list[Array]:
        return parts

    def marked(self, output: int, got: Array) -> Iterator[Marked]:
        case, stored = self._case, self._case.entry.outputs[output]
        if stored.marks is None or not lean(got, self.intervals[output].value):
            return
        if stored.marks is not UNSET:
            yield ..., case.goldens.bytes_at(case.entry, stored, stored.marks)[self.regions[output]]
        elif stored.slabs or not (case.call and case.profile):
            raise UndecidableError(UNTOLD)
        else:
            for piece in case.pieces:
                if lean(got[piece.regions[output]], piece.intervals[output].value):
                    yield piece.regions[output], marks_of(piece, output)

    def noises(self, output: int, got: Array) -> Iterator[tuple[Region, ExpectedNoise]]:
        case, stored = self._case, self._case.entry.outputs[output]
        if stored.noise is UNSET and not stored.slabs:
            yield from case.noises(output, got)
        elif noise := case.goldens.noise(case.entry, stored, self._number, self.intervals[output].value):
            yield (), noise

    def cleared(self, parts: list[Array], /) -> None:
        for got, interval in zip(parts, self.intervals, strict=True):
            if dtype_of(got.dtype).inexact:
                self.max_ulp = max(self.max_ulp, worst_ulp(got, interval, np.asarray(interval.flags & UNMEASURED == 0)))


def stored_criteria(case: StoredCase) -> Criteria | None:
    """None for a case with several right answers whose call this version cannot make."""
    entry = case.entry
    if entry.judge == "verify":
        profiles = Profiles("", case.profile or BUILT_IN["standard"])
        return criteria_for(case.call, profiles, case.pieces) if case.call else None
    slabs = [_StoredSlab(case, number) for number in range(max((y.slab_count for y in entry.outputs), default=0))]

    def origin() -> tuple[Call, Profile] | None:
        return (case.call, case.profile or BUILT_IN["standard"]) if case.call else None

    def conclusion() -> Verdict:
        best, elements = TOO_WIDE if entry.unjudged else PASS, sum(each.value.size for each in case.intervals)
        if entry.judged is None:
            return best
        return replace(
            best, accuracy=Accuracy(max((slab.max_ulp for slab in slabs), default=0.0), entry.judged, elements)
        )

    outputs = [Meta(output.shape, DTYPES[output.dtype].dtype) for output in entry.outputs]
    return Criteria([output.name for output in entry.outputs], outputs, slabs, origin, conclusion)
