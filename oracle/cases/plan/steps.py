"""The steps of a plan. Each has a stream of draws of its own, so that adding one changes no other's cases."""

from collections.abc import Iterator

from opgold.oracle.cases.data.draws import Draws
from opgold.oracle.cases.plan import crossing, gradients, large, singles, special, unusual
from opgold.oracle.cases.plan.sizing import budget_of
from opgold.oracle.cases.plan.space import Space
from opgold.oracle.cases.plan.stage import MOST_WORK, Effort, Stage, Step
from opgold.oracle.cases.recipe import Recipe

STEPS: dict[Effort, list[Step]] = {
    Effort.FEW: [
        singles.each_form, singles.each_option, singles.each_partner, singles.each_pattern, special.an_empty_axis,
        special.overlaps,
    ],
    Effort.QUICK: [singles.each_length, singles.claimed_ends, gradients.each_incoming, gradients.long_batches],
    Effort.BRIEF: [singles.a_few_edges, singles.special_pairs, special.corners, singles.swapped_rows],
    Effort.STANDARD: [
        crossing.crossed, singles.edges, singles.options_on_tiles, singles.square_forms, singles.patterns_on_few,
        singles.few_at_once, singles.patterns_on_one_row, singles.patterns_at_claimed_ends, large.long_axes,
        large.large_tensors, large.large_together, gradients.long_sums, unusual.longest_at_once, unusual.pairs_at_once,
        unusual.options_on_long_rows, unusual.every_pair_at_once, unusual.result_dtypes, special.empty_axes,
        special.every_value, unusual.forms_at_once, special.extremes_in_each_tensor, singles.patterns_on_whole_blocks,
    ],
    Effort.DEEP: [
        crossing.crossed_further, singles.every_edge, singles.every_cast, singles.patterns_at_every_length,
        special.every_empty_axis,
    ],
}  # fmt: skip
# A backward case costs several forward ones. Beyond the covering design, `standard` takes one in so many,
# except from the steps in which each case is the only one of its tensor and axis.
_THINNING = 3
_NEVER_THINNED = (crossing.crossed, large.long_axes, large.large_tensors, gradients.long_sums)


def stage_for(space: Space, step: Step, effort: Effort) -> Stage:
    budget, draws = budget_of(space), Draws(space.name, space.dtype.name, space.seed, step.__name__)
    return Stage(space, budget, draws, max(MOST_WORK[effort], budget.floor))


def by_step(space: Space, effort: Effort) -> Iterator[tuple[str, list[Recipe]]]:
    for own, steps in STEPS.items() if space.forms else ():
        for step in steps if own <= effort else ():
            recipes = list(map(space.claim.with_claimed_data, step(stage_for(space, step, own))))
            is_thinned = space.op.forward and own is effort is Effort.STANDARD and step not in _NEVER_THINNED
            yield step.__name__, recipes[space.seed % _THINNING :: _THINNING] if is_thinned else recipes
