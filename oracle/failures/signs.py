"""What one failure shows on its own: how grave it is, and what its errors look like."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.failures.causes import Gravity, Label
from opgold.oracle.failures.comparison import NOT_FINITE, Comparison, Evidence, comparison_of
from opgold.oracle.failures.shapes import FACTOR, GROSS, Shapes, shapes_of
from opgold.oracle.judging.verdict import Verdict
from opgold.spec.dtypes import DTYPES, Array

WRONG = Label(Gravity.GROSS, "grossly wrong values")
MADE_NAN = Label(Gravity.GROSS, "NaN or infinity in place of a number")
LOST_NAN = Label(Gravity.LOST_NAN, "a NaN or an infinity is lost")
IMPRECISE = Label(Gravity.IMPRECISE, "imprecision")
ZERO_SIGN = Label(Gravity.CONVENTION, "a zero has the wrong sign", is_general=True)
# The labels of wrong values whose cause is not known.
GRADES = (WRONG, MADE_NAN, LOST_NAN, IMPRECISE, ZERO_SIGN)

_OF_KIND = {
    "crash": Label(Gravity.CRASH, "a crash", is_general=True),
    "timeout": Label(Gravity.CRASH, "no answer in time", is_general=True),
    "overwrite": Label(Gravity.CRASH, "memory is overwritten", is_general=True),
    "shape": Label(Gravity.GROSS, "a wrong shape"),
    "dtype": Label(Gravity.GROSS, "a wrong dtype", is_general=True),
    "missing": Label(Gravity.GROSS, "a missing output", is_general=True),
    "error": Label(Gravity.EXCEPTION, "an exception on a valid call", is_general=True),
    "no-error": Label(Gravity.CONVENTION, "an invalid call is accepted", is_general=True),
    "zero-sign": ZERO_SIGN,
}
_ASIDES = re.compile(r" \(\S+, line \d+\)|, on run \d+ in the same buffers|; it last printed.*", re.DOTALL)
MESSAGE_WORDS = 10


class Signs(NamedTuple):
    label: Label
    severity: float = 0.0
    shapes: Shapes = Shapes({})
    is_relatively_gross: bool = False  # Even if only in numbers so small that it is graded as imprecision.
    extent: tuple[int, int] = (0, 0)  # The rows and columns of the output.


@dataclass(eq=False)
class Failure:
    case: str
    verdict: Verdict
    elements: int
    signs: Signs
    # These two are called only for some failures, so that a run need not hold every case.
    inputs: Callable[[], str] = field(repr=False)
    evidence: Callable[[], Evidence | None] = field(repr=False)
    recipe: Recipe | None = None

    @property
    def has_wrong_values(self) -> bool:
        return self.signs.label in GRADES


def words_of(message: str) -> list[str]:
    """Without what differs from case to case."""
    return re.findall(r"\b[^\W\d]+\b", _ASIDES.sub("", message))


def signs_in_verdict(verdict: Verdict, op: str) -> Signs:
    """For a failure whose outputs are not at hand."""
    if label := _OF_KIND.get(verdict.kind or ""):
        own = {op, op.rpartition(".")[2], *DTYPES, "x", "other"}
        words = [word for word in words_of(verdict.detail) if word not in own][:MESSAGE_WORDS]
        key = " ".join(words) if verdict.kind in ("crash", "error") else ""
        return Signs(Label(label.gravity, label.title, label.is_general, key))
    if verdict.kind in ("nan", "inf"):
        return Signs(LOST_NAN if re.search(r"expected -?(nan|inf)", verdict.detail) else MADE_NAN, NOT_FINITE)
    error = verdict.symptom.errors.get("normwise", 1.0) if verdict.symptom else 1.0
    if "inside its interval" in verdict.detail:
        error = 0.0
    return Signs(WRONG if error >= GROSS and verdict.kind != "imprecise" else IMPRECISE, min(error, 1.0))


@np.errstate(all="ignore")
def graded(comparison: Comparison, shapes: Shapes) -> tuple[Label, Array]:
    """By its gravest elements, which it also gives."""
    wrong, is_gross = comparison.wrong, comparison.severity >= GROSS
    got_number, wants_number = np.isfinite(comparison.got), np.isfinite(comparison.true)
    if comparison.allowed.all():
        return IMPRECISE, wrong
    grades = {
        WRONG: is_gross & got_number & wants_number,
        MADE_NAN: is_gross & ~got_number & wants_number,
        LOST_NAN: is_gross & ~wants_number,
        IMPRECISE: wrong & ((comparison.got != 0) | (comparison.true != 0) | (not comparison.dtype.inexact)),
        ZERO_SIGN: wrong,
    }
    if shapes.words.get(FACTOR) and grades[LOST_NAN].any():  # A factor would keep them, so this is a second fault.
        return LOST_NAN, grades[LOST_NAN]
    return next((label, np.asarray(elements)) for label, elements in grades.items() if elements.any())


@np.errstate(all="ignore")
def signs_of(verdict: Verdict, op: str, evidence: Evidence | None) -> Signs:
    if not (comparison := evidence and comparison_of(evidence, verdict)):
        return signs_in_verdict(verdict, op)
    shapes = shapes_of(comparison)
    label, elements = graded(comparison, shapes)
    if label in (LOST_NAN, ZERO_SIGN):
        shapes = Shapes({name: words for name, words in shapes.words.items() if name != FACTOR})
    shape = comparison.whole(elements).shape or (1,)
    # Of two errors that are about as severe, the one that is larger in itself makes the better example.
    error = min(float(np.fmax.reduce(np.abs(comparison.got[elements] - comparison.true[elements]), initial=0)), 1.0)
    severity = float(f"{comparison.severity[elements].max():.1g}") * (1 + round(error, 1) / 20)
    is_gross = bool(comparison.relative.max() >= GROSS)
    return Signs(label, severity, shapes, is_gross, (int(np.prod(shape[:-1])), shape[-1]))
