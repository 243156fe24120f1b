"""What a call may return."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from opgold.oracle.cases.recipe import work
from opgold.oracle.judging.estimating import expected_noise
from opgold.oracle.judging.noise import ExpectedNoise
from opgold.oracle.judging.slabs import slabs
from opgold.reference.arithmetic.interval import Interval, output_array
from opgold.reference.arithmetic.model import Profile
from opgold.reference.arithmetic.numbers import FLOAT64, Numbers
from opgold.reference.run import PRECISIONS, bounds, exact_intervals, intervals, on_elements
from opgold.spec.caching import cached_property
from opgold.spec.call import UNKNOWN, Call, Meta, first_output
from opgold.spec.dtypes import F64, Array, dtype_of
from opgold.spec.regions import Region
from opgold.spec.rules.mixing import mixing_of

# Up to this size, elementwise ops on f64 are judged with mpmath, so that their value is correctly rounded.
MPMATH_ELEMENTS = 64
EXTREME = 1e100
# An op that is not cut into slabs is redone whole in mpmath, which past this would take minutes.
MOST_MPMATH_WORK = 1 << 12


@dataclass
class Piece:
    """What is expected of one slab."""

    call: Call
    regions: list[Region]
    intervals: list[Interval]
    profile: Profile | None = None
    centres: list[Array | None] | None = None  # As `bounds` gives them.

    @property
    def has_noise(self) -> bool:
        """The interval of a single elementwise op is already tighter than any limit on its noise."""
        if not (self.profile and self.profile.noise and any(dtype_of(y.dtype).inexact for y in self.call.outputs)):
            return False
        return self.call.op.is_composite or not mixing_of(self.call).is_elementwise

    @cached_property
    def noise(self) -> list[ExpectedNoise | None]:
        """For each output. It costs a second run of the reference."""
        if self.profile and self.has_noise:
            return expected_noise(self.call, self.profile, self.intervals)
        return [None] * len(self.regions)


def numbers_for(call: Call) -> Numbers:
    is_small = call.dtype.real is F64 and call.outputs and call.outputs[0].size <= MPMATH_ELEMENTS
    if not (is_small and mixing_of(call).is_elementwise):
        return FLOAT64
    from opgold.reference.arithmetic.multiprecision import Multiprecision  # mpmath is slow to import.

    return Multiprecision(PRECISIONS[0])


def expected(call: Call, profile: Profile) -> Iterator[Piece]:
    numbers = numbers_for(call)
    for part, regions in slabs(call):
        found, centres = bounds(part, profile, numbers)
        yield Piece(part, regions, found, profile, centres)


def settled_outputs(call: Call, piece: Piece) -> list[Meta]:
    """With the extents that depend on the data. A call that has such extents is never cut into slabs."""
    pairs = zip(call.outputs, piece.intervals, strict=True)
    return [y._replace(shape=found.value.shape[: len(y.shape)]) if UNKNOWN in y.shape else y for y, found in pairs]


def assembled(call: Call, pieces: Iterable[Piece], field: str) -> list[Array]:
    """Each output's `value`, `lo` or `hi` as one array."""
    arrays: list[Array] = []
    for piece in pieces:
        arrays = arrays or [np.empty(output.shape, output.dtype) for output in settled_outputs(call, piece)]
        for array, region, interval in zip(arrays, piece.regions, piece.intervals, strict=True):
            array[region] = output_array(getattr(interval, field), array.dtype)
    return arrays


def _strains_float64(call: Call) -> bool:
    """Whether products of the inputs can leave float64's range."""
    sizes = (np.abs(x) for _, x in call.tensors() if dtype_of(x.dtype).real is F64)
    return any(((size > EXTREME) & (size < np.inf) | (size < 1 / EXTREME) & (size > 0)).any() for size in sizes)


def _in_doubt(found: Interval, output: Meta) -> Array:
    if output.dtype.kind == "c":  # Its bounds are wide in the smaller component, and unknown at any infinity.
        return np.broadcast_to(np.isnan(found.value).any(-1, keepdims=True), found.value.shape)
    return ~np.isclose(found.lo, found.hi, rtol=1e-9, atol=1e-320, equal_nan=True)


def _exact_where(call: Call, doubts: list[Array]) -> list[Array]:
    """Values from mpmath, which is slow. An elementwise op needs it only for the elements in doubt."""
    if not mixing_of(call).is_elementwise or not (shape := first_output(call)):
        return [each.value for each in exact_intervals(call)]
    chosen = np.any([doubt.reshape(*shape, -1).any(-1) for doubt in doubts], 0)
    values = []
    for doubt, found in zip(doubts, exact_intervals(on_elements(call, chosen)), strict=True):
        values.append(np.zeros(doubt.shape, found.value.dtype))
        values[-1][chosen] = found.value
    return values


@np.errstate(all="ignore")
def with_true_values(piece: Piece) -> Piece:
    """Where float64 itself has overflowed or underflowed on the way, take the value from mpmath."""
    is_large = not mixing_of(piece.call).separable and work(piece.call) > MOST_MPMATH_WORK
    if is_large or not _strains_float64(piece.call):
        return piece
    own = intervals(piece.call, None) if piece.profile else piece.intervals
    doubts = [_in_doubt(each, output) for each, output in zip(own, piece.call.outputs, strict=True)]
    if not any(doubt.any() for doubt in doubts):
        return piece
    triples = zip(piece.intervals, _exact_where(piece.call, doubts), doubts, strict=True)
    return replace(
        piece, intervals=[old._replace(value=np.where(doubt, new, old.value)) for old, new, doubt in triples]
    )


def true_values(call: Call, *, exact: bool) -> list[Array]:
    """From mpmath, correctly rounded, or else from float64."""
    if exact:
        pieces = (Piece(part, regions, exact_intervals(part)) for part, regions in slabs(call))
    else:
        pieces = (with_true_values(Piece(part, regions, intervals(part, None))) for part, regions in slabs(call))
    return assembled(call, pieces, "value")
