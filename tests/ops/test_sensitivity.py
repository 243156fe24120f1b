"""The cases of every op can tell a wrong result from a right one, and notice each parameter."""

from dataclasses import replace

import numpy as np
import pytest

from opgold.oracle.cases.case import Case
from opgold.oracle.judging.expectation import assembled
from opgold.oracle.running.trial import Trial
from opgold.spec.dtypes import dtype_of
from small_cases import main_dtype, small_recipes, trial_of

pytestmark = pytest.mark.one_in(4)


def true_outputs(trial):
    return assembled(trial.call, trial.pieces, "value")


def valid_trials(recipes):
    return (trial for trial in map(trial_of, recipes) if trial.call)


def variants(recipe, name, recipes):
    """Recipes that differ from this one in that parameter alone."""
    values = {repr(other.attrs[name]): other.attrs[name] for other in recipes if name in other.attrs}
    yield from (recipe.with_attr(name, value) for value in [None, *list(values.values())[:8]])
    own = recipe.attrs.get(name)
    if type(own) is int:
        yield from (recipe.with_attr(name, own + step) for step in (1, -1))
    for index, slot in enumerate(recipe.slots):
        if slot.param == name:
            yield from (recipe.with_slot(index, data=data) for data in ("ramp", "normal", "collisions", "negative"))
            yield from (recipe.with_slot(index, dtype=dtype) for dtype in recipe.op.params[name].dtypes[:3])
            yield from (recipe.with_slot(index, shape=shape) for shape in (slot.shape[::-1], (1, *slot.shape)))


def changed_trials(trial, name, recipes):
    for other in map(trial_of, variants(trial.case.recipe, name, recipes)):
        if other.case.recipe.slots == trial.case.recipe.slots:  # Data is aimed along the axes that attributes choose.
            yield Trial(Case(other.case.recipe, trial.case.views), trial.profiles)
        yield other
    for index, slot in enumerate(trial.case.recipe.slots):  # Structured data has no other pattern, but other draws.
        if slot.param == name:
            for seed in range(1, 4):
                other = trial_of(trial.case.recipe)
                other.case.views[index] = trial_of(replace(trial.case.recipe, seed=seed)).case.views[index]
                yield other


def cubed(recipe):
    """With equal extents, a flag that transposes leaves the call valid."""
    return replace(recipe, slots=tuple(slot.replace(shape=(3,) * len(slot.shape)) for slot in recipe.slots))


def matters(name, recipes):
    """Where the other arguments leave a parameter only one value, it matters by making the call invalid."""
    has_other_value = False
    giving = [recipe for recipe in recipes if name in recipe.outline().chosen] or recipes
    for trial in valid_trials([*giving[:40], *map(cubed, giving[:5])]):
        for other in changed_trials(trial, name, recipes):
            if other.call and (other.case.views != trial.case.views or other.call[name] is not trial.call[name]):
                if trial.verdict(true_outputs(other)).status == "fail":
                    return True
                has_other_value |= other.case.views != trial.case.views or repr(other.call[name]) != repr(
                    trial.call[name]
                )
    return not has_other_value


def test_every_parameter_changes_some_result(op):
    dtypes = dict.fromkeys([main_dtype(op.name), op.cases.dtypes[-1], op.cases.dtypes[0]])
    idle = [name for name, param in op.params.items() if not param.inert]
    for dtype in dtypes:
        recipes = small_recipes(op.name, dtype) if idle else []
        idle = [name for name in idle if not matters(name, recipes)]
    assert not idle, "no case's result depends on these; if none can, say why under `inert`"


def test_zeros_fail_on_every_kind_of_data(op):
    """Where zeros are the right answer to all of a kind, as to the variance of constants, they must pass."""
    failed, wrongly_passed = set(), {}
    for recipe in small_recipes(op.name, main_dtype(op.name)):
        if recipe.data not in failed and (trial := trial_of(recipe)).call:
            true = true_outputs(trial)
            if trial.verdict([np.zeros_like(y) for y in true]).status == "fail":
                failed.add(recipe.data)
            elif any((np.abs(y.astype(complex)) > 1e-3).any() for y in true):
                wrongly_passed[recipe.data] = trial.case.id
    if not op.unchecked_values:
        assert failed or op.name.startswith("zero") or op.name.endswith("_zeros")
        assert not {data: case for data, case in wrongly_passed.items() if data not in failed}


def spoiled(y):
    wrong = y.copy()
    last = y.flat[-1]
    if y.dtype == bool:
        wrong.flat[-1] = not last
    elif dtype_of(y.dtype).inexact:
        wrong.flat[-1] = -2 * last - 3 if np.isfinite(last) else 1
    else:
        wrong.flat[-1] = np.invert(last) if y.dtype.kind in "iu" else int(last) ^ 1
    return wrong


@np.errstate(all="ignore")
def test_one_wrong_element_fails_in_every_output(op):
    seen, caught = set(), set()
    for trial in valid_trials(small_recipes(op.name, main_dtype(op.name))):
        names = [name.partition("[")[0] for name in trial.call.output_names]
        if set(names) <= caught:
            continue
        true = true_outputs(trial)
        for position, name in enumerate(names):
            if true[position].size:
                seen.add(name)
                if trial.verdict([*true[:position], spoiled(true[position]), *true[position + 1 :]]).status == "fail":
                    caught.add(name)
    assert op.unchecked_values or caught == seen != set()
