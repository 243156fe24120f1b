"""Say what the failing cases of an op have in common, and the passing ones mostly lack."""

from collections.abc import Callable, Iterator
from math import prod
from typing import NamedTuple

from opgold.oracle.cases.data.layouts import CONTIGUOUS
from opgold.oracle.cases.data.patterns import PLANTED
from opgold.oracle.cases.recipe import Recipe, mixed_length
from opgold.oracle.cases.tiling import expanded
from opgold.spec.call import first_output, is_tensor
from opgold.spec.rules.mixing import mixing_of

MOST_CLAUSES = 3
_NON_FINITE = {*PLANTED, "specials", "bits", "every", "masked"} - {"zeros"}


class Features(NamedTuple):
    sizes: dict[str, int]
    facts: frozenset[str]


def features_of(recipe: Recipe) -> Features:
    recipe = expanded(recipe) if recipe.is_huge else recipe
    call = recipe.outline()
    if call is None:
        return Features({}, frozenset({"the call is invalid"}))
    patterns = {slot.data for slot in recipe.slots if slot.data} or {recipe.data}
    facts = {f"the data is `{pattern}`" for pattern in patterns}
    if patterns & _NON_FINITE and not recipe.finite:
        facts.add("an input holds a NaN or an infinity")
    for slot in recipe.slots:
        if slot.layout != CONTIGUOUS:
            facts |= {f"{slot.param} is not contiguous", f"{slot.param} has the `{slot.layout}` layout"}
            facts.add("an input is not contiguous")
        if slot.dtype:
            facts |= {f"{slot.param} is {slot.dtype}", "the dtypes are mixed"}
    for name in call.chosen:
        param, value = call.op.params[name], call.written[name]
        if not param.required:
            facts.add(f"{name} is given")
        if not is_tensor(value) and not isinstance(value, list):
            facts.add(f"{name} is a scalar" if param.takes_tensors else f"{name} is {value}")
    facts |= {f"{name} is left at its default" for name in call.op.params if name not in call.chosen}
    mixing = mixing_of(call)
    if any(axes and axes[0] != len(call.shape(name)) - 1 for name, axes in list(mixing.axes.items())[:1]):
        facts.add("the axis is not the last")
    if mixing.separable and not mixing.axes and len({slot.shape for slot in recipe.slots}) > 1:
        facts.add("an operand is broadcast")
    shapes = [slot.shape for slot in recipe.slots] or [first_output(call)]
    sizes = {
        "the axis" if mixing.axes else "the last axis": mixed_length(call),
        "the rank": max(map(len, shapes)),
        "the number of elements": max(map(prod, shapes)),
        "the number of rows": abs(prod(first_output(call)[:-1])),
    }
    return Features(sizes, frozenset(facts))


def _shared(failing: list[Features]) -> Iterator[tuple[str, Callable[[Features], bool]]]:
    """Every clause that holds for all the failures."""

    def on_size(name: str, test: Callable[[int], bool]) -> Callable[[Features], bool]:
        return lambda features: name in features.sizes and test(features.sizes[name])

    def on_fact(fact: str) -> Callable[[Features], bool]:
        return lambda features: fact in features.facts

    for fact in sorted(frozenset.intersection(*(features.facts for features in failing))):
        yield fact, on_fact(fact)
    for name in [name for name in failing[0].sizes if all(name in features.sizes for features in failing)]:
        values = [features.sizes[name] for features in failing]
        least, most, is_axis = min(values), max(values), "axis" in name
        yield f"{name} is {'longer than' if is_axis else 'above'} {least - 1}", on_size(name, least.__le__)
        yield f"{name} is at most {most}", on_size(name, most.__ge__)
        if is_axis and len(set(values)) > 2:
            for block in (2 << k for k in range(10)):
                if all(value % block for value in values):
                    yield f"{name} is not a multiple of {block}", on_size(name, lambda n, b=block: n % b > 0)  # type: ignore[misc]
                if not any(value % block for value in values):
                    yield f"{name} is a multiple of {block}", on_size(name, lambda n, b=block: n % b == 0)  # type: ignore[misc]


def shared_pattern(failing: list[Recipe], passing: list[Recipe]) -> str:
    """Pick the clauses that rule out the most passing cases."""
    if not passing:
        return "fails in every case"
    clauses = dict(_shared([features_of(recipe) for recipe in failing]))
    remaining = [features_of(recipe) for recipe in passing]
    chosen: list[str] = []
    while clauses and remaining and len(chosen) < MOST_CLAUSES:
        best = min(clauses, key=lambda clause: sum(map(clauses[clause], remaining)))
        left = list(filter(clauses.pop(best), remaining))
        if len(left) > 0.7 * len(remaining):
            break
        chosen.append(best)
        remaining = left
    text = "fails only where"
    for previous, clause in zip(["", *chosen], chosen, strict=False):
        subject = clause.partition(" is ")[0] + " is "
        text += (
            f" and {clause.removeprefix(subject) if previous.startswith(subject) else clause}"
            if previous
            else f" {clause}"
        )
    return text if chosen else ""
