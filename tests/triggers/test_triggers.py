"""A sample of `make triggers`, and a check that its hunt can find a false pattern."""

import random

import pytest
from mutants.conditions import Axis, Length

from .hunting import counterexample
from .kernels import Fault, of_faults
from .reading import clauses_in
from .score import pattern_scores, two_fault_scores

pytestmark = pytest.mark.filterwarnings("ignore")


def test_the_patterns_of_a_few_kernels_are_true():
    found, _ = pattern_scores(6, seed=1, depth="quick")
    assert [each for each in found if each.refuted_by or not each.printed] == []


def test_both_faults_of_a_few_kernels_are_shown():
    found, _ = two_fault_scores(2, seed=1, depth="quick")
    assert [each.both for each in found] == [True, True]


@pytest.mark.parametrize(
    ("words", "is_false"),
    [
        ("the number of elements is above 32", False),
        ("the number of elements is above 40", True),
        ("the last axis is longer than 32", True),
        ("the number of elements is above 32 and x holds a negative number and x is contiguous", True),
    ],
)
def test_the_hunt_refutes_a_false_pattern(words, is_false):
    fault = Fault((Length(Axis("x", None), "is over", 32),), "adds each result twice")
    clauses = clauses_in(f"fails only where {words}")
    assert bool(counterexample(of_faults("tanh", "f32", fault), fault, clauses, bool, random.Random(0))) == is_false
