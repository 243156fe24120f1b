"""The conditions under which a fault shows, learnt so that they hold for cases which were not seen.

A condition is kept only if chance is no explanation for it. Where the cases cannot tell several apart, as with a long
axis and many elements, any one of them will do.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import prod

from opgold.oracle.cases.data.layouts import CONTIGUOUS
from opgold.oracle.cases.data.patterns import PLANTED
from opgold.oracle.cases.ids import parse_id
from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.cases.tiling import expanded
from opgold.oracle.failures.patterns.features import main_sizes, setting_facts
from opgold.oracle.judging.verdict import Verdict
from opgold.spec.errors import UsageError

Facts = frozenset[str]

CHANCE = 1e-4
NEARLY_AS_GOOD = 0.6  # Of the passing cases that the best condition rules out.
FEWEST_LEANING = 16
POWERS = [1 << power for power in range(29)]
UNUSUAL = "the data is not `normal`"
_ELEMENTS = "only the {} {} elements of a row are wrong"
_SIGN = "only {} results are wrong"
_NON_FINITE = {*PLANTED, "specials", "bits", "every", "masked"} - {"zeros"}


def _features(recipe: Recipe) -> tuple[dict[str, int], set[str]]:
    """A report has only a case's id, so these go by the names of its data and layouts."""
    recipe = expanded(recipe) if recipe.is_huge else recipe
    if (call := recipe.outline()) is None:
        return {}, {"the call is invalid"}
    patterns = {slot.data for slot in recipe.slots if slot.data} or {recipe.data}
    facts = setting_facts(recipe, call) | {f"the data is `{pattern}`" for pattern in patterns}
    if patterns & _NON_FINITE and not recipe.finite:
        facts.add("an input holds a NaN or an infinity")
    for slot in recipe.slots:
        if slot.layout != CONTIGUOUS:
            facts |= {f"{slot.param} is not contiguous", f"{slot.param} has the `{slot.layout}` layout"}
            facts.add("an input is not contiguous")
    return main_sizes(recipe, call), facts


def _of_size(name: str, size: int) -> Iterator[str]:
    yield from (f"{name} is above {bound}" if size > bound else f"{name} is at most {bound}" for bound in (0, *POWERS))
    if "rank" not in name:
        yield from (f"{name} is {'not ' * bool(size % block)}a multiple of {block}" for block in POWERS[1:11])


@lru_cache(1 << 12)
def case_facts(recipe: str) -> Facts:
    """Which pattern the data has is left out, since another seed's `wide` may hold what only `huge` did."""
    try:
        sizes, facts = _features(parse_id(f"{recipe}/")[0])
    except UsageError:  # It is a case of another version.
        return frozenset()
    of_sizes = (fact for name, size in sizes.items() for fact in _of_size(name, size))
    of_data = {fact for fact in facts if fact.startswith("the data is")}
    return frozenset([*of_sizes, *(facts - of_data), *[UNUSUAL] * (of_data != {"the data is `normal`"})])


def failure_facts(case: str, verdict: Verdict) -> Facts:
    facts = set(case_facts(case.rpartition("/")[0]))
    if symptom := verdict.symptom:
        facts |= {f"every wrong element is {lean}" for lean in symptom.leans} | {_SIGN.format(symptom.sign)}
        for end, reach in (("first", symptom.first), ("last", symptom.last)):
            facts |= {_ELEMENTS.format(end, bound) for bound in POWERS if reach <= bound}
    return frozenset(facts)


def holds(condition: str, facts: Facts) -> bool:
    return condition in facts or not facts.isdisjoint(condition.split("; or "))


def _weakest(facts: list[str]) -> list[str]:
    """Of those that differ only in a bound, the one that the others imply."""
    families: dict[str, list[tuple[int, str]]] = {}
    for fact in facts:
        bound = re.fullmatch(r"(.* (above|at most|multiple of)) (\d+)", fact)
        is_upper = bound and (bound[2] == "at most" or " not a " in fact)
        families.setdefault(bound[1] if bound else fact, []).append(
            (int(bound[3]) * (-1 if is_upper else 1) if bound else 0, fact)
        )
    return sorted(min(family)[1] for family in families.values())


def _of_cases(failing: Sequence[Facts], passing: Sequence[Facts]) -> Iterator[str]:
    shared = frozenset.intersection(*failing)
    while shared and passing:
        ruled_out = {fact: sum(fact not in facts for facts in passing) for fact in shared}
        best = max(ruled_out.values())
        condition = "; or ".join(_weakest([fact for fact in shared if ruled_out[fact] >= NEARLY_AS_GOOD * best]))
        left = len(passing) - best
        # That as many cases, drawn at random, would all have the best fact.
        if prod((left + count) / (len(passing) + count) for count in range(1, len(failing) + 1)) > CHANCE:
            return
        yield condition
        passing = [facts for facts in passing if min(shared, key=lambda fact: (-ruled_out[fact], fact)) in facts]


def _of_elements(verdicts: Sequence[Verdict]) -> Iterator[str]:
    symptoms = [verdict.symptom for verdict in verdicts if verdict.symptom]
    if len(symptoms) < len(verdicts):
        return
    for end in ("first", "last"):
        reach = max(getattr(symptom, end) for symptom in symptoms)
        bound = next((power for power in POWERS if power >= 2 * reach), POWERS[-1])
        if prod(min(bound / max(symptom.row, 1), 1) for symptom in symptoms) < CHANCE:
            yield _ELEMENTS.format(end, bound)
    if len({symptom.sign for symptom in symptoms}) == 1 and prod(symptom.sign_share for symptom in symptoms) < CHANCE:
        yield _SIGN.format(symptoms[0].sign)
    leans = set.intersection(*(set(symptom.leans) for symptom in symptoms))
    if leans and len(symptoms) >= FEWEST_LEANING:
        yield "; or ".join(f"every wrong element is {lean}" for lean in sorted(leans))


def conditions_of(failures: dict[str, Verdict], passing: Sequence[str]) -> list[str]:
    failing = [case_facts(case.rpartition("/")[0]) for case in failures]
    if any(verdict.kind not in ("nan", "inf") for verdict in failures.values()):
        failing = [facts - {UNUSUAL} for facts in failing]  # An error that is too small to show there may yet do so.
    of_cases = _of_cases(failing, list(map(case_facts, passing)))
    return list(dict.fromkeys([*of_cases, *_of_elements(list(failures.values()))]))
