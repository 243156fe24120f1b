"""The steps in which factors meet."""

from collections.abc import Iterator
from dataclasses import replace

from opgold.oracle.cases.plan.covering import Cover, Phase
from opgold.oracle.cases.plan.factors import OPTIONS, Level, Role
from opgold.oracle.cases.plan.form import Form
from opgold.oracle.cases.plan.stage import Stage
from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.cases.templates import LONG_LETTER

_TRIPLES_FOR_EACH_OPTION, _MOST_TRIPLES = 2, 120


def covering(stage: Stage, cover: Cover, scale: int) -> Iterator[Recipe]:
    """Each pair meets in as plain a call as it can, so that most cases reach the tuned code of most backends."""
    space, budget = stage.space, stage.budget
    plain = {(f, n) for f in space.forms for n in space.levels if n.role not in OPTIONS or space.is_plain(f, n)}
    spent = scale * (4 if space.is_usual_dtype else 2 if space.is_main_dtype else 1)
    limits = budget.most(spent * 9 << 13, spent * 9 << 15), budget.most(spent << 17, spent << 19)
    common = budget.most(scale * 9 << 14, scale * 9 << 16), budget.most(scale << 20, scale << 22)

    def is_plain(form: Form, level: Level) -> bool:
        return (form, level) in plain

    def is_common(form: Form, level: Level) -> bool:
        return form is space.sized[0] and is_plain(form, level) and not level.is_strided

    def is_long_or_data(level: Level) -> bool:
        return level.role is Role.DATA or (level.role, level.name) == (Role.LENGTH, LONG_LETTER)

    def is_clear(form: Form, level: Level) -> bool:
        is_murky = level.role is Role.DATA and level.value not in space.patterns[:3]
        return is_plain(form, level) and not (level.is_strided or is_murky)

    def is_long_or_form(level: Level) -> bool:
        return level.role is Role.FORM or (level.role, level.name) == (Role.LENGTH, LONG_LETTER)

    yield from cover.pairs(Phase(is_common, *common, is_long_or_data))
    yield from cover.pairs(Phase(is_clear, *limits, is_long_or_form))
    yield from cover.pairs(Phase(is_plain, *limits))
    yield from cover.pairs(Phase(lambda _, level: not level.is_strided, *limits))
    everything = Phase(lambda *_: True, *limits)
    yield from cover.pairs(everything)
    options = sum(level.role in OPTIONS for level in space.levels)
    if space.is_main_dtype or scale > 1:
        yield from cover.triples(everything, spent * min(_TRIPLES_FOR_EACH_OPTION * options, _MOST_TRIPLES))


def crossed(stage: Stage) -> Iterator[Recipe]:
    return covering(stage, Cover(stage.space, stage.budget, stage.draws), 1)


def crossed_further(stage: Stage) -> Iterator[Recipe]:
    budget = replace(stage.budget, cheap=4 * stage.budget.cheap)
    return covering(stage, Cover(stage.space, budget, stage.draws), 8)
