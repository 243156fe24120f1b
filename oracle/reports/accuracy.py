"""How accurate a backend was over many cases, and how much of its output was judged."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, Protocol

from opgold.oracle.judging.symptom import LARGEST
from opgold.oracle.judging.verdict import Verdict
from opgold.spec.dtypes import Kind, dtype_of


class Output(Protocol):
    @property
    def shape(self) -> Sequence[int]: ...
    @property
    def dtype(self) -> Any: ...


@dataclass(frozen=True)
class Figures:
    """Of the cases that passed or were unjudged. A complex element counts as two."""

    max_ulp: float | None = None  # None where no output has an error that can be measured.
    worst_case: str | None = None  # None where no case had any error.
    judged: int = 0
    elements: int = 0

    @property
    def share_judged(self) -> float | None:
        return self.judged / self.elements if self.elements else None

    def may_yield_to(self, max_ulp: float, recipe: str) -> bool:
        """Whether a case with this error, whose id starts with this recipe, could become the worst."""
        return (-max_ulp, recipe) < _order(self)


def _order(figures: Figures) -> tuple[float, str]:
    """The worst comes first. The id settles a tie, so that the order of the cases and shards does not matter."""
    return -(figures.max_ulp or 0), figures.worst_case or ""


def figures_of(case: str, verdict: Verdict, outputs: Sequence[Output], has_several_answers: bool) -> Figures:
    dtypes = [dtype_of(output.dtype) for output in outputs]
    if not (accuracy := verdict.accuracy):
        if verdict.status != "unjudged":
            return Figures()
        pairs = zip(outputs, dtypes, strict=True)
        return Figures(elements=sum(abs(prod(y.shape)) * (1 + (dtype.kind is Kind.COMPLEX)) for y, dtype in pairs))
    ulp = min(float(accuracy.max_ulp), LARGEST)
    # What is equally right, such as a whole factorization, was replaced by the reference's. So there, 0 says nothing.
    has_ulp = accuracy.judged and any(dtype.inexact for dtype in dtypes) and (ulp or not has_several_answers)
    return Figures(ulp if has_ulp else None, case if ulp else None, accuracy.judged, accuracy.elements)


def combined(parts: Iterable[Figures | None]) -> Figures | None:
    """None stands for cases that were not measured, beside which the others' figures would mislead."""
    given = list(parts)
    known = [part for part in given if part]
    if len(known) < len(given):
        return None
    worst = min((part for part in known if part.max_ulp is not None), key=_order, default=Figures())
    judged, elements = sum(part.judged for part in known), sum(part.elements for part in known)
    return Figures(worst.max_ulp, worst.worst_case, judged, elements)


def ulp_text(figures: Figures | None) -> str:
    if not figures or (ulp := figures.max_ulp) is None:
        return ""
    return f"{ulp:.0f}" if 10 <= ulp < 1e5 else f"{ulp:.2g}".replace("e+0", "e").replace("e+", "e")


def share_text(figures: Figures | None) -> str:
    """Rounded down, so that 100% means every element."""
    return f"{1000 * figures.judged // figures.elements / 10:g}%" if figures and figures.elements else ""


def figures_text(figures: Figures | None) -> str:
    ulp, share = ulp_text(figures), share_text(figures)
    case = f", in {figures.worst_case}" if figures and figures.worst_case else ""
    return "; ".join([f"at worst {ulp} ULP{case}"] * bool(ulp) + [f"{share} of the elements judged"] * bool(share))
