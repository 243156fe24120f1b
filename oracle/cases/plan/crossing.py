"""The steps in which factors meet."""

from collections.abc import Iterator
from dataclasses import replace

from opgold.oracle.cases.plan.covering import Cover, Phase
from opgold.oracle.cases.plan.factors import Level, Role
from opgold.oracle.cases.plan.form import Form
from opgold.oracle.cases.plan.stage import Stage
from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.cases.templates import LONG_LETTER

_TRIPLES_FOR_EACH_OPTION, _MOST_TRIPLES = 2, 120
_DEEPER = 8


def _is_long(level: Level) -> bool:
    return (level.role, level.name) == (Role.LENGTH, LONG_LETTER)


def _is_option(level: Level) -> bool:
    return level.is_option


def covering(stage: Stage, cover: Cover, scale: int) -> Iterator[Recipe]:
    """Each pair meets in as plain a call as it can, so that most cases reach the tuned code of most backends."""
    space, budget = stage.space, stage.budget
    share = scale * (4 if space.is_usual_dtype else 2 if space.is_main_dtype else 1)
    share = max(share // 2, 1) if space.op.forward else share
    limits = budget.most(scale * 9 << 13, share * 9 << 13), budget.most(share << 17, share << 18)

    def is_plain(form: Form, level: Level) -> bool:
        return not level.is_option or space.is_plain(form, level)

    def is_dense(form: Form, level: Level) -> bool:
        return is_plain(form, level) and not level.is_strided

    def is_common(form: Form, level: Level) -> bool:
        return form is space.sized[0] and is_dense(form, level)

    def is_clear(form: Form, level: Level) -> bool:
        return is_dense(form, level) and (level.role is not Role.DATA or level.value in ("normal", *space.telling))

    common = budget.most(scale * 9 << 14, scale * 9 << 16), budget.most(share << 18, share << 19)
    yield from cover.pairs(Phase(is_common, *common), _is_long, lambda level: level.role is Role.DATA)
    yield from cover.pairs(Phase(is_clear, *limits), _is_long, lambda level: level.role is Role.FORM)
    yield from cover.pairs(Phase(is_plain, *limits))
    if share > 1:
        yield from cover.pairs(Phase(lambda _, level: not level.is_strided, *limits), _is_option)
    everything = Phase(lambda *_: True, *limits)
    yield from cover.pairs(everything, _is_option)
    if share > 1:
        count = min(_TRIPLES_FOR_EACH_OPTION * sum(map(_is_option, space.levels)), _MOST_TRIPLES)
        yield from cover.triples(everything, count * (share if space.is_usual_dtype else scale))


def crossed(stage: Stage) -> Iterator[Recipe]:
    return covering(stage, Cover(stage.space, stage.budget, stage.draws), 1)


def crossed_further(stage: Stage) -> Iterator[Recipe]:
    budget = replace(stage.budget, cheap=4 * stage.budget.cheap)
    return covering(stage, Cover(stage.space, budget, stage.draws), _DEEPER)
