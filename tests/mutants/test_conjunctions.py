import random

import pytest

from opgold.oracle.cases.case import build
from opgold.oracle.cases.recipe import Recipe, Slot
from opgold.spec.registry import find_op

from .conditions import LAYOUT_TESTS, RESULT, Axis, Layout, Length, Longer, Setting, Value
from .conjunctions import Conjunction, conjunction_scores, drawn_conjunctions
from .report import conjunction_section
from .sketches import small_sketches
from .witnesses import witness

pytestmark = pytest.mark.filterwarnings("ignore")

LAST = Axis("x", -1)


def mutant_of(op, *conditions):
    return Conjunction(op, "f32", conditions, "adds each result twice")


def witness_of(mutant):
    return witness(mutant, small_sketches(find_op(mutant.op), mutant.dtype), random.Random(0))


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        (Length(LAST, "is over", 64), False),
        (Length(LAST, "is at least", 64), True),
        (Length(Axis("x", None), "is a multiple of", 192), True),
        (Length(Axis(RESULT, -1), "is no multiple of", 4), True),
        (Length(Axis("x", -3), "is at most", 16), False),
        (Longer(Axis("other", -1), Axis("x", 0)), True),
        (Setting("bias", "is absent"), True),
        (Setting("activation", "is relu"), True),
        (Setting("transpose_a", "is True"), False),
        (Value("bias", "a NaN"), False),
    ],
    ids=str,
)
def test_a_condition_is_read_from_a_recipe(condition, holds):
    recipe = Recipe("matmul", "f32", "normal", (Slot("x", (3, 64)), Slot("other", (64, 5))), {"activation": "relu"})
    assert mutant_of("matmul", condition).suits(recipe) is holds


@pytest.mark.parametrize(
    ("layout", "words"),
    [
        ("contiguous", []),
        ("offset", ["aligned"]),
        ("transposed", ["contiguous", "last stride", "order"]),
        ("strided", ["contiguous", "last stride", "gaps", "aligned"]),
        ("padded", ["contiguous", "gaps", "aligned"]),
        ("broadcast", ["contiguous", "stride of 0"]),
    ],
)
def test_layouts_are_told_apart_by_their_strides(layout, words):
    recipe = Recipe("neg", "f32", "normal", (Slot("x", (5, 1, 6, 7), layout),))
    held = [test for test in LAYOUT_TESTS if Layout("x", test).holds(recipe, None)]
    assert held == [test for test in LAYOUT_TESTS if any(word in test for word in words)]


def test_a_fault_sleeps_until_its_value_is_there():
    mutant = mutant_of("neg", Value("x", "a NaN"))
    cases = (build(Recipe("neg", "f32", data, (Slot("x", (4, 9)),))) for data in ("normal", "inf", "nan"))
    assert list(map(mutant.is_caught_by, cases)) == [False, False, True]


def test_a_witness_meets_every_condition():
    conditions = Length(LAST, "is over", 512), Setting("bias", "is given"), Value("x", "a finite magnitude over", 256)
    call = witness_of(mutant_of("linear", *conditions)).bound()
    assert call["x"].shape[-1] > 512 and call["bias"] is not None and abs(call["x"]).max() > 256


@pytest.mark.parametrize(
    "mutant",
    [
        mutant_of("neg", Length(LAST, "is over", 64), Length(Axis(RESULT, -1), "is at most", 8)),
        mutant_of("neg", Length(LAST, "is over", 64), Length(LAST, "is at least", 8)),
        mutant_of("zeros_like", Length(LAST, "is over", 8), Layout("x", "has gaps in memory")),
    ],
    ids=["never on", "one implies the other", "no damage"],
)
def test_a_mutant_that_says_nothing_has_no_witness(mutant):
    assert witness_of(mutant) is None


def test_a_draw_repeats():
    first, second = (list(drawn_conjunctions([find_op("softmax"), find_op("gather")], 6, 0)) for _ in range(2))
    assert first == second and len(set(first)) == 6
    assert {len(mutant.conditions) for mutant in first} == {2, 3}


def test_the_page_lists_a_survivor_with_its_conditions():
    easy, hard = (mutant_of("neg", Length(LAST, "is over", n), Value("x", "a NaN")) for n in (8, 1 << 40))
    text = conjunction_section(conjunction_scores([easy, hard], 0), 0)
    assert "catch 1 (50.0%)" in text
    assert "| axis -1 of x is over 1099511627776, and x holds a NaN |" in text and "is over 8," not in text
