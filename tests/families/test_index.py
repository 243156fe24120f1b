"""Square brackets in any combination, against PyTorch's."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import opgold

X = np.arange(54, dtype="f4").reshape(3, 3, 2, 3)
POSITIONS, ENDS = st.integers(-2, 1), st.none() | st.integers(-4, 4)
ENTRIES = st.one_of(
    POSITIONS,
    st.builds(slice, ENDS, ENDS, st.none() | st.integers(1, 3)),
    st.sampled_from([None, ..., True, False]),
    arrays("i8", st.sampled_from([(), (1,), (2,), (2, 1)]), elements=POSITIONS),
    arrays(bool, st.sampled_from([(3,), (3, 3), (2,), (3, 2)])),
)


@settings(max_examples=300)
@given(st.lists(ENTRIES, max_size=4).filter(lambda entries: sum(entry is ... for entry in entries) < 2))
def test_brackets_select_and_accumulate_as_in_pytorch(entries):
    try:
        wanted = torch.tensor(X)[tuple(torch.tensor(e) if isinstance(e, np.ndarray) else e for e in entries)].numpy()
    except IndexError:
        with pytest.raises(opgold.OpError):
            opgold.evaluate("index", X, entries)
        return
    # Each element of X is its own position.
    added = X + X * np.bincount(wanted.astype(int).ravel(), minlength=X.size).reshape(X.shape)
    for backend in ("reference", "cpu"):
        np.testing.assert_array_equal(opgold.evaluate("index", X, entries, backend=backend), wanted, strict=True)
        np.testing.assert_array_equal(opgold.evaluate("index_put", X, entries, wanted, True, backend=backend), added)


def test_any_one_of_colliding_writes_may_stay():
    expectation = opgold.expect("index_copy", np.zeros((2, 2)), 0, [1, 1], np.array([[1.0, 2], [3, 4]]))
    expectation.assert_conforms(np.array([[0.0, 0], [1, 4]]))
    for wrong in ([[0.0, 0], [2, 4]], [[0.0, 0], [0, 4]], [[1.0, 0], [1, 4]]):
        with pytest.raises(opgold.ConformanceError):
            expectation.assert_conforms(np.array(wrong))


@pytest.mark.parametrize(
    ("op", "arguments"),
    [
        ("one_hot", [np.array([2**60])]),
        ("repeat_interleave", [np.ones(4), np.full(4, 2**62)]),
        ("masked_select", [np.ones((2**20, 1)), np.ones(2**20, bool)]),
        ("index", [np.ones((2**20, 1)), [np.zeros((2**20, 1), int), np.zeros(2**20, int)]]),
    ],
)
def test_a_result_that_the_data_makes_too_large_is_refused(op, arguments):
    with pytest.raises(opgold.OpError, match=r"too large to allocate|over 2\^34"):
        opgold.evaluate(op, *arguments)
