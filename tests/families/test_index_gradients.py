"""Gradients that the planned cases cannot reach, since the data decides a shape, and those of rival writers."""

import numpy as np
import pytest
import torch

import opgold

X = np.arange(6, dtype=np.float32).reshape(2, 3)
MASK = np.array([[True, False, True], [False, False, True]])
GRAD = np.float32([2, 3, 5])


def test_selected_elements_get_their_gradients_in_turn():
    expected = [[2, 0, 3], [0, 0, 5]]
    assert opgold.evaluate("masked_select_backward", GRAD, X, MASK).tolist() == expected
    assert opgold.evaluate("index_backward", GRAD, X, [MASK]).tolist() == expected


def test_a_weight_gets_the_gradient_of_its_bin():
    bins = np.array([2, 0, 2, 1])
    assert opgold.evaluate("bincount_backward", GRAD, bins, np.ones(4, np.float32)).tolist() == [5, 2, 5, 3]


def test_counts_that_are_a_tensor_need_no_output_size():
    assert opgold.evaluate("repeat_interleave_backward", GRAD, X[0], np.array([2, 0, 1])).tolist() == [5, 0, 5]


@pytest.mark.parametrize("value", [np.float32([7, 8, 9]), np.float32([7]), np.array(7, np.float32)])
def test_values_that_a_mask_places_agree_with_pytorch(value):
    x, own = (torch.tensor(each, requires_grad=True) for each in (X, value))
    theirs = torch.autograd.grad(x.index_put([torch.tensor(MASK)], own), (x, own), torch.tensor(X + 1))
    opgold.assert_conforms("index_put_backward", theirs, X + 1, X, [MASK], value)


@pytest.mark.parametrize(("rivals", "passes"), [([2, 2], True), ([0, 2], True), ([3, 2], False), ([-1, 2], False)])
def test_a_value_that_may_have_been_overwritten_gets_the_gradient_or_none(rivals, passes):
    expectation = opgold.expect("put_backward", GRAD, X[0], np.array([0, 0, 1]), X[1])
    got = np.float32([0, 0, 5]), np.float32([*rivals, 3])
    if passes:
        assert expectation.assert_conforms(got).resolution < 0.25
    else:
        with pytest.raises(opgold.ConformanceError, match="grad_source"):
            expectation.assert_conforms(got)


@pytest.mark.parametrize(
    ("got", "passes"), [([3, 5, 2], True), ([5, 3, 2], True), ([5, 5, 2], False), ([2, 5, 3], False)]
)
def test_equal_elements_of_a_sort_may_swap_their_gradients(got, passes):
    expectation = opgold.expect("sort_backward", GRAD, np.float32([4, 4, 1]))
    if passes:
        assert expectation.assert_conforms(np.float32(got)).resolution < 0.25
    else:
        with pytest.raises(opgold.ConformanceError):
            expectation.assert_conforms(np.float32(got))
