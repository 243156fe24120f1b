"""What an answer is judged against. It is computed from a call, or read from a golden set."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from opgold.oracle.judging import several_answers
from opgold.oracle.judging.expectation import Piece, expected, settled_outputs
from opgold.oracle.judging.noise import ExpectedNoise, is_plainly_precise
from opgold.oracle.judging.profiles import Profiles
from opgold.oracle.judging.sharpness import Sharpness
from opgold.oracle.judging.truncation import lean, marks_of
from opgold.oracle.judging.verdict import PASS, Verdict, comparable, components
from opgold.reference.arithmetic.interval import Interval
from opgold.reference.arithmetic.model import Profile
from opgold.spec.call import Call, Meta
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.regions import Region

# An index into an output, and the truncation test's marks for the elements that it selects.
Marked = tuple[Any, Array]


class Slab(Protocol):
    """What the tests need to know of one region of each output. A method may raise UndecidableError."""

    regions: list[Region]
    intervals: list[Interval]
    outputs: Sequence[Meta]

    def equivalent(self, parts: list[Array]) -> list[Array]:
        """With the reference's answer in place of whatever is equally right. It may raise InvalidAnswerError."""

    def marked(self, output: int, got: Array) -> Iterable[Marked]:
        """The groups of elements to test for truncation. Those that do not lean may be left out."""

    def noises(self, output: int, got: Array) -> Iterable[tuple[Region, ExpectedNoise]]:
        """The parts of the region that the noise test takes one by one. Those that plainly pass may be left out."""

    def cleared(self, parts: list[Array], /) -> None:
        """No test found a fault in these parts."""


class Criteria(NamedTuple):
    names: Sequence[str]
    outputs: Sequence[Meta]
    slabs: Iterable[Slab]  # It is read once, so that a large case need not hold all its intervals.
    # The call and the profile, if they can be found, from which a failure works out looser criteria.
    origin: Callable[[], tuple[Call, Profile] | None] = lambda: None
    conclusion: Callable[[], Verdict] = lambda: PASS  # Once every slab is cleared.
    own: bool = False  # Whether the data is a user's own, all of whose elements must be judged.


class ComputedSlab:
    def __init__(self, piece: Piece, sharpness: Sharpness | None = None) -> None:
        self._sharpness = sharpness
        self.piece, self.regions, self.intervals = piece, piece.regions, piece.intervals
        self.outputs: Sequence[Meta] = settled_outputs(piece.call, piece)

    def equivalent(self, parts: list[Array]) -> list[Array]:
        return several_answers.equivalent(self.piece, parts) if self.piece.call.op.judge else parts

    def marked(self, output: int, got: Array) -> Iterator[Marked]:
        if lean(got, self.intervals[output].value):  # Marks cost a second run of the reference.
            yield ..., marks_of(self.piece, output)

    def noises(self, output: int, got: Array) -> Iterator[tuple[Region, ExpectedNoise]]:
        piece, dtype = self.piece, dtype_of(got.dtype).real
        if not (dtype.inexact and piece.has_noise):
            return
        numbers, centre = comparable(components(got)), piece.centres[output] if piece.centres else None
        is_precise = is_plainly_precise(numbers, self.intervals[output], dtype, centre)
        if not is_precise and (noise := piece.noise[output]):
            yield (), noise

    def cleared(self, parts: list[Array]) -> None:
        if self._sharpness:
            self._sharpness.add(self.piece, parts)


def criteria_for(
    call: Call, profiles: Profiles, pieces: Iterable[Piece] | None = None, sharpness: Sharpness | None = None
) -> Criteria:
    """`pieces` are the call's intervals under these profiles, if they are already at hand."""
    pieces, sharpness = expected(call, profiles.of(call.op)) if pieces is None else pieces, sharpness or Sharpness(call)
    slabs = (ComputedSlab(piece, sharpness) for piece in pieces)
    return Criteria(
        call.output_names, call.outputs, slabs, lambda: (call, profiles.of(call.op)), sharpness.verdict, sharpness.own
    )
