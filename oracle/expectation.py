"""What a call may return."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from opgold.oracle.slabs import Region, slabs
from opgold.reference.interval import Interval
from opgold.reference.model import Profile
from opgold.reference.numbers import FLOAT64
from opgold.reference.run import PRECISIONS, exact_intervals, intervals, output_array
from opgold.spec.call import Call
from opgold.spec.dtypes import F64, Array
from opgold.spec.rules.mixing import mixing_of

# Up to this size, elementwise ops on f64 are judged with mpmath, so that their value is correctly rounded.
MPMATH_ELEMENTS = 64


class Piece(NamedTuple):
    """The intervals of one slab."""

    call: Call
    regions: list[Region]
    intervals: list[Interval]


def _needs_mpmath(call: Call) -> bool:
    mixing = mixing_of(call)
    return call.dtype.real is F64 and mixing.separable and not mixing.axes and call.outputs[0].size <= MPMATH_ELEMENTS


def expected(call: Call, profile: Profile) -> Iterator[Piece]:
    numbers = FLOAT64
    if _needs_mpmath(call):
        from opgold.reference.multiprecision import Multiprecision  # mpmath is slow to import.

        numbers = Multiprecision(PRECISIONS[0])
    return (Piece(part, regions, intervals(part, profile, numbers)) for part, regions in slabs(call))


def assembled(call: Call, pieces: Iterable[Piece], field: str) -> list[Array]:
    """Each output's `value`, `lo` or `hi` as one array."""
    arrays = [np.empty(output.shape, output.dtype) for output in call.outputs]
    for piece in pieces:
        for array, region, interval in zip(arrays, piece.regions, piece.intervals, strict=True):
            array[region] = output_array(getattr(interval, field), array.dtype)
    return arrays


def true_values(call: Call, *, exact: bool) -> list[Array]:
    """From mpmath, correctly rounded, or else from float64."""
    pieces = (
        Piece(part, regions, exact_intervals(part) if exact else intervals(part, None)) for part, regions in slabs(call)
    )
    return assembled(call, pieces, "value")
