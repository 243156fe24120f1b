"""What a golden set stores of a case, as the criteria that an answer is judged against."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from msgspec import UNSET

from opgold.oracle.goldens.manifest import Entry
from opgold.oracle.goldens.reading import GoldenSet
from opgold.oracle.judging.criteria import Criteria, Marked, criteria_for
from opgold.oracle.judging.expectation import Piece, assembled, expected
from opgold.oracle.judging.noise import ExpectedNoise
from opgold.oracle.judging.profiles import BUILT_IN, Profiles, load_profile
from opgold.oracle.judging.several_answers import UndecidableError
from opgold.oracle.judging.slabs import slabs
from opgold.oracle.judging.truncation import lean, marks_of
from opgold.oracle.judging.verdict import PASS, TOO_WIDE
from opgold.reference.arithmetic.model import Profile
from opgold.spec.call import Call, Meta
from opgold.spec.dtypes import DTYPES, Array
from opgold.spec.errors import UsageError
from opgold.spec.regions import Region

UNTOLD = "its errors lean to one side, and the set does not say whether its profile allows that"


def stored_piece(goldens: GoldenSet, entry: Entry) -> Piece | None:
    """The stored intervals, with the call that this version makes of the stored inputs."""
    case = goldens.case(entry)
    if case is None or not isinstance(call := case.bound(), Call) or len(call.outputs) != len(entry.outputs):
        return None
    intervals = [goldens.interval(entry, output) for output in entry.outputs]
    return Piece(call, [() for _ in intervals], intervals, entry.profile)


def _profile(goldens: GoldenSet, entry: Entry, call: Call) -> Profile | None:
    """A set only names a profile's file, which counts if it still gives the stored bounds."""
    name, candidates = goldens.manifest.settings.profile, [BUILT_IN["standard"]]
    if name in BUILT_IN:
        return BUILT_IN[name]
    with suppress(UsageError):
        candidates.insert(0, load_profile(name).of(call.op))
    stored = [goldens.interval(entry, output).hi for output in entry.outputs]
    # The bounds of products in a set from 0.1.0 leave tensor cores out.
    for profile in (*candidates, *(replace(each, tensor_cores=False) for each in candidates)):
        pairs = zip(assembled(call, expected(call, profile), "hi"), stored, strict=True)
        if all(np.array_equal(own.astype(theirs.dtype), theirs, equal_nan=True) for own, theirs in pairs):
            return profile
    return None


def _metas(entry: Entry) -> list[Meta]:
    return [Meta(output.shape, DTYPES[output.dtype].dtype) for output in entry.outputs]


class _StoredSlab:
    """A whole case with one right answer. It needs no call, so this version need not know the op."""

    def __init__(self, goldens: GoldenSet, entry: Entry) -> None:
        self._goldens, self._entry = goldens, entry
        self.regions: list[Region] = [() for _ in entry.outputs]
        self.intervals = [goldens.interval(entry, output) for output in entry.outputs]
        self.outputs: Sequence[Meta] = _metas(entry)

    def equivalent(self, parts: list[Array]) -> list[Array]:
        return parts

    def marked(self, output: int, got: Array) -> Iterator[Marked]:
        stored = self._entry.outputs[output]
        if stored.rounding is UNSET:
            if lean(got, self.intervals[output].value):
                yield from self._marked_anew(output, got)
        elif stored.rounding is not None:
            marks, parts = self._goldens.marks(self._entry, stored, stored.rounding)
            for among in (parts == part for part in np.unique(parts[marks != 0])):
                yield among, marks[among]

    def _marked_anew(self, output: int, got: Array) -> Iterator[Marked]:
        """A set without marks has its true values computed again, from the stored inputs."""
        case = self._goldens.case(self._entry)
        call = case and case.bound()
        if not isinstance(call, Call) or [y.dtype for y in call.outputs] != [y.dtype for y in self.outputs]:
            raise UndecidableError(UNTOLD)
        if (profile := _profile(self._goldens, self._entry, call)) is None:
            raise UndecidableError(UNTOLD)
        for part, regions in slabs(call):
            own = [each._replace(value=each.value[at]) for each, at in zip(self.intervals, regions, strict=True)]
            if lean(got[regions[output]], own[output].value):
                yield regions[output], marks_of(Piece(part, regions, own, profile), output)

    def noises(self, *_: object) -> Iterator[tuple[Region, ExpectedNoise]]:
        return iter(())

    def cleared(self, _: list[Array], /) -> None:
        pass


def stored_criteria(goldens: GoldenSet, entry: Entry) -> Criteria | None:
    """None for a case with several right answers whose call this version cannot make."""
    if entry.judge == "verify":
        piece = stored_piece(goldens, entry)
        return criteria_for(piece.call, Profiles("", piece.profile or BUILT_IN["standard"]), [piece]) if piece else None

    def origin() -> tuple[Call, Profile] | None:
        piece = stored_piece(goldens, entry)
        return (piece.call, _profile(goldens, entry, piece.call) or BUILT_IN["standard"]) if piece else None

    names, best = [output.name for output in entry.outputs], TOO_WIDE if entry.unjudged else PASS
    return Criteria(names, _metas(entry), [_StoredSlab(goldens, entry)], origin, lambda: best)
