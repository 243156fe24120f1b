"""The test for truncated 16-bit outputs, on a stored case."""

from contextlib import suppress

import numpy as np
from msgspec import UNSET

from opgold.oracle.goldens.manifest import Entry
from opgold.oracle.goldens.reading import GoldenSet
from opgold.oracle.judging.expectation import Piece, assembled, expected
from opgold.oracle.judging.profiles import BUILT_IN, load_profile
from opgold.oracle.judging.slabs import slabs
from opgold.oracle.judging.truncation import described, directed_rounding, direction, is_tested, lean
from opgold.oracle.judging.verdict import Verdict, failure
from opgold.reference.arithmetic.model import Profile
from opgold.spec.call import Call
from opgold.spec.dtypes import DTYPES, Array
from opgold.spec.errors import UsageError

UNTOLD = Verdict(
    "unjudged", detail="its errors lean to one side, and the set does not say whether its profile allows that"
)


def _failure(how: str) -> Verdict:
    return failure("value", f"every element is inside its interval, but {how}, not to the nearest")


def _profile(goldens: GoldenSet, entry: Entry, call: Call) -> Profile | None:
    """A set only names a profile's file, which counts if it still gives the stored bounds."""
    name, candidates = goldens.manifest.settings.profile, [BUILT_IN["standard"]]
    if name in BUILT_IN:
        return BUILT_IN[name]
    with suppress(UsageError):
        candidates.insert(0, load_profile(name).of(call.op))
    stored = [goldens.interval(entry, output).hi for output in entry.outputs]
    for profile in candidates:
        pairs = zip(assembled(call, expected(call, profile), "hi"), stored, strict=True)
        if all(np.array_equal(own.astype(theirs.dtype), theirs, equal_nan=True) for own, theirs in pairs):
            return profile
    return None


def _without_marks(goldens: GoldenSet, entry: Entry, arrays: list[Array]) -> Verdict | None:
    """The true values are computed again from the stored inputs."""
    case = goldens.case(entry)
    call = case and case.bound()
    if not isinstance(call, Call) or [y.dtype for y in call.outputs] != [y.dtype for y in arrays]:
        return UNTOLD
    if (profile := _profile(goldens, entry, call)) is None:
        return UNTOLD
    intervals = [goldens.interval(entry, output) for output in entry.outputs]
    for part, regions in slabs(call):
        own = [each._replace(value=each.value[region]) for each, region in zip(intervals, regions, strict=True)]
        got = [np.asarray(array[region]) for array, region in zip(arrays, regions, strict=True)]
        if how := directed_rounding(Piece(part, regions, own, profile), got):
            return _failure(how)
    return None


def by_rounding(goldens: GoldenSet, entry: Entry, arrays: list[Array]) -> Verdict | None:
    """What stands in the way of a pass, for outputs that are inside their intervals."""
    for output, got in zip(entry.outputs, arrays, strict=True):
        if output.rounding is None or not is_tested(DTYPES[output.dtype], got.size):
            continue
        value = goldens.interval(entry, output).value
        if output.rounding is UNSET:
            if lean(got, value):
                return _without_marks(goldens, entry, arrays)
            continue
        marks, parts = goldens.marks(entry, output, output.rounding)
        for own in (parts == part for part in np.unique(parts[marks != 0])):
            if side := direction(got[own], value[own], marks[own]):
                return _failure(described(output.name, side))
    return None
