import numpy as np
import pytest

import opgold


def test_a_failure_in_a_later_slab_is_placed_in_the_whole():
    x = np.zeros((300, 1000), np.float32)
    got = np.exp(x)
    got[298, 7] = 2
    with pytest.raises(opgold.ConformanceError, match=r"at \[298, 7\]\s+got 2.0, expected 1.0, allowed \[0.99"):
        opgold.assert_conforms("exp", got, x)


@pytest.mark.parametrize(
    ("values", "indices", "ordered", "complaint"),
    [
        ([7, 5], [1, 0], True, None),
        ([7, 5], [1, 2], True, None),
        ([5, 7], [2, 1], False, None),
        ([5, 7], [2, 1], True, "got"),
        ([7, 7], [1, 1], True, "chosen twice"),
        ([7, 5], [1, 3], True, "points at 1"),
        ([7, 5], [1, 4], True, "outside"),
        ([7, 1], [1, 3], False, "got 1"),
    ],
)
def test_any_valid_topk_passes(values, indices, ordered, complaint):
    expectation = opgold.expect("topk", np.float32([5, 7, 5, 1]), 2, sorted=ordered)
    got = np.float32(values), np.array(indices)
    if complaint:
        with pytest.raises(opgold.ConformanceError, match=complaint):
            expectation.assert_conforms(got)
    else:
        expectation.assert_conforms(got)


def test_a_failure_names_the_looser_profile_that_accepts_it():
    x = np.float32([4097, -4000])
    with pytest.raises(opgold.ConformanceError, match="the relaxed profile would accept it"):
        opgold.assert_conforms("matmul", np.float32(96), x, np.ones(2, np.float32))
