"""What must hold of every entry in the spec."""

from dataclasses import replace
from importlib import import_module
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opgold
from opgold.fast.run import kernel_for
from opgold.oracle.cases.case import build, case_from_id
from opgold.oracle.cases.data.makers import makers
from opgold.oracle.cases.data.patterns import PATTERNS
from opgold.oracle.cases.plan.lengths import Length
from opgold.oracle.cases.plan.planner import plan, plan_invalid
from opgold.oracle.cases.plan.space import Space
from opgold.oracle.cases.plan.special import corners
from opgold.oracle.cases.plan.stage import Effort
from opgold.oracle.cases.plan.steps import stage_for
from opgold.oracle.cases.templates import LONG_LETTER
from opgold.oracle.judging.several_answers import equivalences
from opgold.spec.call import Call
from opgold.spec.dtypes import dtype_of
from small_cases import main_dtype, small_recipes

TENSORS = st.builds(
    lambda shape, fill, dtype: np.full(shape, fill).astype(dtype),
    st.lists(st.integers(0, 3), max_size=4),
    st.sampled_from([1, 0, -1]),
    st.sampled_from([np.float32, np.int64, bool, np.complex64]),
)
NUMBERS = st.integers(-3, 3) | st.sampled_from([2**40, -(2**63)])
VALUES = (
    TENSORS
    | st.none()
    | NUMBERS
    | st.floats()
    | st.booleans()
    | st.just("ab")
    | st.lists(NUMBERS | TENSORS, max_size=4)
)


def test_an_entry_has_all_that_it_names(op):
    assert {*op.cases.data, *(param.data for param in op.params.values() if param.data)} <= {*makers(), *PATTERNS}
    assert set(op.judge or ()) <= set(equivalences())
    if not op.is_composite:
        assert callable(getattr(import_module(f"opgold.reference.ops.{op.family}"), op.name))
        assert set(kernel_for(op)[1]) <= {"call", *op.params}


@pytest.mark.one_in(4)
def test_an_id_makes_its_case_again(op):
    for recipe in small_recipes(op.name, op.cases.dtypes[-1]):
        case = build(recipe)
        assert case_from_id(case.id).views == case.views


@pytest.mark.one_in(4)
def test_planned_cases_are_valid(op):
    """One whose data breaks a constraint is silently left out."""
    cases = [build(recipe) for recipe in small_recipes(op.name, main_dtype(op.name))]
    refused = [f"{case.id}: {bound}" for case in cases if not isinstance(bound := case.bound(), Call)]
    assert len(refused) <= 0.1 * len(cases) > 0, "\n".join(refused[:8])


def test_every_corner_is_tried_in_some_dtype(op, monkeypatch):
    for corner in op.corners:
        monkeypatch.setattr(op, "corners", [corner])
        spaces = (Space(op.name, dtype) for dtype in op.cases.dtypes)
        tried = (each for space in spaces if space.forms for each in corners(stage_for(space, corners, Effort.BRIEF)))
        assert any(isinstance(build(recipe).bound(), Call) for recipe in tried), corner


@pytest.mark.one_in(2)
def test_a_form_has_the_same_smallest_calls_in_the_dtypes_that_share_them(op):
    """If not, `_sizes` in oracle/cases/plan/least.py must tell those dtypes apart."""
    for space in (Space(op.name, dtype) for dtype in op.cases.dtypes):
        for form, length in product(space.forms, (3, 1001)):
            lengths = dict.fromkeys(form.letters, 2) | {LONG_LETTER: length}
            least = space.least(form, {letter: Length(n, is_exact=True) for letter, n in lengths.items()})
            own = space.work_of(form.recipe(lengths, {})[0])
            assert (least and least.work) == (None if own is None else max(own, 1)), f"{space.dtype}: {form}"


@pytest.mark.one_in(4)
def test_invalid_cases_can_be_made(op):
    for recipe in plan_invalid(op.name, main_dtype(op.name), 0):
        assert isinstance(build(recipe).bound(), Call | opgold.OpError)


@pytest.mark.one_in(4)
def test_every_parameter_leaves_its_default(op):
    recipes = (
        recipe for dtype in {main_dtype(op.name), op.cases.dtypes[-1]} for recipe in plan(op.name, dtype, "quick", 0)
    )
    assert set().union(*(recipe.outline().chosen for recipe in recipes)) >= set(op.params) - {"dtype"}


@pytest.mark.one_in(4)
def test_any_arguments_give_a_result_or_an_op_error(op, pytestconfig):
    """Each call is a valid one with some of its arguments replaced, so that it gets past the first checks."""
    recipes = [replace(recipe, data="normal") for recipe in small_recipes(op.name, main_dtype(op.name))[:30]]

    @settings(max_examples=25 if pytestconfig.option.depth == "quick" else 150)
    @given(st.integers(0, len(recipes) - 1), st.dictionaries(st.sampled_from(list(op.params)), VALUES, min_size=1))
    def run(position, changes):
        valid = build(recipes[position]).arguments()
        arguments = {name: value.copy() if isinstance(value, np.ndarray) else value for name, value in valid.items()}
        try:
            result = opgold.evaluate(op.name, **{**arguments, **changes})
        except opgold.OpError as error:
            assert error.op == op.name
        else:
            assert all(dtype_of(y.dtype) for y in (result if isinstance(result, tuple) else [result]))

    run()
