"""A failing output beside what was expected of it, whole and element by element."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import sqrt
from typing import NamedTuple

import numpy as np

from opgold.oracle.judging import several_answers
from opgold.oracle.judging.expectation import Piece, expected
from opgold.oracle.judging.verdict import Verdict, allowed_elements, components, verdict_outside
from opgold.reference.arithmetic.enclosure import NO_FLAGS
from opgold.reference.arithmetic.interval import Interval
from opgold.reference.arithmetic.model import Profile
from opgold.reference.arithmetic.rounding import spacing
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, DType, dtype_of
from opgold.spec.rules.mixing import mixing_of

# A NaN or an infinity that is lost or made up counts for a little less than a zero in place of a number.
NOT_FINITE = 0.9
_PLACE = re.compile(r"(.*)\[([\d, ]*)\](?:\.real|\.imag)?")


class Evidence(NamedTuple):
    """A call, and the outputs that a backend gave for it, if it gave any."""

    call: Call
    profile: Profile
    outputs: list[Array] | None = None
    known_pieces: Sequence[Piece] | None = None

    @property
    def pieces(self) -> Iterable[Piece]:
        return expected(self.call, self.profile) if self.known_pieces is None else self.known_pieces


def place_of(call: Call, verdict: Verdict) -> tuple[int, tuple[int, ...]] | None:
    """The output and the element of it that a verdict speaks of."""
    if not (found := _PLACE.fullmatch(verdict.where)):
        return None
    output = call.output_names.index(found[1]) if found[1] in call.output_names else 0
    return output, tuple(map(int, re.findall(r"\d+", found[2])))


@dataclass
class Comparison:
    """The arrays are those of the judge: a complex output has a further axis for its components."""

    call: Call
    output: int
    parts: Array
    interval: Interval
    allowed: Array

    @cached_property
    def dtype(self) -> DType:
        return dtype_of(self.call.outputs[self.output].dtype)

    @property
    def is_complex(self) -> bool:
        return self.dtype.real is not self.dtype

    @cached_property
    def got(self) -> Array:
        return self.parts.astype(np.float64)

    @cached_property
    def true(self) -> Array:
        return self.interval.value.astype(np.float64)

    @cached_property
    def width(self) -> Array:
        return np.asarray(np.fmax(self.interval.hi.astype(np.float64) - self.interval.lo.astype(np.float64), 0))

    @cached_property
    def wrong(self) -> Array:
        """Where every element is inside its interval, it has those that use the most of theirs."""
        if not self.allowed.all():
            return np.asarray(~self.allowed)
        used = np.nan_to_num(np.abs(self.got - self.true) / self.width, posinf=0)
        return np.asarray((used > 0) & (used >= used.max(initial=0) / 4))

    def whole(self, mask: Array) -> Array:
        """With one entry for each element, even a complex one."""
        return np.asarray(mask.any(-1)) if self.is_complex else mask

    @cached_property
    def _errors(self) -> tuple[Array, Array]:
        """Each wrong element's relative error and larger magnitude. An overflow counts as the largest number."""
        got, true = self.got[self.wrong], self.true[self.wrong]
        if not self.dtype.inexact:
            return np.ones(got.shape), np.full(got.shape, np.inf)
        odd, dtype = np.flatnonzero(~(np.isfinite(got) & np.isfinite(true))), self.dtype.real
        is_lost = np.isnan(got[odd]) | ~np.isfinite(true[odd])
        got[odd] = np.clip(got[odd], -dtype.largest, dtype.largest)
        size = np.maximum(np.maximum(np.abs(got), np.abs(true)), dtype.smallest)
        errors = np.abs(got / size - true / size)
        errors[odd], size[odd] = np.where(is_lost, NOT_FINITE, np.minimum(errors[odd], NOT_FINITE)), np.inf
        return errors, size

    def _spread_out(self, values: Array) -> Array:
        array = np.zeros(self.wrong.shape)
        array[self.wrong] = values
        return array

    @cached_property
    def relative(self) -> Array:
        return self._spread_out(self._errors[0])

    @cached_property
    def severity(self) -> Array:
        """The relative error, which fades for small numbers: 0 in place of 1e-35 harms less than 0.1% off at 1."""
        floor = sqrt(self.dtype.real.unit) / 2 if self.dtype.inexact else 0.0
        if not mixing_of(self.call).is_elementwise:
            floor *= min(float(np.abs(self.true).max(where=np.isfinite(self.true), initial=0)), 1.0)
        errors, size = self._errors
        return self._spread_out(errors / (1 + np.square(floor / size)))

    def verdict_on(self, among: Array) -> Verdict:
        """On the most severe of these wrong elements."""
        index = np.unravel_index(np.argmax(np.where(among, self.severity, -1)), among.shape)
        others = np.ones(among.shape, bool)
        others[index] = False
        got = np.ascontiguousarray(self.parts).view(self.dtype.dtype)[..., 0] if self.is_complex else self.parts
        label = self.call.output_names[self.output] if len(self.call.outputs) > 1 else ""
        verdict = verdict_outside(got, self.interval, others, label=label)
        if verdict.kind != "value" or not self.dtype.inexact or self.relative[index] > 0.5:
            return verdict
        ulps = abs(self.got[index] - self.true[index]) / spacing(np.abs(self.true[index]), self.dtype.real)
        return replace(verdict, detail=f"{verdict.detail}; {ulps:,.0f} ULP off") if ulps < 1e7 else verdict


def compared_parts(piece: Piece, outputs: Sequence[Array]) -> list[Array]:
    """What meets the intervals of a slab. It raises as `several_answers.equivalent` does."""
    parts = [np.asarray(output[region]) for output, region in zip(outputs, piece.regions, strict=True)]
    return list(map(components, several_answers.equivalent(piece, parts) if piece.call.op.judge else parts))


@np.errstate(all="ignore")
def compare(call: Call, pieces: Iterable[Piece], outputs: Sequence[Array], output: int) -> Comparison | None:
    """None for an answer that breaks its op's rule."""
    columns: list[Array] = []
    for piece in pieces:
        try:
            got, interval = compared_parts(piece, outputs)[output], piece.intervals[output]
        except (several_answers.InvalidAnswerError, several_answers.UndecidableError):
            return None
        own_columns = got, *interval[:3], allowed_elements(got, interval)
        columns = columns or [np.empty(components(outputs[output]).shape, own.dtype) for own in own_columns]
        for column, own in zip(columns, own_columns, strict=True):
            column[piece.regions[output]] = own
    got, value, lo, hi, allowed = columns
    return Comparison(call, output, got, Interval(value, lo, hi, NO_FLAGS), allowed)


def comparison_of(evidence: Evidence, verdict: Verdict) -> Comparison | None:
    """Of the output that has the verdict's element."""
    if evidence.outputs is None or not (place := place_of(evidence.call, verdict)):
        return None
    found = compare(evidence.call, evidence.pieces, evidence.outputs, place[0])
    with np.errstate(all="ignore"):
        return found if found and found.wrong.any() else None
