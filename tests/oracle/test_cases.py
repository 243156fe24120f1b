import numpy as np
import pytest

from opgold import UsageError
from opgold.oracle.cases.case import build, case_from_id
from opgold.oracle.cases.layouts import LAYOUTS, lay_out
from opgold.oracle.cases.plan import plan
from opgold.oracle.cases.recipe import Recipe, Slot
from opgold.oracle.profiles import load_profile
from opgold.oracle.trial import Trial
from opgold.spec.registry import all_names

OPS = [name for name, op in all_names().items() if name == op.name]


@pytest.mark.parametrize("name", OPS)
def test_an_id_makes_its_case_again(name):
    for dtype in {"f32", all_names()[name].cases.dtypes[-1]}:
        for recipe in plan(name, dtype, "quick", seed=3):
            case = build(recipe)
            assert case_from_id(case.id).views == case.views


def test_inputs_do_not_drift():
    """Users keep ids in bug reports. A change that moves this hash breaks them, though it tells them so."""
    assert build(Recipe("softmax", "f32", "normal", (Slot("x", (2, 3)),))).id == "softmax/f32/normal/2x3/6bb621"


@pytest.mark.parametrize(
    ("case_id", "words"),
    [
        ("softmax/f32/normal/2x3/000000", "do not have that hash"),
        ("softmax/f32", "not a case id"),
        ("softmax/f32/normal/2xq/000000", "not a case id"),
        ("softmax/f32/normal/2x3/colour=red/000000", "not a case id"),
        ("softmax/f32/norml/2x3/000000", "did you mean normal"),
        ("sofmax/f32/normal/2x3/000000", "did you mean softmax"),
        ("softmax/f32/normal/99999999x99999999/000000", "more than"),
    ],
)
def test_a_bad_id_is_refused(case_id, words):
    with pytest.raises(UsageError, match=words):
        case_from_id(case_id)


def test_seeds_give_other_data():
    first, second = (build(plan("exp", "f32", "quick", seed)[0]) for seed in (0, 1))
    assert first.views[0].buffer != second.views[0].buffer


@pytest.mark.parametrize("layout", [layout for layout in LAYOUTS if layout != "broadcast"])
def test_a_layout_keeps_the_values_and_poisons_the_gaps(layout):
    values = np.arange(24, dtype=np.float32).reshape(1, 2, 3, 4)
    view = lay_out(values, layout)
    np.testing.assert_array_equal(view.over(view.buffer), values)
    assert (view.strides, view.offset) != ((24, 12, 4, 1), 0)
    assert np.isfinite(np.frombuffer(view.buffer, np.float32)).sum() == values.size


@pytest.mark.parametrize("name", OPS)
def test_every_parameter_leaves_its_default(name):
    chosen = set().union(*(recipe.outline().chosen for recipe in plan(name, "f32", "standard", 0)))
    assert chosen == set(all_names()[name].params)


@pytest.mark.parametrize("name", OPS)
def test_no_family_of_cases_lets_zeros_pass(name):
    refuses_zeros = {}
    for recipe in plan(name, "f32", "standard", 0):
        if recipe.elements < 3000 and not refuses_zeros.get(recipe.data):
            trial = Trial(build(recipe), load_profile("standard"))
            zeros = [np.zeros(output.shape, output.dtype) for output in trial.call.outputs]
            refuses_zeros[recipe.data] = trial.verdict(zeros).status == "fail"
    if name == "var":
        del refuses_zeros["constant"]  # Zero is the right answer, which a careless kernel misses.
    assert all(refuses_zeros.values()), refuses_zeros
