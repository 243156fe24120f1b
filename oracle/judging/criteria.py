"""What an answer is judged against. It is computed from a call, or read from a golden set."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from opgold.oracle.judging import several_answers, width
from opgold.oracle.judging.expectation import Piece, expected, settled_outputs
from opgold.oracle.judging.profiles import Profiles
from opgold.oracle.judging.slabs import Region
from opgold.oracle.judging.truncation import lean, marks_of
from opgold.reference.arithmetic.interval import Interval
from opgold.reference.arithmetic.model import Profile
from opgold.spec.call import Call, Meta
from opgold.spec.dtypes import Array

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

    def zeros_pass(self) -> bool: ...

    def hides_something(self) -> bool:
        """Where zeros pass: whether the true result is unknown, or is not near zero."""


class Criteria(NamedTuple):
    names: Sequence[str]
    outputs: Sequence[Meta]
    slabs: Iterable[Slab]  # It is read once, so that a large case need not hold all its intervals.
    # The call and the profile, if they can be found, from which a failure works out looser criteria.
    origin: Callable[[], tuple[Call, Profile] | None] = lambda: None


class ComputedSlab:
    def __init__(self, piece: Piece) -> None:
        self.piece, self.regions, self.intervals = piece, piece.regions, piece.intervals
        self.outputs: Sequence[Meta] = settled_outputs(piece.call, piece)

    def equivalent(self, parts: list[Array]) -> list[Array]:
        return several_answers.equivalent(self.piece, parts) if self.piece.call.op.judge else parts

    def marked(self, output: int, got: Array) -> Iterator[Marked]:
        if lean(got, self.intervals[output].value):  # Marks cost a second run of the reference.
            yield ..., marks_of(self.piece, output)

    def zeros_pass(self) -> bool:
        return all(map(width.zeros_pass, self.intervals))

    def hides_something(self) -> bool:
        return width.hides_something(self.piece)


def criteria_for(call: Call, profiles: Profiles, pieces: Iterable[Piece] | None = None) -> Criteria:
    """`pieces` are the call's intervals under these profiles, if they are already at hand."""
    slabs = map(ComputedSlab, expected(call, profiles.of(call.op)) if pieces is None else pieces)
    return Criteria(call.output_names, call.outputs, slabs, lambda: (call, profiles.of(call.op)))
