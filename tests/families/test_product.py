"""einsum on equations that no template has, against NumPy's."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opgold

LENGTHS = {"a": 2, "b": 3, "c": 1, "D": 4, "e": 2}
TERMS = st.lists(st.text(list(LENGTHS), max_size=4), min_size=1, max_size=5)


@st.composite
def equations(draw):
    terms = draw(TERMS)
    labels = draw(st.permutations(sorted(set("".join(terms)))))
    output = draw(st.sampled_from(["", *(f"->{''.join(labels[:count])}" for count in range(len(labels) + 1))]))
    return ",".join(terms) + output, [[LENGTHS[label] for label in term] for term in terms]


@settings(max_examples=100)
@given(equations())
def test_any_equation_agrees_with_numpy_in_every_order(drawn):
    equation, shapes = drawn
    generator = np.random.default_rng(0)
    whole = [generator.integers(-99, 99, shape) for shape in shapes]
    for backend in ("reference", "cpu"):
        found = opgold.evaluate("einsum", equation, whole, backend=backend)
        np.testing.assert_array_equal(found, np.einsum(equation, *whole), strict=True)
    floats = [generator.uniform(0.5, 2, shape).astype("f4") for shape in shapes]
    for order in (False, "optimal"):
        opgold.assert_conforms("einsum", np.asarray(np.einsum(equation, *floats, optimize=order)), equation, floats)


@pytest.mark.parametrize(
    ("equation", "reason"),
    [
        ("ij,jk", "a term for each of the 1 tensors"),
        ("i", "the term 'i' for a tensor of shape"),
        ("ijk...", "the term 'ijk...' for a tensor of shape"),
        ("...i...", "at most one ellipsis"),
        ("i1", "only letters"),
        ("ij->i->j", "only letters"),
        ("ii", "gives i both the lengths"),
        ("ij->ii", "label i twice"),
    ],
)
def test_a_bad_equation_is_refused_with_its_reason(equation, reason):
    with pytest.raises(opgold.OpError, match=reason):
        opgold.evaluate("einsum", equation, [np.ones((2, 3))])


def test_only_an_infinity_that_repeats_may_be_taken_out_of_the_sum():
    """With a stride of 0, NumPy computes inf·(2 − 1) in place of 2·inf − inf."""
    x = np.float32([2, -1])
    for y in (np.inf, np.nan):
        opgold.assert_conforms("einsum", np.array(y, "f4"), "i,i", [x, np.broadcast_to(np.float32(np.inf), 2)])
    with pytest.raises(opgold.ConformanceError, match="expected nan"):
        opgold.assert_conforms("einsum", np.array(np.inf, "f4"), "i,i", [np.abs(x), np.float32([np.inf, -np.inf])])


@pytest.mark.parametrize("dtype", ["f4", "c8"])
def test_a_single_term_may_be_added_to_an_accumulator_of_plus_zero(dtype):
    x, one = np.full(1, -0.0, dtype), np.ones(1, dtype)
    calls = [("einsum", "ii->i", [x[None]]), ("inner", x, one.reshape(())), ("outer", x, one)]
    for name, *arguments in [*calls, ("einsum", "ii", [x[None]])]:
        shape = opgold.evaluate(name, *arguments).shape
        for zero in (0.0, -0.0):
            opgold.assert_conforms(name, np.full(shape, zero, dtype), *arguments)
