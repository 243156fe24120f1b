"""Fold the outputs of a huge case back to the size of its tile, and judge them there."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from opgold.oracle.judging.criteria import ComputedSlab, Criteria, Marked
from opgold.oracle.judging.expectation import Piece
from opgold.oracle.judging.judge import judge
from opgold.oracle.judging.noise import ExpectedNoise
from opgold.oracle.judging.sharpness import Sharpness
from opgold.oracle.judging.verdict import PASS, Verdict, comparable, with_worst_ulp
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.regions import Region

MOST_DISTINCT = 64
_TOO_MANY_ANSWERS = Verdict(
    "unjudged", detail=f"the op has several right answers, and gave over {MOST_DISTINCT} for one tile"
)


def _parts(array: Array) -> Array:
    """With a further axis, for a real number or the two parts of a complex one."""
    return array[..., None].view(dtype_of(array.dtype).real)


class Extreme:
    """The least or the greatest of each element over many tiles, and the tile that it is from."""

    def __init__(self, outputs: list[Array], number: int, *, is_least: bool) -> None:
        self.outputs, self._is_least = [y.copy() for y in outputs], is_least
        self.origins = [np.full(_parts(y).shape, number) for y in self.outputs]

    def include(self, outputs: list[Array], number: int) -> None:
        """A NaN counts as the least of all."""
        for own, origins, other in zip(self.outputs, self.origins, outputs, strict=True):
            kept, new = comparable(_parts(own)), comparable(_parts(other))
            less, more = (new, kept) if self._is_least else (kept, new)
            beyond = (less < more) | ((less != less) & (more == more))
            _parts(own)[beyond], origins[beyond] = _parts(other)[beyond], number


@dataclass
class Folded:
    """A right kernel need not give every tile the same bits."""

    axis: int | None
    distinct: dict[int, list[Array]] = field(default_factory=dict)  # By the number of the first tile that is so.
    extremes: list[Extreme] = field(default_factory=list)  # Of the tiles that came after `distinct` was full.


def tiles_of(array: Array, axis: int, repeats: int) -> Iterator[Array]:
    period, before = array.shape[axis] // repeats, (slice(None),) * axis
    return (array[(*before, slice(start, start + period))] for start in range(0, period * repeats, period))


def fold(outputs: list[Array], axis: int | None, repeats: int) -> Folded:
    """It holds one tile at a time, besides those that it keeps."""
    if axis is None:
        return Folded(None, {0: [np.array(y) for y in outputs]})
    folded, seen, latest = Folded(axis), set[tuple[bytes, ...]](), None
    for number, tiles in enumerate(zip(*(tiles_of(y, axis, repeats) for y in outputs), strict=True)):
        own = [np.array(tile, order="C") for tile in tiles]
        previous, latest = latest, tuple(tile.tobytes() for tile in own)
        if latest == previous or latest in seen:  # Comparing is quicker than hashing.
            continue
        if len(seen) < MOST_DISTINCT:
            seen.add(latest)
            folded.distinct[number] = own
        elif not folded.extremes:
            folded.extremes = [Extreme(own, number, is_least=is_least) for is_least in (True, False)]
        else:
            for extreme in folded.extremes:
                extreme.include(own, number)
    return folded


class _IntervalsOnly(ComputedSlab):
    """Extremes lean to one side, and are further off than any one tile is."""

    def marked(self, *_: object) -> Iterator[Marked]:
        return iter(())

    def noises(self, *_: object) -> Iterator[tuple[Region, ExpectedNoise]]:
        return iter(())


def _placed(verdict: Verdict, call: Call, axis: int | None, origin: int | Extreme) -> Verdict:
    """With the position in the whole output."""
    if axis is None or verdict.status != "fail":
        return verdict
    if not (where := re.fullmatch(r"(.*)\[([0-9, ]+)\](\.real|\.imag)?", verdict.where)):
        start = (
            f", in the tile that starts at {origin * call.outputs[0].shape[axis]} on axis {axis}"
            if isinstance(origin, int)
            else ""
        )
        return replace(verdict, detail=verdict.detail + start)
    output, position = call.output_names.index(where[1]) if where[1] else 0, [int(n) for n in where[2].split(",")]
    index: Any = (*position, int(where[3] == ".imag"))
    number = origin if isinstance(origin, int) else int(origin.origins[output][index])
    position[axis] += number * call.outputs[output].shape[axis]
    return replace(verdict, where=f"{where[1]}{position}{where[3] or ''}")


def _verdicts(call: Call, pieces: list[Piece], folded: Folded) -> Iterator[Verdict]:
    def judged(slab: type[ComputedSlab], outputs: list[Array], origin: int | Extreme) -> Verdict:
        sharpness = Sharpness(call)
        slabs = (slab(piece, sharpness) for piece in pieces)
        criteria = Criteria(call.output_names, call.outputs, slabs, conclusion=sharpness.verdict)
        return _placed(judge(criteria, outputs).verdict, call, folded.axis, origin)

    yield from (judged(ComputedSlab, outputs, number) for number, outputs in folded.distinct.items())
    for extreme in folded.extremes:
        yield _TOO_MANY_ANSWERS if call.op.judge else judged(_IntervalsOnly, extreme.outputs, extreme)


def verdict_on(call: Call, pieces: list[Piece], folded: Folded) -> Verdict:
    """The call and its intervals are the tile's."""
    verdicts = list(_verdicts(call, pieces, folded))
    return with_worst_ulp(min(verdicts, key=lambda verdict: (verdict.status != "fail", verdict == PASS)), verdicts)
