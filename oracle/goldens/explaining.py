"""Explain the failures of stored answers. What needs today's spec is added where that fits the set."""

from contextlib import suppress
from math import prod

from opgold.oracle.cases.case import Case
from opgold.oracle.cases.data.layouts import CONTIGUOUS
from opgold.oracle.cases.ids import parse_id
from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.failures.causes import Cause
from opgold.oracle.failures.comparison import Evidence
from opgold.oracle.failures.explaining import Cases, causes_of
from opgold.oracle.failures.signs import Failure, signs_of
from opgold.oracle.goldens.manifest import Entry
from opgold.oracle.goldens.outputs import Outputs
from opgold.oracle.goldens.reading import GoldenSet
from opgold.oracle.goldens.recomputing import StoredCase
from opgold.oracle.judging.profiles import BUILT_IN
from opgold.oracle.judging.verdict import Verdict
from opgold.oracle.reports.model import Result
from opgold.spec.errors import UsageError


def _inputs_text(entry: Entry) -> str:
    tensors = [f"{x.name}: {x.dtype}{list(x.shape)}" for x in entry.inputs]
    attrs = [f"{name}={value}" for name, value in entry.attrs.items() if value is not None]
    layouts = [f"{x.name} is {x.layout}" for x in entry.inputs if x.layout != CONTIGUOUS]
    return "; ".join([", ".join(tensors + attrs), *layouts])


def _recipe(entry: Entry) -> Recipe | None:
    """None for an invalid call, or a case that this version would describe in another way."""
    with suppress(UsageError):
        recipe = parse_id(entry.case)[0]
        if entry.judge != "refusal" and [slot.shape for slot in recipe.slots] == [x.shape for x in entry.inputs]:
            return recipe
    return None


def _failure(goldens: GoldenSet, outputs: Outputs, number: int, verdict: Verdict) -> Failure:
    entry = goldens.entry(number)

    def evidence() -> Evidence | None:
        if entry.judge == "refusal" or not (case := StoredCase(goldens, entry)).call:
            return None
        loaded = outputs.load(number, entry)
        arrays = None if isinstance(loaded, Verdict) or loaded[0].error is not None else loaded[1]
        return Evidence(case.call, case.profile or BUILT_IN["standard"], arrays, case.pieces)

    elements, signs = sum(prod(x.shape) for x in entry.inputs), signs_of(verdict, entry.op, evidence())
    return Failure(entry.case, verdict, elements, signs, lambda: _inputs_text(entry), evidence, _recipe(entry))


def stored_causes(
    goldens: GoldenSet, outputs: Outputs, result: Result, failing: list[int], passing: list[int]
) -> list[Cause]:
    """The cases go by their numbers in the set."""
    failures = [_failure(goldens, outputs, number, result.failures[goldens.entry(number).case]) for number in failing]
    passed = {number: recipe for number in passing if (recipe := _recipe(goldens.entry(number)))}
    numbers = {str(recipe): number for number, recipe in passed.items()}
    numbers |= {str(failure.recipe): number for number, failure in zip(failing, failures, strict=True)}

    def case_of(recipe: Recipe) -> Case | None:
        return Case(recipe, case.views) if (case := goldens.case(goldens.entry(numbers[str(recipe)]))) else None

    return causes_of(Cases(failures, list(passed.values()), case_of, result.dtype), None)
