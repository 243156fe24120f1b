"""Non-maximum suppression, where an overlap within rounding of the threshold changes every later choice."""

import numpy as np

from opgold.oracle.judging.several_answers import InvalidAnswerError, Judging, equivalence
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.numbers import FLOAT64
from opgold.reference.ops.image.suppression import Suppression, contests
from opgold.spec.dtypes import Array


def _replay(chosen: list[int], candidates: Array, overlaps: Suppression, limit: int) -> str | None:
    """Follow the answer wherever it has a choice. Returns what is wrong with it, if anything."""
    surely, maybe, count = np.zeros((), bool), np.zeros((), bool), 0
    for box in candidates.tolist():
        if count == limit:
            break
        if chosen[count : count + 1] == [box]:
            if count and surely[box]:
                return f"box {box} is chosen, though a better one suppresses it"
            suppressed = overlaps(box)
            surely, maybe, count = surely | suppressed.surely, maybe | suppressed.maybe, count + 1
        elif not (count and maybe[box]):
            return f"box {box} should be choice number {count + 1}"
    return f"box {chosen[count]} is chosen out of turn, or is one too many" if count < len(chosen) else None


@equivalence
def greedy_choice(answer: Judging, limit: str) -> list[Array]:
    call, (rows,) = answer.call, answer.got
    if np.array_equal(rows, answer.reference[0]):
        return answer.reference
    start = 0
    for image, label, candidates, overlaps in contests(call, Model(FLOAT64, call.dtype, answer.profile)):
        count = int(np.cumprod((rows[start:, :2] == (image, label)).all(1)).sum())
        if fault := _replay(rows[start : start + count, 2].tolist(), candidates, overlaps, call[limit]):
            raise InvalidAnswerError(f"in image {image}, class {label}, {fault}")
        start += count
    if start < len(rows):
        raise InvalidAnswerError(f"row {start}, {rows[start].tolist()}, is out of order or out of range")
    return answer.reference
