"""Mutants of backward ops that only one particular case catches."""

import pytest

from opgold.oracle.cases.plan import large, special
from opgold.oracle.cases.plan.space import Space
from opgold.oracle.cases.plan.stage import Effort
from opgold.oracle.cases.plan.steps import stage_for
from opgold.oracle.running.answer import call_on, memories_of
from opgold.spec.registry import find_op
from small_cases import trial_of

from .faults import mutants_of
from .trials import awake, right_kernel


@pytest.mark.one_in(2)
@pytest.mark.parametrize(
    ("op", "dtype", "fault", "step"),
    [
        ("max_pool2d_backward", "bf16", "rounds away from zero", special.corners),
        ("max_pool2d_backward", "f16", "rounds towards zero", special.corners),
        ("group_norm_backward", "f32", "wraps the offset into bias at 65536", large.large_tensors),
        ("group_norm_backward", "f32", "wraps the offset into running_mean at 65536", large.large_tensors),
    ],
)
def test_a_step_of_the_plan_catches_it(op, dtype, fault, step):
    (mutant,) = (each for each in mutants_of(find_op(op)) if (each.dtype, each.fault) == (dtype, fault))

    def catches(recipe):
        trial = trial_of(recipe)
        wrong = awake(mutant, right_kernel(op), call_on(trial.case, trial.call, memories_of(trial.case, "numpy")))
        return bool(wrong) and trial.verdict(wrong).status == "fail"

    assert any(map(catches, step(stage_for(Space(op, dtype, 5), step, Effort.STANDARD))))
