"""Judge ops that have several right answers.

An op's `judge` key names an `@equivalence` in ops/. That function takes a backend's outputs, and puts the reference's
answer in place of whatever part is equally right. What is left differs from the reference only where it is wrong, and
then meets the intervals as usual.
"""

from functools import cache
from typing import NamedTuple

from opgold.oracle.judging.expectation import Piece
from opgold.reference.arithmetic.interval import Interval, output_array
from opgold.reference.arithmetic.model import Profile
from opgold.spec.call import Call
from opgold.spec.composite import MadeOp
from opgold.spec.discovery import import_all
from opgold.spec.dtypes import Array
from opgold.spec.rules.table import Rules

equivalence = Rules()


class Judging(NamedTuple):
    call: Call
    got: list[Array]
    reference: list[Array]  # In the outputs' own dtypes.
    intervals: list[Interval]
    profile: Profile


class InvalidAnswerError(Exception):
    """An answer that no ordering or choice among equals explains."""


class UndecidableError(Exception):
    """Nothing can be said of an answer to this call."""


@cache
def equivalences() -> Rules:
    import_all("opgold.oracle.judging.ops")
    return equivalence


def needs_judge(call: Call) -> bool:
    """Whether the intervals and the noise alone cannot judge it."""
    return call.op.needs_judge(call) if isinstance(call.op, MadeOp) else bool(call.op.judge)


def equivalent(piece: Piece, got: list[Array]) -> list[Array]:
    call = piece.call
    assert call.op.judge
    pairs = zip(piece.intervals, call.outputs, strict=True)
    reference = [output_array(found.value, output.dtype).astype(output.dtype) for found, output in pairs]
    return equivalences().apply(
        call.op.judge, Judging(call, got, reference, piece.intervals, piece.profile or Profile())
    )
