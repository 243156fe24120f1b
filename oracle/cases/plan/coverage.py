"""What a plan covers, and what it leaves out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from opgold.oracle.cases.plan.covering import Cover
from opgold.oracle.cases.plan.crossing import covering, crossed
from opgold.oracle.cases.plan.factors import Level
from opgold.oracle.cases.plan.space import Space
from opgold.oracle.cases.plan.stage import Effort
from opgold.oracle.cases.plan.steps import by_step, stage_for

OVER_BUDGET, NO_CALL = "over the budget of work", "with no valid call found"


@dataclass
class Share:
    met: int
    possible: int

    def __str__(self) -> str:
        return f"{self.met:,} of {self.possible:,} ({self.met / max(self.possible, 1):.1%})"


@dataclass
class Coverage:
    factors: dict[str, list[Level]]
    steps: dict[str, int]  # How many cases each has.
    pairs: Share
    triples: Share
    left_out: dict[str, list[tuple[Level, Level]]]  # Pairs, by the reason.


def _left_out(cover: Cover) -> Iterator[tuple[str, tuple[Level, Level]]]:
    for one, other in np.argwhere(np.triu(cover.unmet.pairs())).tolist():
        yield OVER_BUDGET if cover.too_costly[one, other] else NO_CALL, (cover.levels[one], cover.levels[other])


def _open_counts(cover: Cover) -> tuple[int, int]:
    return int(cover.unmet.pairs().sum()) // 2, int(cover.unmet.triples().sum()) // 6


def coverage_of(space: Space) -> Coverage:
    """At standard depth. Pairs and triples count only the step that crosses the factors, so others may add some."""
    stage = stage_for(space, crossed, Effort.STANDARD)
    cover = Cover(space, stage.budget, stage.draws)
    pairs, triples = _open_counts(cover)
    list(covering(stage, cover, 1))
    pairs_left, triples_left = _open_counts(cover)
    found = Coverage(
        {},
        {step: len(recipes) for step, recipes in by_step(space, Effort.STANDARD) if recipes},
        Share(pairs - pairs_left, pairs),
        Share(triples - triples_left, triples),
        {},
    )
    for level in space.levels:
        found.factors.setdefault(level.factor, []).append(level)
    for reason, pair in _left_out(cover):
        found.left_out.setdefault(reason, []).append(pair)
    return found
