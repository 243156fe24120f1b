"""Make one failure ready to be shown."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from opgold.oracle.failures.causes import Example
from opgold.oracle.failures.comparison import Evidence, comparison_of, place_of
from opgold.oracle.failures.heat import MOST_COLUMNS, MOST_ROWS, HeatMap, heat_map
from opgold.oracle.failures.operands import values_text
from opgold.oracle.failures.plot import plot_of
from opgold.oracle.failures.readings import readings_of, status_of
from opgold.oracle.failures.shapes import shape_text, shapes_of
from opgold.oracle.failures.signs import Failure, graded
from opgold.oracle.judging.verdict import Verdict

# A shape of error is sought on the whole output at once, which takes about 100 bytes for each element.
MOST_COMPARED = 1 << 21
MOST_MAPPED = 1 << 18


def findings(evidence: Evidence, verdict: Verdict) -> tuple[str, str]:
    """For a single call: the input values that gave the verdict's element, and what the errors look like."""
    place = place_of(evidence.call, verdict)
    values = values_text(evidence.call, place) if place else ""
    if not place or evidence.outputs is None or evidence.outputs[place[0]].size > MOST_COMPARED:
        return values, ""
    if reading := next((each for each in readings_of(evidence.call) if status_of(each, evidence) == "pass"), None):
        return values, reading.label.title
    comparison = comparison_of(evidence, verdict) if verdict.kind != "imprecise" else None
    return values, shape_text(shapes_of(comparison)) if comparison else ""


@np.errstate(all="ignore")
def example_of(failure: Failure, shape: str = "", *, at_its_worst: bool = False) -> Example:
    """A verdict speaks of the element that is furthest outside its interval. The worst is the one that harms most."""
    example = Example(failure.case, failure.inputs(), failure.verdict)
    if not (evidence := failure.evidence()):
        return example
    if evidence.outputs is not None and failure.verdict.where:
        evidence = evidence._replace(known_pieces=list(evidence.pieces))
        example.plot = plot_of(evidence.call, evidence.pieces, evidence.outputs or [])
        comparison = comparison_of(evidence, failure.verdict) if at_its_worst else None
        if comparison and not comparison.allowed.all():
            example.verdict = comparison.verdict_on(graded(comparison, failure.signs.shapes)[1])
    example.verdict = replace(example.verdict, symptom=failure.verdict.symptom)
    example.values = values_text(evidence.call, place_of(evidence.call, example.verdict))
    example.shape = failure.signs.shapes.words.get(shape, "")
    return example


@np.errstate(all="ignore")
def heat_of(failures: Sequence[Failure], shape: str) -> HeatMap | None:
    """Of the failure whose output best fills a map."""

    def merit(failure: Failure) -> tuple[bool, bool, int, int]:
        rows, columns = failure.signs.extent
        cells = min(rows, MOST_ROWS) * min(columns, MOST_COLUMNS)
        return failure.elements <= MOST_MAPPED, bool(failure.signs.shapes.words.get(shape)), cells, -failure.elements

    failure = max(failures, key=merit)
    comparison = (evidence := failure.evidence()) and comparison_of(evidence, failure.verdict)
    return heat_map(failure.case, comparison.whole(comparison.wrong)) if comparison else None
