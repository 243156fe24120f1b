"""Small calls that are worked out together get the intervals that each would get alone."""

import numpy as np
import pytest

from opgold.oracle.cases.case import build
from opgold.oracle.cases.plan.planner import checked_dtypes, plan, typical_call
from opgold.oracle.judging.expectation import expected
from opgold.oracle.judging.joining import MOST_ELEMENTS, expected_together
from opgold.oracle.judging.profiles import load_profile
from opgold.reference.arithmetic.interval import NAN
from opgold.spec.binding import bind
from opgold.spec.call import Call
from opgold.spec.registry import all_names
from opgold.spec.rules.mixing import mixing_of

STANDARD = load_profile("standard").default


def joined_as_alone(calls):
    joined = expected_together(calls, STANDARD)
    for place, piece in joined.items():
        (alone,) = expected(calls[place], STANDARD)
        for own, other in zip(piece.intervals, alone.intervals, strict=True):
            for a, b in zip(np.broadcast_arrays(*own), np.broadcast_arrays(*other), strict=True):
                assert a.dtype == b.dtype
                np.testing.assert_array_equal(a, b, str(calls[place].args))
    return set(joined)


@pytest.mark.one_in(12)
@pytest.mark.parametrize("name", sorted(all_names()))
def test_every_elementwise_op(name):
    is_elementwise, count = mixing_of(typical_call(name)).is_elementwise, 0
    for dtype in checked_dtypes(name)[:: 1 if is_elementwise else 99]:
        recipes = [recipe for recipe in plan(name, dtype, "quick", 3) if recipe.elements <= MOST_ELEMENTS]
        calls = [call for recipe in recipes if isinstance(call := build(recipe).bound(), Call)]
        count += len(joined_as_alone(calls))
    assert count or not (is_elementwise and any(typical_call(name).tensors()))


def test_only_calls_of_one_kind_are_joined():
    x = np.linspace(-2, 2, 6, dtype="f4")
    pairs = [(x, 0.0), (x, -0.0), (x.reshape(2, 3), 0.0), (x.astype("f2"), 0.0), (x, x[:1]), (x[:3], x[:1]), (x, 1)]
    assert joined_as_alone([bind("div", {"x": a, "other": b}) for a, b in pairs]) == {0, 2}


@pytest.mark.parametrize(
    ("op", "own", "neighbour", "value"),
    [
        ("rsqrt", {"x": -0.0}, {"x": 1e-40}, -np.inf),
        ("pow", {"x": -np.inf, "exponent": -2.5}, {"x": 1e-40, "exponent": 1}, 0),
        ("mse_loss", {"x": 0.5, "target": 0.5}, {"x": np.nan, "target": 1}, 0),
    ],
)
def test_a_neighbour_does_not_widen_an_interval(op, own, neighbour, value):
    tensors = {name: np.array([own[name], neighbour[name]], "f4") for name in own}
    (piece,) = expected(bind(op, tensors | ({"reduction": "none"} if op == "mse_loss" else {})), STANDARD)
    _, lo, hi, flags = (each[0] for each in np.broadcast_arrays(*piece.intervals[0]))
    assert (lo, hi, flags & NAN) == (value, value, 0)
