"""Work out from a case's stored inputs what its set does not store."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from opgold.oracle.goldens.manifest import Entry
from opgold.oracle.goldens.reading import GoldenSet
from opgold.oracle.judging.expectation import Piece, assembled, expected
from opgold.oracle.judging.noise import ExpectedNoise, is_plainly_precise
from opgold.oracle.judging.profiles import BUILT_IN, load_profile
from opgold.oracle.judging.slabs import slabs
from opgold.oracle.judging.verdict import comparable, components
from opgold.reference.arithmetic.interval import Interval
from opgold.reference.arithmetic.model import Profile
from opgold.spec.caching import cached_property
from opgold.spec.call import Call
from opgold.spec.dtypes import DTYPES, Array, dtype_of
from opgold.spec.errors import UsageError
from opgold.spec.regions import Region


def within(interval: Interval, region: Region) -> Interval:
    return Interval(*(np.asarray(each[region]) if each.ndim else each for each in interval))


class StoredCase:
    def __init__(self, goldens: GoldenSet, entry: Entry) -> None:
        self.goldens, self.entry = goldens, entry
        self.intervals = [goldens.interval(entry, output) for output in entry.outputs]

    @cached_property
    def call(self) -> Call | None:
        """The one that this version makes of the stored inputs, if it has the stored outputs."""
        case, stored = self.goldens.case(self.entry), self.entry.outputs
        if case is None or not isinstance(call := case.bound(), Call) or len(call.outputs) != len(stored):
            return None
        pairs = zip(call.outputs, stored, strict=True)
        return call if all(y.admits(own.shape) and y.dtype == DTYPES[own.dtype].dtype for y, own in pairs) else None

    @cached_property
    def profile(self) -> Profile | None:
        """A set only names a profile's file, which counts if it still gives the stored bounds."""
        name, candidates = self.goldens.manifest.settings.profile, [BUILT_IN["standard"]]
        if (known := self.entry.profile or BUILT_IN.get(name)) or not self.call:
            return known
        with suppress(UsageError):
            candidates.insert(0, load_profile(name).of(self.call.op))
        for profile in candidates:
            # The bounds of products in a set from 0.1.0 leave tensor cores out.
            for then in (profile, replace(profile, tensor_cores=False)):
                pairs = zip(assembled(self.call, expected(self.call, then), "hi"), self.intervals, strict=True)
                if all(np.array_equal(comparable(components(hi)), own.hi, equal_nan=True) for hi, own in pairs):
                    return profile
        return None

    @cached_property
    def pieces(self) -> list[Piece]:
        """The stored intervals, in this version's slabs."""
        cut = slabs(self.call) if self.call else ()
        return [Piece(part, own, list(map(within, self.intervals, own)), self.profile) for part, own in cut]

    def noises(self, output: int, got: Array) -> Iterator[tuple[Region, ExpectedNoise]]:
        """There are none if the call or its profile is unknown, or if the op now means something else."""
        dtype, numbers = dtype_of(got.dtype).real, comparable(components(got))
        if not dtype.inexact or is_plainly_precise(numbers, self.intervals[output], dtype):
            return
        for piece in self.pieces:
            if noise := piece.noise[output]:
                centre, (_, lo, hi, _) = noise.centre.astype(dtype).astype(dtype.compute), piece.intervals[output]
                if centre.shape == lo.shape and not ((noise.scale < np.inf) & ((centre < lo) | (centre > hi))).any():
                    yield piece.regions[output], noise
