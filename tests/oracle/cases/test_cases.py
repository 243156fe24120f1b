import pickle

import numpy as np
import pytest

from opgold import UsageError
from opgold.oracle.cases.case import build, case_from_id
from opgold.oracle.cases.data.layouts import LAYOUTS, lay_out
from opgold.oracle.cases.plan.planner import plan
from opgold.oracle.cases.recipe import Recipe, Slot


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


@pytest.mark.parametrize(
    ("op", "name"),
    [
        ("conv2d", "weight"),
        ("group_norm", "running_var"),
        pytest.param("qmoe_woq", "fc3_bias", marks=pytest.mark.slow),
        ("conv", "bias"),
    ],
)
def test_a_secondary_tensor_gets_large_and_long_at_both_ends(op, name):
    shapes = [slot.shape for recipe in plan(op, "f32", "standard", 0) for slot in recipe.slots if slot.param == name]
    assert max(map(np.prod, shapes)) > 65536
    for axis in (0, -1):
        assert any(shape[axis] > 128 and shape[axis] % 4 for shape in shapes)


def test_no_result_is_written_to_repeated_elements():
    """One of this op's forms is valid only once a setting is chosen, which is after its layout is."""
    layouts = {recipe.slots[0].layout for recipe in plan("fill_diagonal_", "f32", "deep", 0)}
    assert "strided" in layouts and "broadcast" not in layouts


def test_a_changed_recipe_keeps_only_what_still_holds():
    recipe = Recipe("softmax_backward", "f32", "normal", (Slot("x", (2, 3)),))
    assert (str(recipe), recipe.elements, recipe.work) == ("softmax_backward/f32/normal/2x3,grad=2x3", 12, 6)
    strided, longer = recipe.with_slot(0, layout="strided"), recipe.with_slot(0, shape=(2, 5))
    assert str(strided) == "softmax_backward/f32/normal/2x3:strided,grad=2x3"
    assert strided.outline() is recipe.outline()
    assert (str(longer), longer.elements, longer.work) == ("softmax_backward/f32/normal/2x5,grad=2x5", 20, 10)
    assert longer.outline().outputs[0].shape == (2, 5)


def test_a_pickled_recipe_leaves_its_outline_behind():
    recipe = Recipe("softmax", "f32", "normal", (Slot("x", (2, 3)),), {"dim": 0})
    before = pickle.dumps(recipe)
    assert recipe.outline() and str(recipe)
    assert pickle.dumps(recipe) == before and pickle.loads(before) == recipe
